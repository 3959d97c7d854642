"""A plan as text, as Markdown and as data."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from torchfix.api.plans import Place, Plan
from torchfix.model.credentials import masked_data
from torchfix.output.markdown import code, escape, prose
from torchfix.output.plain import Stream, printable
from torchfix.output.plan_page import Block, Line, Table
from torchfix.output.reporter import display_name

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
            return (
                f"- {code(line.name)}: {prose(line.text)}" if line.name else f"- {prose(line.text)}"
            )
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


def plan_record(plan: Plan) -> dict[str, Any]:
    sub_projects = [
        {
            "path": display_name(own.directory),
            "target": own.target,
            "start": own.start,
            "start_reason": own.start_reason,
            "owners": own.owners,
            "held_back": [{"kind": kind} | _record(place) for kind, place in own.held_back],
            "torch": [_location(place) | {"requirement": place.text} for place in own.declared],
            "unread": [{"filename": display_name(p.path), "reason": p.text} for p in own.unread],
            "steps": [
                {"number": number, **step._asdict(), "places": list(map(_record, step.places))}
                for number, step in enumerate(own.steps, 1)
            ],
        }
        for own in plan.sub_projects
    ]
    record = {"notes": plan.notes, "codeowners": plan.codeowners, "sub_projects": sub_projects}
    return dict(masked_data(record))


def _location(place: Place) -> dict[str, Any]:
    return {"filename": display_name(place.path), "row": place.line}


def _record(place: Place) -> dict[str, Any]:
    finding = place.finding
    return _location(place) | {
        "cell": place.cell,
        "message": place.text,
        "needs_work": place.needs_work,
        "code": finding and finding.code,
        "fixable": bool(finding and finding.fixable),
        "safety": finding and finding.safety,
        "no_fix_reason": finding and finding.reason,
        "owners": place.owners,
    }
