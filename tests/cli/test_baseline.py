"""The baseline: only new findings fail, and only they are fixed."""

import json
import random
import re
import subprocess
import sys

import pytest

from harness import LOAD, SET, SET_FIXED, contents, git, torchfix, write

SETTING = '[tool.torchfix]\nbaseline = "base.txt"\n'
BAD = "torch.optim.SGD(set(net.parameters()))\n"
OLD = f"import torch\n\n\ndef a(net):\n    one()\n    {BAD}    two()\n"


def notebook(*cells):
    listed = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": listed}, indent=1)


def places(result):
    return [line.partition(": TOR")[0] for line in result.out.splitlines() if ": TOR" in line]


def entries(project):
    return [line.split()[:2] for line in (project / "base.txt").read_text().split("\n")[1:] if line]


def recorded(directory, files):
    git(write(directory, {"pyproject.toml": SETTING, **files}), "init", "-b", "main")
    result = torchfix(directory, "--write-baseline", "base.txt")
    assert (result.status, places(result)) == (0, [])
    git(directory, "add", ".")
    git(directory, "commit", "-m", "old")
    return directory


@pytest.fixture
def project(tmp_path):
    files = {"src/a.py": OLD, "n.ipynb": notebook(SET), "job/requirements.txt": "torch==2.1.0\n"}
    return recorded(tmp_path, files)


def test_old_findings_pass(project):
    result = torchfix(project)
    assert (result.status, result.err) == (0, "")
    assert "Nothing new" in result.out
    assert "hides 3 old findings" in result.out
    assert len(places(torchfix(project, "--no-baseline"))) == 3


@pytest.mark.parametrize(
    ("where", "arguments"),
    [(".", []), (".", ["src/a.py", "n.ipynb"]), (".", ["--changed"]), ("src", ["a.py"])],
)
def test_only_the_new_copy_of_a_line_fails(project, where, arguments):
    write(project, {"src/a.py": OLD.replace("\n\n\n", f"\n\n{BAD}start()\n\n\n")})
    result = torchfix(project / where, *arguments)
    assert (result.status, [p.rpartition("/")[2] for p in places(result)]) == (1, ["a.py:3:17"])


@pytest.mark.parametrize("form", ["json", "sarif", "github"])
def test_every_format_leaves_old_findings_out(project, form):
    result = torchfix(write(project, {"new.py": LOAD}), "--output-format", form)
    assert (result.status, "new.py" in result.out, "a.py" in result.out) == (1, True, False)


def test_standard_input_and_flake8(project):
    source = (OLD + "torch.load(p)\n").encode()
    assert places(torchfix(project, "--stdin-filename", "src/a.py", stdin=source)) == [
        "src/a.py:8:1"
    ]
    write(project, {"src/a.py": source})
    command = [sys.executable, "-m", "flake8", "--select", "TOR5", "src"]
    said = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert [line.split()[1] for line in said.splitlines()] == ["TOR501"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "# Header\n\n" + text,
        lambda text: text.replace("    ", "\t").replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("torch.optim", "optimizer = torch.optim"),
        lambda text: text.replace("()))", "()))  # why"),
        lambda text: text.replace("SGD(", "SGD(\n        ").replace("()))", "()),\n    )"),
    ],
)
def test_edits_around_a_finding_keep_it_old(project, edit):
    changed = {"src/a.py": edit(OLD), "n.ipynb": notebook("x = 1", SET)}
    changed["job/requirements.txt"] = "numpy\ntorch==2.1.0  # old\n"
    assert torchfix(write(project, changed)).status == 0


@pytest.mark.parametrize(
    ("name", "text"), [("lib/é #1%.py", OLD), ("lib/a.py", OLD.replace("one", "other"))]
)
def test_renamed_file(project, name, text):
    (write(project, {name: text}) / "src/a.py").unlink()
    assert torchfix(project).status == torchfix(project, name).status == 0
    assert torchfix(project, "--prune-baseline").status == 0
    assert "src/a.py" not in (project / "base.txt").read_text()
    assert (len(entries(project)), torchfix(project).status) == (3, 0)


def test_a_copy_or_another_file_inherits_nothing(project):
    assert places(torchfix(write(project, {"copy.py": OLD}))) == ["copy.py:6:21"]
    (write(project, {"copy.py": SET}) / "src/a.py").unlink()
    assert places(torchfix(project)) == ["copy.py:3:17"]


def test_fixes_touch_only_new_findings(project):
    before = contents(project)
    assert torchfix(project, "--diff", "--unsafe-fixes")[:2] == (0, b"")
    assert (torchfix(project, "--fix", "--unsafe-fixes").status, contents(project)) == (0, before)

    write(project, {"src/a.py": OLD.replace("\n\n\n", f"\n{BAD}"), "new.py": SET})
    wanted = OLD.replace("\n\n\n", "\n" + BAD.replace("set(", "list("))
    assert torchfix(project, "--diff").out.count("\n+torch") == 2
    assert torchfix(project, "--fix").status == 0
    assert [(project / n).read_text() for n in ("src/a.py", "new.py")] == [wanted, SET_FIXED]


def test_interactive_asks_only_about_new_findings(project):
    write(project, {"src/a.py": OLD + BAD})
    assert torchfix(project, "--interactive", stdin=b"y\ny\n").err.count("Apply?") == 1
    assert (project / "src/a.py").read_text() == OLD + BAD.replace("set(", "list(")


def test_a_fix_that_is_tied_to_an_old_finding_is_not_made(project):
    pins = "torch==2.1.0\ntorchvision==0.16.0\n"
    result = torchfix(write(project, {"job/requirements.txt": pins}), "--fix", "--unsafe-fixes")
    assert (result.status, places(result)) == (1, ["job/requirements.txt:2:1"])
    assert "--fix --no-baseline" in result.out
    assert (project / "job/requirements.txt").read_text() == pins


def test_the_migration_still_sees_old_findings(project):
    assert "src/a.py" in torchfix(project, "upgrade", "--diff").out
    assert torchfix(project, "--fix", "--no-baseline", "src").status == 0
    assert "would drop 1 finding from base.txt" in torchfix(project).err
    assert "dropped 1 finding" in torchfix(project, "--prune-baseline").err
    assert places(torchfix(write(project, {"src/a.py": OLD}))) == ["src/a.py:6:21"]


def test_the_commands_of_a_plan_show_and_fix_old_findings(project):
    page = torchfix(project, "plan").out
    listing = re.search(r"\$ torchfix (check .*TOR602.*)", page)[1]
    assert places(torchfix(project, *listing.split())) == ["job/requirements.txt:1:1"]
    torchfix(project, *re.search(r"Start with `torchfix (.*?)`", page)[1].split())
    assert (project / "src/a.py").read_text() == OLD.replace("set(", "list(")


def test_the_command_that_ends_an_upgrade_shows_old_findings(tmp_path):
    recorded(tmp_path, {"a.py": "import torch\n" + "torch.symeig(x)\n" * 2})
    listing = re.search(r"\$ torchfix (.*)", torchfix(tmp_path, "upgrade").out)[1]
    assert places(torchfix(tmp_path, *listing.split())) == ["a.py:2:1", "a.py:3:1"]


def test_pruning_drops_only_what_the_run_shows_to_be_gone(project):
    (write(project, {"src/a.py": "def broken("}) / "n.ipynb").unlink()
    for arguments in (["job"], ["--changed"], ["job", "--select", "TOR5"]):
        torchfix(project, *arguments, "--prune-baseline")
        assert len(entries(project)) == 3
    write(project, {"new.py": LOAD})
    assert torchfix(project, "--prune-baseline").status == 2
    assert entries(project) == [["job/requirements.txt", "TOR602"], ["src/a.py", "TOR504"]]


def test_writing_a_part_keeps_the_rest_and_is_repeatable(project):
    torchfix(write(project, {"src/b.py": LOAD}), "src", "--write-baseline", "base.txt")
    first = (project / "base.txt").read_bytes()
    (project / "base.txt").unlink()
    torchfix(project, "--write-baseline", "base.txt")
    assert (len(entries(project)), (project / "base.txt").read_bytes()) == (4, first)


def test_branches_that_prune_merge_cleanly(tmp_path):
    names = [f"f{number:02}.py" for number in range(60)]
    project = recorded(tmp_path, dict.fromkeys(names, SET))
    choose = random.Random(0)
    owners = {name: choose.choice("abcd") for name in names[:30]} | dict.fromkeys(names[30:55], "a")
    for team in "abc":
        git(project, "switch", "-c", team, "main")
        write(project, {name: SET_FIXED for name, owner in owners.items() if owner == team})
        torchfix(project, "--prune-baseline")
        git(project, "commit", "-am", team)
    git(project, "switch", "main")
    for team in "abc":
        git(project, "merge", team)
    assert [name for name, _ in entries(project)] == [n for n in names if owners.get(n, "d") == "d"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_way_of_saving_the_baseline(project, encoding):
    saved = (project / "base.txt").read_text().replace("\n", "\r\n").encode(encoding)
    assert torchfix(write(project, {"base.txt": saved}), "--prune-baseline").status == 0
    assert (project / "base.txt").read_bytes() == saved


@pytest.mark.parametrize("space", ["\t", "\xa0"])
def test_a_pasted_baseline(project, space):
    pasted = (project / "base.txt").read_text().replace(" ", space)
    assert torchfix(write(project, {"base.txt": pasted})).status == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-6], "base.txt:7: damaged baseline: not a path"),
        (lambda text: text + "<<<<<<< HEAD\n", "base.txt:9: damaged baseline: a merge conflict"),
        (lambda text: text.replace("format 2", "format 3"), "has format 3"),
        (lambda text: "numpy\n", "not a baseline"),
    ],
)
@pytest.mark.parametrize("arguments", [["--fix"], ["--write-baseline", "base.txt"]])
def test_damaged_baseline(project, damage, cause, arguments):
    before = contents(write(project, {"base.txt": damage((project / "base.txt").read_text())}))
    result = torchfix(project, *arguments)
    assert (result.status, cause in result.err, contents(project)) == (2, True, before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--baseline", "none.txt"], "--write-baseline makes one"),
        (["--baseline", "src"], "not a regular file"),
        (["--write-baseline", "no/base.txt"], "cannot write"),
        (["--write-baseline", "base.txt", "--fix"], "only by a plain check"),
        (["--prune-baseline", "--no-baseline"], "needs --baseline FILE"),
        (["--add-noqa"], "add --no-baseline"),
    ],
)
def test_misuse(project, arguments, cause):
    result = torchfix(project, *arguments)
    assert (result.status, cause in result.err) == (2, True)


def test_a_sub_project_with_settings_of_its_own_shares_the_baseline(tmp_path):
    files = {"sub/a.py": SET, "sub/pyproject.toml": "[tool.torchfix]\n"}
    assert torchfix(recorded(tmp_path, files) / "sub").status == 0
    write(tmp_path, {"sub/pyproject.toml": "[tool.torchfix]\nbaseline = false\n"})
    assert places(torchfix(tmp_path)) == ["sub/a.py:3:17"]
