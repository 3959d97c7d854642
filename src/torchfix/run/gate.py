"""The baselines of a run: hides their findings, keeps fixes away from them, and updates them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.engine.passes import Approve
from torchfix.model.changes import Change
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.findings import Finding, Outcome
from torchfix.model.wording import display_name
from torchfix.project.writing import write
from torchfix.run.discovery import Discovery, Target
from torchfix.run.workers import context_for, read_source

if TYPE_CHECKING:
    from torchfix.run.baseline import Baseline

Upkeep = Literal["write", "prune"] | None  # What the run does to the baseline.

_TIED = "its fix also changes code that is in the baseline; make both with --fix --no-baseline"


class Kept(NamedTuple):
    """What became of some findings of a baseline, or what could."""

    name: str
    news: Literal["recorded", "dropped", "droppable", "converted", "convertible", "graver"]
    findings: int


class Gate:
    """Without a baseline, it lets everything through."""

    def __init__(self, upkeep: Upkeep = None) -> None:
        self.upkeep = upkeep
        self._is_recording = upkeep == "write"
        self.baselines: dict[Path, Baseline] = {}
        self.accepted = 0
        self._unfinished: set[Path] = set()

    def load(self, paths: Iterable[Path | None]) -> None:
        for path in set(paths):
            if path and path not in self.baselines:
                from torchfix.run.baseline import Baseline

                self.baselines[path] = Baseline(path, self._is_recording)

    def fix(
        self,
        source: bytes,
        context: Context,
        approve: Approve | None = None,
        withheld: Mapping[str, str] | None = None,
    ) -> Outcome:
        """As `engine.fix`, for the new findings only."""
        if not context.settings.baseline:
            return engine.fix(source, context, approve, withheld)
        baseline = self.baselines[context.settings.baseline]
        findings = engine.check(source, context).findings
        old = baseline.accepted(context.path, source, findings)
        if not any(finding.fixable for finding in old):
            return engine.fix(source, context, approve, withheld)
        # An earlier pass over the file may have moved a finding's line, so that is left out.
        spared = {_identity(finding) for finding in old}
        new = {finding for finding in findings if finding not in old}
        tied: set[Finding] = set()

        def only_new(offered: Sequence[Finding], changes: Sequence[Change]) -> bool:
            if any(each not in new and _identity(each) in spared for each in offered):
                tied.update(new.intersection(offered))
                return False
            return not approve or approve(offered, changes)

        def told(findings: Sequence[Finding]) -> list[Finding]:
            held = set(map(_identity, tied))
            return [f.without_fix(_TIED) if _identity(f) in held else f for f in findings]

        outcome = engine.fix(source, context, only_new, withheld)
        return outcome._replace(findings=told(outcome.findings), remaining=told(outcome.remaining))

    def sift(self, target: Target, outcome: Outcome, source: bytes | None = None) -> Outcome:
        """Once for each file. `source` is given where the file on disk is not what was checked."""
        if outcome.error or outcome.skipped:
            self._unfinished.add(target.path)
        if not (target.settings.baseline and outcome.findings):
            return outcome
        baseline, change = self.baselines[target.settings.baseline], outcome.change
        source = change.old if change else source
        source = _read(target) if source is None else source
        old = still_old = baseline.note(target.path, source, outcome.findings)
        if self._is_recording:
            old = still_old = set(outcome.findings)
        elif change or outcome.remaining != outcome.findings:
            text = change.new if change else source
            still_old = baseline.accepted(target.path, text, outcome.remaining)
        self.accepted += len(old)
        return outcome._replace(
            findings=[finding for finding in outcome.findings if finding not in old],
            remaining=[finding for finding in outcome.remaining if finding not in still_old],
        )

    def has_new_fix(self, target: Target, outcome: Outcome) -> bool:
        """By a check that may be cached, so that `fix` need only look at a few files itself."""
        fixable = {finding for finding in outcome.findings if finding.fixable}
        if fixable and target.settings.baseline:
            baseline = self.baselines[target.settings.baseline]
            fixable -= baseline.accepted(target.path, _read(target), outcome.findings)
        return bool(fixable)

    def keep_up(
        self, discovery: Discovery, targets: Sequence[Target], paths: Sequence[str]
    ) -> list[Kept]:
        """Once all is sifted. Without upkeep, it only tells what could be done."""
        is_whole = discovery.changed_since is None and not discovery.unreadable
        folders = [Path(os.path.realpath(p)) for p in paths if is_whole and os.path.isdir(p)]
        kept = []
        for baseline in self.baselines.values():
            name, gone = display_name(baseline.path), set[int]()
            if folders or self.upkeep:
                gone = self._outdated(baseline, [*targets, *discovery.without_signs], folders)
            if self.upkeep:
                change = baseline.rewritten(gone) if self._is_recording else baseline.pruned(gone)
                try:
                    if change.new != change.old:
                        write(change)
                except SourceError as error:
                    raise UsageError(f"{name}: {error}") from error
            kept += self._news(baseline, name, len(gone), bool(folders))
        return kept

    def _news(self, baseline: "Baseline", name: str, gone: int, is_whole: bool) -> list[Kept]:
        if self._is_recording:
            return [Kept(name, "recorded", self.accepted)]
        news = [Kept(name, "graver", baseline.graver())]
        if self.upkeep or is_whole:
            news += [
                Kept(name, "converted" if self.upkeep else "convertible", baseline.convertible()),
                Kept(name, "dropped" if self.upkeep else "droppable", gone),
            ]
        return [each for each in news if each.findings or each.news == "dropped"]

    def _outdated(
        self, baseline: "Baseline", targets: Sequence[Target], folders: Sequence[Path]
    ) -> set[int]:
        """A file that could not be checked says nothing of its entries."""
        checked: dict[Path, Callable[[], set[str]]] = {
            target.path: partial(_codes_that_ran, target)
            for target in targets
            if target.settings.baseline == baseline.path and target.path not in self._unfinished
        }
        return baseline.outdated(checked, folders, self._unfinished)


def _read(target: Target) -> bytes:
    try:
        return read_source(target.path)
    except SourceError:  # As for a large checkpoint. Its findings are marked without their lines.
        return b""


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.cell, finding.column, finding.excerpt


def _codes_that_ran(target: Target) -> set[str]:
    """With every one of their rules, but for advice."""
    context = context_for(target)
    chosen = context.rules()
    skipped = (rule for rule in context.known_rules if not rule.advice and rule not in chosen)
    return {rule.code for rule in chosen} - {rule.code for rule in skipped}
