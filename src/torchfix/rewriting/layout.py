"""The white space and comments between the parts of an expression."""

from dataclasses import dataclass
from typing import Any, TypeVar

import libcst as cst

_Node = TypeVar("_Node", bound=cst.CSTNode)
_Holder = TypeVar("_Holder", cst.Call, cst.List, cst.Tuple)
Gap = cst.BaseParenthesizableWhitespace
Break = cst.ParenthesizedWhitespace  # A gap with a line break, and so perhaps with comments.

NOTHING, SPACE = cst.SimpleWhitespace(""), cst.SimpleWhitespace(" ")


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def comments_in(*nodes: cst.CSTNode) -> list[cst.Comment]:
    return [
        comment
        for node in nodes
        for comment in ([node] if isinstance(node, cst.Comment) else comments_in(*node.children))
    ]


def in_brackets(node: _Node) -> _Node:
    assert isinstance(node, cst.BaseExpression)
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def line_break(indent: str) -> Break:
    return Break(last_line=cst.SimpleWhitespace(indent))


def comment_lines(comments: list[cst.Comment], like: Break) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(like.indent, like.last_line, comment) for comment in comments]


@dataclass
class Listing:
    """The items of a call, a list or a tuple. LibCST keeps the gaps of each kind elsewhere."""

    items: list[Any]
    gaps: list[Gap]  # Before each item, and before the closing bracket.
    has_comma: bool  # After the last item.

    @classmethod
    def of(cls, node: cst.Call | cst.List | cst.Tuple) -> "Listing":
        items: list[Any] = [*(node.args if isinstance(node, cst.Call) else node.elements)]
        opening: Gap = NOTHING
        closing: Gap = NOTHING
        if isinstance(node, cst.Call):
            opening = node.whitespace_before_args
        elif isinstance(node, cst.List):
            opening, closing = node.lbracket.whitespace_after, node.rbracket.whitespace_before
        elif node.rpar:
            closing = node.rpar[0].whitespace_before
        gaps = [opening, *(getattr(item.comma, "whitespace_after", NOTHING) for item in items)]
        if items and gaps[-1].empty:
            gaps[-1] = getattr(items[-1], "whitespace_after_arg", closing)
        return cls(items, gaps, bool(items) and isinstance(items[-1].comma, cst.Comma))

    def into(self, node: _Holder) -> _Holder:
        items, closing = [], self.gaps[-1] if self.items else NOTHING
        for number, item in enumerate(self.items, 1):
            is_last = number == len(self.items)
            comma: Any = item.comma if isinstance(item.comma, cst.Comma) else cst.Comma()
            comma = comma.with_changes(whitespace_after=NOTHING if is_last else self.gaps[number])
            if is_last and not self.has_comma:
                comma = cst.MaybeSentinel.DEFAULT
            if isinstance(item, cst.Arg):
                item = item.with_changes(whitespace_after_arg=closing if is_last else NOTHING)
            items.append(item.with_changes(comma=comma))
        if isinstance(node, cst.Call):
            return node.with_changes(whitespace_before_args=self.gaps[0], args=items)
        if isinstance(node, cst.Tuple):
            rpar = [cst.RightParen(closing), *node.rpar[1:]] if node.rpar else []
            return node.with_changes(elements=items, rpar=rpar)
        brackets = cst.LeftSquareBracket(self.gaps[0]), cst.RightSquareBracket(closing)
        return node.with_changes(elements=items, lbracket=brackets[0], rbracket=brackets[1])

    def append(self, new: cst.CSTNode, indent: str | None) -> None:
        """On the same line, or on its own at `indent`. A comment stays beside its item."""
        gap, closing = SPACE if indent is None else line_break(indent), self.gaps[-1]
        if isinstance(gap, Break) and isinstance(closing, Break):
            gap = gap.with_changes(first_line=closing.first_line)
            closing = closing.with_changes(first_line=cst.TrailingWhitespace())
        self.items.append(new)
        self.gaps[-1:] = gap, closing

    def pop(self, position: int) -> None:
        """One gap takes the place of the two around it, with the comments of both."""
        del self.items[position]
        before, after = self.gaps[position : position + 2]
        is_last = position == len(self.items)
        if not isinstance(before, Break):
            gap = after if is_last or isinstance(after, Break) else before
        elif not isinstance(after, Break):
            gap = after if is_last and not comments_in(before) else before
        else:
            beside = comment_lines(comments_in(after.first_line), before)
            lines = [*before.empty_lines, *beside, *after.empty_lines]
            gap = after.with_changes(first_line=before.first_line, empty_lines=lines)
        if not position and not comments_in(gap) and (is_last or not isinstance(before, Break)):
            gap = NOTHING if is_last else before  # The next one takes its place beside the bracket.
        self.gaps[position : position + 2] = [gap]
