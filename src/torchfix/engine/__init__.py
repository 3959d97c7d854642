"""Bytes and a context in; findings and new bytes out. Nothing here prints or writes."""

from collections.abc import Iterable, Mapping

from torchfix.api.rules import Context
from torchfix.engine.passes import Approve, Observer, Pass, Reader
from torchfix.engine.readers import readers_of
from torchfix.model.changes import Change
from torchfix.model.errors import SourceError, Templated
from torchfix.model.findings import Finding, Outcome


def check(source: bytes, context: Context, observer: Observer | None = None) -> Outcome:
    try:
        passes = [read(source, context) for read in readers_of(source, context)]
        findings = _in_order(each.findings for each in passes)
    except Templated as reason:
        return Outcome(skipped=str(reason))
    observed = [seen for each in passes for seen in each.observe(observer)] if observer else None
    error = _joined(problem for each in passes for problem in each.problems)
    remarks = [remark for each in passes for remark in each.remarks]
    outcome = Outcome(findings, remaining=findings, error=error, observed=observed, remarks=remarks)
    return outcome._replace(skipped=_left_out(passes))


def fix(
    source: bytes,
    context: Context,
    approve: Approve | None = None,
    withheld: Mapping[str, str] | None = None,
) -> Outcome:
    """Where a file takes several passes, each works on what the one before it wrote.

    `withheld` names the sets of fixes to leave out, each with its reason.
    """

    def opened(read: Reader, text: bytes) -> Pass:
        found = read(text, context)
        found.withheld = withheld or {}
        return found

    steps: list[tuple[Reader, Pass, Outcome]] = []
    new = source
    try:
        for read in readers_of(source, context):
            current = opened(read, new)
            steps.append((read, current, outcome := current.fix(approve)))
            new = outcome.change.new if outcome.change else new
    except Templated as reason:
        return Outcome(skipped=str(reason))

    # Findings are placed in the original, and those that remain in the final text.
    findings, remaining = [], []
    for read, current, outcome in steps:
        wrote = outcome.change.new if outcome.change else current.source
        again = current.repeats and bool(outcome.fixed or not outcome.error)
        moved_before, moved_after = again and current.source != source, again and wrote != new
        findings.append(opened(read, source).findings if moved_before else outcome.findings)
        remaining.append(opened(read, new).findings if moved_after else outcome.remaining)
    fixed = [finding for *_, outcome in steps for finding in outcome.fixed]
    members = frozenset(m for *_, o in steps if o.change for m in o.change.members)
    return Outcome(
        findings=_in_order(findings),
        fixed=fixed,
        remaining=_in_order(remaining),
        change=Change(context.path, source, new, members) if fixed else None,
        insertions=[insertion for *_, outcome in steps for insertion in outcome.insertions],
        error=_joined(outcome.error for *_, outcome in steps),
        skipped=_left_out(current for _, current, _ in steps),
        needed_files=frozenset(path for *_, outcome in steps for path in outcome.needed_files),
        remarks=[remark for _, current, _ in steps for remark in current.remarks],
    )


def add_noqa(source: bytes, context: Context) -> Outcome:
    """What it suppresses counts as fixed."""
    before = check(source, context)
    if not before.findings:
        return before
    new = source
    try:
        for read in readers_of(source, context):
            current = read(new, context)
            new = current.with_noqa() if current.findings else new
    except SourceError as error:
        return before._replace(error=f"cannot add noqa: {error}")
    remaining = check(new, context).findings
    left = {(finding.cell, finding.line, finding.code) for finding in remaining}
    suppressed = [
        f.without_fix("") for f in before.findings if (f.cell, f.line, f.code) not in left
    ]
    change = Change(context.path, source, new) if new != source else None
    return before._replace(fixed=suppressed, remaining=remaining, change=change)


def _in_order(groups: Iterable[Iterable[Finding]]) -> list[Finding]:
    return sorted((finding for group in groups for finding in group), key=Finding.order)


def _left_out(passes: Iterable[Pass]) -> str | None:
    return _joined(part for each in passes for part in each.left_out)


def _joined(problems: Iterable[str | None]) -> str | None:
    return "; ".join(filter(None, problems)) or None
