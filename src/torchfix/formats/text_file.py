"""A project file as text, and edits to it that keep its encoding and line ends."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from torchfix.analysis.parsing import check_size
from torchfix.formats.located import Located
from torchfix.formats.source_files import source_suffix
from torchfix.model.edits import ReplaceText
from torchfix.model.errors import SourceError
from torchfix.model.facts import Facts


class TextFile(Facts):
    """A project file. Every line end in `text` is `\\n`. A `Span` holds offsets into it."""

    def __init__(self, path: Path, source: bytes, is_parsed: bool = True) -> None:
        super().__init__()
        self.path = path
        self.suffix = source_suffix(path, source)  # `.py` for any Python file.
        check_size(source, self.suffix)
        self.is_parsed = is_parsed  # False for one that only the rules with `signs` get.
        self._source = source
        # PowerShell saves `pip freeze > requirements.txt` as UTF-16, which pip reads.
        self._encoding = json.detect_encoding(source)
        try:
            self._as_saved = source.decode(self._encoding, "surrogateescape")
        except UnicodeError as error:
            raise SourceError(f"cannot decode: {error}") from error
        self.text = self._as_saved.replace("\r\n", "\n").replace("\r", "\n")
        self._key = path, source, is_parsed

    def __eq__(self, other: object) -> bool:
        """A file that is opened twice is one key, so that what is known of it is shared."""
        return isinstance(other, TextFile) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, both from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line_of(self, text: Located) -> int | None:
        """None for text from another file."""
        return self.position(text.offsets[0])[0] if text.is_here else None

    def offset(self, line: int, column: int = 1) -> int:
        return self._line_starts[line - 1] + column - 1

    def replacing(self, edits: Iterable[ReplaceText]) -> bytes:
        """Of two edits that overlap, the later one is left for the next pass."""
        saved = self._as_saved
        if saved.encode(self._encoding, "surrogateescape") != self._source:
            raise SourceError(f"its form of {self._encoding} cannot be written back")
        line_ends = list(re.finditer(r"\r\n?|\n", saved))
        starts = [0, *(line_end.end() for line_end in line_ends)]
        newline = line_ends[0][0] if line_ends else "\n"
        pieces, done = [], 0
        for span, text in sorted(set(edits)):
            first, last = (starts[n - 1] + column - 1 for n, column in map(self.position, span))
            if first >= done:
                pieces += [saved[done:first], text.replace("\n", newline)]
                done = last
        return "".join([*pieces, saved[done:]]).encode(self._encoding, "surrogateescape")
