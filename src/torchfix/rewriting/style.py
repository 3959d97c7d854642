"""The habits of a file, which new code follows. Each is worked out when an edit first needs it."""

import ast
from bisect import bisect_left
from functools import cached_property

import libcst as cst

from torchfix.analysis.tree import end, start
from torchfix.api.rules import Context
from torchfix.model.errors import SourceError
from torchfix.rewriting.import_order import ImportOrder
from torchfix.rewriting.reflow import Reflow
from torchfix.rewriting.source import Source

_USUAL_LINE_LENGTHS = (88, 100, 120)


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
        try:
            return cst.parse_module(code).visit(_Requote(quote or self._quote_in(near))).code
        except cst.ParserSyntaxError as error:
            raise SourceError("a rule asked for code that is not valid Python") from error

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


class _Requote(cst.CSTTransformer):
    """Uses `quote` for strings, and the other one inside f-strings, as Python 3.10 needs."""

    def __init__(self, quote: str) -> None:
        super().__init__()
        self._quote = quote

    def _flip(self) -> None:
        self._quote = "'" if self._quote == '"' else '"'

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        content = updated_node.raw_value
        if len(updated_node.quote) > 1 or set(content) & set("'\""):
            return updated_node
        return updated_node.with_changes(
            value=f"{updated_node.prefix}{self._quote}{content}{self._quote}"
        )

    def visit_FormattedString(self, node: cst.FormattedString) -> None:
        self._flip()

    def leave_FormattedString(
        self, original_node: cst.FormattedString, updated_node: cst.FormattedString
    ) -> cst.FormattedString:
        self._flip()
        texts = (p.value for p in updated_node.parts if isinstance(p, cst.FormattedStringText))
        if len(updated_node.end) > 1 or set("".join(texts)) & set("'\""):
            return updated_node
        return updated_node.with_changes(
            start=updated_node.start[:-1] + self._quote, end=self._quote
        )
