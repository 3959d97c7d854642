"""The rewrites that belong to no family."""

import ast

from torchfix.api import (
    AddArgument,
    Edit,
    Embed,
    Fix,
    Module,
    Replace,
    SetKeyword,
    Unprovable,
    import_beside,
    remove_argument,
)
from torchfix_codemods.idioms.torchscript import names_in
from torchfix_codemods.rules.api_changes._site import Rewrite, Site, literal_flag

CONSTANTS = {
    "torch._six.string_classes": "(str, bytes)",
    "torch._six.int_classes": "int",
    "torch._six.PY3": "True",
    "torch._six.PY37": "True",
}
_ATTENTION = "torch.nn.attention"
# In the order of the old parameters.
_BACKENDS = {
    "enable_flash": "FLASH_ATTENTION",
    "enable_math": "MATH",
    "enable_mem_efficient": "EFFICIENT_ATTENTION",
    "enable_cudnn": "CUDNN_ATTENTION",
}


def _range(site: Site) -> Fix:
    module = site.module
    given = site.arguments("start end step", "out dtype layout device requires_grad")
    step = _whole_literal(given["step"]) if "step" in given else 1
    bounds = [given[name] for name in ("start", "end") if name in given]
    if not step or len(bounds) < 2 or any(map(_is_fraction, bounds)):
        raise Unprovable("its end depends on rounding or on the step")
    edits = site.retarget("torch.arange")
    end, beyond = given["end"], 1 if step > 0 else -1
    # A fractional end gives the default dtype, as `range` did, and also works in TorchScript.
    has_dtype = "dtype" in given and (module.resolve(given["dtype"]) or "").startswith("torch.")
    point = "" if has_dtype or "out" in given else ".0"
    if (literal := _whole_literal(end)) is not None:
        edits.append(Replace(end, f"{literal + beyond}{point}"))
    elif step > 0 and (count := _one_more(module, end)):
        edits.append(Replace(end, f"float({count})" if point else count))
    else:
        edits.append(Embed(end, f"... {'+' if step > 0 else '-'} 1{point}"))
    note = "it differs for a fractional bound, an empty or huge range, or a default device"
    return Fix(edits, safe=False, note=note)


def _one_more(module: Module, end: ast.expr) -> str | None:
    """`n` for `n - 1`."""
    match end:
        case ast.BinOp(count, ast.Sub(), ast.Constant(1)) if "\n" not in module.code(end):
            return module.code(count) if module.is_builtin("float", end) else None
    return None


def _whole_literal(node: ast.expr) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = _whole_literal(node.operand)
        return value and -value
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _is_fraction(node: ast.expr) -> bool:
    return any(
        isinstance(part, ast.Constant) and isinstance(part.value, float) for part in ast.walk(node)
    )


def _sdp_kernel(site: Site) -> Fix:
    given, call = site.arguments(" ".join(_BACKENDS)), site.call
    flags = {name: literal_flag(value) for name, value in given.items()}
    if None in flags.values():
        raise Unprovable("a flag is not a literal")
    imports = import_beside(site.module, _ATTENTION, ("SDPBackend", "sdpa_kernel"), site.node)
    if imports is None:
        enumeration, edits = (
            site.spelled(f"{_ATTENTION}.SDPBackend").code,
            site.retarget(f"{_ATTENTION}.sdpa_kernel"),
        )
    else:
        enumeration, edits = "SDPBackend", [Replace(site.node, "sdpa_kernel"), *imports]
    enabled = (backend for name, backend in _BACKENDS.items() if flags.get(name, True))
    backends = f"[{', '.join(f'{enumeration}.{backend}' for backend in enabled)}]"
    if not given:
        return Fix([*edits, AddArgument(call, backends)], needs_torch="2.4")
    first, *others = given.values()
    edits += [SetKeyword(call, first, None), Replace(first, backends)]
    return Fix([*edits, *(remove_argument(call, other) for other in others)], needs_torch="2.4")


def _register_pytree_node(site: Site) -> Fix:
    site.arguments(
        "cls flatten_fn unflatten_fn",
        "serialized_type_name to_dumpable_context from_dumpable_context flatten_with_keys_fn",
    )
    return Fix(
        site.retarget("torch.utils._pytree.register_pytree_node"),
        safe=False,
        note="registering a class twice now raises, where it only warned",
    )


def _impl_abstract(site: Site) -> Fix:
    if len(site.arguments("qualname func", "lib").keys() - {"lib"}) > len(site.call.args):
        raise Unprovable("the name and the function can no longer be keywords")
    return Fix(site.retarget("torch.library.register_fake"))


def _upsample_bilinear(site: Site) -> Fix:
    site.arguments("input size scale_factor")
    edits: list[Edit] = [
        AddArgument(site.call, '"bilinear"', "mode"),
        AddArgument(site.call, "True", "align_corners"),
    ]
    return Fix(site.retarget("torch.nn.functional.interpolate") + edits)


def _constant(site: Site) -> Fix:
    code = CONSTANTS[site.name]
    if not all(site.module.is_builtin(name, site.node) for name in names_in(code)):
        raise Unprovable("a built-in name means something else here")
    return Fix([site.replaced_by(code)])


REWRITES: dict[str, Rewrite] = {
    **dict.fromkeys(CONSTANTS, _constant),
    "torch.range": _range,
    "torch.backends.cuda.sdp_kernel": _sdp_kernel,
    "torch.utils._pytree._register_pytree_node": _register_pytree_node,
    "torch.library.impl_abstract": _impl_abstract,
    "torch.nn.functional.upsample_bilinear": _upsample_bilinear,
}
