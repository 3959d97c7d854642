"""Seeded: a failure names its seed, and `generate(seed)` gives the program."""

import ast
import os
import re
from collections import Counter

import pytest

import harness
from generated_programs import generate
from harness import comments, contents, git, lint, use_rules, write
from torchfix.analysis.parsing import check_compiles, parse
from torchfix_codemods.rules import all_rules

SEEDS = range(int(os.environ.get("TORCHFIX_SEEDS", "250")))
# The other fixes need a whole script or a project file, or change the strings that are compared.
EXERCISED = """TOR001 TOR002 TOR003 TOR004 TOR101 TOR102 TOR103 TOR104 TOR105 TOR110 TOR111
    TOR201 TOR203 TOR501 TOR502 TOR503 TOR504 TOR505 TOR510 TOR511 TOR517 TOR518
    TOR521 TOR522 TOR523 TOR530 TOR532 TOR550 TOR552 TOR553 TOR554 TOR555 TOR556
    TOR557 TOR558 TOR559 TOR560 TOR563 TOR564 TOR569"""
REPLACED_STRINGS = {"TORCH_DIST_USE_NCCL2", "0", "nccl-legacy", "2.2", "verbose"}


def strings(parsed):
    nodes = ast.walk(parsed.root)
    return Counter(
        n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)
    )


def torchfix(directory, seed, *arguments):
    """Odd seeds run with the defaults, and even ones with everything."""
    everything = ["--select=ALL", "--unsafe-fixes", "--target=2.16", "--wrap-loads=always"]
    return harness.torchfix(directory, *arguments, *[] if seed % 2 else everything)


def test_the_programs_exercise_the_rules_with_a_fix(tmp_path):
    fixable = set()
    for parity in (0, 1):
        programs = {f"p{seed}.py": generate(seed) for seed in range(parity, 250, 2)}
        found = torchfix(write(tmp_path / str(parity), programs), parity, "-j", "1")
        fixable.update(re.findall(r"(TOR\d+) \[\*\]", found.out))
    assert fixable >= set(EXERCISED.split())


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program(seed, tmp_path, monkeypatch):
    source = generate(seed)
    fixed, patched = (write(tmp_path / name, {"a.py": source}) for name in ("fixed", "patched"))

    found = torchfix(fixed, seed)

    with monkeypatch.context() as without_triggers:
        rules = [rule._replace(triggers=()) for rule in all_rules()]
        use_rules(without_triggers, rules)
        assert torchfix(fixed, seed) == found

    result = torchfix(fixed, seed, "--fix")
    assert result.status != 2, result.err
    assert "[*]" not in result.out
    assert torchfix(fixed, seed, "--diff").out == ""
    if patch := torchfix(patched, seed, "--diff").raw:
        git(patched, "apply", stdin=patch)
    assert contents(patched) == contents(fixed)

    new = (fixed / "a.py").read_bytes()
    before, after = parse(source), parse(new)
    check_compiles(after)
    assert comments(before) <= comments(after)
    assert set(strings(before) - strings(after)) <= REPLACED_STRINGS
    assert lint(after) <= lint(before)
    assert set(re.findall(rb"\r?\n", new)) == set(re.findall(rb"\r?\n", source))
    assert (new[:3] == b"\xef\xbb\xbf", new[-1:] == b"\n") == (
        source[:3] == b"\xef\xbb\xbf",
        source[-1:] == b"\n",
    )
