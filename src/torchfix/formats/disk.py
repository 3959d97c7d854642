"""Questions to the file system from a rule. The cache learns of each."""

import os
from pathlib import Path

from torchfix.model.reads import note


def is_file(path: Path) -> bool:
    """As `os.path.isfile`."""
    note("kind", path)
    return os.path.isfile(path)


def is_directory(path: Path) -> bool:
    """As `os.path.isdir`."""
    note("kind", path)
    return os.path.isdir(path)


def exists(path: Path) -> bool:
    """As `os.path.lexists`, so a link to nothing counts."""
    note("kind", path)
    return os.path.lexists(path)


def resolved(path: Path) -> Path:
    """Without symbolic links."""
    note("resolved", path)
    return Path(os.path.realpath(path))


def glob(directory: Path, *patterns: str) -> list[Path]:
    """As `Path.glob`, for any of the patterns, sorted."""
    note("glob", directory, *patterns)
    return sorted({path for pattern in patterns for path in directory.glob(pattern)})
