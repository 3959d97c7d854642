"""PyTorch 2.15 warns when an optimiser is given a `set`, and a later release will refuse it.
Optimiser state is saved by position, and the order of a set of tensors differs from run to run,
so a resumed optimiser can attach its state to the wrong parameters without any error.

Where the set is built on the spot from something ordered, the fix keeps that order:

| Before | After |
|---|---|
| `set(model.parameters())` | `list(model.parameters())` |
| `set(tensors)` | `list(dict.fromkeys(tensors))` |
| `{p for p in model.parameters() if keep(p)}` | `[p for p in model.parameters() if keep(p)]` |
| `set(model.parameters()) - frozen` | `[p for p in model.parameters() if p not in frozen]` |
| `set(a) \\| set(b)` | `list(dict.fromkeys([*a, *b]))` |

A set that is subtracted, and has no name yet, is given one on the line above. A `parameters()`
method that another file defines is taken to yield each parameter once, as `nn.Module`'s does.

Any other set becomes `list(the_set)`, with a warning: that silences PyTorch, but the order still
differs between runs. Build the list in order where the set is made. No rewrite can repair
optimiser state that was already saved from a set.

It covers the `torch.optim` classes and the file's own subclasses of them, and sets under
`"params"` in parameter groups, which raise `TypeError` on 2.14 too.

### Reported, not fixed

- A set given to a subclass whose `__init__` does more with it than pass it on or loop over it.

### Left alone

- `frozenset(...)` and `list(set(...))`, which PyTorch accepts in silence, though they are just as
  unordered.
- Values from other files, whose type cannot be seen.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Fix,
    Function,
    Module,
    NoFix,
    Report,
    Rule,
    WrapInCall,
    bind,
    definition,
    dotted,
    enclosing_class,
    last_name,
    lineage,
    method,
    passed,
    positional_names,
    start,
    string,
)
from torchfix_codemods.support.parameter_sets import may_be_set, ordered_edits, values_of

OPTIMIZERS = (
    *("ASGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "LBFGS", "Muon"),
    *("NAdam", "Optimizer", "RAdam", "RMSprop", "Rprop", "SGD", "SparseAdam"),
)

_MUTATORS = ("add", "difference_update", "discard", "remove", "update")
_STILL_UNORDERED = (
    "`list()` silences PyTorch, but the order of this set still differs between runs, which can "
    "scramble a resumed optimiser's state. Build the list in order where the set is made."
)


def check(module: Module, _: Context) -> Iterator[Report]:
    in_groups: dict[ast.expr, None] = {}
    own_classes = [cls.name for cls in module.tree.all(ast.ClassDef)]
    named = module.uses_or_aliases(*OPTIMIZERS, *own_classes, "__init__", "add_param_group")
    calls = list(filter(None, map(module.call_of, named)))
    if any(
        isinstance(module.tree.parent(use), ast.Call) for use in module.references("torch.optim")
    ):
        calls = module.tree.all(ast.Call)  # Any name may hold `getattr(torch.optim, name)`.
    for call in calls:
        if last_name(call.func) == "add_param_group":
            if group := bind(call, ["param_group"]).get("param_group"):
                in_groups.update(dict.fromkeys(_group_members(module, group)))
            continue
        parameters, obstacle = _parameters(module, call)
        if parameters and may_be_set(module, parameters):
            message = "PyTorch 2.15 deprecates giving an optimiser a set, which has no fixed order"
            yield Report(parameters, message, obstacle or _fix(module, parameters))
        elif parameters:
            in_groups.update(dict.fromkeys(_group_members(module, parameters)))
    for members in in_groups:
        if may_be_set(module, members):
            message = "a set in a parameter group raises TypeError"
            yield Report(members, message, _still_growing(module, members) or _fix(module, members))


def _still_growing(module: Module, members: ast.expr) -> NoFix | None:
    """A group may be written before its set is filled, and a list would miss the additions."""
    changes = [use for name in _MUTATORS for use in module.uses(name) if module.call_of(use)]
    targets = [use.value for use in changes if isinstance(use, ast.Attribute)]
    for target in targets + [statement.target for statement in module.tree.all(ast.AugAssign)]:
        through_group = isinstance(target, ast.Subscript) and string(target.slice) == "params"
        if through_group or (dotted(members) and dotted(target) == dotted(members)):
            if start(target) > start(members):
                return NoFix(f"line {target.lineno} still changes it; collect the group in a list")
    return None


def _fix(module: Module, node: ast.expr) -> Fix | NoFix:
    if not module.is_builtin("list", node):
        return NoFix("`list` means something else here; pass the parameters in a fixed order")
    if edits := ordered_edits(module, node):
        return Fix(edits)
    return Fix([WrapInCall(node, ("list",))], warning=_STILL_UNORDERED)


def _is_torch_optimizer(module: Module, node: ast.expr) -> bool:
    match module.value(node):
        case ast.Call(func=ast.Name(id="getattr"), args=[package, *_]):
            return module.resolve(package) == "torch.optim"
    return any(
        name and name.startswith("torch.optim.") and name.rpartition(".")[2] in OPTIMIZERS
        for name in module.meanings(node)
    )


def _is_subclass(module: Module, cls: ast.AST | None) -> bool:
    return isinstance(cls, ast.ClassDef) and any(
        _is_torch_optimizer(module, base) for own in lineage(module, cls) for base in own.bases
    )


def _parameters(module: Module, call: ast.Call) -> tuple[ast.expr | None, NoFix | None]:
    """What an optimiser's constructor is given to optimise, and why it must stay a set."""
    if _is_torch_optimizer(module, call.func) or _initialises_base(module, call):
        unbound = (
            last_name(call.func) == "__init__" and call.args and dotted(call.args[0]) == "self"
        )
        return bind(call, ["self", "params"] if unbound else ["params"]).get("params"), None
    cls = definition(module, call.func) if isinstance(call.func, ast.Name) else None
    if not isinstance(cls, ast.ClassDef) or not _is_subclass(module, cls):
        return None, None
    constructor = method(module, cls, "__init__")
    names = positional_names(constructor)[1:] if constructor else []
    if not constructor or not names:
        return bind(call, ["params"]).get("params"), None
    forwarded = [
        dotted(given)
        for inner in ast.walk(constructor)
        if isinstance(inner, ast.Call) and _initialises_base(module, inner)
        if (given := _parameters(module, inner)[0])
    ]
    name = next((n for n in names if n in forwarded), "params" if "params" in names else names[0])
    obstacle = None
    if _uses_as_set(module, constructor, name):
        obstacle = NoFix(
            f"`{cls.name}.__init__` may rely on a set; give it an ordered list by hand"
        )
    return passed(call, constructor).get(name), obstacle


def _initialises_base(module: Module, call: ast.Call) -> bool:
    return last_name(call.func) == "__init__" and _is_subclass(
        module, enclosing_class(module, call)
    )


def _uses_as_set(module: Module, constructor: Function, name: str) -> bool:
    for use in module.uses(name):
        if isinstance(use, ast.Name) and module.scopes.owner(name, use) is constructor:
            _, parent, field, _ = module.tree.link(use)
            if isinstance(parent, ast.keyword):
                parent = module.tree.parent(parent)
            harmless = isinstance(parent, ast.Call) and (
                _initialises_base(module, parent) or dotted(parent.func) in ("list", "len", "tuple")
            )
            if not harmless and field not in ("iter", "test"):
                return True
    return False


def _group_members(module: Module, groups: ast.expr) -> Iterator[ast.expr]:
    """The values under "params" in whatever groups can end up in `groups`."""
    pending, seen = [groups], {groups}
    while pending:
        node = pending.pop()
        behind = [*values_of(module, node), *_appended(module, node)]
        if isinstance(node, ast.Dict):
            yield from (
                v for k, v in zip(node.keys, node.values, strict=True) if string(k) == "params"
            )
        elif isinstance(node, ast.Call) and module.resolve(node.func) == "builtins.dict":
            yield from (keyword.value for keyword in node.keywords if keyword.arg == "params")
        elif isinstance(node, ast.List | ast.Tuple):
            behind = node.elts
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            behind = [node.elt]
        elif isinstance(node, ast.BinOp):
            behind = [node.left, node.right]
        elif isinstance(node, ast.Starred):
            behind = [node.value]
        pending += [value for value in behind if value not in seen]
        seen.update(behind)


def _appended(module: Module, node: ast.expr) -> Iterator[ast.expr]:
    if not isinstance(node, ast.Name):
        return
    owner = module.scopes.owner(node.id, node)
    for use in [*module.uses("append"), *module.uses("extend")]:
        call = module.call_of(use)
        if call and isinstance(use, ast.Attribute) and dotted(use.value) == node.id:
            if module.scopes.owner(node.id, use) is owner:
                yield from call.args


rule = Rule(
    code="TOR504",
    name="optimizer-set",
    doc=__doc__,
    triggers=("torch", "optim|add_param_group"),
    check=check,
)
