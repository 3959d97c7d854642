"""Rebuilding a block whose statements were edited: its gaps, its imports and its blank lines."""

from itertools import dropwhile
from typing import TypeVar

import libcst as cst

from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.import_runs import is_import, with_imports_placed
from torchfix.rewriting.layout import BLANK, Room, Statement, blank_and_comments, without_seams

_Block = TypeVar("_Block", cst.IndentedBlock, cst.Module)


class Gap(cst.Pass):
    """Holds the place, and the comments, of a removed statement until its block is rebuilt."""


class NewWith(cst.With):
    """A block of ours, which a neighbour with the same header may share."""


def is_definition(statement: cst.CSTNode) -> bool:
    return isinstance(statement, cst.FunctionDef | cst.ClassDef)


def settle(block: _Block, first_was: cst.CSTNode | None, order: ImportOrder, room: Room) -> _Block:
    """Close the gaps, sort in new imports, and let adjacent new `with` blocks share one header."""
    body: list[Statement] = []
    carried: list[cst.EmptyLine] = []
    is_seam = False
    for statement in block.body:
        assert isinstance(statement, Statement)
        above: list[cst.EmptyLine] = without_seams(statement.leading_lines)
        is_seam |= len(above) < len(statement.leading_lines)
        if carried and above and not carried[-1].comment and not above[0].comment:
            carried = _without_last_blanks(carried, len(blank_and_comments(above)[0]))
        above = [*carried, *above]
        if isinstance(statement, cst.SimpleStatementLine) and isinstance(statement.body[0], Gap):
            carried = above
            continue
        if not body and statement is not first_was and getattr(first_was, "leading_lines", 0) == ():
            above = list(dropwhile(lambda line: not line.comment, above))
        if is_seam and body:
            if is_import(body[-1]) and above and above[0].comment:
                above.insert(0, BLANK)
            wanted = _blank_lines_between(body[-1], statement, order, room)
            above[:0] = [BLANK] * (wanted - sum(not line.comment for line in above))
        carried, is_seam = [], False
        if above != list(statement.leading_lines):
            statement = statement.with_changes(leading_lines=above)
        if body and (merged := _merged(body[-1], statement)):
            body[-1] = merged
        else:
            body.append(statement)
    footer = [*_without_last_blanks(carried, len(carried)), *block.footer]
    if not body:
        footer = list(dropwhile(lambda line: not line.comment, footer))
        if isinstance(block, cst.IndentedBlock):
            body, footer = [cst.SimpleStatementLine([cst.Pass()], footer)], []
    return block.with_changes(body=with_imports_placed(body, order, room), footer=footer)


def _without_last_blanks(lines: list[cst.EmptyLine], most: int) -> list[cst.EmptyLine]:
    blank, _ = blank_and_comments(lines[::-1])
    return lines[: len(lines) - min(most, len(blank))]


def _blank_lines_between(above: Statement, below: Statement, order: ImportOrder, room: Room) -> int:
    """The fewest that black, isort and flake8 accept."""
    if is_definition(above) or is_definition(below):
        return 1 if room.indent else 2
    if is_import(above) and not is_import(below):
        return 1 if room.indent else order.settings.lines_after
    return 0


def _merged(first: Statement, second: Statement) -> Statement | None:
    if not (isinstance(first, NewWith) and isinstance(second, NewWith)):
        return None
    if second.leading_lines or not first.items[0].deep_equals(second.items[0]):
        return None
    return first.with_changes(
        body=first.body.with_changes(body=[*first.body.body, *second.body.body])
    )
