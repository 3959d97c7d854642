"""`--add-noqa`, `--changed` and the settings that narrow a check."""

import pytest

from harness import LOAD, SET, git, torchfix, write

BOTH = "torch.optim.SGD(set(torch.load(p).parameters()))"


def files_in(result):
    return sorted({line.partition(":")[0] for line in result.out.splitlines() if ": TOR" in line})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = torch.load(p)", "x = torch.load(p)  # noqa: TOR501"),
        (BOTH, f"{BOTH}  # noqa: TOR501, TOR504"),
        ("torch.load(p)  # type: ignore", "torch.load(p)  # type: ignore  # noqa: TOR501"),
        ("torch.load(p)  # noqa: E501 why", "torch.load(p)  # noqa: E501, TOR501 why"),
        ("torch.load('# noqa: E1')", "torch.load('# noqa: E1')  # noqa: TOR501"),
        ("torch.load(  # é\n    p)", "torch.load(  # é  # noqa: TOR501\n    p)"),
        ("x = torch.load(p) + \\\n    1", "x = torch.load(p) + \\\n    1  # noqa: TOR501"),
        ('torch.load("""a\nb""")', 'torch.load("""a\nb""")  # noqa: TOR501'),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_add_noqa(tmp_path, before, after, newline):
    def saved(line):
        return f"import torch\n{line}\n".replace("\n", newline).encode()

    result = torchfix(write(tmp_path, {"a.py": saved(before)}), "--add-noqa")
    assert (result.status, (tmp_path / "a.py").read_bytes()) == (0, saved(after))
    assert "Suppressed" in result.out
    assert torchfix(tmp_path).status == torchfix(tmp_path, "--add-noqa").status == 0
    assert (tmp_path / "a.py").read_bytes() == saved(after)


@pytest.mark.parametrize(
    ("files", "is_noted"),
    [
        ({}, False),
        ({"ruff.toml": "fix = true"}, True),
        ({"ruff.toml": 'lint.external = ["TOR"]'}, False),
    ],
)
def test_only_a_project_whose_ruff_would_delete_the_codes_is_told(tmp_path, files, is_noted):
    source = "import torch\ntorch.symeig(a)\n"
    result = torchfix(write(tmp_path, {"a.py": source, **files}), "--add-noqa")
    assert ("lint.external" in result.err) == is_noted


def test_add_noqa_never_changes_a_string(tmp_path):
    source = 'import torch\ntorch.load("""a\nb""" "c")\n'
    result = torchfix(write(tmp_path, {"a.py": source}), "--add-noqa")
    assert (result.status, (tmp_path / "a.py").read_text()) == (2, source)


@pytest.fixture
def repository(tmp_path):
    git(write(tmp_path, {f"src/{name}.py": SET for name in "abcde"}), "init", "-b", "main")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "old")
    return tmp_path


def test_changed(repository):
    git(repository, "switch", "-c", "topic")
    git(write(repository, {"src/a.py": f"{SET}# topic\n"}), "commit", "-am", "topic")
    git(repository, "switch", "main")
    git(write(repository, {"src/e.py": f"{SET}# main\n"}), "commit", "-am", "main")
    git(repository, "switch", "topic")
    assert torchfix(repository, "--changed")[::2] == (0, "")

    git(repository, "mv", "src/b.py", "src/moved é.py")
    (write(repository, {"src/c.py": LOAD, "new.py": SET}) / "src/d.py").unlink()
    uncommitted = ["new.py", "src/c.py", "src/moved é.py"]
    assert files_in(torchfix(repository, "--changed")) == uncommitted
    assert files_in(torchfix(repository, "--changed", "main")) == sorted([*uncommitted, "src/a.py"])
    assert files_in(torchfix(repository / "src", "a.py", "c.py", "--changed")) == ["c.py"]


@pytest.mark.parametrize(
    ("ref", "cause"),
    [("nope", "no commit 'nope'"), ("src", "put paths before")],
)
def test_changed_with_a_bad_ref(repository, ref, cause):
    result = torchfix(repository, f"--changed={ref}")
    assert (result.status, cause in result.err) == (2, True)


def test_changed_outside_git(tmp_path):
    result = torchfix(write(tmp_path, {"a.py": SET}), "--changed")
    assert (result.status, "not in a git repository" in result.err) == (2, True)


def test_per_file_ignores(tmp_path):
    table = '[tool.torchfix.per-file-ignores]\n"tests/" = ["TOR504"]\n"/a.py" = ["TOR501"]\n'
    files = {"a.py": SET, "tests/a.py": SET, "tests/b.py": LOAD, "pyproject.toml": table}
    write(tmp_path / "sub", files)
    assert files_in(torchfix(tmp_path)) == ["sub/a.py", "sub/tests/b.py"]
    assert files_in(torchfix(tmp_path, "sub/tests/a.py")) == []
    given = torchfix(tmp_path, "--per-file-ignores", "b.py:TOR5,sub/a.py:ALL")
    assert files_in(given) == ["sub/tests/a.py"]


def test_extend_select_adds_to_the_configuration(tmp_path):
    table = '[tool.torchfix]\nselect = ["TOR504"]\n'
    write(tmp_path, {"a.py": SET, "b.py": LOAD, "pyproject.toml": table})
    assert files_in(torchfix(tmp_path)) == ["a.py"]
    assert files_in(torchfix(tmp_path, "--extend-select", "TOR501")) == ["a.py", "b.py"]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_add_noqa_in_a_project_file(tmp_path, ending):
    script = "pip install \\\n  torch==2.1 \\\n  numpy"
    assert torchfix(write(tmp_path, {"a.sh": script + ending}), "--add-noqa").status == 0
    assert (tmp_path / "a.sh").read_text() == f"{script}\n# torchfix: noqa: TOR602\n"
    assert torchfix(tmp_path).status == 0
