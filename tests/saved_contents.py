"""Things that checkpoints hold, each with what torchfix must make of it.

The quick tests check the outcome, and the proof suite checks it against a real load.
"""

KINDS = """
import argparse, collections, dataclasses, datetime, decimal, enum, pathlib, random, types, uuid
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

@dataclasses.dataclass
class Inner:
    when: datetime.date

@dataclasses.dataclass(frozen=True)
class Config:
    inner: Inner
    rate: float = 0.1

class Colour(enum.Enum):
    RED = 1

class Pair(NamedTuple):
    left: int

@dataclasses.dataclass
class Starts:
    command: str = ""
    def __post_init__(self):
        print(self.command)

class Meter:
    def __init__(self):
        self.best = np.float64(1)

class Options(dict): ...

class Outer:
    class Nested: ...

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
        self.blocks = nn.ModuleList([nn.TransformerEncoderLayer(width, 1) for _ in range(2)])

def parsed():
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=pathlib.Path, default="runs")
    return parser.parse_args([])

def trained():
    net = nn.Linear(1, 1)
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.ones(1)).backward()
    optimizer.step()
    return optimizer
"""
NEW_PROTOCOL = "0"
_SCHEDULER = "torch.optim.lr_scheduler.{}.state_dict()"
OUTCOMES = {
    "plain": [
        "[torch.ones(2), {'a': (1, 2.0, None)}, {1}]",
        "trained().state_dict()",
        _SCHEDULER.format("MultiStepLR(trained(), [1])"),
        _SCHEDULER.format("OneCycleLR(trained(), 0.1, 9)"),
        "random.getstate()",
        "np.ones(2).tolist()",
        "np.random.randint(3)",
    ],
    "safe": [
        "argparse.Namespace(rate=1)",
        "parsed()",
        "vars(parsed())",
        "parsed().out / 'last.pt'",
        "Config(Inner(datetime.date(2020, 1, 1)))",
        "Colour.RED",
        "Pair(1)",
        "datetime.datetime.now(datetime.timezone.utc)",
        "types.SimpleNamespace(id=uuid.uuid4())",
        "decimal.Decimal(1)",
        "range(3)",
        "torch.__version__",
        "collections.defaultdict(list)",
    ],
    "unsafe": [
        "np.mean([1, 2])",
        "np.mean([[1, 2]], axis=0)",
        "torch.ones(1).numpy()",
        "np.array(['a', 'b'])",
        "np.random.get_state()",
        "np.random.default_rng()",
        "np.random.RandomState()",
        "Net(2)",
        "nn.Sequential(nn.Linear(1, 1))",
        "Meter()",
        "Starts()",
    ],
    "refused": [
        "collections.defaultdict(list, {'a': []})",
        "collections.deque([1])",
        "trained()",
        "Options(rate=1)",
        "Outer.Nested()",
        "eval",
        NEW_PROTOCOL,
    ],
}
CONTENTS = [(value, outcome) for outcome, values in OUTCOMES.items() for value in values]
RESUME = "import torch\n\n\ndef resume():\n    return torch.load('last.pt')['x']\n"


def project(value):
    protocol = ", pickle_protocol=4" * (value == NEW_PROTOCOL)
    train = KINDS[: KINDS.index("@")] + "from kinds import *\n\n"
    return {
        "kinds.py": KINDS,
        "train.py": f"{train}torch.save({{'x': {value}}}, 'last.pt'{protocol})\n",
        "resume.py": RESUME,
    }
