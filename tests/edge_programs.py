"""Working programs on which a careless form of a safe fix fails, or gives another result.

Each is `main.py`, which leaves its outcome in `result`, and the files around it.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Program(NamedTuple):
    code: str
    # The fix of the findings in `main.py`: "safe", "unsafe", "none", or "no finding".
    outcome: str
    main: str
    others: Mapping[str, str] = {}
    written: str = ""  # A part of `main.py` after the safe fixes.

    @property
    def files(self):
        texts = {"main.py": self.main, **self.others}
        return {name: f"import torch\n{text}\n" for name, text in texts.items()}


_SCALER = "scaler = torch.cuda.amp.GradScaler(enabled=False)\n"
_OLD_SCALER = "from torch.cuda.amp import GradScaler\n"
_METERS = """class Meters(dict):
    def add_(self, name, value):
        self[name] = value"""
_PAIR = """import itertools
class Pair:
    def __init__(self):
        self.a, self.b = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
        self.b.weight = self.a.weight
    def parameters(self):
        return itertools.chain(self.a.parameters(), self.b.parameters())"""
_COUNT = 'result = len(optimizer.param_groups[0]["params"])'
_STEP = "p = torch.ones(2)\np.grad = torch.ones(2)\n"
_IN_HALF = 'with torch.autocast("cpu", dtype=torch.float16{}):\n    result = step.run()'
_DTYPE = "str((torch.ones(1, 1) @ torch.ones(1, 1)).dtype)"
_PARSE = 'result = vars(parser.parse_args(["--local_rank", "1"]))'

PROGRAMS = {
    "scaler class taken from another file": Program(
        "TOR101",
        "none",
        f"import check\n{_SCALER}result = check.is_scaler(scaler)",
        {
            "compat.py": _OLD_SCALER,
            "check.py": "from compat import GradScaler\n"
            "def is_scaler(x): return isinstance(x, GradScaler)",
        },
    ),
    "scaler made where its class is passed on": Program(
        "TOR101",
        "none",
        f"{_OLD_SCALER}def make(): return GradScaler(enabled=False)\n"
        "import check\nresult = check.passes()",
        {
            "check.py": "def passes():\n    from main import GradScaler, make\n"
            "    return isinstance(make(), GradScaler)"
        },
    ),
    "scaler class renamed twice": Program(
        "TOR101",
        "none",
        f"from kinds import *\n{_SCALER}result = isinstance(scaler, KINDS)",
        {
            "compat.py": "Scaler = torch.cuda.amp.GradScaler",
            "kinds.py": "from compat import Scaler as Old\nKINDS = (Old, int)",
        },
    ),
    "scaler class through a module that is passed on": Program(
        "TOR101",
        "none",
        f"import compat\n{_SCALER}result = isinstance(scaler, compat.amp.GradScaler)",
        {"compat.py": "from torch.cuda import amp"},
    ),
    "scaler class in a registry": Program(
        "TOR101",
        "none",
        f"from kinds import kind\n{_SCALER}result = kind(scaler)",
        {
            "kinds.py": "import functools\nkind = functools.singledispatch(lambda x: 0)\n"
            "kind.register(torch.cuda.amp.GradScaler, lambda x: 1)"
        },
    ),
    "another class of that name": Program(
        "TOR101",
        "safe",
        f"import own\n{_SCALER}result = isinstance(scaler, own.GradScaler)",
        {"own.py": "class GradScaler: pass"},
    ),
    "autocast tested in another file": Program(
        "TOR101",
        "unsafe",
        "import check\nresult = check.is_cast(torch.cpu.amp.autocast())",
        {"check.py": "def is_cast(x): return isinstance(x, torch.cpu.amp.autocast)"},
    ),
    "autocast that nothing encloses": Program(
        "TOR101",
        "safe",
        "def run():\n    with torch.no_grad(), torch.cpu.amp.autocast():\n"
        f"        return {_DTYPE}\nresult = run()",
        written='"cpu", dtype=torch.bfloat16):',
    ),
    "autocast enclosed by its caller": Program(
        "TOR101",
        "safe",
        f"def run():\n    with torch.cpu.amp.autocast():\n        return {_DTYPE}\n"
        "run()\nimport outer\nresult = outer.result",
        {"outer.py": "import main as step\n" + _IN_HALF.format("")},
        '"cpu", dtype=torch.bfloat16)',
    ),
    "autocast after a new default": Program(
        "TOR101",
        "safe",
        f"import start\nwith torch.cpu.amp.autocast():\n    result = {_DTYPE}",
        {"start.py": 'torch.set_autocast_dtype("cpu", torch.float16)'},
    ),
    "autocast without a cache around it": Program(
        "TOR101",
        "safe",
        "class step:\n    def run():\n        with torch.cpu.amp.autocast():\n"
        "            return torch.is_autocast_cache_enabled()\n"
        + _IN_HALF.format(", cache_enabled=False"),
    ),
    "autocast turned off and on again": Program(
        "TOR101",
        "safe",
        "import inner\nclass step:\n    def run():\n"
        "        with torch.cpu.amp.autocast(False):\n            return inner.run()\n"
        + _IN_HALF.format(""),
        {"inner.py": f'def run():\n    with torch.autocast("cpu"):\n        return {_DTYPE}'},
    ),
    "autocast only turned off": Program(
        "TOR101",
        "safe",
        "class step:\n    def run():\n        with torch.cpu.amp.autocast(False):\n"
        f"            return {_DTYPE}\n" + _IN_HALF.format(""),
        written='"cpu", enabled=False):',
    ),
    "name mocked by string": Program(
        "TOR101",
        "unsafe",
        "def used(): return torch.cuda.memory_cached()\nimport fake\nresult = fake.call(used)",
        {
            "fake.py": "from unittest import mock\n"
            '@mock.patch("torch.cuda.memory_cached", lambda: 7)\ndef call(f): return f()'
        },
    ),
    "imported module mocked by string": Program(
        "TOR101",
        "unsafe",
        "import torch.cuda.amp as amp\ndef make(): return amp.GradScaler()\n"
        "import fake\nresult = fake.call(make)",
        {
            "fake.py": "from unittest import mock\ndef call(f):\n"
            '    with mock.patch(\n        "main.amp"\n    ) as amp:\n'
            "        return f() is amp.GradScaler()"
        },
    ),
    "function replaced by one with fewer arguments": Program(
        "TOR003",
        "unsafe",
        "import fast\nresult = torch.utils.checkpoint.checkpoint(abs, -1)",
        {
            "fast.py": "import torch.utils.checkpoint\n"
            "torch.utils.checkpoint.checkpoint = lambda f, *args: f(*args)"
        },
    ),
    "test that expects the warning": Program(
        "TOR101",
        "no finding",
        "import pytest\nwith pytest.warns(FutureWarning):\n"
        "    result = torch.nn.init.constant(torch.empty(1), 2).item()",
    ),
    "test that expects the error": Program(
        "TOR556",
        "unsafe",
        "import pytest\nwith pytest.raises(ValueError):\n"
        "    torch.utils.data.DataLoader([1], prefetch_factor=2)\nresult = 1",
    ),
    "class that is known by its name": Program(
        "TOR101", "unsafe", "result = type(torch.nn.NLLLoss2d()).__name__"
    ),
    "singular, empty, batched and complex matrices": Program(
        "TOR101",
        "unsafe",
        "eye = torch.eye(2)\n"
        "matrices = torch.ones(2, 2), eye * 0, torch.ones(0, 0), eye.repeat(2, 1, 1), eye * 1j\n"
        "result = [repr(torch.lu(a)) for a in matrices]\n"
        "for a in matrices:\n    lu, pivots, infos = torch.lu(a, get_infos=True)\n"
        "    result += [repr((infos, torch.lu_solve(a, lu, pivots), torch.lu(a)[-1]))]",
    ),
    "range whose dtype is None": Program(
        "TOR101",
        "unsafe",
        "class options:\n    dtype = None\nresult = repr(torch.range(0, 2, dtype=options.dtype))",
    ),
    "range to a size that is no count": Program(
        "TOR101",
        "unsafe",
        "class box:\n    size = lambda: 1.5\nresult = torch.range(0, box.size()).tolist()",
    ),
    "range that is expected to fail": Program(
        "TOR101",
        "unsafe",
        "try:\n    result = torch.range(1, len([])).tolist()\nexcept RuntimeError:\n    result = 0",
    ),
    "add_ of another class": Program(
        "TOR111",
        "no finding",
        'from meters import Meters\nresult = meters = Meters()\nmeters.add_("loss", 1)\n'
        "for key in range(2):\n    meters.add_(key, 2)",
        {"meters.py": _METERS},
    ),
    "add_ of an object from elsewhere": Program(
        "TOR111",
        "unsafe",
        "def count(total, weight, x):\n    total.add_(weight, x)\nresult = 1",
    ),
    "add_ of a tensor beside such a class": Program(
        "TOR111",
        "unsafe",
        f"{_STEP}p.data.add_(-0.1, p.grad.data)\nresult = p.tolist()",
        {"meters.py": _METERS},
    ),
    "scale after the tensor": Program(
        "TOR111",
        "safe",
        f"{_STEP}p.data.add_(-0.1, p.grad.data)\np.addcmul_(1, p, p.sqrt())\nresult = p.tolist()",
        written="p.data.add_(p.grad.data, alpha=-0.1)\np.addcmul_(p, p.sqrt())",
    ),
    "scale that the next argument changes": Program(
        "TOR111",
        "safe",
        f"{_STEP}rates = [1.0, 2.0]\np.add_(rates[-1], p.grad * rates.pop())\n"
        "scale = torch.tensor(2.0)\np.add_(-scale, scale.mul_(2))\nresult = p.tolist()",
    ),
    "tied weight": Program(
        "TOR504",
        "safe",
        "import pairs\ndef build(pair):\n    return torch.optim.SGD(set(pair.parameters()), 1)\n"
        f"optimizer = build(pairs.Pair())\n{_COUNT}",
        {"pairs.py": _PAIR},
        "list(dict.fromkeys(pair.parameters()))",
    ),
    "tied weight behind named_parameters": Program(
        "TOR504",
        "safe",
        "from nets import net\n"
        f"optimizer = torch.optim.SGD({{p for p in net.parameters()}}, 1)\n{_COUNT}",
        {
            "nets.py": "class Twice(torch.nn.Linear):\n    def named_parameters(self, **_):\n"
            '        return [("a", self.weight), ("b", self.weight)]\nnet = Twice(1, 1)'
        },
    ),
    "parameters of another package": Program(
        "TOR504",
        "safe",
        "import types\nw = torch.ones(1)\npair = types.SimpleNamespace(parameters=lambda: [w, w])\n"
        f"optimizer = torch.optim.SGD(set(pair.parameters()), 1)\n{_COUNT}",
    ),
    "difference with what may be a list": Program(
        "TOR504",
        "safe",
        "net = torch.nn.Linear(2, 2)\nfrozen = [net.bias] if net.training else set()\n"
        f"optimizer = torch.optim.SGD(set(net.parameters()).difference(frozen), 1)\n{_COUNT}",
        written="excluded = set(frozen)",
    ),
    "difference with a call that changes the model": Program(
        "TOR504",
        "safe",
        "net = torch.nn.Sequential(torch.nn.Linear(1, 1))\n"
        "def grow():\n    net.append(torch.nn.Linear(1, 1))\n    return []\n"
        f"optimizer = torch.optim.SGD(set(net.parameters()) - set(grow()), 1)\n{_COUNT}",
    ),
    "group that may be one tensor": Program(
        "TOR504",
        "unsafe",
        "net = torch.nn.Linear(2, 2)\nchosen = net.weight if net.training else {net.bias}\n"
        f'optimizer = torch.optim.SGD([{{"params": chosen}}], 1)\n{_COUNT}',
    ),
    "plateau from another file": Program(
        "TOR553",
        "unsafe",
        "from torch.optim.lr_scheduler import _LRScheduler\nfrom plans import s\n"
        "result = s.step() if isinstance(s, _LRScheduler) else s.step(0.5)",
        {
            "plans.py": "optimizer = torch.optim.SGD([torch.ones(1)], 1)\n"
            "s = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)"
        },
    ),
    "version test that has been wrong for a while": Program(
        "TOR550", "unsafe", 'result = torch.__version__[:3] < "2.2"'
    ),
    "prefetcher named like a loader": Program(
        "TOR554",
        "unsafe",
        "from feeds import loader\nresult = iter(loader).next()",
        {
            "feeds.py": "class Feed:\n    def __iter__(self): return self\n"
            "    def __next__(self): raise StopIteration\n    def next(self): return None\n"
            "loader = Feed()"
        },
    ),
    "option of a parser of the project": Program(
        "TOR552",
        "unsafe",
        'from options import parser\nresult = parser.add_argument("--local_rank", default=0)',
        {
            "options.py": "class Parser:\n    def add_argument(self, flag, default): return flag\n"
            "parser = Parser()"
        },
    ),
    "new flag added in another file": Program(
        "TOR552",
        "unsafe",
        f'from options import parser\nparser.add_argument("--local_rank", type=int)\n{_PARSE}',
        {
            "options.py": "import argparse\nparser = argparse.ArgumentParser()\n"
            'parser.add_argument("--local-rank", type=int)'
        },
    ),
    "rank that torchrun sets": Program(
        "TOR552",
        "safe",
        "import argparse, os\nos.environ['LOCAL' + '_RANK'] = '1'\n"
        "parser = argparse.ArgumentParser()\n"
        'parser.add_argument("--local_rank", type=int, default=-1)\n'
        "result = parser.parse_args([]).local_rank",
    ),
    "betas that also name the run": Program(
        "TOR556",
        "unsafe",
        "BETAS = (0, 0.9)\ndef build(p): return torch.optim.Adam(p, betas=BETAS)\n"
        "result = str(BETAS)",
    ),
    "two complex frames": Program(
        "TOR557",
        "unsafe",
        "a = b = torch.ones(3) * 1j\nresult = repr(torch.istft(torch.stack([a, b], -1), 4))",
    ),
    "spectrum of a complex signal": Program(
        "TOR557",
        "unsafe",
        "spectrum = torch.stft(torch.ones(8) * 1j, 4)\n"
        "result = repr(torch.istft(spectrum, 4, return_complex=True))",
    ),
    "pairs viewed as complex": Program(
        "TOR557",
        "no finding",
        "real = imag = torch.ones(3, 2)\n"
        "pairs = torch.stack([real, imag], -1).view(torch.cfloat).squeeze(-1)\n"
        "result = repr(torch.istft(pairs, 4))",
    ),
    "function named like a method of tensors": Program(
        "TOR558",
        "no finding",
        "def masked_fill(image, value): return image + value\n"
        "result = masked_fill(torch.full([1], 5).byte(), 1).tolist()",
    ),
    "masked_fill of another class": Program(
        "TOR558",
        "unsafe",
        "from images import Image\n"
        "result = Image().masked_fill(torch.full([1], 5).byte()).tolist()",
        {"images.py": "class Image:\n    def masked_fill(self, m): return m"},
    ),
    "mask with its bits flipped": Program(
        "TOR558", "none", "def hide(x, seen): return x.masked_fill(~seen.byte(), 0)\nresult = 1"
    ),
    "scaler class as a default": Program(
        "TOR101",
        "unsafe",
        f"import kinds\n{_SCALER}result = kinds.check(scaler)",
        {"kinds.py": "def check(x, kind=torch.cuda.amp.GradScaler): return isinstance(x, kind)"},
    ),
    "method of the scaler replaced": Program(
        "TOR101",
        "unsafe",
        f"import fixed\n{_SCALER}result = scaler.get_scale()",
        {"fixed.py": "torch.cuda.amp.GradScaler.get_scale = lambda self: 5"},
    ),
    "autocast made by an import inside another": Program(
        "TOR101",
        "safe",
        f"@torch.cpu.amp.autocast()\ndef run(): return {_DTYPE}\nresult = run()",
        {"outer.py": 'with torch.autocast("cpu", dtype=torch.float16):\n    import main'},
        "dtype=torch.bfloat16",
    ),
    "functions that are known by their names": Program(
        "TOR101",
        "unsafe",
        "result = [f.__name__ for f in (torch.nn.init.eye, torch.nn.init.dirac)]",
    ),
    "warnings that are counted": Program(
        "TOR101",
        "no finding",
        "import warnings\nwith warnings.catch_warnings(record=True) as caught:\n"
        f'    warnings.simplefilter("always")\n    {_SCALER}result = len(caught)',
    ),
    "name mocked by a computed string": Program(
        "TOR110",
        "none",
        "from unittest import mock\nfrom torch import meshgrid\n"
        'with mock.patch(f"{__name__}.meshgrid", abs):\n    result = meshgrid(1)',
    ),
    "names mocked together": Program(
        "TOR110",
        "unsafe",
        "import fake\nresult = torch.meshgrid(1)",
        {"fake.py": "from unittest import mock\nmock.patch.multiple(torch, meshgrid=abs).start()"},
    ),
    "names replaced in a loop": Program(
        "TOR110",
        "unsafe",
        "import fake\nresult = torch.meshgrid(1)",
        {"fake.py": 'for name in ["meshgrid"]:\n    setattr(torch, name, abs)'},
    ),
    "sampler with a second base": Program(
        "TOR532",
        "none",
        "class Base(torch.utils.data.Sampler):\n"
        "    def __init__(self, data): super().__init__(data)\n"
        "from keeps import Keeps\nclass Both(Base, Keeps): pass\nresult = vars(Both([1]))",
        {"keeps.py": "class Keeps:\n    def __init__(self, data=None): self.data = data"},
    ),
    "parameters set on the object": Program(
        "TOR504",
        "safe",
        "net = torch.nn.Linear(1, 1)\nnet.parameters = lambda: [net.bias, net.bias]\n"
        f"optimizer = torch.optim.SGD(set(net.parameters()), 1)\n{_COUNT}",
    ),
    "betas that a caller gives as tensors": Program(
        "TOR556",
        "unsafe",
        "def build(a=0, b=0.9): return torch.optim.Adam([torch.ones(1)], betas=(a, b))\n"
        'result = repr(build(torch.tensor(0.5), torch.tensor(0.9)).defaults["betas"])',
    ),
    "caller that expects a TypeError": Program(
        "TOR503",
        "unsafe",
        "def peak(x, **options):\n    try:\n        return torch.fft.fft(x).argmax(**options)\n"
        "    except RuntimeError:\n        return 0\nimport tries\nresult = tries.both()",
        {
            "tries.py": "def both():\n    from main import peak\n    try:\n"
            "        return peak(torch.ones(2), fast=True)\n"
            "    except TypeError:\n        return 1"
        },
    ),
}
