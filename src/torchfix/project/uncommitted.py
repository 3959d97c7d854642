"""What a work tree holds that its last commit does not."""

import os
from pathlib import Path

from torchfix.project.listing import CACHE_FOLDER, git, git_root


def uncommitted(path: Path) -> list[Path] | None:
    """The changed and untracked files under a path. None if git does not know it."""
    root = git_root(path if path.is_dir() else path.parent)
    status = ("--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z")
    options = ("--no-renames", "--untracked-files=normal", "--", str(path))
    listing = git(str(root), *status, *options) if root else None
    if root is None or listing is None:
        return None
    names = (Path(os.fsdecode(entry[3:])) for entry in listing.split(b"\0")[:-1])
    return [root / name for name in names if CACHE_FOLDER not in name.parts]


def committed(path: Path) -> bytes | None:
    return git(str(path.parent), "cat-file", "blob", f"HEAD:./{path.name}")
