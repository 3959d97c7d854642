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
`"params"` in parameter groups, which raise `TypeError` on 2.14 too. Classes and sets are
followed through the file and what it imports.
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
- Values from other packages, whose type cannot be seen.
- An imported subclass in a file with no sign of one: no "optim", "param" or `lr`.
"""

import ast
from collections.abc import Container, Iterator

from torchfix.api import (
    Code,
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    Value,
    Values,
    argument_values,
    bind,
    definition,
    dotted,
    last_name,
    lineage,
    start,
    values,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.rules.training._optimizer_classes import (
    OPTIMIZERS,
    Constructor,
    given_parameters,
    is_chosen_by_name,
)
from torchfix_codemods.rules.training._ordered_lists import SET_MESSAGE, as_list
from torchfix_codemods.rules.training._sets import (
    has_sets,
    is_given_to_class,
    is_near_a_set,
    is_surely_set,
    may_be_set,
)

_QUALIFIED = [f"torch.optim.{name}" for name in OPTIMIZERS]
_IN_GROUP = "an optimiser raises TypeError for a set in a parameter group, also before 2.15"
_MUTATORS = ("add", "difference_update", "discard", "remove", "update")


def check(module: Module, context: Context) -> Iterator[Report]:
    in_groups: dict[object, Report] = {}
    for call in _candidates(module):
        given, constructor = given_parameters(module, call)
        if last_name(call.func) == "add_param_group":
            given = bind(call, ["param_group"]).get("param_group")
        elif given and may_be_set(module, given):
            fix = constructor.obstacle or as_list(module, context, given)
            # Torch itself takes any iterable but a tensor.
            is_tested = constructor.looks_inside or any(map(_is_tensor, values(module, given)))
            yield Report(given, SET_MESSAGE, _if_set(module, given, fix) if is_tested else fix)
            continue
        for report in _in_groups(module, context, given, constructor) if given else ():
            if report.node not in in_groups or isinstance(report.fix, NoFix):
                in_groups[report.node] = report
    yield from in_groups.values()


def _is_tensor(value: Value) -> bool:
    return (value.module.resolve(getattr(value.node, "func", value.node)) or "").startswith(
        "torch."
    )


def _in_groups(
    module: Module, context: Context, groups: ast.expr, constructor: Constructor
) -> Iterator[Report]:
    found = values(module, groups, until=is_given_to_class)
    if not (sets := [each for each in _members(found) if may_be_set(each.module, each.node)]):
        return
    route = [code.node for code in found.route if code.module is module]
    detour = _detour(module, context, route, constructor)
    for code in sets:
        members = code.node
        if code.module is not module or not isinstance(members, ast.expr):
            place = f"{context.project.label(code.path)}:{start(members)[0]}"
            yield Report(
                groups,
                _IN_GROUP,
                NoFix(f"make it a list in {place}"),
                "warns" if detour else "breaks",
            )
        else:
            fix = detour or _still_growing(module, members) or as_list(module, context, members)
            breaks = not detour and is_surely_set(module, members)
            yield Report(
                members, _IN_GROUP, _if_set(module, members, fix), "breaks" if breaks else "warns"
            )


def _members(groups: Values) -> Iterator[Code]:
    """What is written under "params", in one group or in a list of them."""
    for key, _, code in [*groups.entries(), *groups.items().entries()]:
        if key == "params":
            holder = code.module.tree.parent(code.node)
            yield code.at(holder.value) if isinstance(holder, ast.Assign) else code


def _if_set(module: Module, node: ast.expr, fix: Fix | NoFix) -> Fix | NoFix:
    if isinstance(fix, NoFix) or is_surely_set(module, node):
        return fix
    return fix._replace(safe=False, note="check that it is never None or a single tensor")


def _detour(
    module: Module, context: Context, route: list[ast.AST], constructor: Constructor
) -> NoFix | None:
    """Code that gets the groups before torch does. It may need sets, and make lists of them."""
    advice = "make sure that torch gets a list"
    if constructor.looks_inside or own_method(module, context, "add_param_group"):
        return NoFix(f"the optimiser's class may use the group first; {advice}")
    for node in route:
        if other := next(_other_holders(module, node, route), None):
            return NoFix(f"line {start(other)[0]} may use the group first; {advice}")
    return None


def _other_holders(module: Module, node: ast.AST, route: Container[ast.AST]) -> Iterator[ast.AST]:
    """Only a local variable has all of its uses in sight."""
    tree, owner = module.tree, module.scopes.owner
    parent = tree.parent(node)
    if isinstance(node, ast.NamedExpr | ast.Attribute) or len(getattr(parent, "targets", ())) > 1:
        yield node
    elif isinstance(node, ast.Name) and module.reaching(node).bindings:
        if Code(module, node).is_outer_variable():
            yield node
        for use in module.uses(node.id):
            is_same = isinstance(use, ast.Name) and owner(node.id, use) is owner(node.id, node)
            is_filling = last_name(tree.parent(use)) in ("append", "extend")
            if is_same and use not in route and not is_filling:
                yield use


def _candidates(module: Module) -> list[ast.Call]:
    """The calls that may build an optimiser. Telling for sure can mean parsing another file."""
    sure = [*module.uses_or_aliases(*OPTIMIZERS, "add_param_group"), *module.aliased(*_QUALIFIED)]
    if module.uses("getattr") and module.references("torch.optim"):
        sure += (c.func for c in module.tree.all(ast.Call) if is_chosen_by_name(module, c.func))
    found = {*filter(None, map(module.call_of, sure))}
    makes_sets = has_sets(module)
    if makes_sets or _names_an_optimizer(module):
        own = list(_own_classes(module))
        for call in filter(None, map(module.call_of, [*own, *_imported_classes(module)])):
            given = argument_values(call)
            if (
                _looks_like_optimizer(module, call)
                or (makes_sets and any(is_near_a_set(module, value) for value in given))
                or (call.func in own and any(_may_hide_set(module, value) for value in given))
            ):
                found.add(call)
    return sorted(filter(argument_values, found), key=start)


def _imported_classes(module: Module) -> Iterator[ast.expr]:
    """The capitalised names that come from outside torch and the standard library."""
    roots = {name for name, binding in module.scopes.imports if _is_unknown(binding.imported)}
    if module.scopes.star_imports:
        roots |= {word for word in module.words if word[0].isupper()}
    for use in module.uses_or_aliases(*roots):
        while isinstance(parent := module.tree.parent(use), ast.Attribute):
            use = parent
        if last_name(use)[0].isupper() and _is_unknown(module.resolve(use)):
            yield use


def _own_classes(module: Module) -> Iterator[ast.expr]:
    """Their names and their calls of `__init__`, unless they derive from layers alone."""
    for cls in module.tree.all(ast.ClassDef):
        bases = (base for each in lineage(module, cls) for base in each.bases)
        outer = (base for base in bases if module.alias_of(base) or not definition(module, base))
        if any(not (module.resolve(base) or "").startswith("torch.nn.") for base in outer):
            yield from (*module.uses_or_aliases(cls.name), *module.uses("__init__", cls))


def _names_an_optimizer(module: Module) -> bool:
    return (
        "lr" in module.words
        or "add_param_group" in module.words
        or "optim" in module.text.lower()
        or bool(module.aliased(*_QUALIFIED))
    )


def _looks_like_optimizer(module: Module, call: ast.Call) -> bool:
    targets = getattr(module.tree.parent(call), "targets", [])
    names = [module.resolve(call.func) or "", *map(last_name, targets)]
    return "lr" in bind(call) or "optim" in " ".join(names).lower()


def _may_hide_set(module: Module, node: ast.expr) -> bool:
    """Whether it holds a parameter group, or what a function of another file returns."""
    calls = (part for part in module.sources(node) if isinstance(part, ast.Call))
    has_groups = "params" in module.words and any(
        _members(values(module, node, "file", is_given_to_class))
    )
    return has_groups or any(_is_unknown(module.resolve(call.func)) for call in calls)


def _is_unknown(name: str | None) -> bool:
    return bool(name and name.partition(".")[0] != "torch" and not is_foreign(name))


def _still_growing(module: Module, members: ast.expr) -> NoFix | None:
    """A group may be written before its set is filled, and a list would miss the additions."""
    changes = [use for name in _MUTATORS for use in module.uses(name) if module.call_of(use)]
    targets = [use.value for use in changes if isinstance(use, ast.Attribute)]
    for target in targets + [statement.target for statement in module.tree.all(ast.AugAssign)]:
        if dotted(members) and dotted(target) == dotted(members) and start(target) > start(members):
            return NoFix(f"line {target.lineno} still changes it; collect the group in a list")
    return None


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
