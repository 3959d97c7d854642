"""The rules on behaviour and on keywords find a value, or a base class, that stands elsewhere."""

import pytest

from findings import verdicts

STEP = "from torch.optim.lr_scheduler import StepLR\nclass Base(StepLR): pass\n"
OWN_INIT = STEP.replace("pass", "\n    def __init__(self, o, verbose): pass")
HEIR = "class Mine(Base):\n    def __init__(self, o): super().__init__(o, 1, verbose=False)\n"
ADAM = "import torch\n{}\ntorch.optim.Adam(p, {})\n"
OPTIONS = "import torch\nkw = dict(verbose=True)\n{}\ntorch.optim.lr_scheduler.StepLR(o, **kw)\n"
NEXT = "import torch\ndef first(it): return it.next()\nfirst(iter(train_loader))\n"


@pytest.mark.parametrize(
    ("code", "source", "other", "expected"),
    [
        ("TOR532", STEP + HEIR, "", ["safe"]),
        ("TOR532", f"from b import Base\n{HEIR}", STEP, ["safe"]),
        ("TOR532", "from b import Base\nBase(o, 1, verbose=False)\n", STEP, ["safe"]),
        ("TOR532", f"from b import Base\n{HEIR}", OWN_INIT, []),
        ("TOR532", OPTIONS.format("kw['gamma'] = 1"), "", [None]),
        ("TOR532", OPTIONS.format("kw.pop('verbose')"), "", []),
        ("TOR532", OPTIONS.format("del kw['verbose']"), "", []),
        ("TOR556", ADAM.format("v = 0 if c else 0", "betas=(v, 0.99)"), "", ["safe"]),
        ("TOR556", ADAM.format("kw = {'betas': (0, 0.9)}", "**kw"), "", ["safe"]),
        ("TOR556", ADAM.format("from b import BETAS", "betas=BETAS"), "BETAS = (0, 0.9)", [None]),
        ("TOR556", ADAM.format("from b import LOW", "betas=(LOW, 0.9)"), "LOW = 0", ["safe"]),
        ("TOR556", ADAM.format("from b import LOW", "betas=(LOW, 0.9)"), "LOW = 0.5", []),
        ("TOR554", NEXT, "", ["unsafe"]),
        ("TOR558", "def f(y): return y.byte()\nx.masked_fill(f(y), 0)\n", "", ["safe"]),
    ],
)
def test_verdict(tmp_path, code, source, other, expected):
    assert verdicts(tmp_path, code, {"a.py": source, "b.py": other}) == expected
