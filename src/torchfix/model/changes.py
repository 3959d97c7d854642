"""The new bytes of a file, from its own fixes and from those of other files."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from torchfix.model.edits import InsertInFile
from torchfix.model.line_diff import LineMatcher
from torchfix.model.sets import Member


class Change(NamedTuple):
    path: Path
    old: bytes | None  # None creates the file.
    new: bytes
    members: frozenset[Member] = frozenset()  # Its fixes that belong to a set.


class Hunk(NamedTuple):
    """What takes the place of the lines from `first` up to `last`."""

    first: int
    last: int
    text: str  # Its bytes as Latin-1, whatever the file's encoding.


def hunks(old: bytes, new: bytes) -> list[Hunk]:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    return [
        Hunk(first, last, b"".join(after[new_first:new_last]).decode("latin-1"))
        for step, first, last, new_first, new_last in LineMatcher(before, after).get_opcodes()
        if step != "equal"
    ]


def patched(old: bytes, patch: Sequence[Hunk]) -> bytes:
    lines = old.splitlines(keepends=True)
    for first, last, text in reversed(patch):
        lines[first:last] = [text.encode("latin-1")]
    return b"".join(lines)


def combine(insertions: Iterable[InsertInFile], own: Iterable[Change] = ()) -> list[Change]:
    """One change for each file with insertions. Several scripts may share a launcher.

    `own` holds the changes that files got from their own findings, which are kept.
    """
    fixed = {change.path: change.new for change in own}
    changes = []
    ordered = sorted(set(insertions), key=lambda i: (i.path, i.offset, i.text))
    for path, group in groupby(ordered, key=lambda insertion: insertion.path):
        wanted = list(group)
        original = wanted[0].original
        current = fixed.get(path, original or b"")
        offsets = [insertion.offset for insertion in wanted]
        if path in fixed:
            offsets = _moved(offsets, original or b"", current)
        pieces = [current[first:last] for first, last in pairwise([0, *offsets, len(current)])]
        texts = [insertion.text for insertion in wanted]
        new = b"".join(chain.from_iterable(zip(pieces, [*texts, b""], strict=True)))
        changes.append(Change(path, original, new))
    return changes


def _moved(offsets: Sequence[int], old: bytes, new: bytes) -> list[int]:
    """Where the words at these offsets in `old` start in `new`. Lines are matched first."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if len(before) == len(after):
        steps = [(n, n + 1, n, n + 1) for n in range(len(before))]
    else:
        steps = [step[1:] for step in LineMatcher(before, after).get_opcodes()]
    old_starts, new_starts = ([0, *accumulate(map(len, lines))] for lines in (before, after))
    firsts = [old_starts[step[0]] for step in steps]
    moved = []
    for offset in offsets:
        first, last, new_first, new_last = steps[bisect_right(firsts, offset) - 1]
        was = old[old_starts[first] : old_starts[last]]
        now = new[new_starts[new_first] : new_starts[new_last]]
        within = offset - old_starts[first]
        moved.append(new_starts[new_first] + (within if was == now else _word(within, was, now)))
    return moved


def _word(offset: int, old: bytes, new: bytes) -> int:
    word = re.compile(rb"\w+|\W")
    before, after = word.findall(old), word.findall(new)
    index = len(word.findall(old[:offset]))
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for step, first, last, new_first, _ in steps:
        if first <= index < last:
            return len(b"".join(after[: new_first + (index - first if step == "equal" else 0)]))
    return len(new)
