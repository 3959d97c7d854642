"""What `split` needs to know of PyTorch: what to call a fix, and which must wait for which."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from torchfix.api import Context, Declaration, Finding
from torchfix.api.plans import Wait
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.rules.installs import RAISING, today

TITLE = "Update {what} in {where} for PyTorch {target}"

# By prefixes of codes. The longest counts.
_TOPICS = {
    "removed APIs": "TOR001 TOR004",
    "`requires_grad` typos": "TOR002",
    "activation checkpointing": "TOR003",
    "deprecated APIs": "TOR1",
    "torchvision calls": "TOR2",
    "changed APIs": "TOR5",
    "checkpoint loading": "TOR102 TOR501 TOR524",
    "checkpoint saving": "TOR521",
    "NCCL setup": "TOR502 TOR505 TOR51 TOR606",
    "exception handlers": "TOR503 TOR517 TOR522",
    "optimizer parameters": "TOR504",
    "FSDP2 gradient dtype": "TOR510",
    "environment variables": "TOR531 TOR607",
    "torchaudio use": "TOR54",
    "version checks": "TOR550 TOR551",
    "launcher flags": "TOR552",
    "installs": "TOR6",
    "the Python version": "TOR601",
    "torch pins": "TOR602 TOR603",
    "wheel indexes": "TOR604",
    "macOS runners": "TOR605",
    "noqa comments": "TOR7",
}
_BY_PREFIX = {prefix: topic for topic, codes in _TOPICS.items() for prefix in codes.split()}

_PINNED = "The new code here needs a later torch than is installed by"
_DECLARED = "The new code here does not run on the oldest torch that is declared in"
_BROKEN = "The torch that this brings in breaks, or changes the results of, code in"

Work = tuple[Context, Sequence[Finding], Sequence[Finding]]  # What is fixed, and what is left.


def topic(finding: Finding) -> str:
    prefixes = (finding.code[:end] for end in range(len(finding.code), 0, -1))
    return next((_BY_PREFIX[prefix] for prefix in prefixes if prefix in _BY_PREFIX), finding.name)


def waits(files: Sequence[Work]) -> Iterator[Wait]:
    raised = {
        context.path: found
        for context, fixed, _ in files
        if (found := [finding for finding in fixed if finding.code in RAISING])
    }
    indexes = [path for path, found in raised.items() if any(f.code == "TOR604" for f in found)]
    for context, fixed, left in files:
        for needed in sorted({finding.needs_torch for finding in fixed if finding.needs_torch}):
            yield from _for_new_code(context, needed, raised)
        states = [
            is_fixed
            for is_fixed, found in ((True, fixed), (False, left))
            if any(f.severity != "warns" and f.code not in RAISING for f in found)
        ]
        if not (raised and states):
            continue
        older = today(context).before(context.target)  # Whatever `min-torch` says.
        movers = [each.path for each in older if each.path and _moves(each, raised)]
        # A new index moves a torch that no pin names.
        movers += (p for p in indexes if context.path.is_relative_to(served_by(context.project, p)))
        yield from (Wait(p, context.path, None, s, _BROKEN) for p in movers for s in states)


def _for_new_code(
    context: Context, needed: str, raised: Mapping[Path, Sequence[Finding]]
) -> Iterator[Wait]:
    for each in context.today.before(needed):
        if each.path and each.is_bounded:
            yield Wait(context.path, each.path, each.line, _moves(each, raised), _PINNED)
        if each.path and each.kind == "floor":
            yield Wait(context.path, each.path, each.line, False, _DECLARED)


def _moves(declared: Declaration, raised: Mapping[Path, Sequence[Finding]]) -> bool:
    found = raised.get(declared.path, ()) if declared.path and declared.is_bounded else ()
    return any(finding.line <= (declared.line or 0) <= finding.end_line for finding in found)
