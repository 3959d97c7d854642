"""Facts about the project around a file, each gathered when a finding first needs it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import MAX_BYTES, parse
from torchfix.errors import SourceError
from torchfix.facts import Facts
from torchfix.sources.config_files import formatter_line_length
from torchfix.sources.declarations import Declaration, oldest_declaration
from torchfix.sources.listing import git_root, list_files

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_IMPORT_TAIL = re.compile(rb"import\b[ \t]*(?:\([^)]*\)|(?:\\\r?\n|[^\n])*)")
_SEARCHES_BEFORE_INDEX = 3
_TEST_WORD = re.compile(r"(^|_)(conftest|tests?)(_|$)")


def find_root(directory: Path, named: Path) -> Path:
    """The git work tree, else the nearest packaged directory, else the one that was named."""
    if root := git_root(directory):
        return root
    for candidate in (named, *named.parents):
        if any((candidate / marker).is_file() for marker in _MARKERS):
            return candidate
    return named


class Project(Facts):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        self._searches = 0
        self.module = lru_cache(maxsize=2)(self._parse)

    @cached_property
    def _names(self) -> list[str]:
        return list_files(self.root)

    @cached_property
    def files(self) -> list[Path]:
        return list(map(Path, self._names))

    @cached_property
    def python_files(self) -> list[Path]:
        return [Path(name) for name in self._names if name.endswith(".py")]

    def files_named(self, name: str) -> list[Path]:
        return list(map(Path, self._by_name.get(name, ())))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for name in self._names:
            by_name[name.rpartition(os.sep)[2]].append(name)
        return by_name

    def label(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def is_test(self, path: Path) -> bool:
        parts = path.relative_to(self.root).with_suffix("").parts
        return any(_TEST_WORD.search(part) for part in parts)

    def read(self, path: Path, limit: int = MAX_BYTES + 1) -> bytes:
        """The start of a file that serves as evidence. One that cannot be read gives none."""
        try:
            with open(path, "rb", buffering=0) as file:
                return file.read(min(limit, os.fstat(file.fileno()).st_size))
        except OSError:
            return b""

    def _parse(self, path: Path) -> Module | None:
        try:
            return Module(parse(self.read(path)))
        except SourceError:
            return None

    def _up_from(self, directory: Path) -> Iterator[Path]:
        return (d for d in (directory, *directory.parents) if d.is_relative_to(self.root))

    def torch_declaration(self, directory: Path) -> Declaration | None:
        """From the nearest directory whose packaging files give torch a version."""
        return next(
            filter(None, (self.fact(_declaration, d) for d in self._up_from(directory))), None
        )

    def line_length(self, directory: Path) -> int | None:
        return next(
            filter(None, (self.fact(_line_length, d) for d in self._up_from(directory))), None
        )

    def imported_files(self, name: str, importer: Path) -> list[Path]:
        """The project's files that may run for `import name`: its packages, then the module."""
        dots = len(name) - len(name.lstrip("."))
        parts = name.lstrip(".").split(".")
        if dots:
            bases = list(importer.parents)[dots - 1 : dots]
        else:
            tops = [p.parent for p in self.files_named(f"{parts[0]}.py")]
            tops += map(Path, self._directories.get(parts[0], []))
            nearby = [base for base in tops if importer.is_relative_to(base)]
            # Any other directory that is not a package may be on `sys.path`, as `src` is.
            bases = nearby or [base for base in tops if not (base / "__init__.py").exists()]
        found = []
        for base in bases:
            for depth in range(not dots, len(parts) + 1):
                stem = base.joinpath(*parts[:depth])
                found += [stem / "__init__.py", stem.parent / f"{stem.name}.py"]
        return [path for path in found if str(path) in self._by_name.get(path.name, ())]

    @cached_property
    def _directories(self) -> dict[str, list[str]]:
        """For each name of a directory with Python in it, the directories that hold one."""
        holders: dict[str, list[str]] = defaultdict(list)
        seen = {str(self.root.parent)}
        for folder in map(os.path.dirname, self.python_files):
            while folder not in seen:
                seen.add(folder)
                folder, name = os.path.split(folder)
                holders[name].append(folder)
        return holders

    def importers(self, path: Path) -> Iterator[Path]:
        """The project's files that import this one directly."""
        name = path.parent.name if path.name == "__init__.py" else path.stem
        for candidate in self._mentioning(name.encode(errors="replace")):
            if candidate != path and path in self.fact(_imports, candidate):
                yield candidate

    def _mentioning(self, name: bytes) -> list[Path]:
        """A few searches are quicker than the index, which many searches need to stay linear."""
        self._searches += 1
        if self._searches > _SEARCHES_BEFORE_INDEX:
            return self._mentioned_in_imports.get(name, [])
        sources = ((path, self.read(path)) for path in self.python_files)
        return [p for p, source in sources if name in source and name in _words_in_imports(source)]

    @cached_property
    def _mentioned_in_imports(self) -> dict[bytes, list[Path]]:
        index = defaultdict(list)
        for path in self.python_files:
            for word in _words_in_imports(self.read(path)):
                index[word].append(path)
        return index


def _words_in_imports(source: bytes) -> set[bytes]:
    statements = (
        source[source.rfind(b"\n", 0, match.start()) + 1 : match.end()]
        for match in _IMPORT_TAIL.finditer(source)
    )
    return set(re.findall(rb"[\w\x80-\xff]+", b" ".join(statements)))


def _declaration(project: Project, directory: Path) -> Declaration | None:
    return oldest_declaration(directory, project.root)


def _line_length(_: Project, directory: Path) -> int | None:
    return formatter_line_length(directory)


def _imports(project: Project, path: Path) -> set[Path]:
    module = project.module(path)
    names = module.scopes.imported_names if module else []
    return {file for name in names for file in project.imported_files(name, path)}
