"""One logical line as its tokens, with the white space before each."""

import io
import tokenize
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from torchfix.rewriting.layout import indentation

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
_HEADERS = ("async", "class", "def", "elif", "except", "for", "if", "while", "with")


class Token(NamedTuple):
    gap: str
    text: str
    bracket: int | None  # The innermost around it, by index. A closing one is within its own.

    @property
    def starts_line(self) -> bool:
        return "\n" in self.gap

    @property
    def margin(self) -> str:
        """Its indentation, if it starts a line."""
        return self.gap.rpartition("\n")[2]

    def at(self, margin: str) -> "Token":
        """At the start of a line."""
        return self._replace(gap=f"{self.gap.rpartition(chr(10))[0]}\n{margin}")


class Line(NamedTuple):
    tokens: list[Token]

    @classmethod
    def of(cls, text: str) -> "Line | None":
        """None if this Python cannot take it apart."""
        tokens: list[Token] = []
        brackets: list[int] = []
        done = 0
        try:
            for first, last in _extents(text):
                word = text[first:last]
                tokens.append(Token(text[done:first], word, brackets[-1] if brackets else None))
                if word in OPENING:
                    brackets.append(len(tokens) - 1)
                elif word in CLOSING:
                    brackets.pop()
                done = last
        except (tokenize.TokenError, SyntaxError, IndexError):
            return None
        return cls(tokens) if tokens else None

    @property
    def text(self) -> str:
        return "".join(token.gap + token.text for token in self.tokens)

    @property
    def indent(self) -> str:
        return self.tokens[0].gap

    @property
    def bare(self) -> str:
        """With its first line at the margin."""
        return self.text[len(self.indent) :]

    @property
    def comments(self) -> list[str]:
        return [token.text for token in self.tokens if token.text.startswith("#")]

    @property
    def is_import(self) -> bool:
        return self.tokens[0].text in ("import", "from")

    @property
    def body_start(self) -> int:
        """The first token after the header of a line such as `if a: b`; otherwise 0."""
        outermost = [(i, t.text) for i, t in enumerate(self.tokens) if t.bracket is None]
        if self.tokens[0].text in _HEADERS:
            for (_, text), (index, following) in pairwise(outermost):
                if text == ":" and not following.startswith("#"):
                    return index
        return 0

    @property
    def is_aligned(self) -> bool:
        """Whether a line starts in brackets that were not opened at the end of a line."""
        starts = (token.bracket for token in self.tokens if token.starts_line)
        return any(bracket is not None and self.is_visual(bracket) for bracket in starts)

    @property
    def dangles(self) -> bool:
        """Whether a closing bracket starts a line."""
        return any(token.starts_line and token.text in CLOSING for token in self.tokens)

    def long_lines(self, limit: int) -> int:
        return sum(len(line.expandtabs(4)) > limit for line in self.text.split("\n"))

    def excess(self, limit: int) -> int:
        return sum(max(len(line.expandtabs(4)) - limit, 0) for line in self.text.split("\n"))

    def head(self, index: int) -> str:
        """The text before a token, on its line."""
        head = self.tokens[index].gap
        while index and "\n" not in head:
            index -= 1
            head = self.tokens[index].gap + self.tokens[index].text + head
        return head.rpartition("\n")[2]

    def margin(self, index: int) -> str:
        """The indentation of a token's line."""
        while index and not self.tokens[index].starts_line:
            index -= 1
        return indentation(self.tokens[index].margin)

    def is_visual(self, bracket: int) -> bool:
        """Whether code follows an opening bracket on its line, for later lines to align with."""
        first = self.tokens[bracket + 1]
        return not first.starts_line and not first.text.startswith("#")

    def indented(self, indent: str, unit: str) -> "Line":
        """From the margin and steps of four spaces to a file's own."""
        first, *rest = self.tokens
        moved = (t.at(indent + unit * (len(t.margin) // 4)) if t.starts_line else t for t in rest)
        return Line([first._replace(gap=indent), *moved])


def _extents(text: str) -> Iterator[tuple[int, int]]:
    """An f-string is one token, as it was before Python 3.12."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    depth = first = 0
    for token in tokenize.generate_tokens(io.StringIO(text + "\n").readline):
        kind = tokenize.tok_name[token.type]
        if not token.string.strip():
            continue
        if not depth:
            first = starts[token.start[0] - 1] + token.start[1]
        depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
        if not depth:
            yield first, starts[token.end[0] - 1] + token.end[1]
