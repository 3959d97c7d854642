"""Reading the project's configuration, including the line length that other tools are given."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torchfix.model.reads import note


def read_text(path: Path) -> str:
    """The text of an optional configuration file; empty if there is none."""
    note("read", path)
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return ""
        # PowerShell saves `pip freeze > requirements.txt` as UTF-16, which pip reads.
        return path.read_text(encoding=json.detect_encoding(path.read_bytes()), errors="replace")
    except OSError:
        return ""


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def read_tables(path: Path) -> dict[str, Any]:
    """Another tool's TOML or INI file. One that its own tool would reject says nothing."""
    text = read_text(path)
    if not text:
        return {}
    if path.suffix == ".toml":
        try:
            return parse_toml(text)
        except ValueError:
            return {}
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(section) for name, section in parser.items()}


def lookup(tables: Any, *keys: str) -> Any:
    for key in keys:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables


def first_table(directory: Path, places: Iterable[tuple[str, ...]]) -> dict[str, Any] | None:
    """Each place is the name of a file, and the keys that lead to a table in it."""
    for name, *keys in places:
        table = lookup(read_tables(directory / name) or None, *keys)
        if isinstance(table, dict):
            return table
    return None


_BLACK = [("pyproject.toml", "tool", "black")]
RUFF_TABLES = [(".ruff.toml",), ("ruff.toml",), ("pyproject.toml", "tool", "ruff")]
_YAPF = [(".style.yapf", "style"), ("pyproject.toml", "tool", "yapf"), ("setup.cfg", "yapf")]
_FLAKE8 = [(".flake8", "flake8"), ("setup.cfg", "flake8"), ("tox.ini", "flake8")]
_LIMITS = ("line_length", "column_limit", "max_line_length")
_IN_A_HOOK = (
    r"""(?s)id: (?:black|ruff-format)\b(?:(?!id:).)*?(?:--line-length|\W-l)[\s=,"'-]*(\d+)"""
)


def formatter_line_length(directory: Path) -> int | None:
    """A formatter's limit comes before a linter's. One that is not given is the tool's own."""
    black, ruff, yapf, flake8 = (
        first_table(directory, places) for places in (_BLACK, RUFF_TABLES, _YAPF, _FLAKE8)
    )
    hooks = read_text(directory / ".pre-commit-config.yaml")
    if given := re.search(_IN_A_HOOK, hooks):
        return int(given[1])
    if black is not None:
        return _limit(black) or _limit(ruff) or 88
    if yapf is not None:
        return _limit(yapf) or 79
    if (ruff and "format" in ruff) or "id: ruff-format" in hooks or "id: black" in hooks:
        return _limit(ruff) or 88
    if limit := _limit(ruff) or _limit(flake8):
        return limit
    ignored = (value for key, value in (flake8 or {}).items() if key.endswith("ignore"))
    is_linted = flake8 is not None and "select" not in flake8 and "black" not in hooks
    return 79 if is_linted and not any("E5" in value for value in ignored) else None


def _limit(table: dict[str, Any] | None) -> int | None:
    given = (str(v) for key, v in (table or {}).items() if key.replace("-", "_") in _LIMITS)
    return next((int(value) for value in given if value.isdecimal()), None)
