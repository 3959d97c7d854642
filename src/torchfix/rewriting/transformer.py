"""Parses one logical line with LibCST, and finds the node for each edit to its expressions."""

import ast
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

from torchfix.analysis.arguments import position_of
from torchfix.analysis.concrete import parse_concrete
from torchfix.analysis.tree import end, start
from torchfix.model import edits
from torchfix.model.errors import SourceError
from torchfix.rewriting.arguments import bracketed
from torchfix.rewriting.expressions import ExpressionEditor
from torchfix.rewriting.layout import code_of, comments_in, in_brackets
from torchfix.rewriting.style import Style
from torchfix.rewriting.tokens import Line

_INTERPOLATED = (cst.FormattedString, cst.TemplatedString)
_FIRST = (edits.SetKeyword, edits.AddArgument, edits.RemoveItem)


def with_edits(
    code: str, first: tuple[int, int], requested: Sequence[edits.ExpressionEdit], style: Style
) -> str:
    """`code` is a logical line, or its header or one of its statements, and starts at `first`."""
    line, bare = Line.of(code), code.lstrip()
    lead, trail = line.around
    try:
        tree = parse_concrete(f"{lead}{bare}\n{trail}")
    except SourceError as error:
        raise SourceError(f"in the statement on line {first[0]}: {error}") from error
    *above, margin = lead.split("\n")
    column = style.source.module.column(first) + len(line.indent)
    transformer = _Transformer(tree, requested, style, first[0], len(above), column - len(margin))
    try:
        new = tree.visit(transformer).code
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise SourceError("a rule asked for code that is not valid Python") from error
    for missed, *_ in transformer.pending.values():
        raise SourceError(f"cannot locate the code to edit on line {missed.node.lineno}")
    return line.indent + new.removeprefix(lead).removesuffix(f"\n{trail}")


class _Transformer(cst.CSTTransformer):
    def __init__(
        self,
        tree: cst.Module,
        requested: Sequence[edits.ExpressionEdit],
        style: Style,
        first_line: int,
        lines_above: int,
        shift: int,
    ) -> None:
        """In the file, the code starts on `first_line`, and `shift` columns further right."""
        super().__init__()
        self._style, self._module = style, style.source.module
        self._first_line, self._lines_above, self._shift = first_line, lines_above, shift
        self._ranges = MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
        self._open_quotes: list[str] = []  # Of the f-strings around the node.
        self.pending: dict[Hashable, list[edits.ExpressionEdit]] = defaultdict(list)
        for edit in requested:
            self.pending[self._ast_key(edit.node)].append(edit)

    def _in_file(self, position: CodePosition) -> tuple[int, int]:
        down = position.line - 1 - self._lines_above
        return self._first_line + down, position.column + (0 if down else self._shift)

    def _ast_key(self, node: ast.AST) -> Hashable:
        if isinstance(node, ast.Tuple):  # The two trees disagree on whose the brackets are.
            return "tuple", self._ast_key(node.elts[-1])
        first, last = ((place[0], self._module.column(place)) for place in (start(node), end(node)))
        return first if isinstance(node, ast.stmt) else (first, last)

    def _cst_key(self, node: cst.CSTNode) -> Hashable:
        if isinstance(node, cst.Tuple) and node.elements:
            last = node.elements[-1]
            item = last if isinstance(last, cst.StarredElement) else last.value
            return "tuple", self._cst_key(item)
        where = self._ranges[node]
        first = self._in_file(where.start)
        return (first, self._in_file(where.end)) if isinstance(node, cst.BaseExpression) else first

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, _INTERPOLATED):
            self._open_quotes.append(node.quote)
        return True

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, _INTERPOLATED):
            self._open_quotes.pop()
            if _needs_new_python(updated_node) and not _needs_new_python(original_node):
                line, _ = self._in_file(self._ranges[original_node].start)
                raise SourceError(f"the f-string on line {line} would need Python 3.12")
        if isinstance(original_node, cst.BaseExpression | cst.Import | cst.ImportFrom):
            if requested := self.pending.pop(self._cst_key(original_node), None):
                editor = ExpressionEditor(self._style, requested[0].node, self._open_quotes)
                new = updated_node
                for edit in sorted(requested, key=_order):
                    new = editor.apply(edit, new)
                return self._apart(original_node, bracketed(new) if type(new) is cst.Call else new)
        return updated_node

    def _apart(self, old: cst.CSTNode, new: cst.CSTNode) -> cst.CSTNode:
        """In `return(a).b()`, a new name at the start would run into the keyword."""
        if not isinstance(old, cst.BaseExpression):
            return new
        first, left = self._in_file(self._ranges[(*old.lpar, old)[0]].start)
        last, right = self._in_file(self._ranges[(old, *old.rpar)[-1]].end)
        lines, code = self._module.lines, code_of(new)
        seams = lines[first - 1][:left][-1:] + code[0], code[-1] + lines[last - 1][right:][:1]
        return in_brackets(new) if any(re.fullmatch(r"\w\w", seam) for seam in seams) else new


def _needs_new_python(string: cst.FormattedString | cst.TemplatedString) -> bool:
    """Whether a field holds what none could before Python 3.12."""
    fields = [part for part in string.parts if isinstance(part, cst.FormattedStringExpression)]
    barred = [string.quote, "\\", *(["\n"] if len(string.quote) == 1 else [])]
    return bool(comments_in(*fields)) or any(
        text in code_of(field.expression) for field in fields for text in barred
    )


def _order(edit: edits.ExpressionEdit) -> tuple[int, int]:
    """Edits name a call's arguments by their original positions, which a removal shifts."""
    rank = _FIRST.index(type(edit)) if type(edit) in _FIRST else len(_FIRST)
    if isinstance(edit, edits.SetKeyword):  # No positional argument may ever follow a keyword.
        position = position_of(edit.node, edit.argument)
        return rank, -position if edit.keyword else position
    return rank, -edit.position if isinstance(edit, edits.RemoveItem) else 0
