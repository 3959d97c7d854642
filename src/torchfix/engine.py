"""Bytes and a context in; findings and new bytes out. Nothing here prints or writes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from torchfix.analysis.imports import orphaned_imports
from torchfix.analysis.module import Module
from torchfix.analysis.noqa import Suppressions
from torchfix.analysis.parsing import Parsed, check_compiles, parse
from torchfix.analysis.tree import end, start
from torchfix.context import Context
from torchfix.errors import SourceError
from torchfix.findings import Finding, Outcome
from torchfix.rewriting.edits import Edit, InsertInFile, RemoveItem, RemoveStatement, Replace
from torchfix.rules import Fix, NoFix, Report, Rule, all_rules
from torchfix.sources.changes import Change, combine

if TYPE_CHECKING:
    from torchfix.rewriting.transformer import Rewriter

_MAX_PASSES = 5

# Given a finding and what its fix would change, says whether to apply it.
Approve = Callable[[Finding, Sequence[Change]], bool]


class _Candidate(NamedTuple):
    finding: Finding
    edits: Sequence[Edit] = ()


def check(source: bytes, context: Context) -> Outcome:
    findings = _Pass(source, context).findings
    return Outcome(findings, remaining=findings)


def fix(source: bytes, context: Context, approve: Approve | None = None) -> Outcome:
    current = first = _Pass(source, context)
    applied: list[_Candidate] = []
    try:
        while chosen := current.approved(approve) if approve else current.fixable:
            applied += chosen
            current = _Pass(current.rewrite(chosen), context, current.number + 1)
            if approve:  # What remains was declined.
                break
        if applied and (lost := first.comments() - current.comments()):
            raise SourceError(f"the comment `{min(lost)}` would be lost")
    except SourceError as error:
        return Outcome(first.findings).failed(f"cannot fix: {error}")
    return Outcome(
        findings=first.findings,
        fixed=[candidate.finding for candidate in applied],
        remaining=current.findings,
        change=Change(context.path, source, current.source) if applied else None,
        insertions=_insertions(applied),
    )


def _insertions(candidates: Sequence[_Candidate]) -> list[InsertInFile]:
    return [edit for c in candidates for edit in c.edits if isinstance(edit, InsertInFile)]


class _Pass:
    """One analysis of one version of a file."""

    def __init__(self, source: bytes, context: Context, number: int = 1) -> None:
        self.source = source
        self.number = number
        self._context = context
        self._parsed: Parsed = parse(source)
        if number > 1:
            check_compiles(self._parsed)
        if number > _MAX_PASSES:
            raise SourceError(f"the fixes did not settle in {_MAX_PASSES} passes")
        self._candidates = sorted(self._run_rules(), key=lambda c: c.finding[:5])
        self.findings = [candidate.finding for candidate in self._candidates]
        self.fixable = [candidate for candidate in self._candidates if candidate.finding.fixable]

    @cached_property
    def _module(self) -> Module:
        return Module(self._parsed)

    @cached_property
    def _suppressions(self) -> Suppressions:
        return Suppressions(self._module)

    def comments(self) -> Counter[str]:
        return Counter(self._module.comments.values())

    def _run_rules(self) -> Iterator[_Candidate]:
        for rule in all_rules():
            if rule.code in self._context.settings.codes and all(
                re.search(trigger, self._parsed.text) for trigger in rule.triggers
            ):
                for report in rule.check(self._module, self._context):
                    if not self._suppressions.cover(rule.code, report.node.lineno):
                        yield self._candidate(rule, report)

    def _candidate(self, rule: Rule, report: Report) -> _Candidate:
        module, settings = self._module, self._context.settings
        first, last = start(report.node), end(report.node)
        finding = Finding(
            line=first[0],
            column=module.column(first) + 1,
            end_line=last[0],
            end_column=module.column(last) + 1,
            code=rule.code,
            name=rule.name,
            message=report.message,
            excerpt=module.lines[first[0] - 1],
        )
        offered = report.fix
        if isinstance(offered, Fix):
            offered = self._withhold(offered) or offered
        if isinstance(offered, NoFix):
            return _Candidate(finding.without_fix(offered.reason))
        finding = finding._replace(
            safety="safe" if offered.safe else "unsafe",
            fixable=offered.safe or settings.unsafe_fixes,
            note=offered.note,
            warning=offered.warning,
            caveat=self._version_caveat(rule, offered),
        )
        return _Candidate(finding, offered.edits)

    def _withhold(self, offered: Fix) -> NoFix | None:
        context, needed = self._context, offered.needs_torch
        if needed and context.settings.min_torch and context.support_before(needed):
            return NoFix(
                f"the fix needs torch {needed} and min-torch is {context.settings.min_torch}; "
                "raise that, or make the edit behind a version check"
            )
        for edit in offered.edits:
            if isinstance(edit, InsertInFile) and context.settings.excludes(
                edit.path, context.project.root
            ):
                label = context.project.label(edit.path)
                return NoFix(f"the fix also edits {label}, which is excluded; edit both by hand")
        return None

    def _version_caveat(self, rule: Rule, offered: Fix) -> str | None:
        needed = offered.needs_torch
        declared = self._context.support_before(needed) if needed else None
        if not declared:
            return None
        return (
            f"{declared.place} declares `{declared.text}`, but the {rule.code} fix needs torch "
            f"{needed}. Raise the requirement, or withhold such fixes with --min-torch."
        )

    @cached_property
    def _rewriter(self) -> "Rewriter":
        return self._rewriter_for(self.source, self._module)

    def _rewriter_for(self, source: bytes, module: Module) -> "Rewriter":
        from torchfix.rewriting.transformer import Rewriter

        path, settings, project, _ = self._context
        return Rewriter(source, module, settings.line_length or project.line_length(path.parent))

    def rewrite(self, chosen: Sequence[_Candidate]) -> bytes:
        edits = [edit for c in chosen for edit in c.edits if not isinstance(edit, InsertInFile)]
        source = self._rewriter.rewrite(edits)
        # Only now, since one rule may need the import that another stopped using.
        if any(isinstance(edit, RemoveStatement | RemoveItem | Replace) for edit in edits):
            module = Module(parse(source))
            if orphans := orphaned_imports(self._module, module):
                return self._rewriter_for(source, module).rewrite(orphans)
        return source

    def approved(self, approve: Approve) -> list[_Candidate]:
        chosen: list[_Candidate] = []
        before = self.source
        for candidate in self.fixable:
            after = self.rewrite([*chosen, candidate])
            changes = [
                Change(self._context.path, before, after),
                *combine(_insertions([candidate])),
            ]
            if approve(candidate.finding, changes):
                chosen.append(candidate)
                before = after
        return chosen
