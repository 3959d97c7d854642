"""One place that keeps torch old, before it is known what else has to move with it."""

from collections.abc import Sequence
from typing import NamedTuple

from torchfix.api import Fix, NoFix, Severity, Span
from torchfix.api.project_files import Requirement
from torchfix_codemods.jobs.job import Python


class Outdated(NamedTuple):
    code: str
    place: Span
    message: str
    fix: Fix | NoFix  # The one that it would get by itself.
    name: str = ""  # For the findings that wait for it. Empty if none has to.
    severity: Severity | None = None
    pin: Requirement | None = None
    python: Python | None = None
    too_old: Sequence[Requirement] = ()  # The pins, in any leg, that the new Python lacks.
