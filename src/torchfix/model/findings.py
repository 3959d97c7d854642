"""What the engine says about a file. All of it can cross a process boundary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from torchfix.model.changes import Change
from torchfix.model.credentials import masked, masked_data
from torchfix.model.edits import InsertInFile
from torchfix.model.severities import Severity


class Finding(NamedTuple):
    """What users are told of one place. Lines and columns count from 1; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int
    code: str
    name: str
    message: str
    excerpt: str
    safety: Literal["safe", "unsafe"] | None = None  # None where there is no fix.
    fixable: bool = False  # With the present settings.
    reason: str | None = None  # Why there is no fix, and what to do.
    note: str | None = None
    warning: str | None = None
    caveat: str | None = None  # About the project; said once however many findings carry it.
    cell: int | None = None  # In a notebook, from 1. Lines then count within the cell.
    line_in_json: int | None = None  # Where that is in the notebook's file.
    severity: Severity = "breaks"
    since: str | None = None  # The release that brought the change, if one is known.
    needs_torch: str | None = None  # The first release on which the fixed code runs.
    held_back: str | None = None  # The part of `note` that names what keeps an older release.
    fingerprint: str = ""  # A hash of the reported code, whatever its layout.

    def order(self) -> tuple[object, ...]:
        return self.cell or 0, *self[:5]

    @property
    def place(self) -> str:
        """What follows the file's name and a colon."""
        return f"cell {self.cell}:{self.line}" if self.cell else str(self.line)

    def without_fix(self, reason: str) -> "Finding":
        unfixed = self._replace(safety=None, fixable=False, reason=masked(reason), held_back=None)
        return unfixed._replace(note=None, warning=None, caveat=None)


def without_credentials(finding: Finding) -> Finding:
    """The columns still point into the excerpt."""
    excerpt = masked(finding.excerpt, keep_columns=True)
    return Finding._make(masked_data(finding))._replace(excerpt=excerpt)


class Observation(NamedTuple):
    """Something that a command wanted to know of a file, and that is no finding."""

    line: int
    cell: int | None
    value: Any


class Outcome(NamedTuple):
    findings: Sequence[Finding] = ()  # In the original text.
    fixed: Sequence[Finding] = ()
    remaining: Sequence[Finding] = ()  # In the new text.
    change: Change | None = None
    insertions: Sequence[InsertInFile] = ()  # Into other files, as part of the same fixes.
    error: str | None = None
    skipped: str | None = None  # Why a file that is not at fault could not be checked.
    needed_files: frozenset[Path] = frozenset()  # By the new code.
    observed: Sequence[Observation] | None = None  # None without an observer, or from the cache.
    remarks: Sequence[str] = ()  # For the end of the run. A clean file may have some.
    cache_rows: Sequence[Any] = ()  # On their way from a worker to the cache.

    def is_clean(self) -> bool:
        return not (self.findings or self.error or self.skipped)

    def failed(self, error: str) -> "Outcome":
        """The same findings, with nothing fixed after all."""
        findings = [
            finding.without_fix(f"{error}; `torchfix explain {finding.code}` shows the edit")
            if finding.fixable
            else finding
            for finding in self.findings
        ]
        return Outcome(findings, remaining=findings, error=error)
