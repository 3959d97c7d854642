"""Which handler or test gets an exception, and whether it can take one more class."""

import ast
import builtins
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from torchfix.api import Module, NoFix, bind, last_name, words

_ASSERTIONS = ("assertRaises", "assertRaisesRegex", "assertRaisesRegexp")
_SUPPRESS = "contextlib.suppress"
_EXPECTING = {"raise": {"raises"}, "warn": {"deprecated", "warns"}}


class Catcher(NamedTuple):
    """An `except` clause, `contextlib.suppress`, or a test's `raises`."""

    node: ast.ExceptHandler | ast.Call
    place: ast.expr | None  # Where it names its classes. For `suppress`, that is the whole call.
    classes: set[str]
    guarded: Sequence[ast.AST]
    pattern: ast.expr | None = None  # What a test expects of the message.

    def catches(self, exception: str) -> bool:
        bases = {"RuntimeError"} if exception == "NotImplementedError" else set()
        return not self.classes.isdisjoint({exception, *bases, "Exception", "BaseException"})


class LosingHandler(NamedTuple):
    """It catches what a call used to raise, but will not get what the call raises now."""

    node: ast.ExceptHandler
    classes: ast.expr
    obstacle: NoFix | None  # To adding the new class to it.


def caught(module: Module, node: ast.expr | None) -> set[str]:
    """The built-in classes that an `except` clause names."""
    if node is None:
        return {"BaseException"}
    node = module.value(node.value if isinstance(node, ast.Starred) else node)
    if isinstance(node, ast.Tuple):
        return set().union(*(caught(module, item) for item in node.elts))
    name = module.resolve(node) or ""
    return {name.removeprefix("builtins.")} if name.startswith("builtins.") else set()


def all_catchers(module: Module) -> list[Catcher]:
    nodes = [*module.tree.all(ast.ExceptHandler), *expectations(module), *module.calls(_SUPPRESS)]
    return [catcher for node in nodes if (catcher := _catcher(module, node))]


def catchers_around(module: Module, node: ast.AST) -> Iterator[Catcher]:
    """What an error from `node` meets in its function, in order."""
    for _, parent, field, _ in module.tree.links_besides_ifs(node):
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


def first_handler(module: Module, node: ast.AST, exception: str) -> ast.ExceptHandler | None:
    """The `except` clause in which an exception from `node` lands, within its function."""
    catching = (each.node for each in catchers_around(module, node) if each.catches(exception))
    return next((each for each in catching if isinstance(each, ast.ExceptHandler)), None)


def losing_handler(module: Module, node: ast.AST, old: str, new: str) -> LosingHandler | None:
    handler, rival = first_handler(module, node, old), first_handler(module, node, new)
    if not handler or not handler.type or handler is rival:
        return None
    obstacle = widening_obstacle(module, handler.type, new)
    if rival:
        obstacle = NoFix(
            f"the handler on line {rival.lineno} gets it now; merge the two if need be"
        )
    return LosingHandler(handler, handler.type, obstacle)


def widening_obstacle(module: Module, classes: ast.expr, new: str) -> NoFix | None:
    if not module.is_builtin(new, classes):
        return NoFix(f"`{new}` means something else here; add `builtins.{new}`")
    if not isinstance(classes, ast.Tuple) and isinstance(module.value(classes), ast.Tuple):
        return NoFix(f"the classes are in a variable that other code may use; add {new} to it")
    # Python 2's `except RuntimeError, error:` reads as a tuple in Python 3.14.
    for item in classes.elts if isinstance(classes, ast.Tuple) else ():
        if isinstance(item, ast.Name) and module.is_builtin(item.id, item):
            if not hasattr(builtins, item.id) and module.resolve(item) is None:
                return NoFix(f"`{item.id}` is not a known class; add {new} yourself")
    return None


def expects_exception(module: Module, node: ast.AST) -> bool:
    """Whether `node` is a call of `pytest.raises` or `assertRaises`."""
    return isinstance(node, ast.Call) and (
        last_name(node.func) in _ASSERTIONS or module.resolve(node.func) == "pytest.raises"
    )


def expectations(module: Module) -> list[ast.Call]:
    assertions = (module.call_of(use) for name in _ASSERTIONS for use in module.uses(name))
    return [*filter(None, assertions), *module.calls("pytest.raises")]


def enclosing_contexts(module: Module, node: ast.AST) -> list[ast.expr]:
    """The context managers of the `with` blocks around `node`, within its function."""
    return [
        item.context_expr
        for _, parent, field, _ in module.tree.links_besides_ifs(node)
        if isinstance(parent, ast.With | ast.AsyncWith) and field == "body"
        for item in parent.items
    ]


def is_expected_to(module: Module, node: ast.AST, outcome: Literal["raise", "warn"]) -> bool:
    """Whether a test around `node`, such as `pytest.warns`, fails unless something there does."""
    for block in enclosing_contexts(module, node):
        name = last_name(getattr(block, "func", block))
        records = (
            name == "catch_warnings" and isinstance(block, ast.Call) and "record" in bind(block)
        )
        if _EXPECTING[outcome] & {*words(name)} or (records and outcome == "warn"):
            return True
    return False
