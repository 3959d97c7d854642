"""Numbers, lists and paths, as messages give them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith(("x", "ch")) else "s"
    return f"{number} {noun}{ending}"


def display_name(path: Path) -> str:
    here = Path.cwd()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else str(path)


def abridged(names: Sequence[str], limit: int) -> str:
    """`a, b and 3 more`, for a message that may name only so many."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def tallied(remarks: Iterable[str]) -> list[str]:
    """Each remark once, with its number filled in."""
    return [
        text.replace("{count}", str(number)).replace("{s}", "s" if number > 1 else "")
        for text, number in Counter(remarks).items()
    ]
