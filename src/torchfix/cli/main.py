"""The entry point: `torchfix PATH` is short for `torchfix check PATH`."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from torchfix.model.errors import UsageError
from torchfix.output.plain import printable
from torchfix.output.streams import forgiving

# Each is in the module of its name.
_COMMANDS = ("check", "explain", "inspect", "plan", "split", "trace", "upgrade")


def main() -> None:
    if signal.getsignal(signal.SIGTERM) != signal.SIG_IGN:  # A traced command inherits that.
        signal.signal(signal.SIGTERM, _terminate)
    out, _ = forgiving("stdout"), forgiving("stderr")
    gc.disable()  # Until all is loaded, which leaves no garbage.
    status = run(sys.argv[1:])
    sys.stdout.flush()
    # A reader that has seen enough, such as `head`, is no failure.
    if out and out.failure and not isinstance(out.failure, BrokenPipeError):
        click.echo(f"error: cannot write to standard output: {out.failure.strerror}", err=True)
        status = 2
    gc.freeze()  # Spares a last collection over every tree.
    sys.exit(status)


def _terminate(number: int, _: object) -> None:
    """By an exception, so that a write under way is cleaned up."""
    from multiprocessing import active_children  # Slow to load, and most runs have none.

    for worker in active_children():
        worker.terminate()
    sys.exit(128 + number)


def run(arguments: Sequence[str]) -> int:
    named = bool(arguments) and arguments[0] in _COMMANDS
    name = arguments[0] if named else "check"
    command: click.Command = getattr(import_module(f"torchfix.cli.{name}"), name)
    from torchfix.run.workers import prepare_process  # As the command, it loads the engine.

    prepare_process()
    gc.enable()
    program = f"torchfix {name}" if named else "torchfix"
    _warn_about_namesake()
    try:
        status = command.main(
            arguments[named:], program, standalone_mode=False, help_option_names=["-h", "--help"]
        )
        return status or 0
    except (click.ClickException, UsageError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"error: {printable(message)}", err=True)
        return 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 130


def _warn_about_namesake() -> None:
    """Meta's linter installs into the same folder, and pip does not say so."""
    installed_in = Path(__file__).parents[2]
    for name in os.listdir(installed_in):
        if name.lower().startswith("torchfix-") and name.endswith(".dist-info"):
            click.echo(
                "warning: Meta's TorchFix is installed too, and the two share their files. "
                "Run `pip uninstall torchfix torchfix-codemods`, then install this one again.",
                err=True,
            )
