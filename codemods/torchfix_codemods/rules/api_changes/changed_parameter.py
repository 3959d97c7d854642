"""A call passes an argument that was removed, deprecated or moved to another position.

Any keyword that an earlier release took and the target does not is reported, for functions, classes
and the methods of an object whose class the file shows. More is known of these:

| Argument | Change | Fix |
|---|---|---|
| `verbose` of a scheduler | removed | Dropped; unsafe unless it is `False` |
| `data_source` of `Sampler` | removed | Dropped |
| `names` of `torch.zeros` and its kin | removed | Dropped if `None` |
| `range` of `make_grid`, `save_image` | removed | Becomes `value_range`; unsafe on 1.13 and 2.0 |
| The fourth and later of `torch.onnx.export` | moved in 2.5 | Passed by keyword |
| `size_average`, `reduce` of losses | deprecated, unless `None` | Literals become `reduction` |
| `use_cuda` of a profiler | removed | Dropped where it changes nothing |
| `broadcast_buffers` of `DistributedDataParallel` | deprecated | Dropped if `True` |
| The sixth and later of `torch.cuda.graph`, `FsspecWriter` | moved in 2.15 | Passed by keyword |
| Any of `torch.compiler.precompile(...)` | not callable in 2.15 | None |
| `"magma"` for `preferred_linalg_library` | deprecated in 2.15 | None |
| `with_modules` of a profiler | deprecated in 2.16 | Dropped; unsafe unless it is `False` |
| `size_oblivious` | removed in 2.16 | None |

A subclass's `super().__init__` counts too, and so do `functools.partial` and a `**` of a
dict that is written out. Code that does not run on the target is left alone. Where another
parameter took a position, and the call may mean either, the fix is safe only for a project that is
known to run on an earlier release. The fix of a call through `super()` is unsafe if the class is
passed around, and there is none if it is mixed with a later base.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    SetKeyword,
    Uses,
    bind,
    last_name,
    string,
)
from torchfix_codemods.idioms.version_guards import is_guarded, runs_before
from torchfix_codemods.releases.changes import Change, first_release_with
from torchfix_codemods.releases.parameters import INHERITED, MOVED, OBLIVIOUS_METHODS
from torchfix_codemods.rules.api_changes._keywords import keyword_reports

_PRECOMPILE = "torch.compiler.precompile"
_LINALG_LIBRARY = "torch.backends.cuda.preferred_linalg_library"


def check(module: Module, context: Context) -> Iterator[Report]:
    for report in _reports(module, context):
        assert isinstance(report.node, ast.AST)
        if not is_guarded(module, report.node):
            yield report


def _reports(module: Module, context: Context) -> Iterator[Report]:
    yield from keyword_reports(module, context)
    for release, report in [*_moved(module, context), *_others(module)]:
        if context.targets(release):
            yield report._replace(since=release)


def _moved(module: Module, context: Context) -> Iterator[tuple[str, Report]]:
    for row in MOVED:
        for call in module.calls(*row.callables):
            late = call.args[row.position :]
            # One more than the old signature took shows that it was written for the new one.
            if not 0 < len(late) <= len(row.keywords) or isinstance(late[0], ast.Dict):
                continue
            is_flag = isinstance(getattr(late[0], "value", None), bool)
            is_old = (
                is_flag or not row.has_successor or runs_before(module, context, call, row.since)
            )
            if is_old is False:
                continue
            last = row.keywords[len(late) - 1]
            fix: Fix | NoFix = Fix(
                [SetKeyword(call, *pair) for pair in zip(late, row.keywords, strict=False)],
                safe=bool(is_old),
                note=None if is_old else f"check that the call was written before {row.since}",
                needs_torch=first_release_with(row.callables[0], module.target, last),
            )
            if any(isinstance(argument, ast.Starred) for argument in call.args):
                fix = NoFix(f"`*` hides the positions; pass `{row.keywords[0]}` by keyword")
            message = f"in PyTorch {row.since} this position is no longer `{row.keywords[0]}`"
            yield row.since, Report(late[0], message, fix)


def _others(module: Module) -> Iterator[tuple[str, Report]]:
    for call in module.calls(_PRECOMPILE):
        advice = NoFix("use `precompile.capture(...)`; `precompile.load` now takes paths")
        yield "2.15", Report(call, f"`{_PRECOMPILE}` cannot be called in PyTorch 2.15", advice)
    for call in module.calls(_LINALG_LIBRARY):
        if string(module.value(bind(call, ["backend"]).get("backend", call))) == "magma":
            message = "MAGMA is deprecated for pivoted LU in PyTorch 2.15"
            yield "2.15", Report(call, message, NoFix('choose `"default"`'), "warns")
    for keyword in module.tree.all(ast.keyword) if "size_oblivious" in module.words else ():
        call_of = module.tree.parent(keyword)
        if keyword.arg == "size_oblivious" and isinstance(call_of, ast.Call):
            if last_name(call_of.func) in OBLIVIOUS_METHODS:
                change = Change("torch", "removed", "drop it, and check the guards", "2.16")
                subject = "the argument `size_oblivious`"
                yield "2.16", change.report(keyword, NoFix(change.advice), subject)


rule = Rule("TOR532", "changed-parameter", __doc__, (("torch", Uses(*INHERITED)),), check)
