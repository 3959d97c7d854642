"""Applies edits to a file. LibCST sees only the logical lines whose expressions change."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from torchfix.analysis.module import Module
from torchfix.analysis.tree import Function, end, start
from torchfix.api.rules import Context
from torchfix.model.edits import ExpressionEdit, RemoveDecorator, SourceEdit, StatementEdit
from torchfix.model.errors import SourceError
from torchfix.rewriting.blocks import settled
from torchfix.rewriting.directives import on_own_lines
from torchfix.rewriting.source import Kind, Room, Source, Statement, blank_and_comments
from torchfix.rewriting.statements import StatementEditor
from torchfix.rewriting.style import Style
from torchfix.rewriting.tokens import Line, indentation


def rewriter(
    module: Module, readable: str, context: Context
) -> Callable[[Iterable[SourceEdit]], str]:
    """Gives the file's text after any choice of edits, with a line end after every line."""
    style = Style(Source(module, readable), context)
    return lambda edits: _Rewrite(style, edits).text()


class _Rewrite:
    def __init__(self, style: Style, edits: Iterable[SourceEdit]) -> None:
        self._style = style
        self._source = source = style.source
        self._tree = source.module.tree
        # What now stands for each line: itself, nothing, or all of a part that starts there.
        self._written = [f"{line}\n" for line in source.module.text.removesuffix("\n").split("\n")]
        self._in_line: dict[range, list[ExpressionEdit]] = defaultdict(list)
        self._of_statement: dict[ast.stmt, list[StatementEdit]] = defaultdict(list)
        # Edits are tuples, so two kinds with the same fields would compare equal.
        for _, edit in dict.fromkeys((type(edit), edit) for edit in edits):
            if isinstance(edit, StatementEdit):
                self._of_statement[edit.node].append(edit)
            else:
                self._in_line[source.span(edit.node.lineno - 1)].append(edit)

    def text(self) -> str:
        source = self._source
        rebuilt = {source.span(s.lineno - 1) for s in self._of_statement if _is_simple(s)}
        for span in sorted(self._in_line.keys() - rebuilt, key=lambda span: span.start):
            new = self._edited(span, (span.start + 1, 0), self._end_of(span))
            self._write(span, [self._style.reflow.laid_out(new, span)])
        for edit in (edit for edits in self._of_statement.values() for edit in edits):
            if isinstance(edit, RemoveDecorator):
                span = source.span(edit.node.decorator_list[edit.position].lineno - 1)
                line = Line.of(source.text(span))
                self._write(span, on_own_lines(line.comments, line.indent))
        firsts = {self._tree.block(statement)[0] for statement in self._of_statement}
        for first in sorted(firsts, key=start, reverse=True):  # Inner blocks start later.
            self._rebuild(self._tree.block(first))
        return "".join(self._written)

    def _write(self, span: range, lines: Iterable[str]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        self._written[span.start : span.stop] = [text] + [""] * (len(span) - 1)

    def _end_of(self, span: range) -> tuple[int, int]:
        return span.stop, len(self._source.lines[span.stop - 1].encode())

    def _edited(self, span: range, first: tuple[int, int], last: tuple[int, int]) -> str:
        """A part of a logical line, with the edits to its expressions."""
        code = self._source.between(first, last)
        edits = [edit for edit in self._in_line.get(span, ()) if first <= start(edit.node) < last]
        if not edits:
            return code
        from torchfix.rewriting.transformer import with_edits  # LibCST is slow to load.

        return with_edits(code, first, edits, self._style)

    def _rebuild(self, block: list[ast.stmt]) -> None:
        source, room = self._source, self._source.room(block[0])
        top = source.extent(block[0]).start
        opening = source.between((top + 1, 0), start(block[0])) if _is_simple(block[0]) else ""
        header = []
        if opening.strip():  # As in `if a: b`, which becomes a block.
            span = source.span(top)
            code = self._edited(span, (top + 1, 0), start(block[0])).rstrip(" \t\\\n")
            header = [self._style.reflow.laid_out(code, span)]
            room = room._replace(indent=room.indent + room.unit)
        elif block is not self._tree.root.body:  # A file's first comments are about all of it.
            if source.lines[top].lstrip().startswith("elif") and isinstance(block[0], ast.If):
                raise SourceError(f"the `elif` on line {top + 1} is not a statement of its own")
            top = source.span(top - 1).stop
        statements, bottom = [], top
        for span, nodes in self._parts(block, room):
            above, bottom = source.lines[bottom : span.start], span.stop
            if self._of_statement.keys().isdisjoint(nodes):
                statements.append(Statement(self._code(span), above, _kind(nodes)))
            else:
                statements += self._edited_statements(span, nodes, above, room)
        is_tight = top == source.extent(block[0]).start
        lines = settled(statements, is_tight, self._style.import_order, room)
        if not lines:  # Of a file, only comments are left.
            bottom += len(blank_and_comments(source.lines[bottom:-1])[0])
        self._write(range(top, bottom), [*header, *lines])

    def _parts(self, block: list[ast.stmt], room: Room) -> Iterator[tuple[range, list[ast.stmt]]]:
        """The statements of each logical line. A compound one has the comments that end it."""
        extent, lines = self._source.extent, self._source.lines
        for first, group in groupby(block, lambda statement: extent(statement).start):
            nodes = list(group)
            last = extent(nodes[-1]).stop
            for number in () if _is_simple(nodes[0]) else range(last, len(lines)):
                if (text := lines[number].strip()) and not text.startswith("#"):
                    break
                if text and len(indentation(lines[number])) > len(room.indent):
                    last = number + 1
            yield range(first, last), nodes

    def _code(self, span: range) -> str:
        """A decorator that is gone leaves no blank line at the top."""
        return "".join(self._written[span.start : span.stop]).strip("\n")

    def _edited_statements(
        self, span: range, nodes: list[ast.stmt], above: list[str], room: Room
    ) -> Iterator[Statement]:
        """Each statement of `a; b` gets a line, so that an edit moves only its own."""
        for node in nodes:
            statement = Statement(
                self._code(span), above if node is nodes[0] else [], _kind([node])
            )
            if _is_simple(node):
                last = self._end_of(span) if node is nodes[-1] else end(node)
                code = indentation(self._source.lines[span.start])
                code += self._edited(span, start(node), last)
                statement.code, statement.was = Line.of(code).moved_to(room.indent).text, span
            editor = StatementEditor(self._style, node, room)
            for each in editor.apply(self._of_statement.get(node, []), statement):
                if each.was or each is not statement:
                    each.code = self._style.reflow.laid_out(each.code, each.was)
                yield each


def _is_simple(statement: ast.stmt) -> bool:
    return not hasattr(statement, "body") and not isinstance(statement, ast.Match)


def _kind(nodes: Sequence[ast.stmt]) -> Kind:
    if isinstance(nodes[0], Function | ast.ClassDef):
        return "definition"
    is_import = len(nodes) == 1 and isinstance(nodes[0], ast.Import | ast.ImportFrom)
    return "import" if is_import else "other"
