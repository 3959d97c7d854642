"""A syntax tree that can be climbed, and small questions about its nodes."""

import ast
from collections.abc import Iterator
from itertools import takewhile
from operator import attrgetter
from typing import TypeVar, cast, get_args

from torchfix.analysis.index import Index, Link

_Node = TypeVar("_Node", bound=ast.AST)

Function = ast.FunctionDef | ast.AsyncFunctionDef
"""The type of a `def` or an `async def`."""
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


_HAS_BODY = {ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef}
_COMPREHENSIONS = set(get_args(Comprehension))


def start(node: ast.AST) -> tuple[int, int]:
    """The node's first line, and its column there in UTF-8 bytes."""
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end(node: ast.AST) -> tuple[int, int]:
    """As `start`, for the place just after the node."""
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def dotted(node: ast.AST) -> str | None:
    """`a.b.c` as it is spelled, or None for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str:
    """`c` for `c` and for `anything.c`; otherwise empty."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def string(node: ast.AST | None) -> str | None:
    """The value of a string literal; None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_none(node: ast.AST | None) -> bool:
    """Whether it is the literal `None`."""
    return isinstance(node, ast.Constant) and node.value is None


def arms(node: ast.expr) -> list[ast.expr]:
    """`[a, b]` for `a if test else b`; otherwise the node alone."""
    return arms(node.body) + arms(node.orelse) if isinstance(node, ast.IfExp) else [node]


def is_try(node: ast.AST) -> bool:
    """Whether it is a `try`, with `except` or `except*`."""
    return hasattr(node, "finalbody")  # Python 3.10 has no `TryStar` to name.


class Tree:
    def __init__(self, root: ast.Module, text: str = "") -> None:
        self.root = root
        self.index = Index(root, text)
        self._besides_ifs: dict[ast.AST, list[Link]] = {}
        self._sorted: dict[tuple[type, ...], list[ast.AST]] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}  # Of each `if`, since they nest deeply.
        self._steps: dict[tuple[ast.AST, bool], list[Link]] = {}

    def made_up(self, node: _Node, parent: ast.AST) -> _Node:
        """Places a node that the file does not have, so that its names are looked up from there."""
        self.index[node] = Link(node, parent, "value", 0)
        return ast.copy_location(node, parent)

    def all(self, *types: type[_Node]) -> list[_Node]:
        """Every node of these types, in source order. Only statements and imports come cheap."""
        if types not in self._sorted:
            nodes = [node for kind in types for node in self.index.of_type(kind)]
            self._sorted[types] = sorted(nodes, key=attrgetter("lineno", "col_offset"))
        return cast("list[_Node]", self._sorted[types])

    def keywords(self, name: str) -> list[ast.keyword]:
        """Every `name=` in a call, in source order."""
        return [each for each in self.near(name, ast.keyword) if each.arg == name]

    def near(self, word: str, kind: type[_Node]) -> list[_Node]:
        """As `all`, but cheap: it may leave out statements whose text lacks the word or bracket."""
        return cast("list[_Node]", sorted(self.index.of_type(kind, word), key=start))

    def link(self, node: ast.AST) -> Link:
        return self.index[node]

    def parent(self, node: ast.AST) -> ast.AST:
        return self.index[node].parent

    def links(self, node: ast.AST) -> Iterator[Link]:
        """The steps from `node` up to the module."""
        while link := self.index.get(node) or self.index.find(node):
            yield link
            node = link.parent
            if type(node) is ast.If:
                yield from self._above(node, False)
                return

    def links_in_function(self, node: ast.AST) -> Iterator[Link]:
        """The steps from `node` up to the body of its function, whose caller is unknown."""
        for link in self.links(node):
            yield link
            if type(link.parent) is ast.If:
                yield from self._above(link.parent, True)
                return
            if isinstance(link.parent, Function | ast.Lambda) and link.field == "body":
                return

    def links_besides_ifs(self, node: ast.AST) -> list[Link]:
        """As `links_in_function`, without those into an `if`, so that a chain is climbed once."""
        if node not in self._besides_ifs:
            link = self.index.find(node)
            if not link or (
                isinstance(link.parent, Function | ast.Lambda) and link.field == "body"
            ):
                return [link] if link else []
            above = self.links_besides_ifs(link.parent)
            steps = [*above] if type(link.parent) is ast.If else [link, *above]
            if type(node) is not ast.If:
                return steps
            self._besides_ifs[node] = steps
        return self._besides_ifs[node]

    def _above(self, node: ast.AST, in_function: bool) -> list[Link]:
        """Each `if` remembers its steps, since every `elif` lies within all those before it."""
        if (node, in_function) not in self._steps:
            link = self.link(node)
            if type(link.parent) is ast.If:
                steps = [link, *self._above(link.parent, in_function)]
            else:
                steps = list((self.links_in_function if in_function else self.links)(node))
            self._steps[node, in_function] = steps
        return self._steps[node, in_function]

    def contains(self, outer: ast.AST, node: ast.AST) -> bool:
        if isinstance(outer, ast.stmt) and self.index.find(node):  # No climb up a chain of `elif`s.
            inner = self.statement(node)
            return start(outer) <= start(inner) and end(inner) <= end(outer)
        if outer is self.root and self.index.find(node):
            return True
        return node is outer or any(link.parent is outer for link in self.links(node))

    def is_in_f_string(self, node: ast.AST) -> bool:
        """There, new quotes or a line break could end the string."""
        within = takewhile(lambda link: not isinstance(link.child, ast.stmt), self.links(node))
        return any(isinstance(link.parent, ast.JoinedStr) for link in within)

    def statement(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that is or holds `node`."""
        while not isinstance(node, ast.stmt):
            node = self.index[node].parent
        return node

    def top_statement(self, node: ast.AST) -> ast.stmt:
        *_, last = self.links(node)
        return cast(ast.stmt, last.child)

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement and its siblings."""
        _, parent, field, _ = self.index[statement]
        return cast("list[ast.stmt]", getattr(parent, field))

    def scope(self, node: ast.AST) -> ast.AST:
        """The module, class, function or comprehension in which `node` is evaluated."""
        in_iterable, passed = False, []
        while node is not self.root:
            if node in self._scopes:
                node = self._scopes[node]
                break
            if type(node) is ast.If:
                passed.append(node)
            _, node, field, position = self.index[node]
            if type(node) in _HAS_BODY and field == "body":
                break
            is_first_iterable = in_iterable and field == "generators" and position == 0
            if type(node) in _COMPREHENSIONS and not is_first_iterable:
                break
            in_iterable = field == "iter"
        for statement in passed:
            self._scopes[statement] = node
        return node

    def body_scope(self, node: ast.AST) -> ast.AST:
        """Like `scope`, but looking through comprehensions."""
        scope = self.scope(node)
        while isinstance(scope, Comprehension):
            scope = self.scope(scope)
        return scope
