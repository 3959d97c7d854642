"""Without `reduce_dtype`, FSDP2 used to reduce gradients in `param_dtype`. PyTorch 2.15 uses the
dtype of the weights. For float32 weights under `param_dtype=torch.bfloat16`, that silently doubles
the gradient traffic and changes the numbers.

The fix writes out the old choice, which changes nothing on 2.14:

```python
policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.bfloat16)
```

To take the more precise reduction instead, write `reduce_dtype=torch.float32`.

The fix is safe if a lock, pin or image, or `--from`, shows that the code runs on an earlier release
today, and unsafe if that is not known. It is also unsafe if the policy may be copied, as by
`dataclasses.replace`, since the copy would keep this `reduce_dtype`.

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
    Project,
    Replace,
    Report,
    Rule,
    Uses,
    bind,
    is_none,
    last_name,
    unpacked,
)
from torchfix_codemods.idioms.sharing import is_shared
from torchfix_codemods.idioms.version_guards import is_guarded, runs_before

_POLICY = [
    f"torch.distributed.{home}.MixedPrecisionPolicy"
    for home in ("fsdp", "fsdp._fully_shard", "fsdp._fully_shard._fsdp_api", "_composable.fsdp")
]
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
                note = _doubt(module, context, call, is_older)
                yield Report(call, _MESSAGE, _fix(module, call, param, reduce, note))


def _is_full_precision(module: Module, dtype: ast.expr) -> bool:
    return is_none(dtype) or module.resolve(getattr(dtype, "func", dtype)) in _FULL_PRECISION


def _doubt(module: Module, context: Context, call: ast.Call, is_older: bool | None) -> str | None:
    if not is_older:
        return "the old `reduce_dtype` is right only for code from an earlier release"
    takers = [given for given in module.tree.all(ast.keyword) if given.arg == "mp_policy"]
    project = context.project
    if is_shared(module, call, takers):
        if file := "this file" if _copies(module) else project.fact(_file_that_copies):
            return f"give any copy of it in {file} its own `reduce_dtype`"
    return None


def _file_that_copies(project: Project) -> str | None:
    for path in project.search(project.root, "dataclasses|copy|MixedPrecisionPolicy"):
        if project.mentions(path, ("replace|MixedPrecisionPolicy",)):
            if (module := project.module(path)) and _copies(module):
                return project.label(path)
    return None


def _copies(module: Module) -> bool:
    """Whether it may make a policy with another `param_dtype` from the fields of one."""
    copies = module.calls("dataclasses.replace", "copy.replace")
    if any("param_dtype" in bind(copy) or unpacked(copy) for copy in copies):
        return True
    sources = (part for call in module.calls(*_POLICY) for part in module.sources(call))
    return any(last_name(part) in ("__dict__", "asdict", "vars") for part in sources)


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
    triggers=("MixedPrecisionPolicy", Uses(*_POLICY)),
    check=check,
    since="2.15",
    severity="changes-results",
)
