"""The rules on tensors of a dtype that an operation no longer takes."""

import ast
from collections.abc import Callable, Iterator

from torchfix.api import (
    Code,
    Context,
    Edit,
    Embed,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    bind,
    last_name,
    spell,
    unpacked,
)
from torchfix_codemods.idioms.instances import always
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.tensors import converted, dtype_of, reshaped
from torchfix_codemods.idioms.unpacking import given_as

_ISTFT = """`istft` is given a real tensor whose last dimension holds the two parts.

Since PyTorch 2.0 it takes only complex tensors.

```python
torch.istft(torch.stack([real, imag], -1), 512)  # before
torch.istft(torch.view_as_complex(torch.stack([real, imag], -1).contiguous()), 512)  # after
```

It is reported where the input is known to be real: it comes from `view_as_real`, from `stft`
without `return_complex=True`, or from putting two tensors side by side in the last dimension.
The fix is safe only if nothing else is possible: the input comes, through no attribute, from
`view_as_real`, from `return_complex=False`, or from the `.real` and `.imag` of a tensor.
"""
_MASK = """A mask of dtype `uint8` is given to `masked_fill`, `masked_select` or `masked_scatter`.

These take only `bool` masks since PyTorch 2.1. The fix converts the mask where it is used, so that
arithmetic such as `1 - mask` goes on working. `~mask` has not been the opposite of such a mask
since 1.2, so that is only reported.

```python
scores.masked_fill(1 - seen.byte(), 0)         # before
scores.masked_fill((1 - seen.byte()) != 0, 0)  # after
```

Unlike `.bool()`, that also compiles in TorchScript.
"""
_MASKED = ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_")


def check_istft(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls("torch.istft", "torch.functional.istft"):
        for spectrum in given_as(module, call, ["input"]):
            if always(module, spectrum, _is_paired, reshaped):
                yield _real_spectrum(module, call, spectrum)


def _real_spectrum(module: Module, call: ast.Call, spectrum: ast.expr) -> Report:
    is_real = _surely(module, spectrum, _is_real)
    fix: Fix | NoFix = NoFix("pass it through `torch.view_as_complex`")
    is_in_call = module.tree.contains(call, spectrum)
    if is_in_call and (view := spell(module, "torch.view_as_complex", call.func)):
        template = f"{view.code}(....contiguous())"
        note = None if is_real else "check that this is a real tensor"
        fix = Fix([Embed(spectrum, template), *view.edits], safe=is_real, note=note)
    message = "since PyTorch 2.0 `istft` takes only a complex tensor"
    return Report(spectrum, message, fix, None if is_real else "warns")


def _surely(module: Module, node: ast.expr, is_wanted: Callable[[Code], bool]) -> bool:
    found = always(module, node, is_wanted, reshaped)
    return found is not None and found.is_closed


def _is_real(code: Code) -> bool:
    module, node = code.module, code.node
    if not isinstance(node, ast.Call) or not _is_paired(code):
        return False
    if module.resolve(node.func) == "torch.stft":
        return "return_complex" in bind(node)
    if module.resolve(node.func) == "torch.view_as_real":
        return True
    parts = getattr(module.value(bind(node, ["tensors"])["tensors"]), "elts", ())
    return all(_surely(module, part, _is_a_part) for part in parts)


def _is_a_part(code: Code) -> bool:
    """`z.real` or `torch.imag(z)`, unless objects of the program have such a member too."""
    read = code.node.func if isinstance(code.node, ast.Call) else code.node
    if not isinstance(read, ast.Attribute) or read.attr not in ("real", "imag"):
        return False
    neighbours = code.module.neighbours
    others = neighbours.in_program(read.attr) if neighbours else []
    return others is not None and not any(
        _binds_member(each, read.attr) for each in (code.module, *others)
    )


def _binds_member(module: Module, member: str) -> bool:
    in_classes = (module.scopes.bindings(cls, member) for cls in module.tree.all(ast.ClassDef))
    return any(in_classes) or any(name.endswith(f".{member}") for name, _ in module.scopes.all())


def _is_paired(code: Code) -> bool:
    module, node = code.module, code.node
    if not isinstance(node, ast.Call) or unpacked(node):
        return False
    name = module.resolve(node.func)
    if name == "torch.stft":
        as_complex = bind(node).get("return_complex", ast.Constant(len(node.args) > 9))
        return isinstance(as_complex, ast.Constant) and not as_complex.value
    if name in ("torch.stack", "torch.cat"):
        given = bind(node, ["tensors", "dim"])
        parts = getattr(module.value(given.get("tensors", node)), "elts", ())
        if len(parts) != 2 or ast.unparse(given.get("dim", node)) != "-1":
            return False
        widened = ("unsqueeze(-1)" in ast.unparse(module.value(part)) for part in parts)
        return name == "torch.stack" or all(widened)
    return name == "torch.view_as_real"


def check_masks(module: Module, context: Context) -> Iterator[Report]:
    for use in (use for name in _MASKED for use in module.uses(name)):
        if not (call := module.call_of(use)):
            continue
        is_function = (module.resolve(use) or "").startswith("torch.")
        if not is_function and (module.resolve(use) or isinstance(use, ast.Name)):
            continue
        for mask in given_as(module, call, ["input", "mask"] if is_function else ["mask"]):
            if not (found := always(module, mask, _is_bytes, _of_the_same_dtype)):
                continue
            message = f"since PyTorch 2.1 `{last_name(use)}` takes no mask of dtype uint8"
            edit: Edit = Embed(mask, "... != 0")
            if isinstance(mask, ast.BinOp):
                edit = Replace(mask, f"({module.code(mask)}) != 0")
            fix: Fix | NoFix = Fix([edit])
            if any(isinstance(code.node, ast.UnaryOp) for code in found.route):
                fix = NoFix("`~` flips all its bits, so make it a `bool` before that")
            elif not module.tree.contains(call, mask):
                fix = Fix([edit], safe=False, note="check what else reads this mapping")
            elif not is_function and (rival := own_method(module, context, last_name(use), 1)):
                note = f"check that this is no `{last_name(use)}` of {rival}"
                fix = Fix([edit], safe=False, note=note)
            yield Report(mask, message, fix)


def _of_the_same_dtype(code: Code) -> ast.expr | None:
    match code.node:
        case ast.BinOp(ast.Constant(1), ast.Sub(), inner) | ast.UnaryOp(ast.Invert(), inner):
            return inner
    return converted(code)


def _is_bytes(code: Code) -> bool:
    return dtype_of(code.node) == "uint8"


rules = (
    Rule("TOR557", "real-spectrum", _ISTFT, ("istft", "torch"), check_istft, since="2.0"),
    Rule(
        "TOR558",
        "byte-mask",
        _MASK,
        ("masked_", ("byte", "Byte", "uint8")),
        check_masks,
        since="2.1",
    ),
)
