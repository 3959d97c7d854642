"""Laying out again the statements that an edit changed, and only those.

Black does it for new code and where the file looks as black or ruff leaves it. Elsewhere the
author's line breaks stay.
"""

from bisect import bisect_left
from functools import cached_property
from itertools import islice

from torchfix.rewriting.by_hand import broken, realigned
from torchfix.rewriting.directives import FOR_A_TOOL, FORMATTER_SWITCH
from torchfix.rewriting.source import Source
from torchfix.rewriting.tokens import Line

_SAMPLES = 12
_LONGEST_SAMPLE = 2000  # Characters. Black is slow on a table of data.
_BLACKS_OWN = 88


class Reflow:
    def __init__(self, source: Source, line_length: int) -> None:
        self._source = source
        self._limit = line_length

    def laid_out(self, text: str, was: range | None = None) -> str:
        """`text` is a logical line, which is new unless it takes the place of `was`."""
        fits = "\n" not in text and len(text.expandtabs(4)) <= min(self._limit, _BLACKS_OWN)
        if fits or (was and text == self._source.text(was)) or (new := Line.of(text)).is_import:
            return text
        old = Line.of(self._source.text(was)) if was else None
        is_off = was and self._is_formatter_off(was.start)
        # A comment for a tool covers only what is on its line.
        if old and (is_off or any(map(FOR_A_TOOL.search, new.comments))):
            laid = realigned(old, new)
        elif (black := self._by_black(old, new)) and _is_same(black, new):
            return black.text
        else:
            laid = realigned(old, new) if old else new
            if laid.long_lines(self._limit) > (old.long_lines(self._limit) if old else 0):
                laid = broken(laid, max(self._limit, _tolerated(old)), self._source.unit)
        return laid.text if laid != new and _is_same(laid, new) else text

    def _is_formatter_off(self, line: int) -> bool:
        above = bisect_left(self._switches, (line,))
        return bool(above) and self._switches[above - 1][1]

    @cached_property
    def _switches(self) -> list[tuple[int, bool]]:
        found = enumerate(map(FORMATTER_SWITCH.match, self._source.lines))
        return [(number, bool(match["off"])) for number, match in found if match]

    def _by_black(self, old: Line | None, new: Line) -> Line | None:
        """In a file that black did not format, it only makes breaks like the author's own."""
        if old and old.is_aligned:
            return None
        if (width := self._black_width) and (not old or self._is_black(old, width)):
            return self._black(new, width)
        if new.excess(self._limit) <= (old.excess(self._limit) if old else 0):
            return None
        if old:
            spread = [line for line in self._samples if "\n" in line.text]
            is_usual = sum(line.dangles for line in spread) * 2 >= len(spread)
            if not (old.dangles or is_usual) or not self._is_black(old, self._limit):
                return None
        return self._black(new, self._limit)

    @cached_property
    def _samples(self) -> list[Line]:
        """A few of the statements that do not fit on a line, since those show a style."""
        texts = map(self._source.text, self._source.long_spans(_BLACKS_OWN))
        lines = (Line.of(text) for text in texts if len(text) < _LONGEST_SAMPLE)
        telling = (line for line in lines if not line.is_import and len(line.tokens) > 4)
        return list(islice(telling, _SAMPLES))

    @cached_property
    def _black_width(self) -> int | None:
        """The line length at which black formatted the file, if it did. A linter may allow more.

        Not every sample need agree, since ruff and older releases of black differ on some.
        """
        # Black may not even have to be loaded.
        possible = [line for line in self._samples if line.dangles or not line.is_spread]
        needed = len(self._samples) * 3 / 4
        if len(possible) < needed:
            return None
        widths = dict.fromkeys([self._limit, min(self._limit, _BLACKS_OWN)])
        agreeing = {w: sum(self._is_black(line, w) for line in possible) for w in widths}
        best = max(agreeing, key=agreeing.__getitem__)
        return best if agreeing[best] >= needed else None

    def _is_black(self, line: Line, width: int) -> bool:
        laid = self._black(line, width)
        return laid is not None and laid.text == line.text

    def _black(self, line: Line, width: int) -> Line | None:
        import black  # It is slow to load, and few edits need it.
        from black.mode import TargetVersion

        # No newer target, or black would put several items of a `with` in brackets.
        mode = black.Mode(
            {TargetVersion.PY38},
            line_length=max(width - len(line.indent.expandtabs(4)), 1),
            string_normalization=False,
        )
        lead, trail = line.around
        try:
            formatted = black.format_str(f"{lead}{line.bare}\n{trail}", mode=mode)
        except (ValueError, RecursionError):  # Its grammar lacks something.
            return None
        lines = formatted.rstrip("\n").split("\n")
        laid = Line.of("\n".join(lines[lead.count("\n") : len(lines) - trail.count("\n")]))
        return laid.indented(line.indent, self._source.unit)


def _tolerated(old: Line | None) -> int:
    """The author's own long line is not ours to break. A comment may be what excuses it."""
    lines = old.text.expandtabs(4).split("\n") if old and not old.comments else []
    return max(map(len, lines), default=0)


def _is_same(one: Line, other: Line) -> bool:
    return one.comments == other.comments and one.meaning == other.meaning != ""
