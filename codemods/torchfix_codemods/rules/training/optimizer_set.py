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

A set that is subtracted, and has no name yet, is given one on the line above. `nn.Module`'s
`parameters()` yields a tied weight once. Where the project defines a method of that name, or the
object comes from another package, the fix goes through `dict.fromkeys`.

Any other set becomes `list(the_set)`, with a warning: that silences PyTorch, but the order still
differs between runs. Build the list in order where the set is made. No rewrite can repair
optimiser state that was already saved from a set.

It covers the `torch.optim` classes and the project's own subclasses of them, and sets under
`"params"` in parameter groups, which raise `TypeError` on 2.14 too. Classes, and functions that
return a set, are found in the file and in what it imports, directly or through one other module.
`"mylib.optim.Lion" = "torch.optim.Optimizer"` under `[tool.torchfix.aliases]` adds any other class.

### Unsafe fixes

- What is only sometimes a set, in a group or for a subclass that looks at it. It may also be one
  tensor, or `None`.

### Reported, not fixed

- A set given to a subclass whose `__init__` does more with it than pass it on or loop over it.
- A set in a group that an imported function builds, or that other code gets before torch does.

### Left alone

- `frozenset(...)` and `list(set(...))`, which PyTorch accepts in silence, though they are just as
  unordered.
- Values from other packages or from an imported object's methods, whose type cannot be seen.
- An imported subclass in a file with no sign of one: no "optim", "param" or `lr`.
"""

import ast
from collections.abc import Container, Iterator

from torchfix.api import (
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Severity,
    Uses,
    argument_values,
    bind,
    dotted,
    last_name,
    start,
    string,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.rules.training._optimizer_classes import (
    OPTIMIZERS,
    Constructor,
    given_parameters,
)
from torchfix_codemods.rules.training._parameter_sets import (
    SET_MESSAGE,
    as_list,
    imported_returns,
    is_surely_set,
    may_be_set,
    values_of,
)

_QUALIFIED = [f"torch.optim.{name}" for name in OPTIMIZERS]
_IN_GROUP = "an optimiser raises TypeError for a set in a parameter group, also before 2.15"
_MUTATORS = ("add", "difference_update", "discard", "remove", "update")


def check(module: Module, context: Context) -> Iterator[Report]:
    in_groups: dict[ast.expr, Report] = {}
    for call in _candidates(module):
        given, constructor = given_parameters(module, call)
        if last_name(call.func) == "add_param_group":
            given = bind(call, ["param_group"]).get("param_group")
        elif given and may_be_set(module, given):
            fix = constructor.obstacle or as_list(module, context, given)
            is_tested = constructor.looks_inside  # Torch itself takes only an iterable.
            yield Report(given, SET_MESSAGE, _if_set(module, given, fix) if is_tested else fix)
            continue
        if not given:
            continue
        place = _imported_group_with_set(module, context, given)
        sets = [each for each in _group_members(module, given) if may_be_set(module, each)]
        detour = _detour(module, context, given, constructor) if place or sets else None
        severity: Severity = "warns" if detour else "breaks"
        if place:
            yield Report(given, _IN_GROUP, NoFix(f"make it a list in {place}"), severity)
        for members in sets:
            if detour or members not in in_groups:
                fix = detour or _still_growing(module, members) or as_list(module, context, members)
                grade = severity if is_surely_set(module, members) else "warns"
                in_groups[members] = Report(
                    members, _IN_GROUP, _if_set(module, members, fix), grade
                )
    yield from in_groups.values()


def _if_set(module: Module, node: ast.expr, fix: Fix | NoFix) -> Fix | NoFix:
    if isinstance(fix, NoFix) or is_surely_set(module, node):
        return fix
    return fix._replace(safe=False, note="check that it is never None or a single tensor")


def _detour(
    module: Module, context: Context, groups: ast.expr, constructor: Constructor
) -> NoFix | None:
    """Code that gets the groups before torch does. It may need sets, and make lists of them."""
    advice = "make sure that torch gets a list"
    if constructor.looks_inside or own_method(module, context, "add_param_group"):
        return NoFix(f"the optimiser's class may use the group first; {advice}")
    route = _route(module, groups)
    for node in route:
        if other := next(_other_holders(module, node, route), None):
            return NoFix(f"line {start(other)[0]} may use the group first; {advice}")
    return None


def _other_holders(module: Module, node: ast.expr, route: Container[ast.AST]) -> Iterator[ast.AST]:
    """Only a local variable has all of its uses in sight."""
    tree, owner = module.tree, module.scopes.owner
    parent = tree.parent(node)
    if isinstance(node, ast.NamedExpr | ast.Attribute) or len(getattr(parent, "targets", ())) > 1:
        yield node
    elif isinstance(node, ast.Name) and module.reaching(node).bindings:
        if owner(node.id, node) is tree.root is not tree.body_scope(node):
            yield node
        for use in module.uses(node.id):
            is_same = isinstance(use, ast.Name) and owner(node.id, use) is owner(node.id, node)
            is_filling = last_name(tree.parent(use)) in ("append", "extend")
            if is_same and use not in route and not is_filling:
                yield use


def _candidates(module: Module) -> list[ast.Call]:
    """The calls that may build an optimiser. Telling for sure can mean parsing another file."""
    has_sets = _has_sets(module)
    if not (has_sets or _names_an_optimizer(module)):
        return []
    own_classes = [cls.name for cls in module.tree.all(ast.ClassDef)]
    named = {
        *module.uses_or_aliases(*OPTIMIZERS, *own_classes, "__init__", "add_param_group"),
        *module.aliased(*_QUALIFIED),
    }
    # Any name may then hold `getattr(torch.optim, name)`.
    by_name = any(
        isinstance(module.tree.parent(use), ast.Call) for use in module.references("torch.optim")
    )
    return [
        call
        for call in module.tree.all(ast.Call)
        if call.func in named
        or (by_name and not module.resolve(call.func))
        or _may_be_imported_optimizer(module, call, has_sets)
        if _may_hold_set(module, call)
    ]


def _has_sets(module: Module) -> bool:
    return bool(module.words & {"set", "Set", "keys"} or module.tree.all(ast.Set, ast.SetComp))


def _names_an_optimizer(module: Module) -> bool:
    return (
        "lr" in module.words
        or "add_param_group" in module.words
        or "optim" in module.text.lower()
        or bool(module.aliased(*_QUALIFIED))
    )


def _may_be_imported_optimizer(module: Module, call: ast.Call, has_sets: bool) -> bool:
    name = module.resolve(call.func) if last_name(call.func)[:1].isupper() else None
    if not name or name.startswith("torch.") or is_foreign(name):
        return False
    targets = getattr(module.tree.parent(call), "targets", [])
    if "lr" in bind(call) or "optim" in " ".join([name, *map(last_name, targets)]).lower():
        return True
    values = argument_values(call) if has_sets else ()
    return any(may_be_set(module, value, follow_imports=False) for value in values)


def _may_hold_set(module: Module, call: ast.Call) -> bool:
    """Whether an argument is a set, has one in a group, or comes from another file."""
    for value in argument_values(call):
        for given in (value, *_group_members(module, value)):
            if may_be_set(module, given, follow_imports=False) or any(
                _is_imported_call(module, part) for part in module.sources(given)
            ):
                return True
    return False


def _is_imported_call(module: Module, node: ast.AST) -> bool:
    name = module.resolve(node.func) if isinstance(node, ast.Call) else None
    return bool(name and not name.startswith("torch.") and not is_foreign(name))


def _imported_group_with_set(module: Module, context: Context, groups: ast.expr) -> str | None:
    for home, value in imported_returns(module, module.value(groups)):
        for members in _group_members(home, value):
            if home.neighbours and may_be_set(home, members):
                return f"{context.project.label(home.neighbours.path)}:{members.lineno}"
        if place := _imported_group_with_set(home, context, value):
            return place
    return None


def _still_growing(module: Module, members: ast.expr) -> NoFix | None:
    """A group may be written before its set is filled, and a list would miss the additions."""
    changes = [use for name in _MUTATORS for use in module.uses(name) if module.call_of(use)]
    targets = [use.value for use in changes if isinstance(use, ast.Attribute)]
    for target in targets + [statement.target for statement in module.tree.all(ast.AugAssign)]:
        if dotted(members) and dotted(target) == dotted(members) and start(target) > start(members):
            return NoFix(f"line {target.lineno} still changes it; collect the group in a list")
    return None


def _group_members(module: Module, groups: ast.expr) -> Iterator[ast.expr]:
    """The values under "params" in whatever groups can end up in `groups`."""
    for node in _route(module, groups):
        if isinstance(node, ast.Dict):
            yield from (
                v for k, v in zip(node.keys, node.values, strict=True) if string(k) == "params"
            )
        elif isinstance(node, ast.Call) and module.resolve(node.func) == "builtins.dict":
            yield from (keyword.value for keyword in node.keywords if keyword.arg == "params")


def _route(module: Module, groups: ast.expr) -> dict[ast.expr, None]:
    """The expressions that a group passes through on its way into `groups`."""
    pending, seen = [groups], {groups: None}
    while pending:
        node = pending.pop()
        behind = [*values_of(module, node), *_appended(module, node)]
        if isinstance(node, ast.List | ast.Tuple):
            behind = node.elts
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            behind = [node.elt]
        elif isinstance(node, ast.BinOp):
            behind = [node.left, node.right]
        elif isinstance(node, ast.Starred):
            behind = [node.value]
        pending += [value for value in behind if value not in seen]
        seen.update(dict.fromkeys(behind))
    return seen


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
    # An imported subclass may have any name, in a file that never names torch.
    triggers=(("optim", "param", Uses("lr", *_QUALIFIED)),),
    check=check,
    since="2.15",
    severity="warns",
)
