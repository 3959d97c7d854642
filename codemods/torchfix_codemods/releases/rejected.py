"""Values of arguments that PyTorch used to accept."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from torchfix.api import release
from torchfix_codemods.releases import index

SEQUENCES = ("betas", "schedulers")  # A row for one of these is about each item.


class Rejected(NamedTuple):
    since: str
    callables: tuple[str, ...]
    keyword: str
    position: int | None
    # A test of a literal, or the functions and classes whose results are rejected.
    values: Callable[[object], bool] | tuple[str, ...]
    problem: str
    advice: str
    convert: type | None = None  # It makes an equal value that is accepted.

    @property
    def message(self) -> str:
        return f"since PyTorch {self.since} `{self.keyword}` {self.problem}"


def _is_int(value: object) -> bool:
    return type(value) is int


def _is_zero(value: object) -> bool:
    return value == 0


_LR = "torch.optim.lr_scheduler"
_CONVERT = "convert it"
_REDUCTIONS = ("torch.prod", "torch.sum", "torch.tensor", "numpy.prod", "numpy.sum", "numpy.int64")

_ADAM = (
    "torch.optim.Adam",
    "torch.optim.AdamW",
    "torch.optim.adam.Adam",
    "torch.optim.adamw.AdamW",
)
_RECURRENT = ("torch.nn.LSTM", "torch.nn.GRU", "torch.nn.RNN")
_NORMS = tuple(f"torch.nn.BatchNorm{rank}d" for rank in (1, 2, 3))
REJECTED = (
    Rejected("2.6", _ADAM, "betas", 2, _is_int, "must be floats", _CONVERT, float),
    *(
        Rejected("2.11", (layer,), flag, at, _is_int, "must be a bool", _CONVERT, bool)
        for layer, first in zip(_RECURRENT, (3, 3, 4), strict=True)  # `RNN` has one more before.
        for at, flag in enumerate(("bias", "batch_first"), first)
    ),
    *(
        Rejected(since, _RECURRENT, size, at, _REDUCTIONS, "must be an int", _CONVERT, int)
        for at, (size, since) in enumerate({"input_size": "2.11", "hidden_size": "2.1"}.items())
    ),
    Rejected(
        "2.3",
        ("torch.nn.RNN",),
        "nonlinearity",
        3,
        lambda value: isinstance(value, int),
        "is the fourth argument, where `bias` was",
        "pass `bias`, and what follows it, by keyword",
    ),
    Rejected(
        "2.14",
        ("torch.nn.LinearCrossEntropyOptions",),
        "acc_policy",
        3,
        lambda policy: policy == "balanced",
        'cannot be "balanced"',
        'choose "auto", "accurate" or "compact"',
    ),
    Rejected(
        "2.10",
        _NORMS,
        "eps",
        1,
        _is_zero,
        "must be positive in training",
        "pass a tiny number such as 1e-12, unless you meant another parameter",
    ),
    Rejected(
        "2.0",
        (f"{_LR}.LinearLR",),
        "start_factor",
        1,
        _is_zero,
        "must be above 0",
        "pass a tiny number such as 1e-8",
    ),
    *(
        Rejected(
            "2.4",
            (f"{_LR}.{name}",),
            "schedulers",
            at,
            (f"{_LR}.ReduceLROnPlateau",),
            "cannot hold a `ReduceLROnPlateau`",
            "keep it apart, and call its `step` with the metric",
        )
        for at, name in enumerate(("ChainedScheduler", "SequentialLR"))
    ),
    Rejected(
        "2.9",
        ("torch.compile",),
        "backend",
        None,
        lambda backend: backend == "onnxrt",
        'cannot be "onnxrt"',
        "export with `torch.onnx.export`, and run the result in ONNX Runtime",
    ),
)


@lru_cache(5000)
def rejections(name: str, target: str) -> list[Rejected]:
    rows = (row for row in REJECTED if release(row.since) <= release(target))
    return [row for row in rows if any(index.is_same(name, each) for each in row.callables)]
