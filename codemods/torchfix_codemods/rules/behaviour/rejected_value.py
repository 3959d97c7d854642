"""An argument has a value that PyTorch used to accept, and now rejects.

| Call | Rejected | Fix |
|---|---|---|
| `Adam`, `AdamW` | An integer in `betas`, as in `(0, 0.99)` | Makes it a float |
| `RNN`, `LSTM`, `GRU` | 0 or 1 for `bias` or `batch_first` | Makes it a `bool` |
| The same | A tensor or a NumPy number for a size | Makes it an `int` |
| `BatchNorm1d` to `3d` | An `eps` of 0, in training | None |
| `LinearLR` | A `start_factor` of 0 | None |
| `SequentialLR`, `ChainedScheduler` | A `ReduceLROnPlateau` among the schedulers | None |
| `torch.compile` | The backend `onnxrt` | None |

A value counts if it is written out, or is the default of a parameter or of the file's own
command-line option. The fix is unsafe if other code sees the value, or a caller may pass a tensor.
"""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torchfix.api import (
    Context,
    Embed,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    Uses,
    WrapInCall,
    argument_values,
    bind,
    remove_argument,
    unpacked,
)
from torchfix_codemods.idioms.sharing import is_shared
from torchfix_codemods.rules.behaviour._origins import literal


class _Rejected(NamedTuple):
    since: str
    callables: tuple[str, ...]
    keyword: str
    position: int | None
    rejects: Callable[[Module, ast.expr], bool]  # The argument, or any item of it.
    problem: str
    advice: str
    convert: type | None = None  # It makes an equal value that is accepted.


def _constant(test: Callable[[object], bool]) -> Callable[[Module, ast.expr], bool]:
    return lambda module, node: (value := literal(module, node)) is not None and test(value.value)


def _may_be_an_array(module: Module, node: ast.expr) -> bool:
    values = [node, *(binding.value for binding in module.reaching(node).bindings)]
    return any(isinstance(v, ast.Call) and module.resolve(v.func) in _REDUCTIONS for v in values)


def _is_plateau(module: Module, node: ast.expr) -> bool:
    made = module.value(node)
    return isinstance(made, ast.Call) and module.resolve(made.func) == f"{_LR}.ReduceLROnPlateau"


_LR = "torch.optim.lr_scheduler"
_CONVERT = "convert it"
_REDUCTIONS = ("torch.prod", "torch.sum", "torch.tensor", "numpy.prod", "numpy.sum", "numpy.int64")
_IS_INT = _constant(lambda value: type(value) is int)
_IS_ZERO = _constant(lambda value: value == 0)

_ADAM = (
    "torch.optim.Adam",
    "torch.optim.AdamW",
    "torch.optim.adam.Adam",
    "torch.optim.adamw.AdamW",
)
_RECURRENT = ("torch.nn.LSTM", "torch.nn.GRU", "torch.nn.RNN")
_NORMS = tuple(f"torch.nn.BatchNorm{rank}d" for rank in (1, 2, 3))
_LOADERS = ("torch.utils.data.DataLoader", "torch.utils.data.dataloader.DataLoader")
_REJECTED = (
    _Rejected("2.6", _ADAM, "betas", 2, _IS_INT, "must be floats", _CONVERT, float),
    *(
        _Rejected("2.11", (layer,), flag, at, _IS_INT, "must be a bool", _CONVERT, bool)
        for layer, first in zip(_RECURRENT, (3, 3, 4), strict=True)  # `RNN` has one more before.
        for at, flag in enumerate(("bias", "batch_first"), first)
    ),
    *(
        _Rejected(since, _RECURRENT, size, at, _may_be_an_array, "must be an int", _CONVERT, int)
        for at, (size, since) in enumerate({"input_size": "2.11", "hidden_size": "2.1"}.items())
    ),
    _Rejected(
        "2.10",
        _NORMS,
        "eps",
        1,
        _IS_ZERO,
        "must be positive in training",
        "pass a tiny number such as 1e-12, unless you meant another parameter",
    ),
    _Rejected(
        "2.0",
        (f"{_LR}.LinearLR",),
        "start_factor",
        1,
        _IS_ZERO,
        "must be above 0",
        "pass a tiny number such as 1e-8",
    ),
    *(
        _Rejected(
            "2.4",
            (f"{_LR}.{name}",),
            "schedulers",
            at,
            _is_plateau,
            "cannot hold a `ReduceLROnPlateau`",
            "keep it apart, and call its `step` with the metric",
        )
        for at, name in enumerate(("ChainedScheduler", "SequentialLR"))
    ),
    _Rejected(
        "2.9",
        ("torch.compile",),
        "backend",
        None,
        _constant(lambda backend: backend == "onnxrt"),
        'cannot be "onnxrt"',
        "export with `torch.onnx.export`, and run the result in ONNX Runtime",
    ),
)


def check(module: Module, context: Context) -> Iterator[Report]:
    for row in _REJECTED:
        for call in module.calls(*row.callables) if context.targets(row.since) else ():
            names = [""] * row.position + [row.keyword] if row.position is not None else []
            argument = bind(call, names).get(row.keyword)
            for item in getattr(module.value(argument), "elts", [argument]) if argument else ():
                if row.rejects(module, item):
                    message = f"since PyTorch {row.since} `{row.keyword}` {row.problem}"
                    fix = _converted(module, row, item)
                    if isinstance(fix, Fix) and is_shared(module, item, _arguments(module, row)):
                        fix = fix._replace(safe=False, note="check its other uses, as in a name")
                    yield Report(item, message, fix, since=row.since)


def _arguments(module: Module, row: _Rejected) -> set[ast.expr]:
    return {value for call in module.calls(*row.callables) for value in argument_values(call)}


def _converted(module: Module, row: _Rejected, item: ast.expr) -> Fix | NoFix:
    if row.convert and isinstance(item, ast.Constant):
        return Fix([Replace(item, repr(row.convert(item.value)))])
    if row.convert and module.is_builtin(row.convert.__name__, item):
        fix = Fix([WrapInCall(item, (row.convert.__name__,))])
        nodes = (binding.node for binding in module.reaching(module.value(item)).bindings)
        if row.convert is float and any(isinstance(node, ast.arg) for node in nodes):
            return fix._replace(safe=False, note="check that no caller passes a tensor")
        return fix
    return NoFix(row.advice)


def check_prefetching(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*_LOADERS):
        given = bind(call, [""] * 5 + ["num_workers"])
        factor, workers = given.get("prefetch_factor"), given.get("num_workers")
        # Only 2, the default, went with no workers.
        if not factor or getattr(literal(module, factor), "value", None) != 2 or unpacked(call):
            continue
        if workers and getattr(literal(module, workers), "value", None) != 0:
            continue
        tested = (node for test, _ in module.control.conditions(call) for node in ast.walk(test))
        if workers and ast.unparse(workers) in map(ast.unparse, tested):
            continue
        if not workers or isinstance(workers, ast.Constant):
            fix = Fix([remove_argument(call, factor)])
        else:
            template = f"... if {module.code(workers)} else None"
            fix = Fix([Embed(factor, template)], needs_torch="2.0")
        yield Report(factor, _NEEDS_WORKERS, fix)


_SIGNS = (Uses(*(n for row in _REJECTED for n in row.callables if n != "torch.compile")), "onnxrt")
_NEEDS_WORKERS = "since PyTorch 2.0 `prefetch_factor` must be None without workers"
_PREFETCHING = """A `DataLoader` with no workers is given `prefetch_factor=2`, once its default.

Since PyTorch 2.0 that raises. The fix drops the argument, or passes it only if there are workers.
"""
rules = (
    Rule("TOR556", "rejected-value", __doc__, (_SIGNS,), check),
    Rule(
        "TOR556",
        "prefetch-without-workers",
        _PREFETCHING,
        ("prefetch_factor", Uses(*_LOADERS)),
        check_prefetching,
        since="2.0",
    ),
)
