"""`torchfix trace`, on a stand-in for PyTorch. The proof suite has the real one."""

import pytest

from harness import torchfix, write
from torchfix.analysis.traced import lines_by_checksum
from traces import PYTHON, TORCHFIX, events, on_each_python, run, trace

PROGRAM = """\
import argparse, contextlib, sys
import torch

print(sys.path, sys.argv, "sitecustomize" in sys.modules)
torch.save({"secret-key": argparse.Namespace(token="secret-value")}, "secret-name.pt")
torch.load(
    "secret-name.pt"
)
try:
    torch.argmax(1j)
except RuntimeError:
    print("caught")
with contextlib.suppress(RuntimeError):
    torch.argmax(2j)
torch.optim.SGD({1})
torch.optim.SGD([1])
torch.old("secret-argument")
torch.symeig
"""


@on_each_python
def test_records_each_kind_and_changes_nothing(tmp_path, python):
    write(tmp_path, {"main.py": PROGRAM})
    command, old = (python, "main.py", "--out"), {"STAND_IN_VERSION": "2.14.1"}
    plain, traced = run(tmp_path, *command, **old), trace(tmp_path, *command, **old)
    assert "caught" in plain.stdout and "main.py:17: FutureWarning" in plain.stderr
    assert (traced.returncode, traced.stdout, traced.stderr) == (1, plain.stdout, plain.stderr)

    kinds = ("save", "load", "changed-error", "optimizer-set", "warning", "failure")
    lines = [[event.stack[0].line for event in events(tmp_path, kind)] for kind in kinds]
    assert lines == [[5], [6], [10, 14], [15], [17], [18]]
    (load,) = events(tmp_path, "load")
    assert load.facts["names"] == ["argparse Namespace"]
    assert lines_by_checksum(PROGRAM.split("\n"))[load.stack[0].checksum] == [6]
    assert events(tmp_path, "failure")[0].facts["name"] == "torch.symeig"
    assert events(tmp_path, "warning")[0].facts["text"] == "the key ... is deprecated; use another"
    text = (tmp_path / "run.trace").read_text()
    assert "secret" not in text and str(tmp_path) not in text


@on_each_python
def test_a_sitecustomize_that_is_there_still_runs(tmp_path, python):
    main = "import sitecustomize, torch\nprint(sitecustomize.OWN)\n"
    write(tmp_path, {"own/sitecustomize.py": "print('ran')\nOWN = 1\n", "main.py": main})
    assert trace(tmp_path, python, "main.py", path=[tmp_path / "own"]).stdout == "ran\n1\n"
    assert events(tmp_path, "torch")


def test_a_module_of_the_project_is_not_shadowed_by_the_probe(tmp_path):
    own = {f"{name}.py": f"print('{name}')\n" for name in ("json", "tokenize", "random")}
    write(tmp_path, own | {"main.py": "import json, tokenize, random\n"})
    assert trace(tmp_path, PYTHON, "main.py").stdout.split() == ["json", "tokenize", "random"]


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_failing_test_is_recorded_and_an_expected_error_is_not(tmp_path, runner):
    tests = """\
import unittest
import torch

class Tests(unittest.TestCase):
    def test_fails(self):
        torch.missing

    def test_expects(self):
        with self.assertRaises(AttributeError):
            torch.absent
"""
    write(tmp_path, {"test_it.py": tests})
    assert trace(tmp_path, PYTHON, "-m", runner, "test_it.py").returncode == 1
    assert [event.facts["name"] for event in events(tmp_path, "failure")] == ["torch.missing"]


def test_another_package_is_named_and_an_environment_is_not_part_of_the_project(tmp_path):
    packages = tmp_path / ".venv/lib/site-packages"
    write(packages, {"zoo.py": "import torch\n\ndef keep():\n    torch.save(1, 'a.pt')\n"})
    write(tmp_path, {"main.py": "import zoo\nzoo.keep()\n"})
    trace(tmp_path, PYTHON, "main.py", path=[packages])
    (event,) = events(tmp_path, "save")
    assert (event.through, [str(place.path) for place in event.stack]) == ("zoo", ["main.py"])


def test_a_killed_run_leaves_a_usable_trace(tmp_path):
    main = "import os, torch\ntorch.optim.SGD(eval('{1}'))\nos.kill(os.getpid(), 9)\n"
    assert trace(write(tmp_path, {"main.py": main}), PYTHON, "main.py").returncode == -9
    with (tmp_path / "run.trace").open("a") as file:
        file.write('{"kind": "lo')
    assert "main.py:2:17: TOR504" in torchfix(tmp_path, "--trace", "run.trace").out


def test_a_run_that_the_probe_missed_is_no_all_clear(tmp_path):
    write(tmp_path, {"main.py": "import torch\n"})
    assert "was seen to import torch" in trace(tmp_path, PYTHON, "-I", "-c", "").stderr
    assert "was seen to import torch" in torchfix(tmp_path, "--trace", "run.trace").err


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--out", "main.py", "true"], "main.py: it is not a trace, so it is not overwritten"),
        (["--out", "no/such", "true"], "no/such: cannot write"),
        (["--out", "run.trace", "no-such-program"], "cannot run no-such-program"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, error):
    result = run(write(tmp_path, {"main.py": "kept\n"}), *TORCHFIX, "trace", *arguments)
    assert result.returncode == 2 and error in result.stderr and "warning" not in result.stderr
    assert (tmp_path / "main.py").read_text() == "kept\n"
