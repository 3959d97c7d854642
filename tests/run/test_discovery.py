import json

import pytest

from harness import SET, git, torchfix, write


def checked(directory, *arguments):
    records = json.loads(torchfix(directory, "--output-format", "json", *arguments).out)
    return [record["filename"] for record in records]


def test_skips_what_git_ignores_unless_it_is_named(tmp_path):
    names = ["a.py", "build/b.py", "pkg/c.py", "pkg/generated.py", "clone/d.py", "clone/e.py"]
    ignores = {".gitignore": "build/", "pkg/.gitignore": "gen*", "clone/.gitignore": "e.py"}
    write(tmp_path, dict.fromkeys(names, SET) | ignores)
    git(tmp_path, "init")
    git(tmp_path / "clone", "init")
    assert checked(tmp_path) == ["a.py", "clone/d.py", "pkg/c.py"]
    assert checked(tmp_path, "build", "pkg/generated.py") == ["build/b.py", "pkg/generated.py"]


@pytest.mark.parametrize("in_git", [True, False])
def test_skips_environments(tmp_path, in_git):
    names = ["a.py", "any/bin/b.py", "conda/c.py", ".tox/d.py", "env/ours.py", "notes.txt"]
    write(tmp_path, dict.fromkeys(names, SET) | {"any/pyvenv.cfg": "", "conda/conda-meta/x": ""})
    if in_git:
        git(tmp_path, "init")
    assert checked(tmp_path) == ["a.py", "env/ours.py"]
    assert checked(tmp_path, "notes.txt", "a.py", "a.py") == ["notes.txt", "a.py"]


def test_deleted_tracked_file_is_passed_over(tmp_path):
    git(write(tmp_path, {"a.py": SET}), "init")
    git(tmp_path, "add", ".")
    (tmp_path / "a.py").unlink()
    assert torchfix(tmp_path).status == 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["a.py", "pkg/b.py"]),
        (["old"], ["old/c.py"]),
        (["old/c.py"], ["old/c.py"]),
        (["old", "old/c.py", "--force-exclude"], []),
        (["--exclude", "b.py,./a.py"], ["old/c.py"]),
    ],
)
def test_exclude(tmp_path, arguments, expected):
    write(tmp_path, dict.fromkeys(["a.py", "pkg/b.py", "old/c.py"], SET))
    write(tmp_path, {"pyproject.toml": '[tool.torchfix]\nexclude = ["old/"]\n'})
    assert checked(tmp_path, *arguments) == expected
