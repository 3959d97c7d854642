"""Which files import which. Paths are strings here, and only what is asked about is resolved."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, partial

from torchfix.model.reads import note, remembered
from torchfix.project.import_names import imported_names
from torchfix.project.import_paths import INIT, ImportPaths
from torchfix.project.searching import Searcher, read, under

_REMEMBERED = 4096
_WORDS_BEFORE_INDEX = 40  # Sorting all imports by word takes as long as so many looks at each.


class _Imports:
    """The names that each file under a directory imports, with spaces between them."""

    def __init__(self, names: dict[str, str]) -> None:
        self.names, self.files = names, sorted(names)
        self._asked = 0

    def naming(self, word: str) -> list[str]:
        self._asked += 1
        if self._asked > _WORDS_BEFORE_INDEX:
            return self._by_word.get(word, [])
        rough = (file for file, names in self.names.items() if word in names)
        return [file for file in rough if word in _words(self.names[file])]

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        by_word = defaultdict(list)
        for file, names in self.names.items():
            for word in set(_words(names)):
                by_word[word].append(file)
        return by_word


class ImportGraph:
    """It errs towards an edge: an import leads to every file that it may run."""

    def __init__(self, root: str, searcher: Searcher, paths: ImportPaths) -> None:
        self._root, self._searcher, self._paths = root, searcher, paths
        self._read: dict[str, _Imports] = {}
        self._holders = remembered(self._find_holders)
        self._elsewhere = remembered(self._find_elsewhere, _REMEMBERED)
        self._importers = remembered(self._find_importers, _REMEMBERED)
        self.imports = remembered(self._find_imports, _REMEMBERED)

    def under(self, directory: str) -> _Imports:
        note("imports-under", directory)
        if directory not in self._read:
            self._read[directory] = _Imports(self._searcher.imports_under(directory))
        return self._read[directory]

    def names_in(self, file: str) -> list[str]:
        for directory, imports in self._read.items():
            if file in imports.names:
                return self.under(directory).names[file].split()
        note("imports", file)
        return imported_names(read(file))

    def imported_files(self, name: str, importer: str, anywhere: bool) -> list[str]:
        return self._paths.nearby(name, importer) or self._elsewhere(name, anywhere)

    def importers(self, file: str, within: str) -> list[str]:
        if not file.lower().endswith((".py", ".pyw")):  # `bin/tool` is not the package `tool`.
            return []
        return self._importers(self._top(file), within).get(file, [])

    def _find_imports(self, file: str) -> list[str]:
        own = (name for name in self.names_in(file) if not self._paths.is_external(name))
        return list(self._run_by(own, file))

    def _run_by(self, names: Iterable[str], importer: str) -> Iterable[str]:
        files = (each for name in names for each in self.imported_files(name, importer, True))
        return dict.fromkeys(map(sys.intern, files))

    def _find_importers(self, top: str, within: str) -> dict[str, list[str]]:
        """Of each file of a package. Whatever lies outside it has to name it."""
        imports, found = self.under(within), defaultdict(list)
        may_lead_here = cache(partial(self._may_lead_into, top))
        naming = imports.naming(os.path.basename(top))
        for importer in sorted({*under(top, imports.files), *naming}):
            directory, names = os.path.dirname(importer), imports.names[importer].split()
            likely = (name for name in names if may_lead_here(name.partition(".")[0], directory))
            for file in self._run_by(likely, importer):
                if file != importer and file.startswith(top):
                    found[file].append(importer)
        return found

    def _may_lead_into(self, top: str, package: str, directory: str) -> bool:
        """It spares resolving most names. An empty `package` stands for a relative import."""
        starts = [os.path.join(base, package) for base in self._paths.bases(directory, package)]
        if not package or any(top.startswith(each) or each.startswith(top) for each in starts):
            return True
        return package in self._holders() and not self._paths.nearby(package, directory + os.sep)

    def _top(self, file: str) -> str:
        """The outermost package around a file, or its stem. Importers need not name `src`."""
        top = os.path.dirname(file) if os.path.basename(file) == INIT else os.path.splitext(file)[0]
        for above in self._paths.up_from(os.path.dirname(top)):
            if os.path.basename(above) == "src" or not self._paths.is_package(above):
                break
            top = above
        return top

    def _find_elsewhere(self, name: str, anywhere: bool) -> list[str]:
        parts = name.split(".")
        if not parts[0] or parts[0] in sys.stdlib_module_names:
            return []
        bases = self._holders().get(parts[0], []) if anywhere else self._paths.providers(parts[0])
        return [step.file for base in bases for step in self._paths.walk(base, parts)]

    def _find_holders(self) -> dict[str, list[str]]:
        """For each name of a module or a directory of them, the non-packages that hold one."""
        note("python-names", self._root)
        names = self._searcher.python_names(self._root)
        holders: dict[str, list[str]] = defaultdict(list)
        listed, seen = set(names), {self._root}
        for path in names:
            while path not in seen:
                seen.add(path)
                path, name = os.path.split(path)
                if f"{path}{os.sep}{INIT}" not in listed and not self._paths.is_package(path):
                    holders[name.removesuffix(".py")].append(path)
        return holders


def _words(names: str) -> list[str]:
    return names.replace(".", " ").split()
