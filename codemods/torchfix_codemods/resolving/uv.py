"""Running uv against the user's own indexes."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version
from uv import find_uv_bin

Versions = dict[str, Version]

WHEELS = ("--only-binary", ":all:")
_NO_SOLUTION = "No solution found"
_LACK = "ha(?:s|ve) (?:no (?:usable )?wheels|invalid metadata)"
_FACT = rf"\S+ (?:depends? on \S+|{_LACK}|requires Python\S+)"
_MAX_FACTS = 3


class Unreachable(Exception):
    """uv could not answer, as when an index is out of reach."""


class Conflict(Exception):
    """No versions meet the requirements. It holds all that uv said."""

    def names(self, package: str) -> bool:
        return bool(re.search(rf"(?<= ){re.escape(package)}(?=[<>=!~\[{{, ])", str(self)))

    def summary(self, python: str) -> str:
        text = " ".join(str(self).partition("hint:")[0].split())
        facts = [*dict.fromkeys(fact.rstrip(",.") for fact in re.findall(_FACT, text))]
        # uv's proof ends at what was asked for.
        said = " and ".join(reversed(facts[-_MAX_FACTS:])) or text.partition("Because ")[2]
        said = said.partition(", we can conclude")[0].replace("you require", "the project needs")
        return re.sub("no (usable )?wheels", f"no wheel for Python {python}", said)


def captured(
    command: Sequence[str | Path], folder: Path | str, **options: Any
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        **options,
    )


class Indexes(NamedTuple):
    """Those that pip's settings or a project's files name. uv reads its own settings itself."""

    main: str = ""
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()

    def variables(self) -> dict[str, str]:
        of_pip = _pip_settings()
        if any("$" in each for each in (self.main, *self.extra, *self.links)):
            # Filled in, it would send a secret wherever the project's file says.
            raise Unreachable("the address of an index holds a variable, which is not filled in")
        extra = [*self.extra, *of_pip.get("extra-index-url", "").split()]
        links = [*self.links, *of_pip.get("find-links", "").split()]
        found = {
            "UV_INDEX_URL": self.main or of_pip.get("index-url", ""),
            "UV_EXTRA_INDEX_URL": " ".join(extra),
            "UV_FIND_LINKS": ",".join(each for each in links if ":" in each or Path(each).is_dir()),
            "UV_INDEX_STRATEGY": "unsafe-best-match" if extra else "",  # As pip chooses.
            "SSL_CERT_FILE": of_pip.get("cert", ""),
        }
        return {name: value for name, value in found.items() if value}


@cache
def _pip_settings() -> dict[str, str]:
    """Without them, the names of private packages would be sought on PyPI."""
    pip = shutil.which("pip") or shutil.which("pip3")
    listed = pip and captured([pip, "config", "list"], ".").stdout
    pairs = re.findall(r"(?m)^(global|install|:env:)\.([\w-]+)=(.*)$", listed or "")
    ranked = sorted(pairs, key=lambda pair: ("global", "install", ":env:").index(pair[0]))
    return {key: ast.literal_eval(value) for _, key, value in ranked}


class Uv(NamedTuple):
    folder: Path  # Its `uv.toml` or `[tool.uv]` applies.
    indexes: Indexes = Indexes()

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        variables = {**self.indexes.variables(), **os.environ}
        return captured([find_uv_bin(), "--color", "never", *arguments], self.folder, env=variables)

    def compile(
        self,
        requirements: Iterable[str],
        python: str,
        *options: str,
        constraints: Iterable[str] = (),
        excluded: Iterable[str] = (),
        preferred: Mapping[str, Version] = {},
    ) -> Versions:
        """Of several versions for different Pythons, the newest. It may raise `Conflict`."""
        with tempfile.TemporaryDirectory(prefix="torchfix-") as scratch:
            command = ["pip", "compile", "--quiet", "--no-header", "--python", sys.executable]
            for option, lines in {
                "--constraints": constraints,
                "--excludes": (name for name in excluded if ":" not in name),  # And no address.
                "--output-file": pins(preferred),  # uv keeps what it finds there, if it can.
                "--": requirements,
            }.items():
                path = Path(scratch, f"{option.strip('-')}list.txt")
                path.write_text("\n".join(lines), "utf-8")
                command += [option, str(path)]
            command[-2:-2] = ["--python-version", python, *options]
            finished = self.run(*command)
            result = Path(scratch, "output-filelist.txt").read_text("utf-8")
        if _NO_SOLUTION in finished.stderr:
            raise Conflict(finished.stderr)
        if finished.returncode:
            raise Unreachable(cause_in(finished.stderr))
        found = re.findall(r"(?m)^([\w.-]+)==([^\s;]+)", result)
        return dict(sorted((name, Version(version)) for name, version in found))


@cache
def has_wheel(uv: Uv, requirement: str, python: str) -> bool:
    try:
        return bool(uv.compile([requirement], python, "--no-deps", *WHEELS))
    except Conflict:
        return False


def pins(versions: Mapping[str, Version]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def cause_in(output: str) -> str:
    """The line of a failure that says most: a compiler's error, Python's, or uv's own cause."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    patterns = (r":\d+: (fatal )?error: ", r"^\w*(Error|Exception): ", r"^cause: ", r"^error", "")
    found = (line for pattern in patterns for line in lines if re.search(pattern, line))
    return next(found, "it said nothing").removeprefix("cause: ")
