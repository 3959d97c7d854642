"""Notes what a result drew on besides its own file, so that the cache can tell when it is old.

Whatever looks at the disk for a rule notes its question. Whatever remembers an answer keeps the
questions behind it, and notes them again each time that it is used.
"""

import sys
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from pathlib import PurePath
from typing import Any, TypeVar

_Value = TypeVar("_Value")

Question = tuple[str, ...]  # Its kind, a path, and for some kinds a pattern.
Bundler = Callable[[Iterable[Question]], Question]  # Gives one question that stands for many.

_SCALARS = (str, bytes, int, float, type(None), PurePath)
_MANY_QUESTIONS = 50


class Reads:
    """A block, and the questions that were asked in it, directly or by other blocks."""

    __slots__ = ("inner", "may_grow", "questions")

    def __init__(self) -> None:
        # Dicts take less than half the memory of small sets, and there are very many of these.
        self.questions: dict[Question, None] = {}
        self.inner: dict[Reads, None] = {}
        self.may_grow = False  # It stands for an object that can look at the disk later.

    def __enter__(self) -> "Reads":
        _open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open.pop()
        self.repeat()  # Also after an exception, which may be caught and decide a result.

    def repeat(self) -> None:
        if _open and (self.questions or self.inner or self.may_grow):
            _open[-1].inner[self] = None

    def replace(self, *questions: Question) -> None:
        self.questions, self.inner = dict.fromkeys(questions), {}

    def fold(self, bundled: Bundler) -> bool:
        """Takes on the questions of the inner blocks that cannot grow. Whether that was all.

        Many questions become one, so that the next result to use this block has little to do.
        """
        if self.may_grow:
            return False
        for block in self.inner:
            if block.fold(bundled):
                self.questions |= block.questions
        self.inner = {each: None for each in self.inner if each.inner or each.may_grow}
        if len(self.questions) > _MANY_QUESTIONS:
            self.questions = {bundled(self.questions): None}
        return not self.inner

    def settle(self) -> set[Question]:
        """All questions. An object that may have asked any of them takes them all on."""
        blocks, seen = [self], {self}
        for block in blocks:
            blocks += [each for each in block.inner if each not in seen]
            seen.update(block.inner)
        for block in blocks:
            if block.may_grow:
                block.inner[self] = None
        return set().union(*(block.questions for block in blocks))


_open: list[Reads] = []


def note(kind: str, path: object, *pattern: str) -> None:
    if _open:
        _open[-1].questions[(kind, sys.intern(str(path)), *pattern)] = None


def remembered(function: Callable[..., _Value], limit: int | None = None) -> Callable[..., _Value]:
    """`lru_cache`, for a function that looks at the disk and returns plain data."""

    @lru_cache(limit)
    def with_reads(*arguments: Hashable) -> tuple[_Value, Reads]:
        with Reads() as reads:
            return function(*arguments), reads

    def call(*arguments: Hashable) -> _Value:
        value, reads = with_reads(*arguments)
        reads.repeat()
        return value

    return call


def is_plain(value: Any) -> bool:
    """Whether it is data through and through, so that using it can ask nothing new."""
    if isinstance(value, dict):
        return is_plain([*value, *value.values()])
    if isinstance(value, tuple | list | set | frozenset):
        return all(map(is_plain, value))
    return isinstance(value, _SCALARS)
