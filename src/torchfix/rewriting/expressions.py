"""Carrying out the edits that stay inside one statement."""

import ast
from collections.abc import Sequence
from typing import Any, cast

import libcst as cst

from torchfix.analysis.tree import end, start
from torchfix.model import edits
from torchfix.rewriting import arguments
from torchfix.rewriting.directives import FOR_A_TOOL
from torchfix.rewriting.layout import NOTHING, Break, Listing, in_brackets, line_break
from torchfix.rewriting.style import Style
from torchfix.rewriting.tokens import indentation

# What binds less tightly than the left side of `+`, and so needs brackets in a template.
_LOOSE = cst.IfExp | cst.Lambda | cst.NamedExpr | cst.Comparison
_ARITHMETIC = cst.Add | cst.Subtract | cst.Multiply | cst.FloorDivide | cst.Divide | cst.Minus


class ExpressionEditor:
    def __init__(self, style: Style, place: ast.AST, open_quotes: Sequence[str]) -> None:
        """`open_quotes` are those of the f-strings around the place."""
        self._style, self._place, self._open_quotes = style, place, open_quotes
        self._module = style.source.module
        self._room = style.source.room(self._module.tree.statement(place))

    def parse(self, code: str) -> cst.BaseExpression:
        free = [quote for quote in "\"'" if quote not in self._open_quotes]
        quote = free[0] if len(free) == 1 else None
        return cst.parse_expression(self._style.requoted(code, self._place, quote))

    def apply(self, edit: edits.ExpressionEdit, node: cst.CSTNode) -> cst.CSTNode:
        if isinstance(edit, edits.RemoveItem):
            if isinstance(node, cst.Call):
                return arguments.remove(node, edit.position, self._room.indent)
            return _remove_item(node, edit.position)
        assert isinstance(node, cst.BaseExpression)
        if isinstance(edit, edits.Replace):
            new = (self.parse if self._open_quotes else cst.parse_expression)(edit.code)
            return new.with_changes(lpar=node.lpar, rpar=node.rpar) if node.lpar else new
        if isinstance(edit, edits.WrapInCall):
            for function in reversed(edit.functions):
                node = cst.Call(self.parse(function), [cst.Arg(node)])
            return node
        if isinstance(edit, edits.UseSquareBrackets):
            return _with_square_brackets(node)
        if isinstance(edit, edits.ExtendTuple):
            return self._extend_tuple(edit, node)
        if isinstance(edit, edits.ExtendList):
            return self._extend_list(edit, cst.ensure_type(node, cst.List))
        if isinstance(edit, edits.Embed):
            return _embed(node, self.parse(edit.template))
        call = cst.ensure_type(node, cst.Call)
        if isinstance(edit, edits.Unwrap):
            parent = self._module.tree.parent(edit.node)
            return arguments.unwrap(edit, call, parent, self._room.indent)
        if isinstance(edit, edits.SetKeyword):
            return arguments.set_keyword(edit, call)
        if isinstance(edit, edits.PrependArgument):
            if not call.args:
                return self._add_argument(edits.AddArgument(*edit), call)
            return arguments.prepend(call, self.parse(edit.code))
        if isinstance(edit, edits.GatherArguments):
            return arguments.gather(call)
        return self._add_argument(edit, call)

    def _add_argument(self, edit: edits.AddArgument, call: cst.Call) -> cst.Call:
        new, listing = cst.Arg(self.parse(edit.code)), Listing.of(call)
        if edit.keyword:
            equal = cst.AssignEqual(NOTHING, NOTHING)
            new = new.with_changes(keyword=cst.Name(edit.keyword), equal=equal)
        listing.has_comma |= not call.args and isinstance(listing.gaps[0], Break)
        self._append(listing, new, sorted([*edit.node.args, *edit.node.keywords], key=start))
        return listing.into(call)

    def _extend_list(self, edit: edits.ExtendList, node: cst.List) -> cst.List:
        listing = Listing.of(node)
        written = edit.node.elts if len(node.elements) > 1 or listing.has_comma else []
        for value in map(self.parse, edit.codes):
            if not any(value.deep_equals(element.value) for element in listing.items):
                self._append(listing, cst.Element(value), written)
        return listing.into(node)

    def _extend_tuple(self, edit: edits.ExtendTuple, node: cst.BaseExpression) -> cst.Tuple:
        new = cst.Element(self.parse(edit.code))
        if not isinstance(node, cst.Tuple) or not isinstance(edit.node, ast.Tuple):
            old = cst.Element(node.with_changes(lpar=[], rpar=[]))
            return in_brackets(cst.Tuple([old, new], lpar=node.lpar, rpar=node.rpar))
        listing, indent = Listing.of(node), self._margin(edit.node.elts[-1])
        listing.append(new, indent)
        if len(node.elements) == 1 and indent is None:  # That comma only made it a tuple.
            listing.has_comma = False
        return listing.into(node)

    def _append(self, listing: Listing, new: cst.CSTNode, written: Sequence[ast.AST]) -> None:
        """It gets a line of its own if the written items have one each."""
        if listing.items:
            has_lines = len(written) > 1 or (written and listing.has_comma)
            listing.append(new, self._margin(written[-1], "(") if has_lines else None)
            return
        listing.items, (gap,) = [new], listing.gaps
        listing.gaps.append(NOTHING)
        if isinstance(gap, Break):  # Any comment stays above the first item.
            inner = cst.SimpleWhitespace(gap.last_line.value + self._room.unit)
            outer = indentation(self._module.lines[start(self._place)[0] - 1])
            listing.gaps = [gap.with_changes(last_line=inner), line_break(outer)]

    def _margin(self, node: ast.AST, opening: str = "") -> str | None:
        """The indentation before `node`, if it starts a line.

        None too if a new line would take away the closing bracket, and with it a linter's comment.
        """
        last, _ = end(self._module.tree.parent(node))
        if end(node)[0] == last and "#" in self._module.lines[last - 1]:
            if FOR_A_TOOL.search(self._module.comments.get(last, "")):
                return None
        before = self._module.lines[start(node)[0] - 1][: self._module.column(start(node))]
        before = before.rstrip(opening)
        return None if before.strip() else before


def _embed(node: cst.BaseExpression, template: cst.BaseExpression) -> cst.BaseExpression:
    operator = getattr(node, "operator", None)
    is_loose = isinstance(node, _LOOSE) or (operator and not isinstance(operator, _ARITHMETIC))
    return cast(cst.BaseExpression, template.visit(_Fill(in_brackets(node) if is_loose else node)))


class _Fill(cst.CSTTransformer):
    def __init__(self, node: cst.BaseExpression) -> None:
        super().__init__()
        self._node = node

    def leave_Ellipsis(
        self, original_node: cst.Ellipsis, updated_node: cst.Ellipsis
    ) -> cst.BaseExpression:
        return self._node


def _with_square_brackets(node: cst.BaseExpression) -> cst.BaseExpression:
    assert isinstance(node, cst.Set | cst.SetComp)
    brackets: dict[str, Any] = {
        "lbracket": cst.LeftSquareBracket(node.lbrace.whitespace_after),
        "rbracket": cst.RightSquareBracket(node.rbrace.whitespace_before),
        "lpar": node.lpar,
        "rpar": node.rpar,
    }
    if isinstance(node, cst.Set):
        return cst.List(node.elements, **brackets)
    return cst.ListComp(node.elt, node.for_in, **brackets)


def _remove_item(node: cst.CSTNode, position: int) -> cst.CSTNode:
    field = next(name for name in ("elements", "names") if hasattr(node, name))
    items = list(getattr(node, field))
    removed = items.pop(position)
    if position == len(items):  # The new last item inherits how the list ended.
        items[-1] = items[-1].with_changes(comma=removed.comma)
    return node.with_changes(**{field: items})
