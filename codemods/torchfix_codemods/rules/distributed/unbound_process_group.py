"""The NCCL backend of PyTorch 2.15 no longer follows `torch.cuda.set_device`. Without
`device_id`, it takes `LOCAL_RANK`, or else the rank, modulo the number of GPUs. A job with any
other mapping starts its communicator on the wrong GPU.

The finding is "breaks" where the source shows such a mapping: a table, arithmetic, a fixed GPU, or
an option or a parameter that names one. Where the GPU is the rank, which 2.15 picks too, or cannot
be seen, it only warns.

The fix binds the GPU that the program itself selects, before or after the call: with `set_device`,
an indexed device, `.to(rank)` or `device_ids=[rank]`. It uses only names that are bound at the
call, and never reorders statements. It follows the GPU and the backend to their callers, options
and defaults, in other files too, and guards against what it does not see there:

```python
torch.cuda.set_device(slot)
dist.init_process_group(
    backend, device_id=torch.device("cuda", slot) if "nccl" in str(backend).lower() else None
)
```

- A backend that may be anything is tested for every spelling of NCCL, as above.
- A backend of `None` becomes `Backend.UNDEFINED`, which means the same. With `None` and a device,
  torch would cut the timeout from 30 minutes to 10.
- An index that may be -1, which `set_device` ignores, gets `if slot >= 0`.
- What may be an index, a string or a device becomes `torch.device(slot) if slot != -1`.

Where no file of the program selects a GPU, the fix writes out the choice that 2.15 makes itself,
under a comment that marks it as the place to change.

Where the source does not show the GPU, but a [trace](trace.md) shows that each process had selected
it by the call, the fix binds `torch.cuda.current_device()`. That is safe if the trace has several.

`device_id` needs torch 2.3. Before 2.15, passing it also makes NCCL start eagerly and split the
communicator for `new_group`, as 2.15 always does.

### Unsafe fixes

- Another function of the program selects a GPU that may be a different one.
- Nothing makes a GPU the current one, but the code uses that, as in `.cuda()`, or the
  function puts something on a device that may be another.
- An attribute is read earlier than before, and may be a property of a class that is not seen.
- A mock of the call checks its arguments, or cannot take `device_id`.
- The program makes a gloo group of some ranks, since before 2.15 only the other ranks then split.
- The program has over 5,000 files, and so is not searched.

### Reported, not fixed

- The GPU is chosen by a caller, in another function, from configuration, or from `get_rank()`.
  Once `set_device` has run, it is `torch.device("cuda", torch.cuda.current_device())`.
- The GPU is read from an object or the environment, and code that may change those runs between
  that and the call. Only printing, logging, seeding, barriers and the like are known not to.
- The evidence conflicts, the index may be `None`, or one process drives several GPUs (see TOR513).
- The call has `*args` or `**kwargs`, which may already hold `device_id`.
- Any file of the program makes a group on some ranks only, or with `use_local_synchronization`.
  With a bound device, `new_group` splits the default group, and every rank must take part. 2.15
  binds one either way.
- `CUDA_VISIBLE_DEVICES` or an `NCCL_*` variable is set after the call, and so too late.
- `device_id` is passed but may be `None`, whatever the GPUs, or for one spelling of NCCL.
- `new_group` makes an NCCL group in a gloo world, which has no device to pass on.
- A comment at the call mentions `device_id`, so it was left out on purpose.

### Left alone

- gloo, MPI, fake, `nccl-legacy` and other backends, and calls that already bind a device.
"""

import ast
import itertools
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Context,
    Fix,
    Module,
    NoFix,
    Project,
    Report,
    Rule,
    Unprovable,
    Uses,
    bind,
    dotted,
    string,
    unpacked,
)

_WITHOUT = "without `device_id`, NCCL in PyTorch 2.15"


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.distributed._backends import (
        NEW_GROUP,
        PARAMETERS,
        Backend,
        in_distributed,
        unpacked_value,
    )
    from torchfix_codemods.rules.distributed._gpus.choices import PASS_IT
    from torchfix_codemods.rules.distributed._gpus.devices import why_none
    from torchfix_codemods.rules.distributed._group_fixes import Fixer, ignored_choice
    from torchfix_codemods.rules.distributed._group_obstacles import WillHang

    def by_hand(node: ast.expr, call: ast.Call, reason: str) -> Report:
        return _report(node, ignored_choice(module, context, call), NoFix(reason))

    for use in module.references(*in_distributed("init_process_group")):
        call, parent = module.call_of(use), module.tree.parent(use)
        if (
            not call
            and isinstance(parent, ast.Call)
            and module.resolve(parent.func) == "functools.partial"
        ):
            given = bind(parent, ("function", *PARAMETERS))
            if (
                "device_id" not in given
                and Backend(module, parent, given.get("backend")).may_be_nccl
            ):
                yield by_hand(use, parent, "it is called elsewhere; pass `device_id` there")
        if not call:
            continue
        given = bind(call, PARAMETERS)
        backend = Backend(module, call, given.get("backend"))
        if not backend.may_be_nccl or _stores_device_id(module, call):
            continue
        if device := given.get("device_id") or unpacked_value(module, call, "device_id"):
            if why := why_none(module, call, device):
                yield by_hand(call, call, f"{why}; {PASS_IT}")
            elif missed := backend.missed_by(device):
                yield by_hand(call, call, f'it is None for "{missed}"; test for "nccl" with `in`')
            continue
        ignored = ignored_choice(module, context, call)
        try:
            yield _report(call, ignored, Fixer(module, context, call, backend, bool(ignored)).fix())
        except WillHang as reason:
            message = "NCCL in PyTorch 2.15 splits each new group from the default one"
            yield Report(call, message, NoFix(str(reason)))
        except Unprovable as reason:
            yield _report(call, ignored, NoFix(str(reason)))
    for call in module.calls(*in_distributed("new_group")):
        given = bind(call, NEW_GROUP)
        if Backend(module, call, given.get("backend")).names_nccl and not unpacked(call):
            device = given.get("device_id")
            if (not device or why_none(module, call, device)) and _world_is_gloo(module, context):
                yield by_hand(call, call, f"the default group has no GPU to pass on; {PASS_IT}")


def _report(node: ast.expr, ignored: str | None, fix: Fix | NoFix) -> Report:
    from torchfix_codemods.rules.distributed._group_fixes import BY_RANK

    if not ignored:
        return Report(node, f"{_WITHOUT} {BY_RANK}", fix, "warns")
    if isinstance(fix, NoFix) and fix.reason.startswith(f"{ignored.replace('ignores', 'pass')} "):
        fix = NoFix("pass that GPU as `device_id`")
    return Report(node, f"{_WITHOUT} {ignored}", fix)


def _world_is_gloo(module: Module, context: Context) -> bool:
    """By the file's own start of it, or else by those of the programs that the file is part of."""
    from torchfix_codemods.rules.distributed._backends import group_starts, may_be_nccl

    project = context.project
    paths = [] if group_starts(module) else sorted(project.fact(Project.program, context.path))
    others = (
        project.module(Path(p)) for p in paths if project.mentions(p, ("init_process_group",))
    )
    is_started = False
    for each in filter(None, itertools.chain([module], others)):
        if starts := group_starts(each):
            if may_be_nccl(each) or any("device_id" in bind(call) for call in starts):
                return False
            is_started = True
    return is_started


def _stores_device_id(module: Module, call: ast.Call) -> bool:
    names = set(map(dotted, unpacked(call))) - {None}
    for item in module.tree.all(ast.Subscript) if names else ():
        if string(item.slice) == "device_id" and dotted(item.value) in names:
            if module.tree.body_scope(item) is module.tree.body_scope(call):
                return True
    return False


rule = Rule(
    code="TOR502",
    name="unbound-process-group",
    doc=__doc__,
    triggers=(
        ("init_process_group", "new_group"),
        Uses("torch.distributed.init_process_group", "torch.distributed.new_group"),
    ),
    check=check,
    since="2.15",
)
