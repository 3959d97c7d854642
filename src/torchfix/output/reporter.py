"""Says what a run found and did, on the right stream, and decides its exit status."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.api.rules import AnyRule
from torchfix.model.changes import Change
from torchfix.model.findings import Finding, Outcome
from torchfix.model.severities import is_at_least
from torchfix.model.wording import display_name
from torchfix.output import github
from torchfix.output.patch import patch
from torchfix.output.records import finding_record, statistics
from torchfix.output.streams import open_stream
from torchfix.output.summary import Mode, Totals, left_alone_line, statistics_lines, summary
from torchfix.project.git import git_root
from torchfix.run.discovery import Target

FORMATS = ("text", "json", "sarif", "github")


class Display(NamedTuple):
    mode: Mode
    format: str = "text"
    statistics: bool = False
    stdout_is_taken: bool = False  # By a patch, or by the fixed source.
    is_hook: bool = False


class _Placed(NamedTuple):
    name: str  # From the current directory.
    in_repository: str
    finding: Finding


class Reporter:
    def __init__(self, display: Display, rules: Sequence[AnyRule] = ()) -> None:
        self._display = display
        self._rules = rules
        self._repository = git_root(Path.cwd())
        self.out, self.err = open_stream(sys.stdout), open_stream(sys.stderr)
        self._report = self.err if display.stdout_is_taken else self.out
        self._left: list[_Placed] = []
        self._fixed: list[_Placed] = []
        self._changed: set[Path] = set()
        self._unprinted: dict[Path, tuple[Change, Path]] = {}
        self._errors: list[str] = []
        self._fails = False

    def error(self, name: str, cause: str) -> None:
        self._errors.append(f"{name}: {cause}")
        self.err.error(name, cause)

    def changed(self, change: Change, root: Path) -> None:
        """A later change to the same file takes the place of one that is not printed yet."""
        self._changed.add(change.path)
        if self._display.mode == "diff":
            self._unprinted[change.path] = change, root

    def print_change(self, path: Path) -> None:
        """Ahead of the end, once no other change can touch it or lie outside this directory."""
        if path in self._unprinted:
            self._print_patch([self._unprinted.pop(path)[0]], Path.cwd())

    def add(self, target: Target, outcome: Outcome) -> None:
        if outcome.is_clean():
            return
        name = display_name(target.path)
        if outcome.error:
            self.error(name, outcome.error)
        if outcome.skipped:
            self.err.warning(f"{name}: not checked: {outcome.skipped}")
        if outcome.change:
            self.changed(outcome.change, target.root)
        # A file of a submodule is named from the repository that the user stands in.
        top = self._repository
        top = top if top and target.root.is_relative_to(top) else target.root
        label = target.path.relative_to(top).as_posix() if (top / ".git").exists() else name
        self._fixed += [_Placed(name, label, finding) for finding in outcome.fixed]
        left = outcome.remaining
        if self._display.mode == "diff":  # The file on disk is still the original.
            left = [finding for finding in outcome.findings if not finding.fixable]
        pending = [*left, *outcome.fixed] if self._display.mode == "diff" else left
        self._fails |= any(self._is_failure(finding, target) for finding in pending)
        self._left += [_Placed(name, label, finding) for finding in left]
        if self._display.format == "text" and not self._display.statistics:
            for finding in left:
                self._report.finding(name, finding)
            self._report.file.flush()

    def _is_failure(self, finding: Finding, target: Target) -> bool:
        if fail_on := target.settings.fail_on:
            return is_at_least(finding.severity, fail_on)
        return not self._display.is_hook or finding.severity != "warns" or finding.fixable

    def finish(
        self, checked: int, remarks: list[str], accepted: int, left_alone: Mapping[Path, Outcome]
    ) -> None:
        self._print_collected()
        self._print_remaining_patch()
        self.out.file.flush()
        if self._display.is_hook and not (self._fixed or self._left or self._errors or left_alone):
            return  # Its output is shown at every commit.
        # One line may have several fixes with the same thing to say.
        fixed = [(f"{name}:{f.place}: {f.code}", f) for name, _, f in self._fixed]
        notes = [f"{place} {f.note}." for place, f in fixed if f.note]
        for note in dict.fromkeys(notes + remarks):
            self.err.note(note)
        caveats = [placed.finding.caveat for placed in self._fixed + self._left]
        warnings = [f"{place} {f.warning}" for place, f in fixed if f.warning]
        for warning in dict.fromkeys(filter(None, [*caveats, *warnings])):
            self.err.warning(warning)
        totals = Totals(checked, len(self._changed), len(self._errors), len(self._fixed), accepted)
        stream = self._report if self._display.format == "text" else self.err
        for line in summary(self._display.mode, totals, [p.finding for p in self._left]):
            stream.line(line, "bold")
        if left_alone:
            stream.line(left_alone_line(left_alone), "bold")

    def exit_status(self, exit_zero: bool) -> int:
        return 2 if self._errors else int(self._fails and not exit_zero)

    def _print_remaining_patch(self) -> None:
        """git rejects `..` and absolute paths, so one directory must hold every file."""
        base = Path.cwd()
        elsewhere = not all(path.is_relative_to(base) for path in self._unprinted)
        if elsewhere:
            base = Path(os.path.commonpath([root for _, root in self._unprinted.values()]))
        self._print_patch((change for change, _ in self._unprinted.values()), base)
        if elsewhere:
            self.err.note(f"the paths in this patch start at {base}; apply it there.")

    def _print_patch(self, changes: Iterable[Change], base: Path) -> None:
        for change in changes:
            self.out.patch(patch(change, change.path.relative_to(base).as_posix()))

    def _print_collected(self) -> None:
        form, findings = self._display.format, [placed.finding for placed in self._left]
        placed = [(label, finding) for _, label, finding in self._left]
        if form == "json" and self._display.statistics:
            self._print_json(statistics(findings))
        elif form == "json":
            self._print_json([finding_record(name, finding) for name, _, finding in self._left])
        elif self._display.statistics:
            for line in statistics_lines(findings):
                self._report.line(line)
        elif form == "sarif":
            log, left_out = github.sarif_log(placed, self._errors, self._rules)
            self._report.raw(log)
            if left_out:
                self.err.warning(left_out)
        elif form == "github":
            for line in github.annotations(placed, self._errors):
                self._report.line(line)

    def _print_json(self, value: Any) -> None:
        self._report.raw(json.dumps(value, indent=2).encode() + b"\n")
