"""What a call passes, also by `*` and `**`."""

import ast

from torchfix.api import Module, arms, bind, string, unpacked, values


def spreads_keywords(call: ast.Call) -> bool:
    return any(keyword.arg is None for keyword in call.keywords)


def leaves_out(call: ast.Call, keyword: str, position: int | None) -> bool:
    """Whether it surely does. `position` is None for a parameter that is only a keyword."""
    if keyword in bind(call) or spreads_keywords(call):
        return False
    return position is None or (len(call.args) <= position and not unpacked(call))


def written_entries(module: Module, mapping: ast.expr) -> list[tuple[str, ast.AST, ast.expr]]:
    """The keys that this file writes into a mapping, each with its place and its value."""
    return [
        (key, place, value.node)
        for key, place, value in values(module, mapping).entries()
        if isinstance(key, str) and value.module is module and isinstance(value.node, ast.expr)
    ]


def unpacked_entries(
    module: Module, call: ast.Call, keyword: str
) -> list[tuple[ast.AST, ast.expr]]:
    """The same for one key of a call's `**` arguments."""
    mappings = (each.value for each in call.keywords if not each.arg)
    entries = (entry for mapping in mappings for entry in written_entries(module, mapping))
    return [(place, value) for key, place, value in entries if key == keyword]


def given_as(module: Module, call: ast.Call, positional: list[str]) -> list[ast.expr]:
    """What is written for the last of these parameters: in the call, or in its `**` arguments."""
    if direct := bind(call, positional).get(positional[-1]):
        return [direct]
    return [value for _, value in unpacked_entries(module, call, positional[-1])]


def unpacks(module: Module, call: ast.Call, parameter: str) -> bool:
    """Whether a `**` argument is a dict that is always built with this key."""
    values = (module.value(keyword.value) for keyword in call.keywords if keyword.arg is None)
    return any(all(parameter in _keys(module, arm) for arm in arms(value)) for value in values)


def _keys(module: Module, node: ast.expr) -> list[str | None]:
    if isinstance(node, ast.Call) and module.resolve(node.func) == "builtins.dict":
        return list(bind(node))
    return list(map(string, node.keys)) if isinstance(node, ast.Dict) else []
