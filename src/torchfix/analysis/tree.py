"""An index of a syntax tree: what holds each node, and the nodes of each type."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple, TypeVar, cast, get_args

from torchfix.analysis.parsing import MAX_DEPTH, TOO_DEEP
from torchfix.model.errors import SourceError

_Node = TypeVar("_Node", bound=ast.AST)

Function = ast.FunctionDef | ast.AsyncFunctionDef
"""The type of a `def` or an `async def`."""
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


_HAS_BODY = {ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef}
_COMPREHENSIONS = set(get_args(Comprehension))
# The fields that can hold a node, for the commonest types.
_HOLDING: dict[type, tuple[str, ...]] = {
    ast.Name: (),
    ast.Constant: (),
    ast.Attribute: ("value",),
    ast.keyword: ("value",),
    ast.arg: ("annotation",),
    ast.Assign: ("targets", "value"),
    ast.Subscript: ("value", "slice"),
    ast.BinOp: ("left", "right"),
    ast.Tuple: ("elts",),
    ast.List: ("elts",),
    ast.alias: (),
    ast.UnaryOp: ("operand",),
}


class Link(NamedTuple):
    """`child` sits in `parent.<field>`, at `position` if that is a list."""

    child: ast.AST
    parent: ast.AST
    field: str
    position: int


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
    def __init__(self, root: ast.Module) -> None:
        self.root = root
        self._links: dict[ast.AST, tuple[ast.AST, str, int]] = {}
        self._by_type: dict[type, list[ast.AST]] = defaultdict(list)
        self._besides_ifs: dict[ast.AST, list[Link]] = {}
        self._sorted: dict[tuple[type, ...], list[ast.AST]] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}  # Of each `if`, since they nest deeply.
        self._steps: dict[tuple[ast.AST, bool], list[Link]] = {}
        level: list[ast.AST] = [root]
        for _ in range(MAX_DEPTH):
            if not (level := self._index_children(level)):
                return
        raise SourceError(TOO_DEEP)

    def _index_children(self, parents: list[ast.AST]) -> list[ast.AST]:
        children = []
        links, by_type = self._links, self._by_type
        for parent in parents:
            by_type[kind := type(parent)].append(parent)
            for field in _HOLDING.get(kind, kind._fields):
                if not (value := getattr(parent, field, None)):
                    continue
                if type(value) is list:
                    for position, child in enumerate(value):
                        if isinstance(child, ast.AST):
                            links[child] = (parent, field, position)
                            children.append(child)
                # Contexts and operators have no fields, and their instances are shared.
                elif isinstance(value, ast.AST) and value._fields:
                    links[value] = (parent, field, 0)
                    children.append(value)
        return children

    def made_up(self, node: _Node, parent: ast.AST) -> _Node:
        """Places a node that the file does not have, so that its names are looked up from there."""
        self._links[node] = (parent, "value", 0)
        return ast.copy_location(node, parent)

    def all(self, *types: type[_Node]) -> list[_Node]:
        """Every node of these types, in source order."""
        if types not in self._sorted:
            nodes = [node for kind in types for node in self._by_type.get(kind, ())]
            self._sorted[types] = sorted(nodes, key=attrgetter("lineno", "col_offset"))
        return cast("list[_Node]", self._sorted[types])

    @cached_property
    def names(self) -> tuple[dict[str, list[ast.expr]], list[ast.expr]]:
        """The names and attributes that are read, by their last part, and the others. Unsorted."""
        read: dict[str, list[ast.expr]] = defaultdict(list)
        others: list[ast.expr] = []
        for kind, last_part in ((ast.Name, attrgetter("id")), (ast.Attribute, attrgetter("attr"))):
            for node in cast("list[ast.Name]", self._by_type.get(kind, ())):
                (read[last_part(node)] if type(node.ctx) is ast.Load else others).append(node)
        return read, others

    def link(self, node: ast.AST) -> Link:
        return Link(node, *self._links[node])

    def parent(self, node: ast.AST) -> ast.AST:
        return self._links[node][0]

    def links(self, node: ast.AST) -> Iterator[Link]:
        """The steps from `node` up to the module."""
        while node in self._links:
            link = self.link(node)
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
            link = self.link(node) if node in self._links else None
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
        if isinstance(outer, ast.stmt) and node in self._links:  # No climb up a chain of `elif`s.
            inner = self.statement(node)
            return start(outer) <= start(inner) and end(inner) <= end(outer)
        if outer is self.root and node in self._links:
            return True
        return node is outer or any(link.parent is outer for link in self.links(node))

    def is_in_f_string(self, node: ast.AST) -> bool:
        """There, new quotes or a line break could end the string."""
        within = takewhile(lambda link: not isinstance(link.child, ast.stmt), self.links(node))
        return any(isinstance(link.parent, ast.JoinedStr) for link in within)

    def statement(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that is or holds `node`."""
        return next(link.child for link in self.links(node) if isinstance(link.child, ast.stmt))

    def top_statement(self, node: ast.AST) -> ast.stmt:
        *_, last = self.links(node)
        return cast(ast.stmt, last.child)

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement and its siblings."""
        parent, field, _ = self._links[statement]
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
            node, field, position = self._links[node]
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
