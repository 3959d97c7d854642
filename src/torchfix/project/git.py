"""Asking git, in a way that runs no program of the repository's."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import CompletedProcess

# A git hook exports these, and they would point git away from the directory that we name.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def git_root(directory: Path) -> Path | None:
    return next((d for d in (directory, *directory.parents) if (d / ".git").exists()), None)


def run_git(
    directory: str, *arguments: str, stdin: bytes = b"", **variables: str
) -> "CompletedProcess[bytes]":
    """It raises `OSError` if git is not installed."""
    import subprocess  # Most hooks ask nothing.

    # `core.fsmonitor` names a program.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", directory, *arguments]
    usual = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    return subprocess.run(
        command, env=usual | variables, input=stdin, capture_output=True, check=False
    )


def git(directory: str, *arguments: str) -> bytes | None:
    """The output of a git command, or None if it fails or git is not installed."""
    try:
        result = run_git(directory, *arguments)
    except OSError:
        return None
    return None if result.returncode else result.stdout


def fields(output: bytes | str | None) -> list[str]:
    """From the output of a command with `-z`."""
    return os.fsdecode(output or "").split("\0")[:-1]
