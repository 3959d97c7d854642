"""Lists and searches a project's files. The caller notes each question for the cache."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from torchfix.analysis.parsing import MAX_BYTES, size_limit
from torchfix.formats.source_files import python_among
from torchfix.project.import_names import imported_names
from torchfix.project.listing import list_files
from torchfix.project.words import Sieve, search_for, words_of

if TYPE_CHECKING:
    from torchfix.project.scans import Part, Scans

_Found = TypeVar("_Found")

_KEPT_BYTES = 10_000_000  # Of text, for the next search.
_STORED_SEARCHES = 15  # In a project that fits in memory, more are quicker to repeat.
_LISTINGS_BEFORE_WHOLE = 8
_MAX_EVIDENCE = size_limit(".lock") + 1


class Searcher:
    def __init__(self, root: str) -> None:
        self._root = root
        self.scans: Scans | None = None  # Set by a run that has a cache.
        self._listed: dict[str, list[str]] = {}
        self._texts: dict[str, bytes] = {}
        self._room = _KEPT_BYTES
        self._sieve, self._searches = Sieve(self.text), 0
        self.python_names = cache(self._find_python_names)
        self.matches = cache(self._find_matches)
        self.imports_in = cache(self._find_imports_in)

    def names_under(self, directory: str) -> list[str]:
        """A few directories are quicker to list than the whole project."""
        listed = self._listed
        whole = self._root in listed or len(listed) >= _LISTINGS_BEFORE_WHOLE
        if (above := self._root if whole and directory not in listed else directory) not in listed:
            listed[above] = list_files(Path(above))
        return under(directory, listed[above])

    def _find_python_names(self, directory: str) -> list[str]:
        return python_among(self.names_under(directory))

    def text(self, name: str) -> bytes:
        """With a line feed for every kind of line end."""
        if (source := self._texts.get(name)) is None:
            if b"\r" in (source := read(name)):
                source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if len(source) < self._room and not name.endswith((".json", ".ipynb")):
                self._texts[name] = source
                self._room -= len(source) + len(name)
        return source

    def has(self, name: str, pattern: str) -> bool:
        return self._sieve.passes(name, pattern) and bool(search_for(pattern)(self.text(name)))

    def _find_matches(self, directory: str, pattern: str, wanted: str) -> dict[str, list[str]]:
        takes = re.compile(wanted.encode()).findall

        def taken(name: str) -> list[str] | None:
            if not self.has(name, pattern):
                return None
            return sorted({found.decode() for found in takes(self.text(name))}) if wanted else []

        self._searches += 1
        names, scans = self.python_names(directory), self.scans
        if self._searches > _STORED_SEARCHES and words_of(pattern):
            scans = None if all(name in self._texts for name in names) else scans
        if not scans:
            likely = self._sieve.passing(names, pattern)
            return {name: found for name in likely if (found := taken(name)) is not None}
        key = ascii((directory, "search", pattern, wanted))
        return _merged(scans.over(part, key, taken) for part in scans.parts(directory))

    def imports_under(self, directory: str) -> dict[str, str]:
        """The names that each Python file imports, with spaces between them."""
        if not self.scans:
            return {name: self._imports_of(name) for name in self.python_names(directory)}
        return _merged(self.imports_in(directory, part) for part in self.scans.parts(directory))

    def _find_imports_in(self, directory: str, part: "Part") -> dict[str, str]:
        assert self.scans
        return self.scans.over(part, ascii((directory, "imports")), self._imports_of)

    def _imports_of(self, name: str) -> str:
        return " ".join(imported_names(self.text(name)))


def _merged(parts: Iterable[dict[str, _Found]]) -> dict[str, _Found]:
    merged: dict[str, _Found] = {}
    for part in parts:
        merged |= part
    return merged


def under(directory: str, names: list[str]) -> list[str]:
    """Those of the sorted names that lie in the directory."""
    first = os.path.join(directory, "")
    after = first[:-1] + chr(ord(os.sep) + 1)
    return names[bisect_left(names, first) : bisect_left(names, after)]


def read(path: Path | str, limit: int | None = MAX_BYTES + 1) -> bytes:
    try:
        if not (size := os.path.getsize(path)):  # Opening a pipe would wait for ever.
            return b""
        with open(path, "rb", buffering=0) as file:
            return file.read(min(limit or _MAX_EVIDENCE, size))
    except OSError:
        return b""
