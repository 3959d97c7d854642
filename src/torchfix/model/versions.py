"""Versions as numbers, and which release of the library runs a file today."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from torchfix.model.sets import Together

Release = tuple[int, ...]
"""A version as three numbers."""


@lru_cache(1024)
def release(version: str) -> Release:
    """`(4, 6, 0)` for "4.6", "4.6.*" and "4.6.0+local"."""
    numbers = re.match(r"v?(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?", version)
    return tuple(int(number or 0) for number in numbers.groups()) if numbers else (0, 0, 0)


class Declaration(NamedTuple):
    """Where a project says which releases it supports, and the oldest of them."""

    place: str  # A setting, or a file from the root with its line.
    text: str
    oldest: Release  # With only an upper bound, that bound: nothing older is sure to be meant.
    newest: Release | None = None  # Major and minor.
    kind: Literal["from", "min-torch", "lock", "pin", "image", "cap", "floor", "Python"] = "floor"
    path: Path | None = None
    line: int | None = None

    @property
    def is_exact(self) -> bool:
        """Whether it decides what is installed, and does not only admit a range."""
        return self.kind in ("lock", "pin", "image")

    @property
    def is_bounded(self) -> bool:
        """Whether it keeps later releases out."""
        return self.is_exact or self.newest is not None

    def is_before(self, version: str) -> bool | None:
        """None if it admits releases on both sides."""
        if self.newest and self.newest < release(version)[:2]:
            return True
        return False if self.kind != "cap" and self.oldest >= release(version) else None


class Today(NamedTuple):
    """All that says which release runs a file."""

    supported: tuple[Declaration, ...] = ()  # The file may have to run on any of these.
    running: tuple[Declaration, ...] = ()  # The nearest locks, pins and images, or else ranges.

    def with_settings(self, start: str | None, minimum: str | None) -> "Today":
        """`from` and `min-torch` are the user's word, over any file."""
        supported, running = self
        if start:
            given = Declaration("from", start, release(start), release(start)[:2], "from")
            running = (given,)
            # Beside a pin, it may tell where the code came from before that was raised.
            if not any(each.is_exact for each in supported):
                supported = (given, *supported)
        if minimum:
            supported = (Declaration("min-torch", minimum, release(minimum), kind="min-torch"),)
            running = running if any(each.is_bounded for each in running) else supported
        return Today(supported, running)

    def before(self, version: str) -> list[Declaration]:
        """Those that admit an earlier release. Locks and pins come first."""
        return [each for each in self.supported if each.oldest < release(version)]

    def runs_before(self, version: str) -> bool | None:
        """Whether it runs on an earlier release. None if that is unknown, or its pins differ."""
        answers = {each.is_before(version) for each in self.running if each.is_bounded}
        if answers in ({True}, {False}):
            return answers.pop()
        floors = [each for each in self.running if each.kind != "cap"]
        return False if floors and all(f.is_before(version) is False for f in floors) else None


class Library(NamedTuple):
    """What the built-in rules upgrade. The engine knows no more of it than this."""

    name: str = ""  # Of its distribution and of its package.
    packages: tuple[str, ...] = ()  # All that it installs. An unused import of one may go.
    targets: tuple[str, ...] = ()  # The releases that an upgrade can go to, oldest first.
    default_target: str = ""
    today: Callable[[Any], Today] | None = None  # Given a file's context.
    # Given that and one of its declarations: the set of this run's fixes that raises it.
    raised_by: Callable[[Any, Declaration], Together | None] | None = None


NO_LIBRARY = Library()
