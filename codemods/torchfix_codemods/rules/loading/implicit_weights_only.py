"""Before PyTorch 2.6, `torch.load` without `weights_only` ran any code that the file held. The
default has been `True` since then, so this matters only to code that also runs on older releases.

```python
state = torch.load(path)                     # before
state = torch.load(path, weights_only=True)  # after
```

The fix is unsafe. On those releases, or under `TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD`, a file that holds
other objects stops loading; `torchfix inspect` shows what a file holds. TOR501 wraps the same load
with or without the argument.

Not fixed: a load with a `pickle_module`, one with `*` or `**` arguments, and a fallback for
releases that lack the argument. A load of the buffer that was just saved is TOR501's.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    AddArgument,
    Context,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    bind,
    is_none,
    unpacked,
)
from torchfix_codemods.idioms.loading import LOAD
from torchfix_codemods.idioms.unpacking import unpacks
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.loading._load_sites import is_fallback

_FLAG = "weights_only"
_MESSAGE = "`torch.load` without `weights_only` can run code from the file before PyTorch 2.6"
_NOTE = "before 2.6, a file that holds more than tensors and plain data then stops loading"


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.loading._round_trips import is_round_trip

    for call in module.calls(*LOAD):
        if _FLAG not in bind(call) and not unpacks(module, call, _FLAG):
            if not is_round_trip(module, call.func):
                yield Report(call, _MESSAGE, _fix(module, call))


def _fix(module: Module, call: ast.Call) -> Fix | NoFix:
    pickler = bind(call, ("f", "map_location", "pickle_module")).get("pickle_module")
    if pickler and not is_none(pickler):
        return NoFix("`pickle_module` rules out `True`; pass `False` if you trust the file")
    if unpacked(call):
        return NoFix("the unpacked arguments may hold it or a `pickle_module`; if not, pass `True`")
    if not module.resolve(call.func):
        return NoFix("this name does not always mean `torch.load`; call `torch.load` directly")
    if is_fallback(module, call.func) or depends_on_version(module, call):
        return NoFix("this may serve a release without the argument; if not, pass `True`")
    return Fix([AddArgument(call, "True", _FLAG)], safe=False, note=_NOTE, needs_torch="1.13")


rule = Rule("TOR102", "implicit-weights-only", __doc__, (Uses(*LOAD),), check, advice=True)
