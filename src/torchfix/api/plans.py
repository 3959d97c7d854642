"""What `plan`, `split` and `upgrade` show. Text may hold `code spans`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.model.findings import Finding

# There is no "done": source cannot show what is installed, or that a job ran.
Status = Literal["to do", "verify", "none found", "unknown"]
"""Where a step stands."""


class Place(NamedTuple):
    """A line or a file that a step is about."""

    path: Path
    line: int | None
    text: str
    needs_work: bool = False  # Otherwise it is listed so that the team knows of it.
    finding: Finding | None = None
    cell: int | None = None
    owners: Sequence[str] = ()


class Step(NamedTuple):
    """One stage of an upgrade."""

    title: str
    status: Status
    places: Sequence[Place] = ()
    verify: Sequence[str] = ()  # Shell commands that must all succeed.
    advice: Sequence[str] = ()  # The same for every sub-project, so a page says it once.
    notes: Sequence[str] = ()  # About this sub-project.
    owners: Sequence[str] = ()  # Of its work, or else of the sub-project.


class SubProject(NamedTuple):
    """A directory that is upgraded by itself."""

    directory: Path
    target: str
    declared: Sequence[Place]  # Each text is a requirement.
    steps: Sequence[Step]
    unread: Sequence[Place]
    owners: Sequence[str] = ()  # Of most of its code.
    start: str | None = None  # The release that it runs on today,
    start_reason: str = ""  # and how that is known.
    held_back: Sequence[tuple[str, Place]] = ()  # What keeps it from the target, by kind.

    @property
    def needs_attention(self) -> bool:
        return any(step.places or step.status == "unknown" for step in self.steps)


class Plan(NamedTuple):
    """The whole upgrade."""

    title: str
    columns: Sequence[str]  # A short name for each step.
    notes: Sequence[str]
    sub_projects: Sequence[SubProject]  # In the order in which to upgrade them.
    codeowners: str | None = None  # The file that names the owners.


class Installs(NamedTuple):
    """What came of resolving and installing a project's requirements."""

    summary: str
    is_checked: bool = False
    problems: Sequence[str] = ()  # They stand in the way.
    notes: Sequence[str] = ()
    versions: Mapping[str, str] = {}  # By top-level module, how its package has moved.


class Wait(NamedTuple):
    """A place that has to be dealt with no later than the fixes of a file are merged."""

    path: Path
    on: Path
    line: int | None
    is_fixed: bool  # By the same run. Otherwise it is left to do by hand.
    reason: str  # The place ends this sentence.
