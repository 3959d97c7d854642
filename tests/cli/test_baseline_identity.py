"""Which finding an entry of the baseline stands for, as code is reformatted, changed and moved."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import SET, SET_FIXED, git, torchfix, write

BASE = "--baseline=base.txt"
PIN = "torch==2.1.0\n"
SERVICES = {f"services/{name}/requirements.txt": PIN for name in "abcd"}
LONG_LOAD = 'import torch\n\nstate = torch.load(\n    "m.pt"\n)\n'
SAVE = 'import argparse, torch\n\ntorch.save(argparse.Namespace(), "m.pt")\n'
UNTIDY = """\
from torch._six import (string_classes,
    inf)
import torch
state = torch.load(
    u'a' 'b.pt',  # why
    map_location = (device)
)
weights = torch.load(os.path.join(arguments.output_directory, f'epoch-{epoch+1}' f'.pt'), map_location='cpu')
values = torch.symeig(a*1.E5+.5, \\
    upper=0XFF)
try: torch.linalg.cholesky(x)
except(RuntimeError): pass
"""  # noqa: E501


def recorded(directory, files, name="base.txt"):
    git(write(directory, files), "init", "-b", "main")
    assert torchfix(directory, "--write-baseline", name).status == 0
    git(directory, "add", ".")
    git(directory, "commit", "-m", "old")
    return directory


def new(directory, *arguments):
    """The file and line of each finding that is reported."""
    found = json.loads(torchfix(directory, BASE, "--output-format=json", *arguments).out)
    return [f"{each['filename']}:{each['location']['row']}" for each in found]


def names(directory):
    return [
        line.split()[0] for line in (directory / "base.txt").read_text().split("\n")[1:] if line
    ]


def test_a_graver_finding_is_new_until_it_is_accepted(tmp_path):
    before = (recorded(tmp_path, {"a.py": LONG_LOAD}) / "base.txt").read_text()
    result = torchfix(write(tmp_path, {"save.py": SAVE}), BASE, "--prune-baseline")
    assert (result.status, "1 finding in base.txt became graver" in result.err) == (1, True)
    assert (tmp_path / "base.txt").read_text() == before
    assert "safe_globals" in torchfix(tmp_path, BASE, "--diff").out
    torchfix(tmp_path, "--write-baseline", "base.txt")
    assert (new(tmp_path), names(tmp_path)) == ([], ["a.py"])
    (tmp_path / "save.py").unlink()
    assert (new(tmp_path), new(tmp_path, "--no-baseline")) == ([], ["a.py:3"])


def test_a_move_does_not_accept_a_graver_finding(tmp_path):
    git(recorded(tmp_path, {"old/a.py": LONG_LOAD}), "mv", "old", "new")
    torchfix(write(tmp_path, {"save.py": SAVE}), BASE, "--prune-baseline")
    assert (new(tmp_path), names(tmp_path)) == (["new/a.py:3"], ["new/a.py"])


@pytest.mark.parametrize("width", ["30", "200"])
@pytest.mark.parametrize("formatter", [["ruff", "format", "--no-cache"], ["black"]])
def test_formatters(tmp_path, formatter, width):
    cells = [{"cell_type": "code", "source": UNTIDY, "metadata": {}, "outputs": []}]
    notebook = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    recorded(tmp_path, {"a.py": UNTIDY, "n.ipynb": notebook})
    assert len(names(tmp_path)) >= 8
    files = ["a.py", *["n.ipynb"] * ("ruff" in formatter)]
    command = [sys.executable, "-m", *formatter, "--line-length", width, *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert git(tmp_path, "diff", "--name-only").stdout.decode().split() == files
    assert new(tmp_path) == []
    git(tmp_path, "mv", "a.py", "renamed.py")
    assert new(tmp_path) == []


@pytest.mark.parametrize("other", ['"other.pt"', '"m.pt", "cpu"', "m.pt"])
def test_one_call_does_not_excuse_another(tmp_path, other):
    recorded(tmp_path, {"a.py": LONG_LOAD})
    assert new(write(tmp_path, {"a.py": LONG_LOAD.replace('"m.pt"', other)})) == ["a.py:3"]


def test_a_copy_is_told_from_its_original_after_reformatting(tmp_path):
    recorded(tmp_path, {"a.py": f"{LONG_LOAD}use(state)\n"})
    text = 'import torch\nx = torch.load("m.pt")\nstate = torch.load("m.pt")\nuse(state)\n'
    assert new(write(tmp_path, {"a.py": text})) == ["a.py:2"]


def test_what_is_reported_once_in_a_file_stays_old_without_its_first_use(tmp_path):
    first, second = (f"torch.set_default_tensor_type({name})\n" for name in "ab")
    before = write(tmp_path, {"a.py": f"import torch\n{first}{second}"})
    torchfix(before, "--write-baseline=base.txt")
    write(tmp_path, {"a.py": f"import torch\n{second}"})
    assert (new(tmp_path), new(tmp_path, "--no-baseline")) == ([], ["a.py:2"])


def test_an_import_may_gain_a_name(tmp_path):
    recorded(tmp_path, {"a.py": "from torch import symeig\n"})
    assert new(write(tmp_path, {"a.py": "from torch import Tensor, symeig\n"})) == []
    assert len(new(write(tmp_path, {"a.py": "from torch import lstsq, symeig\n"}))) == 1


@pytest.mark.parametrize(
    "moves",
    [[("services", "apps")], [(f"services/{name}", f"{name}-service") for name in "abcd"]],
)
def test_pruning_after_alike_files_have_moved(tmp_path, moves):
    recorded(tmp_path, SERVICES)
    for move in moves:
        git(tmp_path, "mv", *move)
    assert new(tmp_path, "--prune-baseline") == new(tmp_path) == []
    assert sorted(names(tmp_path)) == git(tmp_path, "ls-files", "*/*").stdout.decode().split()


def test_each_of_many_moved_files_finds_its_own_entries(tmp_path):
    pins = {n: PIN + f"torchvision==0.16.{n}\n" * (n % 2) for n in range(60)}
    recorded(tmp_path, {f"old/a{n}/requirements.txt": text for n, text in pins.items()})
    shutil.rmtree(tmp_path / "old")
    write(tmp_path, {f"new/b{99 - n}/requirements.txt": text for n, text in pins.items()})
    assert new(tmp_path, "--prune-baseline") == new(tmp_path) == []


def test_a_copy_among_moved_files_is_new(tmp_path):
    git(recorded(tmp_path, SERVICES), "mv", "services", "apps")
    copy = "apps/0/requirements.txt"
    write(tmp_path, {copy: PIN})
    assert (
        new(tmp_path, copy) == new(tmp_path, "--prune-baseline") == new(tmp_path) == [f"{copy}:1"]
    )


@pytest.mark.parametrize("part", [["src"], ["--select=TOR504"], ["--select=TOR6"]])
def test_a_partial_run_loses_nothing_of_a_moved_file(tmp_path, part):
    recorded(tmp_path, {"src/a.py": f"{SET}torch.symeig(x)\n", "src/b.py": ""})
    git(tmp_path, "mv", "src/a.py", "a.py")
    torchfix(tmp_path, BASE, "--prune-baseline", *part)
    assert (len(names(tmp_path)), new(tmp_path)) == (2, [])


def test_a_moved_file_that_cannot_be_parsed_keeps_its_entries(tmp_path):
    git(recorded(tmp_path, {"old/a.py": SET}), "mv", "old", "new")
    torchfix(write(tmp_path, {"new/a.py": "def ("}), BASE, "--prune-baseline")
    assert new(write(tmp_path, {"new/a.py": SET})) == []


@pytest.mark.parametrize("upkeep", [[BASE, "--prune-baseline"], ["--write-baseline=base.txt"]])
@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(tmp_path, upkeep, index):
    files = dict.fromkeys(["here/fixed.py", "here/deleted.py", "absent/x.py"], SET)
    files |= {
        "requirements.txt": "torchaudio\n",
        "absent/y.py": "import torchaudio\ntorchaudio.load(p)\n",
    }
    git(recorded(tmp_path, files), "sparse-checkout", "set", "--cone", index, "here")
    (write(tmp_path, {"here/fixed.py": SET_FIXED}) / "here/deleted.py").unlink()
    torchfix(tmp_path, *upkeep)
    assert names(tmp_path) == ["absent/x.py", "requirements.txt"]
    assert new(write(tmp_path, {"here/x.py": SET})) == ["here/x.py:3"]


def test_a_submodule_that_is_not_checked_out(tmp_path):
    git(write(tmp_path / "lib", {"a.py": SET}), "init")
    git(tmp_path / "lib", "add", ".")
    git(tmp_path / "lib", "commit", "-m", "lib")
    shutil.rmtree(recorded(tmp_path, {"b.py": ""}) / "lib")
    (tmp_path / "lib").mkdir()
    torchfix(tmp_path, BASE, "--prune-baseline")
    assert names(tmp_path) == ["lib/a.py"]


@pytest.mark.parametrize("written_in_git", [True, False])
def test_git_comes_or_goes(tmp_path, written_in_git):
    write(tmp_path, {"old/requirements.txt": PIN, "ci/run.sh": ""})
    if written_in_git:
        git(tmp_path, "init")
    torchfix(tmp_path, "--write-baseline=ci/base.txt")
    before = (tmp_path / "ci/base.txt").read_text()
    if written_in_git:
        shutil.rmtree(tmp_path / ".git")
    else:
        git(tmp_path, "init")
    write(tmp_path, {"new/requirements.txt": PIN})
    assert new(tmp_path, "--baseline=ci/base.txt", "--prune-baseline") == ["new/requirements.txt:1"]
    assert new(tmp_path / "new", "--baseline=../ci/base.txt") == ["requirements.txt:1"]
    assert (tmp_path / "ci/base.txt").read_text() == before
