"""Carrying out the edits that add, move or remove whole statements."""

import re
import textwrap
from collections.abc import Sequence
from itertools import dropwhile

import libcst as cst

from torchfix.model import edits
from torchfix.rewriting.blocks import (
    Gap,
    NewWith,
    is_definition,
    settle,
)
from torchfix.rewriting.directives import FOR_A_TOOL
from torchfix.rewriting.from_imports import AddedImport, NewImport, move_imports, wrapped
from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.import_runs import is_import
from torchfix.rewriting.layout import (
    BLANK,
    SEAM,
    Room,
    Statement,
    blank_and_comments,
    code_of,
    comments_in,
    on_own_lines,
    without_seams,
)
from torchfix.rewriting.style import Requote

_ABOUT_NEXT_LINE = re.compile(r"disable-next|pyre-(fixme|ignore)|pyrefly: ?ignore|nosemgrep")


class StatementEditor:
    def __init__(self, quote: str, order: ImportOrder, room: Room) -> None:
        self._quote = quote
        self._order = order
        self._room = room

    def apply(
        self, requested: Sequence[edits.StatementEdit], statement: Statement
    ) -> list[Statement]:
        below: list[Statement] = []
        imports = [self._parse(e.code).body[0] for e in requested if type(e) is edits.AddImport]
        imports = [AddedImport(cst.ensure_type(i, cst.SimpleStatementLine).body) for i in imports]
        if is_import(statement):
            below, imports = [*imports], []
        is_removed = any(isinstance(edit, edits.RemoveStatement) for edit in requested)
        if moves := [edit for edit in requested if isinstance(edit, edits.MoveImport)]:
            line = cst.ensure_type(statement, cst.SimpleStatementLine)
            lines = move_imports(line, moves, self._order, self._room)
            statement = lines[0] if lines else statement
            below[:0] = lines[1:]
            is_removed |= not lines
        added = [
            line
            for edit in requested
            if isinstance(edit, edits.InsertAfter)
            for line in self._after(edit.code, is_removed or bool(moves))
        ]
        if is_removed:
            if added:
                statement, added[0] = _passing_comment(statement, added[0])
            statement = _gap_for(statement)
        dropped = (edit.position for edit in requested if isinstance(edit, edits.RemoveDecorator))
        for position in sorted(dropped, reverse=True):
            statement = _without_decorator(statement, position)
        for edit in requested:
            if isinstance(edit, edits.WrapInWith):
                statement = self._wrap(edit.code, statement)
        result = [statement]
        for edit in reversed(requested):
            if isinstance(edit, edits.InsertBefore):
                result[:1] = self._before(edit.code, result[0])
        if imports:
            blank, _ = blank_and_comments(without_seams(result[0].leading_lines))
            imports[0] = imports[0].with_changes(leading_lines=[SEAM, *blank[:1]])
            result[0] = result[0].with_changes(leading_lines=[SEAM, *result[0].leading_lines])
        return [*imports, *result, *below, *added]

    def _parse(self, code: str) -> cst.Module:
        parsed = cst.parse_module(code + "\n").visit(Requote(self._quote))
        body = [wrapped(statement, self._order, self._room) for statement in parsed.body]
        return parsed.with_changes(body=body).visit(_NewBlocks(self._order, self._room))

    def _wrap(self, code: str, statement: Statement) -> Statement:
        above = list(statement.leading_lines)
        moved = []
        if above and above[-1].comment and _ABOUT_NEXT_LINE.search(above[-1].comment.value):
            moved.append(above.pop())
        header = cst.parse_expression(code).visit(Requote(self._quote))
        assert isinstance(header, cst.BaseExpression)
        statement = statement.with_changes(leading_lines=moved)
        if isinstance(statement, cst.SimpleStatementLine):  # A notebook shows nothing of a block.
            small = statement.body[0].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
            statement = statement.with_changes(body=[small])
        body = cst.IndentedBlock([statement], indent=self._room.unit)
        return NewWith([cst.WithItem(header)], body, leading_lines=above)

    def _before(self, code: str, statement: Statement) -> list[Statement]:
        parsed = self._parse(code)
        if not parsed.body:
            above = [*statement.leading_lines, *self._heading(parsed)]
            return [statement.with_changes(leading_lines=above)]
        first, *others = parsed.body
        blank, below = blank_and_comments(without_seams(statement.leading_lines))
        apart = self._apart(parsed)
        if is_definition(statement) or is_definition(first):  # Those lines were for a definition.
            blank, below = blank[:1], [*blank, *below]
        else:
            below[:0] = apart
        first = first.with_changes(leading_lines=[SEAM, *(blank or apart), *self._heading(parsed)])
        return [first, *others, statement.with_changes(leading_lines=[SEAM, *below])]

    def _after(self, code: str, replaces: bool) -> list[Statement]:
        parsed = self._parse(code)
        if replaces:
            first = [line.with_changes(leading_lines=parsed.header) for line in parsed.body[:1]]
            return [NewImport.of(s) if is_import(s) else s for s in [*first, *parsed.body[1:]]]
        apart = self._apart(parsed)
        above = [SEAM, *([] if code.startswith("\n") else apart), *self._heading(parsed)]
        first = [line.with_changes(leading_lines=above) for line in parsed.body[:1]]
        end = cst.SimpleStatementLine([Gap()], [SEAM, *apart] if first else above)
        return [*first, *parsed.body[1:], end]

    def _heading(self, new: cst.Module) -> list[cst.EmptyLine]:
        """The lines above new code. A comment that is too long there is wrapped."""
        width = self._order.line_length - len(self._room.indent.expandtabs(4))
        lines = []
        for line in [*new.header, *(() if new.body else new.footer)]:
            text = line.comment.value if line.comment else ""
            if len(text) <= width or FOR_A_TOOL.search(text):
                lines.append(line)
                continue
            parts = textwrap.wrap(
                text, width, subsequent_indent="# ", break_long_words=False, break_on_hyphens=False
            )
            lines += [cst.EmptyLine(comment=cst.Comment(part)) for part in parts]
        return lines

    def _apart(self, new: cst.Module) -> list[cst.EmptyLine]:
        """At the top of a file, blank lines set off a statement that takes more than a line."""
        codes = (code_of(line.with_changes(leading_lines=[])).strip() for line in new.body)
        is_long = any("\n" in code or len(code) > self._order.line_length for code in codes)
        return [BLANK] if is_long and not self._room.indent else []


class _NewBlocks(cst.CSTTransformer):
    """Gives the blocks in new code the file's indentation and order of imports."""

    def __init__(self, order: ImportOrder, room: Room) -> None:
        super().__init__()
        self._order = order
        self._room = room

    def leave_EmptyLine(
        self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine
    ) -> cst.EmptyLine:
        return updated_node if updated_node.comment else BLANK

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.BaseSuite:
        body = [NewImport.of(line) if is_import(line) else line for line in updated_node.body]
        block = updated_node.with_changes(body=body, indent=self._room.unit)
        return settle(
            block,
            None,
            self._order,
            self._room._replace(indent=self._room.indent + self._room.unit),
        )


def split_line(
    body: Sequence[cst.BaseSmallStatement],
    leading: Sequence[cst.EmptyLine],
    trailing: cst.TrailingWhitespace,
) -> list[cst.SimpleStatementLine]:
    """One line for each statement of `a; b`, so that an edit moves only its own."""
    lines = [
        cst.SimpleStatementLine([small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)])
        for small in body
    ]
    lines[0] = lines[0].with_changes(leading_lines=leading)
    lines[-1] = lines[-1].with_changes(body=body[-1:], trailing_whitespace=trailing)
    return lines


def _passing_comment(old: Statement, new: Statement) -> tuple[Statement, Statement]:
    """What takes a statement's place takes the comment beside it."""
    if isinstance(old, cst.SimpleStatementLine) and isinstance(new, cst.SimpleStatementLine):
        if old.trailing_whitespace.comment and not new.trailing_whitespace.comment:
            new = new.with_changes(trailing_whitespace=old.trailing_whitespace)
            return old.with_changes(trailing_whitespace=cst.TrailingWhitespace()), new
    return old, new


def _gap_for(statement: Statement) -> cst.SimpleStatementLine:
    lines = _left_behind(statement)
    leaves_comments = is_import(statement) and len(lines) > len(statement.leading_lines)
    return cst.SimpleStatementLine([Gap()], [*([SEAM] if leaves_comments else []), *lines])


def _left_behind(node: Statement | cst.Decorator) -> list[cst.EmptyLine]:
    """The lines above it, and a line for each comment in it."""
    return [*node.leading_lines, *on_own_lines(comments_in(node.with_changes(leading_lines=[])))]


def _without_decorator(statement: Statement, position: int) -> Statement:
    assert isinstance(statement, cst.FunctionDef | cst.ClassDef)
    decorators, below = list(statement.decorators), list(statement.lines_after_decorators)
    lines = _left_behind(decorators.pop(position))
    if position < len(decorators):
        above = [*lines, *decorators[position].leading_lines]
        decorators[position] = decorators[position].with_changes(leading_lines=above)
    else:
        below[:0] = lines
    if not decorators:  # Blank lines that stood below the last one would widen the gap above.
        below = list(dropwhile(lambda line: not line.comment, below))
    return statement.with_changes(decorators=decorators, lines_after_decorators=below)
