"""What to do about changed keys of PyTorch's `config` modules, and members of its classes."""

import re

from torchfix_codemods.releases.names import NAMES
from torchfix_codemods.releases.rows import renamed, table, warning

INDUCTOR = "torch._inductor.config"
_DIST = "torch.distributed.config"
NO_NAMES = "named tensors are gone; address dimensions by position, or use `einops`"
_SETTING = re.compile(r"torch(\.\w+)+\._?config\.")
_NO_EFFECT = "delete it; it has no effect"

SETTINGS = table(
    {
        "torch._dynamo.config.inline_inbuilt_nn_modules": _NO_EFFECT,
        f"{_DIST}.compile_on_one_rank": renamed("torch.compiler.config.*"),
        f"{_DIST}.pipeline_per_direction_p2p": renamed(f"{_DIST}.pipeline_per_edge_p2p"),
        f"{INDUCTOR} autoheuristic_collect.mixed_mm autoheuristic_use.mixed_mm": "delete it",
        f"{INDUCTOR} use_mixed_mm mixed_mm_choice": _NO_EFFECT,
        f"{INDUCTOR}.benchmark_epilogue_fusion": (renamed(f"{INDUCTOR}.benchmark_template_fusion")),
        f"{INDUCTOR}.max_epilogue_benchmarked_choices": (
            renamed(f"{INDUCTOR}.max_template_fusion_benchmarked_choices")
        ),
        f"{INDUCTOR}.triton.use_block_ptr": warning(
            "2.15", "consider `triton.use_tensor_descriptor`"
        ),
        f"{_DIST}.use_torchcomms": "delete it",
        "torch._dynamo.config.log_level": "call `torch._logging.set_logs(dynamo=level)`",
        "torch._dynamo.config.output_code": "call `torch._logging.set_logs(output_code=True)`",
    }
)

_EVENT = "torch.autograd.profiler_util.FunctionEvent"
_SYMBOLIC = "torch.fx.experimental"
_CUDA_TOTALS = {
    f"{_EVENT}.{old}": f"use `{old.replace('cuda', 'device')}`, which averaged rows need"
    for old in ("cuda_time_total", "self_cuda_time_total", "self_cuda_memory_usage")
}
_OTHERS = {
    f"{_EVENT}.metadata_json": "use `metadata`, a dict and not JSON text",
    "torch.profiler.profile.take_pending_cupti_export": (
        "call `take_pending_cuspy_export`, which 2.14 lacks"
    ),
    "torch cuda.MemPool.allocator xpu.MemPool.allocator": "keep the allocator that you gave it",
    f"{_SYMBOLIC}.symbolic_shapes.ShapeEnv.evaluate_symexpr": "nothing replaces it",
    "torch.distributed.ProcessGroup.supports_completion_hooks": "nothing replaces it",
    f"{_SYMBOLIC}.sym_node.SymNode.guard_size_oblivious": "use `guard_or_false` or `guard_or_true`",
    f"{_EVENT}.event_metadata": "look the key up in `metadata`",
    "torch.Tensor names refine_names align_to align_as rename rename_ has_names": NO_NAMES,
}
_LINEAR_ALGEBRA = "cholesky eig lu qr symeig triangular_solve solve lstsq"
# Each is named after its class.
MEMBERS = (
    table(_CUDA_TOTALS)
    | table(_OTHERS)
    | {f"torch.Tensor.{method}": NAMES[f"torch.{method}"] for method in _LINEAR_ALGEBRA.split()}
)
# Few other objects have a member of the same name.
BY_NAME_ALONE = MEMBERS.keys() - {
    *(f"torch.{device}.MemPool.allocator" for device in ("cuda", "xpu")),
    *(f"torch.Tensor.{name}" for name in ("names", "rename", "rename_", "solve", "lstsq")),
}


def is_setting(name: str) -> bool:
    return bool(_SETTING.match(name))
