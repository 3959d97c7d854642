"""The fixtures, made to pass a project's linters, still pass them after every fix."""

import re
import subprocess
import sys
from collections import Counter

from harness import CASES, FIXTURES, contents, torchfix, write

FIX = ("--fix", "--unsafe-fixes", "--select=ALL", "--target=2.16")
RUFF = '[tool.ruff]\nline-length = 79\nlint.select = ["I"]\nformat = {}\ntarget-version = "py313"\n'
# Comments in the middle of what is edited, and the few places where ruff differs from black.
IMPERFECT = {"TOR101/calls.py", "TOR203/shapes.py", "TOR501/statements.py", "TOR504/sets.py"}
IMPERFECT.add("TOR101/mixed_precision.py")


def single_files(directory):
    """Those that a fix changes."""
    names = (case for case in CASES if case.endswith(".py"))
    sides = {n: [(FIXTURES / side / n).read_bytes() for side in ("before", "after")] for n in names}
    return write(directory, {name: old for name, (old, new) in sides.items() if old != new})


def run(directory, *command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=directory, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout.decode()


def test_ruff_has_nothing_to_change(tmp_path):
    write(single_files(tmp_path), {"pyproject.toml": RUFF})
    run(tmp_path, "ruff", "check", "-n", "--fix")
    run(tmp_path, "ruff", "format", "-n")
    before = contents(tmp_path)
    assert torchfix(tmp_path, *FIX).status != 2
    assert len(contents(tmp_path).items() - before.items()) > 50
    diffs = "".join(run(tmp_path, "ruff", tool, "-n", "--diff") for tool in ("check", "format"))
    assert set(re.findall(r"(?m)^--- (\S+)", diffs)) <= IMPERFECT, diffs


def test_flake8_finds_no_new_fault_of_layout(tmp_path):
    def faults():
        said = run(tmp_path, "pycodestyle", "--select=E1,E2,E3,W2,W3", ".")
        return Counter(re.findall(r"(?m)^(\S+):\d+:\d+: (\w+)", said))

    single_files(tmp_path)
    before = faults()
    assert before
    assert torchfix(tmp_path, *FIX).status != 2
    # There a `def` of one line, which needs no blank lines above it, gets a second line.
    assert set(faults() - before) <= {("./TOR501/fix_stray_string.py", "E302")}
