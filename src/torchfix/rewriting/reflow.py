"""Laying out again the statements that an edit changed, and only those.

Black does it for new code and where the file looks as black or ruff leaves it. Elsewhere the
author's line breaks stay.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from torchfix.analysis.parsing import parse
from torchfix.model.errors import SourceError
from torchfix.rewriting.by_hand import broken, realigned
from torchfix.rewriting.directives import FOR_A_TOOL, FORMATTER_SWITCH
from torchfix.rewriting.tokens import Line

Origins = dict[cst.CSTNode, cst.CSTNode]
"""For a line end in the new tree, the one in the old tree."""
_Ranges = Mapping[cst.CSTNode, CodeRange]

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_SAMPLES = 12
_LONGEST_SAMPLE = 2000  # Characters. Black is slow on a table of data.
_BLACKS_OWN = 88
_IF, _TRY = "if _:\n    _\n", "try:\n    _\n"
_LEADS = {"elif": _IF, "else": _IF, "except": _TRY, "finally": _TRY}


class Reflow:
    def __init__(self, tree: cst.Module, ranges: _Ranges, line_length: int) -> None:
        self.original = tree.code
        self._lines = _LINE.findall(self.original)
        self._spans = _logical_lines(ranges)
        self._limit = line_length
        self._unit = tree.default_indent
        self._newline = tree.default_newline

    def code(self, tree: cst.Module, origins: Origins) -> str:
        lines = _LINE.findall(tree.code)
        ranges = MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
        spans = sorted(_logical_lines(ranges).items(), key=lambda each: -each[1].start)
        for end, span in spans:
            before = self._spans.get(origins.get(end, end))
            old, new = before and _text(self._lines[before]), _text(lines[span])
            is_kept = before is not None and self._is_formatter_off(before.start)
            if new != old and (laid := self._laid_out(old, new, is_kept)) != new:
                ending = lines[span][-1].removeprefix(lines[span][-1].rstrip("\r\n"))
                lines[span] = [laid.replace("\n", ending or self._newline) + ending]
        return "".join(lines)

    def _is_formatter_off(self, line: int) -> bool:
        above = bisect_left(self._switches, (line,))
        return bool(above) and self._switches[above - 1][1]

    @cached_property
    def _switches(self) -> list[tuple[int, bool]]:
        found = ((number, FORMATTER_SWITCH.match(line)) for number, line in enumerate(self._lines))
        return [(number, bool(match["off"])) for number, match in found if match]

    def _laid_out(self, old_text: str | None, text: str, keeps_breaks: bool) -> str:
        new, old = Line.of(text), Line.of(old_text) if old_text else None
        if not new or new.is_import or (old_text and not old):
            return text
        # A comment for a tool covers only what is on its line.
        if old and (keeps_breaks or any(map(FOR_A_TOOL.search, new.comments))):
            aligned = realigned(old, new)
            return aligned.text if _is_same(aligned, new) else text
        if "\n" not in text and not new.excess(min(self._limit, _BLACKS_OWN)):
            return text
        laid = self._by_black(old, new)
        if not (laid and _is_same(laid, new)):
            laid = realigned(old, new) if old else new
            if laid.long_lines(self._limit) > (old.long_lines(self._limit) if old else 0):
                laid = broken(laid, max(self._limit, _tolerated(old)), self._unit)
        return laid.text if _is_same(laid, new) else text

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
        texts = (_text(self._lines[span]) for span in self._spans.values())
        texts = (text for text in texts if len(text) < _LONGEST_SAMPLE)
        lines = (Line.of(text) for text in texts if "\n" in text or len(text) > _BLACKS_OWN)
        telling = (line for line in lines if line and not line.is_import and len(line.tokens) > 4)
        return list(islice(telling, _SAMPLES))

    @cached_property
    def _black_width(self) -> int | None:
        """The line length at which black formatted the file, if it did. A linter may allow more.

        Not every sample need agree, since ruff and older releases of black differ on some.
        """
        widths = dict.fromkeys([self._limit, min(self._limit, _BLACKS_OWN)])
        agreeing = {w: sum(self._is_black(line, w) for line in self._samples) for w in widths}
        best = max(agreeing, key=agreeing.__getitem__)
        return best if agreeing[best] * 4 >= len(self._samples) * 3 else None

    def _is_black(self, line: Line, width: int) -> bool:
        laid = self._black(line, width)
        return laid is not None and laid.text == line.text

    def _black(self, line: Line, width: int) -> Line | None:
        import black
        from black.mode import TargetVersion

        # No newer target, or black would put several items of a `with` in brackets.
        mode = black.Mode(
            {TargetVersion.PY38},
            line_length=max(width - len(line.indent.expandtabs(4)), 1),
            string_normalization=False,
        )
        lead, trail = _around(line)
        try:
            formatted = black.format_str(f"{lead}{line.bare}\n{trail}", mode=mode)
        except (ValueError, RecursionError):  # Its grammar lacks something.
            return None
        lines = formatted.rstrip("\n").split("\n")
        laid = Line.of("\n".join(lines[lead.count("\n") : len(lines) - trail.count("\n")]))
        return laid and laid.indented(line.indent, self._unit)


def _tolerated(old: Line | None) -> int:
    """The author's own long line is not ours to break. A comment may be what excuses it."""
    lines = old.text.expandtabs(4).split("\n") if old and not old.comments else []
    return max(map(len, lines), default=0)


def _around(line: Line) -> tuple[str, str]:
    """The code above and below that makes a program of a header, a decorator or a statement."""
    code = [token.text for token in line.tokens if not token.text.startswith("#")]
    if code[0] == "@":
        return "", "def _():\n    _\n"
    return _LEADS.get(code[0], ""), ("    _\n" if code[-1] == ":" else "")


def _is_same(one: Line, other: Line) -> bool:
    return one.comments == other.comments and _meaning(one) == _meaning(other) != ""


def _meaning(line: Line) -> str:
    """Empty if this Python cannot say."""
    lead, trail = _around(line)
    try:
        return ast.dump(parse(f"{lead}{line.bare}\n{trail}".encode()).root)
    except (SourceError, RecursionError):
        return ""


def _text(lines: list[str]) -> str:
    return "\n".join(line.rstrip("\r\n") for line in lines)


def _logical_lines(ranges: _Ranges) -> dict[cst.CSTNode, slice]:
    """The lines of each simple statement, header and decorator, by the node that ends them."""
    spans: dict[cst.CSTNode, slice] = {}
    for node, where in ranges.items():
        if isinstance(node, cst.SimpleStatementLine | cst.Decorator):
            end = node.trailing_whitespace.newline
        elif isinstance(body := getattr(node, "body", None), cst.IndentedBlock):
            end = body.header.newline
        elif isinstance(body, cst.SimpleStatementSuite):
            end = body.trailing_whitespace.newline
        else:
            continue
        spans[end] = slice(where.start.line - 1, ranges[end].start.line)
    return spans
