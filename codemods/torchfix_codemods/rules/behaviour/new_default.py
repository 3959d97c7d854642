"""A call relies on a default that has changed, and the old one can still be asked for.

| Call | Since | What changed | Fix |
|---|---|---|---|
| `torch.onnx.export` | 2.9 | Another exporter, which needs `onnxscript` | `dynamo=False` |
| `torch.hub.load` | 2.11 | It asks before it runs a new repository | `trust_repo=True` |
| torchvision's `Resize` | 2.2 | It smooths tensors when it shrinks them | `antialias=False` |

The fix is safe if the project is known to come from an earlier release, and nothing is reported if
it comes from a later one: see `--from`. `Resize` is reported only for an earlier release, and only
where it follows `ToTensor` or stands in a `Sequential`, since images were always smoothed. Trusting
a repository is your decision, so that fix is always unsafe.
"""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torchfix.api import (
    AddArgument,
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    bind,
    last_name,
    string,
    unpacked,
)
from torchfix_codemods.idioms.version_guards import runs_before
from torchfix_codemods.releases import index

_FOR_DYNAMO = {"dynamic_shapes", "custom_translation_table", "report", "optimize", "verify"}
_FOR_DYNAMO |= {"external_data", "artifacts_dir", "profile", "dump_exported_program"}
_TRUSTED = ("facebookresearch", "facebookincubator", "pytorch", "fairinternal")


def _is_for_old_exporter(module: Module, call: ast.Call) -> bool:
    """It writes a file and returned nothing."""
    given = bind(call, ["model", "args", "f"])
    model = module.value(given.get("model", call))
    if module.resolve(getattr(model, "func", model)) == "torch.export.export":
        return False
    parent = module.tree.parent(call)
    is_result_used = not isinstance(parent, ast.Expr | ast.Return) and last_name(
        getattr(parent, "targets", [parent])[0]
    ) not in ("_", "torch_out")
    return "f" in given and _FOR_DYNAMO.isdisjoint(given) and not is_result_used


def _is_untrusted(module: Module, call: ast.Call) -> bool:
    given = bind(call, ["repo_or_dir"])
    repository = string(module.value(given.get("repo_or_dir", call))) or ""
    owner, _, name = repository.partition("/")
    return bool(name) and owner not in _TRUSTED and string(given.get("source")) != "local"


def _resizes_tensors(module: Module, call: ast.Call) -> bool:
    if "NEAREST" in module.code(call):
        return False
    _, parent, _, position = module.tree.link(call)
    if isinstance(parent, ast.Call):
        return module.resolve(parent.func) == "torch.nn.Sequential"
    steps = [last_name(getattr(step, "func", step)) for step in getattr(parent, "elts", ())]
    changes = [step for step in steps[:position] if step.endswith(("ToTensor", "ToPILImage"))]
    return bool(changes) and changes[-1].endswith("ToTensor")


class _Default(NamedTuple):
    since: str
    callables: tuple[str, ...]
    keyword: str
    old_value: str
    came: str  # The first release that has the keyword.
    change: str
    applies: Callable[[Module, ast.Call], bool]
    is_silent: bool = False  # It changes results, and raises nothing.
    caution: str | None = None


_DEFAULTS = (
    _Default(
        "2.9",
        ("torch.onnx.export",),
        "dynamo",
        "False",
        "2.5",
        "uses another exporter, which needs onnxscript and cannot export every model",
        _is_for_old_exporter,
    ),
    _Default(
        "2.11",
        ("torch.hub.load",),
        "trust_repo",
        "True",
        "1.12",
        "asks before it first runs this repository, and raises if there is no terminal",
        _is_untrusted,
        caution="the repository's code then runs without a question, as it did before",
    ),
    _Default(
        "2.2",
        ("torchvision.transforms.Resize", "torchvision.transforms.RandomResizedCrop"),
        "antialias",
        "False",
        "1.13",
        "smooths the tensors that it shrinks, so a trained model sees other inputs",
        _resizes_tensors,
        is_silent=True,
    ),
)


def check(module: Module, context: Context) -> Iterator[Report]:
    for row in _DEFAULTS:
        for call in module.calls(*row.callables) if context.targets(row.since) else ():
            if row.keyword in bind(call) or unpacked(call) or not row.applies(module, call):
                continue
            is_older = runs_before(module, context, call, row.since)
            if is_older or (is_older is None and not row.is_silent):
                name = row.callables[0] if len(row.callables) == 1 else last_name(call.func)
                yield Report(
                    call,
                    f"since PyTorch {row.since} `{name}` {row.change}",
                    _fix(module, call, row, bool(is_older)),
                    severity="changes-results" if row.is_silent else None,
                    since=row.since,
                )


def _fix(module: Module, call: ast.Call, row: _Default, is_older: bool) -> Fix | NoFix:
    if index.takes(row.callables[0], row.keyword, module.target) is False:
        return NoFix("the old way is gone; check the result")
    note = row.caution or (None if is_older else f"it goes back to the way before {row.since}")
    edit = AddArgument(call, row.old_value, row.keyword)
    return Fix([edit], safe=not note, note=note, needs_torch=row.came)


_CALLABLES = Uses(*(name for row in _DEFAULTS for name in row.callables))
rule = Rule("TOR559", "new-default", __doc__, (_CALLABLES,), check)
