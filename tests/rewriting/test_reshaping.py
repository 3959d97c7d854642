"""Edits to arguments and imports, in layouts that no fixture has."""

import textwrap

import pytest

from harness import fixed, torchfix, write

HEAD = "import torch\n\n"
UNDER = " " * len("torch.linalg.qr(")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.qr(x, True,)", "torch.linalg.qr(x,)"),
        ("torch.qr(some=True, input=x)", "torch.linalg.qr(A=x)"),
        ("torch.qr(\n    x,  # a\n    True\n)", "torch.linalg.qr(\n    x  # a\n)"),
        ("torch.qr(x,  # a\n         True)", f"torch.linalg.qr(x  # a\n{UNDER})"),
        (
            "torch.qr(x, True,  # a\n         out=y)",
            f"torch.linalg.qr(x,  # a\n{UNDER}# (`True` was removed here.)\n{UNDER}out=y)",
        ),
        ("torch.cuda.amp.GradScaler(  # a\n)", 'torch.amp.GradScaler(  # a\n    "cuda",\n)'),
        ("torch.cuda.amp.GradScaler(\n    1.0\n)", 'torch.amp.GradScaler(\n    "cuda", 1.0\n)'),
        ("torch.chain_matmul(a, (b), *c,)", "torch.linalg.multi_dot([a, (b), *c],)"),
        ("torch.chain_matmul(a, b, out=o, *c)", "torch.chain_matmul(a, b, out=o, *c)"),
        ("torch.qr(x, (a := b))", 'torch.linalg.qr(x, mode="reduced" if (a := b) else "complete")'),
    ],
)
def test_arguments_keep_their_comments_and_brackets(tmp_path, before, after):
    assert fixed(tmp_path, f"{HEAD}{before}\n", "--unsafe-fixes") == f"{HEAD}{after}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n  m,\n  OLD,  # a\n  dim=0,\n", "\n  m,\n  # a\n  NOTE\n  dim=0,\n"),
        ("\n  m,\n  # a\n  OLD,\n  # b\n  dim=0\n", "\n  m,\n  # a\n  NOTE\n  # b\n  dim=0\n"),
        ("\n  m,\n  OLD  # a\n", "\n  m\n  # a\n  NOTE\n"),
        ("\n  OLD,  # a\n  module=m,\n", "\n  # a\n  NOTE\n  module=m,\n"),
        ("m,\n  # a\n  OLD", "m\n  # a\n  NOTE\n  "),
        ("m, OLD,  # a\n  dim=0", "m,  # a\n  NOTE\n  dim=0"),
        ("\n  m,  # a\n  OLD,\n  # b\n  dim=0,\n", "\n  m,  # a\n  # b\n  dim=0,\n"),
        ("\n  m,\n  # a\n  OLD, dim=0,\n", "\n  m,\n  # a\n  dim=0,\n"),
        ("\n  m,\n  OLD,  # type: ignore\n", "\n  m,\n  # type: ignore\n"),
        (
            "m, broadcast_buffers=(  # a\n  True), dim=0",
            "m,\n    # a\n    # (`broadcast_buffers` was removed here.)\n    dim=0",
        ),
    ],
)
@pytest.mark.parametrize("indent", ["", "    "])
def test_comments_of_a_removed_argument_say_what_they_were_about(tmp_path, before, after, indent):
    def source(arguments):
        call = f"torch.nn.parallel.DistributedDataParallel({arguments})\n"
        call = call.replace("NOTE", "# (`OLD` was removed here.)")
        call = textwrap.indent(call.replace("OLD", "broadcast_buffers=True"), indent)
        return HEAD + "if a:\n" * bool(indent) + call

    assert fixed(tmp_path, source(before)) == source(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from functorch import vmap, other\n",
            "from functorch import other\nfrom torch.func import vmap\n",
        ),
        (
            "if a: from functorch import other, vmap as v\n",
            "if a:\n    from functorch import other\n    from torch.func import vmap as v\n",
        ),
        (
            "from torch.nn.init import normal as normal_\n",
            "from torch.nn.init import normal_\n",
        ),
        (
            "from torch import (  # a\n    qr,  # b\n)\nqr(x)\n",
            "import torch\n\n# a\n# b\ntorch.linalg.qr(x)\n",
        ),
        (
            "def f():\n    from torch import qr\n    qr(x)\ndef g(qr):\n    qr(x)\n",
            "def f():\n    import torch\n    torch.linalg.qr(x)\ndef g(qr):\n    qr(x)\n",
        ),
        (
            "import torch.cuda.amp as amp\namp.GradScaler()\n",
            'import torch\ntorch.amp.GradScaler("cuda")\n',
        ),
    ],
)
def test_imports_follow(tmp_path, before, after):
    assert fixed(tmp_path, before) == after


def test_import_in_a_package_stays_for_other_files(tmp_path):
    write(tmp_path, {"__init__.py": "import torch\nfrom torch import qr\n\nqr(torch.eye(2))\n"})
    assert "TOR004" in torchfix(tmp_path, "--fix").out
    expected = "import torch\nfrom torch import qr\n\ntorch.linalg.qr(torch.eye(2))\n"
    assert (tmp_path / "__init__.py").read_text() == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = SCRIPT(a or b)(x)", "y = (a or b)(x)"),
        ("y = SCRIPT(a or b)", "y = a or b"),
        ("y = (SCRIPT((a)))", "y = ((a))"),
        ("y = SCRIPT(\n    a,\n)", "y = a"),
        ("y = SCRIPT(A(\n    1,\n))", "y = A(\n    1,\n)"),
        ("y = SCRIPT(a\n    .eval())", "y = (a\n    .eval())"),
        ("y = SCRIPT(\n    a,  # one\n    None,  # two\n)", "y = (\n    a  # one\n    # two\n)"),
        ("y = SCRIPT(a, [  # one\n    1])", "y = (a\n# one\n)"),
        ("y = SCRIPT(optimize=None, obj=a)", "y = a"),
        ("if b:  # one\n    a = SCRIPT(a)  # two\nc = 1", "# one\n# two\nc = 1"),
        ("if b: a = SCRIPT(a)\nc = 1", "c = 1"),
        ("if c:\n    c = 1\nelif b:\n    a = SCRIPT(a)", "if c:\n    c = 1\nelif b:\n    pass"),
        ("@SCRIPT\n\n# one\ndef f(): pass", "# one\ndef f(): pass"),
        (
            "@a  # one\n# two\n@SCRIPT  # three\nclass B: pass",
            "@a  # one\n# two\n# three\nclass B: pass",
        ),
    ],
)
def test_what_is_unwrapped_keeps_its_comments_and_brackets(tmp_path, before, after):
    head = f"{HEAD}torch.seed()\n"
    source = f"{head}{before}\n".replace("SCRIPT", "torch.jit.script")
    assert fixed(tmp_path, source, "--target=2.16", "--unsafe-fixes") == f"{head}{after}\n"
