"""The project's files, as places that a value can come from."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Facts, Function, Module, Project, last_name

MAX_FILES = 200  # Parsed for one file that saves. What lies beyond them counts as not seen.
_MAX_RE_EXPORTS = 6
_MAX_CALLING_FILES = 12  # What a function that is used everywhere is given says nothing.


class Code(NamedTuple):
    """A node, in its file, and within the call of its function that was followed."""

    path: Path
    module: Module
    node: ast.AST
    frame: "Frame | None" = None

    def at(self, node: ast.AST) -> "Code":
        return Code(self.path, self.module, node, self.frame)

    def __hash__(self) -> int:
        """A tuple's would hash a path for each call on the way here."""
        return hash((self.node, self.frame and self.frame.key))


@dataclass(frozen=True)
class Frame:
    function: ast.AST
    call: Code
    skipped: int  # Parameters that the call does not spell out, such as `self`.
    outer: "Frame | None" = None  # For a method, that of the object's `__init__`.

    @cached_property
    def key(self) -> int:
        return hash((self.call, self.outer and self.outer.key))


class Files(Facts):
    """Those of one folder. Tests are left out, except for the one that is being read."""

    def __init__(self, project: Project, folder: Path) -> None:
        super().__init__()
        self.project = project
        self.folder = folder
        self._opened: dict[Path, Code | None] = {}

    def add(self, path: Path, module: Module) -> Code:
        file = self._opened[path] = Code(path, module, module.tree.root)
        return file

    def open(self, path: Path) -> Code | None:
        if path not in self._opened and len(self._opened) < MAX_FILES:
            module = self.project.module(path)
            self._opened[path] = Code(path, module, module.tree.root) if module else None
        return self._opened.get(path)

    def defines_function(self, name: str) -> bool:
        return bool(self.paths_mentioning(rf"def {re.escape(name)}\b"))

    def paths_mentioning(self, pattern: str) -> Collection[Path]:
        return self.project.fact(_matches, self.folder, pattern, "")

    def mentioning(self, pattern: str, limit: int = MAX_FILES) -> Iterator[Code]:
        """None of them if they are more than `limit`."""
        paths = self.paths_mentioning(pattern)
        return filter(None, map(self.open, paths if len(paths) <= limit else ()))

    def calling(self, name: str, home: Path) -> Iterator[Code]:
        """Those that may call what `home` defines. A common name has to come with its module's."""
        word = re.escape(name)
        paths = self.paths_mentioning(rf"{word}(?:[(,)]| as )(?<!def {word}.)")
        if len(paths) > _MAX_CALLING_FILES:
            stem = re.escape(home.parent.name if home.stem == "__init__" else home.stem)
            paths = sorted(path for path in self.paths_mentioning(rf"{stem}\b") if path in paths)
        return filter(None, map(self.open, paths if len(paths) <= _MAX_CALLING_FILES else ()))

    def matches(self, word: str, pattern: str) -> set[str]:
        """What the pattern's group takes, in the files that have the word."""
        by_file = self.project.fact(_matches, self.folder, re.escape(word), pattern)
        return {each for found in by_file.values() for each in found}

    def lookup(self, name: str, importer: Path, depth: int = 0) -> list[Code | str]:
        """What binds an imported name in the project, or else its name outside of it."""
        return self.fact(Files._lookup, name, importer, depth)

    def _lookup(self, name: str, importer: Path, depth: int) -> list[Code | str]:
        steps = self.project.paths.likeliest(name, str(importer))
        step = next((step for step in reversed(steps) if step.rest), None)
        if not steps and not name.startswith("."):
            return [name]
        file = step and depth < _MAX_RE_EXPORTS and self.open(Path(step.file))
        if not step or not file:
            return []
        first, *rest = step.rest
        scopes = file.module.scopes
        found: list[Code | str] = []
        for binding in scopes.bindings(file.node, first):
            if binding.imported:
                found += self.lookup(".".join([binding.imported, *rest]), file.path, depth + 1)
            elif not rest:
                found.append(file.at(binding.node))
        for star in reversed(scopes.star_imports) if not found else ():
            starred = self.lookup(".".join([star + first, *rest]), file.path, depth + 1)
            if own := [each for each in starred if isinstance(each, Code)]:
                return [*own]
        return found

    def named(self, code: Code) -> list[Code | str]:
        """The definitions, or the names outside the project, that an expression stands for."""
        module, node = code.module, code.node
        found: list[Code | str] = []
        for name in sorted(filter(None, module.meanings(node))):
            found += self.lookup(name, code.path)
        if not found and isinstance(node, ast.Name):
            nodes = (binding.node for binding in module.reaching(node).bindings)
            found += [code.at(n) for n in nodes if isinstance(n, Function | ast.ClassDef)]
        return found

    def lineage(self, cls: Code) -> tuple[list[Code], list[str]]:
        """The class with its ancestors in the project, and the names of its other bases."""
        return self.fact(Files._lineage, cls._replace(frame=None))

    def _lineage(self, cls: Code) -> tuple[list[Code], list[str]]:
        classes, foreign = [cls], []
        for current in classes:
            for base in getattr(current.node, "bases", ()):
                plain = base.value if isinstance(base, ast.Subscript) else base
                plain = plain.func if isinstance(plain, ast.Call) else plain
                for found in self.named(current.at(plain)) or [last_name(plain)]:
                    if isinstance(found, str):
                        foreign.append(found)
                    elif isinstance(found.node, ast.ClassDef) and found not in classes:
                        classes.append(found)
        return classes, foreign

    def method(self, cls: Code, name: str, skipped: int = 0) -> Code | None:
        """`skipped` is 1 for what `super()` finds."""
        for current in self.lineage(cls)[0][skipped:]:
            for binding in current.module.scopes.bindings(current.node, name):
                if isinstance(binding.node, Function):
                    return current.at(binding.node)
        return None


def _matches(project: Project, folder: Path, pattern: str, wanted: str) -> dict[Path, list[str]]:
    start = len(str(project.root))
    return {
        Path(name): found
        for name, found in project.matches(folder, pattern, wanted).items()
        if "test" not in name[start:] or not project.is_test(Path(name))
    }
