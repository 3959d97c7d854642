"""The options of `torch.compiler.nested_compile_region` used to take any Inductor setting. PyTorch
2.15 raises `ValueError` for all but `fallback_by_default` and `max_autotune`. 2.16 also takes
`combo_kernels`, `max_autotune_gemm`, `max_autotune_pointwise` and `max_autotune_reduction`.

The rule reports the other keys in a mapping given to `get_invoke_subgraph_compile_options` or
`NestedCompileRegionOptions`. There is no fix: `torch.compile(options=...)` takes the setting, but
applies it to the whole graph.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, argument
from torchfix_codemods.idioms.version_guards import depends_on_version

_BUILDER = "torch._higher_order_ops.invoke_subgraph.get_invoke_subgraph_compile_options"
_OPTIONS = "torch._higher_order_ops.invoke_subgraph.NestedCompileRegionOptions"
_PARAMETERS = [f"{each}inductor_config_patches" for each in ("fw_", "bw_", "")]
# With the release since which each is taken.
KEYS = dict.fromkeys(("fallback_by_default", "max_autotune"), "2.15") | dict.fromkeys(
    ("combo_kernels", "max_autotune_gemm", "max_autotune_pointwise", "max_autotune_reduction"),
    "2.16",
)
_ADVICE = NoFix("drop it, or give it to `torch.compile(options=...)` for the whole graph")


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, key in dict.fromkeys(_keys(module)):
        if key not in KEYS or not context.targets(KEYS[key]):
            message = f"a nested compile region refuses the setting {key!r} from PyTorch 2.15"
            yield Report(node, message, _ADVICE)


def _keys(module: Module) -> Iterator[tuple[ast.AST, str]]:
    for call in module.calls(_BUILDER, _OPTIONS):
        if depends_on_version(module, call):
            continue
        is_builder = module.resolve(call.func) == _BUILDER
        for parameter in _PARAMETERS:
            position = 0 if is_builder and parameter == _PARAMETERS[0] else None
            for key, place, value in argument(module, call, parameter, position).entries():
                if isinstance(key, str):
                    yield place if value.module is module else call, key


rule = Rule(
    code="TOR525",
    name="nested-region-option",
    doc=__doc__,
    triggers=("invoke_subgraph", Uses(_BUILDER, _OPTIONS)),
    check=check,
    since="2.15",
)
