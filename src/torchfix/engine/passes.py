"""What every pass does with a rule's reports, and repeating a pass until nothing is fixable."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.analysis.fingerprints import fingerprint
from torchfix.analysis.module import Module
from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import AnyRule, Context, Rule, TextRule
from torchfix.formats.disk import resolved
from torchfix.model.changes import Change, combine
from torchfix.model.credentials import masked
from torchfix.model.edits import Edit, InsertInFile
from torchfix.model.errors import CodemodError, SourceError
from torchfix.model.findings import Finding, Observation, Outcome, without_credentials
from torchfix.model.reports import Fix, NoFix, Remark, Report
from torchfix.model.sets import Member, Together, connected
from torchfix.model.severities import is_at_least
from torchfix.model.versions import Declaration
from torchfix.project.foreign import is_foreign

_MAX_PASSES = 5
_MAX_FAILURES = 10  # Finding each one takes several rewrites of the file.

# Given findings and what their fixes would change, says whether to apply them.
Approve = Callable[[Sequence[Finding], Sequence[Change]], bool]
# Gives a command what else it wants to know of a file, by line, without a second parse.
Observer = Callable[[Module, Context], Iterable[tuple[int, Any]]]


class Candidate(NamedTuple):
    finding: Finding
    edits: Sequence[Edit] = ()
    needs_file: Path | None = None
    together: Sequence[Together] = ()
    is_last_resort: bool = False


class Extent(NamedTuple):
    """Counted as in `Finding`."""

    line: int
    column: int
    end_line: int
    end_column: int
    excerpt: str
    cell: int | None = None
    line_in_json: int | None = None

    def on_first_line(self) -> str:
        last = self.end_column - 1 if self.end_line == self.line else None
        return masked(self.excerpt, keep_columns=True)[self.column - 1 : last]


class Pass(ABC):
    """One analysis of one version of a file."""

    repeats = True  # Whether it is harmless to run on its own result.

    def __init__(self, source: bytes, context: Context) -> None:
        self.source = source
        self.context = context
        self.problems: list[str] = []  # With one rule or one cell; the rest is still checked.
        self.withheld: Mapping[str, str] = {}  # Why the set of each name cannot be made whole.
        self.suppressed: Counter[tuple[str, str]] = Counter()  # By code and message.

    @abstractmethod
    def reports(self) -> Iterator[tuple[AnyRule, Report, Extent]]:
        """Without those that a `noqa` comment covers."""

    @abstractmethod
    def rewrite(self, edits: Sequence[Edit]) -> bytes: ...

    @abstractmethod
    def with_noqa(self) -> bytes:
        """With comments that suppress the findings."""

    def observe(self, observer: Observer) -> list[Observation]:
        return []

    def _run(self, rule: Rule | TextRule, subject: Any, vocabulary: Vocabulary) -> list[Report]:
        """A rule that crashes loses its own findings, and no other rule's."""
        if all(map(vocabulary.meets, rule.triggers)) and self.context.targets(
            rule.since, rule.until
        ):
            try:
                return list(rule.check(subject, self.context))
            except CodemodError as error:
                self.problems.append(str(error))
            except (SourceError, RecursionError):
                raise  # The file is at fault.
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                self.problems.append(
                    f"{rule.code} ({rule.name}) crashed, please report it: {cause}"
                )
        return []

    def following(self, source: bytes) -> "Pass":
        """The pass over what this one wrote. It raises if that is broken."""
        return type(self)(source, self.context)

    def comments(self) -> Counter[str]:
        """Those that no fix may lose."""
        return Counter()

    @cached_property
    def _reported(self) -> list[tuple[AnyRule, Report, Extent]]:
        return list(self.reports())

    @property
    def remarks(self) -> list[str]:
        return [report.message for _, report, _ in self._reported if type(report.fix) is Remark]

    @cached_property
    def _candidates(self) -> list[Candidate]:
        found = (
            self._candidate(rule, report, extent)._replace(
                is_last_resort=isinstance(rule, Rule) and rule.is_last_resort
            )
            for rule, report, extent in self._reported
            if type(report.fix) is not Remark
        )
        found = (each for each in found if not self._changed_before_the_start(each.finding))
        ordered = sorted(
            _without_repeats([*found]), key=lambda candidate: candidate.finding.order()
        )
        for indices in _sets(ordered):
            for index, each in zip(indices, _as_one([ordered[i] for i in indices]), strict=True):
                ordered[index] = each._replace(finding=without_credentials(each.finding))
        return ordered

    @property
    def findings(self) -> list[Finding]:
        return [candidate.finding for candidate in self._candidates]

    @property
    def fixable(self) -> list[Candidate]:
        return [candidate for candidate in self._candidates if candidate.finding.fixable]

    def fix(self, approve: Approve | None) -> Outcome:
        findings, current = self.findings, self
        applied: list[Candidate] = []
        errors: list[str] = []
        try:
            for _ in range(_MAX_PASSES):
                if not (chosen := current._approved(approve) if approve else current.fixable):
                    break
                chosen, current, errors = current._making(chosen)
                applied += chosen
                if approve or not chosen:  # What remains was declined, or cannot be made.
                    break
            else:
                raise SourceError(f"the fixes did not settle in {_MAX_PASSES} passes")
            remaining = current.findings
        except SourceError as error:
            return Outcome(findings).failed(f"cannot fix: {error}")
        return Outcome(
            findings=self.findings,
            fixed=[candidate.finding for candidate in applied],
            remaining=remaining,
            change=self._change(self.source, current.source, applied) if applied else None,
            insertions=_insertions(applied),
            error="; ".join(dict.fromkeys(self.problems + current.problems + errors)) or None,
            needed_files=frozenset(c.needs_file for c in applied if c.needs_file),
        )

    def _making(self, chosen: list[Candidate]) -> tuple[list[Candidate], "Pass", list[str]]:
        """Those that can be made, the pass over their result, and why the others cannot."""
        made: list[Candidate] = []
        errors: list[str] = []
        result, pending = self, [[[chosen[i] for i in indices] for indices in _sets(chosen)]]
        while pending:
            sets = pending.pop()
            tried = [candidate for each in sets for candidate in each]
            try:
                result = self._after(sorted(made + tried, key=lambda c: c.finding.order()))
                made += tried
            except SourceError as error:
                if len(tried) == len(chosen):
                    self._after([])  # It raises if the file is at fault.
                if len(sets) > 1 and len(errors) < _MAX_FAILURES:
                    pending += [sets[len(sets) // 2 :], sets[: len(sets) // 2]]
                else:
                    errors.append(f"cannot fix: {error}")
                    self._candidates[:] = (
                        Candidate(c.finding.without_fix(errors[-1])) if c in tried else c
                        for c in self._candidates
                    )
        return sorted(made, key=lambda c: c.finding.order()), result, errors

    def _after(self, chosen: Sequence[Candidate]) -> "Pass":
        """It raises if the result has lost something that no fix may lose."""
        following = self.following(self._applying(chosen))
        following.withheld = self.withheld
        if lost := self.comments() - following.comments():
            raise SourceError(f"the comment `{min(lost)}` would be lost")
        shown = {(rule.code, report.message) for rule, report, _ in following._reported}
        if freed := shown.intersection(self.suppressed - following.suppressed):
            raise SourceError(f"the `noqa` for {min(freed)[0]} would stop applying")
        return following

    def _applying(self, chosen: Sequence[Candidate]) -> bytes:
        return self.rewrite([e for c in chosen for e in c.edits if not isinstance(e, InsertInFile)])

    def _change(self, old: bytes, new: bytes, applied: Sequence[Candidate]) -> Change:
        members = frozenset(Member(t, c.finding.code) for c in applied for t in c.together)
        return Change(self.context.path, old, new, members)

    def _approved(self, approve: Approve) -> list[Candidate]:
        """A set is one question."""
        chosen: list[Candidate] = []
        before, fixable = self.source, self.fixable
        for indices in _sets(fixable):
            offered = [fixable[index] for index in indices]
            after = self._applying(chosen + offered)
            changes = [self._change(before, after, offered), *combine(_insertions(offered))]
            if approve([candidate.finding for candidate in offered], changes):
                chosen += offered
                before = after
        return chosen

    def _changed_before_the_start(self, finding: Finding) -> bool:
        """Whether `from` says that its results had changed already."""
        return bool(self.context.settings.start) and self._has_changed(finding)

    def _has_changed(self, finding: Finding) -> bool:
        """Whether its results changed no later than the release that the code runs on today."""
        since = finding.since if finding.severity == "changes-results" else None
        return since is not None and self.context.runs_before(since) is False

    def _candidate(self, rule: AnyRule, report: Report, extent: Extent) -> Candidate:
        finding = Finding(
            code=rule.code,
            name=rule.name,
            message=report.message,
            severity="warns" if rule.advice else report.severity or rule.severity,
            since=report.since or getattr(rule, "since", None),
            fingerprint=fingerprint(report.node, extent.on_first_line()),
            **extent._asdict(),
        )
        offered = report.fix
        assert not isinstance(offered, Remark)
        # The pin may have been raised unchecked, so the finding stays.
        if not self.context.settings.start and self._has_changed(finding):
            finding = finding._replace(severity="warns")
            if isinstance(offered, Fix) and offered.safe:
                note = f"the project runs on {finding.since} or later, so its results would change"
                offered = offered._replace(safe=False, note=note)
        if isinstance(offered, NoFix):
            return Candidate(finding.without_fix(offered.reason))
        finding, offered = self._for_release_in_use(finding, offered)
        if refused := self._withhold(offered):
            return Candidate(finding.without_fix(refused.reason), together=offered.together)
        finding = finding._replace(
            safety="safe" if offered.safe else "unsafe",
            fixable=offered.safe or self.context.settings.makes_unsafe_fixes(rule.name),
            note=offered.note,
            warning=offered.warning,
            needs_torch=offered.needs_torch,
        )
        return Candidate(finding, offered.edits, offered.needs_file, offered.together)

    def _withhold(self, offered: Fix) -> NoFix | None:
        context, needed = self.context, offered.needs_torch
        if needed and not context.targets(needed):
            return NoFix(f"the fix needs torch {needed}, which is later than the target")
        if needed and context.settings.min_torch and context.support_before(needed):
            return NoFix(
                f"the fix needs torch {needed} and min-torch is {context.settings.min_torch}; "
                "raise that, or make the edit behind a version check"
            )
        for together in offered.together:
            if together.name in self.withheld:
                return NoFix(self.withheld[together.name])
        for edit in offered.edits:
            if isinstance(edit, InsertInFile) and (why := self._out_of_bounds(edit.path)):
                label = context.project.label(edit.path)
                return NoFix(f"the fix also edits {label}, which {why}; edit both by hand")
        return None

    def _out_of_bounds(self, path: Path) -> str | None:
        root = self.context.project.root
        if self.context.settings.excludes(path, root):
            return "is excluded"
        if is_foreign(path, root, Path(os.path.commonpath([path, self.context.path]))):
            return "is generated or vendored"
        return None if resolved(path).is_relative_to(root) else "links outside the project"

    def _for_release_in_use(self, finding: Finding, offered: Fix) -> tuple[Finding, Fix]:
        """A fix is unsafe while its file may run on a release that lacks what it writes."""
        context, needed = self.context, offered.needs_torch
        if not needed or not (older := context.today.before(needed)):
            return finding, offered
        find, raising = context.project.library.raised_by, []
        for each in older:
            if not (together := find and find(context, each)):
                why = f"it needs torch {needed}, so apply it when you raise {_named(each)}"
                note = "; ".join(filter(None, (why, offered.note)))
                return finding._replace(held_back=why), offered._replace(safe=False, note=note)
            raising.append(together)
        if offered.safe and not context.settings.unsafe_fixes:  # It is made only on that ground.
            offered = offered._replace(together=[*offered.together, *raising])
        caveat = (
            f"The {finding.code} fix needs torch {needed}, so it must not go in before "
            f"{_named(older[0])} is raised."
        )
        return finding._replace(caveat=caveat), offered


def _named(declared: Declaration) -> str:
    return f"the {declared.kind} in {declared.place}" if declared.path else f"`{declared.place}`"


def _without_repeats(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of several last resorts, one with a fix stays, or else one that names its release."""
    kept = [each for each in candidates if not each.is_last_resort]
    resorts = (each for each in candidates if each.is_last_resort)
    for new in sorted(resorts, key=lambda each: (not each.edits, not each.finding.since)):
        if not any(_covers(each.finding, new.finding) for each in kept):
            kept.append(new)
    return kept


def _covers(one: Finding, other: Finding) -> bool:
    overlaps = one.line <= other.end_line and other.line <= one.end_line
    return overlaps and is_at_least(one.severity, other.severity)


def _sets(candidates: Sequence[Candidate]) -> Iterator[list[int]]:
    return connected(range(len(candidates)), lambda i: [t.name for t in candidates[i].together])


def _as_one(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A set is as fixable and as safe as the least of its fixes."""
    findings = [candidate.finding for candidate in candidates]
    if held := next((f for f in findings if not f.safety), None):
        findings = [f.without_fix(held.reason or "") if f.safety else f for f in findings]
    elif unsafe := next((f for f in findings if f.safety == "unsafe"), None):
        note = f"it is made together with the fix on line {unsafe.line}"
        findings = [
            f._replace(safety="unsafe", fixable=unsafe.fixable, note=f.note or note)
            if f.safety == "safe"
            else f
            for f in findings
        ]
    return [c._replace(finding=finding) for c, finding in zip(candidates, findings, strict=True)]


def _insertions(candidates: Sequence[Candidate]) -> list[InsertInFile]:
    return [edit for c in candidates for edit in c.edits if isinstance(edit, InsertInFile)]
