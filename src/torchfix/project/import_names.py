"""The names that a file imports. Where that is sure to do, only its import lines are parsed."""

import ast
from collections.abc import Iterator

from torchfix.analysis.parsing import Parsed
from torchfix.model.errors import SourceError

_TRIPLE_QUOTES = ('"""', "'''")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def imported_names(source: bytes) -> list[str]:
    """As `Scopes.imported_names`, sorted. A broken file may give none."""
    try:
        parsed = Parsed(source)
        try:
            tree = Parsed("\n".join(_import_lines(parsed.text)).encode()).root
        except (_InDoubt, SourceError):
            tree = parsed.root
    except SourceError:
        return []
    return sorted(set(_names_in(tree)))


class _InDoubt(Exception):
    """Only the whole tree can tell whether a line with the word `import` is an import."""


def _import_lines(text: str) -> Iterator[str]:
    done = counted = 0
    while (at := text.find("import", done)) >= 0:
        done = at + len("import")
        if text[at - 1 : at].isidentifier() or f"_{text[done : done + 1] or ' '}".isidentifier():
            continue
        first = text.rfind("\n", 0, at) + 1
        before = text[first:at].lstrip()
        if text.endswith("\\\n", 0, first):
            raise _InDoubt
        if not before or before.startswith("from"):
            if any(text.count(quotes, counted, first) % 2 for quotes in _TRIPLE_QUOTES):
                raise _InDoubt
            counted = done = _statement_end(text, first)
            yield text[first:done].lstrip()
        elif before.rpartition(";")[2].rpartition(":")[2].lstrip()[:4] in ("", "from"):
            raise _InDoubt


def _statement_end(text: str, first: int) -> int:
    """An import holds no string, so a bracket or a backslash says whether it goes on."""
    brackets = 0
    while (last := text.find("\n", first)) >= 0:
        code = text[first:last].partition("#")[0]
        brackets += code.count("(") - code.count(")")
        if brackets <= 0 and not code.endswith("\\"):
            return last
        first = last + 1
    return len(text)


def _names_in(root: ast.Module) -> Iterator[str]:
    statements: list[ast.AST] = [*root.body]
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + alias.name for alias in node.names)
        else:
            statements += [inner for field in _BLOCKS for inner in getattr(node, field, ())]
