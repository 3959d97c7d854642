"""The statements of a Python file that set an environment variable, and when they run."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import (
    Edit,
    Module,
    RemoveItem,
    RemoveStatement,
    argument_values,
    bind,
    dotted,
    end,
    start,
    string,
)
from torchfix_codemods.idioms.environ import is_environ

_SETTERS = ("os.environ.setdefault", "os.putenv")
_LENIENT_READS = ("os.environ.get", "os.getenv")


class Write(NamedTuple):
    node: ast.expr  # The subscript, call or mapping entry.
    value: ast.expr | None
    is_default: bool = False
    is_putenv: bool = False
    removal: tuple[Edit, ...] = ()  # Empty where it is not written out plainly enough to remove.


def _environ_stores(module: Module) -> list[ast.Subscript]:
    stores = (item for item in module.tree.all(ast.Subscript) if isinstance(item.ctx, ast.Store))
    return [store for store in stores if is_environ(module, store.value)]


def writes(module: Module, variable: str) -> Iterator[Write]:
    def is_key(node: ast.AST | None) -> bool:
        return isinstance(node, ast.expr) and string(module.value(node)) == variable

    for target in _environ_stores(module):
        if is_key(target.slice):
            statement = module.tree.statement(target)
            alone = isinstance(statement, ast.Assign) and statement.targets == [target]
            removal = (RemoveStatement(statement),) if alone and string(target.slice) else ()
            yield Write(target, getattr(statement, "value", None), removal=removal)
    for call in module.calls(*_SETTERS):
        given = bind(call, ("key", "value"))
        if is_key(given.get("key")):
            plain = isinstance(module.tree.parent(call), ast.Expr) and string(given["key"])
            is_putenv = module.resolve(call.func) == "os.putenv"
            removal = (RemoveStatement(module.tree.statement(call)),) if plain else ()
            yield Write(call, given.get("value"), not is_putenv, is_putenv, removal)
    for mapping in module.tree.all(ast.Dict):
        for position, key in enumerate(mapping.keys):
            if key and is_key(key):
                entry = Write(key, mapping.values[position])
                yield from _in_mapping(module, mapping, entry, position if string(key) else None)
    for keyword in module.tree.all(ast.keyword):
        holder = module.tree.parent(keyword)
        if keyword.arg == variable and isinstance(holder, ast.Call):
            position = len(holder.args) + holder.keywords.index(keyword)
            yield from _in_mapping(module, holder, Write(holder, keyword.value), position)


def _in_mapping(
    module: Module, mapping: ast.Dict | ast.Call, entry: Write, position: int | None
) -> Iterator[Write]:
    statement = module.tree.statement(mapping)
    applier = getattr(statement, "value", None)
    if isinstance(statement, ast.AugAssign) and is_environ(module, statement.target):
        parts = [applier]
    elif isinstance(applier, ast.Call) and module.resolve(applier.func) == "os.environ.update":
        parts = [mapping] if mapping is applier else [*argument_values(applier)]
    else:
        if _is_applied_later(module, mapping):
            yield entry
        return
    if mapping not in parts or position is None or isinstance(statement, ast.Assign | ast.Return):
        yield entry
        return
    size = (
        len(mapping.keys) if isinstance(mapping, ast.Dict) else len(mapping.args + mapping.keywords)
    )
    # The comments beside the entry, and below it, would go with its comma.
    first, last = start(entry.value or mapping)[0], end(entry.value or mapping)[0]
    is_last = position == size - 1
    nearby = module.lines[first - 1 - is_last : last] + [
        t for t in module.lines[last : last + 1] if t.lstrip().startswith("#")
    ]
    has_comment = "#" in module.code(mapping) and any("#" in line for line in nearby)
    if size > 1 and not has_comment:
        yield entry._replace(removal=(RemoveItem(mapping, position),))
    elif size == 1 == len(parts) and "#" not in module.code(statement):
        yield entry._replace(removal=(RemoveStatement(statement),))
    else:
        yield entry


def _is_applied_later(module: Module, mapping: ast.expr) -> bool:
    """Whether the mapping reaches `os.environ`, and is not meant for a child process."""
    feeds: list[ast.expr] = [a for call in module.calls("os.environ.update") for a in call.args]
    for setter in [*_environ_stores(module), *module.references(*_SETTERS)]:
        parents = (link.parent for link in module.tree.links_in_function(setter))
        feeds += [loop.iter for loop in parents if isinstance(loop, ast.For)]
    return any(mapping in module.sources(feed) for feed in feeds)


def fragile_read(
    module: Module, variable: str, write: Write | None, is_passed_in: bool
) -> ast.expr | None:
    """A use of the variable's name that is not known to cope with its being unset, or set early.

    Unless a launcher passes the value in, every read sees another.
    """
    tree = module.tree
    for name in tree.all(ast.Constant):
        if name.value != variable or (write and tree.statement(name) is tree.statement(write.node)):
            continue
        use = tree.parent(name)
        is_earlier = write and start(name) < start(write.node)
        if is_earlier or not is_passed_in or isinstance(tree.statement(name), ast.Assert):
            return name
        if isinstance(use, ast.Call) and module.resolve(use.func) in _LENIENT_READS:
            user = tree.parent(use)
            converted = isinstance(user, ast.Call) and dotted(user.func) in ("int", "float")
            if len(use.args) < 2 and (converted or isinstance(user, ast.Attribute | ast.BinOp)):
                return name
        elif not isinstance(use, ast.Compare | ast.Dict):
            return name
    return None
