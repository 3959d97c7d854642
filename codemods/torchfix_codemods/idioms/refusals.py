"""Whether a test, or an error, stops the program."""

import ast
import builtins
import sys
from collections.abc import Iterator
from itertools import islice

from torchfix.api import (
    Code,
    Context,
    Function,
    Module,
    Project,
    callers,
    definition,
    definitions,
    dotted,
    last_name,
)
from torchfix_codemods.idioms.handlers import Catcher, all_catchers, catchers_around, caught

_STOPS = ("exit", "quit", "sys.exit", "os._exit")
_RECOVERS = ("except", "suppress", "raises", "assertRaises", "assertRaisesRegex")
_MAX_IMPORTERS = 40
_OWN = "?"  # Any class that is not built in.
_FAILURES = {"AttributeError", "ImportError", "RuntimeError", "TypeError", "ValueError"}


def stops(block: object) -> bool:
    """Whether these statements end by raising or by exiting."""
    last = block[-1] if isinstance(block, list) and block else None
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return dotted(last.value.func) in _STOPS
    return isinstance(last, ast.Raise)


def refusal(module: Module, test: ast.expr, holds: bool) -> bool:
    """`assert version >= minimum`, or a `raise` to that effect, offers no other way."""
    statement = module.tree.parent(test)
    other_side = getattr(statement, "orelse" if holds else "body", None)
    return isinstance(statement, ast.Assert) or stops(other_side)


def ends_the_program(module: Module, statement: ast.stmt) -> bool:
    """Whether no file that leads here can go on after this exit, `raise`, `assert` or import."""
    if isinstance(statement, ast.Raise | ast.Expr) and _may_leave(module.tree.block(statement)):
        return False
    if not (classes := _raised(module, statement)):
        return True
    scope = module.tree.body_scope(statement)
    if isinstance(scope, Function) and _may_be_absorbed(module, scope, classes):
        return False
    others = module.neighbours.importing(*_RECOVERS) if module.neighbours else []
    is_in_function = scope is not module.tree.root
    return others is not None and not any(
        part is statement or _may_lead_here(each, part, is_in_function, each is not module)
        for each in (module, *others)
        for catcher in all_catchers(each)
        if _recovers(catcher, classes)
        for guarded in catcher.guarded
        for part in ast.walk(guarded)
    )


def is_fatal(module: Module, statement: ast.stmt) -> bool:
    """Whether it ends the program as a failure, so that nothing can work by way of it."""
    return not _may_be_no_failure(module, statement) and ends_the_program(module, statement)


def _may_be_no_failure(module: Module, statement: ast.stmt) -> bool:
    """A test that is skipped, an iteration that ends, or an exit whose status may be 0."""
    made = getattr(statement, "exc" if isinstance(statement, ast.Raise) else "value", None)
    name = last_name(getattr(made, "func", made)) if made else ""
    if isinstance(statement, ast.Expr) or name == "SystemExit":
        given = [module.value(each) for each in getattr(made, "args", ())]
        status = given[0] if given else None
        is_set = isinstance(status, ast.Constant) and bool(status.value)
        return not (is_set or isinstance(status, ast.JoinedStr | ast.UnaryOp))
    return name.startswith(("Skip", "Stop", "Exit"))


def _may_be_absorbed(module: Module, function: Function, classes: set[str]) -> bool:
    """With no handler: by `hasattr` on a property, or by whatever it is handed to, as a pool."""
    is_looked_up = function.decorator_list or function.name.startswith("__getattr")
    uses = (use for use in module.uses(function.name) if definition(module, use) is function)
    return bool(is_looked_up and "AttributeError" in classes) or not all(map(module.call_of, uses))


def is_swallowed(module: Module, context: Context, node: ast.AST, error: str = "") -> bool:
    """Whether some file goes on after a usual error in `node`, or in what is seen to lead there.

    `error` names one more class, which is not built in.
    """
    return any(
        _recovers(catcher, {_OWN, *catcher.classes})
        if catcher.place and holder.uses(error, catcher.place)
        else _recovers(catcher, _FAILURES)
        for holder, catcher in _catchers_on_the_way(module, context, node)
    )


def has_narrow_fallback(module: Module, context: Context, node: ast.AST) -> bool:
    """Whether some file goes on after certain errors in `node`, but not after others."""
    return any(
        not catcher.catches("Exception") and _recovers(catcher, {_OWN, *catcher.classes})
        for _, catcher in _catchers_on_the_way(module, context, node)
    )


def _catchers_on_the_way(
    module: Module, context: Context, node: ast.AST
) -> Iterator[tuple[Module, Catcher]]:
    places, seen = [(Code(module, node), True)], set()
    for place, is_followed in places:
        yield from ((place.module, each) for each in catchers_around(place.module, place.node))
        scope = place.module.tree.body_scope(place.node)
        if is_followed and scope not in seen:
            seen.add(scope)
            if isinstance(scope, Function):
                places += _calls_of(place.module, scope)
            elif not isinstance(scope, ast.Lambda):
                places += _imports_of(place.module, context.project)


def _calls_of(module: Module, function: Function) -> Iterator[tuple[Code, bool]]:
    """Each with whether it is sure. In other files, a method is known by its name alone."""
    yield from ((Code(module, call), True) for call in callers(module, function))
    holder = module.tree.parent(function)
    called = (
        holder if isinstance(holder, ast.ClassDef) and function.name == "__init__" else function
    )
    others = module.neighbours.importing(called.name) if module.neighbours else None
    for other in (module, *(others or ())):
        for use in filter(other.call_of, other.uses_or_aliases(called.name)):
            if Code(module, called) in definitions(Code(other, use)):
                yield Code(other, use), True
            elif isinstance(module.tree.parent(called), ast.ClassDef) and not other.resolve(use):
                yield Code(other, use), False


def _imports_of(module: Module, project: Project) -> Iterator[tuple[Code, bool]]:
    """Each with whether it is the only way here."""
    paths = list(islice(project.importers(module.path), _MAX_IMPORTERS))
    for path in paths:
        if module.neighbours and (len(paths) == 1 or project.has_words(path, _RECOVERS)):
            other = module.neighbours.open(path)
            for alias, name in other.scopes.imported_by.items() if other else ():
                if other and project.imported_files(name, path)[-1:] == [module.path]:
                    yield Code(other, alias), len(paths) == 1


def _raised(module: Module, statement: ast.stmt) -> set[str]:
    """The built-in classes by which a handler may name its error. An exit has none."""
    match statement:
        case ast.Assert():
            return {"AssertionError"}
        case ast.Import() | ast.ImportFrom():
            return {"ImportError", "ModuleNotFoundError"}
        case ast.Raise(error):
            names = caught(module, getattr(error, "func", error))
            classes = (getattr(builtins, name, None) for name in names)
            known = {base.__name__ for cls in classes for base in getattr(cls, "__mro__", ())}
            return known or {_OWN, *_FAILURES}
    return set()


def _recovers(catcher: Catcher, classes: set[str]) -> bool:
    """Whether the program may go on after it meets an error of one of these classes."""
    if (catcher.classes or {_OWN}).isdisjoint({"BaseException", "Exception", *classes}):
        return False
    block = getattr(catcher.node, "body", [])
    return not stops(block) or _may_leave(block)


def _may_leave(block: list[ast.stmt]) -> bool:
    parts = (part for statement in block for part in ast.walk(statement))
    return any(isinstance(part, ast.Break | ast.Continue | ast.Return) for part in parts)


def _may_lead_here(module: Module, node: ast.AST, by_call: bool, by_import: bool) -> bool:
    """Whether it may run code of the project."""
    if isinstance(node, ast.alias):
        name = module.scopes.imported_by.get(node, "")
        return by_import and bool(module.neighbours and module.neighbours.holder(f"{name}._"))
    if isinstance(node, ast.Call):
        if last_name(node.func) in ("__import__", "import_module"):
            return by_import
        package = (module.resolve(node.func) or "").partition(".")[0]
        return by_call and package != "torch" and package not in sys.stdlib_module_names
    return False


def whole_test(module: Module, node: ast.AST) -> ast.AST:
    """The `and`, `or` or `not` of which `node` is a part."""
    while isinstance(parent := module.tree.parent(node), ast.BoolOp | ast.UnaryOp):
        node = parent
    return node


def tested(module: Module, node: ast.AST) -> Iterator[ast.AST]:
    """All that the tests on the way to `node` look at, also through their variables."""
    return (part for test, _ in module.control.conditions(node) for part in module.sources(test))
