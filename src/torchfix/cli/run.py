"""One run of `torchfix check`: discover, analyse, write, report."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from torchfix import engine
from torchfix.cli.interactive import Review
from torchfix.formats.config_files import RUFF_TABLES, first_table, lookup
from torchfix.formats.source_files import source_suffix
from torchfix.model.errors import UsageError
from torchfix.model.findings import Finding, Outcome
from torchfix.model.wording import display_name, tallied
from torchfix.output.reporter import Display, Reporter
from torchfix.output.summary import baseline_remark
from torchfix.run.discovery import Discovery, Target
from torchfix.run.gate import Gate, Upkeep
from torchfix.run.results import outcomes_of, to_report, unreadable
from torchfix.run.saving import save, with_insertions
from torchfix.run.whole_sets import Result, keep_whole, members
from torchfix.run.workers import Action, closing_remarks, run_all, run_one

_WRITING = ("fix", "add-noqa")
_KEEP_NOQA = 'ruff can delete `noqa` codes that it does not know; set `lint.external = ["TOR"]`.'


class Run:
    def __init__(self, discovery: Discovery, display: Display, upkeep: Upkeep = None) -> None:
        self._rules = discovery.rules.all()
        self.reporter = Reporter(display, self._rules)
        self._mode = display.mode
        actions: dict[str, Action] = {"check": engine.check, "add-noqa": engine.add_noqa}
        self._action = actions.get(display.mode, engine.fix)
        self._discovery = discovery
        self._gate = Gate(upkeep)
        self._only_changed = discovery.changed_since is not None
        self._roots_changed: set[Path] = set()
        self._noted: list[str] = []
        self._fixable: list[tuple[Target, Finding]] = []

    def on_stdin(self, name: str) -> None:
        source = sys.stdin.buffer.read()
        target = self._discovery.file(Path(os.path.realpath(name)))
        skipped = self._discovery.is_forced_out(target)
        self._open_gate([target])
        action = self._gate.fix if self._action is engine.fix else self._action
        outcome = Outcome() if skipped else run_one(action, target, source)
        outcome = Outcome() if self._discovery.leaves_alone(target, outcome) else outcome
        if self._mode in _WRITING:
            self.reporter.out.raw(outcome.change.new if outcome.change else source)
        self._add(target, outcome, source)
        self._finish(int(not skipped), self._remarks(self._mode != "check"))

    def on_paths(self, paths: Sequence[str], jobs: int, interactive: bool) -> None:
        targets = self._discovery.targets(paths)
        for path, cause in unreadable(self._discovery).items():
            self.reporter.error(display_name(path), cause)
        if not targets and not self._discovery.unreadable and not self._only_changed:
            self.reporter.err.warning("no Python files to check under the given paths")
        self._open_gate(targets)

        fix: Callable[..., Outcome] = self._gate.fix
        if interactive:
            fix = Review(self.reporter.err, fix).fix
            # No question is asked about a file that will be left alone.
            outcomes: Iterable[Outcome] = (
                run_one(engine.check if self._discovery.is_foreign(target) else fix, target)
                for target in targets
            )
        else:
            outcomes = self.reporter.err.track(self._outcomes(targets, jobs), len(targets))
        results = to_report(self._discovery, targets, outcomes)
        if self._mode in _WRITING:
            # Nothing is written until all is read, so no file is judged by half-fixed neighbours.
            self._write(keep_whole(list(results), fix))
        else:
            self._show(results, {target.root for target in targets})
        if targets and "checkpoints" in targets[0].settings.evidence:
            from torchfix.cli.inspect import findings_in_checkpoints

            for result in findings_in_checkpoints(targets):
                self._add(*result)
        # The remarks search the whole project, which a quick check of named files cannot afford.
        thorough = self._mode != "check" or any(map(os.path.isdir, paths))
        kept = self._gate.keep_up(self._discovery, targets, paths)
        self._noted += map(baseline_remark, kept)
        self._finish(len(targets), self._remarks(thorough))

    def _open_gate(self, targets: Iterable[Target]) -> None:
        self._gate.load(target.settings.baseline for target in targets)
        if self._gate.upkeep and not self._gate.baselines:  # With no file, there may still be one.
            self._gate.load([self._discovery.loader.for_directory(Path.cwd()).baseline])
        if self._gate.upkeep and not self._gate.baselines:
            raise UsageError("--prune-baseline needs --baseline FILE, or the `baseline` setting")
        if self._gate.baselines and self._mode == "add-noqa":
            raise UsageError("--add-noqa would mark what the baseline lists too; add --no-baseline")

    def _outcomes(self, targets: Sequence[Target], jobs: int) -> Iterable[Outcome]:
        if self._mode == "add-noqa":
            return run_all(self._action, targets, jobs)
        if self._mode == "check" or not self._gate.baselines:
            return outcomes_of(self._discovery, self._action, targets, jobs)
        checked = outcomes_of(self._discovery, engine.check, targets, jobs)
        return (
            run_one(self._gate.fix, target) if self._gate.has_new_fix(target, outcome) else outcome
            for outcome, target in zip(checked, targets, strict=True)
        )

    def _finish(self, checked: int, remarks: list[str]) -> None:
        self.reporter.finish(checked, remarks, self._gate.accepted, self._discovery.left_alone)

    def _show(self, results: Iterable[Result], roots: Iterable[Path]) -> None:
        all_here = all(root.is_relative_to(Path.cwd()) for root in roots)
        spanning = []
        for target, outcome in _whole_sets_last(results, self._gate.fix):
            self._add(target, outcome)
            may_get_insertions = source_suffix(target.path) not in (".py", ".ipynb")
            if outcome.insertions or may_get_insertions:
                spanning.append((target, outcome))
            if all_here and not may_get_insertions:
                self.reporter.print_change(target.path)
        root_of = {i.path: target.root for target, outcome in spanning for i in outcome.insertions}
        for change in with_insertions(spanning):
            self.reporter.changed(change, root_of[change.path])

    def _write(self, results: Sequence[Result]) -> None:
        results, written = save(results)
        for change in written:
            self.reporter.changed(change, change.path.parent)
        for target, outcome in results:
            self._add(target, outcome)

    def _add(self, target: Target, outcome: Outcome, source: bytes | None = None) -> None:
        self._noted += outcome.remarks
        outcome = self._gate.sift(target, outcome, source)
        self.reporter.add(target, outcome)
        findings = outcome.findings if self._mode == "check" else outcome.fixed
        if outcome.fixed:
            self._roots_changed.add(target.root)
        self._fixable += [(target, finding) for finding in findings if finding.fixable]

    def _remarks(self, thorough: bool) -> list[str]:
        if self._mode == "add-noqa":
            return [_KEEP_NOQA] if any(map(_may_lose_noqa, self._roots_changed)) else []
        closing = closing_remarks(self._rules, self._fixable) if thorough else ()
        return [*tallied(self._noted), *closing]


def _may_lose_noqa(root: Path) -> bool:
    ruff = first_table(root, RUFF_TABLES)
    return ruff is not None and "TOR" not in str(lookup(ruff, "lint", "external"))


def _whole_sets_last(results: Iterable[Result], fix: Callable[..., Outcome]) -> Iterator[Result]:
    """What can have no share in another file's set is shown as soon as it is known."""
    waiting = []
    for target, outcome in results:
        if members(outcome):
            waiting.append((target, outcome))
        else:
            yield target, outcome
    yield from keep_whole(waiting, fix)
