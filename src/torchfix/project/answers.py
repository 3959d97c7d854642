"""Today's answer to each question that something in the cache asked of the disk, as a digest."""

import contextlib
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from torchfix.analysis.parsing import MAX_BYTES
from torchfix.formats import disk
from torchfix.model.reads import Question, Reads
from torchfix.project.import_names import imported_names
from torchfix.project.plain_data import flattened, hints, restored
from torchfix.project.project import Project
from torchfix.project.scans import Part, Scans, Store, Unsettled, digest, stamp
from torchfix.project.searching import read

# How each kind of question is answered, from the project, a path and any patterns.
_ANSWERS: dict[str, Callable[..., object]] = {
    "read": lambda _, name: read(name),
    "imports": lambda _, name: imported_names(read(name)),
    "mentions": lambda project, name, *patterns: project.mentions(name, patterns),
    "kind": lambda _, name: (os.path.lexists(name), os.path.isfile(name), os.path.isdir(name)),
    "resolved": lambda _, name: os.path.realpath(name),
    "glob": lambda _, name, *patterns: [*map(str, disk.glob(Path(name), *patterns))],
    "entries": lambda project, name: [*map(sorted, project.paths.listed(name))],
    "names": lambda project, name: "\n".join(project.searcher.names_under(name)),
    "python-names": lambda project, name: "\n".join(project.searcher.python_names(name)),
    "more-than": lambda project, name, count: project.has_more_than(Path(name), int(count)),
    "search": lambda project, name, *patterns: project.searcher.matches(name, *patterns),
}
_OF_A_FILE = ("read", "imports", "mentions")
_OF_ALL_FILES = ("search", "imports-under")
_REMEMBERED_ANSWERS = 10_000
_REMEMBERED_BUNDLES = 256


class Answers:
    """A bundle is a stored list of questions with their answers, and is named by its digest."""

    def __init__(self, project: Project, store: Store, began: int) -> None:
        self._project, self._store, self._began = project, store, began
        self.scans = Scans(store, began, project.searcher.python_names)
        self._row = lru_cache(_REMEMBERED_ANSWERS)(self._find_row)
        self._is_same = lru_cache(_REMEMBERED_ANSWERS)(self._find_is_same)
        self._stored = lru_cache(_REMEMBERED_BUNDLES)(self._store_bundle)
        self._holds: dict[str, bool] = {}

    def bundled(self, questions: Iterable[Question]) -> Question:
        return "bundle", self._stored(frozenset(questions))

    def _store_bundle(self, questions: frozenset[Question]) -> str:
        rows = [*map(self._row, sorted(questions))]
        if not self._holds.get(name := digest("\n".join(map(ascii, rows)))):
            self._store.keep(name, rows)
            self._holds[name] = True
        return name

    def holds(self, bundle: str) -> bool:
        if bundle not in self._holds:
            self._holds[bundle] = False
            with contextlib.suppress(Unsettled):
                rows = self._store.recall(bundle)
                self._holds[bundle] = rows is not None and all(self._is_same(*r) for r in rows)
        return self._holds[bundle]

    def kept(self, gather: Callable[..., Any], *arguments: Any) -> Any:
        """Whatever uses the value asks one question: whether its bundle holds."""
        key = ascii([gather.__module__, gather.__qualname__, flattened(arguments)])
        with Reads() as reads:
            if (row := self._store.recall(key)) and self.holds(row[0]):
                reads.replace(("bundle", row[0]))
                return restored(hints(gather)["return"], row[1])
            reads.replace()  # What the old value asked has no bearing on the new one.
            value = gather(self._project, *arguments)
            with contextlib.suppress(Unsettled):
                if reads.fold(self.bundled):
                    reads.replace(bundle := self.bundled(reads.questions))
                    self._store.keep(key, [bundle[1], flattened(value)])
        return value

    def _find_row(self, question: Question) -> tuple[str, ...]:
        return self._stamps(*question[:2]), self._answer(*question), *question

    def _find_is_same(self, stamps: str, answer: str, *question: str) -> bool:
        is_untouched = stamps and stamps == self._stamps(*question[:2])
        return bool(is_untouched) or answer == self._row(question)[1]

    def _stamps(self, kind: str, name: str) -> str:
        """For the questions that take longer to answer than their files take to look at."""
        if kind in _OF_ALL_FILES:
            return digest(*(part.settled() for part in self.scans.parts(name)))
        stamps = stamp(name, self._began) if kind in _OF_A_FILE else ()
        return digest(stamps) if stamps else ""

    def _answer(self, kind: str, name: str, *patterns: str) -> str:
        if kind == "bundle":
            if not self.holds(name):
                raise Unsettled
            return ""
        if kind == "imports-under":
            return digest(*(self._imports_digest(name, part) for part in self.scans.parts(name)))
        with Reads() as own:  # Answering adds no question.
            found = _ANSWERS[kind](self._project, name, *patterns)
            own.replace()
        if kind == "search":
            return digest(found)
        # It raises for what changed during the run.
        stamps = stamp(name, self._began) or stamp(os.path.dirname(name), self._began)
        return digest(found, stamps if isinstance(found, bytes) and len(found) > MAX_BYTES else ())

    def _imports_digest(self, directory: str, part: Part) -> str:
        """Kept by itself, since the imports are much to load."""
        if not (found := self._store.recall(key := f"imports {part.settled()}")):
            found = digest(self._project.searcher.imports_in(directory, part))
            self._store.keep(key, found)
        return str(found)
