import pytest

from harness import SET, SET_FIXED, SWITCH, git, torchfix, write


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


def test_launcher_above_the_directory_moves_every_path_to_the_root(tmp_path):
    git(write(tmp_path, {"sub/a.py": SWITCH, "run.sh": "python sub/a.py\n"}), "init")
    result = torchfix(tmp_path / "sub", "--diff")
    assert f"start at {tmp_path}" in result.err
    git(tmp_path, "apply", stdin=result.raw)
    assert torchfix(tmp_path).status == 0
    assert (tmp_path / "run.sh").read_text().startswith("TORCH_DIST_USE_NCCL2=0 ")


def test_file_elsewhere_is_named_from_its_project(tmp_path):
    write(tmp_path, {"here/x.txt": "", "there/setup.py": "", "there/pkg/a.py": SET})
    assert torchfix(tmp_path / "here", "--diff", "../there/pkg").out.startswith("--- a/pkg/a.py\n")
