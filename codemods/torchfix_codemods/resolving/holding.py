"""The versions at which a project's packages stand, and should stay."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from datetime import date
from importlib.metadata import distributions
from pathlib import Path

from packaging.version import InvalidVersion, Version

from torchfix.api import SourceError
from torchfix.api.project_files import items, load_toml, normalised, open_text, scalar
from torchfix_codemods.releases.verdicts import REMADE_LOCKS
from torchfix_codemods.resolving.uv import Conflict, Uv, Versions, captured

_TOML_LOCKS = (*REMADE_LOCKS, "pylock.toml")
_OLDEST_MINOR = 6


class Held:
    """By a lock, or else by the current environment, or else as of the last commit."""

    def __init__(self, folder: Path, ours: Path | None) -> None:
        """`ours` is the environment that this run builds, which shows nothing."""
        self.date = _last_commit(folder)
        self._known = _locked(folder) or _installed(folder, ours)
        self._asked: dict[str, Version | None] = {}

    def versions(self, uv: Uv, specifiers: Mapping[str, str]) -> Versions:
        """For each name, the one that meets its specifier. Some may have none."""
        lines = {name: name + specifier for name, specifier in specifiers.items()}
        exact = ((n, each[2:]) for n, each in specifiers.items() if each.startswith("=="))
        known = self._known | _versions(exact)
        unknown = {n: line for n, line in lines.items() if n not in known}
        self._ask(uv, {n: line for n, line in unknown.items() if line not in self._asked})
        found = {name: known.get(name) or self._asked[lines[name]] for name in lines}
        return {name: version for name, version in found.items() if version}

    def after(self, versions: Versions) -> "Held":
        """Once these are installed."""
        later = copy(self)
        later._known = self._known | versions
        return later

    def so_far(self) -> Versions:
        """All that it has learnt. Preferring those spares rounds of finding and holding them."""
        asked = {name: v for name, v in self._asked.items() if v and not {*name} & {*"<>="}}
        return asked | self._known

    def _ask(self, uv: Uv, lines: dict[str, str]) -> None:
        """Without dependencies, uv needs no metadata, and so builds nothing."""
        options = ["--no-deps", "--universal"]
        options += ["--exclude-newer", self.date] if self.date else []
        # The Python that came out two autumns before, which all of that time supported.
        year = int(self.date[:4] or date.today().year)
        python = f"3.{max(year - 2013, _OLDEST_MINOR)}"
        try:
            found = uv.compile(lines.values(), python, *options) if lines else {}
        except Conflict as conflict:
            named = {n for n in lines if conflict.names(n)} or set(lines)
            self._asked |= {lines[name]: None for name in named}
            self._ask(uv, {name: line for name, line in lines.items() if name not in named})
        else:
            self._asked |= {line: found.get(name) for name, line in lines.items()}


def _last_commit(folder: Path) -> str:
    """Of the code. A later change to a README shows nothing."""
    command = ["git", "log", "-1", "--no-show-signature", "--format=%cI", "--", "*.py", "*.ipynb"]
    with suppress(OSError):
        return captured(command, folder).stdout.strip()
    return ""


def _locked(folder: Path) -> Versions:
    pairs: list[tuple[str, str]] = []
    with suppress(SourceError, ValueError, AttributeError):  # A lock that is broken shows nothing.
        for file in filter(None, (open_text(folder / name) for name in _TOML_LOCKS)):
            tables = load_toml(file.text)
            for entry in (*items(tables, "package"), *items(tables, "packages")):
                pairs.append((scalar(entry, "name").text, scalar(entry, "version").text))
        if lock := open_text(folder / "Pipfile.lock"):
            entries = json.loads(lock.text).get("default", {}).items()
            pairs += ((name, entry.get("version", "").lstrip("=")) for name, entry in entries)
    return _versions(pairs)


def _installed(folder: Path, ours: Path | None) -> Versions:
    """One without torch is another project's, or torchfix's own."""
    active = (
        Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ
    )
    for home in (*active, folder / ".venv", folder / "venv"):
        found = installed_in(home) if home != ours else {}
        if "torch" in found:
            return found
    return {}


def site_packages(home: Path) -> list[str]:
    return [*map(str, (*home.glob("lib/*/site-packages"), *home.glob("Lib/site-packages")))]


def installed_in(home: Path) -> Versions:
    found = distributions(path=site_packages(home))
    return _versions((each.name or "", each.version or "") for each in found)


def _versions(pairs: Iterable[tuple[str, str]]) -> Versions:
    found: Versions = {}
    for name, text in pairs:
        with suppress(InvalidVersion):
            version = Version(Version(text).public)
            found[normalised(name)] = max(version, found.get(normalised(name), version))
    return found
