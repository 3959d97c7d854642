"""The names that a file imports. Only its lines of code with the word `import` are parsed."""

import ast
import re
from collections.abc import Iterator

from torchfix.analysis.parsing import Parsed
from torchfix.model.errors import SourceError

_COMMENT_OR_STRING = re.compile(
    r"#.*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*(?:"""|\Z)'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*(?:'''|\Z)"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*(?:"|\Z)'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*(?:'|\Z)"
)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def imported_names(source: bytes) -> list[str]:
    """As `Scopes.imported_names`, sorted. A broken file may give none."""
    try:
        parsed = Parsed(source)
        try:
            tree = ast.parse("\n".join(_import_lines(parsed.text)))
        except (SyntaxError, RecursionError, MemoryError):  # As for `else: import x`.
            tree = parsed.root
    except SourceError:
        return []
    return sorted(set(_names_in(tree)))


def _import_lines(text: str) -> Iterator[str]:
    needed = text.find("\n", max(text.rfind("import"), 0)) + 1 or len(text)
    code, done = _COMMENT_OR_STRING.sub("", text[:needed]) + text[needed:], 0
    while (at := code.find("import", done)) >= 0:
        done = at + len("import")
        if not code[at - 1 : at].isidentifier() and not code[done : done + 1].isidentifier():
            first = code.rfind("\n", 0, at) + 1
            while code.endswith("\\\n", 0, first):
                first = code.rfind("\n", 0, first - 1) + 1
            done = _statement_end(code, first)
            yield code[first:done].lstrip()


def _statement_end(code: str, first: int) -> int:
    brackets = 0
    while (last := code.find("\n", first)) >= 0:
        line = code[first:last].partition("#")[0]
        brackets += line.count("(") - line.count(")")
        if brackets <= 0 and not line.endswith("\\"):
            return last
        first = last + 1
    return len(code)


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
