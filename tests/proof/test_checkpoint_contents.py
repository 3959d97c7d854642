"""Each verdict on a checkpoint, against a real save and a real load."""

import shutil

import pytest

from former_helpers import former_helper, released_helper
from harness import FIXTURES, contents, torchfix, write
from proof.run import ANCIENT, NEW, NEXT, OLD
from proof.torches import before_and_after, shell
from saved_contents import CONTENTS, RESUME, project

pytestmark = pytest.mark.proves("TOR501")

LOADING = "import sys, resume\nresume.resume()\nresult = 'torch._dynamo' in sys.modules"


@pytest.mark.parametrize(("value", "outcome"), CONTENTS)
def test_verdict_agrees_with_the_load(torches, tmp_path, value, outcome):
    from_source = write(tmp_path / "source", project(value))
    assert torches.run(NEW, "import train", from_source).error is None
    assert (torches.run(NEW, LOADING, from_source).error is None) == (outcome == "plain")
    from_file = shutil.copytree(from_source, tmp_path / "file")
    (from_file / "train.py").unlink()

    for folder, options in ((from_source, []), (from_file, ["--checkpoints", "last.pt"])):
        for unsafe, helped in (([], "plain safe"), (["--unsafe-fixes"], "plain safe unsafe")):
            status = torchfix(folder, "--fix", "--select", "TOR501", *unsafe, *options).status
            run = torches.run(NEW, LOADING, folder, PYTHONDONTWRITEBYTECODE="1")
            assert (status, run.error is None) == (
                (0, True) if outcome in helped.split() else (1, False)
            ), run.details
            assert run.result is not True
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)


def test_package_resumes_on_every_release(tmp_path):
    files = contents(FIXTURES / "before/TOR501/fix_package") | {"requirements.txt": "torch>=2.4"}
    _, after = before_and_after(tmp_path, files)
    command = "python train.py && python -c \"import shop.serve as s; print(s.weights('last.pt'))\""
    outputs = {shell(release, command, after) for release in (ANCIENT, OLD, NEW, NEXT)}
    assert len(outputs) == 1
    assert "Stage.WARM_UP" in outputs.pop()


def test_classes_of_the_script_itself(tmp_path):
    script = """
import dataclasses, torch
@dataclasses.dataclass
class Config:
    rate: int = 1
print("started")
torch.save(Config(), "last.pt")
print(torch.load("last.pt"))
"""
    _, after = before_and_after(tmp_path, {"train.py": script})
    assert shell(NEW, "python train.py", after) == "started\nConfig(rate=1)\n"


def test_omegaconf(torches, tmp_path):
    saver = """
import torch
from omegaconf import OmegaConf
torch.save({"x": OmegaConf.create({"a": [1, {"b": "${a.0}"}]})}, "last.pt")
"""
    files = {"train.py": saver, "resume.py": RESUME}
    before, after = before_and_after(tmp_path, files, "--unsafe-fixes")
    program = "import train, resume\nresult = resume.resume().a[1].b"
    assert torches.run(NEW, program, before).error == "UnpicklingError"
    assert torches.run(NEW, program, after).value == 1


CRAFTED = """
import os, struct, numpy as np, torch
from numpy._core.multiarray import scalar
class Call:
    def __init__(self, *reduced): self.reduced = reduced
    def __reduce__(self): return self.reduced
secret = os.environ["SECRET"] = "secret"
{}
torch.save({{"x": crafted}}, "last.pt")
import resume
result = secret in str(resume.resume())
"""
POINTER = """
objects = Call(np.dtype, ("O",)), (1,)
disguised = Call(np.dtype, ("f8", False, True), (3, "<", objects, None, None, -1, -1, 0))
crafted = Call(scalar, (Call(np.dtype, ([("a", disguised)],)), struct.pack("<Q", id(secret))))
"""
VARIABLE = """
from omegaconf import OmegaConf
crafted = Call(dict, (OmegaConf.create({"a": "${oc.env:SECRET}"}),))
"""


@pytest.mark.parametrize(
    ("saved", "crafting"),
    [("numpy.float64(1)", POINTER), ("omegaconf.OmegaConf.create()", VARIABLE)],
    ids=["numpy", "omegaconf"],
)
def test_names_that_give_a_file_something_are_not_allowed_by_default(
    torches, tmp_path, saved, crafting
):
    train = f"import numpy, omegaconf, torch\ntorch.save({{'x': {saved}}}, 'last.pt')\n"
    for options, outcome in (([], ("UnpicklingError", None)), (["--unsafe-fixes"], (None, True))):
        folder = write(tmp_path / str(len(options)), {"train.py": train, "resume.py": RESUME})
        torchfix(folder, "--fix", *options)
        run = torches.run(NEW, CRAFTED.format(crafting), folder)
        assert (run.error, run.result) == outcome, run.details


def test_a_file_under_the_name_that_is_loaded(torches, tmp_path):
    saving = "import argparse, torch\ntorch.save({'x': argparse.Namespace(a=1)}, 'last.pt')"
    assert torches.run(NEW, saving, write(tmp_path, {"resume.py": RESUME})).error is None
    assert torchfix(tmp_path, "upgrade", "--allow-dirty").status == 0
    assert torches.run(NEW, "import resume\nresult = resume.resume().a", tmp_path).value == 1


def test_earlier_helpers_still_work(torches, tmp_path):
    scripts = {
        "a.py": (released_helper(), "_safe_globals('argparse.Namespace')"),
        "b.py": (
            former_helper("block", "_nested_tensor_safe_globals"),
            "_nested_tensor_safe_globals()",
        ),
    }
    for name, (helper, block) in scripts.items():
        load = f"with {block}:\n    result = torch.load('a.pt').rate\n"
        saving = "torch.save(argparse.Namespace(rate=1), 'a.pt')\n"
        write(tmp_path, {name: f"import argparse, torch\n{helper}\n{saving}{load}"})
    assert torchfix(tmp_path).status == 0
    assert torches.run(NEW, "from a import result", tmp_path).value == 1
    assert torches.run(NEW, "from b import result", tmp_path).error == "UnpicklingError"
    assert "Fixed 1 finding" in torchfix(tmp_path, "--fix", "--checkpoints", "a.pt").out
    assert (
        torches.run(NEW, "from b import result", tmp_path, PYTHONDONTWRITEBYTECODE="1").value == 1
    )
