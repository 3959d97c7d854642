"""Hashes of reported code that no formatter changes. Baselines store them, so they must stay."""

import ast
import re
from hashlib import blake2s

from torchfix.model.credentials import masked

# A block is known by its header.
_LEFT_OUT = (ast.stmt, ast.ExceptHandler, ast.match_case, ast.expr_context)


def fingerprint(node: object, text: str) -> str:
    """`text` stands for what is no Python."""
    if isinstance(node, ast.AST):
        return short_hash(_spelled(node), 4)
    return short_hash(re.sub(r"""[\s,"'*]""", "", text), 4)


def short_hash(text: str, size: int) -> str:
    return blake2s(text.encode(errors="backslashreplace"), digest_size=size).hexdigest()


def _spelled(value: object) -> str:
    """Alike on every Python, which `ast.dump` and `ast.unparse` are not."""
    match value:
        case None | ast.Constant(value=""):  # Some Pythons put empty parts in an f-string.
            return ""
        case list():
            return "".join(_spelled(item) for item in value if not isinstance(item, _LEFT_OUT))
        case ast.Constant(value=str(text)):
            return f"'{masked(text)}'"
        case ast.Constant(value=int(number)):
            return f"{number:x};"  # Python refuses to write a huge one in decimal.
        case ast.Constant(value=other):
            return f"{other!r};"
        case ast.ImportFrom(module=module):  # Its names get sorted and merged.
            return f"from {module}"
        case ast.AST():
            parts = [part for _, part in ast.iter_fields(value)]
            return f"{type(value).__name__}({_spelled(parts)})"
    return f"{value};"
