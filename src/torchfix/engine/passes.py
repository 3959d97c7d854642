"""What every pass does: it runs rules, and applies their fixes until nothing is fixable."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from torchfix.analysis.module import Module
from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import Context, Rule, TextRule
from torchfix.engine.candidates import Candidate, Reported, candidates, in_order, in_sets
from torchfix.model.changes import Change, combine
from torchfix.model.edits import Edit, InsertInFile
from torchfix.model.errors import CodemodError, SourceError
from torchfix.model.findings import Finding, Observation, Outcome
from torchfix.model.reports import Remark, Report
from torchfix.model.sets import Member

_MAX_PASSES = 5
_MAX_FAILURES = 10  # Finding each one takes several rewrites of the file.

# Given findings and what their fixes would change, says whether to apply them.
Approve = Callable[[Sequence[Finding], Sequence[Change]], bool]
# Gives a command what else it wants to know of a file, by line, without a second parse.
Observer = Callable[[Module, Context], Iterable[tuple[int, Any]]]
Reader = Callable[[bytes, Context], "Pass"]


class Pass(ABC):
    """One analysis of one version of a file."""

    repeats = True  # Whether it is harmless to run on its own result.
    left_out: Sequence[str] = ()  # The parts that it cannot check, through no fault of the file.

    def __init__(self, source: bytes, context: Context) -> None:
        self.source = source
        self.context = context
        self.problems: list[str] = []  # With one rule or one cell; the rest is still checked.
        self.withheld: Mapping[str, str] = {}  # Why the set of each name cannot be made whole.
        self.suppressed: Counter[tuple[str, str]] = Counter()  # By code and message.

    @abstractmethod
    def reports(self) -> Iterable[Reported]:
        """Without those that a `noqa` comment covers."""

    @abstractmethod
    def rewrite(self, edits: Sequence[Edit]) -> bytes: ...

    @abstractmethod
    def with_noqa(self) -> bytes:
        """With comments that suppress the findings."""

    def observe(self, observer: Observer) -> list[Observation]:
        return []

    def following(self, source: bytes) -> "Pass":
        """The pass over what this one wrote. It raises if that is broken, or has lost a comment."""
        return type(self)(source, self.context)

    def _run(self, rule: Rule | TextRule, subject: Any, vocabulary: Vocabulary) -> list[Report]:
        """A rule that crashes loses its own findings, and no other rule's."""
        is_triggered = all(map(vocabulary.meets, rule.triggers))
        if not (is_triggered and self.context.targets(rule.since, rule.until)):
            return []
        try:
            return list(rule.check(subject, self.context))
        except CodemodError as error:
            self.problems.append(str(error))
        except (SourceError, RecursionError):
            raise  # The file is at fault.
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.problems.append(f"{rule.code} ({rule.name}) crashed, please report it: {cause}")
        return []

    @cached_property
    def _reported(self) -> list[Reported]:
        return list(self.reports())

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return candidates(self._reported, self.context, self.withheld)

    @property
    def remarks(self) -> list[str]:
        return [report.message for _, report, _ in self._reported if type(report.fix) is Remark]

    @property
    def findings(self) -> list[Finding]:
        return [candidate.finding for candidate in self._candidates]

    def fix(self, approve: Approve | None) -> Outcome:
        findings, current = self.findings, self
        applied: list[Candidate] = []
        errors: list[str] = []
        try:
            for _ in range(_MAX_PASSES):
                if not (chosen := current._chosen(approve)):
                    break
                made, current, errors = current._make_most(chosen)
                applied += made
                if approve or not made:  # What remains was declined, or cannot be made.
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
            needed_files=frozenset(fix.needs_file for _, fix in applied if fix.needs_file),
        )

    def _chosen(self, approve: Approve | None) -> list[Candidate]:
        """A set is one question."""
        fixable = [candidate for candidate in self._candidates if candidate.finding.fixable]
        if not approve:
            return fixable
        chosen: list[Candidate] = []
        before = self.source
        for offered in in_sets(fixable):
            after = self._rewritten_by(chosen + offered)
            changes = [self._change(before, after, offered), *combine(_insertions(offered))]
            if approve([candidate.finding for candidate in offered], changes):
                chosen += offered
                before = after
        return chosen

    def _make_most(self, chosen: list[Candidate]) -> tuple[list[Candidate], "Pass", list[str]]:
        """Those that can be made, the pass over their result, and why the others cannot."""
        made: list[Candidate] = []
        errors: list[str] = []
        result, pending = self, [list(in_sets(chosen))]
        while pending:
            sets = pending.pop()
            tried = [candidate for each in sets for candidate in each]
            try:
                result = self._verified(in_order(made + tried))
                made += tried
            except SourceError as error:
                if len(tried) == len(chosen):
                    self._verified([])  # It raises if the file is at fault.
                if len(sets) > 1 and len(errors) < _MAX_FAILURES:
                    pending += [sets[len(sets) // 2 :], sets[: len(sets) // 2]]
                else:
                    errors.append(f"cannot fix: {error}")
                    self._candidates[:] = (
                        Candidate(c.finding.without_fix(errors[-1])) if c in tried else c
                        for c in self._candidates
                    )
        return in_order(made), result, errors

    def _verified(self, chosen: Sequence[Candidate]) -> "Pass":
        """It raises if the result has lost something that no fix may lose."""
        following = self.following(self._rewritten_by(chosen))
        following.withheld = self.withheld
        shown = {(rule.code, report.message) for rule, report, _ in following._reported}
        if freed := shown.intersection(self.suppressed - following.suppressed):
            raise SourceError(f"the `noqa` for {min(freed)[0]} would stop applying")
        return following

    def _rewritten_by(self, chosen: Sequence[Candidate]) -> bytes:
        edits = (edit for _, fix in chosen for edit in fix.edits)
        return self.rewrite([edit for edit in edits if not isinstance(edit, InsertInFile)])

    def _change(self, old: bytes, new: bytes, applied: Sequence[Candidate]) -> Change:
        members = (Member(each, finding.code) for finding, fix in applied for each in fix.together)
        return Change(self.context.path, old, new, frozenset(members))


def _insertions(applied: Sequence[Candidate]) -> list[InsertInFile]:
    return [edit for _, fix in applied for edit in fix.edits if isinstance(edit, InsertInFile)]
