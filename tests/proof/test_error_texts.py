"""Each text in the table of errors is one that the target really raises."""

import textwrap

import pytest

from proof.run import ANCIENT, NEW
from torchfix.api import release
from torchfix_codemods.releases.errors import CAUSES, diagnosis

START = """
import argparse, io, numpy, torch
from torch import nn, optim
from torch.nn.utils import parametrizations
from torch.optim import lr_scheduler
weight, x = nn.Parameter(torch.ones(2)), torch.ones(2, 1, 4)
sgd = optim.SGD([{"params": [weight]}, {"params": []}], lr=1.0)
class Wrapper(optim.Optimizer):
    def __init__(self):
        self.param_groups, self.state, self.defaults = sgd.param_groups, sgd.state, sgd.defaults
    def step(self):
        sgd.step()
class Layer(nn.TransformerEncoderLayer):
    def forward(self, src, src_mask=None, src_key_padding_mask=None):
        return src
"""
# With the release that each fails from, and some words of its cause.
PROGRAMS = [
    ("2.0", "attention", "nn.MultiheadAttention(4, 1)(x, x, x, attn_mask=torch.eye(2).byte())"),
    ("2.0", "zero_grad", "weight.sum().backward(); sgd.zero_grad(); (weight.grad == 0).all()"),
    ("2.0", "causal", "nn.TransformerEncoder(Layer(4, 1), 1)(x)"),
    ("2.0", "hooks", "wrapper = Wrapper(); wrapper.zero_grad(); wrapper.step()"),
    ("2.0", "hooks", "Wrapper().state_dict()"),
    ("2.1", "uint8", "x.masked_fill(x.byte(), 0)"),
    ("2.1", "uint8", "x.masked_select(x.byte())"),
    ("2.1", "targets", "nn.functional.binary_cross_entropy(x / 2, x * 2)"),
    ("2.1", "real loss", "(weight * 1j).sum().backward()"),
    ("2.1", "names", "nn.utils.remove_weight_norm(parametrizations.weight_norm(nn.Linear(1, 1)))"),
    ("2.1", "names", "parametrizations.weight_norm(nn.Linear(1, 1)).weight_g"),
    ("2.3", "fourth", "nn.RNN(2, 2, 1, True)"),
    ("2.4", "SGD", "weight.sum().backward(); sgd.step(); sgd.state[weight]['momentum_buffer']"),
    ("2.6", "allowlist", "torch.save(argparse.Namespace(), 'a.pt'); torch.load('a.pt')"),
    ("2.6", "betas", "optim.Adam([weight], betas=(0, 0.9))"),
    ("2.6", "betas", "optim.Adam([weight], betas=numpy.float32([0.5, 0.9]))"),
    ("2.7", "verbose", "lr_scheduler.LRScheduler.__init__(lr_scheduler.StepLR(sgd, 1), sgd, -1, False)"),
    ("2.9", "allow_tf32", "m = torch.backends.cuda.matmul; m.fp32_precision = 'tf32'; m.allow_tf32"),
    ("2.9", "allow_tf32", "c = torch.backends.cudnn; c.conv.fp32_precision = 'ieee'; c.allow_tf32"),
    ("2.9", "exporter", "torch.onnx.export(nn.ReLU(), (x,), io.BytesIO())"),
    ("2.10", "group", "s = lr_scheduler.LambdaLR(sgd, float); sgd.param_groups.pop(); s.step()"),
    ("2.10", "group", "s = lr_scheduler.LambdaLR(sgd, float); sgd.add_param_group({'params': []}); s.step()"),
    ("2.14", "bfloat16", "x.bfloat16() * 1j"),
]  # fmt: skip


def raised(torches, on, program, directory):
    attempt = f"""result = None
try:
{textwrap.indent(program, "    ")}
except Exception as error:
    result = [type(error).__name__, str(error)]
"""
    return torches.run(on, START + attempt, directory).value


@pytest.mark.parametrize(("since", "words", "program"), PROGRAMS)
def test_the_target_raises_the_text(torches, tmp_path, since, words, program):
    error, message = raised(torches, NEW, program, tmp_path)
    said = diagnosis(NEW, message, program)
    assert said.startswith(f"Since PyTorch {since} ") and words in said
    assert diagnosis(NEW, f"{error}: {message}", program) == said
    before = raised(torches, ANCIENT, program, tmp_path)
    assert bool(before and diagnosis(NEW, before[1], program)) == (
        release(since) <= release(ANCIENT)
    )


def test_every_row_is_run():
    for cause in CAUSES.values():
        assert any(since == cause.since and words in cause.change for since, words, _ in PROGRAMS)
