"""The texts of the errors that known changes produce, for a failure at which no rule pointed.

An error that names what went, or itself says what to do, has no row.
"""

import re
from typing import NamedTuple

from torchfix_codemods.releases.table import reaches


class Cause(NamedTuple):
    since: str
    change: str  # It goes on from "Since PyTorch 2.1". Where others raise the text too, it hedges.
    advice: str
    code: str = ""  # A pattern for the function up to the line that fails, if the text is common.


# By a regular expression for part of the message.
CAUSES = {
    r"only bool and floating types of attn_mask": Cause(
        "2.0", "attention takes no mask of integers", "pass `mask.bool()`"
    ),
    r"(forward|_block)\(\) got an unexpected keyword argument '(tgt_|memory_)?is_causal'": Cause(
        "2.0", "a transformer tells its layers whether the mask is causal", "add that parameter"
    ),
    r"has no attribute '_optimizer_\w+_hooks'": Cause(
        "2.0", "an optimiser needs its tables of hooks", "call `super().__init__` in its class"
    ),
    r"NoneType|'bool' object has no attribute": Cause(
        "2.0",
        "`zero_grad()` sets gradients to None, not to zeros",
        "expect that, or pass it `set_to_none=False`",
        code=r"(?s)zero_grad\(\)(?:(?!backward).)*\.grad\b[^\n]*$",
    ),
    r"only supports boolean masks|expected BoolTensor for mask": Cause(
        "2.1", "a mask cannot be of dtype uint8", "pass `mask != 0`"
    ),
    r"all elements of target should be between 0 and 1": Cause(
        "2.1", "`binary_cross_entropy` checks its targets", "scale or clamp them"
    ),
    r"implicitly created only for real scalar outputs": Cause(
        "2.1", "`backward()` needs a real loss", "call it on `loss.real`"
    ),
    r"weight_norm of '\w+' not found in Param|'Parametrized\w+' .* attribute 'weight_[gv]'": Cause(
        "2.1",
        "`parametrizations` has a `weight_norm`, which stores its weights under other names",
        "keep to `torch.nn.utils.weight_norm`, or use `torch.nn.utils.parametrize` throughout",
    ),
    r"Unknown nonlinearity '(True|False)'": Cause(
        "2.3", "the fourth argument of `nn.RNN` is `nonlinearity`", "pass `bias` by keyword"
    ),
    r"(^|KeyError: )'momentum_buffer'$": Cause(
        "2.4", "SGD without momentum keeps no `momentum_buffer`", "read it with `get`"
    ),
    r"Weights only load failed": Cause(
        "2.6", "`torch.load` keeps to an allowlist", "run `torchfix inspect` on the file"
    ),
    r"betas must be either both floats": Cause(
        "2.6", "Adam refuses integers and NumPy's float32 in `betas`", "convert them with `float`"
    ),
    r"LRScheduler.__init__\(\) takes from 2 to 3 positional arguments but 4": Cause(
        "2.7", "schedulers have no `verbose`", "drop the last argument"
    ),
    r"mix of the legacy and new APIs": Cause(
        "2.9", "`allow_tf32` raises if `fp32_precision` disagrees", "use one of them throughout"
    ),
    r"No module named 'onnxscript'": Cause(
        "2.9", "`torch.onnx.export` uses a new exporter", "install that, or pass `dynamo=False`"
    ),
    r"zip\(\) argument 2 is (longer|shorter) than argument 1": Cause(
        "2.10",
        "a scheduler raises this if its optimiser has gained or lost a parameter group",
        "if it came from one, make the scheduler once the groups are final",
    ),
    r"not implemented for 'BComplex32'": Cause(
        "2.14", "bfloat16 with a complex number gives `bcomplex32`", "convert to float32 first"
    ),
}
# As NumPy's and PyTorch's comparisons give it, and below 1e-5.
_ROUNDING = r"relative difference[a-z ]*: \d[\d.]*e-(0[6-9]|[1-9]\d)"


def diagnosis(target: str, error: str, code: str) -> str:
    """The cause and what to do, or nothing. `error` is a message, with or without its class."""
    for said, (since, change, advice, before) in CAUSES.items():
        if re.search(said, error) and re.search(before, code) and reaches(target, since):
            return f"Since PyTorch {since} {change}; {advice}."
    if re.search(_ROUNDING, error):
        return (
            "The gap is as small as float32's rounding, which varies by CPU; widen the tolerance."
        )
    return ""
