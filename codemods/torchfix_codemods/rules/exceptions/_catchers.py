"""What catches an exception: an `except` clause, `contextlib.suppress`, or a test's `raises`."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchfix.api import Module, bind, last_name
from torchfix_codemods.idioms.handlers import caught, expectations, expects_exception

_SUPPRESS = "contextlib.suppress"


class Catcher(NamedTuple):
    node: ast.ExceptHandler | ast.Call
    place: ast.expr | None  # Where it names its classes. For `suppress`, that is the whole call.
    classes: set[str]
    guarded: Sequence[ast.AST]
    pattern: ast.expr | None = None  # What a test expects of the message.

    def catches(self, exception: str) -> bool:
        bases = {"RuntimeError"} if exception == "NotImplementedError" else set()
        return not self.classes.isdisjoint({exception, *bases, "Exception", "BaseException"})


def all_catchers(module: Module) -> list[Catcher]:
    nodes = [*module.tree.all(ast.ExceptHandler), *expectations(module), *module.calls(_SUPPRESS)]
    return [catcher for node in nodes if (catcher := _catcher(module, node))]


def catchers_around(module: Module, node: ast.AST) -> Iterator[Catcher]:
    """What an error from `node` meets in its function, in order."""
    for _, parent, field, _ in module.tree.links_in_function(node):
        if field == "body":
            managers = [item.context_expr for item in reversed(getattr(parent, "items", ()))]
            found = (_catcher(module, each) for each in getattr(parent, "handlers", managers))
            yield from filter(None, found)


def _catcher(module: Module, node: ast.AST) -> Catcher | None:
    holder = module.tree.parent(node)
    if isinstance(node, ast.ExceptHandler):
        return Catcher(node, node.type, caught(module, node.type), getattr(holder, "body", ()))
    if not isinstance(node, ast.Call):
        return None
    block = (
        getattr(module.tree.parent(holder), "body", ()) if isinstance(holder, ast.withitem) else ()
    )
    if module.resolve(node.func) == _SUPPRESS:
        return Catcher(node, node, {c for each in node.args for c in caught(module, each)}, block)
    parameters = ["expected_exception"]
    if "Regex" in last_name(node.func):
        parameters.append("expected_regex")
    given = bind(node, parameters)
    if not expects_exception(module, node) or not (expected := given.get("expected_exception")):
        return None
    guarded = block or _deferred(node, node.args[len(parameters) :])
    pattern = given.get("expected_regex") or given.get("match")
    return Catcher(node, expected, caught(module, expected), guarded, pattern)


def _deferred(call: ast.Call, rest: list[ast.expr]) -> list[ast.expr]:
    """What `assertRaises(Error, function, *arguments)` runs."""
    match rest:
        case [ast.Lambda(body=body), *_]:
            return [body]
        case [function, *arguments]:
            return [ast.copy_location(ast.Call(function, arguments, call.keywords), call)]
    return []
