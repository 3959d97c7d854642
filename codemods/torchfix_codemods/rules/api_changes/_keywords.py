"""Calls that pass a keyword which the target does not take, or which it deprecates."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from torchfix.api import (
    Code,
    Context,
    Edit,
    Embed,
    Fix,
    Function,
    Module,
    NoFix,
    Report,
    SetKeyword,
    ancestry,
    bind,
    defined,
    dotted,
    enclosing_class,
    last_name,
    remove_argument,
    string,
    unpacked,
    values,
)
from torchfix_codemods.idioms.instances import base_in_torch, class_of
from torchfix_codemods.idioms.mixins import minding_mixins
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.idioms.unpacking import unpacked_entries
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import dropped_row, keyword_changes
from torchfix_codemods.releases.parameters import INHERITED, PASSED_ON, Dropped
from torchfix_codemods.rules.api_changes._mentions import members, mentions
from torchfix_codemods.rules.api_changes._site import literal_flag

_FLAGS = {"size_average", "reduce"}  # Of the losses. Together they became `reduction`.


def with_changed_keywords(module: Module, target: str) -> list[str]:
    """Those to which the file may pass a changed keyword."""
    names = {*module.fact(mentions), *module.fact(members, target), *module.fact(_inherited_calls)}
    changed = ((name, keyword) for name in names for keyword in keyword_changes(name, target))
    return sorted({name for name, keyword in changed if _may_pass(module, name, keyword)})


def _may_pass(module: Module, name: str, keyword: str) -> bool:
    row = dropped_row(name, keyword)
    return keyword in module.words or bool(row and name in row.positions)


def keyword_reports(module: Module, context: Context, name: str) -> Iterator[Report]:
    inherited = [(call, True, 0) for call in module.fact(_inherited_calls).get(name, ())]
    for call, is_sure, offset in dict.fromkeys([*calls_of(module, context, name), *inherited]):
        told: set[str] = set()
        for keyword, change in keyword_changes(name, context.target).items():
            row = dropped_row(name, keyword)
            value, place = _argument(module, call, keyword, row and row.positions.get(name), offset)
            if not value or not place or _is_asked_for(module, place, keyword):
                continue
            if change.status == "deprecated" and _is_blank(module, value):
                continue
            if (keyword in _FLAGS and told & _FLAGS) or is_supplied(module, context, name):
                continue
            told.add(keyword)
            fix: Fix | NoFix = NoFix(change.advice)
            # A `partial` may be given a `reduction` later, which the old flags overruled.
            can_edit = is_sure and not (offset and keyword in _FLAGS)
            if row and can_edit and module.tree.parent(place) is call:
                fix = _fix(context, name, call, value, row)
            if isinstance(fix, Fix) and (cls := class_passing_on(module, call)):
                fix = minding_mixins(module, context, cls, fix)
            yield change.report(place, fix)


def _fix(context: Context, name: str, call: ast.Call, value: ast.expr, row: Dropped) -> Fix | NoFix:
    if row.keyword in _FLAGS:
        return _as_reduction(name, call) or NoFix(row.advice)
    if row.new and row.new not in bind(call):
        return _renamed(context, name, call, value, row)
    return drop(call, value, row)


def _as_reduction(name: str, call: ast.Call) -> Fix | None:
    """Where both flags of a loss are literals or left out."""
    flags = {keyword: value for keyword, value in bind(call).items() if keyword in _FLAGS}
    is_plain = len(call.args) <= (2 if ".functional." in name else 0) and not unpacked(call)
    if not is_plain or "reduction" in bind(call) or None in map(literal_flag, flags.values()):
        return None
    off = {keyword for keyword, value in flags.items() if not literal_flag(value)}
    reduction = "none" if "reduce" in off else "sum" if off else "mean"
    if reduction == "mean" and "kl" in name.lower():  # That has a warning of its own.
        return None
    first, *others = flags.values()
    edits: list[Edit] = [SetKeyword(call, first, "reduction"), Embed(first, f'"{reduction}"')]
    return Fix([*edits, *(remove_argument(call, other) for other in others)])


def _renamed(context: Context, name: str, call: ast.Call, value: ast.expr, row: Dropped) -> Fix:
    first = index.keywords(PASSED_ON.get(name, name))[row.new or ""].came(context.target)
    fix = Fix([SetKeyword(call, value, row.new)], needs_torch=first)
    newest = (each.newest for each in context.today.running if each.newest)
    if any(".".join(map(str, each)) in row.ignored_on for each in newest):
        return fix._replace(safe=False, note="it may be ignored today, so results may change")
    return fix


def class_passing_on(module: Module, call: ast.Call) -> ast.ClassDef | None:
    """The class around a call through `super()`."""
    match call.func:
        case ast.Attribute(ast.Call(ast.Name("super"))):
            return enclosing_class(module, call)
    return None


def _is_blank(module: Module, value: ast.expr) -> bool:
    """Whether all that it is seen to hold warns no more than leaving it out."""
    seen = [each.node for each in values(module, value) if each.kind != "unknown"]
    return bool(seen) and all(isinstance(n, ast.Constant) and n.value in (None, "") for n in seen)


def _is_asked_for(module: Module, place: ast.AST, keyword: str) -> bool:
    """As in `if "fused" in parameters_of(AdamW)`, through any helper."""
    tests = (test for test, holds in module.control.conditions(place) if holds)
    return any(
        isinstance(node, ast.Compare) and string(node.left) == keyword
        for test in tests
        for node in module.sources(test)
    )


def _argument(
    module: Module, call: ast.Call, keyword: str, position: int | None, offset: int
) -> tuple[ast.expr | None, ast.AST | None]:
    """Its value, and where it is written."""
    if value := bind(call).get(keyword):
        return value, module.tree.parent(value)
    if position is not None and len(call.args) == position + offset + 1 and not unpacked(call):
        return call.args[-1], call.args[-1]
    for place, value in unpacked_entries(module, call, keyword):
        if _is_left_as_written(module, call) and not _is_one_of_several(module, place, call):
            return value, place
    return None, None


def _is_left_as_written(module: Module, call: ast.Call) -> bool:
    """Whether what it unpacks is only ever filled and unpacked, so that no key is taken out."""
    mappings = (each.value for each in call.keywords if not each.arg)
    route = (code for mapping in mappings for code in values(module, mapping).route)
    reads = ((c.module, read) for c in route for read in c.module.uses(last_name(c.node)))
    takers = (each.tree.parent(read) for each, read in reads)
    return all(
        isinstance(getattr(taker, "ctx", None), ast.Store) or getattr(taker, "arg", "") is None
        for taker in takers
    )


def _is_one_of_several(module: Module, place: ast.AST, call: ast.Call) -> bool:
    """A decorator such as `@implement_for("torch", "2.6")` may choose another definition."""
    around = [link.parent for link in module.tree.links(place)]
    helpers = (f for f in around if isinstance(f, Function) and not module.tree.contains(f, call))
    return any(isinstance(each, ast.Call) for helper in helpers for each in helper.decorator_list)


def calls_of(module: Module, context: Context, name: str) -> Iterator[tuple[ast.Call, bool, int]]:
    """Each with whether it surely calls that, and the number of arguments before its own."""
    for use in module.references(name):
        is_sure, parent = module.resolve(use) == name, module.tree.parent(use)
        if call := module.call_of(use):
            yield call, is_sure, 0
        elif isinstance(parent, ast.Attribute) and parent.attr == "__init__":
            if call := module.call_of(parent):
                yield call, is_sure, 1
        elif isinstance(parent, ast.Call) and module.resolve(parent.func) == "functools.partial":
            if parent.args[:1] == [use]:
                yield parent, is_sure, 1
        else:
            cls = module.tree.parent(parent) if isinstance(parent, ast.Subscript) else parent
            if isinstance(cls, ast.ClassDef) and len(cls.bases) == 1:
                for call in filter(None, map(module.call_of, module.uses("__init__", cls))):
                    if class_passing_on(module, call) is cls:
                        yield call, is_sure, 0
    owner, _, method = name.rpartition(".")
    for use in module.uses(method):
        if isinstance(use, ast.Attribute) and (call := module.call_of(use)):
            if class_of(module, use.value, method) == owner and not _is_overridden(module, use):
                own = class_passing_on(module, call)  # In a mixin, `super()` leads elsewhere.
                if not (own and isinstance(minding_mixins(module, context, own, Fix([])), NoFix)):
                    yield call, True, 0


def _inherited_calls(module: Module) -> dict[str, list[ast.Call]]:
    """Those with a dropped keyword that reach a class of torch through classes of the project."""
    found = defaultdict(list)
    words = sorted(module.words & INHERITED)
    for keyword in (each for word in words for each in module.tree.keywords(word)):
        if not isinstance(call := module.tree.parent(keyword), ast.Call):
            continue
        own = class_passing_on(module, call) if last_name(call.func) == "__init__" else None
        is_class = last_name(call.func)[:1].isupper()
        cls = Code(module, own) if own else defined(Code(module, call.func)) if is_class else None
        if cls and isinstance(cls.node, ast.ClassDef):
            family = ancestry(cls)
            between = family.classes[1:] if own else family.classes
            if (base := base_in_torch(family)) and all(map(_leaves_making_to_its_base, between)):
                found[base].append(call)
    return found


def _leaves_making_to_its_base(cls: Code) -> bool:
    assert isinstance(cls.node, ast.ClassDef)
    makers = (cls.module.scopes.bindings(cls.node, name) for name in ("__init__", "__new__"))
    return not (cls.node.decorator_list or cls.node.keywords or any(makers))


def _is_overridden(module: Module, use: ast.Attribute) -> bool:
    own = (function.name for function in module.tree.all(ast.FunctionDef))
    return dotted(use.value) == "self" and use.attr in own


def drop(call: ast.Call, value: ast.expr, row: Dropped) -> Fix | NoFix:
    edits = [remove_argument(call, value)]
    if isinstance(value, ast.Constant) and value.value in row.idle:
        return Fix(edits)
    if not isinstance(value, ast.Constant) and not dotted(value):
        return NoFix(row.advice)
    if row.unused_since:
        return Fix(edits, needs_torch=row.unused_since)
    return Fix(edits, safe=False, note=row.loss) if row.loss else NoFix(row.advice)
