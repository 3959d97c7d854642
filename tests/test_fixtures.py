"""What holds for every case under `fixtures/`."""

import json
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

pytestmark = pytest.mark.parametrize("case", CASES)


def run(case, directory, *arguments):
    return torchfix(directory, "--unsafe-fixes", *options_for(case), *arguments)


def outcome_of(record):
    return (
        {"safe": "fix", "unsafe": "unsafe"}[record["fix"]["applicability"]]
        if record["fix"]
        else "report"
    )


def python_pairs(case):
    before, after = (contents(FIXTURES / side / case) for side in ("before", "after"))
    return [(before[name], after[name]) for name in before if name.endswith(".py")]


def test_outcome_is_the_one_in_its_name(case, tmp_path):
    """A case, or else each definition in it, is named for its outcome."""
    records = json.loads(run(case, copy_case(case, tmp_path), "--output-format", "json").out)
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


def test_fix_gives_the_after_files_and_the_recorded_messages(case, tmp_path):
    said = transcript(case, copy_case(case, tmp_path))
    assert contents(tmp_path) == contents(FIXTURES / "after" / case)
    assert said == (FIXTURES / "findings" / f"{case.removesuffix('.py')}.txt").read_text("utf-8")


def test_messages_are_short(case):
    said = (FIXTURES / "findings" / f"{case.removesuffix('.py')}.txt").read_text("utf-8")
    texts = re.findall(r"(?m)\d: TOR\d+ (?:\[\*\] )?(.*)", said)
    assert [text for text in texts if len(text) > 200] == []


def test_triggers_hide_nothing(case, tmp_path, monkeypatch):
    found = run(case, copy_case(case, tmp_path))
    # The empty pattern is in every file. TOR701 must still see which rules take a trace.
    rules = [rule._replace(triggers=((TRACED, ""),) * takes_traces(rule)) for rule in all_rules()]
    use_rules(monkeypatch, rules)
    assert run(case, tmp_path) == found


def test_second_run_changes_nothing(case, tmp_path):
    result = run(case, copy_case(case, tmp_path, "after"), "--diff")
    assert result.out == ""
    assert result.status != 2


def test_applying_the_diff_equals_fixing(case, tmp_path):
    patch = run(case, copy_case(case, tmp_path), "--diff").raw
    assert contents(tmp_path) == contents(FIXTURES / "before" / case)
    if patch:
        git(tmp_path, "apply", stdin=patch)
    assert contents(tmp_path) == contents(FIXTURES / "after" / case)


def test_result_compiles_keeps_comments_and_adds_no_lint(case):
    for before, after in ((parse(old), parse(new)) for old, new in python_pairs(case)):
        check_compiles(after)
        assert comments(before) <= comments(after)
        assert lint(after) <= lint(before)


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda data: data.replace(b"\n", b"\r"), id="cr"),
        pytest.param(lambda data: b"\xef\xbb\xbf" + data, id="bom"),
        pytest.param(lambda data: data.removesuffix(b"\n"), id="no-final-newline"),
        pytest.param(
            lambda data: (
                "# coding: latin-1\n# é\n".encode("latin-1") + data.decode().encode("latin-1")
            ),
            id="latin-1",
        ),
    ],
)
def test_way_of_saving_is_kept_and_changes_nothing_else(case, save, tmp_path):
    own = {name for name in contents(FIXTURES / "before" / case) if name.endswith(".py")}
    before, after = (
        {name: save(data) if name in own else data for name, data in files.items()}
        for files in (contents(FIXTURES / side / case) for side in ("before", "after"))
    )
    run(case, write(tmp_path, before), "--fix")
    assert contents(tmp_path) == after
