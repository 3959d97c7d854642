"""The quotes and line length of a file, and new code in that style."""

import ast

import libcst as cst

from torchfix.analysis.module import Module
from torchfix.rewriting.layout import code_of, comments_in

_USUAL_LINE_LENGTHS = (88, 100, 120)


def usual_quote(module: Module, within: ast.AST, on_a_tie: str = '"') -> str:
    """The quote of most strings in `within`, without docstrings and the insides of f-strings."""
    balance = 0
    pending = [within]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.Constant | ast.JoinedStr):
            pending += ast.iter_child_nodes(node)
        elif not isinstance(module.tree.parent(node), ast.Expr):
            code = module.code(node)
            balance += code.endswith('"') - code.endswith("'")
    return on_a_tie if balance == 0 else '"' if balance > 0 else "'"


def usual_line_length(module: Module) -> int:
    """The first common limit that all but one line in a hundred keep to."""
    for limit in _USUAL_LINE_LENGTHS:
        if sum(len(line) > limit for line in module.lines) * 100 <= len(module.lines):
            return limit
    return _USUAL_LINE_LENGTHS[-1]


def needs_new_python(string: cst.FormattedString | cst.TemplatedString) -> bool:
    """Whether a field holds what none could before Python 3.12."""
    fields = [part for part in string.parts if isinstance(part, cst.FormattedStringExpression)]
    barred = [string.quote, "\\", *(["\n"] if len(string.quote) == 1 else [])]
    return bool(comments_in(*fields)) or any(
        text in code_of(field.expression) for field in fields for text in barred
    )


class Requote(cst.CSTTransformer):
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
