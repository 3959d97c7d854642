"""Where a value comes from, through variables, attributes and command-line options."""

import ast
from collections.abc import Callable

from torchfix.api import (
    Module,
    argument_values,
    arms,
    bind,
    default_of,
    dotted,
    enclosing_class,
    last_name,
    stored_on_self,
    string,
)

_MAX_STEPS = 50
# Methods that keep a tensor's dtype.
_RESHAPING = {
    *("clone", "contiguous", "cpu", "cuda", "detach", "expand", "expand_as", "flatten", "permute"),
    *("repeat", "reshape", "squeeze", "t", "transpose", "tril", "triu", "unsqueeze", "view"),
}


def always(
    module: Module,
    node: ast.expr,
    is_wanted: Callable[[ast.expr], bool],
    behind: Callable[[ast.expr], ast.expr | None] = lambda _: None,
    surely: bool = False,
) -> bool:
    """Whether every value that `node` can hold is wanted, or has a wanted one `behind` it.

    `surely` follows no attribute, since a subclass or any holder of the object may set it.
    """
    pending = [node]
    for current in pending:
        if is_wanted(current):
            continue
        if surely and isinstance(current, ast.Attribute):
            return False
        inner = behind(current)
        earlier = [inner] if inner else _assigned(module, current)
        if not earlier or len(pending) > _MAX_STEPS:
            return False
        pending += [value for value in earlier if value not in pending]
    return any(map(is_wanted, pending))


def _assigned(module: Module, node: ast.expr) -> list[ast.expr]:
    """Empty unless all of its values are known."""
    if isinstance(node, ast.IfExp):
        return arms(node)
    bindings, certain = module.reaching(node)
    if isinstance(node, ast.Attribute) and not certain:
        bindings = stored_on_self(module, node)
        if not bindings:
            return _buffers(module, node)
    values = [binding.value for binding in bindings if binding.value]
    if len(values) < len(bindings):
        return []
    return [value for value in values if getattr(value, "value", value) is not None]


def _buffers(module: Module, node: ast.Attribute) -> list[ast.expr]:
    owner = enclosing_class(module, node) if dotted(node.value) == "self" else None
    calls = filter(None, map(module.call_of, module.uses("register_buffer")))
    given = (bind(c, ["name", "tensor"]) for c in calls if enclosing_class(module, c) is owner)
    return [g["tensor"] for g in given if string(g.get("name")) == node.attr and "tensor" in g]


def reshaped(module: Module, node: ast.expr) -> ast.expr | None:
    """The tensor that `node` only cuts, reshapes or moves."""
    if isinstance(node, ast.Subscript):
        return node.value
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return None
    if module.resolve(node.func.value) == "torch":
        return node.args[0] if node.func.attr in _RESHAPING and node.args else None
    if node.func.attr == "view" and any(map(_may_be_dtype, argument_values(node))):
        return None
    moves = node.func.attr == "to" and len(node.args) + len(node.keywords) == 1
    if node.func.attr in _RESHAPING or (moves and _is_device(node)):
        return node.func.value
    return None


def _may_be_dtype(node: ast.expr) -> bool:
    return (dotted(node) or "").startswith("torch.") or "dtype" in last_name(node)


def _is_device(call: ast.Call) -> bool:
    device = bind(call, ["device"]).get("device")
    return device is not None and (bool(string(device)) or "device" in (dotted(device) or ""))


def literal(module: Module, node: ast.expr) -> ast.Constant | None:
    """What it is, or what it is by default, as a parameter or an option of the file's parser."""
    value: ast.expr | None = module.value(node)
    if isinstance(value, ast.Name):
        match module.reaching(value).bindings:
            case [binding] if isinstance(binding.node, ast.arg):
                signature = module.tree.parent(binding.node)
                assert isinstance(signature, ast.arguments)
                value = default_of(binding.node, signature)
    elif isinstance(value, ast.Attribute) and not module.reaching(value).bindings:
        value = _option_default(module, value.attr)
    return value if isinstance(value, ast.Constant) else None


def _option_default(module: Module, name: str) -> ast.expr | None:
    for call in filter(None, map(module.call_of, module.uses("add_argument"))):
        flags = filter(None, map(string, call.args))
        if name in (flag.lstrip("-").replace("-", "_") for flag in flags):
            default = bind(call).get("default")
            return None if string(default) else default  # Text goes through the option's `type`.
    return None


def whole_test(module: Module, node: ast.AST) -> ast.AST:
    """The `and`, `or` or `not` of which `node` is a part."""
    while isinstance(parent := module.tree.parent(node), ast.BoolOp | ast.UnaryOp):
        node = parent
    return node
