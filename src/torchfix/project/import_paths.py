"""Which files an import means, found by looking around the importer and not by listing the tree.

Paths are strings here, because making a `Path` costs more than the look-up.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from torchfix.formats.sub_projects import PACKAGING_FILES, is_manifest, is_sub_project
from torchfix.model.reads import note, remembered

INIT = "__init__.py"

_CACHES = {"__pycache__", ".torchfix_cache"}  # They come and go, and hold no source.
_SUB_PROJECT_DEPTH = 3
_REMEMBERED_DIRECTORIES = 4096
_REMEMBERED_NAMES = 8192


class _Entries(NamedTuple):
    files: frozenset[str]  # Only Python files, and those that mark a sub-project.
    directories: frozenset[str]


class Step(NamedTuple):
    """A file that an import runs, and the parts of the name that are left to look up in it."""

    file: str
    rest: Sequence[str]


class ImportPaths:
    def __init__(self, root: str, library: str) -> None:
        self._root, self._root_name = root, os.path.basename(root)
        self._library = library
        self.listed = lru_cache(_REMEMBERED_DIRECTORIES)(_list_entries)
        self._run_from = remembered(self._find_run_from, _REMEMBERED_NAMES)
        self._around = remembered(self._find_around, _REMEMBERED_DIRECTORIES)
        self._providers = remembered(self._find_providers)

    def _entries(self, directory: str) -> _Entries:
        note("entries", directory)
        return self.listed(directory)

    def is_external(self, name: str) -> bool:
        package = name.partition(".")[0]
        return package == self._library or package in sys.stdlib_module_names

    def is_package(self, directory: str) -> bool:
        return INIT in self._entries(directory).files

    def sub_project(self, directory: str) -> str:
        """The nearest directory with packaging or requirements of its own, or else the root."""
        return next(filter(self._is_sub_project, self.up_from(directory)), self._root)

    def _is_sub_project(self, directory: str) -> bool:
        above, name = os.path.split(directory)
        files, directories = self._entries(directory)
        is_in_package = self._is_inside(above) and self.is_package(above)
        return is_sub_project(name, files | directories, is_in_package)

    def nearby(self, name: str, importer: str) -> list[str]:
        """Every file that `import name` may run, whichever directory above is on `sys.path`."""
        directory = os.path.dirname(importer)
        if name.startswith("."):
            return [step.file for step in self._relative(name, directory)]
        bases = self.bases(directory, name.partition(".")[0])
        return [file for base in bases for file in self._run_from(base, name)]

    def _find_run_from(self, base: str, name: str) -> list[str]:
        return [step.file for step in self.walk(base, name.split("."))]

    def likeliest(self, name: str, importer: str) -> list[Step]:
        """The packages and then the module that `import name` runs; none if that is in doubt."""
        directory = os.path.dirname(importer)
        if name.startswith("."):
            return self._relative(name, directory)
        if self.is_external(name):
            return []
        parts = name.split(".")
        # A package's directory is on `sys.path` only while a file in it runs as a script.
        for base in sorted(self.bases(directory, parts[0]), key=self.is_package):
            if (base == directory or not self.is_package(base)) and (
                steps := self.walk(base, parts)
            ):
                return steps
        offers = [steps for base in self.providers(parts[0]) if (steps := self.walk(base, parts))]
        return offers[0] if len(offers) == 1 else []

    def providers(self, package: str) -> list[str]:
        """The sub-projects, or their `src`, that hold this top-level name."""
        return self._providers().get(package, [])

    def walk(self, base: str, parts: Sequence[str]) -> list[Step]:
        steps = []
        for used, part in enumerate(parts, 1):
            files, directories = self._entries(base)
            base = f"{base.rstrip(os.sep)}{os.sep}{part}"  # Joining is most of a look-up's time.
            if part in directories and self.is_package(base):
                steps.append(Step(f"{base}{os.sep}{INIT}", parts[used:]))
            elif f"{part}.py" in files:
                return [*steps, Step(f"{base}.py", parts[used:])]
            elif part not in directories:
                break
        return steps

    def up_from(self, directory: str) -> Iterator[str]:
        while self._is_inside(directory):
            yield directory
            if directory == self._root:
                break
            directory = os.path.dirname(directory)

    def _is_inside(self, directory: str) -> bool:
        return directory == self._root or directory.startswith(os.path.join(self._root, ""))

    def _is_packaged(self, directory: str) -> bool:
        return not self._entries(directory).files.isdisjoint(PACKAGING_FILES)

    def _relative(self, name: str, directory: str) -> list[Step]:
        absolute = name.lstrip(".")
        for _ in range(len(name) - len(absolute) - 1):
            directory = os.path.dirname(directory)
        if not self._is_inside(directory):
            return []
        parts = absolute.split(".")
        package = [Step(os.path.join(directory, INIT), parts)] if self.is_package(directory) else []
        return package + self.walk(directory, parts)

    def bases(self, directory: str, package: str) -> list[str]:
        """The directories that may be on `sys.path` and hold this top-level name."""
        around, module = self._around(directory), f"{package}.py"
        if package == self._root_name:
            above = os.path.dirname(self._root)
            around = around | {above: self._entries(above)}
        return [
            base
            for base, (files, directories) in around.items()
            if package in directories or module in files
        ]

    def _find_around(self, directory: str) -> dict[str, _Entries]:
        bases = (base for above in self.up_from(directory) for base in self._with_src(above))
        return {base: self._entries(base) for base in bases}

    def _with_src(self, directory: str) -> list[str]:
        has_src = "src" in self._entries(directory).directories
        return [directory, os.path.join(directory, "src")] if has_src else [directory]

    def _find_providers(self) -> dict[str, list[str]]:
        providers: dict[str, list[str]] = {}
        for project in self._sub_projects(self._root, _SUB_PROJECT_DEPTH):
            for base in self._with_src(project):
                files, directories = self._entries(base)
                for name in {*directories, *(file.removesuffix(".py") for file in files)}:
                    providers.setdefault(name, []).append(base)
        return providers

    def _sub_projects(self, directory: str, depth: int) -> Iterator[str]:
        for name in sorted(self._entries(directory).directories):
            below = os.path.join(directory, name)
            if name.startswith(".") or name == "node_modules":
                continue
            if self._is_packaged(below):
                yield below
            elif depth > 1 and not self.is_package(below):
                yield from self._sub_projects(below, depth - 1)


def _list_entries(directory: str) -> _Entries:
    _, directories, files = next(os.walk(directory), ("", [], []))
    wanted = (name for name in files if name.endswith(".py") or is_manifest(name))
    return _Entries(frozenset(wanted), frozenset(directories) - _CACHES)
