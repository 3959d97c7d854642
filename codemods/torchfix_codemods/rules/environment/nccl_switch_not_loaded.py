"""TOR505 moved `TORCH_DIST_USE_NCCL2` to a file beside the script, and nothing loads that file.

Until something does, the job runs on the default NCCL backend. The finding ends when a launcher, a
Dockerfile, a CI or Compose file or a program names the file, or when all that starts the script
sets the variable itself. If the job is started from outside the project, set it there, and delete
the file and the comment in the script.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Context,
    Module,
    NoFix,
    Report,
    Rule,
    Span,
    TextFile,
    TextRule,
    is_file,
)
from torchfix_codemods.releases.variables import NCCL_SWITCH

_MOVED = re.compile(rf"# {NCCL_SWITCH}=([01]) moved to (.+?)\s*$")
_EXPORTED = re.compile(rf"(?m)^export {NCCL_SWITCH}=.*?([01])\W*$")


def _check_script(module: Module, context: Context) -> Iterator[Report]:
    """By its comment, which is there too if the file is new, ignored or missing from a clone."""
    from torchfix_codemods.rules.environment._env_files import ANY_HOME, homes, new_home

    for line, comment in module.comments.items():
        if not (moved := _MOVED.match(comment)):
            continue
        for home in homes(context.path):
            is_named = moved[2] == home.name or (moved[2] == ANY_HOME and home == new_home(module))
            if is_named or context.project.mentions(home, (NCCL_SWITCH,)):
                width = len(module.lines[line - 1].encode())
                place = ast.Pass(
                    lineno=line,
                    col_offset=width - len(comment.encode()),
                    end_lineno=line,
                    end_col_offset=width,
                )
                yield from _unloaded(place, context, context.path, home, moved[1])


def _check_file(file: TextFile, context: Context) -> Iterator[Report]:
    """For a script that has lost its comment."""
    name = context.path.name.removesuffix(".py.env").removesuffix(".nccl.sh")
    script, exported = context.path.with_name(f"{name}.py"), _EXPORTED.search(file.text)
    if exported and is_file(script) and not context.project.mentions(script, (NCCL_SWITCH,)):
        yield from _unloaded(Span(*exported.span()), context, script, context.path, exported[1])


def _unloaded(
    place: ast.AST | Span, context: Context, script: Path, home: Path, value: str
) -> Iterator[Report]:
    from torchfix_codemods.rules.environment._env_files import how_to_load, is_loaded

    if not is_loaded(context.project, script, home):
        message = f"the job runs without `{NCCL_SWITCH}={value}`, as nothing loads {home.name}"
        advice = NoFix(how_to_load(context.project, home))
        yield Report(place, message, advice, "warns" if value == "1" else None)  # 2.15's default.


_IN_FILE = """The same, for a file whose script no longer has the comment that names it."""

rules = (
    Rule(
        "TOR505",
        "nccl-switch-not-loaded",
        __doc__,
        (NCCL_SWITCH, "moved"),
        _check_script,
        since="2.15",
        until="2.16",
        severity="changes-results",
    ),
    TextRule(
        "TOR505",
        "nccl-switch-file-not-loaded",
        _IN_FILE,
        r"\.(?:py\.env|nccl\.sh)$",
        (NCCL_SWITCH,),
        _check_file,
        since="2.15",
        until="2.16",
        severity="changes-results",
    ),
)
