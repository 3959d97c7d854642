"""Fixes in f-strings, beside keywords, and among comments that speak to tools."""

import ast
import json

import pytest

from harness import SET, SET_FIXED, fixed, torchfix, use_rules, write
from torchfix.api import Fix, Replace, Report, Rule

RESNET = "from torchvision.models import resnet18\n"
WIDE = ", ".join("a" * 23)


@pytest.mark.parametrize(
    ("field", "quote"),
    [('f"{CALL}"', "'"), ("f'{CALL}'", '"'), ("\"a\" f'{CALL}'", '"'), ('f"{1:>{CALL}}"', "'")],
)
def test_new_quotes_differ_from_those_of_the_f_string(tmp_path, field, quote):
    result = fixed(tmp_path, RESNET + field.replace("CALL", "resnet18(pretrained=True)"))
    assert result == RESNET + field.replace(
        "CALL", f"resnet18(weights={quote}IMAGENET1K_V1{quote})"
    )


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("f\"{f'{CALL}'}\"", "nested f-strings"),
        ('f"{CALL=}"', "its text changes"),
        ('f"{(CALL.a, 1) = !s}"', "its text changes"),
    ],
)
def test_an_f_string_that_a_fix_would_spoil_stays(tmp_path, field, said):
    source = RESNET + field.replace("CALL", "resnet18(pretrained=True)")
    assert fixed(tmp_path, source) == source
    assert said in torchfix(tmp_path).out


def test_no_rule_can_make_an_f_string_need_a_newer_python(tmp_path, monkeypatch):
    def check(module, context):
        for node in module.uses("old"):
            yield Report(node, "old", Fix([Replace(node, r'"\n"')]))

    use_rules(monkeypatch, [Rule(code="TOR900", name="x", doc="", triggers=(), check=check)])
    result = torchfix(write(tmp_path, {"a.py": 'f"{old}"\nold\n'}), "--fix")
    assert "would need Python 3.12" in result.err
    assert (tmp_path / "a.py").read_text() == 'f"{old}"\n"\\n"\n'


@pytest.mark.parametrize(
    ("before", "written"),
    [
        ('if"2.1"in torch.__version__: pass', "== (2, 1)"),
        ('if(torch.__version__[:3])>="2.2": pass', ">= (2, 2)"),
        ("it = iter(torch.utils.data.DataLoader(a))\nassert(it).next()", "next(it)"),
        ("torch.lu_solve(b := c, lu, p)", "B=(b := c)"),
        ("torch.meshgrid(a for a in b)", '((a for a in b), indexing="ij")'),
        ("from torch.nn.init import (xavier_uniform  # a\n  as x, ones_)", "xavier_uniform_ as x"),
    ],
)
def test_tightly_written_code_is_fixed(tmp_path, before, written):
    write(tmp_path, {"requirements.txt": "torch==2.4.1\n"})
    result = fixed(tmp_path, f"import torch\n{before}\n", "--unsafe-fixes")
    assert written in result
    ast.parse(result)


@pytest.mark.parametrize(
    "odd", ["torch.range(0, -  # Mine.\n3, -1)", "import collections\n(collections  # Mine.\n.Set)"]
)
def test_a_comment_in_the_way_is_no_error(tmp_path, odd):
    source = f"import torch\n{odd}\n"
    result = torchfix(write(tmp_path, {"a.py": source}), "--fix", "--unsafe-fixes")
    assert (result.status, (tmp_path / "a.py").read_text()) == (1, source)
    assert "a comment is in the way" in result.out


def test_a_fix_that_cannot_be_made_holds_back_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr("torchfix.engine.new_code._drops_a_comment", lambda *_: False)
    odd = "torch.range(0, -  # Mine.\n            3, -1)\n"
    result = torchfix(write(tmp_path, {"a.py": SET + odd + SET}), "--fix", "--unsafe-fixes")
    assert (tmp_path / "a.py").read_text() == SET_FIXED + odd + SET_FIXED
    assert result.status == 2
    assert "a.py:4:1: TOR101" in result.out
    assert "Not fixed: cannot fix: the comment `# Mine.` would be lost" in result.out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "torch.meshgrid(a,\n               torch.range(0, 1))  # noqa: TOR101",
            'torch.meshgrid(a,\n               torch.range(0, 1), indexing="ij")  # noqa: TOR101',
        ),
        (
            f"torch.meshgrid(\n    a, {WIDE}  # type: ignore\n)",
            f'torch.meshgrid(\n    a, {WIDE}, indexing="ij"  # type: ignore\n)',
        ),
        (
            f"# fmt: off\ntorch.meshgrid({WIDE})\n# fmt: on",
            f'# fmt: off\ntorch.meshgrid({WIDE}, indexing="ij")\n# fmt: on',
        ),
        (
            f"# fmt: off\n# fmt: on\ntorch.meshgrid({WIDE})",
            f'# fmt: off\n# fmt: on\ntorch.meshgrid(\n    {WIDE}, indexing="ij"\n)',
        ),
        (
            f"def f(a, b): return torch.meshgrid({'a' * 50})",
            f'def f(a, b): return torch.meshgrid({"a" * 50},\n{" " * 35}indexing="ij")',
        ),
        (
            "torch.cuda.amp.GradScaler(\n    # a\n)",
            'torch.amp.GradScaler(\n    # a\n    "cuda",\n)',
        ),
    ],
)
def test_lines_break_where_the_author_could_have_broken_them(tmp_path, before, after):
    assert fixed(tmp_path, f"import torch\n{before}\n") == f"import torch\n{after}\n"


def test_a_fix_that_would_part_a_finding_from_its_noqa_is_not_made(tmp_path):
    source = "import torch\ntorch.meshgrid(a, b); torch.load(c)  # noqa: TOR110\n"
    result = torchfix(write(tmp_path, {"a.py": source}), "--fix")
    assert "the `noqa` for TOR110 would stop applying" in result.out
    assert (tmp_path / "a.py").read_text() == source


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from functorch import (|    make_fx,|    vmap  # b|)",
            "from functorch import make_fx|from torch.func import vmap  # b",
        ),
        (
            "from functorch import (|    make_fx,  # a|    vmap)  # b",
            "from functorch import (|    make_fx  # a|    )|from torch.func import vmap  # b",
        ),
        (
            "from functorch import make_fx, vmap  # noqa: E402",
            "from functorch import make_fx  # noqa: E402|from torch.func import vmap  # noqa: E402",
        ),
        (
            "from functorch import (  # noqa: F401|    make_fx,|    vmap,  # b|)",
            "from functorch import (  # noqa: F401|    make_fx,|)"
            "|from torch.func import vmap  # b  # noqa: F401",
        ),
        (
            "from functorch import grad, vmap  # noqa: E402",
            "from torch.func import grad, vmap  # noqa: E402",
        ),
        (
            "from torch import qr  # noqa: E402||qr(a)",
            "import torch  # noqa: E402||torch.linalg.qr(a)",
        ),
        (
            "from torch import qr  # type: ignore  # Old.|import torch||qr(a)",
            "# Old.|import torch||torch.linalg.qr(a)",
        ),
    ],
)
def test_a_comment_stays_with_its_import(tmp_path, before, after):
    assert fixed(tmp_path, before.replace("|", "\n") + "\n") == after.replace("|", "\n") + "\n"


def test_a_statement_that_replaces_another_takes_its_comment(tmp_path):
    source = (
        "import torch\nclass A(torch.nn.Module):\n    def forward(self, x):\n"
        "        self.a: int = 1  # type: ignore\ntorch.jit.script(A())\n"
    )
    assert fixed(tmp_path, source) == source.replace(": int", "")


def test_a_wrapped_statement_needs_no_semicolon_to_hide_its_value(tmp_path):
    cell = {"cell_type": "code", "source": 'import torch\ntorch.load("a.pt").keys();'}
    torchfix(write(tmp_path, {"a.ipynb": json.dumps({"cells": [cell]})}), "--fix")
    result = json.loads((tmp_path / "a.ipynb").read_text())["cells"][0]["source"]
    assert result.endswith('\n    torch.load("a.pt").keys()')
