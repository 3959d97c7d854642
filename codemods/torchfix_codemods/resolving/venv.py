"""The environment that `--venv` asks for."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from torchfix.api.project_files import normalised
from torchfix_codemods.resolving.holding import installed_in, site_packages
from torchfix_codemods.resolving.uv import Unreachable, Uv, Versions, captured, cause_in, pins

_MARKER, _FORMAT = "torchfix.json", 1
_IMPORT_SECONDS = 300


def is_ours_to_make(home: Path) -> bool:
    return (
        (home / _MARKER).is_file()
        or not home.exists()
        or (home.is_dir() and not any(home.iterdir()))
    )


class Venv:
    def __init__(self, home: Path, uv: Uv, python: str) -> None:
        """It starts empty each time, so that an earlier run cannot matter."""
        self.home, self._uv, self._python = home, uv, python
        self._programs = home / ("Scripts" if sys.platform == "win32" else "bin")
        self._wheels: set[str] = set()
        self._must("venv", "--clear", "--no-project", "--python", python, home)
        (home / _MARKER).write_text(json.dumps({"version": _FORMAT}))

    def variables(self) -> dict[str, str]:
        """Those that activate it. `uv run` would otherwise go back to the lock's environment."""
        return {
            "VIRTUAL_ENV": str(self.home),
            "PATH": os.pathsep.join([str(self._programs), os.environ.get("PATH", os.defpath)]),
            "UV_PROJECT_ENVIRONMENT": str(self.home),
            "UV_NO_SYNC": "1",
        }

    def versions(self) -> Versions:
        return installed_in(self.home)

    def install(self, versions: Versions) -> None:
        """These wheels, in place of the earlier ones."""
        if gone := self._wheels - versions.keys():
            self._must("pip", "uninstall", "--python", self.home, *gone)
        self._must(
            "pip", "install", "--python", self.home, "--no-deps", "--no-build", *pins(versions)
        )
        self._wheels = set(versions)

    def build(self, requirement: str, date: str, *more: str) -> str:
        """Installs one package from its source, and gives the error if that fails.

        Its `setup.py` may need the setuptools of its day, or today's, or to import torch.
        """
        of_its_day = ["--exclude-newer", date] if date else []
        errors = []
        for options in (of_its_day, ["--no-build-isolation", *of_its_day], []):
            command = ["pip", "install", "--python", str(self.home), "--no-deps", *options]
            if not (finished := self._uv.run(*command, *more, requirement)).returncode:
                return ""
            errors.append(finished.stderr)
        return cause_in("\n".join(reversed(errors)))

    def develop(self, folder: str, date: str) -> str:
        """Installs the project so that later fixes count, also if its build cannot do that."""
        if not self.build(folder, date, "--editable"):
            return ""
        if not (error := self.build(folder, date)):
            code = [str(each) for each in (Path(folder, "src"), Path(folder)) if each.is_dir()]
            link = Path(site_packages(self.home)[0], "torchfix-project.pth")
            link.write_text(f"import sys; sys.path[:0] = {code!a}\n")
        return error

    def packages(self) -> dict[str, Distribution]:
        found = distributions(path=site_packages(self.home))
        return {normalised(each.name): each for each in found if each.name}

    def modules(self) -> dict[str, str]:
        """The package that installs each top-level one."""
        return {
            file.parts[0].removesuffix(".py"): name
            for name, package in self.packages().items()
            for file in package.files or ()
            if file.suffix == ".py"
        }

    def needs(self, package: Distribution, extras: tuple[str, ...] = ()) -> Iterator[Requirement]:
        python = {"python_version": self._python, "python_full_version": f"{self._python}.9"}
        for line in package.requires or ():
            try:
                needed = Requirement(line)
            except InvalidRequirement:
                continue  # Older tools let a package write what today's refuse.
            marker = needed.marker
            if not marker or any(marker.evaluate(python | {"extra": e}) for e in ("", *extras)):
                yield needed

    def import_error(self, package: Distribution) -> str:
        """Where and how its import fails. It runs outside the project, and so none of that."""
        files = [each.parts for each in package.files or () if each.suffix == ".py"]
        tops = {parts[0] for parts in files if parts[1:] == ("__init__.py",)}
        own = [top for top in sorted(tops) if normalised(top) in normalised(package.name)]
        chosen = own or sorted(tops - {"test", "tests", "examples"})[:1]
        for top in filter(str.isidentifier, chosen):
            command = [str(self._programs / "python"), "-I", "-c", f"import {top}"]
            with tempfile.TemporaryDirectory(prefix="torchfix-") as scratch:
                try:
                    finished = captured(command, scratch, timeout=_IMPORT_SECONDS)
                except subprocess.TimeoutExpired:
                    return f"`import {top}` did not end in {_IMPORT_SECONDS} s"
            if finished.returncode:
                return _last_error(finished.stderr) or f"status {finished.returncode}"
        return ""

    def _must(self, *arguments: str | Path) -> None:
        if (finished := self._uv.run(*arguments)).returncode:
            raise Unreachable(cause_in(finished.stderr))


def _last_error(output: str) -> str:
    last = output.rpartition("Traceback (most recent call last):")[2]
    places = re.findall(r'File ".*site-packages[/\\](.+)", line (\d+)', last)
    error = next((line for line in last.splitlines() if line[:1].isalpha()), "")
    return f"{':'.join(places[-1])}: {error}" if places else error
