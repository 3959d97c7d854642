"""What is written into a container: where it is made, and afterwards."""

import ast
import enum
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.analysis.module import Module
from torchfix.analysis.tree import dotted, last_name
from torchfix.analysis.values.model import Value

ADDING = frozenset(["add", "append", "appendleft", "extend", "insert", "setdefault", "update"])
_READING = {"get", "items", "keys", "values"}
_MAPPINGS = ("builtins.dict", "collections.OrderedDict")
_SEQUENCES = ("builtins.list", "builtins.tuple")


class Spread(enum.Enum):
    """In place of a key: all that another container holds."""

    ITEMS = "*"
    MAPPING = "**"


def key_of(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def is_mapping(value: Value) -> bool:
    is_written = value.kind == "written" and isinstance(value.node, ast.Dict | ast.DictComp)
    return is_written or value.kind == "fields" or (value.kind == "made" and value.of in _MAPPINGS)


def written_parts(value: Value) -> list[tuple[object, ast.expr]] | None:
    """Each part with its key or position, which is None if unknown. None for no container."""
    match value.kind, value.node:
        case "written", ast.Dict(keys, parts):
            named = (key_of(key) if key else Spread.MAPPING for key in keys)
            return list(zip(named, parts, strict=True))
        case "written", ast.List(parts) | ast.Set(parts) | ast.Tuple(parts):
            return list(positioned(parts))
        case "written", ast.DictComp(value=part):
            return [(None, part)]
        case "written", ast.GeneratorExp(part) | ast.ListComp(part) | ast.SetComp(part):
            return [(None, part)]
        case "written", ast.BinOp(left, ast.Add() | ast.BitOr() as operator, right):
            spread = Spread.ITEMS if isinstance(operator, ast.Add) else Spread.MAPPING
            return [(spread, left), (spread, right)]
        case "written", ast.arg():  # `*args` or `**kwargs`, whose entries go along with it.
            return []
        case "made", ast.Call(_, arguments, keywords) if value.of in (*_MAPPINGS, *_SEQUENCES):
            spread = Spread.MAPPING if value.of in _MAPPINGS else Spread.ITEMS
            given = [(keyword.arg or Spread.MAPPING, keyword.value) for keyword in keywords]
            return [*((spread, argument) for argument in arguments), *given]
    return None


def positioned(parts: list[ast.expr]) -> Iterator[tuple[object, ast.expr]]:
    is_counted = True
    for position, part in enumerate(parts):
        if isinstance(part, ast.Starred):
            is_counted = False
            yield Spread.ITEMS, part.value
        else:
            yield position if is_counted else None, part


class Change(NamedTuple):
    """As in `x[key] = value`, `x.key.append(value)` and `del x[key]`."""

    use: ast.expr  # The variable.
    keys: tuple[object, ...]
    value: ast.AST | None  # None for a removal.
    replaces: bool = False


def changes(module: Module, name: str, scope: ast.AST, adding: frozenset[str]) -> list[Change]:
    """What a scope does to the contents of a variable. `adding` names the methods that count."""
    return [
        change
        for use in module.uses(name.rpartition(".")[2], scope)
        if dotted(use) == name
        if not isinstance(use, ast.Name) or module.scopes.owner(name, use) is scope
        for change in _changes_at(module, use, adding)
    ]


def _changes_at(module: Module, use: ast.expr, adding: frozenset[str]) -> Iterator[Change]:
    tree, target = module.tree, use
    keys: tuple[object, ...] = ()
    while isinstance(holder := tree.parent(target), ast.Subscript | ast.Attribute):
        if holder.value is not target:
            break
        keys += (key_of(holder.slice) if isinstance(holder, ast.Subscript) else holder.attr,)
        target = holder
    if not keys:
        return
    if isinstance(holder, ast.AugAssign) and holder.target is target:
        total = tree.made_up(ast.BinOp(target, holder.op, holder.value), holder)
        yield Change(use, keys, total)
    elif not isinstance(context := getattr(target, "ctx", None), ast.Load):
        yield Change(use, keys, target if isinstance(context, ast.Store) else None, True)
    elif call := module.call_of(target):
        *path, method = keys
        first = key_of(call.args[0]) if call.args else None
        if method == "pop" and call.args and not isinstance(first, int):
            yield Change(use, (*path, first), None, True)
        elif method in adding:
            spreads = {"extend": Spread.ITEMS, "update": Spread.MAPPING}
            key = first if method == "setdefault" else spreads.get(str(method))
            yield from (Change(use, (*path, key), value) for value in call.args[-1:])
            for each in call.keywords:
                yield Change(use, (*path, each.arg or Spread.MAPPING), each.value, bool(each.arg))


def is_private(module: Module, container: ast.AST) -> bool:
    """Whether nothing can change it but what `changes` finds."""
    if isinstance(container, ast.Tuple | ast.arg):
        return True
    match module.tree.parent(container):
        case ast.Assign([ast.Name() as target]) | ast.AnnAssign(ast.Name() as target):
            is_field = isinstance(module.tree.scope(target), ast.ClassDef)
            reads = module.reads(target.id, target)
            return not is_field and all(_stays_here(module, use) for use in reads)
    return _stays_here(module, container)


def _stays_here(module: Module, use: ast.AST) -> bool:
    match module.tree.parent(use):
        case ast.Attribute(attr=method):
            return method in _READING or method in ADDING - {"insert"}
        case ast.Call(function):
            return last_name(function) in ("dict", "len", "list", "tuple")
        case ast.keyword(arg=None) | ast.Starred() | ast.Subscript() | ast.Compare():
            return True
        case ast.For() | ast.comprehension() | ast.Assign([ast.Tuple()]):
            return True
    return False
