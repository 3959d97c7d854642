"""The project's files, as places that a value can come from."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from torchfix.api import Code, Facts, Module, Project, Referent, named, open_file

MAX_FILES = 200  # Parsed for one search. What lies beyond them counts as not seen.
_MAX_CALLING_FILES = 12  # What a function that is used everywhere is given says nothing.


class Files(Facts):
    """Those of one folder. Tests are left out, except for the one that is being read."""

    def __init__(self, project: Project, folder: Path, home: Module | None = None) -> None:
        super().__init__()
        self.project = project
        self.folder = folder
        self._home = home  # The files that are opened through one share what is known of them.

    def open(self, path: Path) -> Code | None:
        neighbours = self._home and self._home.neighbours
        module = neighbours.open(path) if neighbours else open_file(self.project, path, {})
        self._home = self._home or module
        return Code(module, module.tree.root) if module else None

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

    def lookup(self, name: str, importer: Path) -> list[Code | str]:
        """What binds an imported name in the project, or else its name outside of it."""
        file = self.open(importer)
        return _bound(
            file.module.neighbours.lookup(name) if file and file.module.neighbours else []
        )

    def named(self, code: Code) -> list[Code | str]:
        """The same for an expression, with the file's own functions and classes."""
        imported = (
            self.lookup(name, code.path) for name in code.module.meanings(code.node) if name
        )
        return [each for found in imported for each in found] or named(code)


def _bound(found: list[Referent]) -> list[Code | str]:
    return [each for each in found if isinstance(each, str) or (each and each.name)]


def _matches(project: Project, folder: Path, pattern: str, wanted: str) -> dict[Path, list[str]]:
    start = len(str(project.root))
    return {
        Path(name): found
        for name, found in project.matches(folder, pattern, wanted).items()
        if "test" not in name[start:] or not project.is_test(Path(name))
    }
