"""The project's own methods that have the name of one of PyTorch's or Python's."""

import ast
from pathlib import Path

from torchfix.api import Context, Function, Module, Project, positional_names

_ANY_NUMBER = 255


def own_method(module: Module, context: Context, name: str, arguments: int = 0) -> str | None:
    """A file with a class whose method of this name takes so many arguments by position.

    An object whose class the source does not show may be of that class, if it is in the same
    sub-project or may run in one process with this file.
    """
    project = context.project
    if module.fact(_most_arguments, name) >= arguments:
        return "this file"
    home = project.sub_project(context.path)
    for path, most in project.fact(_defining, name):
        if most >= arguments and path != context.path:
            if path.is_relative_to(home) or str(path) in project.fact(
                Project.program, context.path
            ):
                return project.label(path)
    return None


def _defining(project: Project, name: str) -> list[tuple[Path, int]]:
    # It passes over only prose, and a call after `.`, `(` or `=`, which define nothing.
    uncalled = rf"{name}\b(?<!\w{name})(?!(?:(?<=[.(]{name})|(?<== {name}))\(| \w)"
    paths = project.search(project.root, uncalled)
    return [(path, _most_arguments(m, name)) for path in paths if (m := project.module(path))]


def _most_arguments(module: Module, name: str) -> int:
    """-1 if no class has the method."""
    counts = [-1]
    for cls in module.tree.all(ast.ClassDef):
        for node, value, _ in module.scopes.bindings(cls, name):
            if isinstance(node, Function) and not node.args.vararg:
                is_static = "staticmethod" in map(ast.unparse, node.decorator_list)
                counts.append(len(positional_names(node)) - (not is_static))
            elif isinstance(node, Function) or isinstance(value, ast.Name | ast.Lambda):
                counts.append(_ANY_NUMBER)
    for attribute, binding in module.scopes.all():
        if attribute.endswith(f".{name}") and isinstance(binding.value, ast.Lambda):
            counts.append(_ANY_NUMBER)
    for keyword in module.tree.all(ast.keyword):  # As of a `SimpleNamespace`.
        if keyword.arg == name and isinstance(keyword.value, ast.Lambda):
            counts.append(_ANY_NUMBER)
    return max(counts)
