"""Which files go to which branch, and what is said about them."""

import json
import os
import shlex
import sys

import pytest

from former_helpers import former_helper
from harness import LOAD, SET, SET_FIXED, SWITCH, contents, torchfix, write
from torchfix.model.findings import Finding, Outcome
from torchfix.splitting.descriptions import MAX_BODY, pages
from torchfix.splitting.groups import Group, Subject
from torchfix.splitting.work import File

MANUAL = "import torch\ntorch.cuda.set_device(3)\ntorch.distributed.init_process_group(**options)\n"
UNSAFE = "import torch\n\nweight.require_grad = False\n"
LAUNCHED = {
    "a/train.py": SWITCH,
    "a/tune.py": SWITCH,
    "b/go.sh": "python a/train.py\npython a/tune.py\n",
}
CODEMOD = """
from torchfix.api import Fix, Replace, Report, Rule

def check(module, context):
    for use in module.uses("old"):
        yield Report(use, "old is gone", Fix([Replace(use, "new")]))

rule = Rule("MY001", "mod", "Renames\\n@old. Like this:\\n\\nMore.", ("old",), check)
"""


def test_by_owner(repo):
    owners = "/a/ @org/A @b\n/b/ @B @org/a\n/c/ c@example.com\n"
    repo.commit({"CODEOWNERS": owners} | {f"{d}/x.py": SET for d in "abcd"})
    assert repo.split().status == 0
    assert repo.branches() == {"b-a": ["a/x.py", "b/x.py"], "c": ["c/x.py"], "unowned": ["d/x.py"]}
    assert "| owned by `@b`, `@org/a` | `torchfix/b-a` | 2 | 2 | 0 |" in repo.page("index")


@pytest.mark.parametrize(
    ("files", "options", "owner"),
    [
        ({"CODEOWNERS": "a/x.py @o"}, [], "unowned"),
        ({"CODEOWNERS": "a/x.py @o"}, ["--dialect", "gitlab"], "o"),
        ({"CODEOWNERS": "a/x.py @o", ".gitlab-ci.yml": ""}, [], "o"),
        ({"docs/CODEOWNERS": "\ufeff[Section] @o\na/x.py"}, [], "o"),
        ({"CODEOWNERS": "[Mm]akefile @m\na/x.py @o"}, [], "unowned"),
        ({"CODEOWNERS": "* @root", ".gitlab/CODEOWNERS": "* @o"}, [], "root"),
        ({"CODEOWNERS": "* @root", ".github/CODEOWNERS": "* @o", ".gitlab-ci.yml": ""}, [], "o"),
    ],
)
def test_which_codeowners_and_dialect(repo, files, options, owner):
    result = repo.commit({"top/a/x.py": SET, **files}).split("--dry-run", *options)
    assert result.out.startswith(f"torchfix/{owner}: 1 file")


def test_by_directory_and_dry_run(repo):
    repo.commit(dict.fromkeys(["x.py", "p/x.py", "p/a/x.py", "p/a/b/x.py"], SET))
    before = contents(repo.path / ".git")

    def listed(*arguments, within="."):
        lines = repo.split("--by=directory", "--dry-run", *arguments, within=within).out
        return [line.split(":")[0].strip() for line in lines.splitlines()]

    assert listed() == ["torchfix/p", "p/a/b/x.py", "p/a/x.py", "p/x.py", "torchfix/root", "x.py"]
    deeper = ["torchfix/p", "p/x.py", "torchfix/p-a", "p/a/b/x.py", "p/a/x.py"]
    assert listed("p") == listed(within="p") == listed("--depth=2")[:5] == deeper
    assert contents(repo.path / ".git") == before
    assert not repo.out.exists()


def test_by_rule(repo):
    repo.commit({"a.py": SET, "b.py": LOAD, "c.py": SET + LOAD, **LAUNCHED}).split("--by=rule")
    assert repo.branches() == {
        "combined": ["c.py"],
        "tor501": ["b.py"],
        "tor504": ["a.py"],
        "tor505": list(LAUNCHED),
    }


def test_the_files_of_one_fix_stay_together(repo):
    others = dict.fromkeys(["a/x.py", "a/y.py", "a/z.py"], SET)
    repo.commit({"CODEOWNERS": "/a/ @a\n/b/ @b\n", **LAUNCHED, **others})
    result = repo.split("--by=directory", "--max-files=2")
    assert repo.branches() == {"a": list(LAUNCHED), "a-2": ["a/x.py", "a/y.py"], "a-3": ["a/z.py"]}
    assert "torchfix/a is over --max-files" in result.err
    assert "in `a` (part 2 of 3)" in repo.page("a-2")
    repo.split()
    assert repo.branches()["a-b"] == list(LAUNCHED)
    assert "### Other files that these fixes edit\n\n- `b/go.sh`" in repo.page("a-b")


def test_names_stay_text_and_never_collide(repo):
    folders = ["a b", "a-b", "A_B", "a_b", "index", "数据", "-x..lock", "y" * 200, "y" * 201]
    folders += ["@team|`$(id)`'", 'q"\\\nz', os.fsdecode(b"\xff")]
    result = repo.commit({f"{folder}/x.py": SET for folder in folders}).split("--by=directory")
    assert sorted(repo.branches().values()) == sorted([f"{folder}/x.py"] for folder in folders)
    assert len(list(repo.out.iterdir())) == len(folders) + 1
    assert "@team" not in repo.page("team-id") + repo.page("index") + result.out
    assert repo.page("index").count("\n|") == len(folders) + 2


def test_commands_are_quoted(repo, tmp_path):
    repo.commit({"x.py": SET}).git("switch", "-c", "it's$(id)")
    out = tmp_path / "a b;'"
    result = torchfix(tmp_path, "split", "repo", "--by=rule", "--out", out, "--remote=up;x")
    words = shlex.split(result.out)
    assert words[:4] == ["cd", str(repo.path), "||", "exit"]
    assert words[words.index("--recurse-submodules=no") + 1 :] == [
        *("--", "up;x", "torchfix/tor504", "&&"),
        *("gh", "pr", "create", "--head=torchfix/tor504", "--base=it's$(id)"),
        *("--title", "Update optimizer parameters in x.py for PyTorch 2.15"),
        *("--body-file", str(out / "tor504.md")),
        *("||", "failed=1", "exit", "$failed"),
    ]


def test_description(repo):
    repo.commit({"a/x.py": LOAD + MANUAL, "a/y.py": UNSAFE, "a/z.py": "def (", "b/x.py": MANUAL})
    result = repo.split("--by=directory")
    assert (result.status, repo.branches()) == (2, {"a": ["a/x.py"]})
    lines = repo.git("show", "torchfix/a:a/x.py").splitlines()
    line = next(n for n, text in enumerate(lines, 1) if "init_process_group" in text)
    changed, _, left = repo.page("a").partition("## Left to do by hand")
    assert "### TOR501 unwrapped-load\n\n`torch.load` refuses whatever" in changed
    for text in (f"`a/x.py:{line}`", "`a/y.py:3`", "unsafe-fixes` makes this", "`a/z.py`: "):
        assert text in left
    assert "`b/x.py:3`" in repo.page("b")
    assert "torchfix/b" not in result.out + repo.page("index")

    repo.split("--by=directory", "--unsafe-fixes")
    checks = repo.page("a").partition("## What to check")[2].partition("## Left")[0]
    assert "- [ ] **TOR002 changes behaviour:**" in checks
    assert "`a/y.py:3`" in checks


def test_a_description_shows_the_edit_and_puts_what_breaks_first(repo):
    warns = "torch.testing.assert_allclose(a, b)\n"
    repo.commit({"a/x.py": LOAD + SET + warns + MANUAL}).split("--by=directory")
    changed, _, left = repo.page("a").partition("## Left to do by hand")
    assert "Without it, on the new release: 2 only warn." in changed
    assert "and no more:\n\n```python\nwith torch.serialization.safe_globals(" in changed
    assert "On the new release: 1 breaks, 1 only warns." in left
    assert left.index("### TOR502") < left.index("### TOR101")


def test_a_long_description_fits_and_loses_nothing():
    fixed = Finding(1, 1, 1, 2, "T1", "t", "m", "", "safe", True, note="look")
    outcome = Outcome(fixed=[fixed], remaining=[fixed.without_fix("by hand")])
    files = [File(f"{'é' * 100}/{n}.py", b"", outcome) for n in range(1000)]
    body, whole = pages(Group("g", Subject("g", "in"), files), {"t": "Why."}).values()
    assert MAX_BODY / 4 < len(body) <= MAX_BODY
    assert (body.count("\n## "), body.count(" more lines\n")) == (3, 3)
    assert "`g.full.md`" in body
    assert whole.count("é" * 100) == 3000


def test_notebooks_codemods_and_changed(repo, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    cells = [{"cell_type": "code", "source": source} for source in (SET, MANUAL)]
    repo.commit({"old.py": SET, "done.py": SET_FIXED})
    repo.commit({"a.py": "old()\n", "n.ipynb": json.dumps({"nbformat": 4, "cells": cells})})
    codemod = write(repo.path.parent, {"mod.py": CODEMOD}) / "mod.py"
    result = repo.split("--by=rule", "--changed=HEAD~", "--codemod", codemod)
    assert (result.status, repo.branches()) == (0, {"my001": ["a.py"], "tor504": ["n.ipynb"]})
    assert "### MY001 mod\n\nRenames @&#8288;old.\n" in repo.page("my001")
    assert "`n.ipynb:cell 2:3`" in repo.page("tor504")


def test_parts_keep_their_names_as_others_are_merged(repo):
    options = "--by=directory", "--max-files=2"
    repo.commit({f"a/{n}.py": SET for n in range(6)}).split(*options)
    repo.git("merge", "torchfix/a")
    repo.git("branch", "-d", "torchfix/a")
    repo.split(*options)
    assert repo.branches() == {"a-2": ["a/2.py", "a/3.py"], "a-3": ["a/4.py", "a/5.py"]}


def test_shared_helper_must_be_committed(repo):
    repo.commit({"a/x.py": LOAD})
    write(repo.path, {"compat.py": former_helper("entries", "entries")})
    options = "--by=directory", "--nested-tensor-helper=compat.entries"
    result = repo.split(*options)
    assert (result.status, "compat.py" in result.err, repo.branches()) == (2, True, {})
    assert repo.commit({}).split(*options).status == 0


def test_no_promise_is_made_for_a_users_codemod(repo, tmp_path):
    script = 'from bowler import Query\nQuery().select_function("old").rename("new").write()\n'
    repo.commit({"a/x.py": "def old(): pass\n", "b/x.py": "from a.x import old\n"})
    result = repo.split("--by=directory", "--codemod", write(tmp_path, {"m.py": script}) / "m.py")
    assert list(repo.branches()) == ["a", "b"]
    assert all("may depend" in text for text in (result.err, repo.page("a"), repo.page("index")))


def test_description_names_what_a_general_rule_changed(repo):
    repo.commit({"a/x.py": "import torch\n\ntorch.qr(x)\ntorch.qr(y)\n"}).split("--by=directory")
    assert repo.page("a").count("`torch.qr` was removed in") == 1
