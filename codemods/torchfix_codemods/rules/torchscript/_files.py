"""A file, and the uses of what it defines in the files that import it."""

import ast
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from torchfix.api import (
    Code,
    Context,
    Function,
    Module,
    bound_name,
    defined,
    definition,
    is_notebook,
    last_name,
    start,
)


class File(NamedTuple):
    module: Module
    context: Context  # Of the file that is checked.

    @property
    def label(self) -> str:
        return self.context.project.label(self.module.path)

    def place(self, node: ast.AST) -> str:
        line = start(node)[0]
        if self.module.path != self.context.path:
            return f"{self.label}:{line}"
        return "this notebook" if is_notebook(self.module.path) else f"line {line}"

    def users(self, *words: str) -> Iterator["File"]:
        """The files that import this one, also through others, and have one of the words."""
        project, path, neighbours = self.context.project, self.module.path, self.module.neighbours
        if neighbours and path.suffix == ".py":
            paths = project.having([*map(str, project.dependents(path))], words)
            yield from (File(each, self.context) for each in map(neighbours.open, paths) if each)

    def first_that(self, test: Callable[[Module], object], *words: str) -> str | None:
        """The name of this file, or else of one of those."""
        return next((f.label for f in chain([self], self.users(*words)) if test(f.module)), None)

    def defining(self, node: ast.expr) -> tuple["File", Function | ast.ClassDef] | None:
        """The project's function or class that `node` names."""
        if own := definition(self.module, node):
            return self, own
        found = defined(Code(self.module, node))
        if found and isinstance(found.node, Function | ast.ClassDef):
            return File(found.module, self.context), found.node
        return None


def has_noqa(module: Module, node: ast.expr) -> bool:
    return "noqa" in module.comments.get(node.lineno, "").lower()


def _name(bound: ast.AST) -> str:
    if isinstance(bound, ast.alias):
        return bound_name(bound)
    return last_name(bound) or getattr(bound, "arg", None) or getattr(bound, "name", "")


def reads(module: Module, bound: ast.AST) -> list[ast.expr]:
    """Those that may see what is bound to this name, parameter, definition or import."""
    return module.reads(_name(bound), bound)


def uses(file: File, bound: ast.AST) -> Iterator[tuple[File, ast.expr]]:
    """Of a variable, definition or attribute, here and in the files that import this one."""
    module, name = file.module, _name(bound)
    scope = module.tree.scope(bound)
    is_member = isinstance(bound, ast.Attribute) or isinstance(scope, ast.ClassDef)
    own = [use for use in module.uses(name) if is_member and isinstance(use, ast.Attribute)]
    yield from ((file, use) for use in own or reads(module, bound))
    for other in file.users(name) if is_member or scope is module.tree.root else ():
        for use in other.module.uses_or_aliases(name):
            is_imported = (other.module.resolve(use) or "").endswith(f".{name}")
            if isinstance(use, ast.Attribute) if is_member else is_imported:
                yield other, use
