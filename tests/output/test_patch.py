import pytest

from harness import SET, SET_FIXED, git, torchfix, write


@pytest.mark.parametrize("name", ["a b.py", "é.py", "tab\there.py", 'q"uote.py', "new\nline.py"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: text.replace("\n\n", "\n\f\n# \u2028\n"),
    ],
)
def test_git_applies_it_from_a_subdirectory(tmp_path, name, save):
    git(tmp_path, "init")
    inner = write(tmp_path / "sub", {name: save(SET)})
    git(inner, "apply", stdin=torchfix(inner, "--diff").raw)
    assert (inner / name).read_bytes() == save(SET_FIXED).encode()


def test_file_elsewhere_is_named_from_its_project(tmp_path):
    write(tmp_path, {"here/x.txt": "", "there/setup.py": "", "there/pkg/a.py": SET})
    assert torchfix(tmp_path / "here", "--diff", "../there/pkg").out.startswith("--- a/pkg/a.py\n")
