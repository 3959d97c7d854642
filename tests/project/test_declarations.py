import pytest

from harness import torchfix, write
from torchfix.project.declarations import oldest_declaration

INIT = 'import torch\ntorch.cuda.set_device(0)\ntorch.distributed.init_process_group("nccl")\n'


@pytest.mark.parametrize(
    ("name", "text", "line", "oldest"),
    [
        ("requirements.txt", "torchvision>=0.1\ntorch >=2.1.0, <2.10  # why\n", 2, (2, 1, 0)),
        (
            "requirements.txt",
            "\ufefftorch==1.12.1+cu113 \\\r\n  --hash=sha256:0\r\n",
            1,
            (1, 12, 1),
        ),
        ("requirements/base.txt", 'torch[opt]~=2.4; sys_platform == "linux"\n', 1, (2, 4, 0)),
        ("requirements.txt", "a\r\ntorch==2.1.2\r\n".encode("utf-16"), 2, (2, 1, 2)),
        ("pyproject.toml", '[project]\ndependencies = [\n"torch>=2.10",\n]\n', 3, (2, 10, 0)),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^2.2"\n', 2, (2, 2, 0)),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\ntorch = {version = "2.3.1"}\n',
            2,
            (2, 3, 1),
        ),
        ("setup.py", 'setup(\ninstall_requires=["torch>=2.0.0"])\n', 2, (2, 0, 0)),
        ("setup.cfg", "[options]\ninstall_requires =\n  torch>=1.9\n", 3, (1, 9, 0)),
        ("environment.yml", "dependencies:\n  - pytorch::pytorch=1.13.1=py3\n", 2, (1, 13, 1)),
    ],
)
def test_forms(tmp_path, name, text, line, oldest):
    found = oldest_declaration(write(tmp_path, {name: text}), tmp_path, "torch")
    assert (found.place, found.oldest) == (f"{name}:{line}", oldest)


@pytest.mark.parametrize(
    "text", ["torch\n", "torch<3\n", "# torch>=1.0\n", "gpytorch>=1.0\n", "torch>={{v}}\n"]
)
def test_no_version_declared(tmp_path, text):
    assert (
        oldest_declaration(write(tmp_path, {"requirements.txt": text}), tmp_path, "torch") is None
    )


def test_the_nearest_floor_is_binding(tmp_path):
    files = {"requirements.txt": "torch>=2.1\n", "new/requirements.txt": "torch>=2.7\n"}
    write(tmp_path, files | dict.fromkeys(["a.py", "new/c.py"], INIT))
    assert "raise the floor in requirements.txt:1" in torchfix(tmp_path, "--fix").out
    assert (tmp_path / "a.py").read_text() == INIT
    assert "device_id" in (tmp_path / "new/c.py").read_text()
    torchfix(tmp_path, "--fix", "--unsafe-fixes")
    assert "device_id" in (tmp_path / "a.py").read_text()


def test_a_far_cap_does_not_move_the_target(tmp_path):
    script = "import torch\n\ntorch.jit.script(f)\n"  # Gone in 2.16.
    write(tmp_path, {"requirements.txt": "torch<3\n", "a.py": script})
    assert torchfix(tmp_path, "--fail-on", "breaks").status == 0
    assert torchfix(tmp_path, "--fail-on", "breaks", "--target", "2.16").status == 1


@pytest.mark.parametrize(("minimum", "fixed"), [("2.2", False), ("2.3", True), ("2.10", True)])
def test_min_torch_withholds(tmp_path, minimum, fixed):
    write(tmp_path, {"requirements.txt": "torch>=1.0\n", "a.py": INIT})
    result = torchfix(tmp_path, "--fix", "--min-torch", minimum)
    assert ("device_id" in (tmp_path / "a.py").read_text()) == fixed
    assert ("the fix needs torch 2.3" in result.out) != fixed
    assert "floor" not in result.out
