import ast

import pytest

from harness import torchfix, write
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse


def marked(source):
    """The module, and the argument of its `use(...)`."""
    module = Module(parse(source.encode()))
    return module, module.call_of(module.uses("use")[0]).args[0]


@pytest.mark.parametrize(
    ("source", "meaning"),
    [
        ("import a.b\nuse(a.b.c)", "a.b.c"),
        ("import a.b as x\nuse(x.c)", "a.b.c"),
        ("from ..a import b as x\nuse(x)", "..a.b"),
        ("import a\nx = a.b\ndef f(): use(x.c)", "a.b.c"),
        ("try:\n import a\nexcept ImportError:\n a = None\nuse(a)", "a"),
        ("import a\nuse(a)\na = 1", "a"),
        ("import a\na = 1\nuse(a)", None),
        ("import a\ndef f():\n use(a)\n a = 1", None),
        ("import a\ndef f(a=use(a)): pass", "a"),
        ("import a\nclass C:\n a = 1\n def f(self): use(a)", "a"),
        ("import a\nclass C:\n use(a)\n a = 1", "a"),
        ("import a\n[a for a in use(a)]", "a"),
        ("import a\n[use(a) for a in b]", None),
        ("import a\nlambda a: use(a)", None),
        ("import a\ndef f():\n [(a := 1) for _ in b]\n use(a)", None),
        ("import a\nmatch b:\n case [a]: use(a)", None),
        ("import a\ntry: pass\nexcept E as a: use(a)", None),
        ("def f():\n global a\n import a\ndef g(): use(a)", "a"),
        ("def f():\n import a\n def g():\n  nonlocal a\n  a = 1\n use(a)", None),
        ("from a import *\nuse(b)", "a.b"),
        ("use(set)", "builtins.set"),
    ],
)
def test_resolve(source, meaning):
    module, node = marked(source)
    assert module.resolve(node) == meaning


@pytest.mark.parametrize(
    ("source", "values", "certain"),
    [
        ("x = 1\nx = 2\nuse(x)", {2}, True),
        ("x = 1\nif c: x = 2\nuse(x)", {1, 2}, True),
        ("if c: x = 1\nuse(x)", {1}, False),
        ("if c: x = 1\nelse: raise E\nuse(x)", {1}, True),
        ("x = 1\nif c: x = 2\nelse: use(x)", {1}, True),
        ("x = 1\nfor _ in c:\n use(x)\n x = 2", {1, 2}, True),
        ("x = 1\nwhile c:\n if d:\n  x = 2\n  continue\n use(x)", {1, 2}, True),
        ("x = 1\nwhile c:\n x = 2\n break\nuse(x)", {1, 2}, True),
        ("x = 1\ntry:\n x = 2\n f()\nexcept E: use(x)", {1, 2}, True),
        ("x = 1\ntry: x = 2\nexcept E: x = 3\nelse: use(x)", {2}, True),
        ("x = 1\nwith c: x = 2\nuse(x)", {2}, True),
        ("x, y = 1, 2\nuse(y)", {2}, True),
        ("o.x = 1\nif c: o.x = 2\nuse(o.x)", {1, 2}, True),
    ],
)
def test_reaching(source, values, certain):
    module, node = marked(source)
    found = module.reaching(node)
    assert ({ast.literal_eval(b.value) for b in found.bindings}, found.certain) == (values, certain)


@pytest.mark.parametrize(
    ("line", "suppressed"),
    [
        ("torch.load(p)  # noqa", True),
        ("torch.load(p)  # NOQA:E501,TOR501 since", True),
        ("torch.load(p)  # type: ignore # noqa: E501 TOR501", True),
        ("torch.load(p)  # noqa F841", True),
        ('torch.load("""a\nb""")  # noqa: TOR501', True),
        ("torch.load(p)\n# flake8: noqa", True),
        ("torch.load(p)\n# torchfix: noqa: TOR501", True),
        ("torch.load(p)\n# flake8: noqa: E501", False),
        ("torch.load(p)  # noqa: TOR5", False),
        ("torch.load(p)  # noqa: tor501", False),
        ("torch.load(p)  # noqa: TOR502", False),
        ("torch.load('# noqa')", False),
        ("torch.load(\np)  # noqa", False),
    ],
)
def test_noqa(tmp_path, line, suppressed):
    status = torchfix(write(tmp_path, {"a.py": f"import torch\n{line}\n"})).status
    assert status == (0 if suppressed else 1)
