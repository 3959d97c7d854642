"""An old default is put back only where the code is known to run a release that still has it."""

import json

import pytest

from harness import contents, torchfix, write

UPGRADE = ("upgrade", "--allow-dirty")
CI = ".github/workflows/ci.yml"
LOCK = '[[package]]\nname = "torch"\nversion = "{}"\n'
RESIZE = """import torch
from torchvision.transforms import Resize

shrink = torch.nn.Sequential(Resize(8))
"""
EXPORT = 'import torch\n\ntorch.onnx.export(net, x, "m.onnx")\n'
POLICY = """import torch

policy = torch.distributed.fsdp.MixedPrecisionPolicy(param_dtype=torch.bfloat16)
"""
RAISES = """import torch

optimizer = torch.optim.SGD([w])
optimizer.zero_grad()
w.grad += 1
"""
SKIPS = RAISES.replace("w.grad +=", "if w.grad is not None:\n    w.grad +=")
LEGS = """jobs:
  a:
    strategy:
      matrix:
        torch: [{}]
    steps:
      - run: pip install ${{{{ matrix.torch }}}}
"""


def found(directory, files, *options):
    """The severity of each finding in source, and the safety of its fix."""
    result = torchfix(write(directory, files), "--output-format=json", "--select=TOR5", *options)
    records = json.loads(result.out)
    return [(r["severity"], r["fix"] and r["fix"]["applicability"]) for r in records]


@pytest.mark.parametrize(
    ("files", "is_older"),
    [
        ({"requirements.txt": "torch==2.1.2"}, True),
        ({"requirements.txt": "torch>=2.0,<2.2"}, True),
        ({"requirements.txt": "torch\ntorchvision==0.16.2"}, True),
        ({"requirements.txt": "torch>=2.0", "uv.lock": LOCK.format("2.1.2")}, True),
        ({"requirements.txt": "torch>=2.0,<2.9", "uv.lock": LOCK.format("2.1.2")}, True),
        ({"requirements.txt": "torch>=2.0", "Dockerfile": "FROM pytorch/pytorch:2.1.2"}, True),
        ({"pixi.toml": '[dependencies]\npytorch = "2.1.*"'}, True),
        ({CI: LEGS.format("torch==2.0.1, torch==2.1.2")}, True),
        ({"src/uv.lock": LOCK.format("2.1.2"), "uv.lock": LOCK.format("2.15.0")}, True),
        ({}, False),
        ({"requirements.txt": "torch>=2.0"}, False),
        ({"requirements.txt": "torch<2.9"}, False),
        ({"requirements.txt": "torch>=2.0", "uv.lock": LOCK.format("2.15.0")}, False),
        ({"setup.py": 'install_requires=["torch>=2.0"]', "requirements": "torch==2.14.1"}, False),
        ({"uv.lock": LOCK.format("2.15.0"), "Dockerfile": "FROM pytorch/pytorch:2.1.2"}, False),
        ({"requirements.txt": "torch>=2.4", "Dockerfile": "FROM pytorch/pytorch:2.1.2"}, False),
        ({"requirements.txt": "torch>=2.0", "requirements-min.txt": "torch==2.0.0"}, False),
        ({"requirements.txt": 'torch>=2.0\ntorch==2.1.2; sys_platform == "darwin"'}, False),
        ({CI: LEGS.format("torch==2.0.1, torch")}, False),
        ({CI: LEGS.format("torch==2.0.1"), "requirements.txt": "torch>=2.0"}, False),
        ({"setup.py": 'requires = ["torch==1.7.0"] if DOCS else ["torch>=2.0"]'}, False),
        ({CI: LEGS.format("torch==2.0.1, torch==2.9.1")}, False),
        ({"Dockerfile": "FROM python:3.7\nRUN pip install torch"}, False),
        ({"Dockerfile": "FROM nvcr.io/nvidia/pytorch:23.12-py3"}, False),  # On its way to 2.2.
        ({"src/Dockerfile": "FROM pytorch/pytorch:2.8.0", "uv.lock": LOCK.format("2.1.2")}, False),
    ],
)
def test_what_shows_that_the_code_comes_from_before_a_change(tmp_path, files, is_older):
    expected = [("changes-results", "safe")] * is_older
    assert found(tmp_path, files | {"src/a.py": RESIZE}) == expected


def test_a_script_with_its_own_environment_does_not_take_the_project_s_pin(tmp_path):
    script = f'# /// script\n# dependencies = ["torchvision"]\n# ///\n{RESIZE}'
    assert found(tmp_path, {"requirements.txt": "torch==2.1.2", "a.py": script}) == []


@pytest.mark.parametrize(
    ("source", "requirements", "expected"),
    [
        (EXPORT, "torch==2.8.0", [("breaks", "safe")]),
        (EXPORT, "torch==2.8.0\nonnxscript", [("changes-results", "safe")]),
        (EXPORT, "torch>=2.6", [("breaks", "unsafe")]),
        (EXPORT, "torch>=2.6\nonnxscript", []),
        (EXPORT, "", [("warns", "unsafe")]),
        (EXPORT, "torch==2.9.0", []),
        (POLICY, "torch==2.14.1", [("changes-results", "safe")]),
        (POLICY, "torch>=2.6", [("changes-results", "unsafe")]),
        (POLICY, "", [("changes-results", "unsafe")]),
        (POLICY, "torch==2.15.0", []),
        (RAISES, "torch==1.13.1", [("breaks", "safe")]),
        (RAISES, "torch==1.6.0", [("breaks", "unsafe")]),  # It lacks `set_to_none`.
        (RAISES, "torch>=1.13", [("breaks", "unsafe")]),
        (RAISES, "torch==2.15.0", [("breaks", None)]),
        (SKIPS, "torch==1.13.1", [("changes-results", "safe")]),
        (SKIPS, "torch==2.15.0", []),
    ],
)
def test_each_default(tmp_path, source, requirements, expected):
    assert found(tmp_path, {"a.py": source, "requirements.txt": requirements}) == expected


def test_from_tells_where_the_code_came_from_after_the_pin_has_moved(tmp_path):
    files = {"a.py": EXPORT, "requirements.txt": "torch==2.15.0"}
    assert found(tmp_path, files, "--from=2.0") == [("breaks", "safe")]
    assert found(tmp_path, {"requirements.txt": "torch==2.8.0"}, "--from=2.9") == []


def test_a_branch_for_the_new_release_keeps_the_new_default(tmp_path):
    source = EXPORT.replace("torch.onnx", 'if torch.__version__ >= "2.9":\n    torch.onnx')
    assert found(tmp_path, {"a.py": source, "requirements.txt": "torch==2.8.0"}) == []


def test_a_copy_of_a_policy_would_keep_the_written_dtype(tmp_path):
    source = f"import dataclasses\n{POLICY}dataclasses.replace(policy, param_dtype=None)\n"
    files = {"a.py": source, "requirements.txt": "torch==2.14.1"}
    assert found(tmp_path, files) == [("changes-results", "unsafe")]


@pytest.mark.parametrize(("pin", "severity"), [("2.6.0", "changes-results"), ("2.7.0", "warns")])
def test_a_result_that_has_changed_already_only_warns(tmp_path, pin, severity):
    source = """from torch.optim import Adam, AdamW

kind = 1 if isinstance(o, Adam) else 2 if isinstance(o, AdamW) else 3
"""
    files = {"a.py": source, "requirements.txt": f"torch=={pin}"}
    assert found(tmp_path, files) == [(severity, None)]


def test_upgrade_restores_the_defaults_once(tmp_path):
    files = {"a.py": RESIZE, "b.py": EXPORT, "c.py": POLICY, "d.py": RAISES}
    torchfix(write(tmp_path, files | {"requirements.txt": "torch==1.13.1"}), *UPGRADE)
    after = contents(tmp_path)
    added = (b"antialias=False", b"dynamo=False", b"reduce_dtype=", b"set_to_none=False", b"2.15.0")
    assert all(text in after[name] for name, text in zip(after, added, strict=True))
    assert torchfix(tmp_path, *UPGRADE, "--unsafe-fixes").status == 0
    assert contents(tmp_path) == after


def test_a_later_round_of_an_upgrade_remembers_the_old_pin(tmp_path):
    source = 'import torch\n\ntorch.hub.load("someone/models", "small")\n'
    write(tmp_path, {"a.py": source, "requirements.txt": "torch==2.8.0"})
    page = torchfix(tmp_path, *UPGRADE, "--test", "true").out
    assert (tmp_path / "requirements.txt").read_text() == "torch==2.15.0"
    assert "Breaks at a.py:3: TOR559" in page
