"""One run of the user's tests under a trace, and which of the changed lines it ran."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from torchfix.formats.source_files import source_suffix
from torchfix.formats.trace import read_trace, start_trace
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.traces import Event
from torchfix.run.changed_lines import Changed, changed_code
from torchfix.run.commands import run_in_shell
from torchfix.run.traces import placed
from torchfix.run.workers import read_source
from torchfix.upgrading.result import TestRun


class Probe(Protocol):
    """What records a run of the library."""

    KINDS: dict[str, dict[str, Any]]

    def variables(self, out: Path, root: Path, lines: Path) -> dict[str, str]: ...
    def lines_to_follow(self, lines: dict[str, list[int]]) -> bytes: ...
    def gap_in(self, events: Sequence[Event]) -> str | None: ...


def run_tests(
    command: str,
    variables: Mapping[str, str],
    number: int,
    originals: Mapping[Path, bytes],
    root: Path,
    probe: Probe,
) -> TestRun:
    """`originals` holds each changed file as it was before the upgrade."""
    changed, unseen = _changes(originals, root)
    names = {path: path.relative_to(root).as_posix() for path in changed}
    followed = {names[p]: [n for each in of for n in each.shown_by] for p, of in changed.items()}
    with tempfile.TemporaryDirectory(prefix="torchfix-") as scratch:
        out, listed = Path(scratch, "trace"), Path(scratch, "lines")
        listed.write_bytes(probe.lines_to_follow(followed))
        try:
            start_trace(out)
            status = run_in_shell(command, {**variables, **probe.variables(out, root, listed)})
            events = placed(read_trace(out, probe.KINDS), root)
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
    return TestRun(command, status, number, versions, events, None if is_unknown else unrun, unseen)


def _changes(
    originals: Mapping[Path, bytes], root: Path
) -> tuple[dict[Path, list[Changed]], dict[Path, list[int]]]:
    """The changed code of each file, and the changed files that no trace can follow."""
    changed, unseen = {}, dict[Path, list[int]]()
    for path, old in originals.items():
        if not (path.is_file() and path.is_relative_to(root)):
            continue
        if (suffix := source_suffix(path)) == ".ipynb":
            unseen[path] = []
        elif suffix == ".py":
            try:
                changed[path] = changed_code(old, read_source(path))
            except SourceError:
                unseen[path] = []
    return changed, unseen
