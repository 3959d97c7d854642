"""The built-in rules, by topic. A module whose name starts with `_` is a helper of its topic."""

import ast
import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Literal

from torchfix.api import Context, Fix, Module, Report, Rule, TextRule
from torchfix_codemods.idioms.handlers import is_expected_to
from torchfix_codemods.idioms.refusals import is_swallowed
from torchfix_codemods.idioms.replaced import minding_replacements
from torchfix_codemods.idioms.torchscript import vetted
from torchfix_codemods.idioms.version_guards import for_branch, is_dead

_IN_ANY_BRANCH = "guarded-pretrained-argument"  # It looks for fallbacks.
# Tests often mock what these fix, and they have their own ways with those.
_IN_ANY_TEST = ("TOR501", "TOR502")
_IN_ANY_HANDLER = ("TOR503", "TOR504", "TOR505")  # They weigh handlers themselves.


@cache
def all_rules() -> tuple[Rule | TextRule, ...]:
    """Every other module defines `rule`, or else `rules`."""
    modules = (
        importlib.import_module(module.name)
        for module in pkgutil.walk_packages(__path__, f"{__name__}.")
        if not module.ispkg and "._" not in module.name
    )
    rules = (rule for m in modules for rule in getattr(m, "rules", None) or [m.rule])
    reviewed = (_reviewed(rule) if isinstance(rule, Rule) else rule for rule in rules)
    return tuple(sorted(reviewed, key=_order))


def _order(rule: Rule | TextRule) -> tuple[str, bool, bool]:
    """The first rule of a code is the one that describes it."""
    comes_last = rule.is_last_resort if isinstance(rule, Rule) else bool(rule.signs)
    return rule.code, comes_last, rule.advice


def _reviewed(rule: Rule) -> Rule:
    """With what holds for every finding in Python source, so that no rule can forget it."""
    minds_branches = rule.name != _IN_ANY_BRANCH
    minds_tests = rule.code not in _IN_ANY_TEST

    def check(module: Module, context: Context) -> Iterator[Report]:
        for report in rule.check(module, context):
            assert isinstance(report.node, ast.AST)
            if minds_branches and is_dead(module, report.node):
                continue
            severity = report.severity or rule.severity
            if minds_tests and severity == "warns" and _is_in_test(module, report, "warn"):
                continue
            if isinstance(report.fix, Fix):
                fix = for_branch(module, context, report.node, report.fix)
                report = vetted(module, context, report._replace(fix=fix))
            if minds_tests and isinstance(report.fix, Fix):
                fix = report.fix
                if fix.safe and severity == "breaks" and _is_in_test(module, report, "raise"):
                    fix = fix._replace(safe=False, note="a test here may expect that error")
                if fix.safe and severity == "breaks" and _is_hidden(module, context, rule, report):
                    fix = fix._replace(safe=False, note="a handler may hide this error today")
                report = report._replace(fix=minding_replacements(module, context, fix))
            yield report

    return rule._replace(check=check)


def _is_in_test(module: Module, report: Report, outcome: Literal["raise", "warn"]) -> bool:
    """Whether its place, or one that its fix changes, is expected to raise or to warn."""
    places = [report.node, *(getattr(e, "node", None) for e in getattr(report.fix, "edits", ()))]
    return any(isinstance(p, ast.AST) and is_expected_to(module, p, outcome) for p in places)


def _is_hidden(module: Module, context: Context, rule: Rule, report: Report) -> bool:
    """Whether the program may work today by way of a fallback, which the fix would turn off."""
    assert isinstance(report.node, ast.AST)
    since = report.since or rule.since
    if rule.code in _IN_ANY_HANDLER or (since and context.runs_before(since)):
        return False
    return is_swallowed(module, context, report.node)
