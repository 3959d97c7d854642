"""Searching bytes for whole words, which no layout can hide."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

Words = str | tuple[str, ...]

_SEARCHES_BEFORE_MARKS = 8  # Marking its words takes as long as so many searches.
_SPACE_OUT = re.sub(rb"\W", b" ", bytes(range(256)))
_WHOLE_WORDS = re.compile(r"\\b\(\?:(\w[\w-]*\b(?:\|\w[\w-]*\b)*)\)\\b", re.ASCII)


def whole_words(words: Words) -> str:
    """A pattern for any one of them."""
    return rf"\b(?:{words if isinstance(words, str) else '|'.join(words)})\b"


def words_of(pattern: str) -> list[bytes]:
    """The reverse. Empty for any other pattern."""
    return match[1].encode().split(b"|") if (match := _WHOLE_WORDS.fullmatch(pattern)) else []


@lru_cache(256)
def search_for(pattern: str) -> Callable[[bytes], object]:
    """A search is many times quicker if it starts with plain letters, so a choice is split."""
    choices = [rb"%s(?<!\w%s)(?!\w)" % (word, word) for word in words_of(pattern)]
    if re.fullmatch(r"[\w|]+", pattern):
        choices = os.fsencode(pattern).split(b"|")
    first, *others = (re.compile(each).search for each in choices or [os.fsencode(pattern)])
    return (lambda text: first(text) or any(each(text) for each in others)) if others else first


class Sieve:
    """Rules out most searches for words without the text, once a file has been searched often.

    It keeps one character for each word of a file, which takes a tenth of the room of its text.
    """

    def __init__(self, text_of: Callable[[str], bytes]) -> None:
        self._text_of = text_of
        self._searches: Counter[str] = Counter()
        self._marks: dict[str, str] = {}

    def passes(self, name: str, pattern: str) -> bool:
        """False only if the file lacks the pattern."""
        if not (wanted := _marks_sought(pattern)):
            return True
        if (marks := self._marks.get(name)) is None:
            self._searches[name] += 1
            if self._searches[name] < _SEARCHES_BEFORE_MARKS:
                return True
            marks = self._marks[name] = _marks_of(self._text_of(name).translate(_SPACE_OUT).split())
        return any(map(marks.__contains__, wanted))

    def passing(self, names: Iterable[str], pattern: str) -> Iterable[str]:
        """Without the files that are marked and lack it. Many times quicker than asking of each."""
        if not (wanted := _marks_sought(pattern)):
            return names
        marks = self._marks
        return {name: None for name in names for mark in wanted if mark in marks.get(name, mark)}


@lru_cache(256)
def _marks_sought(pattern: str) -> str:
    return _marks_of(word.partition(b"-")[0] for word in words_of(pattern))


def _marks_of(words: Iterable[bytes]) -> str:
    return "".join([chr(hash(word) & 0xFFFF) for word in set(words)])
