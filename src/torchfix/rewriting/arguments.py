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
    Break,
    Gap,
    Listing,
    code_of,
    comment_lines,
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
    listing = Listing.of(call)
    opening, following = listing.gaps[:2]
    gap: Gap = SPACE
    has_comma = listing.has_comma or len(call.args) > 1
    if isinstance(opening, Break) and isinstance(following, Break) and has_comma:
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
    removed, listing = call.args[position], Listing.of(call)
    before, after = listing.gaps[position : position + 2]
    inside = [c for c in comments_in(removed) if c not in comments_in(after)]
    own = inside + (comments_in(after.first_line) if isinstance(after, Break) else [])
    if isinstance(before, Break) and (isinstance(after, Break) or removed is call.args[-1]):
        own += comments_in(*before.empty_lines[-1:])  # It has the line below them to itself.
    if any(not FOR_A_TOOL.match(comment.value) for comment in own):
        inside.append(cst.Comment(f"# ({_label(removed)} was removed here.)"))
    if inside and isinstance(after, Break):
        lines = comment_lines(inside, before if isinstance(before, Break) else after)
        listing.gaps[position + 1] = after.with_changes(empty_lines=[*lines, *after.empty_lines])
    elif inside:
        listing.gaps[position] = _ending_in(inside, before, f"{indent}    ")
    listing.pop(position)
    return listing.into(call)


def _ending_in(comments: list[cst.Comment], gap: Gap, indent: str) -> Break:
    gap = gap if isinstance(gap, Break) else line_break(indent)
    return gap.with_changes(empty_lines=[*gap.empty_lines, *comment_lines(comments, gap)])


def _label(argument: cst.Arg) -> str:
    value = code_of(argument.value)
    keyword = argument.keyword.value if argument.keyword else ""
    whole = f"{keyword}={value}" if keyword else argument.star + value
    shown = whole if len(whole) <= _MAX_QUOTED and not re.search(r"[\r\n#]", whole) else keyword
    return f"`{shown}`" if shown else "An argument"


def unwrap(edit: edits.Unwrap, call: cst.Call, parent: ast.AST, indent: str) -> cst.BaseExpression:
    """The call's brackets stay where they hold a comment or a line break, or bind the value."""
    kept = position_of(edit.node, edit.argument)
    # The comments in the dropped values end the brackets.
    inside = comments_in(*(a.value for a in call.args if a is not call.args[kept]))
    listing = Listing.of(call)
    for position in reversed(range(len(call.args))):
        if position != kept:
            listing.pop(position)
    value, (opening, closing) = call.args[kept].value, listing.gaps
    closing = _ending_in(inside, closing, indent) if inside else closing
    stands_alone = isinstance(parent, ast.stmt) and not isinstance(edit.argument, ast.NamedExpr)
    is_bound = isinstance(edit.argument, _TIGHT) or stands_alone or bool(value.lpar)
    code = code_of(value)
    is_broken = "\n" in code and (isinstance(opening, Break) or not _is_whole(code))
    if not is_bound or is_broken or comments_in(opening, closing):
        lpar, rpar = [cst.LeftParen(opening), *value.lpar], [*value.rpar, cst.RightParen(closing)]
        value = value.with_changes(lpar=lpar, rpar=rpar)
    return value.with_changes(lpar=[*call.lpar, *value.lpar], rpar=[*value.rpar, *call.rpar])


def _is_whole(code: str) -> bool:
    """Whether its line breaks lie within brackets of its own."""
    try:
        return len(ast.parse(code).body) == 1
    except SyntaxError:
        return False
