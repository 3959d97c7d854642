"""Lets rules remember what they learn about a file or a project, for as long as that lives."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from torchfix.model.reads import Reads, is_plain

_Fact = TypeVar("_Fact")


class Facts:
    """A base for what remembers the answers to costly questions."""

    _serves_many_files = False

    def __init__(self) -> None:
        self._facts: dict[tuple[Any, ...], tuple[Any, Reads]] = {}

    def fact(self, gather: Callable[..., _Fact], *arguments: Any) -> _Fact:
        """`gather(self, *arguments)`, worked out once."""
        key = (gather, *arguments)
        if key not in self._facts:
            with Reads() as reads:
                self._facts[key] = (value := gather(self, *arguments)), reads
                reads.may_grow = self._serves_many_files and not is_plain(value)
        value, reads = self._facts[key]
        reads.repeat()
        return cast(_Fact, value)

    def forget(self) -> None:
        """Drops every fact. Some refer back to their holder, and so delay its being freed."""
        self._facts.clear()
