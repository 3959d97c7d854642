"""The Python versions, pins, wheel indexes and runners that keep torch old."""

from typing import TYPE_CHECKING

from torchfix.api import Context, Declaration

if TYPE_CHECKING:
    from torchfix.api.project_files import Today, Together

# `upgrade` makes their unsafe fixes, since moving these is what it is asked to do.
RAISING = ("TOR601", "TOR602", "TOR603", "TOR604", "TOR605")


def today(context: Context) -> "Today":
    """For `Library`. Few runs ask, and the others need not load the readers."""
    from torchfix_codemods.rules.installs import _today

    return _today.today(context)


def raised_by(context: Context, declared: Declaration) -> "Together | None":
    """For `Library`."""
    if not context.settings.makes_unsafe_fixes("old-torch-pin"):
        return None
    from torchfix_codemods.rules.installs import _together

    return _together.raised_by(context, declared)
