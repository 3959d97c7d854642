"""Text that remembers where each character came from, through slicing and substitution."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from torchfix.model.edits import Span

_ELSEWHERE = -1
_MAX_MISSES = 20


class Located:
    """A string whose characters keep their offsets in the file, so that a part can be edited."""

    __slots__ = ("offsets", "text")

    def __init__(self, text: str, offsets: Sequence[int] | None = None) -> None:
        """Without offsets, it is text that the file being checked does not hold."""
        self.text = text
        self.offsets = [_ELSEWHERE] * len(text) if offsets is None else offsets

    @classmethod
    def whole(cls, text: str) -> "Located":
        return cls(text, range(len(text)))

    @classmethod
    def find(cls, value: str, source: str, start: int, end: int) -> "Located":
        """A value that a parser made of `source[start:end]`, by unquoting, folding or dedenting."""
        if "\n" not in value and (at := source.find(value, start, end)) >= 0:
            return cls(value, range(at, at + len(value)))
        offsets: list[int] = []
        misses = 0
        for word, space in re.findall(r"(\S*)(\s*)", value):
            at = source.find(word, start, end) if misses < _MAX_MISSES else -1
            if at < 0:  # It was written with escapes.
                misses += 1
                offsets += [start] * len(word + space)
            else:
                offsets += range(at, at + len(word + space))
                start = at + len(word)
        return cls(value, offsets)

    @classmethod
    def join(cls, parts: Iterable["Located"], separator: str = "") -> "Located":
        parts = [part for part in parts if part.text]
        if len(parts) == 1:
            return parts[0]
        if separator:
            parts = [each for part in parts for each in (cls(separator), part)][1:]
        offsets = list(chain.from_iterable(part.offsets for part in parts))
        return cls("".join(part.text for part in parts), offsets)

    def __getitem__(self, part: slice) -> "Located":
        return Located(self.text[part], self.offsets[part])

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return self.text

    def group(self, match: re.Match[str], name: int | str = 0) -> "Located":
        return self[slice(*match.span(name))]

    def search(self, pattern: str) -> "Located | None":
        """The first match, or its first group if the pattern has one."""
        return next(self.findall(pattern), None)

    def findall(self, pattern: str) -> Iterator["Located"]:
        return (self.group(m, min(m.re.groups, 1)) for m in re.finditer(pattern, self.text))

    def strip(self) -> "Located":
        return self[len(self.text) - len(self.text.lstrip()) : len(self.text.rstrip())]

    def sub(self, pattern: str, replace: Callable[[re.Match[str]], "Located"]) -> "Located":
        parts, done = [], 0
        for match in re.finditer(pattern, self.text):
            parts += [self[done : match.start()], replace(match)]
            done = match.end()
        return Located.join([*parts, self[done:]]) if parts else self

    def without(self, pattern: str) -> "Located":
        return self.sub(pattern, lambda _: Located(""))

    @property
    def is_here(self) -> bool:
        """Whether it starts in the file being checked."""
        return bool(self.text) and self.offsets[0] != _ELSEWHERE

    @property
    def span(self) -> Span:
        """As much of its start as lies in one piece."""
        first = self.offsets[0]
        breaks = (n for n, offset in enumerate(self.offsets) if offset != first + n)
        return Span(first, first + next(breaks, len(self.text)))

    def is_verbatim(self, source: str) -> bool:
        """Whether replacing its span replaces exactly this text."""
        return self.is_here and source[slice(*self.span)] == self.text
