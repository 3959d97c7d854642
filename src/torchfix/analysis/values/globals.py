"""Whether other files may put something else in the place of a global."""

import ast

from torchfix.analysis.module import Code, Module
from torchfix.analysis.tree import Function, string


def may_be_replaced(code: Code) -> bool:
    """For a function's read of a global, or for a definition in a file that is imported."""
    module, node = code.module, code.node
    if isinstance(node, ast.Name):
        return code.is_outer_variable() and module.fact(_is_replaced, node.id)
    is_at_top = isinstance(node, Function) and module.tree.parent(node) is module.tree.root
    return is_at_top and module.fact(_is_replaced, code.name)


def _is_replaced(module: Module, name: str) -> bool:
    """What comes from outside the project is left to the rules, which know its full name."""
    if not (neighbours := module.neighbours):
        return False
    bindings = module.scopes.bindings(module.tree.root, name)
    imported = (each for b in bindings if b.imported for each in neighbours.lookup(b.imported))
    if all(b.imported for b in bindings) and not any(isinstance(each, Code) for each in imported):
        return False
    if not any(b.imported for b in bindings) and neighbours.starred(module, name):
        return True
    others = neighbours.importing(name)
    return others is None or any(_may_set(each, name) for each in others)


def _may_set(module: Module, name: str) -> bool:
    """As an attribute of a module, or by name, as `setattr` and `mock.patch` do."""
    stores = (each for each in module.tree.index.writes(name) if isinstance(each, ast.Attribute))
    texts = (each for each in module.tree.near(name, ast.Constant) if string(each))
    return any(module.resolve(store.value) for store in stores) or any(
        str(text.value).rpartition(".")[2] == name
        and isinstance(module.tree.parent(text), ast.Call)
        for text in texts
    )
