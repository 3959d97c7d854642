"""Which lines of two versions of a file are the same."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import TypeVar

_Line = TypeVar("_Line", bound=Hashable)

_FEW = 200  # Lines of both sides, which difflib matches quickly whatever they hold.


class LineMatcher(SequenceMatcher[_Line]):
    """A patience diff. difflib alone reads the whole file for each change, or for each line."""

    def __init__(self, old: Sequence[_Line], new: Sequence[_Line]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for a, b, size in sorted(_matches(self._old, self._new)):
            if blocks and (a - blocks[-1].a, b - blocks[-1].b) == (blocks[-1].size,) * 2:
                a, b, earlier = blocks.pop()
                size += earlier
            blocks.append(Match(a, b, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _matches(whole_old: Sequence[_Line], whole_new: Sequence[_Line]) -> Iterator[Match]:
    gaps = [(0, 0, whole_old, whole_new)]
    for a, b, old, new in gaps:
        if old == new:
            if old:
                yield Match(a, b, len(old))
        elif len(old) + len(new) > _FEW and (anchors := _in_order(_rarest(old, new))):
            yield from (Match(a + i, b + j, 1) for i, j in anchors)
            starts = [(0, 0), *((i + 1, j + 1) for i, j in anchors)]
            for (i, j), (k, m) in zip(starts, [*anchors, (len(old), len(new))], strict=True):
                gaps.append((a + i, b + j, old[i:k], new[j:m]))
        else:
            *blocks, _ = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
            yield from (Match(a + i, b + j, size) for i, j, size in blocks)


def _rarest(old: Sequence[_Line], new: Sequence[_Line]) -> list[tuple[int, int]]:
    """The places of the rarest lines, taking first those that both sides have equally often."""
    places: dict[_Line, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, lines in enumerate((old, new)):
        for number, line in enumerate(lines):
            places[line][side].append(number)
    by_rank: dict[tuple[bool, int], list[tuple[int, int]]] = defaultdict(list)
    for before, after in places.values():
        if before and after:
            by_rank[len(before) != len(after), len(before)] += zip(before, after, strict=False)
    return sorted(by_rank[min(by_rank)]) if by_rank else []


def _in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most of these sorted pairs whose second numbers rise too."""
    tops: list[int] = []
    lengths = []
    for _, number in pairs:
        lengths.append(length := bisect_left(tops, number))
        tops[length : length + 1] = [number]
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tops) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]
