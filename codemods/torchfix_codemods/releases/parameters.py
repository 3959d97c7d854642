"""Parameters that were removed or deprecated, and defaults that changed."""

from collections.abc import Mapping
from typing import NamedTuple

from torchfix_codemods.releases.settings import NO_NAMES

# Where `verbose` stood.
_SCHEDULERS = {
    f"torch.optim.lr_scheduler.{name}": position
    for position, names in {
        2: "LRScheduler _LRScheduler",
        3: "LambdaLR MultiplicativeLR ExponentialLR",
        4: "StepLR MultiStepLR ConstantLR SequentialLR PolynomialLR CosineAnnealingLR",
        5: "LinearLR CosineAnnealingWarmRestarts",
        9: "ReduceLROnPlateau",
        13: "CyclicLR",
        14: "OneCycleLR",
    }.items()
    for name in names.split()
}
_SAMPLERS = {"torch.utils.data.Sampler": 0, "torch.utils.data.sampler.Sampler": 0}
_LOSS_CLASSES = "L1 SmoothL1 MSE NLL KLDiv BCE BCEWithLogits CrossEntropy"
_LOSS_FUNCTIONS = """l1_loss smooth_l1_loss mse_loss nll_loss kl_div cross_entropy
    binary_cross_entropy binary_cross_entropy_with_logits"""
_LOSSES = (
    *(f"torch.nn.{name}Loss" for name in _LOSS_CLASSES.split()),
    *(f"torch.nn.functional.{name}" for name in _LOSS_FUNCTIONS.split()),
)
_REDUCTION = 'pass `reduction`: "none" for a false `reduce`, else "sum" for a false `size_average`'
_PROFILERS = ("torch.profiler.profile", "torch.autograd.profiler.profile")
_GRIDS = ("torchvision.utils.make_grid", "torchvision.utils.save_image")
_WARPS = tuple(
    f"torchvision.transforms.{name}"
    for name in ("RandomAffine", "RandomRotation", "functional.affine", "functional.rotate")
)
LOADERS = ("torch.utils.data.DataLoader", "torch.utils.data.dataloader.DataLoader")
_AGENTS = "torch.distributed.elastic.agent.server"


class Dropped(NamedTuple):
    """The index knows when it went. A keyword with no row is still found once it is gone."""

    callables: tuple[str, ...]  # Without any, the row is for the functions of `torch` itself.
    keyword: str
    advice: str
    # The literal values with which it does nothing. With any other, dropping it is unsafe.
    idle: tuple[object, ...] = ()
    loss: str | None = None  # What dropping it then changes. Without this, it is only reported.
    positions: Mapping[str, int] = {}  # By callable, where it was the last parameter.
    unused_since: str | None = None  # From this release it is optional, and no value matters.
    warns_since: str | None = None
    gone_since: str | None = None  # Only where a decorator hides that from the index.
    new: str | None = None  # A keyword that does the same.
    ignored_on: tuple[str, ...] = ()  # Releases that may take the old keyword and not use it.


class Default(NamedTuple):
    since: str
    callables: tuple[str, ...]
    keyword: str
    position: int | None
    change: str
    advice: str
    is_harmless: bool  # Unless the build or the environment is unusual.


DROPPED = (
    Dropped(
        tuple(_SCHEDULERS),
        "verbose",
        "drop it, and print `get_last_lr()` yourself",
        idle=(False,),
        loss="it no longer prints the rate",
        positions=_SCHEDULERS,
        warns_since="2.2",
    ),
    Dropped(
        tuple(_SAMPLERS),
        "data_source",
        "drop it",
        positions=_SAMPLERS,
        unused_since="2.2",
        warns_since="2.1",
    ),
    Dropped(_LOSSES, "size_average", _REDUCTION, warns_since="1.6"),
    Dropped(_LOSSES, "reduce", _REDUCTION, warns_since="1.6"),
    Dropped(_PROFILERS[:1], "use_cuda", "choose with `activities`", warns_since="1.8"),
    Dropped(_PROFILERS[1:], "use_cuda", 'pass `use_device="cuda"`', (False,), warns_since="2.4"),
    Dropped(
        (
            "torch.nn.parallel.DistributedDataParallel",
            "torch.nn.parallel.distributed.DistributedDataParallel",
        ),
        "broadcast_buffers",
        "use `forward_sync_buffers`",
        idle=(True,),
        warns_since="2.13",
    ),
    Dropped(
        _PROFILERS,
        "with_modules",
        "drop it; `with_stack=True` records modules",
        idle=(False,),
        loss="TorchScript modules are no longer recorded",
        warns_since="2.16",
    ),
    Dropped(
        LOADERS,
        "pin_memory_device",
        "drop it; the current accelerator is used",
        loss="earlier releases pin for that device",
        warns_since="2.9",
    ),
    Dropped(
        ("torch.distributed.checkpoint.save", "torch.distributed.checkpoint.load"),
        "coordinator_rank",
        "drop it; rank 0 coordinates",
        idle=(0,),
        gone_since="2.3",
    ),
    Dropped(_GRIDS, "range", "pass `value_range`", new="value_range", ignored_on=("1.13", "2.0")),
    Dropped(_WARPS[::2], "fillcolor", "pass `fill`"),
    Dropped(_WARPS, "resample", "pass `interpolation`, as an `InterpolationMode`"),
    Dropped(("torchaudio.load", "torchaudio.save"), "filepath", "pass `uri`"),
    Dropped((), "names", NO_NAMES, idle=(None,)),
)

INHERITED = {"verbose", "data_source"}  # Dropped keywords of classes that projects derive from.

# Where a function's `**kwargs` go.
PASSED_ON = {"torchvision.utils.save_image": "torchvision.utils.make_grid"}

DEFAULTS = (
    Default(
        "2.16",
        ("torch.compiler.precompile.capture",),
        "tracer",
        None,
        "is now `DynamoTracer()`",
        "pass `tracer=MakeFxTracer()` to keep the old one",
        is_harmless=False,
    ),
    Default(
        "2.16",
        (
            "torch.amp.GradScaler",
            "torch.GradScaler",
            "torch.distributed.fsdp.sharded_grad_scaler.ShardedGradScaler",
        ),
        "device",
        0,
        "is now the accelerator of the build",
        'pass `"cuda"` to keep it on builds for other devices',
        is_harmless=True,
    ),
    *(
        Default(
            "2.16",
            (f"{_AGENTS}.{agent}",),
            "exit_barrier_timeout",
            position,
            "now follows `TORCH_ELASTIC_EXIT_BARRIER_TIMEOUT`",
            "pass 300 to keep it where that variable is set",
            is_harmless=True,
        )
        for agent, position in (
            ("local_elastic_agent.LocalElasticAgent", 3),
            ("SimpleElasticAgent", 1),
        )
    ),
)

# These took `size_oblivious` until 2.16, on `ShapeEnv` and `SymNode`.
OBLIVIOUS_METHODS = (
    "bound_sympy",
    "simplify",
    "evaluate",
    "evaluate_expr",
    "evaluate_sym_node",
    "_maybe_evaluate_static",
)
