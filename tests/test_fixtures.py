"""What holds for every case under `fixtures/`."""

import json
import operator
import re

import pytest

from harness import (
    CASES,
    FIXTURES,
    comments,
    contents,
    copy_case,
    git,
    lint,
    options_for,
    torchfix,
    use_rules,
    write,
)
from regenerate import transcript
from torchfix.analysis.parsing import check_compiles, parse
from torchfix.analysis.triggers import TRACED
from torchfix.engine.stale import takes_traces
from torchfix_codemods.rules import all_rules

OUTCOMES = ("fix", "unsafe", "report", "leave")

WAYS_OF_SAVING = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "no-final-newline": lambda data: data.removesuffix(b"\n"),
    "latin-1": lambda data: f"# coding: latin-1\n# é\n{data.decode()}".encode("latin-1"),
}


def sides(case):
    return [contents(FIXTURES / side / case) for side in ("before", "after")]


def python_pairs(case):
    before, after = sides(case)
    return [(before[name], after[name]) for name in before if name.endswith(".py")]


# Each test gets only the cases on which it can fail.
WITH_PYTHON = [case for case in CASES if python_pairs(case)]
CHANGED = [case for case in CASES if operator.ne(*sides(case))]


def run(case, directory, *arguments):
    return torchfix(directory, "--unsafe-fixes", *options_for(case), *arguments)


def outcome_of(record):
    return (
        {"safe": "fix", "unsafe": "unsafe"}[record["fix"]["applicability"]]
        if record["fix"]
        else "report"
    )


@pytest.mark.parametrize("case", CASES)
def test_outcome_is_the_one_in_its_name(case, tmp_path):
    """A case, or else each definition in it, is named for its outcome."""
    result = run(case, copy_case(case, tmp_path), "--output-format", "json")
    assert result.status != 2, result.err
    records = json.loads(result.out)
    name = case.split("/")[1]
    expected = [(name, records)]
    if not name.startswith(OUTCOMES):
        definitions = parse((tmp_path / name).read_bytes()).root.body
        expected = [
            (
                node.name,
                [r for r in records if node.lineno <= r["location"]["row"] <= node.end_lineno],
            )
            for node in definitions
            if getattr(node, "name", "").startswith(OUTCOMES)
        ]
    assert expected
    found = {name: {outcome_of(record) for record in own} or {"leave"} for name, own in expected}
    if case.startswith("demo"):  # Its version bumps are unsafe.
        found[name].remove("unsafe")
    assert found == {name: {name.partition("_")[0]} for name, _ in expected}


@pytest.mark.parametrize("case", CASES)
def test_fix_gives_the_after_files_and_the_recorded_messages(case, tmp_path):
    said = transcript(case, copy_case(case, tmp_path))
    assert contents(tmp_path) == contents(FIXTURES / "after" / case)
    assert said == (FIXTURES / "findings" / f"{case.removesuffix('.py')}.txt").read_text("utf-8")


def test_messages_are_short():
    said = b"".join(contents(FIXTURES / "findings").values()).decode()
    texts = re.findall(r"(?m)\d: TOR\d+ (?:\[\*\] )?(.*)", said)
    assert texts
    assert [text for text in texts if len(text) > 200] == []


@pytest.mark.parametrize("case", CASES)
def test_triggers_hide_nothing(case, tmp_path, monkeypatch):
    found = run(case, copy_case(case, tmp_path))
    # The empty pattern is in every file. TOR701 must still see which rules take a trace.
    rules = [rule._replace(triggers=((TRACED, ""),) * takes_traces(rule)) for rule in all_rules()]
    use_rules(monkeypatch, rules)
    assert run(case, tmp_path) == found


@pytest.mark.parametrize("case", CHANGED)
def test_second_run_changes_nothing(case, tmp_path):
    result = run(case, copy_case(case, tmp_path, "after"), "--diff")
    assert result.out == ""
    assert result.status != 2


@pytest.mark.parametrize("case", CHANGED)
def test_applying_the_diff_equals_fixing(case, tmp_path):
    patch = run(case, copy_case(case, tmp_path), "--diff").raw
    assert contents(tmp_path) == contents(FIXTURES / "before" / case)
    git(tmp_path, "apply", stdin=patch)
    assert contents(tmp_path) == contents(FIXTURES / "after" / case)


@pytest.mark.parametrize("case", [case for case in WITH_PYTHON if case in CHANGED])
def test_result_compiles_keeps_comments_and_adds_no_lint(case):
    for before, after in ((parse(old), parse(new)) for old, new in python_pairs(case)):
        check_compiles(after)
        assert comments(before) <= comments(after)
        assert lint(after) <= lint(before)


def assert_saving_changes_nothing_else(case, ways, directory):
    before, after = sides(case)
    for name in [name for name in before if name.endswith(".py")]:
        for save in map(WAYS_OF_SAVING.get, ways):
            before[name], after[name] = save(before[name]), save(after[name])
    run(case, write(directory, before), "--fix")
    assert contents(directory) == after


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize("case", [case for case in WITH_PYTHON if case in CHANGED])
def test_way_of_saving_is_kept_and_changes_nothing_else(case, way, tmp_path):
    assert_saving_changes_nothing_else(case, [way], tmp_path)


@pytest.mark.parametrize("case", [case for case in WITH_PYTHON if case not in CHANGED])
def test_way_of_saving_brings_on_no_fix(case, tmp_path):
    assert_saving_changes_nothing_else(case, ["no-final-newline", "latin-1", "crlf"], tmp_path)
