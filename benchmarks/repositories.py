"""The CPU time of torchfix on clones of real repositories, over that of parsing their Python."""

import argparse
import shutil
import sys
from pathlib import Path
from statistics import geometric_mean

from measuring import measure

_ROUNDS = 3
_PARSE = """
import ast, contextlib, subprocess, warnings
warnings.simplefilter("ignore")
for name in subprocess.check_output(["git", "ls-files", "-z", "*.py"]).split(b"\\0")[:-1]:
    with contextlib.suppress(SyntaxError, OSError), open(name, "rb") as file:
        ast.parse(file.read())
"""
_TARGETS = {"First check": 2.75, "First `--diff`": 4, "Second `--diff`": 0.7}


def _costs(torchfix: Path, clone: Path) -> list[float]:
    """Of parsing, and then of each kind of work."""
    costs = [measure([sys.executable, "-c", _PARSE], clone).cpu]
    for options in ([], ["--diff"]):
        shutil.rmtree(clone / ".torchfix_cache", ignore_errors=True)
        costs.append(measure([torchfix, "-j1", *options], clone).cpu)
    return [*costs, measure([torchfix, "-j1", "--diff"], clone).cpu]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--torchfix", type=Path, default=Path(sys.executable).with_name("torchfix"))
    arguments = parser.parse_args()
    print(f"| Repository | Parsing | {' | '.join(_TARGETS)} |\n|---|---|---|---|---|")
    rows = []
    for clone in arguments.clones:
        rounds = [_costs(arguments.torchfix.absolute(), clone) for _ in range(_ROUNDS)]
        parsing, *own = map(min, zip(*rounds, strict=True))  # A busy machine only adds time.
        rows.append([cost / parsing for cost in own])
        print(f"| {clone.name} | {parsing:.2f} s |", *(f"{n:.1f} |" for n in rows[-1]), flush=True)
    means = [*map(geometric_mean, zip(*rows, strict=True))]
    print("| Geometric mean | |", *(f"{mean:.2f} |" for mean in means))
    return int(any(mean > goal for mean, goal in zip(means, _TARGETS.values(), strict=True)))


if __name__ == "__main__":
    sys.exit(main())
