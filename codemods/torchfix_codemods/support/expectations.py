"""Code that expects or swallows an exception without an `except` clause."""

import ast

from torchfix.api import Module, last_name

_ASSERTIONS = ("assertRaises", "assertRaisesRegex", "assertRaisesRegexp")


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
        for _, parent, field, _ in module.tree.links_in_function(node)
        if isinstance(parent, ast.With | ast.AsyncWith) and field == "body"
        for item in parent.items
    ]
