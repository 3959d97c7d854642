"""What came of `torchfix upgrade`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torchfix.api.plans import Installs
from torchfix.model.findings import Finding, Outcome
from torchfix.model.severities import Severity
from torchfix.model.traces import Event
from torchfix.model.versions import release


class TestRun(NamedTuple):
    command: str
    status: int
    number: int  # From 1.
    versions: Sequence[str]  # Of the library, in the processes that imported it.
    events: Sequence[Event]
    unrun: Mapping[Path, Sequence[int]] | None  # Changed lines. None if that is not known.
    unseen: Mapping[Path, Sequence[int]]  # Those that a run cannot show. Empty for a whole file.

    @property
    def failures(self) -> list[Event]:
        return [event for event in self.events if event.kind == "failure" and self.status]

    def ran_every_change(self) -> bool:
        return self.unrun == {} and not self.unseen

    def is_on(self, target: str) -> bool:
        return {release(version)[:2] for version in self.versions} == {release(target)[:2]}


class Upgrade(NamedTuple):
    target: str
    fixed: Sequence[tuple[Path, Finding]]
    written: Sequence[Path]
    left: Sequence[tuple[Path, Finding]]
    errors: Mapping[Path, str]
    notes: Sequence[str]
    tests: TestRun | None
    installs: Installs
    left_alone: Mapping[Path, Outcome]  # Generated and vendored files.
    # The releases that the pins showed before they were raised, each with its files or folders.
    came_from: Mapping[str, Sequence[Path]]

    def in_doubt(self) -> int:
        """How many of those break, change results, or could not be read."""
        return sum(
            bool(outcome.error) or any(f.severity != "warns" for f in outcome.findings)
            for outcome in self.left_alone.values()
        )

    def count_left(self, severity: Severity) -> int:
        return sum(finding.severity == severity for _, finding in self.left)

    def is_done(self) -> bool:
        tests = self.tests
        passes = not tests or (tests.status == 0 and tests.is_on(self.target))
        is_harmless = all(finding.severity == "warns" for _, finding in self.left)
        return (
            passes
            and is_harmless
            and not (self.errors or self.in_doubt() or self.installs.problems)
        )
