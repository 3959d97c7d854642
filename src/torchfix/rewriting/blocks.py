"""The lines of a block whose statements were edited: its gaps, its imports and its blank lines."""

from collections.abc import Iterable

from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.import_runs import with_imports_placed
from torchfix.rewriting.source import Room, Statement, blank_and_comments


def settled(
    statements: Iterable[Statement], is_tight: bool, order: ImportOrder, room: Room
) -> list[str]:
    """`is_tight` says that no line stood above its first statement."""
    body: list[Statement] = []
    carried: list[str] = []  # The lines above statements that are gone.
    is_seam = False
    for statement in statements:
        is_seam |= statement.is_seam
        blank, _ = blank_and_comments(statement.above)
        above = [*_without_last_blanks(carried, len(blank)), *statement.above]
        if not statement.code:
            carried = above
            continue
        if not body and is_tight:
            _, above = blank_and_comments(above)
        if is_seam and body:
            if body[-1].kind == "import" and above and above[0].strip():
                above.insert(0, "")
            wanted = _blank_lines_between(body[-1], statement, order, room)
            above[:0] = [""] * (wanted - sum(not line.strip() for line in above))
        statement.above, carried, is_seam = above, [], False
        body.append(statement)
    footer = _without_last_blanks(carried, len(carried))
    if not body:
        _, comments = blank_and_comments(footer)
        return [*comments, f"{room.indent}pass"] if room.indent else comments
    lines, header = [], ""
    for statement in with_imports_placed(body, order, room):
        lines += statement.above
        if statement.header and (statement.above or statement.header != header):
            lines.append(statement.header)
        lines.append(statement.code)
        header = statement.header
    return lines + footer


def _without_last_blanks(lines: list[str], most: int) -> list[str]:
    blank, _ = blank_and_comments(lines[::-1])
    return lines[: len(lines) - min(most, len(blank))]


def _blank_lines_between(above: Statement, below: Statement, order: ImportOrder, room: Room) -> int:
    """The fewest that black, isort and flake8 accept."""
    if "definition" in (above.kind, below.kind):
        return 1 if room.indent else 2
    if above.kind == "import" and below.kind != "import":
        return 1 if room.indent else order.settings.lines_after
    return 0
