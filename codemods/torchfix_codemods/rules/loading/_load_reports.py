"""The one finding for each load of a file."""

import ast
from collections.abc import Iterable, Iterator

from torchfix.api import (
    Context,
    Module,
    NoFix,
    Remark,
    Report,
    abridged,
    start,
)
from torchfix_codemods.checkpoints.contents import Checkpoint, Needed
from torchfix_codemods.checkpoints.source.given import MAIN
from torchfix_codemods.rules.loading._fixing.fixes import Fixes, Wanted
from torchfix_codemods.rules.loading._load_sites import (
    indirect_loads,
    is_expected_to_fail,
    restricted_loads,
)
from torchfix_codemods.rules.loading._needs import Assessor
from torchfix_codemods.rules.loading._nested_tensors import uses_nested_tensors
from torchfix_codemods.rules.loading._pairing import Evidence
from torchfix_codemods.rules.loading._round_trips import is_round_trip, round_trip

_PRECAUTION = "`torch.load` refuses nested tensors in PyTorch 2.15, and this file may hold some"
_LEFT_ALONE = (
    "left {count} load{s} alone, as the project's own saves show no need for an allowlist; "
    "`--checkpoints PATH` reads the files themselves."
)
_NOT_SEEN = (
    "left {count} load{s} alone, as nothing shows a need for an allowlist; "
    "`--checkpoints PATH` reads the files themselves."
)
_TRUST = "callers may save any class, so pass `weights_only=False` if you trust the file"
_MAX_SHOWN = 2
_MAX_PLACE = 45  # Characters. A longer one loses its function.
_IN_PROSE = {"pathlib": "paths", "numpy": "NumPy values", "omegaconf": "OmegaConf's containers"}


def reports(module: Module, context: Context, scope: str, helper: str) -> Iterator[Report]:
    loads = restricted_loads(module)
    project, indirect = context.project, indirect_loads(module)
    near = project.sub_project(context.path)
    loads += [load for load in indirect if project.fact(uses_nested_tensors, near)]
    assessor = Assessor(module, context, loads, scope, helper)
    for node, file in assessor.traced.uncalled.items():
        if file.needs_something():
            advice = NoFix("`torchfix inspect FILE` prints the code to run before it")
            yield Report(node, "this line leads to a `torch.load` that refuses its file", advice)
    loads += [load for load in assessor.traced.hidden if not is_expected_to_fail(module, load)]
    fixes = Fixes(assessor, context, helper)
    fixable: dict[ast.expr, tuple[Report, Wanted]] = {}
    for load in sorted(loads, key=start):
        place = module.call_of(load) or load
        if is_round_trip(module, load):
            yield from round_trip(assessor.files, assessor.file.at(place), context)
            continue
        needs = assessor.needs_of(load)
        if needs.is_passed_over:
            yield Report(place, _NOT_SEEN if scope == "auto" else _LEFT_ALONE, Remark())
        lacking = _most_pressing(needs.lacking, context)
        if lacking and _is_hard(lacking[0].checkpoint):
            yield _unfixable(place, lacking[0])
        elif lacking or needs.wants_precaution:
            fixable[load] = _fixable(place, lacking, needs.wants_precaution)
    made = fixes.for_all({load: wanted for load, (_, wanted) in fixable.items()})
    yield from (report._replace(fix=made[load]) for load, (report, _) in fixable.items())


def _is_hard(checkpoint: Checkpoint) -> bool:
    return bool(checkpoint.dead_ends or checkpoint.unlisted)


def _most_pressing(lacking: list[Evidence], context: Context) -> list[Evidence]:
    """Where a load reads files of several kinds, the others come up once these are dealt with."""
    takes_unsafe = context.settings.unsafe_fixes

    def rank(evidence: Evidence) -> tuple[bool, bool, bool]:
        is_unsafe = not takes_unsafe and any(each.hazard for each in evidence.checkpoint.needed)
        is_hard = _is_hard(evidence.checkpoint)
        return not evidence.is_certain, is_hard, is_unsafe and not is_hard

    first = min(map(rank, lacking), default=None)
    return [evidence for evidence in lacking if rank(evidence) == first]


def _fixable(
    place: ast.expr, lacking: list[Evidence], as_precaution: bool
) -> tuple[Report, Wanted]:
    needed = frozenset(entry for each, _ in lacking for entry in each.needed)
    is_nested = any(each.has_nested_tensors for each, _ in lacking)
    is_certain = any(each.is_certain for each in lacking)
    wanted = Wanted(needed, is_nested or as_precaution)
    if not lacking:
        return Report(place, _PRECAUTION, Remark(), "warns", "2.15"), wanted
    first = lacking[0].checkpoint
    since = "2.6" if first.needed else "2.15"
    message = _refuses(since, _shown(first.needed) or "nested tensors", lacking[0])
    return Report(place, message, Remark(), "breaks" if is_certain else "warns", since), wanted


def _unfixable(place: ast.expr, evidence: Evidence) -> Report:
    checkpoint, is_certain = evidence
    if not checkpoint.dead_ends:
        message = _refuses("2.6", _shown(checkpoint.needed) or min(checkpoint.unlisted), evidence)
        advice = "more classes may be in it; `--checkpoints FILE` lists them"
        advice = _TRUST if any("of a test" in each for each in checkpoint.unlisted) else advice
    elif (end := min(checkpoint.dead_ends)).what:
        message, advice = _refuses("2.6", end.what, evidence), end.remedy
    else:
        message, advice = f"`torch.load` cannot load {checkpoint.place}", end.remedy
    return Report(place, message, NoFix(advice), "breaks" if is_certain else "warns")


def _refuses(since: str, what: str, evidence: Evidence) -> str:
    checkpoint, is_certain = evidence
    place = checkpoint.place
    place = place.rpartition(" in ")[2] if checkpoint.saver and len(place) > _MAX_PLACE else place
    held = f"{place} {'saves' if checkpoint.saver else 'holds'}"
    if is_certain:
        return f"since PyTorch {since} `torch.load` refuses {what}, which {held}"
    return f"since PyTorch {since} `torch.load` refuses {what}, which {held} and this may read"


def _shown(needed: Iterable[Needed]) -> str:
    """Those that make the fix unsafe come first."""
    ordered = sorted(needed, key=lambda each: (not each.hazard, not each.home, each.name))
    return abridged([*dict.fromkeys(map(_name_of, ordered))], _MAX_SHOWN)


def _name_of(entry: Needed) -> str:
    module, _, name = entry.name.rpartition(".")
    is_short = not entry.home and module.isidentifier() and module not in ("builtins", *MAIN)
    return _IN_PROSE.get(module.partition(".")[0], f"`{entry.name if is_short else name}`")
