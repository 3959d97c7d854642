"""A call leaves out an argument that PyTorch now asks for.

| Call | Without the argument | Fix |
|---|---|---|
| `torch.meshgrid` | Warns | Adds `indexing="ij"`, which is what it does today |
| `softmax` and its relatives | Warns | None: the old `dim` depends on the input's rank |
| `torch.cross` | Warns | None: the old `dim` is the first of size 3 |
| `torch.stft` | Raises for a real signal | Unsafe: `return_complex=True`, inside `view_as_real` |

Calls with `**`, and code that does not run on the target, are left alone.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import (
    AddArgument,
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    WrapInCall,
    spell,
    string,
)
from torchfix_codemods.idioms.refusals import tested
from torchfix_codemods.idioms.unpacking import leaves_out
from torchfix_codemods.idioms.version_guards import is_guarded


class _Needed(NamedTuple):
    keyword: str
    position: int | None
    advice: str
    consequence: str = "warns on every current PyTorch"
    present_value: str | None = None  # That keeps what the call does.


_RANKED = "pass 0 for an input of 1 or 3 dimensions, and otherwise 1, unless you meant another"
_NEEDED = {
    "torch.meshgrid": _Needed("indexing", None, 'pass `indexing="ij"`', present_value='"ij"'),
    "torch.cross": _Needed("dim", 2, "pass the first dimension of size 3"),
    "torch.stft": _Needed(
        "return_complex",
        9,
        "pass `True`, and give the result to `torch.view_as_real` for the old shape",
        "raises for a real signal since PyTorch 2.0",
    ),
    **{
        f"torch.nn.functional.{name}": _Needed("dim", 1, _RANKED)
        for name in ("softmax", "log_softmax", "softmin")
    },
    **{
        f"torch.nn.{name}": _Needed("dim", 0, _RANKED)
        for name in ("Softmax", "LogSoftmax", "Softmin")
    },
}


def check(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*_NEEDED):
        name = module.resolve(call.func) or ""
        needed = _NEEDED.get(name)
        if not needed or not leaves_out(call, needed.keyword, needed.position):
            continue
        # A test may also look for the keyword in the function's signature.
        if is_guarded(module, call) or needed.keyword in map(string, tested(module, call)):
            continue
        fix: Fix | NoFix = NoFix(needed.advice)
        if needed.present_value and not module.tree.is_in_f_string(call):
            fix = Fix([AddArgument(call, needed.present_value, needed.keyword)], needs_torch="1.10")
        elif name == "torch.stft" and not module.tree.is_in_f_string(call):
            fix = _as_real_pairs(module, call) or fix
        message = f"`{name.rpartition('.')[2]}` without `{needed.keyword}` {needed.consequence}"
        yield Report(call, message, fix, "breaks" if name == "torch.stft" else None)


def _as_real_pairs(module: Module, call: ast.Call) -> Fix | None:
    if not (view := spell(module, "torch.view_as_real", call.func)):
        return None
    asked = AddArgument(call, "True", "return_complex")
    note = "this is the old result for a real signal and window; a complex one needs no change"
    edits = (asked, WrapInCall(call, (view.code,)), *view.edits)
    return Fix(edits, safe=False, note=note, needs_torch="1.7")


rule = Rule("TOR110", "implicit-argument", __doc__, (Uses(*_NEEDED),), check, severity="warns")
