"""The results of earlier checks and fixes, kept for each project."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from torchfix.config.settings import Settings
from torchfix.model.changes import Change, Hunk, hunks, patched
from torchfix.model.credentials import masked
from torchfix.model.findings import Finding, Outcome
from torchfix.model.reads import Question
from torchfix.project.answers import Answers
from torchfix.project.project import Project
from torchfix.project.scans import digest
from torchfix.run.database import Database
from torchfix.run.discovery import Target

_FIXED = "\0fixed"  # After a path, which cannot hold it.


class Cache:
    def __init__(self, project: Project, rules: str, began: int) -> None:
        """`rules` names the module of the built-in ones."""
        self.database = Database(project.root, digest(_code_digest(rules), str(project.root)))
        self.answers = Answers(project, self.database, began)
        # Only the latest, since a worker gets a new copy with every batch.
        self._settings: Settings | None = None
        self._settings_digest = ""
        project.use_cache(self.answers.scans, self.answers.kept)

    def checked(self, target: Target, source: Callable[[], bytes]) -> Outcome | None:
        """`source` gives the file's bytes, and is called only if there is a result to compare."""
        if row := self._valid(str(target.path), target, source):
            findings, skipped, remarks = row
            found = _findings(findings)
            return Outcome(found, remaining=found, skipped=skipped, remarks=remarks)
        return None

    def fixed(self, target: Target, source: Callable[[], bytes]) -> Outcome | None:
        if row := self._valid(f"{target.path}{_FIXED}", target, source):
            findings, skipped, remarks, fixed, remaining, patch, needed = row
            new = patched(source(), [Hunk(*hunk) for hunk in patch])
            return Outcome(
                findings=_findings(findings),
                fixed=_findings(fixed),
                remaining=_findings(remaining),
                change=Change(target.path, source(), new),
                skipped=skipped,
                needed_files=frozenset(map(Path, needed)),
                remarks=remarks,
            )
        return None

    def put(
        self, path: str, settings: Settings, source: bytes, asked: Iterable[Question], got: Outcome
    ) -> None:
        """Not a fix that spans files, nor one whose lines hold a password."""
        row: list[object] = [got.findings, got.skipped, got.remarks]
        if got.change:
            patch = hunks(source, got.change.new)
            if got.insertions or got.change.members or any(masked(h.text) != h.text for h in patch):
                return
            row += got.fixed, got.remaining, patch, sorted(map(str, got.needed_files))
            path += _FIXED
        inputs, bundle = self._inputs(settings, source), self.answers.bundled(asked)[1]
        self.database.keep(path, [inputs, bundle, *row])

    def _valid(self, key: str, target: Target, source: Callable[[], bytes]) -> list[Any]:
        inputs, bundle, *row = self.database.recall(key) or ("", "")
        is_same = inputs and inputs == self._inputs(target.settings, source())
        return row if is_same and self.answers.holds(bundle) else []

    def _inputs(self, settings: Settings, source: bytes) -> str:
        if settings is not self._settings:
            # A baseline sifts the results afterwards.
            bearing = settings._replace(baseline=None)
            self._settings, self._settings_digest = settings, digest(_in_order(bearing))
        return digest(self._settings_digest, source)


def _findings(rows: list[list[Any]]) -> list[Finding]:
    return [Finding(*row) for row in rows]


def _in_order(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return [*map(_in_order, value)] if isinstance(value, tuple) else value


@cache
def _code_digest(rules: str) -> str:
    """Installs from two commits can have one version number, so the files' stamps stand for it."""
    stamps = []
    packages = (sys.modules[name.partition(".")[0]] for name in (__name__, rules))
    folders = [folder for package in packages for folder in package.__path__]
    for folder in folders:
        for entry in os.scandir(folder):
            if entry.is_file():
                status = entry.stat()
                stamps.append((entry.path, status.st_size, status.st_mtime_ns))
            elif entry.name != "__pycache__":
                folders.append(entry.path)
    return digest(sys.version, sorted(stamps))
