"""A fix is unsafe while its file may run on a release that lacks what it writes."""

import json

import pytest

from harness import contents, torchfix, write

SCALER = "import torch\n\nscaler = torch.cuda.amp.GradScaler()\n"  # Its fix needs 2.3.
CI = ".github/workflows/ci.yml"
JOB = "jobs:\n  a:\n    steps:\n      - run: {}\n"
MATRIX = """jobs:
  a:
    strategy:
      matrix:
        torch: [2.15.0, 2.1.2]
    steps:
      - run: pip install torch==${{ matrix.torch }}
"""
LOCK = '[[package]]\nname = "torch"\nversion = "{}"\n'


def fixes(directory, files, *arguments):
    options = ("--select", "TOR1,TOR6", "--output-format", "json", *arguments)
    records = json.loads(torchfix(write(directory, files), *options).out)
    return {r["filename"]: r for r in records if r["code"].startswith("TOR1")}


def safety(record):
    return record["fix"]["applicability"]


@pytest.mark.parametrize(
    ("files", "pin"),
    [
        ({"Dockerfile": "FROM pytorch/pytorch:2.1.2-cuda12.1\n"}, "the image in Dockerfile:1"),
        ({"docker/Dockerfile": "FROM nvcr.io/nvidia/pytorch:23.10-py3\n"}, "docker/Dockerfile:1"),
        ({"requirements.txt": "a\ntorch==2.1.2\n"}, "the pin in requirements.txt:2"),
        ({"requirements/min.txt": "torch>=2,<2.3\n"}, "requirements/min.txt:1"),
        ({"requirements.txt": "torchvision==0.16.2\n"}, "the pin in requirements.txt:1"),
        ({"tests/requirements.txt": "torch==2.2.*", "tests/b.py": ""}, "tests/requirements.txt"),
        ({CI: JOB.format("pip install torch==2.1.2")}, f"{CI}:4"),
        ({CI: MATRIX}, f"{CI}:5"),
        ({CI: MATRIX.replace("pip install torch==", "python adjust.py ")}, f"the pin in {CI}:5"),
        ({"job.slurm": "module load pytorch/2.1\n"}, "the pin in job.slurm:1"),
        ({CI: JOB.format("pip install -qr gpu.txt"), "gpu.txt": "torch==2.1"}, "in gpu.txt:1"),
        ({"Dockerfile": "FROM python:3.7\nRUN pip install torch\n"}, "the Python in Docker"),
        ({"environment.yml": "dependencies:\n  - pytorch=2.1\n"}, "environment.yml:2"),
        ({"uv.lock": LOCK.format("2.2.2") + LOCK.format("2.15.0")}, "the lock in uv.lock:3"),
        ({"Pipfile": '[packages]\ntorch = "==2.1.0"\n'}, "Pipfile:2"),
        ({"requirements.txt": "torch>=2.0\n"}, "the floor in requirements.txt:1"),
        ({"requirements.txt": "torch>=2.0\n", "uv.lock": LOCK.format("2.15.0")}, "the floor in"),
        ({"requirements.txt": "torchvision>=0.15\n"}, "the floor in requirements.txt:1"),
        ({"requirements.txt": "torch<2.3\n"}, "the cap in requirements.txt:1"),
        ({"Pipfile": '[packages]\ntorch = ">=2.0"\n'}, "the floor in Pipfile:2"),
        ({"requirements": "numpy\ntorch==2.0.1\n"}, "the pin in requirements:2"),
        ({"requirements": "torch>=2.0\n"}, "the floor in requirements:1"),
        ({"pixi.toml": '[pypi-dependencies]\ntorch = "==2.0.1"\n'}, "the pin in pixi.toml:2"),
        ({"pixi.toml": '[dependencies]\npytorch = "2.0.*"\n'}, "the pin in pixi.toml:2"),
        ({"pyproject.toml": '[tool.pixi.dependencies]\npytorch = ">=2"\n'}, "pyproject.toml:2"),
        (
            {"pixi.lock": "- conda: https://a.invalid/pytorch-2.0.1-cpu.conda"},
            "lock in pixi.lock:1",
        ),
        ({"pylock.toml": LOCK.format("2.0.1").replace("ge]", "ges]")}, "the lock in pylock.toml:3"),
        ({"noxfile.py": 'session.install("torch==2.0.1")\n'}, "the pin in noxfile.py:1"),
        ({"job.def": "Bootstrap: docker\nFrom: pytorch/pytorch:2.0.1\n"}, "the image in job.def:2"),
        ({"k8s/a.yaml": "repository: pytorch/pytorch\ntag: 2.0.1-cuda11.7\n"}, "k8s/a.yaml:2"),
        ({"pyproject.toml": '[tool.torchfix]\nfrom = "2.0"\n'}, "raise `from`"),
    ],
)
def test_pin_makes_the_fix_unsafe_and_is_named(tmp_path, files, pin):
    write(tmp_path, files | {"src/a.py": SCALER})
    for paths in ((), ("src/a.py",)):  # A hook agrees with a whole run.
        (record,) = fixes(tmp_path, {".git/HEAD": ""}, *paths).values()
        assert safety(record) == "unsafe"
        assert pin in json.dumps(record)
    torchfix(tmp_path, "--fix")
    assert (tmp_path / "src/a.py").read_text() == SCALER


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"requirements.txt": "torch>=2.3\ntorchvision>=0.9\n"},
        {"requirements.txt": "torch>=2.3\n", CI: JOB.format("pip install 'torch>=1.8'")},
        {"requirements.txt": "torch>=1.8\n", "src/requirements.txt": "torch>=2.3\n"},
        {"logs/run.cfg": "torch==2.0.1\n", "notes.md": "pip install torch==2.0.1\n"},
        {"requirements.txt": "torch==2.3.*\n"},
        {"requirements.txt": "torch<=2.3\n"},
        {"configs/model.yaml": "torch_version: 1.9.0\n"},
        {"Dockerfile": "FROM nvcr.io/nvidia/pytorch:24.05-py3\n"},
        {"Dockerfile": "FROM pytorch/pytorch:2.1.2\nRUN pip install torch==2.4.0\n"},
        {"old/requirements.txt": "torch==2.1\n", "old/b.py": ""},
        {"old/Dockerfile": "FROM pytorch/pytorch:2.1.2\n", "old/b.py": ""},
        {"old/a.txt": "torch==2.1", "old/b.py": "", CI: JOB.format("pip install -r old/a.txt")},
        {"requirements.txt": "torch==2.1\n", "src/requirements.txt": "torch>=2.4\n"},
    ],
)
def test_pin_that_admits_the_release_or_does_not_reach_the_file(tmp_path, files):
    (record,) = fixes(tmp_path, files | {"src/a.py": SCALER}).values()
    assert safety(record) == "safe"


def test_pin_reaches_what_is_installed_with_it(tmp_path):
    files = {
        CI: JOB.format("pip install ./lib -r docs/requirements.txt"),
        "docs/requirements.txt": "torch==2.1\n",
        "lib/pyproject.toml": '[project]\ndependencies = ["torch"]\n',
    }
    found = fixes(tmp_path, files | dict.fromkeys(["docs/a.py", "lib/a.py", "b/a.py"], SCALER))
    assert [safety(found[name]) for name in sorted(found)] == ["safe", "unsafe", "unsafe"]


def test_script_and_notebook_have_pins_of_their_own(tmp_path):
    cells = ['!pip install "torch==2.1.0"\n', SCALER]
    files = {
        "a.py": f'# /// script\n# dependencies = ["torch==2.1.0"]\n# ///\n{SCALER}',
        "b.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": cells}]}),
        "c.py": SCALER,
    }
    found = fixes(tmp_path, files)
    assert [safety(found[name]) for name in sorted(found)] == ["unsafe", "unsafe", "safe"]


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ({}, (), "safe"),
        ({}, ("--ignore", "TOR602"), "unsafe"),
        ({}, ("--exclude", "*.txt"), "unsafe"),
        ({"Dockerfile": "FROM pytorch/pytorch:2.1.2\n"}, (), "unsafe"),
        ({"requirements.txt": "torch==2.1.2\nxformers==0.0.23\n"}, (), "unsafe"),
        ({"requirements.txt": "torch==2.1.2  # noqa: TOR602\n"}, (), "unsafe"),
        ({"requirements.txt": "torch~=2.1.0\n"}, (), "safe"),
        ({"requirements.txt": "torch<2.2\n"}, (), "safe"),
        ({"requirements.txt": "torch>=2.1,<2.2\n"}, (), "unsafe"),  # Its floor stays.
        ({"setup.py": 'setup(install_requires=["torch>=2.2"])\n'}, (), "unsafe"),
    ],
)
def test_raising_the_pin_in_the_same_run_makes_it_safe(tmp_path, files, arguments, expected):
    files = {"a.py": SCALER, "requirements.txt": "torch==2.1.2\n"} | files
    (record,) = fixes(tmp_path, files, "--unsafe-fixes", *arguments).values()
    assert safety(record) == expected


def test_a_held_fix_says_what_to_raise(tmp_path):
    out = torchfix(write(tmp_path, {"a.py": SCALER, "requirements.txt": "torch>=2.0\n"})).out
    held = "it needs torch 2.3, so raise the floor in requirements.txt:1 with it"
    assert out.splitlines()[0].endswith(f". Fix held back: {held}.")
    torchfix(tmp_path, "--fix", "--unsafe-fixes")
    assert "torch.amp.GradScaler" in (tmp_path / "a.py").read_text()


@pytest.mark.parametrize(
    ("requirement", "path", "is_fixed"),
    [
        ("torch==2.1.2", ".", True),
        ("torch>=2.1", ".", False),
        ("torch>=2.1,<2.3", ".", False),
        ("torch==2.1.2", "src", False),  # The pin lies outside, and stays.
    ],
)
def test_upgrade_makes_a_fix_only_with_the_raise_that_it_needs(
    tmp_path, requirement, path, is_fixed
):
    write(tmp_path, {"src/a.py": SCALER, "requirements.txt": requirement, ".git/HEAD": ""})
    preview = torchfix(tmp_path, "upgrade", "--diff", path).out
    torchfix(tmp_path, "upgrade", "--allow-dirty", path)
    after = contents(tmp_path)
    assert (after["src/a.py"] != SCALER.encode(), "a.py" in preview) == (is_fixed, is_fixed)
    torchfix(tmp_path, "upgrade", "--allow-dirty", path)
    assert contents(tmp_path) == after


def test_requirements_are_found_among_a_data_set(tmp_path):
    files = {f"data/{number}": "a" for number in range(300)}
    (record,) = fixes(tmp_path, files | {"requirements": "torch==2.0.1", "a.py": SCALER}).values()
    assert safety(record) == "unsafe"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": "```\nconda install pytorch=1.6.0 -c pytorch\n```\n"}, "unsafe"),
        ({"INSTALL.md": "Run `pip install torch==1.8.0+cu111` first.\n"}, "unsafe"),
        ({"README.md": "pip install \\\n  torch==2.1.2\n"}, "unsafe"),
        ({"readme.md": "Tested on Ubuntu with torch 1.10 and CUDA 11.3.\n"}, "unsafe"),
        ({"README.md": "- **PyTorch**\xa0>= 1.7\n"}, "unsafe"),
        ({"README.md": "| PyTorch 2.2.2 |\n", "a.sh": "pip install torch==2.6.0\n"}, "unsafe"),
        ({"README.md": "PyTorch 2.5.1, with lion-pytorch 0.1 and a PyTorch 1.3B model.\n"}, "safe"),
        ({"README.md": "PyTorch 1.6\n", "uv.lock": LOCK.format("2.6.0")}, "safe"),
        ({"README.md": "pip install torch==1.8.0\n", "requirements.txt": "torch>=2.4\n"}, "safe"),
    ],
)
def test_a_guide_counts_where_the_packaging_names_no_torch(tmp_path, files, expected):
    assert safety(fixes(tmp_path, files | {"src/a.py": SCALER})["src/a.py"]) == expected
    upgraded = torchfix(tmp_path, "upgrade", "--diff")
    is_installed = expected == "unsafe" and "install" in next(iter(files.values()))
    assert (upgraded.status == 2, "torch.amp" in upgraded.out) == (False, not is_installed)


def test_python_3_6_gets_no_torch_after_1_10(tmp_path):
    files = {"Dockerfile": "FROM python:3.6\nRUN pip install torch\n"}
    files["a.py"] = "import torchvision\n\ntorchvision.models.resnet50(pretrained=True)\n"
    assert "raise the Python in Dockerfile:1" in torchfix(write(tmp_path, files), "a.py").out
