"""Carrying out the edits that add, move or remove whole statements."""

import ast
import re
import textwrap
from collections.abc import Sequence

from torchfix.model import edits
from torchfix.model.errors import SourceError
from torchfix.rewriting.directives import FOR_A_TOOL, on_own_lines
from torchfix.rewriting.from_imports import move_imports, wrapped
from torchfix.rewriting.source import Kind, Room, Statement, blank_and_comments
from torchfix.rewriting.style import Style
from torchfix.rewriting.tokens import Line, logical_lines

_ABOUT_NEXT_LINE = re.compile(r"disable-next|pyre-(fixme|ignore)|pyrefly: ?ignore|nosemgrep")


class StatementEditor:
    def __init__(self, style: Style, node: ast.stmt, room: Room) -> None:
        self._style = style
        self._node = node
        self._room = room

    def apply(
        self, requested: Sequence[edits.StatementEdit], statement: Statement
    ) -> list[Statement]:
        """What takes the place of `statement`, which is changed and may be among that."""
        imports = [self._new(e.code)[0] for e in requested if isinstance(e, edits.AddImport)]
        for each in imports:
            each.origin = "added"
        below: list[Statement] = []
        if statement.kind == "import":
            below, imports = imports, []
        is_removed = any(isinstance(edit, edits.RemoveStatement) for edit in requested)
        if moves := [edit for edit in requested if isinstance(edit, edits.MoveImport)]:
            moved = move_imports(statement, moves, self._style.import_order, self._room)
            below[:0] = moved[1:]
            is_removed |= not moved
        added = [
            line
            for edit in requested
            if isinstance(edit, edits.InsertAfter)
            for line in self._after(edit.code, is_removed or bool(moves))
        ]
        if is_removed:
            self._remove(statement, added[0] if added else None)
        for edit in requested:
            if isinstance(edit, edits.WrapInWith) and not is_removed:
                self._wrap(edit.code, statement)
        result = [statement]
        for edit in reversed(requested):
            if isinstance(edit, edits.InsertBefore):
                result[:0] = self._before(edit.code, result[0])
        if imports:
            imports[0].above = blank_and_comments(result[0].above)[0][:1]
            imports[0].is_seam = result[0].is_seam = True
        return [*imports, *result, *below, *added]

    def _new(self, code: str) -> list[Statement]:
        """In the file's quotes and indentation. Code that is only comments gives an empty one."""
        room, lines = self._room, self._style.requoted(code, self._node).split("\n")
        statements: list[Statement] = []
        done, is_definition = 0, False
        for span in logical_lines(lines):
            line = Line.of("\n".join(lines[span.start : span.stop]))
            indent = room.indent + room.unit * (len(line.indent) // 4)
            is_definition = is_definition if line.indent else line.defines
            kind: Kind = "import" if line.is_import else "definition" if is_definition else "other"
            above = self._comments(lines[done : span.start], indent)
            statement, done = Statement(line.moved_to(indent).text, above, kind), span.stop
            if line.is_import:
                statement.code = wrapped(statement.code, self._style.import_order, room)
                statement.origin = "moved" if line.indent else "kept"
            statements.append(statement)
        return statements or [Statement("", self._comments(lines, room.indent))]

    def _comments(self, lines: Sequence[str], indent: str) -> list[str]:
        """The lines above new code. A comment that is too long there is wrapped."""
        width = self._style.line_length - len(indent.expandtabs(4))
        wrapper = textwrap.TextWrapper(
            width, subsequent_indent="# ", break_long_words=False, break_on_hyphens=False
        )
        parts = []
        for text in map(str.strip, lines):
            parts += [text] if len(text) <= width or FOR_A_TOOL.search(text) else wrapper.wrap(text)
        return [part and indent + part for part in parts]

    def _remove(self, statement: Statement, successor: Statement | None) -> None:
        """What takes its place takes the comment beside it. Other comments stay where it was."""
        line = Line.of(statement.code)
        comments = line.comments
        if statement.was and line.beside and successor and Line.of(successor.code).takes_comment:
            successor.code += line.beside
            successor.was = statement.was
            comments.pop()
        left = on_own_lines(comments, self._room.indent)
        statement.is_seam |= statement.kind == "import" and bool(left)
        statement.code, statement.kind, statement.above = "", "other", statement.above + left

    def _wrap(self, code: str, statement: Statement) -> None:
        if not statement.was:
            raise SourceError(f"the block on line {self._node.lineno} cannot go under a `with`")
        # Its semicolon goes, since a notebook shows nothing of a block.
        line = Line([token for token in Line.of(statement.code).tokens if token.text != ";"])
        indent = line.indent + self._room.unit
        statement.code, statement.kind = line.moved_to(indent).text, "other"
        header = f"{line.indent}with {self._style.requoted(code, self._node)}:"
        headers = statement.header, self._style.reflow.laid_out(header)
        statement.header = "\n".join(filter(None, headers))
        if statement.above and _ABOUT_NEXT_LINE.search(statement.above[-1]):
            statement.header += f"\n{indent}{statement.above.pop().lstrip()}"

    def _before(self, code: str, statement: Statement) -> list[Statement]:
        first, *_ = new = self._new(code)
        if not first.code:
            statement.above += first.above
            return []
        blank, below = blank_and_comments(statement.above)
        apart = self._apart(new)
        if "definition" in (statement.kind, first.kind):  # Those lines were for a definition.
            blank = blank[:1]
        else:
            statement.above = apart + below
        first.above[:0] = blank or apart
        first.is_seam = statement.is_seam = True
        return new

    def _after(self, code: str, replaces: bool) -> list[Statement]:
        first, *_ = new = self._new(code)
        if replaces:
            for each in new:
                each.origin = "moved" if each.kind == "import" else "kept"
            return new
        apart = self._apart(new)
        first.above[:0] = [] if code.startswith("\n") else apart
        first.is_seam = True
        return [*new, Statement("", apart, is_seam=True)]

    def _apart(self, new: Sequence[Statement]) -> list[str]:
        """At the top of a file, blank lines set off a statement that takes more than a line."""
        limit = self._style.line_length
        is_long = any("\n" in s.code or s.code[:1].isspace() or len(s.code) > limit for s in new)
        return [""] if is_long and not self._room.indent else []
