"""Where a file's statements and logical lines are. Only those that an edit needs are tokenized.

Lines count from 0 here.
"""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from torchfix.analysis.module import Module
from torchfix.analysis.tree import end, start
from torchfix.rewriting.tokens import indentation, logical_lines

Kind = Literal["import", "definition", "other"]


class Room(NamedTuple):
    """Where a statement stands."""

    unit: str  # One level of indentation.
    indent: str


@dataclass(eq=False)
class Statement:
    """A part of a block that is being rebuilt. New code has one for each logical line."""

    code: str = ""  # Indented. Empty where only the lines above are left.
    above: list[str] = field(default_factory=list)  # Blank lines and comments.
    kind: Kind = "other"
    # An import that was moved or added is sorted into its run. An added one has no place to keep.
    origin: Literal["kept", "moved", "added"] = "kept"
    was: range | None = None  # The logical line whose layout it follows.
    header: str = ""  # A new `with` around it, which its neighbours may share.
    is_seam: bool = False  # The blank lines above it have to be worked out.


def blank_and_comments(above: list[str]) -> tuple[list[str], list[str]]:
    """The blank lines above a statement, and the lines from its first comment on."""
    blank = list(takewhile(lambda line: not line.strip(), above))
    return blank, above[len(blank) :]


class Source:
    def __init__(self, module: Module, readable: str) -> None:
        """`readable` is the text in syntax that this interpreter can tokenize."""
        self.module = module
        self.lines = module.lines
        self._readable = readable.split("\n")
        statements = module.tree.all(*ast.stmt.__subclasses__())
        # The tokenizer can start at any of these.
        self._starts = sorted({0, *(s.lineno - 1 for s in statements if self._leads_line(s))})
        self._stretches: dict[int, list[range]] = {}

    def _leads_line(self, statement: ast.stmt) -> bool:
        number = statement.lineno - 1
        is_continued = number > 0 and self.lines[number - 1].endswith("\\")
        return not is_continued and not self.lines[number][: statement.col_offset].strip()

    def text(self, span: range) -> str:
        return "\n".join(self.lines[span.start : span.stop])

    def between(self, first: tuple[int, int], last: tuple[int, int]) -> str:
        """The places are as `ast` counts them."""
        lines = self.lines[first[0] - 1 : last[0]]
        lines[-1] = lines[-1][: self.module.column(last)]
        return "\n".join(lines)[self.module.column(first) :]

    def span(self, number: int) -> range:
        """The logical line that holds a line, or else the one above it."""
        spans = self._stretch(bisect_right(self._starts, number) - 1)
        return spans[bisect_right(spans, number, key=lambda span: span.start) - 1]

    def long_spans(self, width: int) -> Iterator[range]:
        """The logical lines that take several lines, or are wider."""
        for index in range(len(self._starts)):
            lines = [line for line in self.lines[self._slice(index)] if line]
            if len(lines) > 1 or any(len(line) > width for line in lines):
                spans = self._stretch(index)
                yield from (s for s in spans if len(s) > 1 or len(self.lines[s.start]) > width)

    def _slice(self, index: int) -> slice:
        following = self._starts[index + 1] if index + 1 < len(self._starts) else None
        return slice(self._starts[index], following)

    def _stretch(self, index: int) -> list[range]:
        if index not in self._stretches:
            lines = self._slice(index)
            self._stretches[index] = logical_lines(self._readable[lines], lines.start)
        return self._stretches[index]

    def extent(self, statement: ast.stmt) -> range:
        """Its lines, with its decorators and with whatever precedes it in its logical line."""
        decorators = getattr(statement, "decorator_list", None)
        first, last = start(decorators[0] if decorators else statement)[0] - 1, end(statement)[0]
        if decorators or not self._leads_line(statement):
            first = self.span(first).start
        if self.lines[last - 1].endswith("\\"):
            last = self.span(last - 1).stop
        return range(first, last)

    @cached_property
    def unit(self) -> str:
        """The file's first indentation."""
        return next(filter(None, (indentation(self.lines[n]) for n in self._starts[1:])), "    ")

    def room(self, statement: ast.stmt) -> Room:
        holder = self.module.tree.parent(statement)
        header = start(getattr(holder, "pattern", holder))[0]  # A `case` has no place of its own.
        outer = indentation(self.lines[header - 1]) if header else ""
        indent = indentation(self.lines[self.extent(statement).start])
        return Room(indent.removeprefix(outer) or self.unit, indent)
