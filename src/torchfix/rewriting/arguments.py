"""Reshaping the arguments that a call already has. Their comments and line breaks stay."""

import ast
import re

import libcst as cst

from torchfix.analysis.arguments import position_of
from torchfix.model import edits
from torchfix.rewriting.directives import FOR_A_TOOL
from torchfix.rewriting.layout import (
    NOTHING,
    SPACE,
    Gap,
    code_of,
    comments_in,
    in_brackets,
    line_break,
)

_TIGHT = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List | ast.Dict
_MAX_QUOTED = 40


def set_keyword(edit: edits.SetKeyword, call: cst.Call) -> cst.Call:
    position = position_of(edit.node, edit.argument)
    arguments = list(call.args)
    old = arguments[position]
    equal = old.equal if old.keyword else cst.AssignEqual(NOTHING, NOTHING)
    arguments[position] = old.with_changes(
        keyword=cst.Name(edit.keyword) if edit.keyword else None,
        equal=equal if edit.keyword else cst.MaybeSentinel.DEFAULT,
    )
    return call.with_changes(args=arguments)


def bracketed(call: cst.Call) -> cst.Call:
    """`f(a := 1)` and `f(a for a in b)` need brackets once they get a keyword or a neighbour."""
    arguments = list(call.args)
    for position, argument in enumerate(arguments):
        value, is_alone = argument.value, len(arguments) == 1 and not argument.keyword
        if (isinstance(value, cst.NamedExpr) and argument.keyword) or (
            isinstance(value, cst.GeneratorExp) and not is_alone
        ):
            arguments[position] = argument.with_changes(value=in_brackets(value))
    return call.with_changes(args=arguments)


def prepend(call: cst.Call, value: cst.BaseExpression) -> cst.Call:
    """The new argument gets a line of its own if the old first one shared its line with none."""
    opening, first = call.whitespace_before_args, call.args[0]
    gap: Gap = SPACE
    has_own_line = isinstance(first.comma, cst.Comma) and _breaks(_gap_after(first))
    if isinstance(opening, cst.ParenthesizedWhitespace) and has_own_line:
        # A comment above the old first argument stays above it.
        gap = opening.with_changes(first_line=cst.TrailingWhitespace())
        opening = opening.with_changes(empty_lines=[])
    new = cst.Arg(value, comma=cst.Comma(whitespace_after=gap))
    return call.with_changes(whitespace_before_args=opening, args=[new, *call.args])


def gather(call: cst.Call) -> cst.Call:
    positional = [a for a in call.args if not a.keyword and a.star != "**"]
    *leading, last = positional
    pairs = [*((a, a.comma) for a in leading), (last, cst.MaybeSentinel.DEFAULT)]
    elements = [
        cst.StarredElement(
            argument.value, comma, whitespace_before_value=argument.whitespace_after_star
        )
        if argument.star
        else cst.Element(argument.value, comma)
        for argument, comma in pairs
    ]
    listed = last.with_changes(value=cst.List(elements), star="", whitespace_after_star=NOTHING)
    return call.with_changes(args=[listed, *(a for a in call.args if a not in positional)])


def remove(call: cst.Call, position: int, indent: str) -> cst.Call:
    """Its comments stay, above a line that names it, or they would seem to be about another."""
    removed = call.args[position]
    before, after = _gap_before(call, position), _gap_after(removed)
    inside = [c for c in comments_in(removed) if c not in comments_in(after)]
    own = list(inside)
    if isinstance(after, cst.ParenthesizedWhitespace):
        own += comments_in(after.first_line)
    if isinstance(before, cst.ParenthesizedWhitespace):
        if _breaks(after) or removed is call.args[-1]:  # It has the line below them to itself.
            own += comments_in(*before.empty_lines[-1:])
    if any(not FOR_A_TOOL.match(comment.value) for comment in own):
        inside.append(cst.Comment(f"# ({_label(removed)} was removed here.)"))
    return _without(call, position, *_with_lines(before, after, inside, indent))


def _label(argument: cst.Arg) -> str:
    value = code_of(argument.value)
    keyword = argument.keyword.value if argument.keyword else ""
    whole = f"{keyword}={value}" if keyword else argument.star + value
    shown = whole if len(whole) <= _MAX_QUOTED and not re.search(r"[\r\n#]", whole) else keyword
    return f"`{shown}`" if shown else "An argument"


def _with_lines(
    before: Gap, after: Gap, comments: list[cst.Comment], indent: str
) -> tuple[Gap, Gap]:
    """The gaps around an argument, with these on lines of their own where it stands."""
    if not comments:
        return before, after
    if isinstance(after, cst.ParenthesizedWhitespace):
        lines = _lines(
            comments, before if isinstance(before, cst.ParenthesizedWhitespace) else after
        )
        return before, after.with_changes(empty_lines=[*lines, *after.empty_lines])
    gap = before if isinstance(before, cst.ParenthesizedWhitespace) else line_break(f"{indent}    ")
    return gap.with_changes(empty_lines=[*gap.empty_lines, *_lines(comments, gap)]), after


def _lines(comments: list[cst.Comment], like: cst.ParenthesizedWhitespace) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(like.indent, like.last_line, comment) for comment in comments]


def _without(call: cst.Call, position: int, before: Gap, after: Gap) -> cst.Call:
    arguments = list(call.args)
    removed = arguments.pop(position)
    is_last = position == len(arguments)
    gap = _joined(before, after, is_last)
    if not position:
        if arguments and not _breaks(before) and not comments_in(gap):
            gap = before  # The next one takes its place beside the bracket.
        gap = gap if arguments or comments_in(gap) else NOTHING
        return call.with_changes(whitespace_before_args=gap, args=arguments)
    previous = arguments[position - 1]
    if isinstance(removed.comma, cst.Comma):
        previous = previous.with_changes(
            comma=cst.Comma(whitespace_after=gap), whitespace_after_arg=NOTHING
        )
    else:
        previous = previous.with_changes(comma=removed.comma, whitespace_after_arg=gap)
    arguments[position - 1] = previous
    return call.with_changes(args=arguments)


def unwrap(edit: edits.Unwrap, call: cst.Call, parent: ast.AST, indent: str) -> cst.BaseExpression:
    """The call's brackets stay where they hold a comment or a line break, or bind the value."""
    kept = position_of(edit.node, edit.argument)
    inside = comments_in(*(a.value for a in call.args if a is not call.args[kept]))
    for position in reversed(range(len(call.args))):
        if position != kept:
            around = _gap_before(call, position), _gap_after(call.args[position])
            call = _without(call, position, *around)
    value, gaps = call.args[0].value, (call.whitespace_before_args, _gap_after(call.args[0]))
    if inside:  # Those of the dropped values end the brackets.
        lines = _lines(inside, plain := line_break(indent))
        closing = gaps[1] if isinstance(gaps[1], cst.ParenthesizedWhitespace) else plain
        gaps = gaps[0], closing.with_changes(empty_lines=[*closing.empty_lines, *lines])
    stands_alone = isinstance(parent, ast.stmt) and not isinstance(edit.argument, ast.NamedExpr)
    is_bound = isinstance(edit.argument, _TIGHT) or stands_alone or bool(value.lpar)
    code = code_of(value)
    is_broken = "\n" in code and (_breaks(gaps[0]) or not _is_whole(code))
    if not is_bound or is_broken or comments_in(*gaps):
        lpar, rpar = [cst.LeftParen(gaps[0]), *value.lpar], [*value.rpar, cst.RightParen(gaps[1])]
        value = value.with_changes(lpar=lpar, rpar=rpar)
    return value.with_changes(lpar=[*call.lpar, *value.lpar], rpar=[*value.rpar, *call.rpar])


def _is_whole(code: str) -> bool:
    """Whether its line breaks lie within brackets of its own."""
    try:
        return len(ast.parse(code).body) == 1
    except SyntaxError:
        return False


def _breaks(gap: Gap) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


def _gap_before(call: cst.Call, position: int) -> Gap:
    return _gap_after(call.args[position - 1]) if position else call.whitespace_before_args


def _gap_after(argument: cst.Arg) -> Gap:
    comma = argument.comma
    if isinstance(comma, cst.Comma) and not comma.whitespace_after.empty:
        return comma.whitespace_after
    return argument.whitespace_after_arg


def _joined(before: Gap, after: Gap, is_last: bool) -> Gap:
    """One gap for the two that stood around an argument, with the comments of both."""
    if not isinstance(before, cst.ParenthesizedWhitespace):
        return after if is_last or _breaks(after) else before
    if not isinstance(after, cst.ParenthesizedWhitespace):
        return after if is_last and not comments_in(before) else before
    beside = _lines(comments_in(after.first_line), before)
    return after.with_changes(
        first_line=before.first_line, empty_lines=[*before.empty_lines, *beside, *after.empty_lines]
    )
