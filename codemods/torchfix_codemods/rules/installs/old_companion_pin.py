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

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import COMPANIONS
from torchfix_codemods.rules.installs._floors import FLOORS


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pins, _together

    finders = (_pins.old_pins, _pins.below_a_floor, _pins.blockers)
    return _together.reports("TOR603", file, context, *finders)


_NAMES = tuple(f"(?i){name.replace('-', '.')}" for name in (*COMPANIONS, *FLOORS, *BLOCKERS))
rule = TextRule("TOR603", "old-companion-pin", __doc__, FILES, (_NAMES,), check)
