"""Finding and running a codemod's file, and blaming its faults on its own lines."""

import contextlib
import os
import runpy
import shlex
import sys
import traceback
from collections.abc import Iterator
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.model.errors import CodemodError, SourceError, UsageError

ENTRY_POINTS = "torchfix.codemods"
MODULE_NAME = "torchfix_codemod"


class Script(NamedTuple):
    name: str
    path: Path
    module: str | None  # For one that is installed.
    member: str  # The one class or rule to run; empty to look for them.
    arguments: list[str]

    def run(self, as_main: bool = False) -> dict[str, Any]:
        name = "__main__" if as_main else MODULE_NAME
        if self.module:
            return runpy.run_module(self.module, run_name=name, alter_sys=True)
        if str(self.path.parent) not in sys.path:  # Last, so that it hides none of our imports.
            sys.path.append(str(self.path.parent))
        return runpy.run_path(str(self.path), run_name=name)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """What it prints goes to stderr, since stdout may be a patch."""
        own_arguments, sys.argv = sys.argv, [str(self.path), *self.arguments]
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        except SourceError:
            raise
        except (Exception, SystemExit) as error:
            raise CodemodError(self._blame(error)) from error
        finally:
            sys.argv = own_arguments

    def _blame(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(self.path):
            lines, text = [error.lineno], error.msg
        place = os.path.relpath(self.path) if self.path.is_relative_to(Path.cwd()) else self.path
        return f"{place}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {text}"


def find_script(given: str) -> Script:
    """`given` is a file or an entry point, then perhaps `:Member`, then perhaps arguments."""
    try:
        target, *arguments = [given] if os.path.isfile(given) else shlex.split(given)
    except ValueError as error:
        raise UsageError(f"--codemod {given}: {error}") from error
    name, _, member = target.rpartition(":")
    if os.path.isfile(target) or not (name and member.isidentifier()):
        name, member = target, ""
    if os.path.isfile(name):
        path = Path(name).resolve()
        return Script(member or path.stem, path, None, member, arguments)

    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        known = ", ".join(sorted(installed.names)) or "none"
        raise UsageError(
            f"--codemod {name}: no such file or installed codemod (installed: {known})"
        )
    entry = installed[name]
    try:
        spec = find_spec(entry.module)
    except Exception as error:
        raise UsageError(f"--codemod {name}: cannot import {entry.module}: {error}") from error
    if not spec or not spec.origin:
        raise UsageError(f"--codemod {name}: there is no module {entry.module}")
    # `runpy` would look for a package's `__main__`.
    module = entry.module + (".__init__" if spec.submodule_search_locations else "")
    return Script(name, Path(spec.origin), module, member or entry.attr or "", arguments)
