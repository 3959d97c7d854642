"""What is done to the contents of a variable after it is assigned."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.analysis.functions import enclosing_class
from torchfix.analysis.module import Code, Module
from torchfix.analysis.tree import dotted, last_name, start
from torchfix.analysis.values.model import Spread, key_of

ADDING = frozenset(["add", "append", "appendleft", "extend", "insert", "setdefault", "update"])
_READING = {"get", "items", "keys", "values"}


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


def is_target(code: Code) -> bool:
    """That of `x += 1` stands for the earlier value."""
    is_read = isinstance(getattr(code.node, "ctx", None), ast.Load)
    return not is_read and not isinstance(code.module.tree.parent(code.node), ast.AugAssign)


def scope_of(module: Module, variable: ast.AST) -> ast.AST:
    if isinstance(variable, ast.Name):
        return module.scopes.owner(variable.id, variable) or module.tree.root
    on_self = (dotted(variable) or "").startswith("self.")
    return (on_self and enclosing_class(module, variable)) or module.tree.body_scope(variable)


def can_be_seen(module: Module, change: ast.expr, use: ast.AST) -> bool:
    """Not if it is made to an earlier value of the variable, or after the contents were read."""
    tree = module.tree
    if not isinstance(use, ast.Name) or is_target(Code(module, use)):
        return True
    if set(module.reaching(change).bindings).isdisjoint(module.reaching(use).bindings):
        return False
    holder = tree.parent(use)
    is_unpacked = isinstance(holder, ast.keyword) and holder.arg is None
    if not is_unpacked or tree.scope(change) is not tree.scope(use) or start(change) < start(use):
        return True
    return any(isinstance(link.parent, ast.For | ast.While) for link in tree.links_in_function(use))


def is_private(module: Module, container: ast.AST) -> bool:
    """Whether nothing can change it but what `changes` finds."""
    if isinstance(container, ast.Tuple):
        return True
    if isinstance(container, ast.arg):
        return all(_stays_here(module, use) for use in module.reads(container.arg, container))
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
        case ast.keyword(arg=None) | ast.Starred() | ast.Compare():
            return True
        case ast.Subscript(_, index, context):  # These two move the other items.
            return not isinstance(index, ast.Slice) and not isinstance(context, ast.Del)
        case ast.For() | ast.comprehension() | ast.Assign([ast.Tuple()]):
            return True
    return False
