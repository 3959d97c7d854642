"""Making a lock again, with its own tool."""

import shlex
import shutil
from pathlib import Path

from torchfix_codemods.jobs.kinds import LOCK_UPDATES
from torchfix_codemods.resolving.solving import Solution
from torchfix_codemods.resolving.uv import Uv, captured, cause_in, pins


def refresh(lock: Path, solution: Solution, python: str, may_build: bool) -> str:
    """Moves only what the solution moved. It gives what is left to do, if anything."""
    moved = {n: v for n, v in solution.versions.items() if solution.held.get(n, v) != v}
    moved |= {name: solution.versions[name] for name in solution.family}
    command = LOCK_UPDATES[lock.name][0].split()
    if lock.name == "uv.lock":
        # A library's older Pythons keep the versions that they have.
        command += (f"--upgrade-package={pin}; python_version >= '{python}'" for pin in pins(moved))
        finished = Uv(lock.parent).run(*command[1:], *([] if may_build else ["--no-build"]))
    else:
        # Poetry and PDM keep what is locked, wherever the new pins allow it.
        command += sorted(solution.family | solution.reasons.keys() & moved.keys())
        program = shutil.which(command[0])
        # Neither can be kept from running a `setup.py`.
        if not program or (solution.unchecked and not may_build):
            return f"run `{shlex.join(command)}`"
        finished = captured([program, *command[1:]], lock.parent)
    cause = cause_in(finished.stderr + finished.stdout).rstrip(".")
    return f"`{shlex.join(command[:2])}` failed: {cause}" if finished.returncode else ""
