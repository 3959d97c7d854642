"""The command lines that work with Meta's TorchFix 0.7.0 work here too."""

import re
import subprocess
import sys

import pytest

from harness import LOAD, fixed, torchfix, write
from torchfix import __version__

SOURCE = """import torch
import torchvision.models as models
from torch.utils.checkpoint import checkpoint
from torchvision.transforms.v2 import ToTensor

x.require_grad = False
checkpoint(f, x)
torch.load(path)
torch.log(1 + x)
torch.exp(x) - 1
torch.log(torch.sum(torch.exp(x), 0))
models.resnet50(pretrained=True)
torch.utils.data.DataLoader(data)
optimizer.zero_grad(set_to_none=False)
torch.library.Library("ours", "DEF")
from torch import solve
solve(a, b)
from functorch import vmap
vmap(f)
from torch.utils.data._utils.collate import default_collate
default_collate(batch)
"""
# Meta's tool gives these positions too, for the codes that its release has.
PLACES = {
    "TOR203": "2:1",
    "TOR202": "4:39",
    "TOR002": "6:1",
    "TOR003": "7:1",
    "TOR102": "8:1",
    "TOR106": "9:1",
    "TOR107": "10:1",
    "TOR108": "11:1",
    "TOR201": "12:1",
    "TOR401": "13:1",
    "TOR402": "14:1",
    "TOR901": "15:1",
    "TOR004": "16:1",
    "TOR001": "17:1",
    "TOR103": "18:1",
    "TOR101": "19:1",
    "TOR105": "20:1",
    "TOR104": "21:1",
}


def found(directory, *arguments, source=SOURCE):
    """The place of each code, read from lines of the form `path:line:column: CODE [*] message`."""
    out = torchfix(write(directory, {"a.py": source}), *arguments).out
    lines = re.findall(r"(?m)^a\.py:(\d+:\d+): (TOR[^5]\d\d) (?:\[\*\] )?\S", out)
    return {code: place for place, code in lines}


def test_all_reports_every_code_at_its_place(tmp_path):
    assert found(tmp_path, "--select", "ALL", "a.py") == PLACES


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        (".", "TOR001 TOR002 TOR003 TOR004 TOR101 TOR103 TOR201 TOR202"),
        ("--select=TOR0,TOR9 .", "TOR001 TOR002 TOR003 TOR004 TOR901"),
        (". --select TOR40", "TOR401 TOR402"),
        ("--select TOR102 -j 1 --show-stderr .", "TOR102"),
        ("--select TOR2 --jobs=2 a.py", "TOR201 TOR202 TOR203"),
    ],
)
def test_flags_and_selectors(arguments, codes, tmp_path):
    assert sorted(found(tmp_path, *arguments.split())) == codes.split()


def test_fix_leaves_only_changes_of_behaviour_to_unsafe_fixes(tmp_path):
    def changes(*arguments):
        after = fixed(tmp_path, SOURCE, "--select", "ALL", "--ignore", "TOR5", *arguments)
        return set(after.splitlines()) - set(SOURCE.splitlines())

    safe = {
        "from torchvision import models",
        "from torch.func import vmap",
        "from torch.utils.data import default_collate",
        "checkpoint(f, x, use_reentrant=True)",
        'models.resnet50(weights="IMAGENET1K_V1")',
    }
    unsafe = {"x.requires_grad = False", "torch.load(path, weights_only=True)"}
    assert (changes(), changes("--unsafe-fixes")) == (safe, safe | unsafe)


def test_weights_only_and_the_wrap_agree_in_any_order(tmp_path):
    def after(*selections):
        source = LOAD
        for selection in selections:
            source = fixed(tmp_path, source, "--unsafe-fixes", "--select", selection)
        return source

    together = after("TOR102,TOR501")
    assert together == after("TOR102", "TOR501") == after("TOR501", "TOR102")
    assert together.endswith('):\n    state = torch.load("a.pt", weights_only=True)\n')


def test_doubtful_places_are_reported_only_when_selected(tmp_path):
    source = """from torch.utils.checkpoint import checkpoint
from torchvision import models
class Options:
    def __init__(self):
        self.require_grad = False
checkpoint(f, x, **options)
try:
    models.resnet50(weights="DEFAULT")
except TypeError:
    models.resnet50(pretrained=True)
"""
    assert found(tmp_path, source=source) == {}
    assert list(found(tmp_path, "--select", "ALL", source=source)) == ["TOR002", "TOR003", "TOR201"]


def test_exit_zero_restores_its_exit_status(tmp_path):
    write(tmp_path, {"a.py": SOURCE})
    assert [torchfix(tmp_path, *flags).status for flags in ([], ["--exit-zero"])] == [1, 0]


def test_it_runs_as_a_module_and_prints_a_bare_version():
    command = [sys.executable, "-m", "torchfix", "--version"]
    assert subprocess.check_output(command, text=True) == f"{__version__}\n"
