"""Torch 2.15 needs Python 3.11 or newer.

On an older Python an unpinned `pip install torch` does not fail. It picks the last release that
has a wheel for it, which is 2.14.1 on Python 3.10, so the upgrade seems done and is not.

A version counts where torch gets installed: by name, through a requirements file or a project
that needs it, or through a package such as torchvision. A job that installs no torch is left alone.

While torch is not pinned, a CI job or a package's floor still works, and only warns. It is left
alone in a matrix that has a newer Python too, and in a package that gives torch a floor, which says
that old releases are supported.

The fix writes 3.11. It is unsafe, since versions are your policy. There is none where a matrix
would get a duplicate, an image tag may not exist, or the job has the version in other places too.
A package's floor stays while a job installs the package on an old Python that has no fix.
"""

from collections.abc import Iterator

from torchfix.api import Context, NoFix, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES, SYSTEM_PYTHONS
from torchfix_codemods.releases.table import RELEASES, target_of


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pythons, _swept, _together

    for old in _together.pythons(file, context):
        wanted = target_of(context)
        others = _swept.swept(file, context.project, wanted)
        has_other_pin = any(each.pin and each.code == "TOR602" for each in others)
        report = _pythons.report(file, old, wanted, has_other_pin)
        # A floor that holds nothing back, and that a job relies on, leaves nothing to do.
        if not (old.python.is_floor and report.severity and isinstance(report.fix, NoFix)):
            yield report


_, _FLOOR = max(row.pythons[0] for row in RELEASES.values())
_OLD = rf"3\.(?:{'|'.join(map(str, range(_FLOOR)))})(?!\d)"
_SIGNS = (_OLD, rf"< *3\.{_FLOOR}", r"py\{?3", r"2\.7", *SYSTEM_PYTHONS, r"uses: *\./")
rule = TextRule("TOR601", "old-python", __doc__, FILES, (_SIGNS,), check)
