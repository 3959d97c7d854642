"""From a rule's reports to findings, and to the fixes that this run may make."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torchfix.analysis.fingerprints import fingerprint
from torchfix.api.rules import AnyRule, Context, Rule
from torchfix.formats.disk import resolved
from torchfix.formats.text_file import TextFile
from torchfix.model.credentials import masked
from torchfix.model.edits import InsertInFile, Span
from torchfix.model.findings import Finding, without_credentials
from torchfix.model.reports import Fix, NoFix, Remark, Report
from torchfix.model.sets import connected
from torchfix.model.severities import is_at_least
from torchfix.model.versions import Declaration
from torchfix.project.foreign import is_foreign


class Extent(NamedTuple):
    """Counted as in `Finding`."""

    line: int
    column: int
    end_line: int
    end_column: int
    excerpt: str
    cell: int | None = None
    line_in_json: int | None = None

    @classmethod
    def in_text(cls, file: TextFile, span: Span) -> "Extent":
        first, last = map(file.position, span)
        return cls(*first, *last, file.lines[first[0] - 1])

    def on_first_line(self) -> str:
        last = self.end_column - 1 if self.end_line == self.line else None
        return masked(self.excerpt, keep_columns=True)[self.column - 1 : last]


Reported = tuple[AnyRule, Report, Extent]


class Candidate(NamedTuple):
    finding: Finding
    fix: Fix = Fix(())


def candidates(
    reported: Iterable[Reported], context: Context, withheld: Mapping[str, str]
) -> list[Candidate]:
    """In the order of the file. `withheld` says why the set of each name cannot be made whole."""
    kept: list[Candidate] = []
    last_resorts: list[Candidate] = []
    for rule, report, extent in reported:
        if candidate := _candidate(rule, report, extent, context, withheld):
            is_last_resort = isinstance(rule, Rule) and rule.is_last_resort
            (last_resorts if is_last_resort else kept).append(candidate)
    # Of several on one line, one with a fix stays, or else one that names its release.
    for new in sorted(last_resorts, key=lambda each: (not each.fix.edits, not each.finding.since)):
        if not any(_covers(each.finding, new.finding) for each in kept):
            kept.append(new)
    return [
        Candidate(without_credentials(finding), fix)
        for finding, fix in in_order(c for each in in_sets(in_order(kept)) for c in _as_one(each))
    ]


def in_order(unordered: Iterable[Candidate]) -> list[Candidate]:
    return sorted(unordered, key=lambda candidate: candidate.finding.order())


def in_sets(some: Sequence[Candidate]) -> Iterator[list[Candidate]]:
    """Those that are made together. Most are alone."""
    for indices in connected(range(len(some)), lambda i: [t.name for t in some[i].fix.together]):
        yield [some[index] for index in indices]


def _covers(one: Finding, other: Finding) -> bool:
    overlaps = one.line <= other.end_line and other.line <= one.end_line
    return overlaps and is_at_least(one.severity, other.severity)


def _as_one(together: Sequence[Candidate]) -> Iterator[Candidate]:
    """A set is as fixable and as safe as the least of its fixes."""
    held = next((finding for finding, _ in together if not finding.safety), None)
    unsafe = next((finding for finding, _ in together if finding.safety == "unsafe"), None)
    for finding, fix in together:
        if held and finding.safety:
            finding = finding.without_fix(held.reason or "")
        elif unsafe and finding.safety == "safe":
            note = finding.note or f"it is made together with the fix on line {unsafe.line}"
            finding = finding._replace(safety="unsafe", fixable=unsafe.fixable, note=note)
        yield Candidate(finding, fix)


def _candidate(
    rule: AnyRule, report: Report, extent: Extent, context: Context, withheld: Mapping[str, str]
) -> Candidate | None:
    if isinstance(fix := report.fix, Remark):
        return None
    since = report.since or getattr(rule, "since", None)
    severity = "warns" if rule.advice else report.severity or rule.severity
    if severity == "changes-results" and since and context.runs_before(since) is False:
        if context.settings.start:  # By the user's word, the results have changed already.
            return None
        severity = "warns"  # The pin may have been raised unchecked, so the finding stays.
        if isinstance(fix, Fix) and fix.safe:
            note = f"the project runs on {since} or later, so its results would change"
            fix = fix._replace(safe=False, note=note)
    finding = Finding(
        code=rule.code,
        name=rule.name,
        message=report.message,
        severity=severity,
        since=since,
        fingerprint=fingerprint(report.node, extent.on_first_line()),
        **extent._asdict(),
    )
    if isinstance(fix, NoFix):
        return Candidate(finding.without_fix(fix.reason))
    finding, fix = _for_release_in_use(finding, fix, context)
    if reason := next(_objections(fix, context, withheld), None):
        return Candidate(finding.without_fix(reason), Fix((), together=fix.together))
    finding = finding._replace(
        safety="safe" if fix.safe else "unsafe",
        fixable=fix.safe or context.settings.makes_unsafe_fixes(rule.name),
        note=fix.note,
        warning=fix.warning,
        needs_torch=fix.needs_torch,
    )
    return Candidate(finding, fix)


def _for_release_in_use(finding: Finding, fix: Fix, context: Context) -> Candidate:
    """A fix is unsafe while its file may run on a release that lacks what it writes."""
    if not (needed := fix.needs_torch) or not (older := context.today.before(needed)):
        return Candidate(finding, fix)
    find, raising = context.project.library.raised_by, []
    for each in older:
        if not (together := find and find(context, each)):
            why = f"it needs torch {needed}, so raise {_named(each)} with it"
            note = "; ".join(filter(None, (why, fix.note)))
            return Candidate(finding._replace(held_back=why), fix._replace(safe=False, note=note))
        raising.append(together)
    if fix.safe and not context.settings.unsafe_fixes:  # It is made only on that ground.
        fix = fix._replace(together=[*fix.together, *raising])
    caveat = (
        f"The {finding.code} fix needs torch {needed}, so it must not go in before "
        f"{_named(older[0])} is raised."
    )
    return Candidate(finding._replace(caveat=caveat), fix)


def _named(declared: Declaration) -> str:
    return f"the {declared.kind} in {declared.place}" if declared.path else f"`{declared.place}`"


def _objections(fix: Fix, context: Context, withheld: Mapping[str, str]) -> Iterator[str]:
    needed, minimum = fix.needs_torch, context.settings.min_torch
    if needed and not context.targets(needed):
        yield f"the fix needs torch {needed}, which is later than the target"
    if needed and minimum and context.support_before(needed):
        yield (
            f"the fix needs torch {needed} and min-torch is {minimum}; "
            "raise that, or make the edit behind a version check"
        )
    yield from (withheld[together.name] for together in fix.together if together.name in withheld)
    for edit in fix.edits:
        if isinstance(edit, InsertInFile) and (why := _out_of_bounds(edit.path, context)):
            label = context.project.label(edit.path)
            yield f"the fix also edits {label}, which {why}; edit both by hand"


def _out_of_bounds(path: Path, context: Context) -> str | None:
    root = context.project.root
    if context.settings.excludes(path, root):
        return "is excluded"
    if is_foreign(path, root, Path(os.path.commonpath([path, context.path]))):
        return "is generated or vendored"
    return None if resolved(path).is_relative_to(root) else "links outside the project"
