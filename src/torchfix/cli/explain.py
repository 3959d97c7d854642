"""`torchfix explain`."""

import sys
from collections.abc import Iterable

import click

from torchfix.api.rules import AnyRule
from torchfix.config.selection import matching
from torchfix.output.streams import open_stream
from torchfix_codemods.rules import all_rules


def describe(rules: Iterable[AnyRule]) -> str:
    """Rules that share a text get it once."""
    sections = []
    first_with: dict[str, str] = {}
    for rule in rules:
        first = first_with.setdefault(rule.doc, rule.name)
        text = rule.doc.strip() if first == rule.name else f"It is described under `{first}`."
        advice = "Advice: it runs only when selected.\n\n" if rule.advice else ""
        sections.append(f"## {rule.code}: {rule.name}\n\n{advice}{text}\n")
    return "\n".join(sections)


@click.command()
@click.argument("rule", default="ALL")
def explain(rule: str) -> None:
    """Say what RULE (a code, prefix or name; default: all) finds, fixes and leaves alone."""
    selector = rule.upper() if rule.upper().startswith("TOR") else rule
    open_stream(sys.stdout).markdown(describe(matching(selector, all_rules())))
