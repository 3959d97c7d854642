"""Which files may import a given one, as far as their text shows without parsing it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from torchfix.model.reads import Reads, note
from torchfix.project.import_names import names_in_imports
from torchfix.project.import_paths import INIT, ImportPaths
from torchfix.project.searching import Searcher, read, under

_SEARCHES_BEFORE_INDEX = 3
_WORDS_BEFORE_INDEX = 40  # Sorting all imports by word takes as long as so many looks at each.


def imports_of(file: str) -> list[str]:
    note("imports", file)
    return names_in_imports(read(file))


class _Index:
    """The imports of all files in a directory."""

    def __init__(self, imports: dict[str, str]) -> None:
        self.imports, self._files = imports, sorted(imports)
        self._asked: dict[str, list[str]] = {}

    def may_import(self, top: str) -> list[str]:
        """Those that name a package or module, and those inside it, which need not."""
        return self._naming(os.path.basename(top)) + under(top, self._files)

    def _naming(self, word: str) -> list[str]:
        if word not in self._asked:
            if len(self._asked) >= _WORDS_BEFORE_INDEX:
                return self._by_word.get(word, [])
            rough = (file for file, names in self.imports.items() if word in names)
            self._asked[word] = [file for file in rough if word in _words(self.imports[file])]
        return self._asked[word]

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        by_word = defaultdict(list)
        for file, names in self.imports.items():
            for word in set(_words(names)):
                by_word[word].append(file)
        return by_word


class Importers:
    """A graph of imports that grows with each search, since finding an import's files is slow."""

    def __init__(self, searcher: Searcher, paths: ImportPaths) -> None:
        self._searcher, self._paths = searcher, paths
        self._reads = Reads()  # Each answer may use all that the graph has seen.
        self._searches: Counter[str] = Counter()
        self._indexes: dict[str, _Index] = {}
        self._covered: set[tuple[str, str]] = set()
        self._scanned: set[str] = set()
        self._by_key: dict[str, list[str]] = defaultdict(list)

    def candidates(self, file: str, within: str) -> list[str]:
        if not file.lower().endswith((".py", ".pyw")):  # `bin/tool` is not the package `tool`.
            return []
        with self._reads:
            self._search(file, within)
            found = {each for key in self._keys_of(file) for each in self._by_key.get(key, ())}
        self._reads.flatten()
        prefix = os.path.join(within, "")
        return sorted(importer for importer in found - {file} if importer.startswith(prefix))

    def names_in(self, file: str) -> list[str]:
        """As `imports_of`, but without reading a file that an index has."""
        for directory, index in self._indexes.items():
            if file in index.imports:
                note("imports-under", directory)
                return index.imports[file].split()
        return imports_of(file)

    def imports(self, importer: str, names: list[str], file: str) -> bool:
        """Whether one of the names that `importer` imports may run `file`."""
        wanted = set(self._keys_of(file))
        return any(not wanted.isdisjoint(self._keys(name, importer)) for name in names)

    def _search(self, file: str, within: str) -> None:
        within = next((d for d in self._paths.up_from(within) if d in self._indexes), within)
        if within not in self._indexes:
            self._searches[within] += 1
            word = os.path.basename(_stem(file))
            # A relative import runs a package without naming it.
            is_named = not file.endswith(INIT) and self._searches[within] <= _SEARCHES_BEFORE_INDEX
            if is_named and not self._searcher.is_large(within):
                note("search", within, re.escape(word), "")
                for importer in self._searcher.matches(within, re.escape(word), ""):
                    if word in _words(names := " ".join(imports_of(importer))):
                        self._add(importer, names)
                return
            note("imports-under", within)
            self._indexes[within] = _Index(self._searcher.imports_under(within))
        index, top = self._indexes[within], self._top(file)
        if (within, top) not in self._covered:
            self._covered.add((within, top))
            for importer in index.may_import(top):
                self._add(importer, index.imports[importer])

    def _top(self, file: str) -> str:
        """The outermost package around a file, or its stem. Importers need not name `src`."""
        top = _stem(file)
        for above in self._paths.up_from(os.path.dirname(top)):
            if os.path.basename(above) == "src" or not self._paths.is_package(above):
                break
            top = above
        return top

    def _add(self, importer: str, names: str) -> None:
        if importer not in self._scanned:
            self._scanned.add(importer)
            for key in {key for name in names.split() for key in self._keys(name, importer)}:
                self._by_key[key].append(importer)

    def _keys(self, name: str, importer: str) -> list[str]:
        """The files that are found near the importer, or else the name and its packages."""
        files = self._paths.nearby(name, importer)
        if files or name[0] == "." or self._paths.is_external(name):
            return files
        parts = name.split(".")
        return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]

    def _keys_of(self, file: str) -> Iterator[str]:
        """Any directory that is not a package may be on `sys.path`, as `src` is."""
        yield file
        stem = _stem(file)
        for base in self._paths.up_from(os.path.dirname(stem)):
            if not self._paths.is_package(base):
                yield stem[len(base) :].lstrip(os.sep).replace(os.sep, ".")


def _words(names: str) -> list[str]:
    return names.replace(".", " ").split()


def _stem(file: str) -> str:
    return os.path.dirname(file) if os.path.basename(file) == INIT else os.path.splitext(file)[0]
