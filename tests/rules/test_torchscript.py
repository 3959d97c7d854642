"""TorchScript has its own rules, under the codes that it always had."""

import json

import pytest

from harness import fixed, torchfix, write

SOURCE = """import torch
from torch.jit import script

@script
def f(x):
    return torch.jit.wait(x)

g = torch.jit.load("g.pt")
"""


def findings(directory, *options):
    records = json.loads(torchfix(directory, "--output-format=json", *options).out)
    return [(record["location"]["row"], record["code"], record["name"]) for record in records]


def test_each_place_is_reported_once(tmp_path):
    assert findings(write(tmp_path, {"a.py": SOURCE}), "--target=2.16") == [
        (2, "TOR004", "torchscript-import"),
        (4, "TOR001", "torchscript"),
        (6, "TOR001", "removed-name"),
        (8, "TOR001", "torchscript"),
    ]


def test_nothing_is_rewritten_below_2_16(tmp_path):
    assert fixed(tmp_path, SOURCE, "--unsafe-fixes") == SOURCE
    listed = findings(tmp_path, "--extend-select", "every-deprecated-use")
    assert {code for _, code, _ in listed} == {"TOR101", "TOR103"}


def test_no_fix_is_safe(tmp_path):
    assert fixed(tmp_path, SOURCE, "--target=2.16") == SOURCE


@pytest.mark.parametrize(
    "source",
    [
        SOURCE.replace("@script", "@script  # noqa: TOR001"),
        SOURCE.replace("@script", "@script  # noqa: TOR101"),
        "import torch\nt = torch.jit.trace(torch.nn.ReLU(), torch.ones(1))  # noqa: TOR001\n"
        'torch.jit.save(t, "t.pt")\n',
    ],
)
def test_noqa_holds_back_the_fixes_that_go_with_it(tmp_path, source):
    assert fixed(tmp_path, source, "--target=2.16", "--unsafe-fixes") == source


def test_a_name_that_the_project_patches_in_is_left(tmp_path):
    patch = "import torch\ntorch.jit.script = lambda f: f\n"
    write(tmp_path, {"patch.py": patch, "a.py": "import torch\n@torch.jit.script\ndef f(): ...\n"})
    assert findings(tmp_path, "--target=2.16") == []
