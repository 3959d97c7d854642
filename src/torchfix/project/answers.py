"""Today's answer to each question that something in the cache asked of the disk, as a digest."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from torchfix.analysis.parsing import MAX_BYTES
from torchfix.formats import disk
from torchfix.model.reads import Question, Reads
from torchfix.project.import_names import imported_names
from torchfix.project.project import Project
from torchfix.project.scans import Part, Scans, Store, Unsettled, digest, stamp
from torchfix.project.searching import read

_OF_A_FILE = ("read", "imports", "mentions")
_MANY_QUESTIONS = 50  # More about one part of the project are stored once, for all that ask them.
_REMEMBERED_ANSWERS = 30_000


class Answers:
    """A bundle is a stored list of questions with their answers, and is named by its digest."""

    def __init__(self, project: Project, store: Store, began: int) -> None:
        self._project, self._store, self._began = project, store, began
        self.scans = Scans(store, began, project.searcher.python_names)
        self._answer = lru_cache(_REMEMBERED_ANSWERS)(self._find_answer)
        self._file_stamps = lru_cache(_REMEMBERED_ANSWERS)(self._find_file_stamps)
        self._holds: dict[str, bool] = {}

    def bundle(self, questions: Iterable[Question]) -> str:
        parts, depth = defaultdict(list), str(self._project.root).count(os.sep) + 3
        for question in questions:
            parts[(*question[1].split(os.sep, depth)[:depth],)].append(question)
        own: list[Question] = []
        for part in parts.values():
            own += [("bundle", self._stored(part))] if len(part) > _MANY_QUESTIONS else part
        return self._stored(own)

    def _stored(self, questions: list[Question]) -> str:
        rows = [[*each, self._file_stamps(each), self._answer(each)] for each in sorted(questions)]
        if not self._holds.get(name := digest(rows)):
            self._store.keep(name, rows)
            self._holds[name] = True
        return name

    def holds(self, bundle: str) -> bool:
        if bundle not in self._holds:
            self._holds[bundle] = False
            with contextlib.suppress(Unsettled):
                rows = self._store.recall(bundle)
                self._holds[bundle] = rows is not None and all(
                    (file_stamps and file_stamps == self._file_stamps((*question,)))
                    or answer == self._answer((*question,))
                    for *question, file_stamps, answer in rows
                )
        return self._holds[bundle]

    def kept(self, gather: Callable[..., Any], *arguments: Any) -> Any:
        """Whatever uses the value asks one question: whether its bundle holds."""
        from torchfix.project.plain_data import flattened, hints, restored

        key = ascii([gather.__module__, gather.__qualname__, flattened(arguments)])
        with Reads() as reads:
            if (row := self._store.recall(key)) and self.holds(row[0]):
                reads.replace([("bundle", row[0])])
                return restored(hints(gather)["return"], row[1])
            reads.replace([])  # What the old value asked has no bearing on the new one.
            value = gather(self._project, *arguments)
            with contextlib.suppress(Unsettled):
                if reads.flatten():
                    bundle = self.bundle(reads.questions)
                    self._store.keep(key, [bundle, flattened(value)])
                    reads.replace([("bundle", bundle)])
        return value

    def _find_file_stamps(self, question: Question) -> str:
        """For the questions that take longer to answer than their files take to look at."""
        if question[0] in _OF_A_FILE:
            stamps = stamp(question[1], self._began)
            return digest(stamps) if stamps else ""
        if question[0] not in ("search", "imports-under"):
            return ""
        return digest(*(part.settled() for part in self.scans.parts(question[1])))

    def _imports_digest(self, directory: str, part: Part) -> str:
        """Kept by itself, since the imports are much to load."""
        if not (found := self._store.recall(key := f"imports {part.settled()}")):
            self._store.keep(
                key, found := digest(self._project.searcher.imports_in(directory, part))
            )
        return str(found)

    def _find_answer(self, question: Question) -> str:
        project, (kind, name, *pattern) = self._project, question
        if kind == "bundle":
            return str(self.holds(name))
        if kind == "search":
            return digest(project.searcher.matches(name, *pattern))
        if kind == "imports-under":
            return digest(*(self._imports_digest(name, part) for part in self.scans.parts(name)))
        found: object
        if kind == "imports":
            found = imported_names(read(name))
        elif kind == "mentions":
            found = project.mentions(name, (*pattern,))
        elif kind == "names":
            found = os.fsencode("\0".join(project.searcher.names_under(name)))
        elif kind == "python-names":
            found = os.fsencode("\0".join(project.searcher.python_names(name)))
        elif kind == "more-than":
            found = project.has_more_than(Path(name), int(*pattern))
        elif kind == "entries":
            found = [*map(sorted, project.paths.listed(name))]
        elif kind == "glob":
            found = [*map(str, disk.glob(Path(name), *pattern))]
        elif kind == "resolved":
            found = os.path.realpath(name)
        else:
            found = [test(name) for test in (os.path.lexists, os.path.isfile, os.path.isdir)]
        content = project.read(name) if kind == "read" else b""
        # It raises for what changed during the run.
        stamps = stamp(name, self._began) or stamp(os.path.dirname(name), self._began)
        return digest(content, found, stamps if len(content) > MAX_BYTES else ())
