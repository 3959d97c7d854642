"""Writing down the held versions, so that pip installs what was resolved and not the newest."""

import re
from pathlib import Path

from torchfix.api import Project
from torchfix_codemods.jobs.kinds import PIP_LIST
from torchfix_codemods.resolving.solving import WITH_TORCH, Solution
from torchfix_codemods.resolving.uv import WHEELS, Versions, pins
from torchfix_codemods.resolving.wishes import Wishes

NAME = "constraints-torch.txt"
_FORMAT = "# torchfix constraints, format 1."
_HEADER = f"""{_FORMAT}
# The versions that were resolved for torch {{torch}} on Python {{python}}, as near as can be to the
# project's own. Remove a line to let that package move on.
"""
_WORKFLOWS = "/.github/workflows/"
_PROSE = (".md", ".rst", ".html", ".ipynb")


def newest(wishes: Wishes, solution: Solution) -> Versions:
    """What an install gives today, with nothing else held."""
    own = [wish for wish in wishes.wishes if not wish.address or wish.name in solution.family]
    return wishes.uv.compile(
        [wish.line(wish.specifier) for wish in own if not wish.is_constraint],
        wishes.python,
        *WHEELS,
        constraints=[wish.line(wish.specifier) for wish in own if wish.is_constraint],
        excluded=solution.unchecked | solution.missing,
    )


def text_of(held: Versions, newest: Versions, python: str, is_shared: bool) -> str:
    """Empty if an install gives the same anyway. If jobs share it, it binds only this Python."""
    differing = {
        name: version
        for name, version in held.items()
        if newest.get(name) != version and not re.fullmatch(WITH_TORCH, name)
    }
    marker = f'; python_version == "{python}"' if is_shared else ""
    lines = "".join(f"{pin}{marker}\n" for pin in pins(differing))
    return lines and _HEADER.format(torch=held["torch"], python=python) + lines


def readers(project: Project, path: Path) -> list[str]:
    """The other files that name it."""
    others = (name for name in project.names() if not name.endswith(_PROSE))
    return [name for name in others if project.mentions(name, (re.escape(path.name),))]


def linked(project: Project, path: Path, readers: list[str]) -> bytes | None:
    """The file, with a line for pip that brings in the constraints.

    None if that would break a `setup.py` that reads the file, or an image that copies it. A
    workflow that only gives it to pip has the whole checkout.
    """
    old, otherwise = project.read(path), rf"(?<!-r ){re.escape(path.name)}"
    if any(
        _WORKFLOWS not in Path(n).as_posix() or project.mentions(n, (otherwise,)) for n in readers
    ):
        return None
    if b"\0" in old:  # UTF-16, as PowerShell writes it.
        return None
    ending, line = b"\r\n" if b"\r\n" in old else b"\n", f"-c {NAME}".encode()
    if path.suffix == ".txt":
        return old.rstrip(b"\r\n") + ending + line + ending
    # conda hands its `pip:` list over as a file in the same folder.
    pip = re.search(PIP_LIST.encode(), old) if path.suffix in (".yml", ".yaml") else None
    return old[: pip.end()] + line + ending + old[pip.start(1) :] if pip else None
