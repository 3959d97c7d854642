"""Searching bytes for whole words, which no layout can hide."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

Words = str | tuple[str, ...]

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


class WordIndex:
    """The files that have each word."""

    def __init__(self, text_of: Callable[[str], bytes]) -> None:
        self._text_of = text_of
        self._indexed: set[str] = set()
        self._files: dict[bytes, list[str]] = defaultdict(list)

    def candidates(self, names: Iterable[str], words: Iterable[bytes]) -> list[str]:
        """Those of the files that may have one of the words, sorted."""
        wanted = set(names)
        for name in wanted - self._indexed:
            for word in set(self._text_of(name).translate(_SPACE_OUT).split()):
                self._files[word].append(name)
        self._indexed |= wanted
        found = (self._files.get(word.partition(b"-")[0], ()) for word in words)
        return sorted(wanted & set().union(*found))
