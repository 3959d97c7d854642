"""What a project tells isort or ruff about the order of its imports."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.formats.config_files import RUFF_TABLES, first_table, lookup


class Section(IntEnum):
    FUTURE = 0
    STDLIB = 1
    THIRDPARTY = 2
    FIRSTPARTY = 3
    LOCALFOLDER = 4


class ImportSettings(NamedTuple):
    """The defaults are ruff's, which are isort's under its profile for black."""

    sources: tuple[Path, ...] = ()  # Where first-party packages lie; none if nothing is configured.
    known: tuple[tuple[str, Section], ...] = ()
    standard: frozenset[str] = sys.stdlib_module_names
    has_sections: bool = True
    no_lines_before: frozenset[str] = frozenset()
    mixes_forms: bool = False  # Whether `import a` and `from a` are sorted as one.
    by_type: bool = True  # Constants, then classes, then the other names.
    single_line: bool = False
    single_line_exclusions: Sequence[str] = ()
    combines_as: bool = False
    wraps_as_grid: bool = False
    keeps_trailing_comma: bool = True  # As a sign that the names stay on their own lines.
    lines_after: int = 1
    line_length: int | None = None


_ISORT = (
    (".isort.cfg", "settings"),
    (".isort.cfg", "isort"),
    ("pyproject.toml", "tool", "isort"),
    ("setup.cfg", "isort"),
    ("setup.cfg", "tool:isort"),
    ("tox.ini", "isort"),
)
_BLACK = {"multi_line_output": 3, "line_length": 88, "split_on_trailing_comma": True}
_ONE_EACH = {"force_single_line": True, "force_sort_within_sections": True}
_PROFILES: dict[str, dict[str, Any]] = {
    "black": _BLACK,
    "google": {**_ONE_EACH, "order_by_type": False, "single_line_exclusions": "typing"},
    "open_stack": _ONE_EACH,
    "pycharm": {"multi_line_output": 3, "lines_after_imports": 2},
}
_KNOWN = {
    "extra_standard_library": Section.STDLIB,
    "known_third_party": Section.THIRDPARTY,
    "known_first_party": Section.FIRSTPARTY,
    "known_local_folder": Section.LOCALFOLDER,
}


def import_settings(directory: Path) -> ImportSettings | None:
    if (table := first_table(directory, _ISORT)) is not None:
        table = {"line_length": 79, **_PROFILES.get(str(table.get("profile")), {}), **table}
    elif (ruff := first_table(directory, RUFF_TABLES)) is not None:
        own = lookup(ruff, "lint", "isort") or ruff.get("isort")
        table = {**_BLACK, "line_length": None, "src_paths": ruff.get("src")}
        table |= own if isinstance(own, dict) else {}
    else:
        return None
    table = {key.replace("-", "_"): value for key, value in table.items()}

    def words(key: str) -> list[str]:
        value = table.get(key) or ""
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        return text.replace(",", " ").split()

    def flag(key: str, default: bool = False) -> bool:
        return str(table.get(key, default)).lower() in ("true", "yes", "on", "1")

    def number(key: str) -> int | None:
        return int(table[key]) if str(table.get(key)).isdecimal() else None

    joined = (word.replace("-", "").upper() for word in words("no_lines_before"))
    return ImportSettings(
        sources=tuple(directory / name for name in words("src_paths") or (".", "src")),
        known=tuple((name, section) for key, section in _KNOWN.items() for name in words(key)),
        standard=frozenset(words("known_standard_library")) or sys.stdlib_module_names,
        has_sections=not flag("no_sections"),
        no_lines_before=frozenset(word.replace("STANDARDLIBRARY", "STDLIB") for word in joined),
        mixes_forms=flag("force_sort_within_sections"),
        by_type=flag("order_by_type", True),
        single_line=flag("force_single_line"),
        single_line_exclusions=words("single_line_exclusions"),
        combines_as=flag("combine_as_imports"),
        wraps_as_grid=words("multi_line_output") in ([], ["0"], ["GRID"]),
        keeps_trailing_comma=flag("split_on_trailing_comma"),
        lines_after=number("lines_after_imports") or 1,
        line_length=number("line_length"),
    )
