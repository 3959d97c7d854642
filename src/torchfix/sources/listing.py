"""The files under a directory, without git-ignored ones and virtual environments."""

import os
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_SKIPPED = {
    ".eggs",
    ".git",
    ".hg",
    ".ipynb_checkpoints",
    ".nox",
    ".tox",
    ".venv",
    "__pycache__",
    "__pypackages__",
    "node_modules",
    "site-packages",
    "venv",
}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
# A git hook exports these, and they would point git away from the directory that we name.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def git_root(directory: Path) -> Path | None:
    return next((d for d in (directory, *directory.parents) if (d / ".git").exists()), None)


def git(directory: Path, *arguments: str) -> bytes | None:
    """The output of a git command, or None if it fails or git is not installed."""
    environment = {k: v for k, v in os.environ.items() if k not in _HOOK_VARIABLES}
    # `core.fsmonitor` names a program, and a repository's own settings must not run code.
    command = ["git", "-c", "core.fsmonitor=", "-C", str(directory), *arguments]
    try:
        result = subprocess.run(command, env=environment, capture_output=True, check=False)
    except OSError:
        return None
    return result.stdout if result.returncode == 0 else None


def list_files(directory: Path, unreadable: list[OSError] | None = None) -> list[Path]:
    """In path order. A directory that is itself ignored is listed whole: it was asked for."""
    names = None
    if git_root(directory) and git(directory, "check-ignore", "--quiet", ".") is None:
        names = git(directory, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if names is None:
        return sorted(_walk(directory, unreadable))

    @cache
    def skipped(folder: str) -> bool:
        return bool(folder) and (
            skipped(os.path.dirname(folder)) or _is_skipped(directory / folder)
        )

    files = []
    for name in set(map(os.fsdecode, names.split(b"\0")[:-1])):
        path = directory / name
        if skipped(os.path.dirname(name)):
            continue
        if path.is_file():
            files.append(path)
        elif not path.is_symlink() and (path / ".git").exists():  # A submodule or nested clone.
            files += list_files(path, unreadable)
    return sorted(files)


def _is_skipped(directory: Path) -> bool:
    return directory.name in _SKIPPED or any(
        os.path.exists(directory / marker) for marker in _ENVIRONMENT_MARKERS
    )


def _walk(directory: Path, unreadable: list[OSError] | None) -> Iterator[Path]:
    on_error = None if unreadable is None else unreadable.append
    for folder, subfolders, names in os.walk(directory, onerror=on_error):
        here = Path(folder)
        kept = [name for name in subfolders if not _is_skipped(here / name)]
        clones = [name for name in kept if os.path.exists(here / name / ".git")]
        subfolders[:] = [name for name in kept if name not in clones]
        for name in clones:
            yield from list_files(here / name, unreadable)
        yield from (here / name for name in names if os.path.isfile(here / name))
