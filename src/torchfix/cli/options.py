"""The options that say which rules run on which files, shared by the commands that check."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

from torchfix.cli.built_in import rule_set
from torchfix.config.selection import options_of
from torchfix.config.settings import Adjustment
from torchfix.run.discovery import Discovery
from torchfix_codemods.releases.table import TORCH

_Command = TypeVar("_Command", bound=Callable[..., Any])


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


def _list_option(
    name: str, metavar: str, text: str, parse: Callable[..., Any] = _comma_separated
) -> Callable[[_Command], _Command]:
    return click.option(name, metavar=metavar, multiple=True, callback=parse, help=text)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def selection_options(command: _Command) -> _Command:
    """Adds `jobs`, and the keyword arguments that `discovery_for` takes."""
    options: list[Callable[[_Command], _Command]] = [
        click.option(
            "--unsafe-fixes/--no-unsafe-fixes",
            default=None,
            help="Include fixes that change behaviour.",
        ),
        _list_option("--select", "RULES", "Run only these codes, prefixes or names."),
        _list_option("--extend-select", "RULES", "Run these as well."),
        _list_option("--ignore", "RULES", "Skip these."),
        _list_option("--per-file-ignores", "PATTERN:RULE", "Skip a rule in paths.", _by_pattern),
        _list_option("--exclude", "PATTERNS", "Skip paths that match, as in .gitignore."),
        click.option(
            "--force-exclude/--no-force-exclude",
            default=None,
            help="Apply exclusions to named files too.",
        ),
        click.option(
            "--target",
            type=click.Choice(TORCH.targets),
            metavar="VERSION",
            help=f"Upgrade to one of {TORCH.targets[0]} to {TORCH.targets[-1]}. Default: "
            f"{TORCH.default_target}, or later if the project needs that.",
        ),
        click.option(
            "--from",
            metavar="VERSION",
            help="Today's torch. Default: as locked or pinned.",
        ),
        click.option(
            "--min-torch", metavar="VERSION", help="The oldest torch that the code must run on."
        ),
        click.option(
            "--line-length", type=int, metavar="N", help="For new code. Default: the project's."
        ),
        *(
            click.option(
                f"--{name}",
                type=click.Choice(choices),
                help=f"{text} Default: {choices[0]}.",
            )
            if choices
            else click.option(f"--{name}", metavar="NAME", help=text)
            for name, choices, text, _ in options_of(rule_set().built_in())
        ),
        click.option(
            "--changed",
            metavar="[REF]",
            is_flag=False,
            flag_value="HEAD",
            help="Only files changed since REF. Default: HEAD.",
        ),
        click.option(
            "--codemod",
            metavar="FILE",
            multiple=True,
            help="Also run this rule, LibCST or Bowler script.",
        ),
        click.option(
            "--checkpoints",
            metavar="PATH",
            multiple=True,
            help="Make loads allow what these files hold.",
        ),
        click.option(
            "--trace",
            metavar="FILE",
            multiple=True,
            help="Use what `torchfix trace` saw as evidence.",
        ),
        click.option(
            "-n",
            "--no-cache",
            is_flag=True,
            envvar="TORCHFIX_NO_CACHE",
            help="Neither read nor write .torchfix_cache.",
        ),
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(min=1),
            default=_cores,
            metavar="N",
            help="Default: one for each core.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def discovery_for(
    options: Mapping[str, Any], paths: Sequence[str], adjust: Adjustment | None = None
) -> Discovery:
    overrides = {key.replace("_", "-"): v for key, v in options.items() if v is not None}
    evidence: dict[str, Any] = {}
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
