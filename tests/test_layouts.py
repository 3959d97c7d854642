"""No layout hides a finding or makes one, and neither does a pre-filter."""

import ast
import json
import os
from collections import Counter

import pytest

from harness import CASES, FIXTURES, contents, copy_case, options_for, torchfix, use_rules, write
from layouts import reformatted
from torchfix.analysis.triggers import TRACED
from torchfix.engine.stale import takes_traces
from torchfix_codemods.rules import all_rules

SEEDS = range(int(os.environ.get("TORCHFIX_LAYOUTS", "1")))


def programs(directory):
    """Without those in which a comment or a trace is about a line."""
    files = contents(directory)
    if any("trace" in name and not name.endswith(".py") for name in files):
        return {}
    return {
        name: source.decode()
        for name, source in files.items()
        if name.endswith(".py") and b"noqa" not in source and parses(source)
    }


def parses(source):
    try:
        return ast.parse(source)
    except SyntaxError:  # It is written for another Python.
        return None


# TOR601 to TOR605 read a Python file as they read any other text: line by line.
WITH_PYTHON = [
    case for case in CASES if not case.startswith("TOR6") and programs(FIXTURES / "before" / case)
]


def findings(case, directory):
    """Each by its file, its code and the number of its statement."""
    result = torchfix(directory, *options_for(case), "--output-format", "json")
    assert result.status != 2, result.err
    starts = {
        name: [
            (n.lineno, n.col_offset) for n in ast.walk(ast.parse(text)) if isinstance(n, ast.stmt)
        ]
        for name, text in programs(directory).items()
    }
    found = Counter()
    for record in json.loads(result.out):
        name = (directory / record["filename"]).relative_to(directory).as_posix()
        place = (record["location"]["row"], record["location"]["column"])
        found[name, record["code"], sum(start < place for start in starts.get(name, ()))] += 1
    return found


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", WITH_PYTHON)
def test_another_layout_has_the_same_findings(case, seed, tmp_path, monkeypatch):
    texts = programs(copy_case(case, tmp_path))
    expected = findings(case, tmp_path)
    write(tmp_path, {name: reformatted(text, f"{case}{seed}") for name, text in texts.items()})
    assert findings(case, tmp_path) == expected

    rules = [rule._replace(triggers=((TRACED, ""),) * takes_traces(rule)) for rule in all_rules()]
    use_rules(monkeypatch, rules)
    assert findings(case, tmp_path) == expected
