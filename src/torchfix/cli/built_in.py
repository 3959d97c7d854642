"""Where the engine is given its rules."""

from collections.abc import Iterable

from torchfix.run.rule_set import RuleSet
from torchfix_codemods import rules
from torchfix_codemods.releases.table import TORCH
from torchfix_codemods.rules.installs import raised_by, today


def rule_set(codemods: Iterable[str] = ()) -> RuleSet:
    library = TORCH._replace(today=today, raised_by=raised_by)
    return RuleSet(library, rules.all_rules, tuple(dict.fromkeys(codemods)))
