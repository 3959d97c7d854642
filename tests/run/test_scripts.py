"""Python files that are not named `*.py`."""

import json
import os
import subprocess
import sys

import pytest

from harness import LOAD, SET, SET_FIXED, SWITCH, torchfix, write
from torchfix import check_source
from torchfix.formats import source_files

SHEBANG = "#!/usr/bin/env python3\n"
SAVE = 'import argparse, torch\n\ntorch.save(argparse.Namespace(), "a.pt")\n'


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.mark.parametrize(
    ("shebang", "is_python"),
    [
        ("#!/usr/bin/env python3", True),
        ("#! /opt/env/bin/python3.11 -u\r", True),
        ("#!/usr/libexec/platform-python", True),
        ("#!/usr/bin/env -S uv run --script", True),
        ("#!/usr/bin/env -S uv run", True),
        ("#!/usr/bin/env -S uv run bash", False),
        ("#!/opt/python/bin/bash", False),
        ("#!/bin/sh\nexec python - <<EOF", False),
        ("# python", False),
    ],
)
def test_a_shebang_decides(tmp_path, shebang, is_python):
    write(tmp_path, {"bin/train": f"{shebang}\nimport torch\ntorch.symeig(a)\n", "a.py": ""})
    for paths in ([], ["--source-only", "bin/train"]):
        result = torchfix(tmp_path, *paths)
        assert (result.status, "bin/train:3:1: TOR001" in result.out) == (is_python, is_python)


@pytest.mark.parametrize("name", ["bin/train", "A.PY", "a.Pyw", "job.slurm", "train-v1.2"])
def test_it_is_fixed_and_keeps_its_mode(tmp_path, name):
    (write(tmp_path, {name: SHEBANG + SET}) / name).chmod(0o755)
    assert torchfix(tmp_path, "--fix").status == 0
    assert (tmp_path / name).read_text() == SHEBANG + SET_FIXED
    assert os.access(tmp_path / name, os.X_OK)


@pytest.mark.parametrize(
    "text",
    [
        '# /// script\n# requires-python = "==3.9.*"\n# dependencies = ["torch==2.4.0"]\n# ///\n',
        'import os\n# pip install torch==1.8.0\nos.system("pip install torch==2.4.0")\n',
        "import torch\n\ntorch.jit.script(f).save('a.pt')\n",
        SWITCH + "import torch\n",
        SAVE + LOAD,
    ],
)
@pytest.mark.parametrize("name", ["train", "train.PY", "train.IPYNB"])
def test_the_name_makes_no_difference(tmp_path, name, text):
    def findings(name):
        content = notebook(text) if "ipynb" in name.lower() else SHEBANG + text
        folder = write(tmp_path / name.replace(".", "-").swapcase() / "in", {name: content})
        options = ["--output-format", "json", "--target", "2.16"]
        records = json.loads(torchfix(folder, *options).out)
        return [(r["code"], r["location"], r["fix"] and r["fix"]["applicability"]) for r in records]

    assert findings(name) == findings("usual.ipynb" if "NB" in name else "usual.py")


def test_a_large_notebook_in_capitals(tmp_path):
    write(tmp_path, {"A.IPYNB": notebook(SET) + " " * 6_000_000})
    assert torchfix(tmp_path, "--fix").status == 0
    assert "list(" in (tmp_path / "A.IPYNB").read_text()


@pytest.mark.parametrize("name", ["bin/train", "TRAIN.PY"])
def test_it_is_evidence_for_other_files(tmp_path, name):
    write(tmp_path, {"load.py": LOAD, name: SHEBANG + SAVE})
    assert "Namespace" in torchfix(tmp_path, "--diff", "load.py").out


def test_the_cache_sees_a_shebang_come_and_go(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "TORCHFIX" not in name}
    write(tmp_path, {"load.py": LOAD})
    for first_line in ("#!/bin/sh\n", SHEBANG, "#!/bin/sh\n"):
        write(tmp_path, {"bin/train": first_line + SAVE})
        for _ in range(2):
            command = [sys.executable, "-m", "torchfix", "load.py"]
            result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
            assert (b"Namespace" in result.stdout) == (first_line == SHEBANG)


def test_a_script_is_not_the_package_of_its_name(tmp_path):
    files = {"bin/tool": SHEBANG + SWITCH, "run.sh": "python bin/tool\n", "a.py": "import tool.b\n"}
    assert torchfix(write(tmp_path, files), "--fix").status == 0
    assert "TORCH_DIST_USE_NCCL2" in (tmp_path / "run.sh").read_text()


def test_a_data_set_is_not_opened(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(source_files, "_head", lambda name: opened.append(name) or b"")
    write(tmp_path, {f"data/{number}": "" for number in range(1001)} | {"LICENSE": "", "a.c": ""})
    torchfix(tmp_path)
    assert opened == [str(tmp_path / "LICENSE")]


def test_a_hook_with_no_source_prints_nothing(tmp_path):
    write(tmp_path, {"NOTES": "def (\n", "requirements.txt": "torch==2.4.0\n"})
    assert torchfix(tmp_path, "--source-only", "NOTES", "requirements.txt") == (0, b"", "")
    assert torchfix(tmp_path, "--source-only", "missing").status == 2


def test_the_python_api_warns_of_a_cell_of_pseudo_code(tmp_path):
    with pytest.warns(UserWarning, match="not checked: cell 1"):
        (finding,) = check_source(notebook("for x in ...:", SET), tmp_path / "a.ipynb")
    assert finding.cell == 2


def test_a_stale_noqa_in_a_notebook_in_capitals(tmp_path):
    write(tmp_path, {"A.IPYNB": notebook("import torch  # noqa: TOR002\n")})
    assert "A.IPYNB:cell 1:1:" in torchfix(tmp_path).out
