"""The white space and comments between the parts of a statement."""

from collections.abc import Sequence
from typing import TypeVar

import libcst as cst

_Item = TypeVar("_Item", bound=cst.CSTNode)
Gap = cst.BaseParenthesizableWhitespace

NOTHING, SPACE = cst.SimpleWhitespace(""), cst.SimpleWhitespace(" ")


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def comments_in(*nodes: cst.CSTNode) -> list[cst.Comment]:
    return [
        comment
        for node in nodes
        for comment in ([node] if isinstance(node, cst.Comment) else comments_in(*node.children))
    ]


def in_brackets(node: _Item) -> _Item:
    assert isinstance(node, cst.BaseExpression)
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def line_break(indent: str) -> cst.ParenthesizedWhitespace:
    """A new line inside brackets."""
    return cst.ParenthesizedWhitespace(last_line=cst.SimpleWhitespace(indent))


def append_item(
    items: Sequence[_Item], new: _Item, closing: Gap, indent: str | None
) -> tuple[list[_Item], Gap]:
    """Add `new` on the same line, or on its own at `indent`; also return the closing whitespace.

    A trailing comma stays trailing, and a comment stays beside the item that it was about.
    """
    last = items[-1]
    gap: Gap = SPACE
    if indent is not None:
        gap = line_break(indent)
        if isinstance(closing, cst.ParenthesizedWhitespace):
            gap = gap.with_changes(first_line=closing.first_line)
            closing = closing.with_changes(first_line=cst.TrailingWhitespace())
    if isinstance(getattr(last, "comma", None), cst.Comma):
        new = new.with_changes(comma=cst.Comma())
    return [*items[:-1], last.with_changes(comma=cst.Comma(whitespace_after=gap)), new], closing
