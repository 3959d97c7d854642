"""`torchfix explain`."""

import sys

import click

from torchfix.output.streams import open_stream
from torchfix.rules import Rule, matching


def describe(rule: Rule) -> str:
    return f"## {rule.code}: {rule.name}\n\n{rule.doc.strip()}\n"


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("rule", default="ALL")
def explain(rule: str) -> None:
    """Say what RULE (a code, prefix or name; default: all) finds, fixes and leaves alone."""
    selector = rule.upper() if rule.upper().startswith("TOR") else rule
    open_stream(sys.stdout).markdown("\n".join(map(describe, matching(selector))))
