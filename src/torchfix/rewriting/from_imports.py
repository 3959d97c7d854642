"""Taking names out of a `from` import, and putting names into one."""

import ast
from collections.abc import Sequence
from typing import TypeVar

import libcst as cst

from torchfix.model import edits
from torchfix.rewriting.directives import prose
from torchfix.rewriting.import_order import ImportOrder, as_ast
from torchfix.rewriting.layout import (
    SEAM,
    Room,
    append_item,
    code_of,
    comments_in,
    ending_in,
    line_break,
    on_own_lines,
)

_Line = TypeVar("_Line", bound=cst.CSTNode)
_NO_COMMA = cst.MaybeSentinel.DEFAULT


class NewImport(cst.SimpleStatementLine):
    """An import that is sorted into its run when its block is rebuilt."""

    @classmethod
    def of(cls, statement: cst.CSTNode) -> "NewImport":
        line = cst.ensure_type(statement, cst.SimpleStatementLine)
        return cls(line.body, line.leading_lines, line.trailing_whitespace)


class AddedImport(NewImport):
    """One that was not in the file, and so has no place of its own to keep."""


def move_imports(
    line: cst.SimpleStatementLine, moves: Sequence[edits.MoveImport], order: ImportOrder, room: Room
) -> list[cst.SimpleStatementLine]:
    """The lines that take the place of `line`. The first keeps its layout and its comments."""
    statement = cst.ensure_type(line.body[0], cst.ImportFrom)
    assert not isinstance(statement.names, cst.ImportStar)
    targets = {move.position: move.target for move in moves}
    names = _with_own_comments(statement)
    last, trailing = names[-1], line.trailing_whitespace
    # Where the other names have comments, the one after the bracket is about the last name.
    is_about_last = any(_beside(alias).comment for alias in names) and not _breaks(last)
    if is_about_last and trailing.comment and prose(trailing.comment.value):
        if len(names) - 1 in targets and len(targets) < len(names):
            gap = cst.ParenthesizedWhitespace(trailing)
            names[-1] = last.with_changes(comma=cst.Comma(whitespace_after=gap))
            line = line.with_changes(trailing_whitespace=cst.TrailingWhitespace())
    staying: list[cst.ImportAlias] = []
    moved: list[tuple[str, cst.ImportAlias]] = []
    for position, alias in enumerate(names):
        if position not in targets:
            staying.append(alias)
        elif target := targets[position]:
            package, _, name = target.rpartition(".")
            moved.append((package, _renamed(alias, name)))
    if not staying and not moved:
        return []

    edited, is_new = statement, not staying
    if is_new:
        package = moved[0][0]
        together = [alias for other, alias in moved if other == package]
        # Names go one by one, to be sorted, unless there are comments among them.
        has_comments = comments_in(statement, line.trailing_whitespace)
        staying = together if has_comments else together[:1]
        moved = [(other, alias) for other, alias in moved if alias not in staying]
        edited = statement.with_changes(module=cst.parse_expression(package), relative=[])
    edited = _laid_out(_with_names(edited, staying, last), order, room)
    # One that silences a checker is about the whole statement.
    around = comments_in(*filter(None, [statement.lpar]), line.trailing_whitespace)
    shared = next((comment for comment in around if not prose(comment.value)), None)
    lines = [
        (NewImport.of(line) if is_new else line).with_changes(body=[edited]),
        *(_new_line(package, alias, shared) for package, alias in moved),
    ]
    kept = comments_in(lines[0], *(_beside(alias) for _, alias in moved))
    homeless = on_own_lines([c for c in comments_in(statement, trailing) if c not in kept])
    if homeless:
        homeless.append(SEAM)
    lines[-1] = lines[-1].with_changes(leading_lines=[*lines[-1].leading_lines, *homeless])
    return lines


def _with_own_comments(statement: cst.ImportFrom) -> list[cst.ImportAlias]:
    """The names, each with a comma that holds what follows it. The bracket has that of the last."""
    assert not isinstance(statement.names, cst.ImportStar)
    *others, last = statement.names
    if statement.rpar and not isinstance(last.comma, cst.Comma):
        last = last.with_changes(comma=cst.Comma(whitespace_after=statement.rpar.whitespace_before))
    return [*others, last]


def _breaks(alias: cst.ImportAlias) -> bool:
    return isinstance(getattr(alias.comma, "whitespace_after", None), cst.ParenthesizedWhitespace)


def _beside(alias: cst.ImportAlias) -> cst.TrailingWhitespace:
    gap = getattr(alias.comma, "whitespace_after", None)
    return getattr(gap, "first_line", cst.TrailingWhitespace())


def _with_names(
    statement: cst.ImportFrom, names: list[cst.ImportAlias], last: cst.ImportAlias
) -> cst.ImportFrom:
    """The list ends as it did with `last`, but each name has its own comment."""
    assert not isinstance(statement.names, cst.ImportStar)
    closing = getattr(last.comma, "whitespace_after", cst.SimpleWhitespace(""))
    if isinstance(closing, cst.ParenthesizedWhitespace):
        closing = closing.with_changes(first_line=_beside(names[-1]))
    elif _beside(names[-1]).comment:
        closing = getattr(names[-1].comma, "whitespace_after", closing)
    has_comma = isinstance(statement.names[-1].comma, cst.Comma)
    final = names[-1].with_changes(
        comma=cst.Comma(whitespace_after=closing) if has_comma else _NO_COMMA
    )
    rpar = statement.rpar and (statement.rpar if has_comma else cst.RightParen(closing))
    return statement.with_changes(names=[*names[:-1], final], rpar=rpar)


def _renamed(alias: cst.ImportAlias, name: str) -> cst.ImportAlias:
    """`alias`, importing `name` under the local name that it had."""
    local = alias.evaluated_alias or alias.evaluated_name
    if name == alias.evaluated_name:
        return alias
    asname = None if local == name else alias.asname or cst.AsName(cst.Name(local))
    return alias.with_changes(name=cst.Name(name), asname=asname)


def _new_line(package: str, alias: cst.ImportAlias, shared: cst.Comment | None) -> NewImport:
    name = " as ".join(filter(None, (alias.evaluated_name, alias.evaluated_alias)))
    line = NewImport.of(cst.parse_statement(f"from {package} import {name}"))
    text = "  ".join(dict.fromkeys(c.value for c in (_beside(alias).comment, shared) if c))
    return line.with_changes(trailing_whitespace=ending_in(cst.Comment(text))) if text else line


def with_name(
    statement: cst.ImportFrom, new: cst.ImportAlias, order: ImportOrder, room: Room
) -> cst.ImportFrom:
    """The name goes in its place if the others are sorted, and else last."""
    assert not isinstance(statement.names, cst.ImportStar)
    names, new = list(statement.names), new.with_changes(comma=_NO_COMMA)
    keys = [order.name_key(alias) for alias in as_ast(statement).names]
    key = order.name_key(ast.alias(new.evaluated_name, new.evaluated_alias))
    position = sum(other <= key for other in keys) if keys == sorted(keys) else len(keys)
    opening = statement.lpar and statement.lpar.whitespace_after
    indent = opening.last_line.value if isinstance(opening, cst.ParenthesizedWhitespace) else None
    if position < len(names):
        gap = cst.SimpleWhitespace(" ") if indent is None else line_break(indent)
        names.insert(position, new.with_changes(comma=cst.Comma(whitespace_after=gap)))
    else:
        last, closing = names[-1], statement.rpar and statement.rpar.whitespace_before
        if isinstance(last.comma, cst.Comma) and not last.comma.whitespace_after.empty:
            closing = last.comma.whitespace_after
        names, closing = append_item(names, new, closing or cst.SimpleWhitespace(""), indent)
        statement = statement.with_changes(rpar=statement.rpar and cst.RightParen(closing))
    return _laid_out(statement.with_changes(names=names), order, room)


def wrapped(line: _Line, order: ImportOrder, room: Room) -> _Line:
    """A new `from` import on as many lines as it needs. Any other statement stays as it is."""
    match getattr(line, "body", None):
        case [cst.ImportFrom(names=[*_]) as statement] if isinstance(line, cst.SimpleStatementLine):
            if not line.trailing_whitespace.comment:
                return line.with_changes(body=[_laid_out(statement, order, room)])
    return line


def _laid_out(statement: cst.ImportFrom, order: ImportOrder, room: Room) -> cst.ImportFrom:
    """On one line if it fits, and else as isort wraps it. One with comments stays as it is."""
    assert not isinstance(statement.names, cst.ImportStar)
    has_comma = isinstance(statement.names[-1].comma, cst.Comma)
    if comments_in(statement) or (has_comma and order.settings.keeps_trailing_comma):
        return statement
    names = [alias.with_changes(comma=_NO_COMMA) for alias in statement.names]
    flat = statement.with_changes(names=names, lpar=None, rpar=None)
    flat = flat.with_changes(whitespace_after_import=cst.SimpleWhitespace(" "))
    limit = (order.settings.line_length or order.line_length) - len(room.indent.expandtabs(4))
    code = code_of(flat)
    if len(code) <= limit:
        return flat
    head, words = code.partition(" import ")[0] + " import (", list(map(code_of, names))
    is_grid = order.settings.wraps_as_grid
    if statement.lpar and "\n" in code_of(statement):
        is_grid = not isinstance(statement.lpar.whitespace_after, cst.ParenthesizedWhitespace)
    if is_grid and len(head) + max(map(len, words)) < limit:
        lines = [head + words[0]]
        for word in words[1:]:
            fits = len(f"{lines[-1]}, {word},") <= limit
            lines[-1:] = (
                [f"{lines[-1]}, {word}"] if fits else [f"{lines[-1]},", " " * len(head) + word]
            )
        code = "\n".join(lines) + ")"
    else:
        code = "\n".join([head, *(f"{room.unit}{word}," for word in words), ")"])
    line = cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)
    return cst.ensure_type(line.body[0], cst.ImportFrom).with_changes(semicolon=statement.semicolon)
