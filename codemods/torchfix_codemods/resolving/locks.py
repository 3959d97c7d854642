"""Making a lock again, with its own tool."""

import shlex
import shutil
import subprocess
from pathlib import Path

from torchfix_codemods.resolving.solving import Solution
from torchfix_codemods.resolving.uv import Uv, cause_in, pins


def refresh(lock: Path, solution: Solution, python: str, may_build: bool) -> str:
    """Moves only what the solution moved. It gives what is left to do, if anything."""
    moved = {n: v for n, v in solution.versions.items() if solution.held.get(n, v) != v}
    moved |= {name: solution.versions[name] for name in solution.family}
    if lock.name == "uv.lock":
        # A library's older Pythons keep the versions that they have.
        upgrades = (f"{pin}; python_version >= '{python}'" for pin in pins(moved))
        command = ["uv", "lock", *(f"--upgrade-package={each}" for each in upgrades)]
        finished = Uv(lock.parent).run(*command[1:], *([] if may_build else ["--no-build"]))
    else:
        # Both keep what is locked, wherever the new pins allow it.
        command = (
            ["pdm", "update", "--no-sync"] if lock.stem == "pdm" else ["poetry", "update", "--lock"]
        )
        command += sorted(solution.family | solution.reasons.keys() & moved.keys())
        program = shutil.which(command[0])
        # Neither can be kept from running a `setup.py`.
        if not program or (solution.unchecked and not may_build):
            return f"run `{shlex.join(command)}`"
        finished = subprocess.run(
            [program, *command[1:]],
            cwd=lock.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    output = finished.stderr + finished.stdout
    return f"`{shlex.join(command[:2])}` failed: {cause_in(output)}" if finished.returncode else ""
