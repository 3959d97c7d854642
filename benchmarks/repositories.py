"""The CPU time of torchfix on clones of real repositories, over that of parsing their Python."""

import argparse
import random
import shutil
import subprocess
import sys
from math import inf
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from measuring import Command, measure

_HOOKED_FILES = 5
# Each of these programs is given the names of the files.
_PARSE = """
import ast, contextlib, sys, warnings
warnings.simplefilter("ignore")
for name in sys.argv[1:]:
    with contextlib.suppress(SyntaxError), open(name, "rb") as file:
        ast.parse(file.read())
"""
_API = """
import contextlib, sys, tokenize, torchfix
check = %s
for name in sys.argv[1:]:
    with contextlib.suppress(torchfix.SourceError, SyntaxError), tokenize.open(name) as file:
        check(file.read(), name)
"""
# The plugin alone, as flake8 calls it. flake8's own checks cost many times more.
_FLAKE8 = """
import argparse, sys, tokenize
from torchfix.integrations.flake8_plugin import check
options = argparse.Namespace(select=None, extend_select=None, disable_noqa=False)
for name in sys.argv[1:]:
    with tokenize.open(name) as file:
        list(check(None, name, file.readlines(), options))
"""
_HOOK = ("check", "--force-exclude", "--hook", "--source-only")


class Work(NamedTuple):
    title: str
    command: tuple[str, ...]  # `python`, or the arguments of torchfix.
    target: float = inf
    is_repeated: bool = False  # It is measured on the cache that the same command left.
    files: str = ""  # Those that it is given: `all`, or a seeded `few`.


WORKS = {
    "check": Work("First check", (), 2.75),
    "diff": Work("First `--diff`", ("--diff",), 4),
    "again": Work("Second `--diff`", ("--diff",), 0.7, is_repeated=True),
    "upgrade": Work("`upgrade --diff`", ("upgrade", "--diff", "--offline")),
    "plan": Work("`plan`", ("plan",)),
    "split": Work("`split`", ("split", "--dry-run", "--by", "directory")),
    "hook": Work("Hook, all files", _HOOK, files="all"),
    "commit": Work(f"Hook, {_HOOKED_FILES} files", _HOOK, files="few"),
    "flake8": Work("flake8 plugin", ("python", "-c", _FLAKE8), files="all"),
    "api": Work("`check_source`", ("python", "-c", _API % "torchfix.check_source"), files="all"),
    "checker": Work("`Checker`", ("python", "-c", _API % "torchfix.Checker().check"), files="all"),
}


def _python_files(clone: Path) -> list[str]:
    listed = subprocess.check_output(["git", "ls-files", "-z", "*.py"], cwd=clone, text=True)
    return [name for name in listed.split("\0") if (clone / name).is_file()]


def _costs(work: Work, torchfix: Path, clone: Path) -> tuple[float, float]:
    """Of the work, and of a new interpreter that parses the same Python files."""
    names, python = _python_files(clone), torchfix.with_name("python")
    if work.files == "few":
        names = random.Random(0).sample(names, min(_HOOKED_FILES, len(names)))
    command: Command = [torchfix, *work.command, "-j1"]
    if work.command[:1] == ("python",):
        command = [python, *work.command[1:]]
    command += names if work.files else []
    shutil.rmtree(clone / ".torchfix_cache", ignore_errors=True)
    if work.is_repeated:
        measure(command, clone)
    return measure(command, clone).cpu, measure([python, "-c", _PARSE, *names], clone).cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--torchfix", type=Path, default=Path(sys.executable).with_name("torchfix"))
    parser.add_argument("--only", nargs="+", choices=WORKS, default=["check", "diff", "again"])
    parser.add_argument("--all", dest="only", action="store_const", const=list(WORKS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    works, torchfix = [WORKS[name] for name in arguments.only], arguments.torchfix.absolute()
    print("| Repository | Parsing |", *(f"{work.title} |" for work in works))
    print("|---" * (2 + len(works)) + "|")
    rows = []
    for clone in arguments.clones:
        rounds = [
            [_costs(work, torchfix, clone) for work in works] for _ in range(arguments.rounds)
        ]
        # A busy machine only adds time.
        least = [[*map(min, zip(*costs, strict=True))] for costs in zip(*rounds, strict=True)]
        rows.append([own / parsing for own, parsing in least])
        ratios = (f"{ratio:.1f} |" for ratio in rows[-1])
        print(f"| {clone.name} | {least[0][1]:.2f} s |", *ratios, flush=True)
    means = [*map(geometric_mean, zip(*rows, strict=True))]
    print("| Geometric mean | |", *(f"{mean:.2f} |" for mean in means))
    return int(any(mean > work.target for mean, work in zip(means, works, strict=True)))


if __name__ == "__main__":
    sys.exit(main())
