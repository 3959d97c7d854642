"""The white space and comments between the parts of a statement."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

import libcst as cst

from torchfix.rewriting.directives import prose

_Item = TypeVar("_Item", bound=cst.CSTNode)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement

BLANK = cst.EmptyLine(indent=False)
_SPACE = cst.SimpleWhitespace(" ")


class _Seam(cst.EmptyLine):
    pass


SEAM = _Seam()
"""Among the lines above a statement, it asks for the blank lines there to be worked out."""


def without_seams(lines: Sequence[cst.EmptyLine]) -> list[cst.EmptyLine]:
    return [line for line in lines if not isinstance(line, _Seam)]


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def comments_in(*nodes: cst.CSTNode) -> list[cst.Comment]:
    return [
        comment
        for node in nodes
        for comment in ([node] if isinstance(node, cst.Comment) else comments_in(*node.children))
    ]


def ending_in(comment: cst.Comment) -> cst.TrailingWhitespace:
    return cst.TrailingWhitespace(cst.SimpleWhitespace("  "), comment)


def on_own_lines(comments: Sequence[cst.Comment]) -> list[cst.EmptyLine]:
    """Those of code that is gone. Alone, a `# type: ignore` could come to cover the whole file."""
    texts = (prose(comment.value) for comment in comments)
    return [cst.EmptyLine(comment=cst.Comment(text)) for text in texts if text]


def in_brackets(node: _Item) -> _Item:
    assert isinstance(node, cst.BaseExpression)
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def blank_and_comments(
    above: Sequence[cst.EmptyLine],
) -> tuple[list[cst.EmptyLine], list[cst.EmptyLine]]:
    """The blank lines above a statement, and the lines from its first comment on."""
    blank = list(takewhile(lambda line: not line.comment, above))
    return blank, list(above[len(blank) :])


def line_break(indent: str) -> cst.ParenthesizedWhitespace:
    """A new line inside brackets, `indent` further in than the statement."""
    return cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(indent))


class Room(NamedTuple):
    """Where a statement stands."""

    unit: str  # One level of indentation.
    indent: str


def append_item(
    items: Sequence[_Item],
    new: _Item,
    closing: cst.BaseParenthesizableWhitespace,
    indent: str | None,
) -> tuple[list[_Item], cst.BaseParenthesizableWhitespace]:
    """Add `new` on the same line, or on its own at `indent`; also return the closing whitespace.

    A trailing comma stays trailing, and a comment stays beside the item that it was about.
    """
    last = items[-1]
    gap: cst.BaseParenthesizableWhitespace = _SPACE
    if indent is not None:
        gap = line_break(indent)
        if isinstance(closing, cst.ParenthesizedWhitespace):
            gap = gap.with_changes(first_line=closing.first_line)
            closing = closing.with_changes(first_line=cst.TrailingWhitespace())
    if isinstance(getattr(last, "comma", None), cst.Comma):
        new = new.with_changes(comma=cst.Comma())
    return [*items[:-1], last.with_changes(comma=cst.Comma(whitespace_after=gap)), new], closing
