"""Checking and fixing text from Python. `docs/extending.md` describes it."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from torchfix import engine
from torchfix.analysis.parsing import declared_encoding
from torchfix.api.rules import Context
from torchfix.cli.built_in import rule_set
from torchfix.formats.source_files import is_notebook
from torchfix.model.errors import SourceError
from torchfix.model.findings import Finding, Outcome
from torchfix.project.project import Project
from torchfix.run.discovery import Discovery
from torchfix.run.workers import Action, as_guest

_Name = str | os.PathLike[str]


class Result(NamedTuple):
    """What `fix_source` did."""

    text: str
    fixed: Sequence[Finding]
    remaining: Sequence[Finding]  # Placed in the new text.


class Checker:
    """For many files. It reads each project once, so make a new one after files have changed."""

    def __init__(self, codemods: Sequence[_Name] = (), **settings: Any) -> None:
        """`settings` are the keys of `[tool.torchfix]`, with `_` for `-`."""
        names = [codemods] if isinstance(codemods, str | os.PathLike) else codemods
        overrides = {key.replace("_", "-"): value for key, value in settings.items()}
        self._discovery = Discovery(rule_set(map(str, names)), overrides, prefix="")
        self._project = cache(Project)

    def check(self, text: str, filename: _Name = "source.py") -> list[Finding]:
        """The findings in `text`."""
        return list(self._run(engine.check, text, filename).findings)

    def fix(self, text: str, filename: _Name = "source.py") -> Result:
        """The fixed text. No file is written."""
        outcome = self._run(engine.fix, text, filename)
        new = outcome.change.new.decode(declared_encoding(text)) if outcome.change else text
        return Result(new, list(outcome.fixed), list(outcome.remaining))

    def _run(self, action: Action, text: str, filename: _Name) -> Outcome:
        path, settings, root, rules = self._discovery.file(Path(filename).resolve())
        context = Context(path, settings, self._project(root, rules.library), True, rules.all())
        try:
            source = text.encode(declared_encoding(text))
        except (SyntaxError, UnicodeError) as error:
            raise SourceError(f"cannot encode: {error}") from error
        with as_guest():
            outcome = action(source, context)
        if outcome.skipped and is_notebook(path):  # Only some of its cells.
            warnings.warn(f"{filename}: not checked: {outcome.skipped}", stacklevel=3)
            outcome = outcome._replace(skipped=None)
        if problem := outcome.error or outcome.skipped:
            raise SourceError(problem)
        return outcome


def check_source(
    text: str, filename: _Name = "source.py", codemods: Sequence[_Name] = (), **settings: Any
) -> list[Finding]:
    """The findings in `text`. `settings` are the keys of `[tool.torchfix]`, with `_` for `-`."""
    return Checker(codemods, **settings).check(text, filename)


def fix_source(
    text: str, filename: _Name = "source.py", codemods: Sequence[_Name] = (), **settings: Any
) -> Result:
    """The fixed text. It takes what `check_source` takes, and writes no file."""
    return Checker(codemods, **settings).fix(text, filename)
