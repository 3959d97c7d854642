"""The files under a directory, without git-ignored ones and virtual environments."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from torchfix.project.git import fields, git, git_root, run_git

CACHE_FOLDER = ".torchfix_cache"

_SKIPPED = {
    CACHE_FOLDER,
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
_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_CLOSED_FOLDER = r"could not open directory '(.*?)/?': "


def list_files(
    directory: Path, unreadable: list[OSError] | None = None, with_ignored: bool = False
) -> list[str]:
    """The files under a directory, absolute and sorted. Strings, since a `Path` is slow to make."""
    listing = _Listing(ask_git=not with_ignored)
    names = sorted(listing.files(str(directory)))
    if unreadable is not None:
        unreadable += listing.unreadable
    return names


def list_to_check(directory: Path, unreadable: list[OSError]) -> list[str]:
    """With what only has a file's name, such as a dangling link, so that reading it says so.

    Without the files of a repository that git refuses, since any of them may be ignored.
    """
    listing = _Listing(ask_git=True, is_strict=True)
    names = sorted(listing.files(str(directory)))
    unreadable += listing.unreadable
    return names


class _Listing:
    def __init__(self, ask_git: bool, is_strict: bool = False) -> None:
        self._ask_git = ask_git
        self._is_strict = is_strict
        self.unreadable: list[OSError] = []

    def files(self, directory: str) -> Iterable[str]:
        # A directory that is itself ignored is listed whole: it was asked for.
        is_gits = self._ask_git and (
            _is_clone(directory)
            or (git_root(Path(directory)) and git(directory, "check-ignore", "-q", ".") is None)
        )
        try:
            result = run_git(directory, *_LIST, LC_ALL="C") if is_gits else None
        except OSError:
            result = None
        said = os.fsdecode(result.stderr) if result else ""
        if result and not result.returncode:
            return self._listed_by_git(directory, fields(result.stdout), said)
        if result and self._is_strict and "not a git repository" not in said:
            why = " ".join(said.removeprefix("fatal: ").split())
            self.unreadable.append(OSError(0, f"git refuses the repository: {why}", directory))
            return []
        return self._walk(directory)

    def _listed_by_git(self, directory: str, names: list[str], warnings: str) -> list[str]:
        prefix = os.path.join(directory, "")

        @cache
        def files_in(folder: str) -> dict[str, bool] | None:
            """None if it is skipped."""
            above, _, own = folder.rpartition("/")
            if folder and (own in _SKIPPED or files_in(above) is None):
                return None
            files = _entries(prefix + folder)
            return files if not folder or files.keys().isdisjoint(_ENVIRONMENT_MARKERS) else None

        # git names a folder from the top of the work tree.
        top = str(git_root(Path(directory)))
        closed = [os.path.join(top, name) for name in re.findall(_CLOSED_FOLDER, warnings)]
        found: list[str] = []
        for folder in closed:
            if folder.startswith(prefix) and files_in(folder.removeprefix(prefix)) is not None:
                found += self._walk(folder)
        for name in dict.fromkeys(names):  # A conflict repeats a name.
            folder, _, own = name.rpartition("/")
            if (files := files_in(folder)) is None:
                continue
            path = prefix + name.removesuffix("/").replace("/", os.sep)
            if files.get(own) or os.path.isfile(path):
                found.append(path)
            elif _is_clone(path) and not os.path.islink(path):  # git lists it as one entry.
                found += self.files(path)
            elif (
                self._is_strict
                and _is_odd(path)
                and not any(map(Path(path).is_relative_to, closed))
            ):
                found.append(path)
        return found

    def _walk(self, directory: str) -> Iterator[str]:
        try:
            entries = list(os.scandir(directory))
        except OSError as error:
            self.unreadable.append(error)
            return
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not _is_skipped(entry.path):
                    is_clone = self._ask_git and _is_clone(entry.path)
                    yield from (self.files if is_clone else self._walk)(entry.path)
            elif os.path.isfile(entry.path) or (self._is_strict and _is_odd(entry.path)):
                yield entry.path


def _is_odd(path: str) -> bool:
    """For what is no file: whether it is there, or may be, and is no folder either."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return not os.path.isdir(path)


def _is_clone(directory: str) -> bool:
    return os.path.exists(f"{directory}/.git")


def _entries(directory: str) -> dict[str, bool]:
    """Whether each is a file. Asking about each name would be most of a listing's time."""
    try:
        return {entry.name: entry.is_file() for entry in os.scandir(directory)}
    except OSError:
        return {}


def _is_skipped(directory: str) -> bool:
    return os.path.basename(directory) in _SKIPPED or any(
        os.access(f"{directory}/{marker}", os.F_OK) for marker in _ENVIRONMENT_MARKERS
    )
