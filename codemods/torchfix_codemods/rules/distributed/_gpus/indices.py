"""Which GPU a tensor or a layer is put on, and whether two such GPUs differ."""

import ast
from collections.abc import Mapping

from torchfix.api import Module, bind, dotted, last_name
from torchfix_codemods.rules.distributed._gpus.devices import indexed, is_device_call


def placement(module: Module, node: ast.expr) -> ast.expr | None:
    """`d` in `x.to(d)`, `x.cuda(d)` or `f(device=d)`, through variables."""
    call = module.value(node)
    if not isinstance(call, ast.Call):
        return None
    return bind(call, ["device"] if last_name(call.func) in ("cuda", "to") else []).get("device")


def gpu_index(module: Module, device: ast.expr) -> ast.expr:
    """The index within a device or device string, without `int()`; anything else is as it was."""
    found = indexed(module, device)
    node = module.value(found.gpu if found else device)
    if isinstance(node, ast.Call) and node.args:
        if dotted(node.func) == "int" or (is_device_call(module, node) and len(node.args) == 1):
            return module.value(node.args[0])
    return node


def surely_differ(
    module: Module, first: ast.expr, second: ast.expr, passed: Mapping[str, ast.expr] | None = None
) -> bool:
    """True for `0` and `1`, or `2 * rank` and `2 * rank + 1`. `passed` fills in parameters."""
    (base, offset), (other_base, other_offset) = (
        _base_and_offset(module, device, passed or {}) for device in (first, second)
    )
    return base == other_base and offset != other_offset


def _base_and_offset(
    module: Module, device: ast.expr, passed: Mapping[str, ast.expr]
) -> tuple[str, int]:
    node = gpu_index(module, device)
    if isinstance(node, ast.Name) and node.id in passed:
        node = gpu_index(module, passed[node.id])
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        node = module.value(node.left)
    match node:
        case ast.Constant(value=int(index)):
            return "", index
        case ast.BinOp(left=base, op=ast.Add(), right=ast.Constant(value=int(offset))):
            return ast.dump(module.value(base)), offset
    return ast.dump(node), 0
