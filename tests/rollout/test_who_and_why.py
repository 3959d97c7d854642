"""Owners, the starting release, and what holds a sub-project back."""

import json

import pytest

from harness import LOAD, SET, git, torchfix, write
from rollouts import READER, WRITER

LOCK = '[[package]]\nname = "torch"\nversion = "2.9.1"\n'


def sub_projects(directory, files, *options):
    result = torchfix(write(directory, files), "plan", "--output-format=json", *options)
    return {own["path"]: own for own in json.loads(result.out)["sub_projects"]}


def test_each_step_has_the_owners_of_its_work(tmp_path):
    files = {".github/CODEOWNERS": "/a/ @ML\n*.txt @infra\n/a/io/ @data\n", "top.py": SET}
    files |= {"a/requirements.txt": "torch==2.1.0\n", "a/x.py": LOAD, "a/y.py": "", "a/z.py": ""}
    plan = sub_projects(tmp_path, files | {"a/io/x.py": LOAD * 2})
    assert plan["a"]["owners"] == ["@ml"]
    owners = [step["owners"] for step in plan["a"]["steps"][:4]]
    assert owners == [["@ml"], ["@infra"], ["@ml"], ["@data", "@ml"]]
    page = torchfix(tmp_path, "plan").out
    assert "4. Checkpoints: to do\n   For `@data`, `@ml`.\n" in page
    assert "7. Error handling and the rest: to do\n   For nobody.\n" in page
    assert "| `@ml` |\n" in torchfix(tmp_path, "plan", "--output-format=markdown").out


def test_codeowners_is_the_repositorys_in_either_dialect(tmp_path):
    git(write(tmp_path, {"CODEOWNERS": "b/x.py @o\n", "a/b/x.py": SET}), "init")
    assert sub_projects(tmp_path / "a", {})["."]["owners"] == []
    assert sub_projects(tmp_path / "a", {}, "--dialect=gitlab")["."]["owners"] == ["@o"]


@pytest.mark.parametrize(
    ("files", "start", "reason"),
    [
        ({}, None, "nothing that is known to install it names one"),
        ({"a/requirements.txt": "torch>=2.2\n"}, "2.2", "the oldest that `a/requirements.txt:1`"),
        ({"a/uv.lock": LOCK}, "2.9", "as locked in `a/uv.lock:3`"),
        ({"uv.lock": LOCK}, "2.9", "as locked in `uv.lock:3`"),
        ({"a/Dockerfile": "FROM pytorch/pytorch:2.4.0-cuda12.1\n"}, "2.4", "`a/Dockerfile:1`"),
        ({"a/requirements.txt": "torch>=2.10\n", "uv.lock": LOCK}, "2.10", "the oldest"),
        ({"a/uv.lock": LOCK, "pyproject.toml": '[tool.torchfix]\nfrom = "2.3"\n'}, "2.3", "`from`"),
    ],
)
def test_the_release_that_it_starts_from(tmp_path, files, start, reason):
    own = sub_projects(tmp_path, {"a/requirements.txt": "torch\n", "a/x.py": ""} | files)["a"]
    assert own["start"] == start
    assert reason in own["start_reason"]


@pytest.mark.parametrize(
    ("line", "start", "reason"),
    [
        ("RUN pip install torchvision==0.19.0 torch==2.4.0", "2.4", "installs"),
        ("RUN pip install torch==2.15.0", "2.15", "installs"),
        ("RUN pip install torch~=2.4.0", "2.4", "installs"),
        ("RUN pip install 'torch>=2.4,<2.5'", "2.4", "installs"),
        ("RUN pip install ./torch-2.4.0-cp311-cp311-linux_x86_64.whl", "2.4", "installs"),
        ("RUN conda install pytorch=2.4.0 -c pytorch", "2.4", "installs"),
        ("RUN pip install torchvision==0.19.0", "2.4", "installs"),
        ("RUN pip install 'torch>=2.4'", "2.4", "the oldest"),
        ("RUN pip install 'torch<2.5'", "2.4", "the newest"),
        ("FROM rocm/pytorch:rocm6.2_ubuntu24.04_py3.12_pytorch_release_2.3.0", "2.3", "installs"),
        ("FROM nvcr.io/nvidia/pytorch:24.05-py3", "2.3", "may install"),
        ("RUN pip install torchvision==0.29.1", "2.14", "the oldest"),
        ("RUN pip install 'torch<3'", None, "nothing"),
    ],
)
def test_a_dockerfile_gives_the_start_however_it_pins(tmp_path, line, start, reason):
    files = {f"{name}/requirements.txt": "torch\n" for name in "ab"} | {"a/x.py": "", "b/x.py": ""}
    plan = sub_projects(tmp_path, files | {"a/Dockerfile": f"FROM python:3.11\n{line}\n"})
    assert (plan["a"]["start"], plan["b"]["start"]) == (start, None)
    assert reason in plan["a"]["start_reason"]
    assert ("`a/Dockerfile:2`" in plan["a"]["start_reason"]) == bool(start)


@pytest.mark.parametrize(
    ("declared", "installed", "start"),
    [
        ("torch<2.15", "torch", "2.14"),
        ("torch<2.15", "torch==2.4.0", "2.4"),
        ("torch<2.15", "torch==2.15.0", "2.15"),
        ("torch<1.10", "torch", "1.9"),
        ("torch>=2.2", "torch~=2.4.0", "2.4"),
        ("torch>=2.6", "torch~=2.4.0", "2.6"),
        ("torch>=2.6", "'torch>=2.4'", "2.6"),
    ],
)
def test_a_pin_counts_unless_the_floor_rules_it_out(tmp_path, declared, installed, start):
    dockerfile = f"FROM python:3.11\nRUN pip install {installed}\n"
    files = {"requirements.txt": declared, "Dockerfile": dockerfile, "x.py": ""}
    assert sub_projects(tmp_path, files)["."]["start"] == start


def test_why_each_is_held_back(tmp_path):
    files = {
        "reads/requirements.txt": "torch==2.14.1\ntorchvision==0.29.0\n",
        "reads/Dockerfile": "FROM pytorch/pytorch:2.4.0-cuda12.1\n",
        "reads/x.py": READER,
        "writes/requirements.txt": "torch>=2.15\n",
        "writes/x.py": WRITER,
        "free/requirements.txt": "torch>=2.15\n",
        "free/x.py": LOAD,
        "locked/requirements.txt": "torch\n",
        "locked/x.py": "",
        "uv.lock": LOCK,
    }
    holds = {
        path: sorted((hold["kind"], hold["filename"]) for hold in own["held_back"])
        for path, own in sub_projects(tmp_path, files).items()
    }
    assert holds == {
        "reads": [
            ("a package", "reads/requirements.txt"),
            ("a pin", "reads/requirements.txt"),
            ("an image", "reads/Dockerfile"),
        ],
        "writes": [("a reader", "reads/requirements.txt")],
        "free": [],
        "locked": [("a lock", "uv.lock")],
        ".": [("a lock", "uv.lock")],
    }
    page = " ".join(torchfix(tmp_path, "plan", "--full").out.split())
    assert "at `reads/requirements.txt:1`: `reads` may read its checkpoints, and this line" in page
    assert "not 2.15; choose a tag that has torch 2.15." in page
