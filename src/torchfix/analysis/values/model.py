"""One thing that an expression can hold."""

import ast
import enum
from collections.abc import Iterator
from typing import Literal, NamedTuple

from torchfix.analysis.module import Code, Module

_MAPPINGS = ("builtins.dict", "collections.OrderedDict")
_SEQUENCES = ("builtins.list", "builtins.tuple")

Kind = Literal[
    "written",  # The expression says what it is: a literal, a display, an operation.
    "named",  # `of` itself: a class or function of the project, or a dotted name outside it.
    "made",  # By calling `of`: a class of the project, or a dotted name outside it.
    "option",  # Whatever the user gives the option that this call of `add_argument` adds.
    "index",  # The number that this call of `spawn` gives each process.
    "fields",  # Those of the object at `code`, as `vars` gives them.
    "unknown",  # The trail ends here: at a parameter, an attribute, a call or the limit.
    # These two go along with values, and `Values` does not list them.
    "entry",  # `code` is in the container or object, under `keys`.
    "doubt",  # Other code may give another value here, by assigning to the name `of` if any.
]


class Value(NamedTuple):
    """A value, at the place where following it ended."""

    kind: Kind
    code: Code
    of: Code | str | None = None
    keys: tuple[object, ...] = ()  # Outermost first. None stands for any.
    without: frozenset[object] = frozenset()  # The keys whose first values were replaced since.
    is_optional: bool = False  # An entry that a test may have left out.

    @property
    def module(self) -> Module:
        return self.code.module

    @property
    def node(self) -> ast.AST:
        return self.code.node

    @property
    def own_class(self) -> Code | None:
        """The class of the project that it is, or is an object of."""
        if self.kind in ("made", "named") and isinstance(self.of, Code):
            return self.of if isinstance(self.of.node, ast.ClassDef) else None
        return None

    @property
    def is_mapping(self) -> bool:
        if self.kind == "written":
            signature = self.module.tree.parent(self.node)
            is_keywords = getattr(signature, "kwarg", None) is self.node
            return is_keywords or isinstance(self.node, ast.Dict | ast.DictComp)
        return self.kind == "fields" or (self.kind == "made" and self.of in _MAPPINGS)

    @property
    def parts(self) -> list[tuple[object, ast.expr]] | None:
        """Those of a written container, each with its key or position if that is known."""
        match self.kind, self.node:
            case "written", ast.Dict(keys, parts):
                named = (key_of(key) if key else Spread.MAPPING for key in keys)
                return list(zip(named, parts, strict=True))
            case "written", ast.List(parts) | ast.Set(parts) | ast.Tuple(parts):
                return list(positioned(parts))
            case "written", ast.DictComp() as node if source := _filtered(node):
                return [(Spread.SOME, source)]
            case "written", ast.DictComp(value=part):
                return [(None, part)]
            case "written", ast.GeneratorExp(part) | ast.ListComp(part) | ast.SetComp(part):
                return [(None, part)]
            case "written", ast.BinOp(left, ast.Add() | ast.BitOr() as operator, right):
                spread = Spread.ITEMS if isinstance(operator, ast.Add) else Spread.MAPPING
                return [(spread, left), (spread, right)]
            case "written", ast.arg():  # `*args` or `**kwargs`, whose entries go along with it.
                return []
            case "made", ast.Call(_, arguments, keywords) if self.of in (*_MAPPINGS, *_SEQUENCES):
                spread = Spread.MAPPING if self.of in _MAPPINGS else Spread.ITEMS
                given = [(keyword.arg or Spread.MAPPING, keyword.value) for keyword in keywords]
                return [*((spread, argument) for argument in arguments), *given]
        return None

    def dropping(self, keys: frozenset[object]) -> "Value":
        """The same, with nothing under these keys."""
        has_keys = keys and not isinstance(self.node, ast.Constant) and self.kind != "named"
        return self._replace(without=self.without | keys) if has_keys else self


class Spread(enum.Enum):
    """In place of a key: all that another container holds."""

    ITEMS = "*"
    MAPPING = "**"
    SOME = "if"  # Of a mapping, the entries that pass a test.


def _filtered(node: ast.DictComp) -> ast.expr | None:
    """`d`, in `{k: v for k, v in d.items() if ...}`."""
    match node.generators:
        case [ast.comprehension(ast.Tuple(pair), ast.Call(ast.Attribute(source, "items")))]:
            is_unchanged = [*map(ast.unparse, pair)] == [*map(ast.unparse, (node.key, node.value))]
            return source if is_unchanged else None
    return None


def key_of(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def positioned(parts: list[ast.expr]) -> Iterator[tuple[object, ast.expr]]:
    is_counted = True
    for position, part in enumerate(parts):
        if isinstance(part, ast.Starred):
            is_counted = False
            yield Spread.ITEMS, part.value
        else:
            yield position if is_counted else None, part
