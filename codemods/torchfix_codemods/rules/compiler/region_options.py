"""The options of `torch.compiler.nested_compile_region` used to take any Inductor setting. PyTorch
2.15 raises `ValueError` for all but `fallback_by_default` and `max_autotune`. 2.16 also takes
`combo_kernels`, `max_autotune_gemm`, `max_autotune_pointwise` and `max_autotune_reduction`.

The rule reports the other keys in a mapping given to `get_invoke_subgraph_compile_options` or
`NestedCompileRegionOptions`. There is no fix: `torch.compile(options=...)` takes the setting, but
applies it to the whole graph.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, bind
from torchfix_codemods.idioms.unpacking import written_entries
from torchfix_codemods.idioms.version_guards import depends_on_version

_BUILDER = "torch._higher_order_ops.invoke_subgraph.get_invoke_subgraph_compile_options"
_OPTIONS = "torch._higher_order_ops.invoke_subgraph.NestedCompileRegionOptions"
# With the release since which each is taken.
KEYS = dict.fromkeys(("fallback_by_default", "max_autotune"), "2.15") | dict.fromkeys(
    ("combo_kernels", "max_autotune_gemm", "max_autotune_pointwise", "max_autotune_reduction"),
    "2.16",
)
_ADVICE = NoFix("drop it, or give it to `torch.compile(options=...)` for the whole graph")


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, key in dict(_keys(module)).items():
        if key not in KEYS or not context.targets(KEYS[key]):
            message = f"a nested compile region refuses the setting {key!r} from PyTorch 2.15"
            yield Report(node, message, _ADVICE)


def _keys(module: Module) -> Iterator[tuple[ast.AST, str]]:
    for call in module.calls(_BUILDER, _OPTIONS):
        if depends_on_version(module, call):
            continue
        positional = ["fw_inductor_config_patches"] if module.resolve(call.func) == _BUILDER else []
        for parameter, argument in bind(call, positional).items():
            if parameter.endswith("config_patches"):
                yield from ((place, key) for key, place, _ in written_entries(module, argument))


rule = Rule(
    code="TOR525",
    name="nested-region-option",
    doc=__doc__,
    triggers=("invoke_subgraph", Uses(_BUILDER, _OPTIONS)),
    check=check,
    since="2.15",
)
