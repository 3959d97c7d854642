"""The nodes of a syntax tree, each with its parent, by type and by name.

Most of a file is of no interest to any rule. So only its statements are listed at first, and the
expressions of a statement when something asks for one of them, or for a word in its text.
"""

import ast
import string
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from torchfix.analysis.parsing import MAX_DEPTH, TOO_DEEP
from torchfix.model.errors import SourceError

# These count as statements here, since they hold blocks too.
_STATEMENTS = (ast.stmt, ast.ExceptHandler, ast.match_case)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_NEVER_NODES = {"arg", "asname", "attr", "ctx", "id", "kind", "op", "ops", "type_comment"}
_BINDERS = {ast.alias, ast.arg, ast.MatchAs, ast.MatchMapping, ast.MatchStar}
# Turns each byte that cannot be part of a word into a space.
SPACE_OUT = bytes(c if c > 127 or chr(c).isalnum() or chr(c) == "_" else 32 for c in range(256))


class Link(NamedTuple):
    """`child` sits in `parent.<field>`, at `position` if that is a list."""

    child: ast.AST
    parent: ast.AST
    field: str
    position: int


_new_link = tuple.__new__  # Twice as quick as calling `Link`.


class _Fields(dict[type, tuple[str, ...]]):
    """For each type of node, its blocks or else its other fields that can hold nodes."""

    def __init__(self, are_blocks: bool) -> None:
        self._are_blocks = are_blocks

    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        blocks = _BLOCKS if issubclass(kind, (*_STATEMENTS, ast.Module)) else ()
        others = () if kind is ast.Constant else kind._fields
        if self._are_blocks:
            self[kind] = tuple(field for field in blocks if field in kind._fields)
        else:
            self[kind] = tuple(field for field in others if field not in {*blocks, *_NEVER_NODES})
        return self[kind]


_BLOCKS_OF, _PARTS_OF = _Fields(True), _Fields(False)


class Index(dict[ast.AST, Link]):
    """The link above each node. Without the text, every expression is listed at once."""

    def __init__(self, root: ast.Module, text: str = "") -> None:
        self._by_type: dict[type, list[ast.AST]] = defaultdict(list)
        self._read: dict[str, list[ast.expr]] = defaultdict(list)
        self._written: dict[str, list[ast.AST]] = defaultdict(list)
        self._statements = self._list_statements(root)
        self._unread = set(self._statements)
        self._searched: set[str] = set()
        self._source = source = text.encode(errors="replace")
        self._spaced = b" " + source.translate(SPACE_OUT) + b" "
        self._lines = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
        # Python normalises its names, so the text may spell one differently.
        if not text or not unicodedata.is_normalized("NFKC", text):
            self._starts = []
            self.open_all()
            return
        self._starts = [self._offset(statement) for statement in self._statements]
        # Only a long statement can be too deep, and that has to be known at once.
        spans = zip(self._statements, pairwise([*self._starts, len(source)]), strict=False)
        self.open(each for each, (first, last) in spans if last - first > MAX_DEPTH)
        self.open([*self._by_type[ast.Import], *self._by_type[ast.ImportFrom]])

    def _list_statements(self, root: ast.Module) -> list[ast.AST]:
        """In source order."""
        found: list[ast.AST] = []
        pending: list[tuple[ast.AST, int]] = [(root, 0)]
        while pending:
            parent, depth = pending.pop()
            found.append(parent)
            self._by_type[kind := type(parent)].append(parent)
            for field in reversed(_BLOCKS_OF[kind]):
                block = getattr(parent, field)
                for position in range(len(block) - 1, -1, -1):
                    child = block[position]
                    self[child] = _new_link(Link, (child, parent, field, position))
                    pending.append((child, depth + 1))
            if depth >= MAX_DEPTH:
                raise SourceError(TOO_DEEP)
        return found[1:]

    def _offset(self, node: Any) -> int:
        """Where it begins in the text, in bytes."""
        if type(node) is ast.match_case:
            node = node.pattern
        elif decorators := getattr(node, "decorator_list", None):
            node = decorators[0]
        offset: int = self._lines[node.lineno] + node.col_offset
        return offset

    def open(self, statements: Iterable[ast.AST]) -> None:
        """Lists their expressions, but not those of the statements in their blocks."""
        level = [statement for statement in statements if statement in self._unread]
        self._unread.difference_update(level)
        for statement in level:
            if isinstance(name := getattr(statement, "name", None), str):
                self._written[name].append(statement)
        for _ in range(MAX_DEPTH):
            if not (level := self._list_children(level)):
                return
        raise SourceError(TOO_DEEP)

    def open_all(self) -> None:
        if self._unread:
            self.open(self._statements)

    def _list_children(self, parents: list[ast.AST]) -> list[ast.AST]:
        children: list[Any] = []
        for parent in parents:
            for field in _PARTS_OF[type(parent)]:
                if type(value := getattr(parent, field, None)) is list:
                    for position, child in enumerate(value):
                        if isinstance(child, ast.AST):
                            self[child] = _new_link(Link, (child, parent, field, position))
                            children.append(child)
                elif isinstance(value, ast.AST):
                    self[value] = _new_link(Link, (value, parent, field, 0))
                    children.append(value)
        by_type, read, written = self._by_type, self._read, self._written
        for child in children:
            by_type[kind := type(child)].append(child)
            if kind is ast.Name:
                (read if type(child.ctx) is ast.Load else written)[child.id].append(child)
            elif kind is ast.Attribute:
                (read if type(child.ctx) is ast.Load else written)[child.attr].append(child)
            elif kind in _BINDERS and (name := bound_word(child)):
                written[name].append(child)
        return children

    def __missing__(self, node: ast.AST) -> Link:
        if link := self.find(node):
            return link
        raise KeyError(node)

    def find(self, node: ast.AST) -> Link | None:
        """None for the root, and for a node of another tree."""
        if node not in self and self._unread and not isinstance(node, ast.Module):
            if 0 < getattr(node, "lineno", 0) < len(self._lines):
                self.open([self._statement_at(self._offset(node))])
            if node not in self:
                self.open_all()
        return self.get(node)

    def _statement_at(self, offset: int) -> ast.AST:
        return self._statements[bisect_right(self._starts, offset) - 1]

    def _open_word(self, word: str) -> None:
        if not self._unread or word in self._searched:
            return
        self._searched.add(word)
        is_sign = word in string.punctuation
        text, wanted = (self._source, word) if is_sign else (self._spaced, f" {word} ")
        found, encoded = set(), wanted.encode(errors="replace")
        offset = text.find(encoded)
        while offset >= 0:
            found.add(self._statement_at(offset))
            offset = text.find(encoded, offset + 1)
        self.open(found)

    def of_type(self, kind: type, word: str = "") -> list[ast.AST]:
        """At least those in the statements that have the word. Unsorted, as are the next two."""
        if word:
            self._open_word(word)
        elif not issubclass(kind, (*_STATEMENTS, ast.alias)):
            self.open_all()
        return self._by_type.get(kind, [])

    def reads(self, word: str) -> list[ast.expr]:
        """The names and attributes that are read, and end in the word."""
        self._open_word(word)
        return self._read.get(word, [])

    def writes(self, word: str) -> list[ast.AST]:
        """The targets, definitions, parameters, imports and patterns that bind it."""
        self._open_word(word)
        return self._written.get(word, [])

    def writes_so_far(self) -> list[tuple[str, list[ast.AST]]]:
        """Those in the statements that are open, by word."""
        return sorted(self._written.items())


def bound_name(alias: ast.alias) -> str:
    """The local name that an import binds."""
    return alias.asname or alias.name.partition(".")[0]


def bound_word(node: ast.AST) -> str | None:
    """What a definition, a handler, a parameter, an import or a pattern binds."""
    if isinstance(node, ast.alias):
        return bound_name(node)
    return (
        node.arg
        if isinstance(node, ast.arg)
        else getattr(node, "name", getattr(node, "rest", None))
    )


def inner_statements(statement: ast.AST) -> list[ast.AST]:
    return [each for field in _BLOCKS_OF[type(statement)] for each in getattr(statement, field)]
