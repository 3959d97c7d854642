"""`torchfix inspect`, and the same inspection for `--checkpoints`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from torchfix.model.errors import UsageError
from torchfix.model.findings import Outcome
from torchfix.model.wording import display_name
from torchfix.output.checkpoints import Row, print_checkpoints
from torchfix.output.streams import open_stream
from torchfix.run.discovery import Target
from torchfix.run.workers import context_for
from torchfix_codemods import checkpoints
from torchfix_codemods.checkpoints import Inspection, Unreadable
from torchfix_codemods.checkpoints.unread import unread
from torchfix_codemods.releases.table import TORCH

_EPILOG = (
    "Nothing is unpickled or run. Exit status: 1 if something does not load on "
    f"{TORCH.default_target} as it is, and 2 if a file cannot be read."
)


def _inspect_all(paths: Sequence[str]) -> Iterator[tuple[str, Inspection | Unreadable]]:
    seen = set()
    for given in paths:
        unreadable: list[OSError] = []
        found = checkpoints.find_checkpoints(Path(given).absolute(), unreadable)
        for error in unreadable:
            yield display_name(Path(error.filename)), Unreadable(f"cannot read: {error.strerror}")
        if not found and not unreadable:
            yield given, Unreadable("no checkpoints in this folder")
        for path in found:
            if path not in seen:
                seen.add(path)
                try:
                    yield display_name(path), checkpoints.inspect(path)
                except Unreadable as cause:
                    yield display_name(path), cause


def inspections(paths: Sequence[str]) -> dict[str, Inspection]:
    """For `--checkpoints`. Only a full answer may narrow a migration, so any failure stops it."""
    found = {}
    for name, result in _inspect_all(paths):
        if isinstance(result, Unreadable):
            raise UsageError(f"--checkpoints: {name}: {result}")
        found[name] = result
    return found


def findings_in_checkpoints(targets: Sequence[Target]) -> Iterator[tuple[Target, Outcome]]:
    """For those of `--checkpoints` that no rule speaks of, since the project has no load."""
    context = context_for(targets[0]) if targets else None
    if context and any(rule.code == "TOR501" for rule in context.rules()):
        for name, finding in unread(context.settings.evidence["checkpoints"], context):
            path = Path(os.path.abspath(name))
            root = targets[0].root if path.is_relative_to(targets[0].root) else path.parent
            yield targets[0]._replace(path=path, root=root), Outcome([finding], remaining=[finding])


@click.command(epilog=_EPILOG)
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--output-format", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
def inspect(paths: tuple[str, ...], output_format: str) -> int:
    """Say what the checkpoints in PATHS hold, and which PyTorch releases load them."""
    results = list(_inspect_all(paths))
    readable = [(name, result) for name, result in results if isinstance(result, Inspection)]
    if output_format == "json":
        click.echo(json.dumps([_record(*result) for result in results], indent=2))
    elif readable:
        print_checkpoints([_row(*result) for result in readable], sys.stdout)
    sys.stdout.flush()
    for name, result in results:
        if isinstance(result, Unreadable):
            open_stream(sys.stderr).error(name, result)
    if len(readable) < len(results):
        return 2
    return int(
        any(result.verdicts[TORCH.default_target].status != "loads" for _, result in readable)
    )


def _row(name: str, found: Inspection) -> Row:
    statuses = {release: verdict.status for release, verdict in found.verdicts.items()}
    return Row(name, found.format, found.holds(), statuses, tuple(found.details()))


def _record(name: str, result: Inspection | Unreadable) -> dict[str, Any]:
    if isinstance(result, Unreadable):
        return {"path": name, "error": str(result)}
    verdicts = {release: verdict._asdict() for release, verdict in result.verdicts.items()}
    return {"path": name, "error": None, **result._asdict(), "verdicts": verdicts}
