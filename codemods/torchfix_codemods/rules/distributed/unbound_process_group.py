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
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, bind, unpacked
from torchfix_codemods.idioms.unpacking import unpacked_entries
from torchfix_codemods.rules.distributed._backends import Backend
from torchfix_codemods.rules.distributed._gpus.devices import why_none
from torchfix_codemods.rules.distributed._groups import (
    NEW_GROUP,
    PARAMETERS,
    PASS_IT,
    group_starts,
    in_distributed,
    in_program,
)


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, call, outcome in (*_unbound_starts(module), *_unbound_subgroups(module)):
        # Few files get here, and the code for the fix takes 6 ms to import.
        from torchfix_codemods.rules.distributed._group_fixes import report

        yield report(module, context, node, call, outcome)


def _unbound_starts(module: Module) -> Iterator[tuple[ast.expr, ast.Call, Backend | NoFix]]:
    """Each place with its call, and the backend of one that may be fixed."""
    for use in module.references(*in_distributed("init_process_group")):
        holder = module.tree.parent(use)
        if call := module.call_of(use):
            backend = Backend(module, call)
            if backend.may_be_nccl and (outcome := _if_unbound(module, call, backend)):
                yield call, call, outcome
        elif isinstance(holder, ast.Call) and module.resolve(holder.func) == "functools.partial":
            parameters = ("function", *PARAMETERS)
            if "device_id" not in bind(holder, parameters):
                if Backend(module, holder, parameters).may_be_nccl:
                    yield use, holder, NoFix("it is called elsewhere; pass `device_id` there")


def _if_unbound(module: Module, call: ast.Call, backend: Backend) -> Backend | NoFix | None:
    spread = (value for _, value in unpacked_entries(module, call, "device_id"))
    if not (device := bind(call, PARAMETERS).get("device_id") or next(spread, None)):
        return backend
    if why := why_none(module, call, device):
        return NoFix(f"{why}; {PASS_IT}")
    if missed := backend.missed_by(device):
        return NoFix(f'it is None for "{missed}"; test for "nccl" with `in`')
    return None


def _unbound_subgroups(module: Module) -> Iterator[tuple[ast.expr, ast.Call, NoFix]]:
    for call in module.calls(*in_distributed("new_group")):
        if not unpacked(call) and Backend(module, call, NEW_GROUP).names_nccl:
            device = bind(call).get("device_id")
            if (not device or why_none(module, call, device)) and _world_is_gloo(module):
                yield call, call, NoFix(f"the default group has no GPU to pass on; {PASS_IT}")


def _world_is_gloo(module: Module) -> bool:
    """By the file's own start of it, or else by those of the programs that the file is part of."""
    files = [module] if group_starts(module) else in_program(module, "init_process_group") or []
    starts = [(each, call) for each in files for call in group_starts(each)]
    return bool(starts) and not any(
        "device_id" in bind(call) or Backend(each, call).may_be_nccl for each, call in starts
    )


rule = Rule(
    code="TOR502",
    name="unbound-process-group",
    doc=__doc__,
    triggers=(Uses("torch.distributed.init_process_group", "torch.distributed.new_group"),),
    check=check,
    since="2.15",
)
