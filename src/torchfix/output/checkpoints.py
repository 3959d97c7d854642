"""Inspections of checkpoints, as a table with details or as data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from torchfix.output.streams import encodable, open_stream
from torchfix_codemods.checkpoints import RELEASES, Inspection, Unreadable

if TYPE_CHECKING:
    from rich.table import Table

_COLOURS = {"loads": "green", "needs-allowlist": "yellow", "refused": "red"}
_UNLIMITED_WIDTH = 10_000


def inspection_record(name: str, result: Inspection | Unreadable) -> dict[str, Any]:
    if isinstance(result, Unreadable):
        return {"path": name, "error": str(result)}
    verdicts = {release: verdict._asdict() for release, verdict in result.verdicts.items()}
    return {"path": name, "error": None, **result._asdict(), "verdicts": verdicts}


def print_inspections(results: Sequence[tuple[str, Inspection]], file: TextIO) -> None:
    from rich.console import Console

    Console(file=file, width=None if file.isatty() else _UNLIMITED_WIDTH).print(
        _table(results, file.encoding)
    )
    stream = open_stream(file)
    # The checkpoints of one training run are alike, and share one explanation.
    alike = defaultdict(list)
    for name, inspection in results:
        if details := tuple(_details(inspection)):
            alike[details].append(name)
    for details, names in alike.items():
        stream.line("")
        for name in names:
            stream.line(name, "bold")
        for text, style in details:
            stream.line(f"  {text}".rstrip(), style)


def _table(results: Sequence[tuple[str, Inspection]], encoding: str) -> "Table":
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(Column("Checkpoint", overflow="fold"), "Format", "Holds", *RELEASES)
    for name, found in results:
        holds = [f"{kind} nested tensors" for kind in found.nested_tensors]
        holds += ["RUNS CODE"] * bool(found.runs_code)
        holds += [f"{len(found.unreviewed)} unreviewed"] * bool(found.unreviewed)
        statuses = (found.verdicts[release].status for release in RELEASES)
        table.add_row(
            Text(encodable(name, encoding)),
            found.format,
            Text(", ".join(holds) or "-", "bold red" if found.runs_code else ""),
            *(Text(status.replace("-", " "), _COLOURS[status]) for status in statuses),
        )
    return table


def _details(found: Inspection) -> Iterator[tuple[str, str]]:
    if found.runs_code:
        yield f"Runs code: {', '.join(found.runs_code)}", "bold red"
    if found.unreviewed:
        yield f"Unreviewed: {', '.join(found.unreviewed)}", "yellow"
    refusals = defaultdict(list)
    for release, verdict in found.verdicts.items():
        if verdict.reason:
            refusals[verdict.reason].append(release)
    for reason, releases in refusals.items():
        yield f"Refused by {', '.join(releases)}: {reason}.", ""
    for note in found.notes:
        yield f"Note: {note}.", ""
    if found.recipe:
        caution = "If you trust the unreviewed names, run" if found.unreviewed else "Run"
        yield f"{caution} this before the load:", ""
        yield from ((f"    {line}", "cyan") for line in found.recipe.splitlines())
