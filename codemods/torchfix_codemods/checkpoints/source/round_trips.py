"""A save to a buffer in memory, and the load of that same buffer."""

import ast

from torchfix.api import Binding, Module, argument_values, bind, start
from torchfix_codemods.idioms.loading import LOAD, SAVE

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
    for use in module.reads(name, buffer.node):
        holder = tree.parent(use)
        holder = tree.parent(holder) if isinstance(holder, ast.keyword) else holder
        called = module.resolve(holder.func) if isinstance(holder, ast.Call) else None
        if tree.body_scope(use) is not scope:
            return []
        if isinstance(holder, ast.Call) and called in SAVE:
            if bind(holder, ["obj", "f"]).get("f") is not use:
                return []
            if start(holder) < start(load):
                saves.append(holder)
        elif called not in LOAD and not _is_harmless(module, holder):
            return []
    return saves


def _is_harmless(module: Module, member: ast.AST) -> bool:
    """It neither writes, nor lets a load start in the middle of saved data."""
    call = module.call_of(member) if isinstance(member, ast.Attribute) else None
    given = [ast.unparse(each) for each in argument_values(call)] if call else None
    return getattr(member, "attr", None) in _HARMLESS and given in ([], ["0"])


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
    others = (use for use in module.reads(copy.id, own.node) if use is not copy)
    return all(_is_harmless(module, module.tree.parent(use)) for use in others)
