"""The files that a repository has and its work tree does not."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from torchfix.project.git import git, git_root

_SUBMODULE = b"160000"


class _LeftOut(NamedTuple):
    paths: set[Path]
    above_skipped: set[Path]  # The folders that a sparse checkout has only in part.


class Checkouts:
    def __init__(self) -> None:
        self._left_out = cache(_left_out)

    def holds(self, path: Path) -> bool:
        """Also if it is only absent: outside a sparse checkout, or in an empty submodule."""
        if os.path.lexists(path):
            return True
        return not self._left_out(git_root(path.parent)).paths.isdisjoint((path, *path.parents))

    def is_partial(self, folder: Path) -> bool:
        return folder in self._left_out(git_root(folder)).above_skipped


def _left_out(root: Path | None) -> _LeftOut:
    """A submodule that is checked out is a root of its own, so it is not asked about here."""
    paths, folders = set[Path](), set[Path]()
    listing = git(str(root), "ls-files", "-z", "-t", "--stage") if root else None
    for entry in (listing or b"").split(b"\0"):
        if (is_skipped := entry.startswith(b"S ")) or entry.startswith(_SUBMODULE, 2):
            paths.add(path := Path(str(root), os.fsdecode(entry.partition(b"\t")[2])))
            if is_skipped and path.parent not in folders and not os.path.lexists(path):
                folders.update(path.parents)
    return _LeftOut(paths, folders)
