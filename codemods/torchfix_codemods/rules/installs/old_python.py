"""Torch 2.15 needs Python 3.11 or newer.

On an older Python an unpinned `pip install torch` does not fail. It picks the last release that
has a wheel for it, which is 2.14.1 on Python 3.10, so the upgrade seems done and is not.

A version counts where torch gets installed: by name, through a requirements file or a project
that needs it, or through a package such as torchvision. A job that installs no torch is left alone.

While torch is not pinned, a CI job still works, and only warns. It is left alone in a matrix that
has a newer Python too. A [library](project-files.md#libraries) keeps its older Pythons, and its
matrix gains a leg.

The fix writes 3.11. It is unsafe, since versions are your policy. There is none where a matrix
would get a duplicate, an image tag may not exist, or the job has the version in other places too.
A package's floor stays while a job installs the package on an old Python that has no fix.
Under Poetry and PDM its range also loses 3.14.1, which torchvision rules out.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES, SYSTEM_PYTHONS
from torchfix_codemods.releases.table import RELEASES


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _pythons, _together

    return _together.reports("TOR601", file, context, _pythons.old_pythons, _pythons.gaps)


_, _FLOOR = max(row.pythons[0] for row in RELEASES.values())
_OLD = rf"3\.(?:{'|'.join(map(str, range(_FLOOR)))})(?!\d)"
# A version, a cap at the floor, a name of tox's, a system, or the path of a local action.
_WORDS = (_OLD, rf"<\s*3\.{_FLOOR}", r"py\{?3", r"2\.7", *SYSTEM_PYTHONS, r"uses:[\s\"']*\./")
rule = TextRule("TOR601", "old-python", __doc__, FILES, ((*_WORDS, "torchvision"),), check)
