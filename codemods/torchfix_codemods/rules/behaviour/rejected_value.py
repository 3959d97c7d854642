"""An argument has a value that PyTorch used to accept, and now rejects.

| Call | Rejected | Fix |
|---|---|---|
| `Adam`, `AdamW` | An integer in `betas`, as in `(0, 0.99)` | Makes it a float |
| `RNN`, `LSTM`, `GRU` | 0 or 1 for `bias` or `batch_first` | Makes it a `bool` |
| The same | A tensor or a NumPy number for a size | Makes it an `int` |
| `RNN` | `bias` as the fourth argument | None |
| `LinearCrossEntropyOptions` | `acc_policy="balanced"` | None |
| `BatchNorm1d` to `3d` | An `eps` of 0, in training | None |
| `LinearLR` | A `start_factor` of 0 | None |
| `SequentialLR`, `ChainedScheduler` | A `ReduceLROnPlateau` among the schedulers | None |
| `torch.compile` | The backend `onnxrt` | None |

The value is followed to where it is written, and the default of a parameter or of an option counts.
The fix is unsafe if other code sees the value, or a caller may pass a tensor.
"""

import ast
from collections.abc import Iterator
from functools import partial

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
    Value,
    Values,
    WrapInCall,
    argument,
    argument_values,
    bind,
    default_of,
    remove_argument,
    unpacked,
    values,
)
from torchfix_codemods.idioms.instances import has_other_callers
from torchfix_codemods.idioms.sharing import is_shared
from torchfix_codemods.idioms.unpacking import unpacked_entries
from torchfix_codemods.releases.parameters import LOADERS
from torchfix_codemods.releases.rejected import REJECTED, SEQUENCES, Rejected


def check(module: Module, context: Context) -> Iterator[Report]:
    for row in REJECTED:
        for call in module.calls(*row.callables) if context.targets(row.since) else ():
            yield from _reports(module, row, call)


def _reports(module: Module, row: Rejected, call: ast.Call) -> Iterator[Report]:
    rejects = partial(_rejects, row)
    whole = argument(module, call, row.keyword, row.position)
    is_sequence = row.keyword in SEQUENCES
    parts = whole.items() if is_sequence else whole
    if not any(map(rejects, _seen(parts))):
        return
    if is_sequence:  # Each item where it is written, if that is in this file.
        items = [entry.value.node for entry in whole.entries() if entry.value.module is module]
    else:
        names = [""] * row.position + [row.keyword] if row.position is not None else []
        given = bind(call, names).get(row.keyword)
        items = [given] if given else [v for _, v in unpacked_entries(module, call, row.keyword)]
    traced = ((item, values(module, item)) for item in items if isinstance(item, ast.expr))
    rejected = [(item, found) for item, found in traced if any(map(rejects, _seen(found)))]
    for item, found in rejected or [(call, parts)]:
        is_sure = found.is_closed or all(map(rejects, _seen(found)))
        fix = _converted(module, row, item, found) if rejected else NoFix(row.advice)
        yield Report(item, row.message, fix, None if is_sure else "warns", row.since)


def _rejects(row: Rejected, value: Value) -> bool:
    if isinstance(row.values, tuple):
        return value.kind == "made" and value.of in row.values
    return isinstance(value.node, ast.Constant) and row.values(value.node.value)


def _seen(found: Values) -> list[Value]:
    """The known values. The file's own calls may all pass over a default that others rely on."""
    seen = list(found)
    for code in found.route if has_other_callers(found) else ():
        signature = code.module.tree.parent(code.node)
        if isinstance(code.node, ast.arg) and isinstance(signature, ast.arguments):
            if isinstance(default := default_of(code.node, signature), ast.Constant):
                seen += found.at(code.at(default))
    return [value for value in seen if value.kind not in ("unknown", "option")]


def _converted(module: Module, row: Rejected, item: ast.expr, found: Values) -> Fix | NoFix:
    if row.convert and isinstance(item, ast.Constant):
        fix = Fix([Replace(item, repr(row.convert(item.value)))])
    elif row.convert and module.is_builtin(row.convert.__name__, item):
        fix = Fix([WrapInCall(item, (row.convert.__name__,))])
    else:
        return NoFix(row.advice)
    takers = {value for call in module.calls(*row.callables) for value in argument_values(call)}
    if is_shared(module, item, takers):
        return fix._replace(safe=False, note="check its other uses, as in a name")
    is_number = found.all(lambda v: v.kind == "option" or isinstance(v.node, ast.Constant))
    if row.convert is float and (not is_number or has_other_callers(found)):
        return fix._replace(safe=False, note="check that no caller passes a tensor")
    return fix


def check_prefetching(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*LOADERS):
        given = bind(call, [""] * 5 + ["num_workers"])
        factor, workers = given.get("prefetch_factor"), given.get("num_workers")
        # Only 2, the default, went with no workers.
        if not factor or _constants(module, factor) != {2} or unpacked(call):
            continue
        if workers and 0 not in _constants(module, workers):
            continue
        # The fix drops one of them, or evaluates the other twice.
        if any(
            isinstance(n, ast.Call) for each in (factor, workers or factor) for n in ast.walk(each)
        ):
            continue
        tested = (node for test, _ in module.control.conditions(call) for node in ast.walk(test))
        if workers and ast.unparse(workers) in map(ast.unparse, tested):
            continue
        if not workers or isinstance(workers, ast.Constant):
            fix = Fix([remove_argument(call, factor)])
        else:
            test = module.code(workers)
            if isinstance(workers, ast.IfExp | ast.NamedExpr):
                test = f"({test})"
            template = f"... if {test} else None"
            fix = Fix([Embed(factor, template)], needs_torch="2.0")
        yield Report(factor, _NEEDS_WORKERS, fix)


def _constants(module: Module, node: ast.expr) -> set[object]:
    """Any other value that it is seen to hold stands for itself."""
    found = (value.node for value in _seen(values(module, node)))
    return {each.value if isinstance(each, ast.Constant) else each for each in found}


_SIGNS = (Uses(*(n for row in REJECTED for n in row.callables if n != "torch.compile")), "onnxrt")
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
        ("prefetch_factor", Uses(*LOADERS)),
        check_prefetching,
        since="2.0",
    ),
)
