"""The settings for a file: the command line, over the nearest `[tool.torchfix]`."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from torchfix.errors import UsageError
from torchfix.rules import Option, all_options, selected_codes
from torchfix.sources.config_files import parse_toml, read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_KEY_TYPES: dict[str, tuple[type, str]] = {
    "select": (list, "a list of strings"),
    "ignore": (list, "a list of strings"),
    "exclude": (list, "a list of strings"),
    "force-exclude": (bool, "true or false"),
    "unsafe-fixes": (bool, "true or false"),
    "min-torch": (str, 'a version such as "2.4"'),
    "line-length": (int, "a positive whole number"),
}


class Settings(NamedTuple):
    codes: frozenset[str]
    exclude: tuple[str, ...]
    exclude_base: Path
    force_exclude: bool
    unsafe_fixes: bool
    min_torch: str | None
    line_length: int | None
    options: Mapping[str, str]
    checkpoints_are_nested: bool | None  # None unless checkpoints were inspected.

    def choice(self, option: Option) -> str:
        return self.options.get(option.name, option.choices[0])

    def excludes(self, path: Path, found_under: Path, is_directory: bool = False) -> bool:
        if not self.exclude:
            return False
        base = self.exclude_base if path.is_relative_to(self.exclude_base) else found_under
        if path == base or not path.is_relative_to(base):
            return False
        return _spec(self.exclude).match_file(
            path.relative_to(base).as_posix() + "/" * is_directory
        )


@cache
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in patterns)


class SettingsLoader:
    def __init__(
        self, overrides: Mapping[str, Any] | None = None, checkpoints_are_nested: bool | None = None
    ) -> None:
        """`overrides` has the keys of `[tool.torchfix]`."""
        self._overrides = overrides or {}
        self._checkpoints_are_nested = checkpoints_are_nested
        _validate(self._overrides, "--")
        self._by_directory: dict[Path, Settings] = {}

    def for_directory(self, directory: Path) -> Settings:
        if directory not in self._by_directory:
            table = _own_table(directory / "pyproject.toml")
            if table is None and directory.parent != directory:
                self._by_directory[directory] = self.for_directory(directory.parent)
            else:
                self._by_directory[directory] = self._combine(table or {}, directory)
        return self._by_directory[directory]

    def _combine(self, table: Mapping[str, Any], directory: Path) -> Settings:
        given = self._overrides
        merged = {**table, **given}
        # As in ruff, `--select` starts afresh and `--ignore` alone narrows the configuration.
        chosen = given if "select" in given else table
        codes = selected_codes(chosen.get("select", ["ALL"]), chosen.get("ignore", []))
        if chosen is table:
            codes -= selected_codes(given.get("ignore", []), [])
        return Settings(
            codes=codes,
            exclude=tuple(merged.get("exclude", ())),
            exclude_base=Path.cwd() if "exclude" in given else directory,
            force_exclude=merged.get("force-exclude", False),
            unsafe_fixes=merged.get("unsafe-fixes", False),
            min_torch=merged.get("min-torch"),
            line_length=merged.get("line-length"),
            options={o.name: merged[o.name] for o in all_options() if o.name in merged},
            checkpoints_are_nested=self._checkpoints_are_nested,
        )


def _own_table(path: Path) -> Mapping[str, Any] | None:
    text = read_text(path)
    if "torchfix" not in text:  # Other people's broken files are not ours to refuse.
        return None
    try:
        table = parse_toml(text).get("tool", {}).get("torchfix")
    except ValueError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
    if table is None:
        return None
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tool.torchfix must be a table")
    _validate(table, f"{path}: tool.torchfix.")
    return table


def _validate(table: Mapping[str, Any], prefix: str) -> None:
    choices = {option.name: option.choices for option in all_options()}
    for key, value in table.items():
        if key in choices:
            if value not in choices[key]:
                raise UsageError(f"{prefix}{key} must be one of {', '.join(choices[key])}")
        elif key not in _KEY_TYPES:
            known = ", ".join(sorted([*_KEY_TYPES, *choices]))
            raise UsageError(f"{prefix}{key} is not a setting; the settings are {known}")
        elif not _is_valid(key, value):
            raise UsageError(f"{prefix}{key} must be {_KEY_TYPES[key][1]}")
        try:
            if key in ("select", "ignore"):
                selected_codes(value, [])
            elif key == "exclude":
                _spec(tuple(value))
        except (UsageError, ValueError, re.error) as error:
            raise UsageError(f"{prefix}{key}: {error}") from error


def _is_valid(key: str, value: Any) -> bool:
    actual = type(value)  # `isinstance` would take true for a number.
    if actual is not _KEY_TYPES[key][0]:
        return False
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    if key == "min-torch":
        return re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", value) is not None
    return key != "line-length" or value > 0
