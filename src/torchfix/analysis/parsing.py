"""From bytes to a syntax tree, within the stated limits."""

import ast
import io
import re
import tokenize
import warnings
from functools import cached_property
from importlib.util import decode_source

from torchfix.model.errors import SourceError

MAX_BYTES = 5_000_000
# Little of these is parsed as code: they hold outputs, data or hashes.
_MOSTLY_DATA = (".ipynb", ".lock", ".yaml", ".yml")
_MAX_DATA_BYTES = 100_000_000
MAX_DEPTH = 1_000
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH:,} levels"
_PIECE = 200_000  # Characters.
_MAY_START_STATEMENT = re.compile(r"\n(?=[\w@])(?!(?:elif|else|except|finally)\b)")


class Parsed:
    """Its tree is made when first asked for. That raises if the text is broken."""

    def __init__(self, source: bytes) -> None:
        check_size(source)
        try:
            self.text = decode_source(source)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise SourceError(f"cannot decode: {error}") from error
        if "\0" in self.text:
            raise SourceError("cannot parse: it holds null bytes")

    @property
    def root(self) -> ast.Module:
        return self._root_and_readable[0]

    @property
    def readable(self) -> str:
        """The same lines and columns as `text`, in syntax that this interpreter reads."""
        return self._root_and_readable[1]

    @cached_property
    def _root_and_readable(self) -> tuple[ast.Module, str]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The user's invalid escapes are not our business.
                return _parse_any_version(self.text)
        except SyntaxError as error:
            raise SourceError(f"cannot parse line {error.lineno}: {error.msg}") from error
        except (RecursionError, MemoryError) as error:
            raise SourceError(TOO_DEEP) from error


def size_limit(suffix: str) -> int:
    return _MAX_DATA_BYTES if suffix in _MOSTLY_DATA else MAX_BYTES


def check_size(source: bytes | str, suffix: str = "") -> None:
    if len(source) > (limit := size_limit(suffix)):
        raise SourceError(f"larger than the limit of {limit // 1_000_000} MB")


def declared_encoding(text: str) -> str:
    """The one that a `coding` comment names. A BOM stays a character of the text."""
    head = io.BytesIO(text.encode("ascii", "replace"))
    return tokenize.detect_encoding(head.readline)[0]


def parse(source: bytes) -> Parsed:
    parsed = Parsed(source)
    _ = parsed.root
    return parsed


def imports_package(source: bytes, package: str) -> bool:
    """Whether it is Python, and imports the package or a part of it anywhere."""
    if b"import" not in source or package.encode() not in source:
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return any(name.partition(".")[0] == package for name in names)


def _parse_any_version(text: str) -> tuple[ast.Module, str]:
    try:
        return _parse_in_pieces(text), text
    except SyntaxError as error:
        from torchfix.analysis.new_syntax import parse_new_syntax

        return parse_new_syntax(text, error)


def _parse_in_pieces(text: str) -> ast.Module:
    """The parser needs three times the memory of the tree that it makes, and does not return it."""
    root, first, size = ast.Module([], []), 0, _PIECE
    while cut := _MAY_START_STATEMENT.search(text, first + size):
        try:
            root.body += ast.parse("\n" * text.count("\n", 0, first) + text[first : cut.end()]).body
            first, size = cut.end(), _PIECE
        except SyntaxError:  # The cut may be inside a string, or below a decorator.
            size = 2 * (cut.end() - first)
    root.body += ast.parse("\n" * text.count("\n", 0, first) + text[first:]).body
    return root


def check_compiles(parsed: Parsed) -> None:
    """Raise for what only the compiler notices, such as a misplaced `__future__` import."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(parsed.readable, "<fixed>", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise SourceError(f"line {error.lineno} does not compile: {error.msg}") from error
