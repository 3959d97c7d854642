"""The rounds of an upgrade: fix, run the tests under a trace, and fix what that shows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from torchfix import engine
from torchfix.api.plans import Installs
from torchfix.api.rules import Context
from torchfix.formats.source_files import source_suffix
from torchfix.model.changes import Change
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.findings import Finding
from torchfix.model.traces import Event
from torchfix.model.versions import Today
from torchfix.model.wording import count, display_name, tallied
from torchfix.output.plain import Stream
from torchfix.project.changed import committed
from torchfix.project.project import Project, find_root
from torchfix.project.writing import write
from torchfix.run.discovery import Discovery, Target
from torchfix.run.origins import origins
from torchfix.run.results import outcomes_of, to_report, unreadable
from torchfix.run.saving import save
from torchfix.run.traces import by_file
from torchfix.run.whole_sets import Result, keep_whole
from torchfix.run.workers import Action, closing_remarks, context_for, project_at
from torchfix.upgrading.result import TestRun, Upgrade
from torchfix.upgrading.traced_tests import Probe, run_tests

MAX_RUNS = 6
_MAX_RESOLUTIONS = 4  # A fix can add a requirement, and a raised pin can trouble another set.


class Environment(Protocol):
    """What resolves, and perhaps installs, the project's requirements."""

    def evidence(self, project: Project) -> Mapping[str, object]: ...
    def write_down(self, project: Project) -> Mapping[Path, bytes]: ...
    def variables(self) -> Mapping[str, str] | None: ...
    def status(self) -> Installs: ...


class Rounds:
    def __init__(
        self,
        discovery: Discovery,
        folder: Path,
        dirty: list[Path],
        jobs: int,
        log: Stream,
        environment: Environment | None,
    ) -> None:
        self._discovery, self._folder, self._jobs, self._log = discovery, folder, jobs, log
        self._root, self._environment = find_root(folder, folder), environment
        self._unwritten: dict[Path, str] = {}
        self._targets = discovery.targets([str(folder)])  # Not the files that the tests leave.
        if not self._targets and not discovery.unreadable:
            raise UsageError(f"{display_name(folder)}: no Python or project files to upgrade")
        # What an earlier run or the user changed is part of the upgrade too.
        self._originals = _as_committed([target.path for target in self._targets], set(dirty))
        self._written: dict[Path, None] = {}
        self._fixed: list[tuple[Target, Finding]] = []
        self._came_from: dict[Path, Today] = {}
        self._results: Sequence[Result] = []

    def run(self, command: str | None, probe: Probe) -> Upgrade:
        self._resolve()
        self._settle(engine.fix, [])
        self._write_down([])
        variables = self._environment.variables() if self._environment else {}
        if not command or variables is None:
            return self._summed_up(None, None)
        for number in range(1, MAX_RUNS + 1):
            self._log.line(f"Test run {number} of at most {MAX_RUNS}: {command}", "bold")
            self._log.file.flush()
            tests = run_tests(command, variables, number, self._originals, self._root, probe)
            self._targets = [each for each in self._targets if os.path.lexists(each.path)]
            # The last word is on code that was tested.
            if not self._settle(engine.fix if number < MAX_RUNS else engine.check, tests.events):
                break
            self._write_down(tests.events)
        return self._summed_up(tests, probe.gap_in(tests.events))

    def _settle(self, action: Action, events: Sequence[Event]) -> bool:
        """Fixes until the requirements are those that were resolved. True if anything changed."""
        has_changed = False
        for _ in range(_MAX_RESOLUTIONS):
            if not self._pass(action, events):
                break
            has_changed = True
            if not self._resolve():
                break
        return has_changed

    def _resolve(self) -> bool:
        """Whether it learnt anything."""
        earlier = dict(self._discovery.evidence)
        if self._environment:
            self._discovery.evidence |= self._environment.evidence(self._project())
        return self._discovery.evidence != earlier

    def _write_down(self, events: Sequence[Event]) -> None:
        files = self._environment.write_down(self._project()) if self._environment else {}
        for path, new in files.items():
            try:
                write(Change(path, path.read_bytes() if path.exists() else None, new))
                self._written[path] = None
            except SourceError as error:
                self._unwritten[path] = str(error)
        # A new lock, or one file's fix, may settle another's finding.
        if self._environment or (self._written and any(o.remaining for _, o in self._results)):
            self._pass(engine.check, events)

    def _project(self) -> Project:
        project_at.cache_clear()
        return project_at(self._root, self._discovery.rules.library)

    def _pass(self, action: Action, events: Sequence[Event]) -> bool:
        """Whether it changed anything."""
        project_at.cache_clear()
        self._discovery.left_alone.clear()
        traced, targets = by_file(events), []
        for path, given in self._discovery.evidence.get("trace", {}).items():
            traced.setdefault(path, []).extend(given)
        for target in self._targets:
            evidence = {**target.settings.evidence, **({"trace": traced} if traced else {})}
            if target.path in self._came_from:
                evidence["came-from"] = self._came_from[target.path]
            targets.append(target._replace(settings=target.settings._replace(evidence=evidence)))
        outcomes = outcomes_of(self._discovery, action, targets, self._jobs)
        tracked = self._log.track(outcomes, len(targets))
        results = list(to_report(self._discovery, targets, tracked))
        self._discovery.may_cache = False  # Only the first round is one that `--diff` has made.
        if any(f.name in t.settings.unsafe_rules for t, outcome in results for f in outcome.fixed):
            self._came_from = self._came_from or self._running()  # Before the pins are raised.
        self._results, written = save(keep_whole(results))
        fixed = [(target, each) for target, outcome in self._results for each in outcome.fixed]
        self._fixed += fixed
        # A check that follows would not meet a failure to write.
        self._unwritten |= {t.path: o.error for t, o in self._results if o.error and o.findings}
        for change in written:
            self._originals.setdefault(change.path, change.old or b"")
            self._written[change.path] = None
            self._unwritten.pop(change.path, None)
        if written:
            done = f"Fixed {count(len(fixed), 'finding')} in {count(len(written), 'file')}."
            self._log.line(done, "bold")
        return bool(written)

    def _summed_up(self, tests: TestRun | None, gap: str | None) -> Upgrade:
        discovery, results = self._discovery, self._results
        project = self._project()
        settings = discovery.loader.for_directory(self._folder)
        errors = unreadable(discovery) | self._unwritten
        errors |= {target.path: outcome.error for target, outcome in results if outcome.error}
        notes = tallied(remark for _, outcome in results for remark in outcome.remarks)
        notes += [
            f"Not checked in {display_name(t.path)}: {o.skipped}." for t, o in results if o.skipped
        ]
        notes += closing_remarks(discovery.rules.all(), self._fixed)
        if gap:
            notes.append(f"{gap[0].upper()}{gap[1:]}.")
        now = self._running() if self._came_from else {}
        installs = self._environment.status() if self._environment else Installs("not checked")
        problems, fixed = list(installs.problems), []
        for target, finding in self._fixed:
            # A raise warns of the jobs and locks that it leaves behind, which may have no finding.
            if finding.warning and finding.name in target.settings.unsafe_rules:
                problems.append(f"{display_name(target.path)}: {finding.warning}")
                finding = finding._replace(warning=None)
            fixed.append((target.path, finding))
        return Upgrade(
            target=Context(self._folder / "setup.py", settings, project).target,
            fixed=fixed,
            written=list(self._written),
            left=[(target.path, each) for target, outcome in results for each in outcome.remaining],
            errors=errors,
            notes=list(dict.fromkeys(notes)),
            tests=tests,
            installs=installs._replace(problems=[*dict.fromkeys(problems)]),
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
