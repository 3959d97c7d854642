"""A save to a buffer in memory, and the load of that same buffer."""

import ast

from torchfix.api import Binding, Module, bind, start
from torchfix_codemods.idioms.loading import LOAD, SAVE

# None of them writes, or hands out anything that could.
_HARMLESS = ("close", "flush", "getvalue", "read", "seek", "tell", "truncate")


def is_buffer(module: Module, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and module.resolve(node.func) == "io.BytesIO"


def saves_read_back(module: Module, load: ast.Call) -> list[ast.Call]:
    """The saves that filled the buffer which `load` reads. None, if anything else may have."""
    buffer = _buffer_behind(module, bind(load, ["f"]).get("f"))
    if not buffer or not isinstance(buffer.node, ast.Name):
        return []
    name, tree, saves = buffer.node.id, module.tree, []
    scope = module.scopes.owner(name, buffer.node)
    for use in module.uses(name):
        if not isinstance(use, ast.Name) or buffer not in module.reaching(use).bindings:
            continue
        holder = tree.parent(use)
        holder = tree.parent(holder) if isinstance(holder, ast.keyword) else holder
        called = module.resolve(holder.func) if isinstance(holder, ast.Call) else None
        if tree.body_scope(use) is not scope:
            return []
        if isinstance(holder, ast.Call) and called in SAVE and start(holder) < start(load):
            saves.append(holder)
        elif called not in (*SAVE, *LOAD) and getattr(holder, "attr", None) not in _HARMLESS:
            return []
    return saves


def _buffer_behind(module: Module, file: ast.expr | None) -> Binding | None:
    """The variable that was given an empty buffer. `file` is that, or a copy of its bytes."""
    if not isinstance(file, ast.Name | ast.Call):
        return None
    made: ast.AST | None = file
    if isinstance(file, ast.Name):
        bindings, is_certain = module.reaching(file)
        if not is_certain or len(bindings) != 1:
            return None
        holder = module.tree.parent(bindings[0].node)
        if isinstance(holder, ast.Assign) and len(holder.targets) > 1:
            return None
        made = bindings[0].value or getattr(holder, "context_expr", None)
    if not isinstance(made, ast.Call) or not is_buffer(module, made) or made.keywords:
        return None
    if not made.args:
        return bindings[0] if isinstance(file, ast.Name) else None
    if isinstance(file, ast.Name) and not _is_only_read(module, file):
        return None
    match module.value(made.args[0]):
        case ast.Call(ast.Attribute(ast.Name() as original, "getvalue" | "read")):
            return _buffer_behind(module, original)
    return None


def _is_only_read(module: Module, copy: ast.Name) -> bool:
    own = module.reaching(copy).bindings[0]
    others = (use for use in module.uses(copy.id) if use is not copy)
    return all(
        getattr(module.tree.parent(use), "attr", None) in _HARMLESS
        for use in others
        if own in module.reaching(use).bindings
    )
