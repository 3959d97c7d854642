"""A pin of torchvision, torchaudio or another package holds torch back.

Up to torchvision 0.29.0 and torchaudio 2.10, each release asks for one exact torch. So a pin or
cap on either keeps an unpinned torch old, and conflicts with a raised one. torchaudio 2.11.0
installs beside torch 2.15, but its import refuses the default wheel's CUDA version.

The fix moves to torchvision 0.29.2 or torchaudio 2.11.1, which work with torch 2.15 and 2.16. It
is unsafe, and is left out in the same cases as that of TOR602.

A version of a package such as vllm, torchrec or torch-xla that needs an older torch is reported,
with the first release that takes the target. A pin of torch beside it gets no fix.

[`upgrade`](upgrading.md#what-it-resolves) also raises the other pins that are in the way.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import COMPANIONS, target_of

_FORCED = """A pin cannot be installed beside the target, as the resolver of `upgrade` found.

The fix raises it to the lowest version that can. It is unsafe, since versions are your policy.
"""


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pins, _together

    return _together.reports("TOR603", file, context, _pins.old_pins, _pins.blockers)


def _check_forced(file: TextFile, context: Context) -> Iterator[Report]:
    if "verdicts" in context.settings.evidence and target_of(context).verdicts.raises:
        from torchfix_codemods.rules.installs import _pins, _together

        yield from _together.reports("TOR603", file, context, _pins.forced_pins)


_NAMES = tuple(f"(?i){name.replace('-', '.')}" for name in (*COMPANIONS, *BLOCKERS))
rules = (
    TextRule("TOR603", "old-companion-pin", __doc__, FILES, (_NAMES,), check),
    TextRule("TOR603", "forced-pin", _FORCED, FILES, (), _check_forced),
)
