"""Whether a test, or an error, stops the program."""

import ast
import builtins
import sys
from collections.abc import Iterator
from typing import cast

from torchfix.api import Function, Module, callers, dotted, last_name
from torchfix_codemods.idioms.handlers import caught, expectations

_STOPS = ("exit", "quit", "sys.exit", "os._exit")
_RECOVERS = "except|suppress|raises|assertRaises|assertRaisesRegex"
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
    others = module.neighbours.importing(_RECOVERS) if module.neighbours else []
    is_in_function = module.tree.body_scope(statement) is not module.tree.root
    return others is not None and not any(
        part is statement or _may_lead_here(each, part, is_in_function, each is not module)
        for each in (module, *others)
        for block in _recovering(each, classes)
        for guarded in block
        for part in ast.walk(guarded)
    )


def is_swallowed(module: Module, node: ast.AST) -> bool:
    """Whether the file goes on after a usual error in `node`, or in its calls of that function."""
    guarded = {statement for block in _recovering(module, _FAILURES) for statement in block}
    places = [node] if guarded else []
    for place in places:
        if any(link.child in guarded for link in module.tree.links_in_function(place)):
            return True
        if isinstance(function := module.tree.body_scope(place), Function):
            places += [call for call in callers(module, function) if call not in places]
    return False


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


def _recovering(module: Module, classes: set[str]) -> Iterator[list[ast.stmt]]:
    """The blocks after whose error, of one of these classes, the program may go on."""
    wanted = {"BaseException", "Exception", *classes}
    for handler in module.tree.all(ast.ExceptHandler):
        if wanted & (caught(module, handler.type) or {_OWN}) and not _always_stops(handler):
            yield cast(ast.Try, module.tree.parent(handler)).body
    for call in (*module.calls("contextlib.suppress"), *expectations(module)):
        if any(wanted & (caught(module, kind) or {_OWN}) for kind in call.args):
            yield getattr(module.tree.statement(call), "body", [])


def _always_stops(handler: ast.ExceptHandler) -> bool:
    return stops(handler.body) and not _may_leave(handler.body)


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
