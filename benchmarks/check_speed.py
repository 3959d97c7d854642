"""Times `torchfix` on repositories, on single files beside django-upgrade, and on checkpoints.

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


def inspect(checkpoint: Path) -> None:
    small = Path(__file__).parents[1] / "fixtures/checkpoints/plain-2.15.0.pt"
    rounds = [
        [measure(_BIN / "torchfix", "inspect", p) for p in (checkpoint, small)]
        for _ in range(_ROUNDS)
    ]
    large, base = (sorted(costs)[_ROUNDS // 2] for costs in zip(*rounds, strict=True))
    print(
        f"{checkpoint}: {large.wall:.2f} s, {large.megabytes:.0f} MB; "
        f"{large.wall / base.wall:.2f} times as long as a tiny checkpoint"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="+", type=Path, help="repositories, Python files and checkpoints"
    )
    paths = parser.parse_args().paths
    if repositories := [path for path in paths if path.is_dir()]:
        cost = measure(_BIN / "torchfix", *repositories)
        print(f"{len(repositories)} repositories: {cost.wall:.1f} s, {cost.megabytes:.0f} MB")
    for path in paths:
        if path.suffix == ".py":
            compare_on(path)
        elif path.is_file():
            inspect(path)


if __name__ == "__main__":
    main()
