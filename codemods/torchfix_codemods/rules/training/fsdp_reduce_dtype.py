"""Without `reduce_dtype`, FSDP2 used to reduce gradients in `param_dtype`. PyTorch 2.15 uses the
dtype of the weights. For float32 weights under `param_dtype=torch.bfloat16`, that silently doubles
the gradient traffic and changes the numbers.

The fix writes out the old choice, which changes nothing on 2.14:

```python
policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.bfloat16)
```

To take the more precise reduction instead, write `reduce_dtype=torch.float32`.

The fix is safe if a lock, pin or image, or `--from`, shows that the code runs on an earlier release
today, and unsafe if that is not known. It is also unsafe unless the policy is seen to go nowhere
but to FSDP, since other code may read, compare or copy its `reduce_dtype`.

### Reported, not fixed

- `param_dtype` is computed in the call, so repeating it would run that code twice.

### Left alone

- FSDP1's `MixedPrecision`, which keeps its default.
- Code that already runs on 2.15 or later.
- `param_dtype=torch.float32`, or the default dtype.
- Calls with `*args` or `**kwargs`, which may hold `reduce_dtype`.
- Calls with `param_dtype_override_fn`, which were written for 2.15.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    AddArgument,
    Context,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    Uses,
    bind,
    is_none,
    unpacked,
)
from torchfix_codemods.idioms.sharing import is_shared
from torchfix_codemods.idioms.unpacking import unpacked_entries
from torchfix_codemods.idioms.version_guards import is_guarded, runs_before

_HOMES = ("fsdp", "fsdp._fully_shard", "fsdp._fully_shard._fsdp_api", "_composable.fsdp")
_POLICY = [f"torch.distributed.{home}.MixedPrecisionPolicy" for home in _HOMES]
_TAKE_POLICY = [f"torch.distributed.{home}.fully_shard" for home in _HOMES]
_FULL_PRECISION = ("torch.float32", "torch.float", "torch.get_default_dtype")
_REPEATABLE_CALLS = ("builtins.getattr", "torch.cuda.is_bf16_supported")
_MESSAGE = "PyTorch 2.15 reduces gradients in the dtype of the weights, not in `param_dtype`"


def check(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*_POLICY):
        given = bind(call, ("param_dtype", "reduce_dtype"))
        param, reduce = given.get("param_dtype"), given.get("reduce_dtype")
        if not param or _is_full_precision(module, module.value(param)):
            continue
        is_unset = is_none(module.value(reduce)) if reduce else not unpacked(call)
        if not is_unset or "param_dtype_override_fn" in given:
            continue
        if not is_guarded(module, call, "MixedPrecisionPolicy"):
            if (is_older := runs_before(module, context, call, "2.15")) is not False:
                note = _doubt(module, call, is_older)
                yield Report(call, _MESSAGE, _fix(module, call, param, reduce, note))


def _is_full_precision(module: Module, dtype: ast.expr) -> bool:
    return is_none(dtype) or module.resolve(getattr(dtype, "func", dtype)) in _FULL_PRECISION


def _doubt(module: Module, call: ast.Call, is_older: bool | None) -> str | None:
    if not is_older:
        return "the old `reduce_dtype` is right only for code from an earlier release"
    is_read = any(isinstance(use, ast.Attribute) for use in module.uses("reduce_dtype"))
    if is_read or is_shared(module, call, list(_given_to_fsdp(module))):
        return "check that no other code reads, compares or copies its `reduce_dtype`"
    return None


def _given_to_fsdp(module: Module) -> Iterator[ast.AST]:
    for call in module.calls(*_TAKE_POLICY):
        yield from (keyword for keyword in call.keywords if keyword.arg == "mp_policy")
        for _, value in unpacked_entries(module, call, "mp_policy"):
            is_stored = isinstance(value, ast.Subscript) and isinstance(value.ctx, ast.Store)
            yield module.tree.statement(value) if is_stored else value


def _fix(
    module: Module, call: ast.Call, param: ast.expr, reduce: ast.expr | None, note: str | None
) -> Fix | NoFix:
    if module.resolve(call.func) is None:
        return NoFix("the name may mean another class here; pass `reduce_dtype` to FSDP2's")
    if reduce and not is_none(reduce):
        return NoFix(
            f"`{ast.unparse(reduce)}` is None; set it to `param_dtype` to keep the old way"
        )
    if not all(_is_repeatable(module, part) for part in ast.walk(param)):
        return NoFix("put `param_dtype` in a variable, and pass that as `reduce_dtype` too")
    code = module.code(param) if param.lineno == param.end_lineno else ast.unparse(param)
    edit = Replace(reduce, code) if reduce else AddArgument(call, code, "reduce_dtype")
    return Fix([edit], safe=not note, note=note)


def _is_repeatable(module: Module, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return module.resolve(node.func) in _REPEATABLE_CALLS
    return not isinstance(
        node, ast.Await | ast.GeneratorExp | ast.NamedExpr | ast.Yield | ast.YieldFrom
    )


rule = Rule(
    code="TOR510",
    name="fsdp-reduce-dtype",
    doc=__doc__,
    triggers=(Uses(*_POLICY),),
    check=check,
    since="2.15",
    severity="changes-results",
)
