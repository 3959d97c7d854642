"""The files that differ from a git ref."""

import os
from pathlib import Path

from torchfix.model.errors import UsageError
from torchfix.project.listing import git, git_root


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
    names = []
    for listing in listings:
        if listing is None:
            raise UsageError(f"--changed: git cannot list the changes in {root}")
        names += os.fsdecode(listing).split("\0")[:-1]
    return {os.path.normpath(root / name) for name in names}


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
