"""The files that differ from a git ref, or from the last commit."""

import os
from pathlib import Path

from torchfix.model.errors import UsageError
from torchfix.project.git import fields, git, git_root
from torchfix.project.listing import CACHE_FOLDER


def changed_files(root: Path, ref: str) -> set[str]:
    """Committed, staged, unstaged and untracked ones, by absolute path."""
    if not git_root(root):
        raise UsageError(f"--changed: {root} is not in a git repository")
    here, base = str(root), _base(root, ref)
    listings = (
        git(here, "diff", "--name-only", "-z", "--no-renames", base, "--")
        if base
        else git(here, "ls-files", "-z"),
        git(here, "ls-files", "-z", "--others", "--exclude-standard"),
    )
    if None in listings:
        raise UsageError(f"--changed: git cannot list the changes in {root}")
    return {os.path.normpath(root / name) for listing in listings for name in fields(listing)}


def uncommitted(path: Path) -> list[Path] | None:
    """The changed and untracked files under a path. None if git does not know it."""
    root = git_root(path if path.is_dir() else path.parent)
    status = ("--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames")
    listing = git(str(root), *status, "--untracked-files=normal", "--", str(path)) if root else None
    if root is None or listing is None:
        return None
    names = (Path(entry[3:]) for entry in fields(listing))
    return [root / name for name in names if CACHE_FOLDER not in name.parts]


def committed(path: Path) -> bytes | None:
    return git(str(path.parent), "cat-file", "blob", f"HEAD:./{path.name}")


def _base(root: Path, ref: str) -> str | None:
    """The commit to compare with. None for a submodule that was not there yet."""
    here = str(root)
    # The ref is one of the repository that the user stands in, which records its submodules'.
    if not Path.cwd().is_relative_to(root):
        if holder := git(here, "rev-parse", "--show-superproject-working-tree"):
            parent = Path(os.fsdecode(holder.rstrip(b"\n")))
            if (top := git_root(Path.cwd())) and parent.is_relative_to(top):
                name, outer = root.relative_to(parent).as_posix(), _base(parent, ref)
                recorded = outer and git(str(parent), "rev-parse", "--verify", f"{outer}:{name}")
                return _commit(here, recorded.decode().strip()) if recorded else None
    if not (commit := _commit(here, ref)):
        hint = "; put paths before --changed" if os.path.exists(ref) else ""
        raise UsageError(f"--changed: git knows no commit {ref!r} in {root}{hint}")
    # What the ref has gained since this branch left it is not this branch's change.
    # A shallow clone may not reach that far back.
    return (git(here, "merge-base", commit, "HEAD") or b"").decode().strip() or commit


def _commit(repository: str, ref: str) -> str | None:
    commit = git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return commit.decode().strip() if commit else None
