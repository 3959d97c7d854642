"""What a resolver said of a project's requirements. The rules take it as evidence."""

from pathlib import Path
from typing import NamedTuple

REMADE_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")  # By `upgrade`, with their own tools.


class Raise(NamedTuple):
    path: Path
    name: str
    version: str  # The lowest that installs. Empty if the pin has to go.
    why: str


class Move(NamedTuple):
    folder: Path  # Of the requirements.
    name: str
    old: str
    new: str


class Verdicts(NamedTuple):
    raises: tuple[Raise, ...] = ()
    blocked: tuple[tuple[Path, str], ...] = ()  # The files that cannot install, each with why.
    checked: frozenset[tuple[Path, str]] = frozenset()  # The requirements that it could judge.
    moves: tuple[Move, ...] = ()  # Of the packages that a rule asks about, pinned or not.

    def why_blocked(self, path: Path) -> str | None:
        return dict(self.blocked).get(path)

    def raise_of(self, path: Path, name: str) -> Raise | None:
        return next((each for each in self.raises if (each.path, each.name) == (path, name)), None)

    def move_of(self, code: Path, name: str) -> Move | None:
        """By the nearest requirements."""
        found = (each for each in self.moves if each.name == name and each.folder in code.parents)
        return max(found, key=lambda each: len(each.folder.parts), default=None)
