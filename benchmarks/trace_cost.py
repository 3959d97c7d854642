"""What a trace costs Python that only computes, on each Python given. Exits with 1 on a miss."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

_STAND_IN = Path(__file__).resolve().parents[1] / "fixtures/traced/stand_in"
_ROUNDS = 15
_AT_MOST = {"builtins": 1.1, "calls": 1.1, "exceptions": None}
# It times itself, since starting torchfix would hide a slower loop in a short run.
_PROGRAM = """\
import sys, time
sys.path.append(sys.argv[1])
import torch

def builtins(n):
    for i in range(n):
        len(str(abs(i))), isinstance(i, int), min(i, 3), max(i, 3), bool(i), id(i), type(i)

def calls(n, depth=5):
    for _ in range(n):
        depth and calls(1, depth - 1)

def exceptions(n):
    for _ in range(n):
        try:
            len(n)
        except TypeError:
            pass

for work in (builtins, calls, exceptions):
    began = time.process_time()
    work(200_000)
    print(time.process_time() - began)
"""


def ratios(python: str, torchfix: str) -> list[float]:
    """The median, for each kind of work, of a traced run over the plain one just before it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(_PROGRAM)

        def seconds(*prefix: str) -> list[float]:
            command = [*prefix, python, "-B", "main.py", str(_STAND_IN)]
            return list(map(float, subprocess.check_output(command, cwd=folder).split()))

        traced = (torchfix, "trace", "--out", "run.trace", "--")
        rounds = [zip(seconds(), seconds(*traced), strict=True) for _ in range(_ROUNDS)]
    columns = zip(*rounds, strict=True)
    return [median(slowed / plain for plain, slowed in column) for column in columns]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--torchfix", default=str(Path(sys.executable).with_name("torchfix")))
    arguments = parser.parse_args()
    print(f"| Traced over plain | {' | '.join(_AT_MOST)} |\n|---|---|---|---|")
    all_hold = True
    for python in arguments.pythons:
        cells = [subprocess.check_output([python, "--version"], text=True).strip()]
        for ratio, limit in zip(ratios(python, arguments.torchfix), _AT_MOST.values(), strict=True):
            holds = not limit or ratio <= limit
            cells.append(f"{ratio:.2f}{'' if holds else ' MISSED'}")
            all_hold &= holds
        print("|", " | ".join(cells), "|", flush=True)
    return int(not all_hold)


if __name__ == "__main__":
    sys.exit(main())
