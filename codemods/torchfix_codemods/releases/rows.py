"""What the tables have in common. They hold advice; the index says what came and went, and when."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

# A deprecated name warns. A discouraged one is deprecated only in the documentation.
Status = Literal["removed", "deprecated", "discouraged", "private"]


class Advice(NamedTuple):
    """What to do about a name once it warns or is gone. A module's covers all that is in it."""

    text: str
    new: str | None = None  # A name that does the same with the same arguments.
    status: Status | None = None  # What it is while it works and is quiet.
    warns_since: str | None = None  # Only for a warning that the index cannot see.
    family: str | None = None  # With one, leaving it is a port, so its warnings are only counted.


def renamed(new: str) -> Advice:
    """`*` stands for the last part of the old name."""
    return Advice(f"use `{new}`", new)


def warning(since: str, advice: str | Advice) -> Advice:
    return (Advice(advice) if isinstance(advice, str) else advice)._replace(warns_since=since)


def port(family: str, advice: str | Advice) -> Advice:
    return (Advice(advice) if isinstance(advice, str) else advice)._replace(family=family)


def table(entries: Mapping[str, str | Advice], status: Status | None = None) -> dict[str, Advice]:
    """A key is a dotted name, or a package and several of its members."""
    rows = {}
    for key, entry in entries.items():
        package, *members = key.split()
        text, new, _, since, family = Advice(entry) if isinstance(entry, str) else entry
        for name in [f"{package}.{member}" for member in members] or [package]:
            if new and "*" in new:
                text = f"use `{new.replace('*', last_part(name))}`"
            own = new and new.replace("*", last_part(name))
            rows[name] = Advice(text, own, status, since, family)
    return rows


def last_part(name: str) -> str:
    return name.rpartition(".")[2]
