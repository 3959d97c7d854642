"""What makes a folder a sub-project: its code is installed by itself."""

import re
from collections.abc import Collection

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
"""The names of the files that make a folder installable."""

_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(?:py|cfg)|.*requirements.*\.txt|requirements.*\.in"
    r"|environment.*\.ya?ml"
)
_SUPPORTING = re.compile(
    r"(?i)\..*|bin|build\w*|ci|conda|configs?|containers?|deploy\w*|dev|docker\w*|env\w*|infra"
    r"|install\w*|k8s|packaging|req\w*s|scripts?|setup|slurm|test\w*|tools|utils"
)


def is_manifest(file_name: str) -> bool:
    """Whether it is that of a packaging, requirements or conda file."""
    return bool(_MANIFEST.fullmatch(file_name))


def is_supporting(folder_name: str) -> bool:
    """Whether such a folder looks after the project around it, even if it holds some Python."""
    return bool(_SUPPORTING.fullmatch(folder_name))


def is_sub_project(folder_name: str, entries: Collection[str], is_in_package: bool) -> bool:
    """It is packaged, or else has requirements and is no part of the project around it."""
    if any(name in entries for name in PACKAGING_FILES):
        return True
    if is_supporting(folder_name) or (is_in_package and "__init__.py" in entries):
        return False
    return "requirements" in entries or any(map(_MANIFEST.fullmatch, entries))
