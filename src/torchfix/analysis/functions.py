"""The file's own functions and classes, and the calls between them."""

import ast
from collections.abc import Iterator

from torchfix.analysis.arguments import bind, positional_names
from torchfix.analysis.module import Module
from torchfix.analysis.scopes import Binding
from torchfix.analysis.tree import Function, dotted


def definition(module: Module, node: ast.expr) -> Function | ast.ClassDef | None:
    """The function, class or `self.` method in this file that `node` names."""
    if isinstance(node, ast.Name):
        bindings = module.reaching(node).bindings
        found = bindings[0].node if len(bindings) == 1 else None
        return found if isinstance(found, Function | ast.ClassDef) else None
    if isinstance(node, ast.Attribute) and dotted(node.value) in ("self", "cls"):
        owner = enclosing_class(module, node)
        return owner and method(module, owner, node.attr)
    return None


def enclosing_class(module: Module, node: ast.AST) -> ast.ClassDef | None:
    """The innermost class around `node`."""
    while links := module.tree.links_besides_ifs(node):
        for link in links:
            if isinstance(link.parent, ast.ClassDef):
                return link.parent
        node = links[-1].parent
    return None


def lineage(module: Module, cls: ast.ClassDef) -> list[ast.ClassDef]:
    """The class, then those of its ancestors that this file defines."""
    found = [cls]
    for current in found:
        for base in current.bases:
            parent = definition(module, base) if isinstance(base, ast.Name) else None
            if isinstance(parent, ast.ClassDef) and parent not in found:
                found.append(parent)
    return found


def stored_on_self(module: Module, node: ast.expr) -> list[Binding]:
    """For `self.x`, every assignment to it in the methods of its class and its bases."""
    name = dotted(node) or ""
    owner = enclosing_class(module, node) if name.startswith("self.") else None
    members = [member for cls in lineage(module, owner) for member in cls.body] if owner else []
    return [binding for member in members for binding in module.scopes.bindings(member, name)]


def method(module: Module, cls: ast.ClassDef, name: str) -> Function | None:
    """The method of that name, in the class or in an ancestor that the file defines."""
    for current in lineage(module, cls):
        for binding in module.scopes.bindings(current, name):
            if isinstance(binding.node, Function):
                return binding.node
    return None


def callers(module: Module, function: Function) -> Iterator[ast.Call]:
    """The file's own calls of one of its functions."""
    for use in module.uses(function.name):
        if (call := module.call_of(use)) and definition(module, use) is function:
            yield call


def passed(call: ast.Call, function: Function) -> dict[str, ast.expr]:
    """What `call` gives each parameter of one of the file's functions."""
    names = positional_names(function)
    return bind(call, names[1:] if names[:1] in (["self"], ["cls"]) else names)


def given_for(module: Module, parameter: ast.arg) -> list[ast.expr]:
    """What the file's own calls pass for a parameter."""
    function = module.tree.parent(module.tree.parent(parameter))
    if not isinstance(function, Function):
        return []
    values = (passed(call, function).get(parameter.arg) for call in callers(module, function))
    return [value for value in values if value]


def executed(*roots: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, in source order, without the bodies of nested functions."""
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function | ast.Lambda):
            pending += reversed(list(ast.iter_child_nodes(node)))
