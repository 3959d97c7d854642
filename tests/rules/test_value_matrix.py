"""One value, given to eight rules in ten ways. Each rule is to see it in each way."""

from textwrap import indent
from typing import NamedTuple

import pytest

from findings import records


class Case(NamedTuple):
    code: str
    statement: str  # `{}` stands for the keyword argument.
    keyword: str
    bad: str
    good: str


CASES = {
    "saved object": Case(
        "TOR501", "torch.save({}, f='a.pt')\ntorch.load('a.pt')", "obj", "range(3)", "[3]"
    ),
    "backend": Case(
        "TOR502",
        "torch.cuda.set_device(1)\ntorch.distributed.init_process_group({})",
        "backend",
        "'nccl'",
        "'gloo'",
    ),
    "complex tensor": Case(
        "TOR503",
        "try:\n    torch.argmax({})\nexcept RuntimeError:\n    pass",
        "input",
        "torch.ones(2, dtype=torch.cfloat)",
        "torch.ones(2)",
    ),
    "set": Case("TOR504", "torch.optim.SGD({})", "params", "{a, b}", "[a, b]"),
    "region options": Case(
        "TOR525",
        "torch._higher_order_ops.invoke_subgraph.NestedCompileRegionOptions({})",
        "inductor_config_patches",
        "{'debug': True}",
        "{'max_autotune': True}",
    ),
    "betas": Case("TOR556", "torch.optim.Adam(p, {})", "betas", "(0, 0.9)", "(0.0, 0.9)"),
    "spectrum": Case(
        "TOR557", "torch.istft({}, n_fft=8)", "input", "torch.view_as_real(z)", "torch.fft.fft(z)"
    ),
    "mask": Case("TOR558", "x.masked_fill({}, value=0)", "mask", "m.byte()", "m.bool()"),
}
# The lines before the statement, which is indented as the last of them, and what it is given.
WAYS = {
    "conditional": ("v = VALUE if c else VALUE\n", "KEY=v"),
    "attribute": (
        "class A:\n    def __init__(self):\n        self.v = VALUE\n    def run(self):\n        ",
        "KEY=self.v",
    ),
    "default": ("def main():\n    run()\ndef run(v=VALUE):\n    ", "KEY=v"),
    "argument": ("def main():\n    run(VALUE)\ndef run(v):\n    ", "KEY=v"),
    "return": ("def make():\n    return VALUE\n", "KEY=make()"),
    "container": ("table = {'v': VALUE, 'other': 1.5}\n", "KEY=table['v']"),
    "mapping": ("options = dict(KEY=VALUE)\n", "**options"),
    "argparse": (
        "parser.add_argument('--v', default=VALUE)\nargs = parser.parse_args()\n",
        "KEY=args.v",
    ),
    "spawn": (
        "def main():\n    torch.multiprocessing.spawn(run, args=(VALUE,))\ndef run(rank, v):\n    ",
        "KEY=v",
    ),
    "import": ("from settings import V\n", "KEY=V"),
}
UNSEEN = {
    "spectrum": ("argparse",),
    "mask": ("argparse", "import"),
}


def findings(directory, case, way, value):
    before, given = (t.replace("KEY", case.keyword).replace("VALUE", value) for t in WAYS[way])
    head, _, margin = f"import torch\n{before}".rpartition("\n")
    files = {
        "main.py": f"{head}\n{indent(case.statement.format(given), margin)}\n",
        "settings.py": "from constants import V\n",
        "constants.py": f"import torch\nV = {value}\n",
    }
    return records(directory, case.code, files)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", CASES)
def test_the_value_is_seen(tmp_path, name, way):
    case = CASES[name]
    assert bool(findings(tmp_path, case, way, case.bad)) != (way in UNSEEN.get(name, ()))
    if (name, way) != ("backend", "argparse"):  # The user may choose NCCL.
        assert not findings(tmp_path, case, way, case.good)
