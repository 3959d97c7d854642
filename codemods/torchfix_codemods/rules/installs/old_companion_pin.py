"""A pin of torchvision, torchaudio or a package that torch needs holds torch back.

Up to torchvision 0.29.0 and torchaudio 2.10, each release asks for one exact torch. So a pin or
cap on either keeps an unpinned torch old, and conflicts with a raised one. torchaudio 2.11.0
installs beside torch 2.15, but its import refuses the default wheel's CUDA version.

The fix moves to torchvision 0.29.2 or torchaudio 2.11.1, which work with torch 2.15 and 2.16. It
is unsafe, and is left out in the same cases as that of TOR602.

torch also asks for recent versions of a few packages, such as sympy and typing-extensions. With an
older pin of one, pip quietly picks an older torch. That is reported, and not fixed.

So is a blocker: a version of a package such as vllm, xformers, torchrec or torch-xla that needs an
older torch. The finding names the first release that takes the target, if there is one. A pin of
torch beside it gets no fix.
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, NoFix, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import COMPANIONS, target_of
from torchfix_codemods.rules.installs._floors import FLOORS


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pins, _together

    for requirement, place, fix, severity in _together.pins(file, context):
        if requirement.name != "torch":
            message = _pins.message(requirement, target_of(context), requirement.text)
            yield Report(place, message, fix, severity)
    yield from _below_a_floor(file, context)
    yield from _blocking(file, context)


def _blocking(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs.reading import jobs_in
    from torchfix_codemods.rules.installs import _blockers
    from torchfix_codemods.rules.installs._requirements import ON_PURPOSE, is_on_purpose

    wanted, reports = target_of(context), {}
    jobs = jobs_in(file, context.project) if not re.search(ON_PURPOSE, file.path.name) else []
    for found in (r for job in jobs for r in job.requirements if r.name in BLOCKERS):
        if found.written.is_here and not is_on_purpose(found):
            if blocked := _blockers.blocks(found, wanted):
                version = found.specifier.search(r"\d.*")
                is_elsewhere = not found.written.is_verbatim(file.text) and found.dialect == "pip"
                place = version if is_elsewhere and version and version.is_here else found.written
                message = f"`{found.text}` holds torch back: {blocked[0]}"
                reports[place.span] = Report(place.span, message, blocked[1])
    yield from reports.values()


def _below_a_floor(file: TextFile, context: Context) -> Iterator[Report]:
    """Beside an old pin of torch, that pin's finding names it."""
    from torchfix_codemods.jobs.reading import jobs_in
    from torchfix_codemods.rules.installs import _beside, _pins, _requirements

    wanted, reports = target_of(context), {}
    for job in jobs_in(file, context.project):
        if any(
            r.name in _requirements.FAMILY and _pins.is_old(r, wanted) for r in job.requirements
        ):
            continue
        for _, together in job.installs:
            for found in together if any(map(_requirements.brings_torch, together)) else ():
                floor = found.written.is_here and _beside.floor_above(found, wanted)
                if floor and found.role != "build" and not _requirements.is_on_purpose(found):
                    needs = f"torch {wanted} needs {found.name} {floor} or newer"
                    reports[found.written.span] = Report(
                        found.written.span,
                        f"`{found.text}` holds torch back: {needs}",
                        NoFix("raise it as far as the other dependencies allow"),
                    )
    yield from reports.values()


rule = TextRule(
    "TOR603",
    "old-companion-pin",
    __doc__,
    FILES,
    (tuple(f"(?i){name.replace('-', '.')}" for name in (*COMPANIONS, *FLOORS, *BLOCKERS)),),
    check,
)
