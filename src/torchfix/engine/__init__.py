"""Bytes and a context in; findings and new bytes out. Nothing here prints or writes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from torchfix.api.rules import STALE_NOQA, Codemod, Context
from torchfix.engine.passes import Approve, Observer, Pass
from torchfix.engine.python import PythonPass
from torchfix.engine.signs import MAX_SWEPT_BYTES, Signs, is_python
from torchfix.engine.text import TextPass, read_as
from torchfix.formats.requirements_files import OF_ANOTHER_FORMAT
from torchfix.formats.source_files import is_notebook, source_suffix
from torchfix.model.changes import Change
from torchfix.model.errors import SourceError, Templated
from torchfix.model.findings import Finding, Outcome

_Reader = Callable[[bytes, Context], Pass]


def check(source: bytes, context: Context, observer: Observer | None = None) -> Outcome:
    try:
        passes = [read(source, context) for read in _readers(source, context)]
        findings = _in_order(each.findings for each in passes)
    except Templated as reason:
        return Outcome(skipped=str(reason))
    observed = [seen for each in passes for seen in each.observe(observer)] if observer else []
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

    def opened(read: _Reader, text: bytes) -> Pass:
        found = read(text, context)
        found.withheld = withheld or {}
        return found

    steps: list[tuple[_Reader, Pass, Outcome]] = []
    new = source
    try:
        for read in _readers(source, context):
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
        for read in _readers(source, context):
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


def _readers(source: bytes, context: Context) -> list[_Reader]:
    readers = _for_rules(source, context)
    if b"TOR" in source and b"noqa" in source.lower():
        if any(rule.name == STALE_NOQA for rule in context.rules()):
            from torchfix.engine.stale import StalePass

            of_code = [PythonPass] if is_notebook(context.path) else readers
            return [*readers, partial(StalePass, of_code)]
    return readers


def _for_rules(source: bytes, context: Context) -> list[_Reader]:
    readers, path = _parsing(source, context), context.path
    signs = Signs(context.known_rules)
    fits = len(source) <= MAX_SWEPT_BYTES or PythonPass not in readers
    is_swept = fits and signs.are_in(source, context.settings) and signs.cover(str(path))
    is_named_so = source_suffix(path, source) == ".py" or (context.from_stdin and not path.suffix)
    is_in_doubt = is_swept or path.name.endswith(OF_ANOTHER_FORMAT)
    if readers == [PythonPass] and is_in_doubt and not is_named_so:
        readers = readers if is_python(source, context.project.library.name) else []
    if not is_swept:
        return readers
    from torchfix.engine.sweep import SweepPass

    return [*readers, SweepPass]


def _parsing(source: bytes, context: Context) -> list[_Reader]:
    path = context.path
    if is_notebook(path):
        from torchfix.engine.notebook import NotebookPass

        return [NotebookPass]
    readers: list[_Reader] = [PythonPass]
    if read_as(source, context):
        if source_suffix(path, source) != ".py":
            return [TextPass]
        readers.append(TextPass)
    if codemods := [r for r in context.rules() if isinstance(r, Codemod) and r.reads(path)]:
        from torchfix.engine.codemod import CodemodPass

        readers[:0] = (partial(CodemodPass, codemod) for codemod in codemods)
    return readers


def _in_order(groups: Iterable[Iterable[Finding]]) -> list[Finding]:
    return sorted((finding for group in groups for finding in group), key=Finding.order)


def _left_out(passes: Iterable[Pass]) -> str | None:
    return _joined(part for each in passes for part in getattr(each, "left_out", ()))


def _joined(problems: Iterable[str | None]) -> str | None:
    return "; ".join(filter(None, problems)) or None
