"""Finds the LibCST node for each edit, and rewrites the module."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from torchfix.analysis.arguments import position_of
from torchfix.analysis.concrete import parse_concrete, without_reprinting
from torchfix.analysis.module import Module
from torchfix.analysis.tree import end, start
from torchfix.model import edits
from torchfix.model.errors import SourceError
from torchfix.project.project import Project
from torchfix.rewriting.arguments import bracketed
from torchfix.rewriting.blocks import settle
from torchfix.rewriting.expressions import ExpressionEditor
from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.layout import Room, Statement, code_of, in_brackets, indentation
from torchfix.rewriting.reflow import Origins, Reflow
from torchfix.rewriting.statements import StatementEditor, split_line
from torchfix.rewriting.style import needs_new_python, usual_line_length, usual_quote

_INTERPOLATED = (cst.FormattedString, cst.TemplatedString)
_FIRST = (edits.SetKeyword, edits.AddArgument, edits.RemoveItem)


class Rewriter:
    """Parses a file once, and then applies any choice of edits to the original."""

    def __init__(
        self, source: bytes, module: Module, project: Project, path: Path, line_length: int | None
    ) -> None:
        tree = parse_concrete(source)
        # LibCST overlooks a final line end that is a lone CR.
        self.tree = tree.with_changes(has_trailing_newline=source.endswith((b"\n", b"\r")))
        self.source = source
        self.module = module
        self.ranges = MetadataWrapper(self.tree, unsafe_skip_copy=True).resolve(PositionProvider)
        self.quote = usual_quote(module, module.tree.root)
        line_length = line_length or project.line_length(path.parent) or usual_line_length(module)
        self.import_order = ImportOrder(module, project, path, line_length)
        self._reflow = Reflow(self.tree, self.ranges, line_length)
        self._reprinted = self._reflow.original.encode(self.tree.encoding)

    def rewrite(self, requested: Iterable[edits.SourceEdit]) -> bytes:
        transformer = _Transformer(self, requested)
        try:
            rewritten = self.tree.visit(transformer)
        except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
            raise SourceError("a rule asked for code that is not valid Python") from error
        for missed, *_ in transformer.pending.values():
            raise SourceError(f"cannot locate the code to edit on line {missed.node.lineno}")
        code = self._reflow.code(rewritten, transformer.origins)
        try:
            result = without_reprinting(
                self.source, self._reprinted, code.encode(self.tree.encoding)
            )
        except UnicodeEncodeError as error:
            raise SourceError(f"the fix cannot be written in {self.tree.encoding}") from error
        # A last line that is removed leaves the blank lines above it.
        return result if self.tree.has_trailing_newline else result.rstrip(b"\r\n")


class _Transformer(cst.CSTTransformer):
    def __init__(self, file: Rewriter, requested: Iterable[edits.SourceEdit]) -> None:
        super().__init__()
        self._file = file
        self._units = [file.tree.default_indent]
        self._open_quotes: list[str] = []  # Of the f-strings around the node.
        self.origins: Origins = {}
        self.pending: dict[Hashable, list[edits.SourceEdit]] = defaultdict(list)
        # Edits are tuples, so two kinds with the same fields would compare equal.
        for _, edit in dict.fromkeys((type(edit), edit) for edit in requested):
            self.pending[self._ast_key(edit.node)].append(edit)
        self._lines = sorted({group[0].node.lineno for group in self.pending.values()})

    def _ast_key(self, node: ast.AST) -> Hashable:
        if isinstance(node, ast.Tuple):  # The two trees disagree on whose the brackets are.
            return "tuple", self._ast_key(node.elts[-1])
        column = self._file.module.column
        first = start(node)[0], column(start(node))
        return first if isinstance(node, ast.stmt) else (first, (end(node)[0], column(end(node))))

    def _cst_key(self, node: cst.CSTNode) -> Hashable:
        if isinstance(node, cst.Tuple) and node.elements:
            last = node.elements[-1]
            return "tuple", self._cst_key(
                last if isinstance(last, cst.StarredElement) else last.value
            )
        where = self._file.ranges[node]
        first = where.start.line, where.start.column
        if isinstance(node, cst.BaseExpression):
            return first, (where.end.line, where.end.column)
        return first

    def _room(self, line: int) -> Room:
        """That of the statement which starts on this line."""
        return Room(self._units[-1], indentation(self._file.module.lines[line - 1]))

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.IndentedBlock):
            self._units.append(node.indent or self._file.tree.default_indent)
        elif isinstance(node, _INTERPOLATED):
            self._open_quotes.append(node.quote)
        elif isinstance(node, cst.BaseStatement):
            where = self._file.ranges[node]
            decorators = getattr(node, "decorators", None)
            first = self._file.ranges[decorators[0]].start if decorators else where.start
            following = self._lines[bisect_left(self._lines, first.line) :][:1]
            return bool(following) and following[0] <= where.end.line
        return True

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, _INTERPOLATED):
            self._open_quotes.pop()
            if needs_new_python(updated_node) and not needs_new_python(original_node):
                line = self._file.ranges[original_node].start.line
                raise SourceError(f"the f-string on line {line} would need Python 3.12")
        if isinstance(original_node, cst.Newline):
            self.origins[updated_node] = original_node
        elif isinstance(original_node, cst.IndentedBlock | cst.Module):
            room = Room(self._units[-1], "".join(self._units[1:]))
            self._units.pop()
            first_was = original_node.body[0] if original_node.body else None
            return settle(updated_node, first_was, self._file.import_order, room)
        elif isinstance(original_node, cst.SimpleStatementLine | cst.SimpleStatementSuite):
            return self._leave_line(original_node, updated_node)
        elif isinstance(original_node, cst.BaseCompoundStatement):
            if requested := self._take(original_node, edits.StatementEdit):
                room = self._room(requested[0].node.lineno)
                editor = StatementEditor(self._file.quote, self._file.import_order, room)
                return cst.FlattenSentinel(editor.apply(requested, updated_node))
        elif isinstance(original_node, cst.BaseExpression | cst.Import | cst.ImportFrom):
            if requested := self._take(original_node, edits.ExpressionEdit):
                return self._apart(original_node, self._leave_expression(requested, updated_node))
        return updated_node

    def _leave_expression(
        self, requested: Sequence[edits.ExpressionEdit], node: cst.CSTNode
    ) -> cst.CSTNode:
        module, place = self._file.module, requested[0].node
        room = self._room(module.tree.statement(place).lineno)
        free = [quote for quote in "\"'" if quote not in self._open_quotes]
        quote = free[0] if len(free) == 1 else self._quote_at(place)
        editor = ExpressionEditor(module, quote, bool(self._open_quotes))
        for edit in sorted(requested, key=_order):
            node = editor.apply(edit, node, room)
        return bracketed(node) if isinstance(node, cst.Call) else node

    def _apart(self, old: cst.CSTNode, new: cst.CSTNode) -> cst.CSTNode:
        """In `return(a).b()`, a new name at the start would run into the keyword."""
        if not isinstance(old, cst.BaseExpression):
            return new
        ranges, lines = self._file.ranges, self._file.module.lines
        first, last = ranges[(*old.lpar, old)[0]].start, ranges[(old, *old.rpar)[-1]].end
        before, after = lines[first.line - 1][: first.column], lines[last.line - 1][last.column :]
        if not (before[-1:].isalpha() or after[:1].isalpha()):
            return new
        code = code_of(new)
        seams = before[-1:] + code[0], code[-1] + after[:1]
        runs_in = any(re.fullmatch(r"\w\w", seam) for seam in seams)
        return in_brackets(new) if runs_in else new

    def _quote_at(self, node: ast.AST) -> str:
        """In a file of mixed quotes, new code follows the code that it joins."""
        return usual_quote(self._file.module, node, self._file.quote)

    def _take(self, node: cst.CSTNode, kinds: Any) -> Sequence[Any]:
        key = self._cst_key(node)
        requested = self.pending.pop(key, [])
        if others := [edit for edit in requested if not isinstance(edit, kinds)]:
            self.pending[key] = others
        return [edit for edit in requested if isinstance(edit, kinds)]

    def _leave_line(
        self,
        original: cst.SimpleStatementLine | cst.SimpleStatementSuite,
        updated: cst.SimpleStatementLine | cst.SimpleStatementSuite,
    ) -> Any:
        requested = [self._take(small, edits.StatementEdit) for small in original.body]
        if not any(requested):
            return updated

        in_suite = isinstance(updated, cst.SimpleStatementSuite)
        room = self._room(self._file.ranges[original.body[0]].start.line)
        if in_suite:
            room = room._replace(indent=room.indent + room.unit)
        leading = getattr(updated, "leading_lines", ())
        lines = split_line(updated.body, leading, updated.trailing_whitespace)
        result: list[Statement] = []
        for line, wanted in zip(lines, requested, strict=True):
            quote = self._quote_at(wanted[0].node) if wanted else self._file.quote
            result += StatementEditor(quote, self._file.import_order, room).apply(wanted, line)
        if in_suite:
            return settle(
                cst.IndentedBlock(result, indent=room.unit), None, self._file.import_order, room
            )
        return cst.FlattenSentinel(result)


def _order(edit: edits.ExpressionEdit) -> tuple[int, int]:
    """Edits name a call's arguments by their original positions, which a removal shifts."""
    rank = _FIRST.index(type(edit)) if type(edit) in _FIRST else len(_FIRST)
    if isinstance(edit, edits.SetKeyword):  # No positional argument may ever follow a keyword.
        position = position_of(edit.node, edit.argument)
        return rank, -position if edit.keyword else position
    return rank, -edit.position if isinstance(edit, edits.RemoveItem) else 0
