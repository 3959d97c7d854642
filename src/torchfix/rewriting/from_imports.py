"""Taking names out of a `from` import, and putting names into one.

An import holds no strings, so any `#` in its text is part of a comment.
"""

import ast
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from torchfix.analysis.index import bound_name
from torchfix.model import edits
from torchfix.rewriting.directives import on_own_lines, prose
from torchfix.rewriting.import_order import ImportOrder, parse_import
from torchfix.rewriting.source import Room, Statement
from torchfix.rewriting.tokens import Line, indentation


class _Name(NamedTuple):
    alias: ast.alias
    code: str
    gap: str  # What follows it, but for the comma.

    @property
    def beside(self) -> str:
        """The rest of its line, if nothing else is on that."""
        return self.gap.partition("\n")[0] if "\n" in self.gap else ""


class _FromImport(NamedTuple):
    head: str  # Up to the end of `import`.
    opening: str  # From there to the first name.
    names: list[_Name]
    has_comma: bool  # After the last name.
    tail: str  # What follows the statement on its line.

    @classmethod
    def of(cls, code: str) -> "_FromImport":
        words = [word for word in Line.of(code).words if word.text != ";"]
        tail = code[sum(len(word.gap + word.text) for word in words) :]
        texts = [word.text for word in words]
        head = texts.index("import") + 1
        first = head + (texts[head] == "(")
        opening = Line(words[head:first]).text + words[first].gap
        names, has_comma = [], False
        for alias in parse_import(code).names:
            last = first + (3 if alias.asname else 1)
            has_comma = texts[last : last + 1] == [","]
            gaps = [word.gap for word in words[last : last + 1 + has_comma]]
            gap = "".join(gaps if "#" in "".join(gaps[:1]) else gaps[-1:])
            names.append(_Name(alias, Line(words[first:last]).bare, gap))
            first = last + 1
        return cls(Line(words[:head]).text, opening, names, has_comma, tail)

    @property
    def text(self) -> str:
        *others, last = self.names
        listed = "".join(f"{name.code},{name.gap}" for name in others) + last.code
        closing = ("," if self.has_comma else "") + last.gap + (")" if "(" in self.opening else "")
        return self.head + self.opening + listed + closing + self.tail

    def with_names(self, names: list[_Name]) -> "_FromImport":
        """The list ends as it did, but each name has its own comment."""
        *others, last = names
        closing = self.names[-1].gap
        if "\n" in closing:
            closing = last.beside + closing[closing.index("\n") :]
        elif "#" in last.beside:
            closing = last.gap
        return self._replace(names=[*others, last._replace(gap=closing)])

    def laid_out(self, order: ImportOrder, room: Room) -> str:
        """On one line if it fits, and else as isort wraps it. One with comments stays as it is."""
        settings, written = order.settings, self._replace(tail="").text
        if "#" in written or (self.has_comma and settings.keeps_trailing_comma):
            return self.text
        indent, words = indentation(self.head), [ast.unparse(name.alias) for name in self.names]
        head = " ".join(self.head.replace("\\", " ").split())
        limit = (settings.line_length or order.line_length) - len(indent.expandtabs(4))
        is_spread = "(" in self.opening and "\n" in written
        is_grid = "\n" not in self.opening if is_spread else settings.wraps_as_grid
        if len(flat := f"{head} {', '.join(words)}") <= limit or words == ["*"]:
            lines = [flat]
        elif is_grid and len(f"{head} (") + max(map(len, words)) < limit:
            lines = _grid(f"{head} (", words, limit)
        else:
            lines = [f"{head} (", *(f"{room.unit}{word}," for word in words), ")"]
        return "\n".join(indent + line for line in lines) + self.tail


def _grid(head: str, words: Sequence[str], limit: int) -> list[str]:
    lines = [head + words[0]]
    for word in words[1:]:
        if len(f"{lines[-1]}, {word},") <= limit:
            lines[-1] += f", {word}"
        else:
            lines[-1] += ","
            lines.append(" " * len(head) + word)
    return [*lines[:-1], f"{lines[-1]})"]


def comments_in(code: str) -> list[str]:
    return [line[line.index("#") :] for line in code.split("\n") if "#" in line]


def move_imports(
    statement: Statement, moves: Sequence[edits.MoveImport], order: ImportOrder, room: Room
) -> list[Statement]:
    """The lines that take its place. It is the first of any, and keeps its layout and comments."""
    old, comments = _FromImport.of(statement.code), Counter(comments_in(statement.code))
    targets = {move.position: move.target for move in moves}
    names = list(old.names)
    staying = [name for position, name in enumerate(names) if position not in targets]
    # Where the other names have comments, the one after the bracket is about the last name.
    is_about_last = any("#" in name.beside for name in names) and "\n" not in names[-1].gap
    if is_about_last and prose(old.tail) and staying and len(names) - 1 in targets:
        names[-1], old = names[-1]._replace(gap=f"{old.tail}\n"), old._replace(tail="")
    moved = [_moved(names[n], target) for n, target in sorted(targets.items()) if target]
    if not staying and not moved:
        return []
    if not staying:
        package = moved[0][0]
        # Names go one by one, to be sorted, unless there are comments among them.
        together = [each for each in moved if each[0] == package] if comments else moved[:1]
        staying, moved = [name for _, name in together], [e for e in moved if e not in together]
        old, statement.origin = old._replace(head=f"{room.indent}from {package} import"), "moved"
    statement.code = old.with_names(staying).laid_out(order, room)
    comments -= Counter(comments_in(statement.code))
    # One that silences a checker is about the whole statement.
    shared = [each for each in comments_in(f"{old.opening}\n{old.tail}") if not prose(each)][:1]
    lines = [statement]
    for package, name in moved:
        comments -= Counter(own := comments_in(name.beside))
        code = f"{room.indent}from {package} import {ast.unparse(name.alias)}"
        lines.append(
            Statement("  ".join(dict.fromkeys([code, *own, *shared])), [], "import", "moved")
        )
    if homeless := on_own_lines(comments.elements(), room.indent):
        lines[-1].above, lines[-1].is_seam = lines[-1].above + homeless, True
    return lines


def _moved(old: _Name, target: str) -> tuple[str, _Name]:
    """The package of `target`, and its name under the local one that `old` binds."""
    package, _, name = target.rpartition(".")
    if name == old.alias.name:
        return package, old
    local = bound_name(old.alias)
    alias = ast.alias(name, None if local == name else local)
    return package, _Name(alias, ast.unparse(alias), old.gap)


def with_name(code: str, alias: ast.alias, order: ImportOrder, room: Room) -> str:
    """The name goes in its place if the others are sorted, and else last."""
    old = _FromImport.of(code)
    keys, key = [order.name_key(name.alias) for name in old.names], order.name_key(alias)
    position = sum(other <= key for other in keys) if keys == sorted(keys) else len(keys)
    gap = old.opening[old.opening.rindex("\n") :] if "\n" in old.opening else " "
    names, last = list(old.names), old.names[-1]
    if position == len(names):  # It takes over the gap before the bracket, but not the comment.
        beside = last.beside if "\n" in gap else ""
        names[-1], gap = last._replace(gap=beside + gap), last.gap.removeprefix(beside)
    names.insert(position, _Name(alias, ast.unparse(alias), gap))
    return old._replace(names=names).laid_out(order, room)


def wrapped(code: str, order: ImportOrder, room: Room) -> str:
    """A new import on as many lines as it needs."""
    is_plain = "#" not in code and code.lstrip().startswith("from")
    return _FromImport.of(code).laid_out(order, room) if is_plain else code
