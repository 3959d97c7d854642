import re

import pytest

from harness import LOAD, SET, torchfix, write


def codes(directory, *arguments):
    return re.findall(r"(?m)^(\S+):\d+:\d+: (TOR\d+)", torchfix(directory, *arguments).out)


@pytest.mark.parametrize(
    ("table", "arguments", "expected"),
    [
        ("", [], "14"),
        ("", ["--select", "TOR504"], "4"),
        ("", ["--select", "TOR5", "--ignore", "optimizer-set"], "1"),
        ("", ["--select", "TOR501,TOR504", "--ignore", "TOR5"], "14"),
        ("", ["--select", "TOR501", "--ignore", "TOR501"], ""),
        ('select = ["TOR501"]', [], "1"),
        ('ignore = ["TOR501"]', ["--ignore", "TOR504"], ""),
        ('ignore = ["TOR501"]', ["--select", "TOR5"], "14"),
        ('nested-tensors = "never"', [], "4"),
        ('nested-tensors = "never"', ["--wrap-loads", "always"], "14"),
    ],
)
def test_selection(tmp_path, table, arguments, expected):
    write(tmp_path, {"a.py": LOAD + SET, "pyproject.toml": f"[tool.torchfix]\n{table}\n"})
    assert "".join(code[-1] for _, code in codes(tmp_path, *arguments)) == expected


def test_nearest_table_applies_without_merging(tmp_path):
    files = {
        "pyproject.toml": '\ufeff[tool.torchfix]\r\nignore = ["TOR501"]\r\n',
        "own/pyproject.toml": '[tool.torchfix]\nignore = ["TOR504"]\n',
        "other/pyproject.toml": "{{ not even TOML }}",
    }
    write(tmp_path, files | {"own/a.py": LOAD + SET, "other/a.py": LOAD + SET})
    assert codes(tmp_path) == [("other/a.py", "TOR504"), ("own/a.py", "TOR501")]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("selekt = []", "tool.torchfix.selekt is not a setting"),
        ('select = "TOR501"', "must be a list of strings"),
        ('select = ["X"]', "unknown rule 'X'"),
        ("min-torch = 2.10", "a version in quotes"),
        ("line-length = true", "a positive whole number"),
        ("nested-tensors = []", "must be one of default, always, auto, never"),
        ("select = [", "not valid TOML"),
        ('per-file-ignores = {"!a.py" = ["ALL"]}', "cannot start with `!`"),
        ("aliases = {mylib.load = 'torch.load'}", "quoted dotted names"),
    ],
)
def test_bad_table_gets_one_line(tmp_path, table, complaint):
    write(tmp_path, {"a.py": SET, "pyproject.toml": f"[tool.torchfix]\n{table}\n"})
    result = torchfix(tmp_path, "--fix")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "pyproject.toml" in result.err
    assert complaint in result.err
    assert (tmp_path / "a.py").read_text() == SET
