"""Times `torchfix` on checked-out repositories, and beside django-upgrade on single files.

Both tools must be installed in the environment that runs this. Linux and macOS only.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_BIN = Path(sys.executable).parent
_ROUNDS = 15
_RSS_UNITS_PER_MB = 1024**2 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    wall: float
    megabytes: float  # Of the largest single process.


def measure(*command: str | Path) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} exited with {process.returncode}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / _RSS_UNITS_PER_MB)


def compare_on(file: Path) -> None:
    ours, theirs = [], []
    for _ in range(_ROUNDS):  # In turns, so that both see the same noise.
        ours.append(measure(_BIN / "torchfix", file).wall)
        theirs.append(measure(_BIN / "django-upgrade", "--check", file).wall)
    own, peer = statistics.median(ours), statistics.median(theirs)
    print(f"{file}: {own:.3f} s, django-upgrade {peer:.3f} s, ratio {own / peer:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="repositories and single files")
    paths = parser.parse_args().paths
    if repositories := [path for path in paths if path.is_dir()]:
        cost = measure(_BIN / "torchfix", *repositories)
        print(f"{len(repositories)} repositories: {cost.wall:.1f} s, {cost.megabytes:.0f} MB")
    for path in paths:
        if path.is_file():
            compare_on(path)


if __name__ == "__main__":
    main()
