"""A page, such as a plan, as text and as Markdown."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from torchfix.api.plans import Status
from torchfix.output.markdown import code, escape, prose
from torchfix.output.plain import Stream, printable

_WIDTH = 100
_INDENT = "   "
_STYLES = {
    "title": "bold",
    "heading": "bold underline",
    "note": "yellow",
    "command": "cyan",
    "to do": "bold red",
    "verify": "bold",
    "unknown": "bold yellow",
    "none found": "dim",
}


class Line(NamedTuple):
    kind: Literal["title", "heading", "step", "paragraph", "detail", "note", "place", "command"]
    text: str  # With `code spans`, except in a command.
    name: str = ""  # A path that goes before the text, and may hold any character.
    status: Status | None = None


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # Each begins with a path. Other cells may hold `code spans`.


Block = Line | Table


def print_text(blocks: Iterable[Block], out: Stream) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDTH) if out.file.isatty() else _WIDTH
    for block in blocks:
        style = "" if isinstance(block, Table) else _STYLES.get(block.status or block.kind, "")
        for line in _text_table(block) if isinstance(block, Table) else _text(block, width):
            out.line(line, style)


def _text(line: Line, width: int) -> list[str]:
    match line.kind:
        case "title":
            return [line.text]
        case "heading":
            return ["", f"{line.name} {line.text.replace('`', '')}"]
        case "step":
            return [f"{line.text}: {line.status}"]
        case "paragraph":
            return ["", *_wrap(line.text, width, "")]
        case "place":
            return [f"{_INDENT}- {line.name}{': ' if line.name else ''}{line.text}"]
        case "command":
            return [f"{_INDENT}$ {line.text}"]
        case _:
            return _wrap(line.text, width, _INDENT)


def _wrap(text: str, width: int, indent: str) -> list[str]:
    """A code span stays on one line, so that it can be copied."""
    joined = re.sub(r"`[^`]*`", lambda span: span[0].replace(" ", "\0"), printable(text))
    lines = textwrap.wrap(
        joined, max(width - len(indent), 20), break_long_words=False, break_on_hyphens=False
    )
    return [indent + line.replace("\0", " ") for line in lines]


def _text_table(table: Table) -> Iterator[str]:
    plain = [[name, *(cell.replace("`", "") for cell in cells)] for name, *cells in table.rows]
    rows = [list(map(printable, row)) for row in (table.header, *plain)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def markdown(blocks: Iterable[Block]) -> str:
    parts, previous = [], ""
    for block in blocks:
        kind = "table" if isinstance(block, Table) else block.kind
        parts.append("\n" if kind == previous == "place" else "\n\n")
        parts.append(_markdown_table(block) if isinstance(block, Table) else _markdown(block))
        previous = kind
    return "".join(parts[1:]) + "\n"


def _markdown(line: Line) -> str:
    match line.kind:
        case "title":
            return f"# {escape(line.text)}"
        case "heading":
            return f"## {code(line.name)} {prose(line.text)}"
        case "step":
            return f"### {line.text}: {line.status}"
        case "note":
            return f"> {prose(line.text)}"
        case "place":
            return f"- {code(line.name) + ': ' if line.name else ''}{prose(line.text)}"
        case "command":
            return f"```sh\n{printable(line.text)}\n```"  # One line cannot close the fence.
        case _:
            return prose(line.text)


def _markdown_table(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header)]
    rows += [
        [code(name), *(prose(c) if "`" in c else c for c in cells)] for name, *cells in table.rows
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
