"""The callers from which a wider handler would take an exception away."""

import ast

from torchfix.api import Context, Function, Module
from torchfix_codemods.idioms.handlers import caught, first_handler


def caller_that_catches(
    module: Module, context: Context, node: ast.AST, exception: str
) -> str | None:
    """The place of a call of the function around `node`, whose handler names the exception."""
    function, project = module.tree.body_scope(node), context.project
    if not isinstance(function, Function):
        return None
    if line := _line_that_catches(module, function.name, exception):
        return f"line {line}"
    for path in project.importers(context.path, mentioning=(function.name, exception)):
        other = project.module(path)
        if other and (line := _line_that_catches(other, function.name, exception)):
            return f"{project.label(path)}:{line}"
    return None


def _line_that_catches(module: Module, name: str, exception: str) -> int | None:
    """One that also names `RuntimeError` treats the two alike, as the wider handler will."""
    calls = filter(None, map(module.call_of, module.uses_or_aliases(name)))
    for handler in filter(None, (first_handler(module, call, exception) for call in calls)):
        if caught(module, handler.type) & {exception, "RuntimeError"} == {exception}:
            return handler.lineno
    return None
