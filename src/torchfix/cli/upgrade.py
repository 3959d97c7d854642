"""`torchfix upgrade`: the options. `upgrading` does the work."""

import os
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from torchfix.api.rules import Context
from torchfix.cli.options import discovery_for, option, selection_options
from torchfix.cli.run import Run
from torchfix.config.settings import Settings
from torchfix.model.errors import UsageError
from torchfix.model.wording import abridged, display_name
from torchfix.output.pages import print_text
from torchfix.output.reporter import Display
from torchfix.output.streams import open_stream
from torchfix.project.changed import uncommitted
from torchfix.project.project import find_root
from torchfix.run.workers import project_at
from torchfix.upgrading.page import page
from torchfix.upgrading.rounds import Rounds
from torchfix_codemods import tracing
from torchfix_codemods.releases.errors import diagnosis
from torchfix_codemods.releases.table import risen_needs
from torchfix_codemods.resolving.environment import Environment, Request
from torchfix_codemods.resolving.venv import is_ours_to_make
from torchfix_codemods.rules import all_rules
from torchfix_codemods.rules.installs import RAISING
from torchfix_codemods.rules.loading.unwrapped_load import WRAP_LOADS

_MAX_NAMES = 3


@click.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False))
@option(
    "--test COMMAND", "Run this shell command under a trace, fix what that shows, and run it again."
)
@option("--venv DIR", "Build the resolved environment here, with the project, and test in it.")
@option(
    "--with PACKAGE", "Install this there too, such as pytest-xdist or '.[gpu]'.", multiple=True
)
@option("--offline", "Do not resolve the requirements.", envvar=["TORCHFIX_OFFLINE", "UV_OFFLINE"])
@option("--diff", "Print the first fixes as a patch, and write nothing.")
@option("--allow-dirty", "Go ahead despite uncommitted changes.")
@selection_options
def upgrade(
    path: str,
    test: str | None,
    venv: str | None,
    offline: bool,
    diff: bool,
    allow_dirty: bool,
    jobs: int,
    **options: Any,
) -> int:
    """Upgrade PATH: make the safe fixes, and raise its pins, Python and images.

    It asks your package index which pins must move. Only --venv installs, and only that and --test
    run your code.

    Exit status: 0 if nothing is left that breaks or changes results, the requirements resolve, and
    any tests pass on the target; 2 for a usage error or a file that could not be processed;
    otherwise 1.
    """
    if test is not None and (diff or not test.strip()):
        raise UsageError("--test needs a command, and cannot be combined with --diff")
    request = _request(venv, options.pop("with"), test, diff or offline)
    baselines: set[Path | None] = set()
    discovery = discovery_for(options, [path], partial(_for_upgrade, baselines))
    folder, log = Path(os.path.realpath(path)), open_stream(sys.stderr)
    project = project_at(find_root(folder, folder), discovery.rules.library)
    target = Context(folder / "setup.py", discovery.loader.for_directory(folder), project).target
    environment = None if offline else Environment(folder, target, request, log.line)
    if diff:
        if environment:
            discovery.evidence |= environment.evidence(project)
            discovery.may_cache = False
        run = Run(discovery, Display("diff", stdout_is_taken=True))
        run.on_paths([path], jobs, interactive=False)
        problems = environment.status().problems if environment else ()
        for problem in problems:
            log.line(problem)
        return run.reporter.exit_status(exit_zero=False) or int(bool(problems))
    dirty = uncommitted(folder)
    if not allow_dirty:
        _require_clean(path, dirty)
    result = Rounds(discovery, folder, dirty or [], jobs, log, environment).run(test, tracing)
    result = result._replace(notes=[*risen_needs(result.came_from, result.target), *result.notes])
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
    lines = page(result, discovery.rules.library.name, listings, partial(diagnosis, target))
    print_text(lines, open_stream(sys.stdout))
    return 2 if result.errors else int(not result.is_done())


def _request(
    venv: str | None, packages: Sequence[str], test: str | None, installs_nothing: bool
) -> Request | None:
    if venv is None:
        if packages:
            raise UsageError("--with needs --venv")
        return None
    if installs_nothing:
        raise UsageError("--venv cannot be combined with --diff or --offline")
    if not is_ours_to_make(home := Path(os.path.realpath(venv))):
        raise UsageError(f"torchfix did not make {venv}, and leaves it alone; name a new folder")
    return Request(home, packages, test or "")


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
