"""Writing down the held versions, so that pip installs what was resolved and not the newest."""

import re
from pathlib import Path

from torchfix.api import Project
from torchfix_codemods.resolving.solving import WITH_TORCH
from torchfix_codemods.resolving.uv import Versions, pins

NAME = "constraints-torch.txt"
_FORMAT = "# torchfix constraints, format 1."
_HEADER = f"""{_FORMAT}
# The versions that were resolved for torch {{torch}} on Python {{python}}, as near as can be to the
# project's own. Remove a line to let that package move on.
"""
_PROSE = (".md", ".rst", ".html", ".ipynb")


def text_of(held: Versions, newest: Versions, python: str) -> str:
    """Empty if an install gives the same anyway."""
    differing = {
        name: version
        for name, version in held.items()
        if newest.get(name) != version and not re.fullmatch(WITH_TORCH, name)
    }
    lines = "".join(f"{pin}\n" for pin in pins(differing))
    return lines and _HEADER.format(torch=held["torch"], python=python) + lines


def linked(requirements: bytes) -> bytes:
    """The list, with a last line that brings in the constraints."""
    ending = b"\r\n" if b"\r\n" in requirements else b"\n"
    return requirements.rstrip(b"\r\n") + ending + b"-c " + NAME.encode() + ending


def is_only_for_pip(project: Project, path: Path) -> bool:
    """A `-c` line would break a `setup.py` that reads the file, or an image that copies it."""
    if b"\0" in project.read(path):  # UTF-16, as PowerShell writes it.
        return False
    others = (name for name in project.names() if not name.endswith(_PROSE))
    return not any(project.mentions(name, (re.escape(path.name),)) for name in others)
