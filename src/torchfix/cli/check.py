"""`torchfix check`: the options. `run.py` does the work."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from torchfix import __version__
from torchfix.cli.run import Run
from torchfix.output.reporter import Display, Mode
from torchfix.rules import all_options, all_rules
from torchfix.settings import SettingsLoader

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _comma_separated(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> Any:
    items = [item.strip() for value in values for item in value.split(",") if item.strip()]
    return items if values else None


def _list_option(name: str, metavar: str, text: str) -> Callable[[_Command], _Command]:
    return click.option(name, metavar=metavar, multiple=True, callback=_comma_separated, help=text)


def _rule_options(command: _Command) -> _Command:
    for option in reversed(all_options()):
        text = f"{option.help} Default: {option.choices[0]}."
        command = click.option(f"--{option.name}", type=click.Choice(option.choices), help=text)(
            command
        )
    return command


_EPILOG = "\n".join(
    [
        "`torchfix inspect PATH` says which checkpoints each release loads.\n",
        "\b\nRules (`torchfix explain CODE` describes each):",
        *(f"  {rule.code}  {rule.name}" for rule in all_rules()),
        "\nExit status: 0 nothing left; 1 findings remain or --diff has a diff; "
        "2 a usage error, or a file that could not be processed.",
    ]
)


@click.command(context_settings={"help_option_names": ["-h", "--help"]}, epilog=_EPILOG)
@click.argument("paths", nargs=-1)
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and write nothing.")
@click.option("--fix", is_flag=True, help="Apply the fixes in place.")
@click.option("--interactive", is_flag=True, help="Show each fix, and ask before applying it.")
@click.option(
    "--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include fixes that change behaviour."
)
@_list_option("--select", "RULES", "Run only these codes, prefixes or names.")
@_list_option("--ignore", "RULES", "Skip these codes, prefixes or names.")
@_list_option("--exclude", "PATTERNS", "Skip paths that match these gitignore-style patterns.")
@click.option(
    "--force-exclude/--no-force-exclude", default=None, help="Apply exclusions to named files too."
)
@click.option("--min-torch", metavar="VERSION", help="The oldest torch that the code must run on.")
@click.option("--line-length", type=int, metavar="N", help="For new code. Default: the project's.")
@_rule_options
@click.option(
    "--checkpoints",
    metavar="PATH",
    multiple=True,
    help="Wrap loads only if these checkpoints hold nested tensors.",
)
@click.option(
    "--output-format", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
@click.option(
    "--statistics", is_flag=True, help="Count the findings by rule instead of listing them."
)
@click.option("--exit-zero", is_flag=True, help="Exit with 0 despite findings or a diff.")
@click.option("--stdin-filename", metavar="PATH", help="Read this file's text from standard input.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Default: one for each core."
)
@click.version_option(__version__, message="%(version)s")
def check(
    paths: tuple[str, ...],
    diff: bool,
    fix: bool,
    interactive: bool,
    checkpoints: tuple[str, ...],
    output_format: str,
    statistics: bool,
    exit_zero: bool,
    stdin_filename: str | None,
    jobs: int | None,
    **settings: Any,
) -> int:
    """Find and fix what PyTorch 2.15 breaks in PATHS (default: the current directory)."""
    from_stdin = stdin_filename is not None or "-" in paths
    if from_stdin and paths not in ((), ("-",)):
        raise click.UsageError("standard input cannot be combined with other paths")
    if interactive and (diff or from_stdin):
        raise click.UsageError("--interactive cannot be combined with --diff or standard input")

    mode: Mode = "diff" if diff else "fix" if fix or interactive else "check"
    stdout_is_taken = diff or (fix and from_stdin)
    overrides = {key.replace("_", "-"): v for key, v in settings.items() if v is not None}
    run = Run(
        SettingsLoader(overrides, _checkpoint_evidence(checkpoints)),
        Display(mode, output_format == "json", statistics, stdout_is_taken),
    )
    if from_stdin:
        run.on_stdin(stdin_filename or "-")
    else:
        run.on_paths(paths or (".",), jobs or _cores(), interactive)
    return run.reporter.exit_status(exit_zero)


def _checkpoint_evidence(paths: tuple[str, ...]) -> bool | None:
    if not paths:
        return None
    from torchfix.cli.inspect import hold_nested_tensors

    found = hold_nested_tensors(paths)
    if not found:
        click.echo(
            "note: the checkpoints hold no nested tensors, so TOR501 leaves the loads alone.",
            err=True,
        )
    return found


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
