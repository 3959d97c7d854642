"""The settings for a file: the command line, over the nearest `[tool.torchfix]`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from torchfix.config.forms import FORMS, Option, form_of
from torchfix.config.images import OwnImage, own_images
from torchfix.config.selection import DEFAULT, Selectable, options_of, selected
from torchfix.formats.config_files import parse_toml, read_text
from torchfix.model.errors import UsageError
from torchfix.model.severities import Severity
from torchfix.model.versions import Library, release

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Patterns(NamedTuple):
    """As in a `.gitignore` file that lies in `base`."""

    lines: tuple[str, ...]
    base: Path

    def match(self, path: Path, found_under: Path, is_directory: bool = False) -> bool:
        if not self.lines:
            return False
        base = self.base if path.is_relative_to(self.base) else found_under
        if path == base or not path.is_relative_to(base):
            return False
        return _spec(self.lines).match_file(
            path.relative_to(base).as_posix() + ("/" if is_directory else "")
        )


@cache
def _spec(lines: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # Slow to load, and most projects exclude nothing.

    return GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", line) for line in lines)


class Settings(NamedTuple):
    rules: frozenset[str]  # By name.
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...]
    exclude: Patterns
    force_exclude: bool
    unsafe_fixes: bool
    min_torch: str | None
    target: str | None
    start: str | None  # The release that `from` says the code runs on today.
    line_length: int | None
    aliases: Mapping[str, str]  # From the project's own dotted names to those that rules know.
    options: Mapping[str, str]
    evidence: Mapping[str, Any]  # What the command found out for the rules, by its option.
    fail_on: Severity | None = None  # By default any finding fails, except in a hook.
    unsafe_rules: frozenset[str] = frozenset()  # Their unsafe fixes are made in any case.
    baseline: Path | None = None
    images: tuple[OwnImage, ...] = ()

    def makes_unsafe_fixes(self, rule: str) -> bool:
        return self.unsafe_fixes or rule in self.unsafe_rules

    def choice(self, option: Option) -> str:
        """Empty if the option takes a name and none is given."""
        return self.options.get(option.name, option.choices[0] if option.choices else "")

    def excludes(self, path: Path, found_under: Path, is_directory: bool = False) -> bool:
        return self.exclude.match(path, found_under, is_directory)

    def rules_for(self, path: Path, found_under: Path) -> frozenset[str]:
        ignored = (
            names for where, names in self.per_file_ignores if where.match(path, found_under)
        )
        return self.rules.difference(*ignored)


def _is_nested(directory: Path) -> bool:
    """Whether it lies below the top of a git work tree."""
    is_top, *above = (os.path.exists(f"{each}/.git") for each in (directory, *directory.parents))
    return any(above) and not is_top


Adjustment = Callable[[Settings], Settings]  # For a command with defaults of its own.


class SettingsLoader:
    def __init__(
        self,
        library: Library,
        built_in: Sequence[Selectable],
        users_rules: Sequence[Selectable],
        overrides: Mapping[str, Any],
        evidence: Mapping[str, Any],
        prefix: str,
        adjust: Adjustment | None = None,
    ) -> None:
        """`overrides` has the keys of `[tool.torchfix]`. Errors name them after `prefix`."""
        self._evidence = evidence
        self._adjust = adjust
        self._users_rules = users_rules
        self._rules = [*built_in, *users_rules]
        self._options = {option.name: form_of(option.choices) for option in options_of(built_in)}
        self._renamed = {o.former_name: o.name for o in options_of(built_in) if o.former_name}
        self._options |= {former: self._options[name] for former, name in self._renamed.items()}
        self._forms = FORMS | {"target": form_of(library.targets)} | self._options
        self._validate(overrides, prefix)
        self._overrides = self._with_new_names(overrides)
        self._by_directory: dict[Path, Settings] = {}

    def for_directory(self, directory: Path) -> Settings:
        if directory not in self._by_directory:
            table = self._own_table(directory / "pyproject.toml")
            if table is None and directory.parent != directory:
                self._by_directory[directory] = self.for_directory(directory.parent)
            else:
                settings = self._combine(table or {}, directory)
                if "baseline" not in {**(table or {}), **self._overrides} and _is_nested(directory):
                    outer = self.for_directory(directory.parent)
                    settings = settings._replace(baseline=outer.baseline)
                self._by_directory[directory] = self._adjust(settings) if self._adjust else settings
        return self._by_directory[directory]

    def _combine(self, table: Mapping[str, Any], directory: Path) -> Settings:
        merged = {**table, **self._overrides}

        def patterns(key: str, *lines: str) -> Patterns:
            return Patterns(lines, Path.cwd() if key in self._overrides else directory)

        def file(key: str) -> Path | None:
            base = Path.cwd() if key in self._overrides else directory
            return Path(os.path.realpath(base / merged[key])) if merged.get(key) else None

        if release(merged.get("from", "0"))[:2] > release(merged.get("target", "999"))[:2]:
            raise UsageError(f"from ({merged['from']}) is later than target ({merged['target']})")
        return Settings(
            rules=self._selection(table),
            per_file_ignores=tuple(
                (patterns("per-file-ignores", line), selected(selectors, [], self._rules))
                for line, selectors in merged.get("per-file-ignores", {}).items()
            ),
            exclude=patterns("exclude", *merged.get("exclude", ())),
            force_exclude=merged.get("force-exclude", False),
            unsafe_fixes=merged.get("unsafe-fixes", False),
            min_torch=merged.get("min-torch"),
            target=merged.get("target"),
            start=merged.get("from"),
            line_length=merged.get("line-length"),
            aliases=merged.get("aliases", {}),
            options={name: merged[name] for name in self._options if name in merged},
            evidence=self._evidence,
            fail_on=merged.get("fail-on"),
            baseline=file("baseline"),
            images=own_images(merged.get("images", {})),
        )

    def _selection(self, table: Mapping[str, Any]) -> frozenset[str]:
        """As in ruff, `--select` starts afresh, and the other two adjust the configuration."""
        given, rules = self._overrides, self._rules
        chosen = given if "select" in given else table
        wanted = [*chosen.get("select", [DEFAULT]), *chosen.get("extend-select", [])]
        own = {rule.name for rule in self._users_rules if not rule.advice}
        if own.isdisjoint(selected(given.get("select", []), [], rules)):
            wanted += own  # Naming a codemod selects it.
        names = selected(wanted, chosen.get("ignore", []), rules)
        if chosen is table:
            ignore = given.get("ignore", [])
            names -= selected(ignore, [], rules)
            names |= selected(given.get("extend-select", []), ignore, rules)
        return names

    def _own_table(self, path: Path) -> Mapping[str, Any] | None:
        if os.path.lexists(path) and not (path.is_file() and os.access(path, os.R_OK)):
            raise UsageError(f"{path}: cannot read this settings file")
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
        self._validate(table, f"{path}: tool.torchfix.")
        return self._with_new_names(table)

    def _with_new_names(self, table: Mapping[str, Any]) -> dict[str, Any]:
        return {self._renamed.get(key, key): value for key, value in table.items()}

    def _validate(self, table: Mapping[str, Any], prefix: str) -> None:
        forms = self._forms
        for key, value in table.items():
            if key not in forms:
                known = ", ".join(sorted(forms))
                raise UsageError(f"{prefix}{key} is not a setting; the settings are {known}")
            if not forms[key].accepts(value):
                raise UsageError(f"{prefix}{key} must be {forms[key].description}")
            try:
                if key in ("select", "extend-select", "ignore"):
                    selected(value, [], self._rules)
                elif key in ("exclude", "per-file-ignores"):
                    _spec(tuple(value))
                if key == "per-file-ignores":
                    if any(pattern.startswith("!") for pattern in value):
                        raise UsageError("a pattern cannot start with `!`")
                    selected([name for names in value.values() for name in names], [], self._rules)
            except (UsageError, ValueError, re.error) as error:
                raise UsageError(f"{prefix}{key}: {error}") from error
