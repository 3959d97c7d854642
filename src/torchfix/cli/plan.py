"""`torchfix plan`: checks a directory, and puts what it found in the order of a rollout."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from torchfix.cli.options import choice, option, selection_options
from torchfix.cli.plan_evidence import gather
from torchfix.model.errors import UsageError
from torchfix.output.pages import markdown, print_text
from torchfix.output.plan_html import html_page
from torchfix.output.plan_page import page
from torchfix.output.records import plan_record
from torchfix.output.streams import open_stream
from torchfix.project.git import git
from torchfix.splitting.codeowners import LOCATIONS
from torchfix_codemods.rollout.planning import make_plan


@click.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False))
@choice("--output-format", ["text", "markdown", "json", "html"], default="text")
@option("--full", "Show every sub-project and every place.")
@click.option("--dialect", type=click.Choice(LOCATIONS), help="Of CODEOWNERS. Default: detected.")
@selection_options
def plan(
    path: str, output_format: str, full: bool, dialect: str | None, jobs: int, **options: Any
) -> int:
    """List the steps that upgrade PATH, in a safe order, with the commands that verify them.

    With --checkpoints, it includes their verdicts. Nothing is changed. Exit status: 1 if a step
    has something to do, and 2 if a file cannot be read.
    """
    if options["changed"] is not None:
        raise UsageError("--changed: a plan needs every file; name a directory to narrow it")
    directory = Path(os.path.realpath(path))
    evidence, templates = gather(directory, options, jobs, dialect)
    result = make_plan(evidence)
    out = open_stream(sys.stdout)
    if output_format == "json":
        click.echo(json.dumps(plan_record(result), indent=2))
    elif output_format == "html":
        commit = git(str(directory), "rev-parse", "--short", "HEAD") or b""
        out.raw(html_page(result, directory.name, commit.decode().strip()).encode())
    elif output_format == "markdown":
        out.raw(markdown(page(result, full)).encode())
    else:
        print_text(page(result, full), out)
    statuses = {step.status for own in result.sub_projects for step in own.steps}
    if any(place.path not in templates for own in result.sub_projects for place in own.unread):
        return 2
    return int("to do" in statuses)
