"""`torchfix upgrade`: the options. `upgrading` does the work."""

import os
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from torchfix.cli.options import discovery_for, option, selection_options
from torchfix.cli.run import Run
from torchfix.config.settings import Settings
from torchfix.model.errors import UsageError
from torchfix.model.wording import abridged, display_name
from torchfix.output.pages import print_text
from torchfix.output.reporter import Display
from torchfix.output.streams import open_stream
from torchfix.project.changed import uncommitted
from torchfix.upgrading.page import page
from torchfix.upgrading.rounds import Rounds
from torchfix_codemods import tracing
from torchfix_codemods.rules import all_rules
from torchfix_codemods.rules.installs import RAISING
from torchfix_codemods.rules.loading.unwrapped_load import WRAP_LOADS

_MAX_NAMES = 3


@click.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False))
@option(
    "--test COMMAND", "Run this shell command under a trace, fix what that shows, and run it again."
)
@option("--diff", "Print the first fixes as a patch, and write nothing.")
@option("--allow-dirty", "Go ahead despite uncommitted changes.")
@selection_options
def upgrade(
    path: str, test: str | None, diff: bool, allow_dirty: bool, jobs: int, **options: Any
) -> int:
    """Upgrade PATH: make the safe fixes, and raise its pins, Python and images.

    Only loads that need it are wrapped. Nothing is installed, and only --test runs your code.

    Exit status: 0 if nothing is left that breaks or changes results, and the tests, if given,
    pass on the target; 2 for a usage error or a file that could not be processed; otherwise 1.
    """
    if test is not None and (diff or not test.strip()):
        raise UsageError("--test needs a command, and cannot be combined with --diff")
    baselines: set[Path | None] = set()
    discovery = discovery_for(options, [path], partial(_for_upgrade, baselines))
    if diff:
        run = Run(discovery, Display("diff", stdout_is_taken=True))
        run.on_paths([path], jobs, interactive=False)
        return run.reporter.exit_status(exit_zero=False)
    folder = Path(os.path.realpath(path))
    dirty = uncommitted(folder)
    if not allow_dirty:
        _require_clean(path, dirty)
    rounds = Rounds(discovery, folder, dirty or [], jobs, open_stream(sys.stderr))
    result = rounds.run(test, tracing)
    flags = ["--target", result.target, "--wrap-loads", "auto"]
    if any(baselines):
        flags.append("--no-baseline")
    flags += ["--from", options["from"]] if options["from"] else []
    listings = [
        shlex.join(["torchfix", *flags, "--from", release, *map(display_name, paths)])
        for release, paths in result.came_from.items()
    ]
    if [*result.came_from.values()] != [[folder]]:
        listings.insert(0, shlex.join(["torchfix", *flags, path]))
    print_text(page(result, discovery.rules.library.name, listings), open_stream(sys.stdout))
    return 2 if result.errors else int(not result.is_done())


def _for_upgrade(set_aside: set[Path | None], settings: Settings) -> Settings:
    set_aside.add(settings.baseline)
    return settings._replace(
        options={WRAP_LOADS.name: "auto", **settings.options},
        unsafe_rules=frozenset(rule.name for rule in all_rules() if rule.code in RAISING),
        baseline=None,  # The upgrade is of the old code too.
    )


def _require_clean(path: str, dirty: list[Path] | None) -> None:
    if dirty is None:
        raise UsageError(
            f"{path} is not in a git repository, so the changes could not be taken back; "
            "commit it first, or pass --allow-dirty"
        )
    if dirty:
        names = abridged(list(map(display_name, dirty)), _MAX_NAMES)
        raise UsageError(
            f"uncommitted changes in {names}; commit or stash them, or pass --allow-dirty"
        )
