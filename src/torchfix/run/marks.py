"""How a baseline knows a finding again: by its code, and by what surrounds that."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from torchfix.analysis.fingerprints import fingerprint, short_hash
from torchfix.formats.baseline import Entry
from torchfix.formats.notebooks import CodeCells
from torchfix.formats.text_file import TextFile
from torchfix.model.credentials import masked
from torchfix.model.errors import SourceError
from torchfix.model.findings import Finding

# The marks that have to agree, from the surest match to the loosest.
_LIKENESSES = ((0, 1, 2), (0, 1), (0, 2), (0,))
_FORMAT_1_LIKENESSES = ((0, 1, 2, 3), (0, 1, 2), (0, 1, 3), (0, 1), (0,), (1,))
_AROUND = 40  # Letters and digits on each side. A formatter moves them, but keeps their order.
_REACH = 10 * _AROUND  # Characters of the finding's own line that are read for them.
_COMMENT = r"(?<!\S)#.*"


class Seen(NamedTuple):
    """One finding, as an entry of each format."""

    now: Entry
    in_format_1: Entry | None


class Marker:
    """For the findings of one file."""

    def __init__(self, path: Path, source: bytes) -> None:
        self._saved: Sequence[str] = []
        self._lines, self._cells = self._saved, None
        try:
            self._saved = self._lines = TextFile(path, source).lines
            if path.suffix.lower() == ".ipynb":
                self._cells = CodeCells(source)
                self._lines = TextFile(path, self._cells.joined).lines
        except SourceError:
            pass  # Its findings are marked without their surroundings.
        self._shown = cache(lambda index: masked(self._line(index), keep_columns=True))
        self._letters = cache(lambda index: _letters(self._shown(index)))

    def marks(self, finding: Finding) -> tuple[str, ...]:
        first = self._index(finding)
        last = first + finding.end_line - finding.line
        before = self._shown(first)[max(finding.column - 1 - _REACH, 0) : finding.column - 1]
        after = self._shown(last)[finding.end_column - 1 :][:_REACH]
        above = (self._letters(index)[::-1] for index in reversed(range(first)))
        below = map(self._letters, range(last + 1, len(self._lines)))
        return (
            finding.fingerprint or fingerprint(None, ""),
            _nearest(chain([_letters(before)[::-1]], above)),
            _nearest(chain([_letters(after)], below)),
        )

    def marks_in_format_1(self, finding: Finding) -> tuple[str, ...]:
        """Of the code's first line, that whole line, and two lines on each side."""
        index, lines = self._index(finding), self._saved
        line = self._line(index) if self._shown(index) == finding.excerpt else finding.excerpt
        last = finding.end_column - 1 if finding.end_line == finding.line else None
        at = (finding.line_in_json or finding.line) - 1

        def neighbours(indices: Iterable[int]) -> str:
            texts = filter(None, (_bare(lines[index]) for index in indices))
            return "".join(text for _, text in zip(range(2), texts, strict=False))

        return (
            short_hash(_bare(line[finding.column - 1 : last].lstrip("#")), 4),
            short_hash(_bare(line), 2),
            short_hash(neighbours(reversed(range(min(at, len(lines))))), 2),
            short_hash(neighbours(range(at + 1, len(lines))), 2),
        )

    def still_has(self, entry: Entry) -> bool:
        """Whether the line of an entry of format 1 is there."""
        return entry.marks[1] in self._line_marks

    @cached_property
    def _line_marks(self) -> set[str]:
        return {short_hash(_bare(line), 2) for line in self._lines}

    def _line(self, index: int) -> str:
        return self._lines[index] if index < len(self._lines) else ""

    def _index(self, finding: Finding) -> int:
        if not (cells := self._cells):
            return finding.line - 1
        place = finding.cell or 0, finding.line
        return bisect_left(range(len(self._lines)), place, 1, key=lambda n: cells.place(n + 1)[:2])


def paired(entries: Mapping[int, Entry], found: Sequence[Seen]) -> dict[int, int]:
    """By the line of each entry that is met, the index of its finding.

    An entry is for one finding. Of several that are alike, it takes the likest.
    """
    pairs: dict[int, int] = {}
    steps = [(0, marks, is_as_grave) for marks, is_as_grave in product(_LIKENESSES, (True, False))]
    for form, marks, is_as_grave in [*steps, *((1, m, False) for m in _FORMAT_1_LIKENESSES)]:
        waiting, taken = defaultdict(list), set(pairs.values())
        for line, entry in reversed(list(entries.items())):
            if line not in pairs and entry.is_of_format_1 == form:
                waiting[_key(entry, marks, is_as_grave)].append(line)
        for index, seen in enumerate(found if waiting else ()):
            if index not in taken and (entry_now := seen[form]):
                if lines := waiting.get(_key(entry_now, marks, is_as_grave)):
                    pairs[lines.pop()] = index
    return pairs


def _key(entry: Entry, marks: Sequence[int], with_severity: bool) -> tuple[object, ...]:
    return entry.code, with_severity and entry.severity, *(entry.marks[n] for n in marks)


def _nearest(texts: Iterable[str]) -> str:
    found = ""
    for text in texts:
        if len(found := found + text) >= _AROUND:
            break
    return short_hash(found[:_AROUND], 2)


def _letters(text: str) -> str:
    """Other characters depend on the layout or the encoding."""
    return re.sub(rf"{_COMMENT}|[^a-z0-9]", "", text.lower())


def _bare(text: str) -> str:
    plain = re.sub(rf"{_COMMENT}|[\s,]", "", text).replace("'", '"')
    return plain.encode("ascii", "ignore").decode()
