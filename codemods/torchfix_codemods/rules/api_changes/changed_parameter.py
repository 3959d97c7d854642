"""A call passes an argument that was removed, deprecated or moved, or lacks a required one.

Any keyword that an earlier release took and the target does not is reported, for functions, classes
and the methods of an object whose class the file shows. So is a call that fits only an earlier
signature; arguments that moved are then passed by keyword. More is known of these:

| Argument | Change | Fix |
|---|---|---|
| `verbose` of a scheduler | removed | Dropped; unsafe unless it is `False` |
| `data_source` of `Sampler` | removed | Dropped |
| `names` of `torch.zeros` and its kin | removed | Dropped if `None` |
| `range` of `make_grid`, `save_image` | removed | Becomes `value_range`; unsafe on 1.13 and 2.0 |
| `size_average`, `reduce` of losses | deprecated, unless `None` | Literals become `reduction` |
| `use_cuda` of a profiler | removed | Dropped where it changes nothing |
| `broadcast_buffers` of `DistributedDataParallel` | deprecated | Dropped if `True` |
| `pin_memory_device` of `DataLoader` | deprecated | Dropped, unsafely |
| `coordinator_rank` of distributed checkpoints | removed | Dropped if 0 |
| Any of `torch.compiler.precompile(...)` | not callable in 2.15 | None |
| `"magma"` for `preferred_linalg_library` | deprecated in 2.15 | None |
| `with_modules` of a profiler | deprecated in 2.16 | Dropped; unsafe unless it is `False` |
| `size_oblivious` | removed in 2.16 | None |

A subclass's `super().__init__` counts too, and so do `functools.partial` and a `**` of a dict that
is written out. Code that does not run on the target is left alone. Where another parameter took a
position, and the call may mean either, it is reported if the argument's name or type, or the
release that the project runs on, shows the old meaning. Without such a sign, only a move since 2.15
is reported, with an unsafe fix. The fix of a call through `super()` is unsafe if the class is
passed around, and there is none if it is mixed with a later base.
"""

import ast
from collections.abc import Iterator
from itertools import takewhile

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
    release,
    string,
    unpacked,
)
from torchfix_codemods.idioms.mixins import minding_mixins
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.idioms.version_guards import is_guarded, runs_before
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import Change, change_of, needing, on_target, release_name
from torchfix_codemods.releases.parameters import INHERITED, OBLIVIOUS_METHODS
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.signatures import Misfit, Shape, misfit
from torchfix_codemods.releases.table import TORCH
from torchfix_codemods.rules.api_changes._keywords import (
    calls_of,
    class_passing_on,
    keyword_reports,
    with_changed_keywords,
)
from torchfix_codemods.rules.api_changes._mentions import members, mentions
from torchfix_codemods.rules.api_changes._site import literal_flag

_PRECOMPILE = "torch.compiler.precompile"
_LINALG_LIBRARY = "torch.backends.cuda.preferred_linalg_library"


def check(module: Module, context: Context) -> Iterator[Report]:
    reports: list[Report] = []
    for name in on_target(module, context, with_changed_keywords):
        reports += keyword_reports(module, context, name)
    told = {report.node for report in reports}  # A row knows more of a dropped argument.
    for name in on_target(module, context, _resigned):
        reports += (report for report in _misfits(module, context, name) if report.node not in told)
        told |= {report.node for report in reports}
    reports += (r._replace(since=since) for since, r in _others(module) if context.targets(since))
    for report in reports:
        assert isinstance(report.node, ast.AST)
        if not is_guarded(module, report.node):
            yield report


def _resigned(module: Module, target: str) -> list[str]:
    """The callables that the file may call in an earlier order. It does without scopes."""
    methods = members(module, target, lambda cls, _: index.resigned_methods(cls))
    names = sorted(filter(index.signatures, {*module.fact(mentions), *methods}))
    return [name for name in names if _may_misfit(module, name, target)]


def _may_misfit(module: Module, name: str, target: str) -> bool:
    aliases = (a.asname for a in module.tree.all(ast.alias) if a.name == last_part(name))
    for word in {last_part(name), *filter(None, aliases)}:
        for use in module.uses(word):
            parent = module.tree.parent(use)
            if call := module.call_of(use):
                calls = [(call, 0)]
            elif isinstance(parent, ast.ClassDef):
                makers = filter(None, map(module.call_of, module.uses("__init__", parent)))
                calls = [(call, offset) for call in makers for offset in (0, 1)]
            else:
                calls = [(parent, 1)] if isinstance(parent, ast.Call) else []
            for call, offset in calls:
                shapes = {_shape(name, call, offset, is_bound) for is_bound in (True, False)}
                if any(misfit(name, shape, target) for shape in shapes):
                    return True
    return False


def _shape(name: str, call: ast.Call, offset: int, is_bound: bool) -> Shape:
    is_bound = is_bound and index.is_class(name.rpartition(".")[0])
    count = len([*takewhile(_is_plain, call.args)])
    is_open = bool(unpacked(call)) or last_name(call.func) == "partial"
    return Shape(max(count - offset, 0), frozenset(bind(call)), is_open, is_bound)


def _misfits(module: Module, context: Context, name: str) -> Iterator[Report]:
    for call, is_sure, offset in dict.fromkeys(calls_of(module, context, name)):
        shape = _shape(name, call, offset, is_bound=not offset and not module.resolve(call.func))
        found = misfit(name, shape, context.target)
        if not is_sure or not found or is_supplied(module, context, name):
            continue
        when = release_name(name, found.since)
        if not found.moved:
            message = f"since {when} `{last_part(name)}` needs `{found.missing}`"
            advice = f"pass it; see `help({name})`"
            yield Report(call, message, NoFix(advice), since=found.since)
            continue
        given = [*takewhile(_is_plain, call.args)][-len(found.moved) :]
        is_old = _is_old(module, context, name, given[0], found)
        if is_old or (is_old is None and release(found.since) >= release(TORCH.default_target)):
            fix = _by_keyword(call, given, found, is_sure=bool(is_old))
            if isinstance(fix, Fix):
                fix = needing(fix, [name], context, found.moved)
            if isinstance(fix, Fix) and (cls := class_passing_on(module, call)):
                fix = minding_mixins(module, context, cls, fix)
            message = f"in {when} this position is no longer `{found.moved[0]}`"
            yield Report(given[0], message, fix, since=found.since)


def _is_plain(argument: ast.expr) -> bool:
    return not isinstance(argument, ast.Starred)


def _is_old(
    module: Module, context: Context, name: str, first: ast.expr, found: Misfit
) -> bool | None:
    """Whether the call was written for the earlier order. None if nothing says."""
    deprecation = change_of(name, context.target)  # New code would not use such a name.
    if found.fails or (deprecation and deprecation.since == found.since):
        return True
    if (word := last_name(first)) in (found.moved[0], found.successor):
        return word == found.moved[0]
    if found.was_flag and literal_flag(first) is not None:
        return True
    return runs_before(module, context, first, found.since)


def _by_keyword(call: ast.Call, given: list[ast.expr], found: Misfit, is_sure: bool) -> Fix | NoFix:
    if found.lost:
        return NoFix(f"`{found.lost}` has no position now; drop it, and pass the rest by keyword")
    if found.missing:
        return NoFix(f"pass it by keyword, and also pass `{found.missing}`, which is now required")
    if not all(map(_is_plain, call.args)):
        return NoFix(f"`*` hides the positions; pass `{found.moved[0]}` by keyword")
    edits = [SetKeyword(call, *pair) for pair in zip(given, found.moved, strict=True)]
    if is_sure and not found.has_other_readings:
        return Fix(edits)
    return Fix(edits, safe=False, note=f"check that the call was written just before {found.since}")


def _others(module: Module) -> Iterator[tuple[str, Report]]:
    for call in module.calls(_PRECOMPILE):
        advice = NoFix("use `precompile.capture(...)`; `precompile.load` now takes paths")
        yield "2.15", Report(call, f"`{_PRECOMPILE}` cannot be called in PyTorch 2.15", advice)
    for call in module.calls(_LINALG_LIBRARY):
        if string(module.value(bind(call, ["backend"]).get("backend", call))) == "magma":
            message = "MAGMA is deprecated for pivoted LU in PyTorch 2.15"
            yield "2.15", Report(call, message, NoFix('choose `"default"`'), "warns")
    for keyword in (
        module.tree.keywords("size_oblivious") if "size_oblivious" in module.words else ()
    ):
        if last_name(getattr(module.tree.parent(keyword), "func", keyword)) in OBLIVIOUS_METHODS:
            change = Change("torch", "removed", "drop it, and check the guards", "2.16")
            subject = "the argument `size_oblivious`"
            yield "2.16", change.report(keyword, NoFix(change.advice), subject)


rule = Rule("TOR532", "changed-parameter", __doc__, (("torch", Uses(*INHERITED)),), check)
