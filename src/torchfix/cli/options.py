"""The options that say which rules run on which files, shared by the commands that check."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import click

from torchfix.cli.built_in import rule_set
from torchfix.config.selection import options_of
from torchfix.config.settings import Adjustment
from torchfix.run.discovery import Discovery
from torchfix_codemods.releases.table import TORCH

_Decorator = Callable[[Any], Any]

POSITIVE = click.IntRange(min=1)


def option(usage: str, text: str, kind: Any = None, **more: Any) -> _Decorator:
    """`usage` is as the help shows it: a flag, or a name and what its value stands for."""
    names, metavar = usage.split(), None
    if not names[-1].startswith("-"):
        metavar = names.pop()
    else:
        more["is_flag"] = True
    return click.option(*names, metavar=metavar, type=kind, help=text, **more)


def choice(name: str, choices: Sequence[str], text: str = "", **more: Any) -> _Decorator:
    text = f"{text} Default: {choices[0]}.".lstrip()
    return click.option(name, type=click.Choice(choices), help=text, **more)


def _comma_separated(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> Any:
    items = [item.strip() for value in values for item in value.split(",") if item.strip()]
    return items if values else None


def _by_pattern(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    table: dict[str, list[str]] = {}
    for item in _comma_separated(context, parameter, values) or []:
        pattern, _, selector = item.rpartition(":")
        if not pattern:
            raise click.BadParameter(f"{item!r} is not PATTERN:RULE")
        table.setdefault(pattern, []).append(selector)
    return table or None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def selection_options(command: Any) -> Any:
    """Adds `jobs`, and the keyword arguments that `discovery_for` takes."""
    switch, repeated = partial(option, default=None), partial(option, multiple=True)
    listed = partial(repeated, callback=_comma_separated)
    targets = (
        f"Upgrade to one of {TORCH.targets[0]} to {TORCH.targets[-1]}. "
        f"Default: {TORCH.default_target}, or later if the project needs that."
    )
    options = [
        switch("--unsafe-fixes/--no-unsafe-fixes", "Include fixes that change behaviour."),
        listed("--select RULES", "Run only these codes, prefixes or names."),
        listed("--extend-select RULES", "Run these as well."),
        listed("--ignore RULES", "Skip these."),
        repeated("--per-file-ignores PATTERN:RULE", "Skip a rule in paths.", callback=_by_pattern),
        listed("--exclude PATTERNS", "Skip paths that match, as in .gitignore."),
        switch("--force-exclude/--no-force-exclude", "Apply exclusions to named files too."),
        option("--target VERSION", targets, click.Choice(TORCH.targets)),
        option("--from VERSION", "Today's torch. Default: as locked or pinned."),
        option("--min-torch VERSION", "The oldest torch that the code must run on."),
        option("--line-length N", "For new code. Default: the project's.", int),
        *(
            choice(f"--{name}", choices, text) if choices else option(f"--{name} NAME", text)
            for name, choices, text, _ in options_of(rule_set().built_in())
        ),
        option(
            "--changed [REF]",
            "Only files changed since REF. Default: HEAD.",
            is_flag=False,
            flag_value="HEAD",
        ),
        repeated("--codemod FILE", "Also run this rule, LibCST or Bowler script."),
        repeated("--checkpoints PATH", "Make loads allow what these files hold."),
        repeated("--trace FILE", "Use what `torchfix trace` saw as evidence."),
        option(
            "-n --no-cache", "Neither read nor write .torchfix_cache.", envvar="TORCHFIX_NO_CACHE"
        ),
        option("-j --jobs N", "Default: one for each core.", POSITIVE, default=_cores),
    ]
    for add in reversed(options):
        command = add(command)
    return command


def discovery_for(
    options: Mapping[str, Any], paths: Sequence[str], adjust: Adjustment | None = None
) -> Discovery:
    overrides = {key.replace("_", "-"): v for key, v in options.items() if v is not None}
    evidence: dict[str, Any] = {}
    # The readers of evidence are slow to load.
    if traces := overrides.pop("trace"):
        from torchfix.cli.trace import traced_events
        from torchfix.run.traces import by_file

        evidence["trace"] = by_file(traced_events(traces, paths))
    if checkpoints := overrides.pop("checkpoints"):
        from torchfix.cli.inspect import inspections

        evidence["checkpoints"] = inspections(checkpoints)
    rules, changed = rule_set(overrides.pop("codemod")), overrides.pop("changed", None)
    wants_cache = not overrides.pop("no-cache")
    discovery = Discovery(rules, overrides, evidence, changed, adjust=adjust)
    # What a user's codemod or a file of evidence draws on is not known.
    discovery.may_cache = wants_cache and not evidence and not rules.codemods
    return discovery
