"""Whatever is wrong with one file costs that file."""

import ast
import json

import pytest

from harness import (
    SET,
    SET_FIXED,
    SWITCH,
    check_or_die,
    contents,
    fix_or_die,
    torchfix,
    use_rules,
    write,
)
from torchfix import engine
from torchfix.api import Fix, Replace, Report
from torchfix.cli.built_in import rule_set
from torchfix.run import workers
from torchfix.run.discovery import Discovery
from torchfix_codemods.rules import all_rules

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": SET}]})
BAD_FILES = {
    "syntax": ("def f(:\n", "cannot parse line 1"),
    "python-2": ('print "a"\n', "cannot parse line 1"),
    "nul": ("x = 1\0\n", "null bytes"),
    "utf-16": (SET.encode("utf-16"), "cannot decode"),
    "cookie": ("# coding: nope\n", "unknown encoding"),
    "bytes": (b"x = 1\n\n# \xff\n", "cannot decode"),
    "huge": ("#" * 5_000_001, "limit of 5 MB"),
    "too-big-to-fix": (SET.replace("))", f"), '{'a' * 1_000_000}')"), "1 MB limit for fixes"),
    "deep": (SET + "x = " + "a+" * 1_500 + "a\n", "limit of 1,000 levels"),
    "deeper": (SET + "x = " + "a+" * 200_000 + "a\n", "limit of 1,000 levels"),
    "deep-calls": (SET + "x = a" + ".b()" * 50_000 + "\n", "limit of 1,000 levels"),
    "deep-elif": (SET + "if a: pass\n" + "elif a: pass\n" * 20_000, "limit of 1,000 levels"),
    "deep-and-new": (SET + 't"a"\nx = ' + "a+" * 50_000 + "a\n", "limit of 1,000 levels"),
    "deep-calls-and-new": (SET + 't"a"\nx = a' + "()" * 70_000, "limit of 1,000 levels"),
    "brackets": ("x = " + "[" * 5_000 + "]" * 5_000, "cannot parse"),
    "does-not-compile": (SET + "return 1\n", "does not compile"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_file_is_named_and_the_rest_go_on(tmp_path, kind):
    source, cause = BAD_FILES[kind]
    before = (write(tmp_path, {"bad.py": source, "good.py": SET}) / "bad.py").read_bytes()
    result = torchfix(tmp_path, "--fix")
    assert result.err.startswith("error: bad.py: ")
    assert cause in result.err
    assert result.status == 2
    assert (tmp_path / "bad.py").read_bytes() == before
    assert (tmp_path / "good.py").read_text() == SET_FIXED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "# try:\n" + "#     count += 1  # from here\n" * 60),
        ("run.sh", "python -c 'import torch'" + "\n" * 500_000 + "true\n"),
        ("requirements.txt", "torch" + "\n" * 500_000 + "numpy\n"),
        ("tox.ini", "[tox]\nenvlist = py{311" + " " * 20_000 + "x}\n[testenv]\ndeps = torch\n"),
    ],
    ids=["commented-out-try", "blank-script", "blank-requirements", "spaces-in-tox"],
)
def test_repetitive_text_is_not_searched_for_ever(tmp_path, name, text):
    result = torchfix(write(tmp_path, {name: text, "b.py": SET + "torch.qr(a)\n"}))
    assert (result.status, "b.py:3" in result.out, name in result.out) == (1, True, False)


@pytest.mark.parametrize(
    "tail", ["x = " + "a+" * 950 + "a\n", "if a: pass\n" + "elif a: pass\n" * 950]
)
def test_depth_just_under_the_limit_is_fixed(tmp_path, tail):
    assert torchfix(write(tmp_path, {"a.py": SET + tail}), "--fix").status == 0
    assert (tmp_path / "a.py").read_text() == SET_FIXED + tail


@pytest.mark.parametrize(
    ("code", "name", "text", "fixed"),
    [
        ("TOR001", "a.py", SET, SET_FIXED),
        ("TOR001", "a.ipynb", NOTEBOOK, NOTEBOOK.replace("set(", "list(")),
        ("TOR601", "requirements.txt", "torch==2.14.0\n", "torch==2.15.0\n"),
    ],
)
def test_crashing_rule_costs_only_its_own_findings(tmp_path, monkeypatch, code, name, text, fixed):
    broken = {"triggers": (), "check": lambda *_: 1 / 0}
    first = next(rule for rule in all_rules() if rule.code == code)
    use_rules(monkeypatch, [r._replace(**broken) if r is first else r for r in all_rules()])
    checked = torchfix(write(tmp_path, {name: text}))
    assert "Found 1 finding." in checked.out
    for result in (checked, torchfix(tmp_path, "--fix", "--unsafe-fixes")):
        assert result.err.startswith(f"error: {name}: {code} (")
        assert (result.status, result.err.count("ZeroDivisionError")) == (2, 1)
    assert (tmp_path / name).read_text() == fixed


def test_crashing_rule_of_a_user_costs_only_its_own_findings(tmp_path):
    mine = "from torchfix.api import Rule\nrule = Rule('MY1', 'mine', '', (), lambda *_: 1 / 0)\n"
    write(tmp_path, {"a.py": SET, "mine.py": mine})
    result = torchfix(tmp_path, "--fix", "--codemod", "mine.py", "a.py")
    assert "error: a.py: mine.py:2: ZeroDivisionError" in result.err
    assert (result.status, (tmp_path / "a.py").read_text()) == (2, SET_FIXED)


def test_fix_that_would_lose_a_comment_is_refused(tmp_path, monkeypatch):
    def careless(module, _):
        return [Report(call, "m", Fix([Replace(call, "0")])) for call in module.tree.all(ast.Call)]

    rule = all_rules()[0]._replace(triggers=(), check=careless)
    use_rules(monkeypatch, [rule])
    result = torchfix(write(tmp_path, {"a.py": "f(  # Mine.\n)\n"}), "--fix")
    assert "a comment is in the way" in result.out
    assert (tmp_path / "a.py").read_text() == "f(  # Mine.\n)\n"


def test_dead_worker(tmp_path):
    fatal = {3, 4, 41}
    write(tmp_path, {f"{n:02}.py": "die" if n in fatal else SET for n in range(50)})
    targets = Discovery(rule_set(), {}).targets([str(tmp_path)])
    outcomes = list(workers.run_all(check_or_die, targets, jobs=2))
    assert [len(outcome.findings) for outcome in outcomes] == [n not in fatal for n in range(50)]
    assert {n for n, outcome in enumerate(outcomes) if outcome.error} == fatal


def test_dead_worker_during_a_fix_leaves_its_file_and_launcher_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "fix", fix_or_die)
    files = {f"p{n}.py": SET for n in range(20)} | {
        "run.sh": "python fatal.py\n",
        "fatal.py": SWITCH,
    }
    result = torchfix(write(tmp_path, files), "--fix", "-j", "2")
    assert (result.status, "fatal.py: its worker process died" in result.err) == (2, True)
    assert contents(tmp_path) == {
        n: text.replace(SET, SET_FIXED).encode() for n, text in files.items()
    }


def test_workers_do_not_change_the_output(tmp_path):
    write(tmp_path, {f"{n}.py": SET for n in range(40)})
    assert torchfix(tmp_path, "--diff", "-j", "2") == torchfix(tmp_path, "--diff", "-j", "1")


def test_large_data_files_fail_nothing(tmp_path):
    lock = '[[package]]\nname = "torch"\nversion = "2.6.0"\n' + "#" * 6_000_000
    files = {"uv.lock": lock, "data.yaml": "- [3.10, 2.7]\n" * 400_000}
    result = torchfix(write(tmp_path, files))
    assert (result.status, result.err, result.out.count("TOR602")) == (1, "", 1)
