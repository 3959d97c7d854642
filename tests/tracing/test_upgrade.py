"""`torchfix upgrade`, on a stand-in for PyTorch."""

import pytest

from harness import LOAD, SET, SET_FIXED, contents, git, torchfix, write
from traces import MAIN, committed, on_each_python, upgrade

HIDDEN = """\
import torch

for name in ["argmax"]:
    try:
        getattr(torch, name)(1)
    except RuntimeError:
        pass
    try:
        getattr(torch, name)(2)
    except RuntimeError:
        pass
"""


def test_a_reason_to_review_is_given_once(tmp_path):
    committed(tmp_path, {"requirements.txt": "torch==2.4.1\ntorchvision==0.19.1\n"})
    [line] = [
        line for line in torchfix(tmp_path, "upgrade").out.splitlines() if "other pins" in line
    ]
    assert "Review requirements.txt: TOR602, TOR603 other pins" in line


def test_fixes_on_one_line_share_their_note(tmp_path):
    write(tmp_path, {"a.py": "import torch\n\nx.require_grad = True; y.require_grad = True\n"})
    result = torchfix(tmp_path, "--fix", "--unsafe-fixes")
    assert "Fixed 2 findings" in result.out
    assert result.err.count("note: a.py:3: TOR002") == 1


def test_it_makes_safe_fixes_raises_pins_and_wraps_only_what_needs_it(tmp_path):
    unsafe = "import torch\n\ntorch.optim.lr_scheduler.StepLR(o, 1, verbose=True)\n"
    files = {"a.py": SET, "b.py": LOAD, "c.py": unsafe}
    files |= {"requirements.txt": "torch==2.4.1\ntorchvision==0.19.1\n", ".python-version": "3.9\n"}
    before = contents(committed(tmp_path, files))
    patch = torchfix(tmp_path, "upgrade", "--diff")
    assert patch.status == 1 and contents(tmp_path) == before

    result = torchfix(tmp_path, "upgrade")
    assert result.status == 1 and "not finished (1 break left)" in result.out
    assert "Breaks at c.py:3: TOR532" in result.out
    after = {name: text.decode() for name, text in contents(tmp_path).items()}
    assert (after["a.py"], after["b.py"], after["c.py"]) == (SET_FIXED, LOAD, unsafe)
    assert after["requirements.txt"].startswith("torch==2.15.0\ntorchvision==0.29")
    assert after[".python-version"] == "3.11\n"
    git(tmp_path, "apply", "--reverse", stdin=patch.raw)
    assert contents(tmp_path) == before

    result = torchfix(tmp_path, "upgrade", "--unsafe-fixes")
    assert result.status == 0 and "done as far as the source shows" in result.out


def test_a_configured_choice_of_wraps_wins(tmp_path):
    committed(
        tmp_path, {"a.py": LOAD, "pyproject.toml": '[tool.torchfix]\nwrap-loads = "always"\n'}
    )
    assert "safe_globals" in torchfix(tmp_path, "upgrade", "--diff").out


def test_a_dirty_tree_is_refused(tmp_path):
    assert "not in a git repository" in torchfix(write(tmp_path, {"a.py": SET}), "upgrade").err
    committed(tmp_path, {"own/b.py": SET})
    write(tmp_path, {"new.py": ""})
    result = torchfix(tmp_path, "upgrade")
    assert result.status == 2 and "uncommitted changes in new.py" in result.err
    assert (tmp_path / "a.py").read_text() == SET
    assert torchfix(tmp_path, "upgrade", "own").status == 0
    assert torchfix(tmp_path, "upgrade", "--allow-dirty").status == 0
    assert (tmp_path / "a.py").read_text() == SET_FIXED


def test_each_round_fixes_what_the_last_run_showed(tmp_path):
    result = upgrade(committed(tmp_path, {"main.py": HIDDEN}), "--test", MAIN)
    assert result.returncode == 0, result.stdout
    assert result.stdout.startswith("Upgrade to torch 2.15: done, and verified by the tests")
    assert "passed on torch 2.15.0+cpu, in run 3" in result.stdout
    assert "Test run 3 of at most 6" in result.stderr
    assert (tmp_path / "main.py").read_text().count("(RuntimeError, TypeError)") == 2


def test_the_last_word_is_on_tested_code(tmp_path):
    attempt = "try:\n    getattr(torch, name)({})\nexcept RuntimeError:\n    pass\n"
    main = "import torch\nname = 'argmax'\n" + "".join(map(attempt.format, range(9)))
    result = upgrade(committed(tmp_path, {"main.py": main}), "--test", MAIN)
    assert result.returncode == 1 and "A further run of this command fixes it" in result.stdout
    assert (tmp_path / "main.py").read_text().count("TypeError") == 5


@pytest.mark.parametrize(
    ("command", "version", "said"),
    [(MAIN, "2.14.1", "passed on torch 2.14.1"), ("true", "2.15.0", "passed without torch")],
)
def test_tests_that_pass_elsewhere_verify_nothing(tmp_path, command, version, said):
    committed(tmp_path, {"main.py": HIDDEN})
    result = upgrade(tmp_path, "--test", command, STAND_IN_VERSION=version)
    assert result.returncode == 1 and said in result.stdout
    assert "does not verify" in result.stdout and "verified" not in result.stdout


def test_a_failure_is_named_with_its_line_and_its_cause(tmp_path):
    files = {
        "main.py": "import solver\n",
        "solver.py": "import torch\n\ngetattr(torch, 'sym' 'eig'[:])\n",
    }
    result = upgrade(committed(tmp_path, files), "--test", MAIN)
    assert result.returncode == 1
    assert "- solver.py:3: TOR001 `torch.symeig` was removed" in result.stdout
    assert ".. It raised" not in result.stdout
    assert ". It raised AttributeError: module 'torch' has no attribute 'symeig'" in result.stdout
    assert "Fails the tests at solver.py:3: TOR001 `torch.symeig` was removed" in result.stdout


@pytest.mark.parametrize(
    ("code", "is_told"),
    [
        ("raise RuntimeError('masked_fill_ only supports boolean masks')", True),
        ("raise RuntimeError('masked_fill_ is tired')", False),
        ("raise RuntimeError('symeig only supports boolean masks'); torch.symeig", False),
    ],
)
def test_a_known_error_that_no_finding_explains_gets_its_cause(tmp_path, code, is_told):
    result = upgrade(committed(tmp_path, {"main.py": f"import torch\n{code}\n"}), "--test", MAIN)
    assert "RuntimeError: " in result.stdout
    assert (
        "main.py:2: Since PyTorch 2.1 a mask cannot" in " ".join(result.stdout.split())
    ) == is_told


def test_an_error_that_is_caught_only_to_exit_is_the_cause(tmp_path):
    main = "import sys, torch\ntry:\n    {}['lr']\nexcept KeyError:\n    sys.exit(1)\n"
    result = upgrade(committed(tmp_path, {"main.py": main}), "--test", MAIN)
    assert "main.py:3: KeyError: 'lr'" in result.stdout


def test_assertions_in_different_places_are_different_causes(tmp_path):
    tests = "import torch, unittest\nclass Tests(unittest.TestCase):\n"
    tests += "    def test_a(self): assert False, 'off by 2.6'\n"
    tests += "    def test_b(self): assert False, 'off by 0.001'\n"
    result = upgrade(committed(tmp_path, {"main.py": tests + "unittest.main()\n"}), "--test", MAIN)
    assert "1 test at main.py:3: AssertionError: off by 2.6" in result.stdout
    assert "1 test at main.py:4: AssertionError: off by 0.001" in result.stdout


UNRUN = """\
import sys
import torch


def used():
    torch.optim.SGD(
        set(sys.argv)
    )


def unused():
    torch.optim.SGD(set(sys.argv))


used()
"""


@on_each_python
def test_changed_lines_that_no_test_ran_are_listed(tmp_path, python):
    result = upgrade(committed(tmp_path, {"main.py": UNRUN}), "--test", f"{python} main.py")
    assert "no test ran: 1\n   - main.py: 12\n" in result.stdout
    assert result.returncode == 0 and "verified" not in result.stdout


def test_lines_are_not_called_unrun_if_another_tracer_hid_them(tmp_path):
    committed(tmp_path, {"main.py": UNRUN.replace("\nused()", "\nsys.settrace(None)\nused()")})
    result = upgrade(tmp_path, "--test", MAIN)
    assert "no test ran: not known" in result.stdout or "main.py: 12\n" in result.stdout
    assert "main.py: 7" not in result.stdout and "verified" not in result.stdout


def test_a_likely_cause_is_not_buried_under_project_files(tmp_path):
    main = "import torch\nif torch.__version__.startswith('1'):\n    pass\n"
    main += "def f(x):\n    return torch.symeig(x)\nraise KeyError\n"
    images = {
        f"{n}/Dockerfile": "FROM pytorch/pytorch:1.6.0\nFROM pytorch/pytorch:1.7.0\n"
        for n in range(12)
    }
    result = upgrade(committed(tmp_path, images | {"main.py": main}), "--test", MAIN)
    left = result.stdout.partition("Left by hand")[2].splitlines()
    assert "at main.py:" in left[1] and "The file has 1 more." in result.stdout


def test_an_upgrade_takes_its_first_round_from_the_preview(tmp_path, monkeypatch):
    monkeypatch.delenv("TORCHFIX_NO_CACHE")
    monkeypatch.setattr("torchfix.project.scans.TICK", 0)
    assert torchfix(write(tmp_path, {"a.py": SET}), "upgrade", "--diff").status == 1
    monkeypatch.setattr("torchfix.engine.readers_of", None)
    assert torchfix(tmp_path, "upgrade", "--allow-dirty").status == 0
    assert (tmp_path / "a.py").read_text() == SET_FIXED
