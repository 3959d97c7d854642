"""Quick tests of a file's words, which spare most files the cost of a rule."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from torchfix.analysis.index import SPACE_OUT


def words_in(text: str) -> set[str]:
    """Every name in the text, as Python reads it, with the words of its strings and comments."""
    spaced = text.encode(errors="replace").translate(SPACE_OUT).decode()
    return set(unicodedata.normalize("NFKC", spaced).split())


class Uses:
    """A trigger that is met if each part of one of these dotted names is a word of the file."""

    def __init__(self, *names: str) -> None:
        self.names = names
        self.owners: dict[str, list[list[str]]] = defaultdict(list)
        for name in names:
            *owners, member = name.split(".")
            self.owners[member].append(owners)


TRACED = Uses()
"""A trigger that is met if a trace names the file."""

# A string is a regular expression. For Python source it should be a word or a part of one, which no
# layout can hide. A tuple is met if any of its members is.
Trigger = str | Uses | tuple[str | Uses, ...]


class Vocabulary:
    def __init__(
        self,
        text: str,
        aliases: Mapping[str, str] | None = None,
        is_traced: bool = False,
        words: set[str] | None = None,
    ) -> None:
        self._known_words = words
        self._is_traced = is_traced
        self._text = text
        self._met: dict[str, bool] = {}  # Rules share some strings.
        self._aliased = {
            known for own, known in (aliases or {}).items() if own.rpartition(".")[2] in text
        }

    def meets(self, trigger: Trigger) -> bool:
        if isinstance(trigger, str):
            if trigger not in self._met:
                self._met[trigger] = self._has(trigger)
            return self._met[trigger]
        if isinstance(trigger, tuple):
            return any(map(self.meets, trigger))
        if trigger is TRACED:
            return self._is_traced
        if self._aliased and not self._aliased.isdisjoint(trigger.names):
            return True
        words = self._words
        return any(
            words.issuperset(owners)
            for member in words.intersection(trigger.owners)
            for owners in trigger.owners[member]
        )

    def _has(self, pattern: str) -> bool:
        if pattern.isidentifier():
            return pattern in self._each_word_once
        text = self._text
        if pattern.startswith("(?i)") and pattern.islower():  # Ignoring case is many times slower.
            pattern, text = pattern.removeprefix("(?i)"), self._lowered
        return pattern in text if pattern.isidentifier() else bool(re.search(pattern, text))

    @cached_property
    def _each_word_once(self) -> str:
        return " ".join(self._known_words) if self._known_words else self._text

    @cached_property
    def _lowered(self) -> str:
        return self._text.lower()

    @cached_property
    def _words(self) -> set[str]:
        return self._known_words or words_in(self._text)
