"""The findings of `torchfix check`, as a flake8 plugin. It never fixes."""

import argparse
import ast
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from torchfix import engine
from torchfix.analysis.parsing import declared_encoding
from torchfix.api.rules import Context
from torchfix.cli.built_in import rule_set
from torchfix.model.errors import UsageError
from torchfix.model.findings import Outcome
from torchfix.output.plain import coded, printable
from torchfix.run.discovery import Discovery
from torchfix.run.gate import Gate
from torchfix.run.workers import as_guest, run_one

_NOT_CHECKED = "TOR000"
_gate = cache(Gate)


def check(
    tree: ast.AST, filename: str, lines: list[str], options: argparse.Namespace
) -> Iterator[tuple[int, int, str, None]]:
    """flake8 passes arguments by name, and `tree` makes it call this once for each file."""
    outcome = _outcome(filename, "".join(lines), options)
    if outcome.error:
        yield 1, 0, f"{_NOT_CHECKED} not checked by torchfix: {printable(outcome.error)}", None
    for finding in outcome.findings:
        yield finding.line, finding.column - 1, coded(finding), None


def _outcome(filename: str, text: str, options: argparse.Namespace) -> Outcome:
    discovery = _discovery((*(options.select or ()), *(options.extend_select or ())))
    try:
        target = discovery.file(Path(os.path.realpath(filename)))
        (gate := _gate()).load([target.settings.baseline])
    except UsageError as error:
        return Outcome(error=str(error))
    if discovery.is_forced_out(target):
        return Outcome()
    if options.disable_noqa:  # The engine reads these comments too, for the sake of former codes.
        text = re.sub(r"(?i)(?<=[#:\s])noqa\b", "____", text)
    source = text.encode(declared_encoding(text), errors="replace")
    with as_guest():
        outcome = gate.sift(target, run_one(_check, target, source), source)
    return Outcome() if discovery.leaves_alone(target, outcome) else outcome


def _check(source: bytes, context: Context) -> Outcome:
    """`[*]` says what `torchfix --fix` would do to the file, wherever flake8 got its text."""
    return engine.check(source, context._replace(from_stdin=False))


@cache
def _discovery(prefixes: tuple[str, ...]) -> Discovery:
    """Advice runs if flake8 is told to select it. Any `--ignore` would undo a default ignore."""
    rules = rule_set()
    wanted = [rule.name for rule in rules.all() if rule.advice and rule.code.startswith(prefixes)]
    # flake8 names every file, also those that it found by itself.
    return Discovery(rules, {"extend-select": wanted, "force-exclude": True})
