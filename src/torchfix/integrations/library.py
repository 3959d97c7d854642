"""Checking and fixing text from Python. `docs/extending.md` describes it."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torchfix import engine
from torchfix.analysis.parsing import declared_encoding
from torchfix.api.rules import Context
from torchfix.formats.source_files import is_notebook
from torchfix.model.errors import SourceError
from torchfix.model.findings import Finding, Outcome
from torchfix.project.project import Project
from torchfix.run.discovery import Discovery
from torchfix.run.workers import Action, deep_recursion

_Name = str | os.PathLike[str]


class Result(NamedTuple):
    """What `fix_source` did."""

    text: str
    fixed: Sequence[Finding]
    remaining: Sequence[Finding]  # Placed in the new text.


def check_source(
    text: str, filename: _Name = "source.py", codemods: Sequence[_Name] = (), **settings: Any
) -> list[Finding]:
    """The findings in `text`. `settings` are the keys of `[tool.torchfix]`, with `_` for `-`."""
    return list(_run(engine.check, text, filename, codemods, settings).findings)


def fix_source(
    text: str, filename: _Name = "source.py", codemods: Sequence[_Name] = (), **settings: Any
) -> Result:
    """The fixed text. It takes what `check_source` takes, and writes no file."""
    outcome = _run(engine.fix, text, filename, codemods, settings)
    new = outcome.change.new.decode(declared_encoding(text)) if outcome.change else text
    return Result(new, list(outcome.fixed), list(outcome.remaining))


def _run(
    action: Action, text: str, filename: _Name, codemods: Sequence[_Name], settings: dict[str, Any]
) -> Outcome:
    from torchfix.cli.built_in import rule_set  # Here, since the rules import this package.

    overrides = {key.replace("_", "-"): value for key, value in settings.items()}
    names = [codemods] if isinstance(codemods, str | os.PathLike) else codemods
    rules = rule_set(map(str, names))
    path, chosen, root, _ = Discovery(rules, overrides, prefix="").file(Path(filename).resolve())
    try:
        source = text.encode(declared_encoding(text))
    except (SyntaxError, UnicodeError) as error:
        raise SourceError(f"cannot encode: {error}") from error
    with deep_recursion():
        outcome = action(
            source, Context(path, chosen, Project(root, rules.library), True, rules.all())
        )
    if outcome.skipped and is_notebook(path):  # Only some of its cells.
        warnings.warn(f"{filename}: not checked: {outcome.skipped}", stacklevel=3)
        outcome = outcome._replace(skipped=None)
    if problem := outcome.error or outcome.skipped:
        raise SourceError(problem)
    return outcome
