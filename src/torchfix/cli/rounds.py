"""The rounds of an upgrade: fix, run the tests under a trace, and fix what that shows."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.cli.run import within_project
from torchfix.formats.source_files import source_suffix
from torchfix.formats.trace import read_trace, start_trace
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.findings import Finding
from torchfix.model.reports import tallied
from torchfix.model.traces import Event
from torchfix.model.upgrades import TestRun, Upgrade
from torchfix.model.versions import Today
from torchfix.output.reporter import display_name
from torchfix.output.streams import open_stream
from torchfix.output.summary import count
from torchfix.project.project import find_root
from torchfix.project.uncommitted import committed
from torchfix.run.changed_lines import Changed, changed_code
from torchfix.run.commands import run_in_shell
from torchfix.run.discovery import Discovery, Target
from torchfix.run.origins import origins
from torchfix.run.saving import save
from torchfix.run.traces import by_file, placed
from torchfix.run.whole_sets import Result, keep_whole
from torchfix.run.workers import (
    Action,
    closing_remarks,
    context_for,
    project_at,
    read_source,
    run_all,
)
from torchfix_codemods import tracing

MAX_RUNS = 6


class Rounds:
    def __init__(self, discovery: Discovery, folder: Path, dirty: list[Path], jobs: int) -> None:
        self._discovery, self._folder, self._jobs = discovery, folder, jobs
        self._root = find_root(folder, folder)
        self._log = open_stream(sys.stderr)
        self._targets = discovery.targets([str(folder)])  # Not the files that the tests leave.
        if not self._targets and not discovery.unreadable:
            raise UsageError(f"{display_name(folder)}: no Python or project files to upgrade")
        # What an earlier run or the user changed is part of the upgrade too.
        self._originals = _as_committed([target.path for target in self._targets], set(dirty))
        self._written: dict[Path, None] = {}
        self._fixed: list[tuple[Target, Finding]] = []
        self._came_from: dict[Path, Today] = {}
        self._results: Sequence[Result] = []

    def run(self, command: str | None) -> Upgrade:
        self._pass(engine.fix, [])
        tests, events = None, list[Event]()
        for number in range(1, MAX_RUNS + 1) if command else ():
            assert command
            tests, events = self._test(command, number)
            self._targets = [each for each in self._targets if os.path.lexists(each.path)]
            # The last word is on code that was tested.
            if not self._pass(engine.fix if number < MAX_RUNS else engine.check, events):
                break
        return self._summed_up(tests, events)

    def _pass(self, action: Action, events: list[Event]) -> bool:
        """Whether it changed anything."""
        project_at.cache_clear()
        self._discovery.left_alone.clear()
        traced, targets = by_file(events), []
        for path, given in self._discovery.evidence.get("trace", {}).items():
            traced.setdefault(path, []).extend(given)
        for target in self._targets:
            evidence = {**target.settings.evidence, "trace": traced}
            if target.path in self._came_from:
                evidence["came-from"] = self._came_from[target.path]
            targets.append(target._replace(settings=target.settings._replace(evidence=evidence)))
        outcomes = self._log.track(run_all(action, targets, self._jobs), len(targets))
        results = [
            (target, within_project(self._discovery, target, outcome))
            for outcome, target in zip(outcomes, targets, strict=True)
            if not outcome.is_clean() or outcome.remarks
            if not self._discovery.leaves_alone(target, outcome)
        ]
        if any(f.name in t.settings.unsafe_rules for t, outcome in results for f in outcome.fixed):
            self._came_from = self._came_from or self._running()  # Before the pins are raised.
        self._results, written = save(keep_whole(results), display_name)
        fixed = [(target, each) for target, outcome in self._results for each in outcome.fixed]
        self._fixed += fixed
        for change in written:
            self._originals.setdefault(change.path, change.old or b"")
            self._written[change.path] = None
        if written:
            done = f"Fixed {count(len(fixed), 'finding')} in {count(len(written), 'file')}."
            self._log.line(done, "bold")
        return bool(written)

    def _test(self, command: str, number: int) -> tuple[TestRun, list[Event]]:
        self._log.line(f"Test run {number} of at most {MAX_RUNS}: {command}", "bold")
        self._log.file.flush()
        changed, unseen = self._changes()
        names = {path: path.relative_to(self._root).as_posix() for path in changed}
        followed = {
            names[p]: [n for each in of for n in each.shown_by] for p, of in changed.items()
        }
        with tempfile.TemporaryDirectory(prefix="torchfix-") as scratch:
            out, listed = Path(scratch, "trace"), Path(scratch, "lines")
            listed.write_bytes(tracing.lines_to_follow(followed))
            try:
                start_trace(out)
                status = run_in_shell(command, tracing.variables(out, self._root, listed))
                events = placed(read_trace(out, tracing.KINDS), self._root)
            except SourceError as error:
                raise UsageError(f"the trace of the tests, {out}: {error}") from error
        ran = {(e.facts["path"], e.facts["line"]) for e in events if e.kind == "line"}
        unrun = {}
        for path, pieces in changed.items():
            missed = [p for p in pieces if not any((names[path], n) in ran for n in p.shown_by)]
            if lines := {each.line for each in missed if each.shown_by}:
                unrun[path] = sorted(lines)
            if others := {each.line for each in missed} - lines:
                unseen[path] = sorted(others)
        versions = sorted({e.facts["version"] for e in events if e.kind == "torch"})
        is_unknown = bool(unrun) and (not versions or any(e.kind == "lines-lost" for e in events))
        failures = [event for event in events if event.kind == "failure" and status]
        known = None if is_unknown else unrun
        return TestRun(command, status, number, versions, failures, known, unseen), events

    def _changes(self) -> tuple[dict[Path, list[Changed]], dict[Path, list[int]]]:
        """The changed code of each file, and the changed files that no trace can follow."""
        changed, unseen = {}, dict[Path, list[int]]()
        for path, old in self._originals.items():
            if not (path.is_file() and path.is_relative_to(self._root)):
                continue
            if (suffix := source_suffix(path)) == ".ipynb":
                unseen[path] = []
            elif suffix == ".py":
                try:
                    changed[path] = changed_code(old, read_source(path))
                except SourceError:
                    unseen[path] = []
        return changed, unseen

    def _summed_up(self, tests: TestRun | None, events: list[Event]) -> Upgrade:
        discovery, results = self._discovery, self._results
        project = project_at(self._root, discovery.rules.library)
        settings = discovery.loader.for_directory(self._folder)
        errors = {Path(e.filename): f"cannot read: {e.strerror}" for e in discovery.unreadable}
        errors |= {target.path: outcome.error for target, outcome in results if outcome.error}
        notes = tallied(remark for _, outcome in results for remark in outcome.remarks)
        notes += [
            f"Not checked in {display_name(t.path)}: {o.skipped}." for t, o in results if o.skipped
        ]
        notes += closing_remarks(discovery.rules.all(), self._fixed)
        if tests and (gap := tracing.gap_in(events)):
            notes.append(f"{gap[0].upper()}{gap[1:]}.")
        project_at.cache_clear()
        now = self._running() if self._came_from else {}
        return Upgrade(
            target=Context(self._folder / "setup.py", settings, project).target,
            fixed=[(target.path, finding) for target, finding in self._fixed],
            written=list(self._written),
            left=[(target.path, each) for target, outcome in results for each in outcome.remaining],
            errors=errors,
            notes=list(dict.fromkeys(notes)),
            tests=tests,
            left_alone=discovery.left_alone,
            came_from=origins(self._folder, self._came_from, now),
        )

    def _running(self) -> dict[Path, Today]:
        code = (t for t in self._targets if source_suffix(t.path) in (".py", ".ipynb"))
        return {target.path: context_for(target).today for target in code}


def _as_committed(paths: Sequence[Path], dirty: set[Path]) -> dict[Path, bytes]:
    """Those that differ from the last commit. git lists a new folder as one entry."""
    found = {path: committed(path) or b"" for path in paths if path in dirty}
    return {path: b"" for path in paths if not dirty.isdisjoint(path.parents)} | found
