"""A pin cannot be installed beside the target, as the resolver of `upgrade` found.

The fix raises it to the lowest version that can. It is unsafe, since versions are your policy.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.table import target_of


def check(file: TextFile, context: Context) -> Iterator[Report]:
    if "verdicts" in context.settings.evidence and target_of(context).verdicts.raises:
        from torchfix_codemods.rules.installs import _pins, _together

        yield from _together.reports("TOR603", file, context, _pins.forced_pins)


rule = TextRule("TOR603", "forced-pin", __doc__, FILES, (), check)
