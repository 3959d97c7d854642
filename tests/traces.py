"""Shared by the tests of tracing: runs on a stand-in for PyTorch, and made-up traces."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness import FIXTURES, git, write
from torchfix.analysis.traced import lines_by_checksum
from torchfix.formats.trace import read_trace, start_trace
from torchfix_codemods.tracing import KINDS

TORCHFIX = [sys.executable, "-I", "-m", "torchfix"]
PYTHON = sys.executable
MAIN = f"{shlex.quote(PYTHON)} main.py"

_PYENV = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
PYTHONS = [PYTHON, *sorted(_PYENV.glob("versions/3.[89].*/bin/python"))]
PYTHONS += sorted(_PYENV.glob("versions/3.1[0-9].*/bin/python"))
OLD_PYTHONS = sorted(_PYENV.glob("versions/[23].[4-7].*/bin/python"))
on_each_python = pytest.mark.parametrize("python", PYTHONS, ids=lambda p: Path(p).parts[-3])


def environment(*path, **variables):
    folders = os.pathsep.join(map(str, [*path, FIXTURES / "traced/stand_in"]))
    return os.environ | {"PYTHONPATH": folders, "PYTHONDONTWRITEBYTECODE": "1"} | variables


def run(directory, *command, path=(), **variables):
    options = {"cwd": directory, "env": environment(*path, **variables), "timeout": 120}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def trace(directory, *command, **options):
    return run(directory, *TORCHFIX, "trace", "--out", "run.trace", "--", *command, **options)


def committed(directory, files):
    git(write(directory, files), "init")
    git(directory, "add", ".")
    git(directory, "commit", "-m", "start")
    return directory


def upgrade(directory, *options, **variables):
    return run(directory, *TORCHFIX, "upgrade", *options, **variables)


def events(directory, kind):
    return [event for event in read_trace(directory / "run.trace", KINDS) if event.kind == kind]


def made_up(directory, kind, *places, file_name="run.trace", through="", **facts):
    """Adds a record to a trace. Each place is a file and the text of one of its lines."""
    stack = []
    for file, text in places:
        lines = (directory / file).read_text().split("\n")
        number = next(n for n, line in enumerate(lines, 1) if text in line)
        checksum, equal = next(e for e in lines_by_checksum(lines).items() if number in e[1])
        stack.append([file, number, "", checksum, equal.index(number), len(equal)])
    records = [{"kind": kind, "stack": stack, "through": through, **facts}]
    if not (path := directory / file_name).exists():
        start_trace(path)
        records.insert(0, {"kind": "torch", "version": "2.15.0"})
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
