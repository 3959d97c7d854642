"""A call relies on a default that has changed, and the old one can still be asked for.

| Call | Since | What changed | Fix |
|---|---|---|---|
| `torch.onnx.export` | 2.9 | Another exporter, which needs `onnxscript` | `dynamo=False` |
| `torch.hub.load` | 2.11 | It asks before it runs a new repository | `trust_repo=True` |
| torchvision's `Resize` | 2.2 | It smooths tensors when it shrinks them | `antialias=False` |

The fix is safe if a lock, pin or image, or `--from`, shows that the code runs on an earlier release
today. Nothing is reported if it runs on a later one. Where that is not known, as with only a
floor, the fix is unsafe, and only what raises is reported: no `Resize`, and no export in a project
that has `onnxscript`.

`Resize` counts only where it follows `ToTensor` or stands in a `Sequential`, since images were
always smoothed. Trusting a repository is your decision, so that fix is always unsafe.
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
    Severity,
    Uses,
    bind,
    last_name,
    string,
)
from torchfix_codemods.idioms.unpacking import leaves_out
from torchfix_codemods.idioms.version_guards import runs_before
from torchfix_codemods.releases import index

_FOR_DYNAMO = {"dynamic_shapes", "custom_translation_table", "report", "optimize", "verify"}
_FOR_DYNAMO |= {"external_data", "artifacts_dir", "profile", "dump_exported_program"}
_TRANSFORMS = "torchvision.transforms."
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
    callable: str
    keyword: str
    old_value: str
    change: str
    applies: Callable[[Module, ast.Call], bool]
    position: int | None = None  # Where it can be given without its keyword.
    is_silent: bool = False  # It changes results, and raises nothing.
    new_dependency: str | None = None  # Without this package, the call raises.
    caution: str | None = None


_DEFAULTS = (
    _Default(
        "2.9",
        "torch.onnx.export",
        "dynamo",
        "False",
        "uses a new exporter",
        _is_for_old_exporter,
        is_silent=True,
        new_dependency="onnxscript",
    ),
    _Default(
        "2.11",
        "torch.hub.load",
        "trust_repo",
        "True",
        "asks to trust this repository, and raises with no terminal",
        _is_untrusted,
        caution="it runs the repository's code unasked, as before",
    ),
    *(
        _Default(
            "2.2",
            _TRANSFORMS + name,
            "antialias",
            "False",
            "smooths the tensors that it shrinks, so a model sees other inputs",
            _resizes_tensors,
            position,
            is_silent=True,
        )
        for name, position in (("Resize", 3), ("RandomResizedCrop", 4))
    ),
)


def check(module: Module, context: Context) -> Iterator[Report]:
    for row in _DEFAULTS:
        for call in module.calls(row.callable) if context.targets(row.since) else ():
            if leaves_out(call, row.keyword, row.position) and row.applies(module, call):
                yield from _report(module, context, call, row)


def _report(module: Module, context: Context, call: ast.Call, row: _Default) -> Iterator[Report]:
    if (is_older := runs_before(module, context, call, row.since)) is False:
        return
    message = f"since PyTorch {row.since} `{row.callable.removeprefix(_TRANSFORMS)}` {row.change}"
    fix = _fix(module, call, row, bool(is_older))
    if row.new_dependency and not _is_installed(context, row.new_dependency):
        # Where no file says which torch is installed, none shows what else is.
        severity: Severity = "breaks" if context.today.supported else "warns"
        yield Report(call, f"{message}, which needs {row.new_dependency}", fix, severity, row.since)
    elif not row.is_silent:
        yield Report(call, message, fix, since=row.since)
    elif is_older:
        yield Report(call, message, fix, "changes-results", row.since)


def _is_installed(context: Context, package: str) -> bool:
    from torchfix_codemods.jobs.reach import files_serving  # It loads every reader of jobs.

    paths = files_serving(context.project, context.path.parent)
    return any(context.project.mentions(path, (package,)) for path in paths)


def _fix(module: Module, call: ast.Call, row: _Default, is_older: bool) -> Fix | NoFix:
    having = [name for name in index.releases() if index.takes(row.callable, row.keyword, name)]
    if module.target not in having:
        return NoFix("the old way is gone; check the result")
    unsure = f"`{row.keyword}={row.old_value}` is right only for code from an earlier release"
    note = row.caution or (None if is_older else unsure)
    edit = AddArgument(call, row.old_value, row.keyword)
    return Fix([edit], safe=not note, note=note, needs_torch=having[0])


_CALLABLES = Uses(*(row.callable for row in _DEFAULTS))
rule = Rule("TOR559", "new-default", __doc__, (_CALLABLES,), check)
