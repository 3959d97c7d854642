"""What the last page says of tests that fail."""

import shlex

import pytest

from traces import MAIN, PYTHON, committed, upgrade

PYTEST = f"{shlex.quote(PYTHON)} -m pytest -q -p no:cacheprovider"
SUITE = """\
import unittest
import torch

def fail(number):
    raise ValueError(f"size {number} is wrong")

class Tests(unittest.TestCase):
    def test_a(self): {}["key"]
    def test_b(self): fail(1)
    def test_c(self): fail(2)
    def test_d(self): pass
"""
REFUSED = (
    "Weights only load failed. This file can still be loaded, " + "and so on " * 300 + "\n"
    "\tWeightsUnpickler error: Unsupported global: GLOBAL a.B was not allowed. Please use it."
)
UNBUILT = (
    "Error building extension 'toy': [1/2] c++ " + "-Iinclude " * 300 + "\nFAILED: toy.o\n"
    "toy.cpp:1:10: fatal error: THC/THC.h: No such file\nninja: build stopped."
)


def page(directory, files, command=MAIN):
    return " ".join(upgrade(committed(directory, files), "--test", command).stdout.split())


@pytest.mark.parametrize("command", [PYTEST, f"{shlex.quote(PYTHON)} -m unittest"])
def test_the_tests_are_counted_by_cause(tmp_path, command):
    assert (
        "Tests: 3 failed on torch 2.15.0+cpu, in run 1 "
        "- 2 tests at test_a.py:5: ValueError: size 1 is wrong "
        "- 1 test at test_a.py:8: KeyError: 'key' Changed"
    ) in page(tmp_path, {"test_a.py": SUITE}, command)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (REFUSED, "failed. WeightsUnpickler error: Unsupported global: GLOBAL a.B was not allowed"),
        (UNBUILT, "'toy'. toy.cpp:1:10: fatal error: THC/THC.h: No such file Changed"),
        ("Error(s) in loading:\n\tMissing key(s): w.", "in loading: Missing key(s): w."),
    ],
    ids=["load", "build", "keys"],
)
def test_the_cause_within_a_long_error_is_given(tmp_path, message, said):
    assert said in page(tmp_path, {"main.py": f"import torch\nraise RuntimeError({message!r})\n"})


def test_an_import_error_in_a_conftest_is_the_cause(tmp_path):
    said = page(tmp_path, {"conftest.py": "import gone\nimport torch\n"}, PYTEST)
    assert "before torch was imported" in said
    assert "conftest.py:1: ModuleNotFoundError: No module named 'gone'" in said
    assert [text for text in ("Install torch", "No Python error", "probe") if text in said] == []


def test_a_finding_on_the_line_of_another_error_is_not_its_cause(tmp_path):
    said = page(tmp_path, {"main.py": "import torch\n\nopen('absent'), torch.symeig\n"})
    assert "main.py:3: FileNotFoundError" in said
    assert "Breaks at main.py:3: TOR001" in said


def test_of_as_many_tests_the_known_cause_comes_first_and_the_other_claims_none(tmp_path):
    tests = "import torch\ndef test_a():\n    zero_grad = list\n    zero_grad()\n"
    tests += "def test_b():\n    None.grad\n"
    tests += "def test_c(zero_grad=list):\n    zero_grad()\n    None.grad\n"
    assert (
        "in run 1 - 1 test at test_a.py:9: Since PyTorch 2.0 `zero_grad()` sets gradients to None, "
        "not to zeros; expect that, or pass it `set_to_none=False`. It raised AttributeError: "
        "'NoneType' object has no attribute 'grad' - 1 test at test_a.py:6: AttributeError: "
        "'NoneType' object has no attribute 'grad' Changed"
    ) in page(tmp_path, {"test_a.py": tests}, PYTEST)
