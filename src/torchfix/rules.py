"""What a rule is and what it reports, and the scan that finds the built-in ones."""

import ast
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from torchfix.errors import UsageError

if TYPE_CHECKING:
    from torchfix.analysis.module import Module
    from torchfix.context import Context
    from torchfix.rewriting.edits import Edit


class Fix(NamedTuple):
    edits: Sequence["Edit"]
    safe: bool = True
    note: str | None = None  # For whoever reviews the diff.
    warning: str | None = None  # Something that the user must still do or know.
    needs_torch: str | None = None  # The first release on which the new code runs.


class NoFix(NamedTuple):
    reason: str  # Why not, and what to do by hand.


class Unprovable(Exception):
    """For leaving a deep analysis. The rule catches it, and makes its text a `NoFix`."""


class Report(NamedTuple):
    node: ast.expr | ast.stmt
    message: str
    fix: Fix | NoFix


class Option(NamedTuple):
    """A command-line flag and the `[tool.torchfix]` key of the same name."""

    name: str
    choices: tuple[str, ...]  # The first is the default.
    help: str


class Rule(NamedTuple):
    code: str
    name: str
    doc: str
    # Every one of these patterns must match a file's text, or `check` is not called for it.
    triggers: tuple[str, ...]
    check: Callable[["Module", "Context"], Iterable[Report]]
    options: tuple[Option, ...] = ()
    # A closing remark for the run, given the context of each fixable finding.
    summary: Callable[[Sequence["Context"]], str | None] | None = None


@cache
def all_rules() -> tuple[Rule, ...]:
    package = importlib.import_module("torchfix_codemods")
    rules = (
        importlib.import_module(f"{package.__name__}.{module.name}").rule
        for module in pkgutil.iter_modules(package.__path__)
        if not module.ispkg
    )
    return tuple(sorted(rules, key=lambda rule: rule.code))


def all_options() -> list[Option]:
    return [option for rule in all_rules() for option in rule.options]


def matching(selector: str) -> list[Rule]:
    """The rules that a code, a prefix, a name or `ALL` stands for."""
    rules = [
        rule
        for rule in all_rules()
        if selector in ("ALL", rule.name) or (selector and rule.code.startswith(selector))
    ]
    if not rules:
        known = ", ".join(rule.code for rule in all_rules())
        raise UsageError(f"unknown rule {selector!r}; the rules are {known}")
    return rules


def selected_codes(select: Iterable[str], ignore: Iterable[str]) -> frozenset[str]:
    """The narrower selector wins, and `ignore` wins a tie."""
    verdicts: dict[str, tuple[int, bool]] = {}
    for selectors, ignored in ((select, False), (ignore, True)):
        for selector in selectors:
            for rule in matching(selector):
                width = (
                    0
                    if selector == "ALL"
                    else len(rule.code if selector == rule.name else selector)
                )
                verdicts[rule.code] = max(verdicts.get(rule.code, (0, False)), (width, ignored))
    return frozenset(code for code, (_, ignored) in verdicts.items() if not ignored)
