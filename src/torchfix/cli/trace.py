"""`torchfix trace`, and reading its files for `--trace`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from torchfix.formats.trace import read_trace, start_trace
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.traces import Event
from torchfix.model.wording import count
from torchfix.output.streams import open_stream
from torchfix.project.project import find_root
from torchfix.run.commands import become
from torchfix.run.traces import base_of, outdated, placed
from torchfix_codemods import tracing


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="The command's output, signals and exit status stay as they are.",
)
@click.option("--out", required=True, metavar="FILE", help="Where to write the trace.")
@click.argument("command", nargs=-1, required=True)
def trace(out: str, command: tuple[str, ...]) -> None:
    """Run COMMAND, and record where an upgrade of PyTorch will hurt it.

    This runs your code, on whichever torch it has. Give the file to `--trace` of check, plan or
    split. Example: torchfix trace --out run.trace -- pytest -x
    """
    path, log = Path(out).absolute(), open_stream(sys.stderr)
    try:
        start_trace(path)
    except SourceError as error:
        raise UsageError(f"--out: {out}: {error}") from error

    def warn_of_gap() -> None:
        try:
            if gap := tracing.gap_in(read_trace(path, tracing.ABOUT_THE_RUN)):
                log.warning(f"{out}: {gap}")
        except SourceError as error:
            log.warning(f"{out}: {error}")

    become(command, tracing.variables(path, find_root(Path.cwd(), Path.cwd())), warn_of_gap)


def traced_events(names: Iterable[str], paths: Sequence[str]) -> list[Event]:
    found, log = [], open_stream(sys.stderr)
    for name in names:
        try:
            events = read_trace(Path(name), tracing.KINDS)
        except SourceError as error:
            raise UsageError(f"--trace: {name}: {error}") from error
        if not (base := base_of(events, paths)):
            raise UsageError(f"--trace: {name}: none of the files that it names is in this project")
        found += (events := placed(events, base))
        if gap := tracing.gap_in(events):
            log.warning(f"{name}: {gap}")
        if old := {event.stack[0] for event in outdated(events)}:
            log.warning(
                f"{name}: not trusted at {count(len(old), 'line')} that changed since the run"
            )
    return found
