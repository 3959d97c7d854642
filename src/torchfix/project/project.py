"""Facts about the project around a file, each gathered when a finding first needs it."""

import contextlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import MAX_BYTES, parse
from torchfix.formats.config_files import formatter_line_length
from torchfix.formats.sub_projects import PACKAGING_FILES
from torchfix.model.errors import SourceError
from torchfix.model.facts import Facts
from torchfix.model.reads import note, remembered
from torchfix.model.sets import reached
from torchfix.model.versions import NO_LIBRARY, Declaration, Library
from torchfix.project.declarations import oldest_declaration
from torchfix.project.git import git_root
from torchfix.project.import_graph import ImportGraph
from torchfix.project.import_paths import ImportPaths
from torchfix.project.searching import Searcher, read
from torchfix.project.words import Words, whole_words

if TYPE_CHECKING:
    from torchfix.project.scans import Scans

_Fact = TypeVar("_Fact")

_PARSED_BYTES = 250_000  # Of the files kept as evidence. A tree takes a hundred times its text.
_MANY_PARSED_BYTES = 2_000_000
_FEW_FILES, _MANY_FILES = 50, 2000
_REMEMBERED_PROGRAMS = 8
_REMEMBERED_WALKS = 64
_RECENT_FACTS = 1024
_TEST_WORD = re.compile(r"(^|_)(conftest|tests?)(_|$)")


def find_root(directory: Path, named: Path) -> Path:
    """The git work tree, else the nearest packaged directory, else the one that was named."""
    if root := git_root(directory):
        return root
    for candidate in (named, *named.parents):
        if any((candidate / marker).is_file() for marker in (*PACKAGING_FILES, "requirements.txt")):
            return candidate
    return named


class Project(Facts):
    """The files around the one that is checked."""

    _serves_many_files = True

    def __init__(self, root: Path, library: Library = NO_LIBRARY) -> None:
        super().__init__()
        self.root = root
        self.library = library
        self.searcher = Searcher(str(root))  # The cache does not learn what it is asked.
        self.paths = ImportPaths(str(root), library.name)
        self.graph = ImportGraph(str(root), self.searcher, self.paths)
        self._keep: Callable[..., Any] | None = None
        self._parsed: dict[Path, Module | None] = {}
        self._room, self._held = _PARSED_BYTES, 0
        self._program = remembered(self._find_program, _REMEMBERED_PROGRAMS)
        self._walked: Callable[..., list[str]] = remembered(self._recalled, _REMEMBERED_WALKS)
        self._recent = remembered(lambda gather, *given: gather(self, *given), _RECENT_FACTS)

    def use_cache(self, scans: "Scans | None", keep: Callable[..., Any] | None) -> None:
        self.searcher.scans, self._keep = scans, keep

    def recent(self, gather: Callable[..., _Fact], *arguments: Any) -> _Fact:
        """As `fact`, for plain data about any number of files. Only the latest are kept."""
        return cast(_Fact, self._recent(gather, *arguments))

    def kept(self, gather: Callable[..., _Fact], *arguments: Any) -> _Fact:
        """As `fact`, but the cache keeps it too, until something that it drew on changes.

        `gather` must declare its result: scalars, paths, and lists, sets or named tuples of them.
        """
        return cast(_Fact, self.fact(Project._recalled, gather, *arguments))

    def _recalled(self, gather: Callable[..., Any], *arguments: Any) -> Any:
        return self._keep(gather, *arguments) if self._keep else gather(self, *arguments)

    @property
    def files(self) -> list[Path]:
        """All but those that git ignores."""
        return self.fact(_files)

    @property
    def python_files(self) -> list[Path]:
        return self.fact(_python_files)

    def names(self) -> list[str]:
        """As `files`, but strings, which are much quicker in a large repository."""
        note("names", self.root)
        return self.searcher.names_under(str(self.root))

    def python_names(self, directory: str) -> list[str]:
        """Those under a directory."""
        note("python-names", directory)
        return self.searcher.python_names(directory)

    def has_more_than(self, directory: Path, python_files: int) -> bool:
        """Whether more lie under it. Unlike a count, this stays cached when a file is added."""
        note("more-than", directory, str(python_files))
        return len(self.searcher.python_names(str(directory))) > python_files

    def files_named(self, name: str) -> list[Path]:
        return list(map(Path, self.fact(_by_name).get(name, ())))

    def label(self, path: Path) -> str:
        """The path from the root, for a message."""
        return path.relative_to(self.root).as_posix()

    def is_test(self, path: Path) -> bool:
        parts = path.relative_to(self.root).with_suffix("").parts
        return any(_TEST_WORD.search(part) for part in parts)

    def read(self, path: Path | str, limit: int | None = MAX_BYTES + 1) -> bytes:
        """The start of a file that serves as evidence. One that cannot be read gives none."""
        note("read", path)
        return read(path, limit)

    def files_with(self, directory: Path, *wanted: Words) -> list[Path]:
        """The Python files under a directory that have all of these whole words.

        Of a tuple, one word is enough. Name the rarest first.
        """
        found = self.search(directory, whole_words(wanted[0]))
        return [path for path in found if not wanted[1:] or self.has_words(path, *wanted[1:])]

    def has_words(self, path: Path | str, *wanted: Words) -> bool:
        """The same for one file, of any kind."""
        return self.mentions(path, tuple(map(whole_words, wanted)))

    def having(self, names: Collection[str], words: Words) -> list[Path]:
        """Those of these Python files that have one of the whole words, sorted."""
        is_small = len(names) > _FEW_FILES and not self.has_more_than(self.root, _MANY_FILES)
        if is_small or len(names) > _MANY_FILES:
            # One search is a lighter question for the cache than one about each file.
            lacking = {*self.python_names(str(self.root))}
            names = {*names} - lacking.difference(self.matches(self.root, whole_words(words), ""))
        return [Path(name) for name in sorted(names) if self.has_words(name, words)]

    def search(self, directory: Path, pattern: str) -> list[Path]:
        """The Python files under a directory whose text has the regular expression."""
        return list(map(Path, self.matches(directory, pattern, "")))

    def matches(self, directory: Path, pattern: str, wanted: str) -> dict[str, list[str]]:
        """For each of those files, by name, what the one group of `wanted` takes in it.

        A result that rests on a search stays in the cache while other files change.
        """
        note("search", directory, pattern, wanted)
        return self.searcher.matches(str(directory), pattern, wanted)

    def mentions(self, path: Path | str, patterns: tuple[str, ...]) -> bool:
        """Whether a file's text has each of the regular expressions."""
        note("mentions", path, *patterns)
        return all(self.searcher.has(str(path), pattern) for pattern in patterns)

    def names_in_imports(self, path: Path) -> set[str]:
        """The dotted names that a file imports. It is far quicker than `module`."""
        return set(self.graph.names_in(str(path)))

    def module(self, path: Path) -> Module | None:
        """Another file, parsed. Only the latest are kept."""
        note("read", path)
        if path in self._parsed:
            module = self._parsed[path] = self._parsed.pop(path)
            return module
        module = self._parsed[path] = self._parse(path)
        self._held += _weight(module)
        self._make_room()
        return module

    @contextlib.contextmanager
    def keeping_modules(self) -> Iterator[None]:
        """A block in which `module` keeps more, for work that comes back to the same files."""
        usual, self._room = self._room, _MANY_PARSED_BYTES
        try:
            yield
        finally:
            self._room = usual
            self._make_room()

    def _make_room(self) -> None:
        while len(self._parsed) > 1 and self._held > self._room:
            oldest = self._parsed.pop(next(iter(self._parsed)))
            self._held -= _weight(oldest)
            if oldest:
                oldest.forget()

    def _parse(self, path: Path) -> Module | None:
        try:
            module = Module(parse(self.read(path)), library=self.library, path=path)
            return module if module.tree else None  # Indexing it may find it too deep.
        except SourceError:
            return None

    def torch_declaration(self, directory: Path) -> Declaration | None:
        """The floor in the nearest packaging files that have one. `Context.today` knows more."""
        return self.fact(_nearest, _declaration, directory)

    def line_length(self, directory: Path) -> int | None:
        return self.fact(_nearest, _line_length, directory)

    def sub_project(self, path: Path) -> Path:
        """The nearest directory above a file with packaging or requirements, or the root."""
        return Path(self.paths.sub_project(str(path.parent)))

    def imported_files(self, name: str, importer: Path, anywhere: bool = False) -> list[Path]:
        """The project's files that may run for `import name`: its packages, then the module.

        A name that is not found above the importer is sought in the other sub-projects, or with
        `anywhere`, which lists the project, in every directory that is not a package.
        """
        return list(map(Path, self.graph.imported_files(name, str(importer), anywhere)))

    def imported_by_text(self, path: Path) -> list[Path]:
        """The files that the imports anywhere in a file most likely run."""
        return self.recent(_imported_by, path)

    def importers(
        self, path: Path, within: Path | None = None, mentioning: tuple[str, ...] = ()
    ) -> Iterator[Path]:
        """The files that import this one directly. It reads all of the project, or of `within`."""
        for importer in self.graph.importers(str(path), str(within or self.root)):
            if not mentioning or self.mentions(importer, mentioning):
                yield Path(importer)

    def dependents(self, path: Path) -> list[Path]:
        """The files that may import this one, directly or through others."""
        return list(map(Path, self.dependent_names(str(path))))

    def dependent_names(self, name: str) -> list[str]:
        """The same as strings."""
        return self._kept_if_large(_dependents, name, sys.maxsize)[1:]

    def _kept_if_large(self, walk: Callable[..., list[str]], *arguments: Any) -> list[str]:
        """A walk of a large project's imports takes seconds, and most edits change no import."""
        is_large = self.has_more_than(self.root, _MANY_FILES)
        return self._walked(walk, *arguments) if is_large else walk(self, *arguments)

    def program(
        self, path: Path, as_script: bool = False, limit: int = sys.maxsize
    ) -> frozenset[str]:
        """The names of the files that may run in one process with this one.

        The search ends once it has more than `limit`.
        """
        return self._program(str(path), as_script, limit)

    def _find_program(self, name: str, as_script: bool, limit: int) -> frozenset[str]:
        return frozenset(self._kept_if_large(_program, name, as_script, limit))

    def dependents_in(self, program: frozenset[str], name: str) -> list[str]:
        """As `dependents`, among the files of a program."""
        return [each for each in self.dependent_names(name) if each in program]


def _dependents(project: Project, name: str, limit: int) -> list[str]:
    return reached(partial(project.graph.importers, within=str(project.root)), [name], limit)


def _program(project: Project, name: str, as_script: bool, limit: int) -> list[str]:
    entries = [name] if as_script else _dependents(project, name, limit)
    return reached(project.graph.imports, entries, limit)


def _files(project: Project) -> list[Path]:
    return list(map(Path, project.names()))


def _python_files(project: Project) -> list[Path]:
    return list(map(Path, project.python_names(str(project.root))))


def _by_name(project: Project) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for name in project.names():
        by_name[name.rpartition(os.sep)[2]].append(name)
    return by_name


def _imported_by(project: Project, path: Path) -> list[Path]:
    found = (project.paths.likeliest(name, str(path)) for name in project.names_in_imports(path))
    return list(map(Path, sorted({step.file for steps in found for step in steps})))


def _weight(module: Module | None) -> int:
    return 1000 + (len(module.text) if module else 0)


def _nearest(
    project: Project, find: Callable[[Project, Path], _Fact], directory: Path
) -> _Fact | None:
    if not directory.is_relative_to(project.root):
        return None
    found = find(project, directory)
    is_last = found or directory == project.root
    return found if is_last else project.fact(_nearest, find, directory.parent)


def _declaration(project: Project, directory: Path) -> Declaration | None:
    return oldest_declaration(directory, project.root, project.library.name)


def _line_length(_: Project, directory: Path) -> int | None:
    return formatter_line_length(directory)
