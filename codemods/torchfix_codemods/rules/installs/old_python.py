"""Torch 2.15 needs Python 3.11 or newer.

On an older Python an unpinned `pip install torch` does not fail. It picks the last release that
has a wheel for it, which is 2.14.1 on Python 3.10, so the upgrade seems done and is not.

A version counts where torch gets installed: by name, through a requirements file or a project
that needs it, or through a package such as torchvision. A job that installs no torch is left alone.

The fix writes 3.11. It is unsafe, since versions are your policy. There is none where a matrix
would get a duplicate, an image tag may not exist, or the job has the version in other places too.
A package's floor stays while a job installs the package on an old Python that has no fix.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES, SYSTEM_PYTHONS
from torchfix_codemods.releases.table import RELEASES, target_of


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pythons, _together

    for old in _together.pythons(file, context):
        yield Report(old.python.place.span, _pythons.message(old, target_of(context)), old.fix)


_, _FLOOR = max(row.pythons[0] for row in RELEASES.values())
_OLD = rf"3\.(?:{'|'.join(map(str, range(_FLOOR)))})(?!\d)"
_SIGNS = (_OLD, rf"< *3\.{_FLOOR}", r"py\{?3", r"2\.7", *SYSTEM_PYTHONS, r"uses: *\./")
rule = TextRule("TOR601", "old-python", __doc__, FILES, (_SIGNS,), check)
