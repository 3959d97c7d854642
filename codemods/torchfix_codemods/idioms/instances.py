"""The class of PyTorch's that an object surely belongs to, where the source shows it."""

import ast

from torchfix.api import (
    Function,
    Module,
    dotted,
    enclosing_class,
    is_none,
    lineage,
    stored_on_self,
)
from torchfix_codemods.releases.table import PACKAGES

TENSOR = "torch.Tensor"
_MAKERS = """tensor as_tensor from_numpy zeros ones empty full rand randn randint arange linspace
    eye zeros_like ones_like empty_like full_like rand_like randn_like cat stack matmul mm
    FloatTensor LongTensor"""
_MAKES_A_TENSOR = {f"torch.{name}" for name in _MAKERS.split()}
# These return an object of the same class.
_KEEP_THE_CLASS = """to cuda cpu float double half eval train clone detach contiguous view reshape
    permute transpose t squeeze unsqueeze flatten sum mean refine_names rename align_to"""
_MAX_DEPTH = 8


def class_of(module: Module, node: ast.expr, depth: int = _MAX_DEPTH) -> str | None:
    """For `self` and `super()`, it is the one class that the file's own class derives from."""
    match node:
        case _ if not depth:
            return None
        case ast.Name("self") | ast.Call(ast.Name("super")):
            owner = enclosing_class(module, node)
            return _foreign_base(module, owner) if owner else None
        case ast.Call(ast.Attribute(value, method)) if not module.resolve(node.func):
            keeps = method in _KEEP_THE_CLASS.split()
            return class_of(module, value, depth - 1) if keeps else None
        case ast.Call(function):
            name = _of_torch(module.resolve(function))
            return TENSOR if name in _MAKES_A_TENSOR else name
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.MatMult()):
            return TENSOR if class_of(module, left, depth - 1) == TENSOR else None
        case ast.Name() | ast.Attribute():
            bindings = module.reaching(node).bindings or stored_on_self(module, node)
            held = {
                class_of(module, binding.value, depth - 1)
                if binding.value
                else _declared(module, binding.node, depth)
                for binding in bindings
                if not is_none(binding.value)
            }
            return held.pop() if len(held) == 1 else None
    return None


def _declared(module: Module, target: ast.AST, depth: int) -> str | None:
    if isinstance(target, ast.arg):
        # An argument may be of a subclass, which has what it likes. Those of tensors are rare.
        is_tensor = target.annotation and module.resolve(target.annotation) == TENSOR
        return TENSOR if is_tensor else None
    holder = module.tree.parent(target)
    if isinstance(holder, ast.withitem):
        made = class_of(module, holder.context_expr, depth - 1)
        return made if made and made.endswith((".profile", ".SummaryWriter")) else None
    return None


def _foreign_base(module: Module, cls: ast.ClassDef) -> str | None:
    own = lineage(module, cls)
    names = {c.name for c in own}
    bases = {
        module.resolve(base.value if isinstance(base, ast.Subscript) else base)
        for c in own
        for base in c.bases
        if dotted(base) not in names or module.resolve(base)
    } - {"abc.ABC", "typing.Generic", "builtins.object"}
    return _of_torch(bases.pop()) if len(bases) == 1 else None


def _of_torch(name: str | None) -> str | None:
    return name if name and name.partition(".")[0] in PACKAGES else None


def defines(module: Module, member: str) -> bool:
    """Whether the file gives any object a member of this name, or answers for every name."""
    for name, binding in module.scopes.all():
        is_member = "." in name or isinstance(module.tree.scope(binding.node), ast.ClassDef)
        if is_member and name.rpartition(".")[2] == member:
            return True
        if isinstance(binding.node, Function) and name == "__getattr__":
            return True
    return f'"{member}",' in module.text or f"'{member}'," in module.text
