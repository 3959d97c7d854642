"""What a rule says of one place."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchfix.model.edits import Edit, Span
from torchfix.model.sets import Together
from torchfix.model.severities import Severity


class Fix(NamedTuple):
    """Edits that are applied together. An unsafe fix is one that may change behaviour."""

    edits: Sequence[Edit]
    safe: bool = True
    note: str | None = None  # For whoever reviews the diff.
    warning: str | None = None  # Something that the user must still do or know.
    needs_torch: str | None = None  # The first release on which the new code runs.
    needs_file: Path | None = None  # One of the project's, which the new code imports.
    together: Sequence[Together] = ()  # The sets of fixes that it belongs to.


class NoFix(NamedTuple):
    """For a finding that has to be dealt with by hand."""

    reason: str  # Why not, and what to do by hand.


class Remark(NamedTuple):
    """In place of a fix: it is no finding, and its message is said once, at the end of a run.

    `{count}` in the message stands for the number of places that made the remark, and `{s}` for
    the ending of a plural.
    """


class Unprovable(Exception):
    """For leaving a deep analysis. The rule catches it, and makes its text a `NoFix`."""


class Report(NamedTuple):
    """One finding: its place, what is wrong there, and the fix or why there is none."""

    node: ast.AST | Span
    message: str
    fix: Fix | NoFix | Remark
    severity: Severity | None = None  # Where it differs from the rule's.
    since: str | None = None  # The release that brought the change, where the rule has none.
