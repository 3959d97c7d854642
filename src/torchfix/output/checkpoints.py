"""A table of checkpoints and their verdicts, and what there is to say of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from torchfix.output.plain import encodable
from torchfix.output.streams import open_stream

_COLOURS = {"loads": "green", "needs-allowlist": "yellow", "refused": "red"}
_STYLES = {"danger": "bold red", "caution": "yellow", "code": "cyan", "plain": ""}
_UNLIMITED_WIDTH = 10_000


class Row(NamedTuple):
    name: str
    format: str
    holds: Sequence[str]
    statuses: Mapping[str, str]  # By release.
    details: tuple[tuple[str, str], ...]  # Each line with its tone, a key of `_STYLES`.


def print_checkpoints(rows: Sequence[Row], file: TextIO) -> None:
    table = Table(Column("Checkpoint", overflow="fold"), "Format", "Holds", *rows[0].statuses)
    alike = defaultdict(list)  # The checkpoints of one training run share one explanation.
    for row in rows:
        is_dangerous = any(tone == "danger" for _, tone in row.details)
        table.add_row(
            Text(encodable(row.name, file.encoding)),
            row.format,
            Text(", ".join(row.holds) or "-", _STYLES["danger"] if is_dangerous else ""),
            *(Text(status.replace("-", " "), _COLOURS[status]) for status in row.statuses.values()),
        )
        if row.details:
            alike[row.details].append(row.name)
    Console(file=file, width=None if file.isatty() else _UNLIMITED_WIDTH).print(table)
    stream = open_stream(file)
    for details, names in alike.items():
        stream.line("")
        for name in names:
            stream.line(name, "bold")
        for text, tone in details:
            stream.line(f"  {text}".rstrip(), _STYLES[tone])
