"""Every name of PyTorch that a file may mean is among its mentions."""

import ast

import pytest

from harness import FIXTURES
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.model.errors import SourceError
from torchfix_codemods.releases import index
from torchfix_codemods.releases.table import TORCH
from torchfix_codemods.rules.api_changes._mentions import mentions

SPELLINGS = [
    "import torch.linalg as la, os\nla.norm",
    "import os, \\\n    torch.linalg \\\n    as la\nla.norm",
    "from torch import (  # a comment, with (brackets)\n    nn,\n    linalg as la,\n)\nla.norm",
    "from torch import nn; from torch import linalg; linalg.norm",
    "from torch.linalg import *\nnorm",
    "from common import *\ntorch.linalg.norm",
    "import torch\nt = torch\nla = t.linalg  # short\nla.norm",
    "import torch\na, la = 1, torch.linalg\nla.norm",
    "import torch\nla: object = torch.linalg if a else None\nla.norm",
    "import torch\nla = (\n    torch.linalg\n)\nla.norm",
    "import torch\nla = (\n    None\n    if f(a=1)\n    else torch.linalg\n)\nla.norm",
    "import torch\nif la := torch.linalg:\n    la.norm",
    "import torch\n(torch\n    # why\n    .linalg . norm)",
    "import torch\n(torch.linalg).norm",
    "import torch\n(torch.linalg if a else b).norm",
    "import torch\n(b, la), c = (1, torch.linalg), 2\nla.norm",
    "import torch\nf'{torch.linalg.norm}'",
]


def hidden(source):
    module = Module(parse(source), library=TORCH)
    nodes = module.tree.all(ast.Name, ast.Attribute)
    meant = {name for node in nodes for name in module.meanings(node) if name}
    ours = {name for name in meant if index.history(name)}
    return ours, ours - mentions(module)


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_name_is_seen_however_it_is_spelled(text):
    meant, unseen = hidden(text.encode())
    assert "torch.linalg.norm" in meant
    assert unseen == set()


def test_no_name_in_the_fixtures_is_hidden():
    unseen = {}
    for path in (FIXTURES / "before").rglob("*.py"):
        try:
            unseen[path.name] = hidden(path.read_bytes())[1]
        except SourceError:
            continue
    assert {name: names for name, names in unseen.items() if names} == {}
