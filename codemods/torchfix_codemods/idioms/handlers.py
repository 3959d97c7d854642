"""Which handler or test gets an exception, and whether it can take one more class."""

import ast
import builtins
from collections.abc import Iterator
from typing import Literal, NamedTuple

from torchfix.api import Module, NoFix, bind, is_try, last_name, words

_ASSERTIONS = ("assertRaises", "assertRaisesRegex", "assertRaisesRegexp")
_EXPECTING = {"raise": {"raises"}, "warn": {"deprecated", "warns"}}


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


def first_handler(module: Module, node: ast.AST, exception: str) -> ast.ExceptHandler | None:
    """Where an exception from `node` lands, within its function."""
    wanted = {exception, "Exception", "BaseException"}
    return next((h for h in _handlers(module, node) if wanted & caught(module, h.type)), None)


def _handlers(module: Module, node: ast.AST) -> Iterator[ast.ExceptHandler]:
    for _, parent, field, _ in module.tree.links_in_function(node):
        if is_try(parent) and field == "body":
            yield from getattr(parent, "handlers", ())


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
