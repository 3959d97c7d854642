"""Calls that fit an earlier signature, and fail or mean something else on the target."""

from functools import cache, lru_cache
from typing import NamedTuple

from torchfix_codemods.releases import index
from torchfix_codemods.releases.index import Signature
from torchfix_codemods.releases.table import RELEASES


class Shape(NamedTuple):
    positional: int
    keywords: frozenset[str]
    is_open: bool  # It may be given more, by unpacking or later.
    is_bound: bool  # It is made on an object, which stands for any `self`.


class Misfit(NamedTuple):
    since: str
    fails: bool
    moved: tuple[str, ...]  # What the arguments were, from the first that has another meaning.
    successor: str | None  # What that one is now.
    was_flag: bool  # And is none now.
    lost: str | None  # One of `moved` that the target does not take.
    missing: str | None  # One that is required, even once those are passed by keyword.
    has_other_readings: bool  # On releases from which an upgrade may start.


@lru_cache(5000)
def misfit(name: str, shape: Shape, target: str) -> Misfit | None:
    known, order = index.signatures(name), index.releases()
    if shape.is_bound:
        known = {release: _without_self(signature) for release, signature in known.items()}
    if not (new := known.get(target)):
        return None
    fails = not _fits(new, shape)
    # A call that passes a keyword which came or went is judged by that keyword.
    meanings = {
        old: moved
        for old in {*known.values()}
        if _fits(old, shape) and shape.keywords & old.names == shape.keywords & new.names
        if (moved := _moved(old, new, shape)) or (fails and _missing(new, shape))
    }
    earlier = order[: order.index(target)] if meanings else []
    readings = {each: meanings[known[each]] for each in earlier if known.get(each) in meanings}
    if not readings:
        return None
    last, moved = readings.popitem()
    at = shape.positional - len(moved)
    successor = next(iter(new.positional[at:]), None)
    return Misfit(
        since=order[order.index(last) + 1],
        fails=fails,
        moved=moved,
        successor=successor,
        was_flag=bool(moved) and moved[0] in known[last].flags and successor not in new.flags,
        lost=next((each for each in moved if each not in new.names), None),
        missing=_missing(new, shape._replace(positional=at, keywords=shape.keywords | {*moved})),
        has_other_readings=any(readings[each] != moved for each in readings if each in RELEASES),
    )


@cache
def _without_self(signature: Signature) -> Signature:
    positional = tuple(name for name in signature.positional if name != "self")
    return signature._replace(positional=positional, required=signature.required - {"self"})


def _fits(signature: Signature, shape: Shape) -> bool:
    has_room = signature.takes_more or shape.positional <= len(signature.positional)
    is_twice = shape.keywords.intersection(signature.positional[: shape.positional])
    return has_room and not is_twice and not _missing(signature, shape)


def _missing(signature: Signature, shape: Shape) -> str | None:
    given = {*signature.positional[: shape.positional], *shape.keywords}
    return None if shape.is_open else min(signature.required - given, default=None)


def _moved(old: Signature, new: Signature, shape: Shape) -> tuple[str, ...]:
    """A parameter that was only renamed keeps its meaning, and `*args` may keep any."""
    given = old.positional[: shape.positional]
    for at, was in enumerate(given if len(given) == shape.positional else ()):
        if at == len(new.positional):
            return () if new.takes_more else given[at:]
        if was != new.positional[at] and (was in new.names or new.positional[at] in old.names):
            return given[at:]
    return ()
