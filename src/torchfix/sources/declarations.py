"""The oldest torch that a directory's packaging files say they support."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.analysis.parsing import parse
from torchfix.errors import SourceError
from torchfix.sources.config_files import lookup, read_tables, read_text

Release = tuple[int, ...]

_VERSIONED_TORCH = re.compile(r"""torch["']?\s*(\[.*\])?\s*\(?[<>=~]""", re.IGNORECASE)
_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*.txt",
    "requirements*.in",
    "requirements/**/*.txt",
    "environment*.y*ml",
)


class Declaration(NamedTuple):
    place: str
    text: str
    oldest: Release


def release(version: str) -> Release:
    """`(2, 6, 0)` for "2.6", "2.6.*" and "2.6.0+cu124"."""
    numbers = re.match(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", version)
    return tuple(int(number or 0) for number in numbers.groups()) if numbers else (0, 0, 0)


def oldest_declaration(directory: Path, root: Path) -> Declaration | None:
    found = []
    for path in sorted(path for pattern in _FILES for path in directory.glob(pattern)):
        text = read_text(path)
        if not _VERSIONED_TORCH.search(text):
            continue
        for requirement in _requirements(path, text):
            if oldest := _oldest_torch(requirement):
                place = f"{path.relative_to(root).as_posix()}:{_line_of(requirement, text)}"
                found.append(Declaration(place, requirement, oldest))
    return min(found, key=lambda declaration: declaration.oldest, default=None)


def _line_of(requirement: str, text: str) -> int:
    lines = list(enumerate(text.split("\n"), 1))
    exact = [number for number, line in lines if requirement in line]
    return (exact or [number for number, line in lines if _VERSIONED_TORCH.search(line)] or [1])[0]


def _requirements(path: Path, text: str) -> Iterator[str]:
    if path.name == "pyproject.toml":
        tables = read_tables(path)
        yield from _strings(lookup(tables, "project", "dependencies"))
        yield from _strings(lookup(tables, "project", "optional-dependencies"))
        poetry = lookup(tables, "tool", "poetry", "dependencies", "torch")
        for constraint in _strings(poetry):
            yield "torch" + re.sub(r"^(?=\d)", "==", re.sub(r"^[~^]=?", ">=", constraint))
    elif path.name == "setup.py":
        try:
            constants = (
                n for n in ast.walk(parse(text.encode()).root) if isinstance(n, ast.Constant)
            )
        except SourceError:
            return  # The file is named as unparsable when it is checked itself.
        yield from (node.value for node in constants if isinstance(node.value, str))
    elif path.name == "setup.cfg":
        tables = read_tables(path)
        lists = [
            lookup(tables, "options", "install_requires"),
            tables.get("options.extras_require"),
        ]
        yield from _lines("\n".join(_strings(lists)))
    elif path.name.startswith("environment"):
        for entry in _lines(text):
            entry = entry.removeprefix("-").strip(" \"'").rpartition("::")[2]
            # Conda calls the package pytorch, and pins it as `=version` or `=version=build`.
            yield re.sub(r"^torch *=([\d.*]+).*", r"torch==\1", entry.removeprefix("py"))
    else:
        yield from _lines(text)


def _lines(text: str) -> list[str]:
    """Requirement lines without their comments and pip options."""
    return [re.split(r"(?:^|\s)(?:#|--|\\)", line)[0].strip() for line in text.split("\n")]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _oldest_torch(requirement: str) -> Release | None:
    parts = re.match(r"(?i)\s*torch\s*(?:\[.*?\])?\s*\(?([<>=~!][^;)]*)", requirement)
    if not parts:
        return None
    # `packaging.requirements` would add a fifth to the time of a check on one file.
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        specifiers = SpecifierSet(parts[1])
    except InvalidSpecifier:
        return None
    floors = [release(s.version) for s in specifiers if s.operator not in ("<", "<=", "!=")]
    if floors:
        return max(floors)
    # With only a cap, all that is sure is that the releases just under it are meant to work.
    caps = [(release(s.version), s.operator) for s in specifiers if s.operator != "!="]
    return min(
        ((*cap[:2], cap[2] - 1 if operator == "<" else cap[2]) for cap, operator in caps),
        default=None,
    )
