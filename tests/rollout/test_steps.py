"""What each step of a plan finds."""

import ast
import json

import pytest

from harness import FIXTURES, LOAD, SET, SWITCH, torchfix, write
from rollouts import READER, WRITER, places, planned, tickets

OPS = {"a.py": "import torch\n\ntorch.ops.aten.std(x)\n"}
JAGGED = "import torch\n\ntorch.save(torch.nested.nested_tensor(rows, layout=torch.jagged), path)\n"


def test_ticket_classifier_has_four_failures_in_order(tmp_path):
    plan = planned(tickets(tmp_path), {})
    assert list(plan) == ["evaluation", "."]
    assert {number: places(step, only_work=True) for number, step in plan["."].items()} == {
        1: [".github/workflows/ci.yml:10"],
        2: ["requirements.txt:2"],
        3: ["pyproject.toml:4"],
        4: ["classifier.py:51"],
        5: ["evaluation/evaluate.py:14"],
        6: ["train.py:11", "train.py:29"],
        7: ["traffic.py:10", "train.py:15"],
    }
    assert "do not move this pin ahead of `evaluation`" in plan["."][2]["notes"][0]


def test_ticket_classifier_has_nothing_to_do_in_the_end(tmp_path):
    assert torchfix(tickets(tmp_path / "half", fix=True), "plan").status == 1
    finished = torchfix(tickets(tmp_path / "whole", fix=True, by_hand=True), "plan")
    assert finished.status == 0
    assert "nightly.sh:4: stays on the old backend" in finished.out


@pytest.mark.parametrize(
    ("name", "text", "line", "remedy"),
    [
        ("pyproject.toml", '[tool.pytest.ini_options]\nfilterwarnings = [\n"error"]', 3, "In `f"),
        ("pyproject.toml", '[tool.pytest]\naddopts = ["-q",\n"-W", "error"]', 3, "After `-W"),
        ("pytest.toml", '[pytest]\nfilterwarnings = ["error::UserWarning"]', 2, "In `f"),
        (".pytest.ini", "[pytest]\r\nfilterwarnings =\r\n  ignore:x\r\n  error\r\n", 4, "In `f"),
        ("tox.ini", "[pytest]\naddopts = -Werror\n", 2, "After `-W"),
        ("setup.cfg", "[tool:pytest]\nfilterwarnings = error\n", 2, "In `f"),
        ("tox.ini", "[testenv]\nsetenv =\n  PYTHONWARNINGS = default,error\n", 3, "To `PY"),
        (".github/workflows/ci.yml", "env:\n  PYTHONWARNINGS: 'error'\n", 2, "To `PY"),
        (".gitlab-ci.yml", "test:\n  script: python -W error -m pytest\n", 2, "After `-W"),
        ("Makefile", "test:\n\tpytest \\\n\t  -Werror\n", 3, "After `-W"),
        ("noxfile.py", 'session.run("pytest", "-W", "error")\n', 1, "After `-W"),
        ("conftest.py", 'import warnings\nwarnings.simplefilter("error")\n', 2, "After the"),
    ],
)
def test_warnings_as_errors_in_each_home(name, text, line, remedy, tmp_path):
    step = planned(tmp_path, OPS | {name: text})["."][3]
    assert places(step) == [f"{name}:{line}", "a.py:3"]
    assert step["status"] == "to do"
    assert [advice[: len(remedy)] for advice in step["advice"][1:]] == [remedy]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "CFLAGS = -Werror\nall:\n\tgcc -Werror a.c\n\tnvcc -Werror all-warnings\n"),
        ("build.sh", "CXXFLAGS=-Werror python setup.py build\n# pytest -W error\n"),
        ("pytest.ini", "[pytest]\nfilterwarnings =\n  error:own message\n  error::OwnWarning\n"),
        ("pyproject.toml", '[tool.other]\nfilterwarnings = ["error"]\n'),
        ("job.yaml", "PYTHONWARNINGS: ignore\n"),
    ],
)
def test_other_settings_are_not_warnings_as_errors(name, text, tmp_path):
    assert planned(tmp_path, OPS | {name: text})["."][3]["status"] == "none found"


def test_future_warnings_as_errors_fail_only_deprecations(tmp_path):
    files = OPS | {"b.py": SET, "pytest.ini": "[pytest]\nfilterwarnings = error::FutureWarning\n"}
    step = planned(tmp_path, files)["."][3]
    assert (step["status"], places(step)) == ("verify", ["pytest.ini:2"])
    assert "TOR504" in step["notes"][0]


def test_sub_project_inherits_the_test_settings(tmp_path):
    files = {
        "pytest.ini": "[pytest]\nfilterwarnings = error\n",
        "job/requirements.txt": "torch\n",
        "job/test_a.py": OPS["a.py"],
    }
    step = planned(tmp_path, files)["job"][3]
    assert places(step) == ["pytest.ini:2", "job/test_a.py:3"]
    assert step["verify"] == ["(cd -- job && python -m pytest)"]


def test_checkpoints_bring_their_verdicts(tmp_path):
    names = ("jagged-2.14.1.pt", "legacyformat-2.14.1.pt")
    files = {f"runs/{name}": (FIXTURES / "checkpoints" / name).read_bytes() for name in names}
    options = ("--checkpoints", "runs", "--target", "2.16")
    step = planned(tmp_path, files | {"a.py": LOAD}, *options)["."][4]
    finding, jagged, legacy = step["places"]
    assert "refuses nested tensors, which runs/jagged" in finding["message"]
    assert "with jagged nested tensors: 2.14 needs allowlist" in jagged["message"]
    assert "2.15 loads, 2.16 refused" in legacy["message"]
    assert (jagged["needs_work"], legacy["needs_work"]) == (True, True)


@pytest.mark.parametrize("code", [LOAD, "import lightning\n"], ids=["load", "no-load"])
def test_check_plan_and_inspect_agree_on_a_file(tmp_path, code):
    jagged = (FIXTURES / "checkpoints" / "jagged-2.14.1.pt").read_bytes()
    files, option = {"last.pt": jagged, "a.py": code}, "--checkpoints=last.pt"
    assert planned(tmp_path, files, option)["."][4]["status"] == "to do"
    assert torchfix(tmp_path, "inspect", "last.pt").status == torchfix(tmp_path, option).status == 1
    assert torchfix(tmp_path, option, "--fix").status == (code != LOAD)
    assert planned(tmp_path, {}, option)["."][4]["status"] == (
        "verify" if code == LOAD else "to do"
    )


@pytest.mark.parametrize(
    ("requirement", "is_behind"),
    [
        ("torch==2.14.1", True),
        ("torch>=2.6,<2.15", True),
        ("torch==2.14.*  # noqa: TOR602", True),
        ("torch>=2.6", False),
        ("torch==2.15.0", False),
    ],
)
@pytest.mark.parametrize("target", ["2.15", "2.16"])
def test_reader_is_left_behind_by_its_pin(requirement, is_behind, target, tmp_path):
    files = {"train.py": WRITER, "job/a.py": READER, "job/requirements.txt": requirement}
    plan = planned(tmp_path, files, "--target", target)
    assert list(plan) == ["job", "."]
    for steps in plan.values():
        assert sorted(places(steps[5])) == ["job/a.py:3", "train.py:3"]
        assert steps[5]["status"] == ("to do" if is_behind else "verify")


def test_reader_may_be_left_behind_by_its_python(tmp_path):
    files = {
        "train.py": WRITER,
        "job/a.py": READER,
        "job/requirements.txt": "torch\n",
        "job/Dockerfile": "FROM python:3.10\nRUN pip install torch\n",
    }
    assert (
        "`job/Dockerfile:1` can keep it on 2.14" in planned(tmp_path, files)["job"][5]["notes"][0]
    )


def test_sub_projects_that_read_each_other_move_together(tmp_path):
    both = {"save.py": WRITER, "read.py": READER, "requirements.txt": "torch==2.14.1\n"}
    plan = planned(tmp_path, {f"{job}/{name}": both[name] for job in "ab" for name in both})
    assert plan["a"][5]["notes"] == ["Upgrade this together with `b`: both read and write."]


def test_reader_that_moves_with_its_writer_is_not_left_behind(tmp_path):
    files = {"a.py": WRITER, "b.py": READER, "requirements.txt": "torch==2.14.1\n"}
    assert planned(tmp_path, files)["."][5]["status"] == "verify"


@pytest.mark.parametrize(
    ("writer", "expected"),
    [(JAGGED, ["job/a.py:3"]), (JAGGED.replace("jagged", "strided"), [])],
)
def test_plain_loads_count_only_with_jagged_tensors(writer, expected, tmp_path):
    files = {"train.py": writer, "job/a.py": LOAD, "job/requirements.txt": "torch<2.15\n"}
    assert places(planned(tmp_path, files)["."][5], only_work=True) == expected


def test_readers_and_writers_are_found_by_meaning(tmp_path):
    cells = [{"cell_type": "code", "source": text} for text in READER.split("\n\n")]
    files = {
        "alias.py": "from torch.distributed.checkpoint import async_save as s\ns(state)\n",
        "hub.py": WRITER.replace("checkpoint_id=", "storage_writer=dcp.HuggingFaceStorageWriter(")
        + ")",
        "nested.py": WRITER.replace("=path", "=None, storage_writer=dcp.FileSystemWriter(path)"),
        "own.py": "import torch, checkpoint\ncheckpoint.load(path)\n",
        "tests/test_a.py": READER,
        "z.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}),
    }
    found = planned(tmp_path, files)["."][5]["places"]
    assert [(place["filename"], place["cell"], place["row"]) for place in found] == [
        ("alias.py", None, 2),
        ("nested.py", None, 3),
        ("z.ipynb", 2, 1),
    ]


def test_env_file_is_work_until_a_launcher_loads_it(tmp_path):
    scripts = {"a/train.py": SWITCH, "b/train.py": SWITCH}
    assert torchfix(write(tmp_path, scripts), "--fix").status == 1

    def unloaded(files, *options):
        found = planned(tmp_path, files, *options)["."][6]["places"]
        return [place["filename"] for place in found if "nothing loads" in place["message"]]

    assert unloaded({"run.sh": "# . a/train.py.env\n"}) == ["a/train.py", "b/train.py"]
    assert unloaded({}, "--target", "2.16") == []
    assert unloaded({"run.sh": ". ./a/train.py.env\n"}) == ["b/train.py"]
    assert unloaded({"b/compose.yml": "env_file: train.py.env\n"}) == []


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("a.py", "import lightning as L\nL.Trainer(devices=2)\n", "verify"),
        ("a.py", "import torch\ntorch.distributed.init_process_group('gloo')\n", "none found"),
        ("run.sh", "cd job && deepspeed --num_gpus 2 a.py\n", "verify"),
        ("run.slurm", "srun torchrun a.py\n", "verify"),
        ("run.sh", "python a.py  # not torchrun\npip install deepspeed --upgrade\n", "none found"),
    ],
)
def test_canary_is_for_jobs_that_may_use_several_gpus(name, text, status, tmp_path):
    assert planned(tmp_path, {"b.py": "", name: text})["."][6]["status"] == status


def test_a_code_that_no_step_claims_is_in_the_last(tmp_path):
    rule = (
        "from torchfix.api import *\n"
        "check = lambda m, _: [Report(m.tree.root.body[0], 'old', NoFix('renew it'))]\n"
        "rule = Rule('OWN001', 'own', 'Doc.', ('ancient',), check)\n"
    )
    files = {"rule.py": rule, "src/a.py": "ancient = 1\n"}
    step = planned(tmp_path, files, "src", "--codemod", "rule.py")["src"][7]
    assert (step["status"], places(step)) == ("to do", ["src/a.py:1"])


@pytest.mark.parametrize(
    ("start", "status"), [("", "verify"), ("dist.init_process_group('gloo')", "none found")]
)
def test_canary_for_a_group_that_a_library_starts(start, status, tmp_path):
    source = f"import torch.distributed as dist\n{start}\ndist.all_reduce(x)\n"
    assert planned(tmp_path, {"a.py": source})["."][6]["status"] == status


def test_reader_is_left_behind_by_its_lock(tmp_path):
    files = {
        "train.py": WRITER,
        "serve/load.py": READER,
        "serve/pyproject.toml": '[project]\ndependencies = ["torch"]\n',
        "serve/uv.lock": '[[package]]\nname = "torch"\nversion = "2.6.0"\n',
    }
    steps = planned(tmp_path, files)["serve"]
    assert places(steps[2]) == ["serve/uv.lock:3"]
    assert "would be left behind" in steps[5]["places"][0]["message"]
    assert "`serve/uv.lock:3` locks `torch==2.6.0`" in steps[5]["notes"][0]


def test_each_file_is_parsed_once(tmp_path, monkeypatch):
    files = {
        "train.py": "import torch.distributed.checkpoint as dcp\n\ndcp.save(state)\n",
        "conftest.py": "import warnings\n\nwarnings.simplefilter('error')\n",
    }
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda text: parsed.append(text) or parse(text))
    page = torchfix(write(tmp_path, files), "plan").out
    assert "train.py:3: writes DCP" in page
    assert "conftest.py:3: `error` makes every warning an error" in page
    assert sorted(parsed) == sorted(files.values())


def test_a_plan_from_the_cache_is_the_same(tmp_path, monkeypatch):
    monkeypatch.delenv("TORCHFIX_NO_CACHE")
    files = {"a.py": WRITER, "b.py": LOAD, "c.py": "", "run.sh": "torchrun a.py\n"}
    first = torchfix(write(tmp_path, files), "plan", "--no-cache").out
    torchfix(tmp_path)
    assert "a.py:3: writes DCP" in first
    assert [torchfix(tmp_path, "plan").out for _ in range(2)] == [first, first]
