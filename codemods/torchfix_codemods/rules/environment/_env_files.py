"""The file that holds a script's NCCL switch until a launcher loads it."""

import shlex
from pathlib import Path

from torchfix.api import Module, Project
from torchfix_codemods.jobs.launchers.starts import starts
from torchfix_codemods.releases.variables import NCCL_SWITCH

ANY_HOME = "the env file"  # In a comment that cannot hold its name.


def homes(script: Path) -> list[Path]:
    """The second is for a project in which git ignores `*.env`."""
    return [script.with_name(f"{script.name}.env"), script.with_suffix(".nccl.sh")]


def new_home(module: Module) -> Path | None:
    """One that a commit will take along."""
    neighbours = module.neighbours
    assert neighbours
    return next((home for home in homes(neighbours.path) if not neighbours.is_ignored(home)), None)


def how_to_load(project: Project, home: Path) -> str:
    quoted = shlex.quote(f"./{project.label(home)}")
    return f"add `. {quoted}` before the command that starts the script"


def is_loaded(project: Project, script: Path, home: Path) -> bool:
    """Or else no longer needed, as all that starts the script sets the variable itself."""
    if starts(project, home, surely=True):
        return True
    starters = [start.path for start in starts(project, script)]
    outside_comments = (rf"(?m)^[^#\n]*{NCCL_SWITCH}",)
    return bool(starters) and all(project.mentions(path, outside_comments) for path in starters)
