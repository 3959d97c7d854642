"""Stored baselines keep working. c5943d7 wrote `format-1.txt`; neither file is ever regenerated."""

import pytest

from harness import FIXTURES, contents, git, torchfix, write

STORED = contents(FIXTURES / "baselines")
BASE = "--baseline=base.txt"


def entries(text):
    return sorted(filter(None, text.split("\n")[1:]))


def on_disk(project):
    return (project / "base.txt").read_text()


@pytest.fixture
def project(tmp_path):
    git(write(tmp_path, STORED | {"base.txt": STORED["format-1.txt"]}), "init")
    return tmp_path


@pytest.mark.parametrize("name", ["format-1.txt", "format-2.txt"])
def test_what_was_accepted_stays_accepted(project, name):
    result = torchfix(project, "--baseline", name)
    assert (result.status, "hides 9 old findings" in result.out) == (0, True)
    assert ("--prune-baseline converts it" in result.err) == (name == "format-1.txt")
    assert (project / name).read_bytes() == STORED[name]


def test_pruning_converts_it_and_accepts_nothing_new(project):
    write(project, {"new.py": "import torch\ntorch.symeig(a)\n"})
    result = torchfix(project, BASE, "--prune-baseline")
    assert (result.status, "converted 9 findings" in result.err) == (1, True)
    assert on_disk(project).startswith("# torchfix baseline, format 2\n")
    assert entries(on_disk(project)) == entries(STORED["format-2.txt"].decode())


@pytest.mark.parametrize("upkeep", [[BASE, "--prune-baseline"], ["--write-baseline=base.txt"]])
def test_a_part_is_converted_and_the_rest_still_counts(project, upkeep):
    torchfix(project, "sub dir", *upkeep)
    before = entries(STORED["format-1.txt"].decode())
    changed = {line.split()[0] for line in set(before) ^ set(entries(on_disk(project)))}
    assert (changed, torchfix(project, BASE).status) == ({"sub%20dir/requirements.txt"}, 0)


def test_a_file_that_moved_before_the_conversion(project):
    (project / "train.py").rename(project / "fit.py")
    assert torchfix(project, BASE, "--prune-baseline").status == torchfix(project, BASE).status == 0
    assert "train.py" not in on_disk(project)


def test_an_entry_that_is_no_longer_reported_excuses_no_break(project):
    name = ".github/workflows/ci.yml"
    job = b"  old:\n    runs-on: ubuntu-latest\n    steps:\n      - run: pip install torch==2.1.0\n"
    result = torchfix(write(project, {name: STORED[name] + job}), BASE)
    assert [line.split()[2] for line in result.out.splitlines() if ": TOR" in line] == [
        "`torch==2.1.0`"
    ]
