"""One logical line as its tokens, with the white space before each."""

import ast
import tokenize
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from torchfix.analysis.parsing import parse
from torchfix.model.errors import SourceError

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
_HEADERS = ("async", "class", "def", "elif", "except", "for", "if", "while", "with")
_IF, _TRY = "if _:\n    _\n", "try:\n    _\n"
_LEADS = {"elif": _IF, "else": _IF, "except": _TRY, "finally": _TRY}


def indentation(line: str) -> str:
    """A form feed starts the count anew."""
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def meaning_of(code: str) -> str:
    """The same for any layout. Empty if this Python cannot say."""
    try:
        return ast.dump(parse(code.encode()).root)
    except (SourceError, RecursionError):
        return ""


def logical_lines(lines: Sequence[str], first: int = 0) -> list[range]:
    """The numbers of the lines of each. `lines` start with one, or above one, at number `first`."""
    spans, top = [], None
    try:
        for token in _tokens(lines):
            if token.type == tokenize.NEWLINE and top is not None:
                spans.append(range(first + top, first + token.start[0]))
                top = None
            elif top is None and token.string.strip() and token.type != tokenize.COMMENT:
                top = token.start[0] - 1
    except (tokenize.TokenError, SyntaxError) as error:
        raise SourceError("a rule asked for code that is not valid Python") from error
    return spans


def _tokens(lines: Sequence[str]) -> Iterator[tokenize.TokenInfo]:
    """Without their indentation, which need not be consistent in a part of a file."""
    return tokenize.generate_tokens((f"{line.lstrip()}\n" for line in lines).__next__)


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
    def of(cls, text: str) -> "Line":
        """It is one token if this Python cannot take it apart."""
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
            tokens = []
        return cls(tokens or [Token(text.removesuffix(text.lstrip()), text.lstrip(), None)])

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
    def words(self) -> list[Token]:
        """The tokens that are code. A comment counts as part of the next one's gap."""
        words, comments = [], ""
        for token in self.tokens:
            if token.text.startswith("#"):
                comments += token.gap + token.text
            else:
                words.append(token._replace(gap=comments + token.gap))
                comments = ""
        return words

    @property
    def beside(self) -> str:
        """The comment that ends it, with the space before that."""
        gap, text, _ = self.tokens[-1]
        return gap + text if text.startswith("#") else ""

    @property
    def takes_comment(self) -> bool:
        """Whether it is a simple statement with none at its end."""
        return self.tokens[-1].text not in ("", ":") and not (self.beside or self.defines)

    @property
    def defines(self) -> bool:
        texts = [token.text for token in self.tokens[:2]]
        return texts[0] in ("@", "class") or "def" in texts

    @property
    def around(self) -> tuple[str, str]:
        """The code above and below that makes a program of a header, a decorator or a statement."""
        first, *_ = outermost = [word.text for word in self.words if word.bracket is None]
        body = "    _\n" if self.words[-1].text == ":" else ""
        if (
            first == "case"
            and ":" in outermost[2:]
            and "=" not in outermost[: outermost.index(":")]
        ):
            return "match _:\n ", body
        if first == "match" and body:
            return "", " case _: _\n"
        trails = {"@": "def _():\n    _\n", "try": f"{body}finally:\n    _\n"}
        return _LEADS.get(first, ""), trails.get(first, body)

    @property
    def meaning(self) -> str:
        return meaning_of(f"{self.bare}\n".join(self.around))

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
    def is_spread(self) -> bool:
        """Whether a line starts within brackets."""
        return any(token.starts_line and token.bracket is not None for token in self.tokens)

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

    def moved_to(self, indent: str) -> "Line":
        """Its later lines move as far as its first."""
        (first, *rest), old = self.tokens, self.indent
        for index, token in enumerate(rest):
            if token.starts_line and token.margin.startswith(old):
                rest[index] = token.at(indent + token.margin.removeprefix(old))
        return Line([first._replace(gap=indent), *rest])

    def indented(self, indent: str, unit: str) -> "Line":
        """From the margin and steps of four spaces to a file's own."""
        first, *rest = self.tokens
        moved = (t.at(indent + unit * (len(t.margin) // 4)) if t.starts_line else t for t in rest)
        return Line([first._replace(gap=indent), *moved])


def _extents(text: str) -> Iterator[tuple[int, int]]:
    """An f-string is one token, as it was before Python 3.12."""
    lines = text.split("\n")
    ends = accumulate(len(line) + 1 for line in lines)
    starts = [end - 1 - len(line.lstrip()) for line, end in zip(lines, ends, strict=True)]
    depth = first = 0
    for token in _tokens(lines):
        kind = tokenize.tok_name[token.type]
        if not token.string.strip():
            continue
        if not depth:
            first = starts[token.start[0] - 1] + token.start[1]
        depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
        if not depth:
            yield first, starts[token.end[0] - 1] + token.end[1]
