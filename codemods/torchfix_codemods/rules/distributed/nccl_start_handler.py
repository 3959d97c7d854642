"""On a machine without a GPU, `init_process_group("nccl")` raised `ValueError`. PyTorch 2.15 raises
`RuntimeError`, so a fallback to gloo no longer runs. It is best to ask first:

```python
dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
```

### Unsafe fixes

The fix adds `RuntimeError` to the handler. It is unsafe because a failed rendezvous is a
`RuntimeError` too, and would then also take the fallback.

### Reported, not fixed

- Another handler gets the `RuntimeError`, or the classes are held in a variable.

### Left alone

- Handlers that neither start another group nor mention gloo, NCCL, CUDA, a GPU or the CPU. A
  missing `RANK` and a second start-up still raise `ValueError`.
- Calls that follow a test for a GPU or a `set_device`, or that always pass a `device_id`.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    ExtendTuple,
    Fix,
    Module,
    Report,
    Rule,
    bind,
    is_none,
    last_name,
    start,
    string,
    words,
)
from torchfix_codemods.idioms.handlers import losing_handler
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.distributed._gpus.devices import alternatives
from torchfix_codemods.rules.distributed._groups import group_starts

_FALLBACK_WORDS = {"cpu", "cuda", "gloo", "gpu", "gpus", "nccl"}
_NOTE = "a failed rendezvous would land here too; better test for a GPU"


def check(module: Module, context: Context) -> Iterator[Report]:
    reported = set()
    for call in group_starts(module):
        handler = losing_handler(module, call, "ValueError", "RuntimeError")
        if not handler or handler.node in reported or not _is_fallback(handler.node):
            continue
        if _may_meet_no_gpu(module, call) and not depends_on_version(module, call):
            reported.add(handler.node)
            message = (
                f"without a GPU, line {call.lineno} raises RuntimeError in PyTorch 2.15, "
                "not ValueError"
            )
            fix = Fix([ExtendTuple(handler.classes, "RuntimeError")], safe=False, note=_NOTE)
            yield Report(handler.classes, message, handler.obstacle or fix)


def _is_fallback(handler: ast.ExceptHandler) -> bool:
    texts = [string(node) or last_name(node) for node in ast.walk(handler)]
    said = words(" ".join(texts).replace("GPUs", "GPU"))
    return "init_process_group" in texts or not _FALLBACK_WORDS.isdisjoint(said)


def _may_meet_no_gpu(module: Module, call: ast.Call) -> bool:
    given = bind(call, ["backend"])
    backend, device = given.get("backend"), given.get("device_id")
    if not backend or (device and not any(map(is_none, alternatives(module, device)))):
        return False
    named = (string(part) or last_name(part) for part in module.sources(backend))
    if not any("nccl" in name.lower() and "legacy" not in name for name in named):
        return False
    tests = [backend, *(test for test, _ in module.control.conditions(call))]
    meanings = (module.resolve(part) or "" for test in tests for part in module.sources(test))
    if any(name.startswith(("torch.cuda.", "torch.accelerator.")) for name in meanings):
        return False
    scope, conditions = module.tree.body_scope(call), set(module.control.conditions(call))
    return not any(
        start(setter) < start(call)
        and module.tree.body_scope(setter) is scope
        and conditions.issuperset(module.control.conditions(setter))
        for setter in module.calls("torch.cuda.set_device")
    )


rule = Rule(
    code="TOR517",
    name="nccl-start-handler",
    doc=__doc__,
    triggers=("init_process_group", "ValueError", "except"),
    check=check,
    since="2.15",
)
