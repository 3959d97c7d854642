"""Breaking lines that an edit made too long, in the manner of black and ruff."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import libcst as cst

_Item = TypeVar("_Item", bound=cst.CSTNode)
_Node = TypeVar("_Node", bound=cst.CSTNode)
_SPACE = cst.SimpleWhitespace(" ")
_SHORT_TAIL = 12  # Characters.


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def comments_in(*nodes: cst.CSTNode) -> list[cst.Comment]:
    return [
        comment
        for node in nodes
        for comment in ([node] if isinstance(node, cst.Comment) else comments_in(*node.children))
    ]


def line_break(indent: str) -> cst.ParenthesizedWhitespace:
    """A new line inside brackets, `indent` further in than the statement."""
    return cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(indent))


class Room(NamedTuple):
    """Where an expression stands on its line."""

    line_length: int
    unit: str  # One level of indentation.
    statement_indent: str
    indent: str = ""  # Of this line, relative to the statement.
    taken: int = 0  # By other code on this line.

    def fits(self, code: str) -> bool:
        margin = len((self.statement_indent + self.indent).expandtabs(4))
        return margin + self.taken + len(code) <= self.line_length

    def inside(self, taken: int = 0) -> "Room":
        return self._replace(indent=self.indent + self.unit, taken=taken)


def fit(node: cst.BaseExpression, room: Room) -> cst.BaseExpression:
    """Spread a one-line expression over several, if it is too long and has a place to break."""
    code = code_of(node)
    if room.fits(code) or "\n" in code:
        return node
    inner, closing = line_break(room.inside().indent), line_break(room.indent)
    if isinstance(node, cst.Call) and node.args:
        # At the end of a chain, as in `stack(...).flatten(1)`, next to nothing would move.
        callee = code_of(node.func)
        is_tail = "(" in callee and len(code) - len(callee) <= _SHORT_TAIL
        return node if is_tail else spread_call(node, room)
    if isinstance(node, cst.IfExp) and not node.lpar:
        if not room.inside().fits(code):
            node = node.with_changes(
                body=fit(node.body, room.inside()),
                whitespace_before_if=inner,
                whitespace_before_else=inner,
            )
        return node.with_changes(lpar=[cst.LeftParen(inner)], rpar=[cst.RightParen(closing)])
    if isinstance(node, cst.List) and node.elements:
        elements = list(node.elements)
        if not room.inside().fits(code[1:-1]):
            elements = [e.with_changes(comma=cst.Comma(whitespace_after=inner)) for e in elements]
            elements[-1] = elements[-1].with_changes(comma=cst.Comma())
        return node.with_changes(
            elements=elements,
            lbracket=cst.LeftSquareBracket(inner),
            rbracket=cst.RightSquareBracket(closing),
        )
    if isinstance(node, cst.ListComp):
        if not room.inside().fits(code[1:-1]):
            node = node.with_changes(for_in=_clause_per_line(node.for_in, inner))
        return node.with_changes(
            lbracket=cst.LeftSquareBracket(inner), rbracket=cst.RightSquareBracket(closing)
        )
    return node


def _clause_per_line(loop: cst.CompFor, gap: cst.ParenthesizedWhitespace) -> cst.CompFor:
    return loop.with_changes(
        whitespace_before=gap,
        ifs=[test.with_changes(whitespace_before=gap) for test in loop.ifs],
        inner_for_in=loop.inner_for_in and _clause_per_line(loop.inner_for_in, gap),
    )


def spread_call(call: cst.Call, room: Room) -> cst.Call:
    """Put the arguments together on a line of their own, or else one on each."""
    inner, closing = line_break(room.inside().indent), line_break(room.indent)
    bare = [
        argument.with_changes(
            comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=cst.SimpleWhitespace("")
        )
        for argument in call.args
    ]
    if room.inside().fits(", ".join(map(code_of, bare))):
        arguments = [*bare[:-1], bare[-1].with_changes(whitespace_after_arg=closing)]
    elif len(bare) == 1:
        # No trailing comma: it is an error after a bare generator.
        arguments = [
            fit_argument(bare[0], room.inside()).with_changes(whitespace_after_arg=closing)
        ]
    else:
        arguments = [
            fit_argument(argument, room.inside(taken=1)).with_changes(
                comma=cst.Comma(whitespace_after=closing if argument is bare[-1] else inner)
            )
            for argument in bare
        ]
    return call.with_changes(whitespace_before_args=inner, args=arguments)


def fit_argument(argument: cst.Arg, room: Room) -> cst.Arg:
    label = len(code_of(argument)) - len(code_of(argument.value))
    return argument.with_changes(value=fit(argument.value, room._replace(taken=room.taken + label)))


def fit_statement(statement: _Node, room: Room) -> _Node:
    """Break the value of a one-line assignment, call or `return`."""
    value = getattr(statement, "value", None)
    if not isinstance(value, cst.BaseExpression):
        return statement
    taken = len(code_of(statement)) - len(code_of(value))
    return statement.with_changes(value=fit(value, room._replace(taken=taken)))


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
