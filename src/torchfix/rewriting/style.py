"""The habits of a file, which new code follows. Each is worked out when an edit first needs it."""

import ast
from bisect import bisect_left
from functools import cached_property

from torchfix.analysis.tree import end, start
from torchfix.api.rules import Context
from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.reflow import Reflow
from torchfix.rewriting.source import Source
from torchfix.rewriting.tokens import Line, meaning_of

_USUAL_LINE_LENGTHS = (88, 100, 120)
_OTHER_QUOTE = str.maketrans("'\"", "\"'")


class Style:
    def __init__(self, source: Source, context: Context) -> None:
        path, project, limit = context.path, context.project, context.settings.line_length
        self.source = source
        self.line_length = limit or project.line_length(path.parent) or _usual_length(source.lines)
        self.import_order = ImportOrder(source.module, project, path, self.line_length)
        self.reflow = Reflow(source, self.line_length)

    def requoted(self, code: str, near: ast.AST, quote: str | None = None) -> str:
        """In a file of mixed quotes, new code follows the code that it joins."""
        if '"' not in code and "'" not in code:
            return code
        quote, line = quote or self._quote_in(near), Line.of(code)
        requoted = "".join(gap + _with_quote(text, quote) for gap, text, _ in line.tokens)
        return requoted + code.removeprefix(line.text)

    def _quote_in(self, node: ast.AST) -> str:
        places, quotes = self._strings
        own = quotes[bisect_left(places, start(node)) : bisect_left(places, end(node))]
        balance = own.count('"') - own.count("'") or quotes.count('"') - quotes.count("'")
        return "'" if balance < 0 else '"'

    @cached_property
    def _strings(self) -> tuple[list[tuple[int, int]], str]:
        """The place and the quote of each, without docstrings and the insides of f-strings."""
        module, done = self.source.module, (0, 0)
        places, quotes = [], []
        for node in module.tree.all(ast.JoinedStr, ast.Constant):
            if start(node) >= done and isinstance(getattr(node, "value", ""), str | bytes):
                done = end(node)
                if not isinstance(module.tree.parent(node), ast.Expr):
                    places.append(start(node))
                    quotes.append(module.code(node)[-1])
        return places, "".join(quotes)


def _usual_length(lines: list[str]) -> int:
    """The first common limit that all but one line in a hundred keep to."""
    for limit in _USUAL_LINE_LENGTHS:
        if sum(len(line) > limit for line in lines) * 100 <= len(lines):
            return limit
    return _USUAL_LINE_LENGTHS[-1]


def _with_quote(token: str, quote: str) -> str:
    """Inside an f-string the other quote is used, as Python 3.10 needs."""
    if token[-1] not in "'\"" or token[-1] == quote or token.endswith(token[-1] * 3):
        return token
    swapped = token.translate(_OTHER_QUOTE)
    return swapped if meaning_of(swapped) == meaning_of(token) != "" else token
