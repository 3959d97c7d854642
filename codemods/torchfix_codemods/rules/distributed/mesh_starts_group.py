"""If no process group exists, `init_device_mesh` and `DeviceMesh` start one without a `device_id`.
In PyTorch 2.15 that group ignores `torch.cuda.set_device`, and takes `LOCAL_RANK`, or else the
rank, modulo the number of GPUs. A script with another mapping gets its communicator on the wrong
GPU.

The fix starts the group first, on the GPU that the script has selected:

```python
torch.cuda.set_device(gpus[local_rank])
if not dist.is_initialized():
    device_id = torch.device("cuda", torch.cuda.current_device())
    dist.init_process_group(dist.Backend.UNDEFINED, device_id=device_id)
mesh = init_device_mesh("cuda", (2, 4))
```

As with TOR502, `device_id` makes NCCL start eagerly before 2.15 too, `Backend.UNDEFINED` keeps
the timeout of 30 minutes, and the fix is unsafe or withheld beside a strict mock, another choice of
GPU, or a group that only some ranks make.

### Reported, not fixed

- The GPU is selected after the mesh, under a test, or in another function.

### Left alone

- Mappings that agree with PyTorch's under the usual launchers, such as `LOCAL_RANK` or
  `rank % device_count()`, and those that the file does not show.
- Files that start a group themselves, and library code, whose caller may have done so.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Fix,
    InsertBefore,
    Module,
    NoFix,
    Report,
    Rule,
    Unprovable,
    Uses,
    bind,
    dotted,
    end,
    last_name,
    spell,
    start,
    string,
    words,
)
from torchfix_codemods.idioms.new_variables import new_variable
from torchfix_codemods.idioms.start_up import earlier_group, entry_path
from torchfix_codemods.idioms.version_guards import depends_on_version

_MESH = [
    f"torch.distributed{home}.{name}"
    for home in ("", ".device_mesh", ".tensor", "._tensor")
    for name in ("DeviceMesh", "init_device_mesh")
]
_SETTERS = ("torch.cuda.set_device", "torch.accelerator.set_device_index")
_NEED_GROUP = ("torch.distributed.get_rank", "torch.distributed.get_world_size")
_STARTER_WORDS = {"ddp", "dist", "distributed"}
_BY_HAND = "call `init_process_group` with that GPU as `device_id` before the mesh"


def check(module: Module, context: Context) -> Iterator[Report]:
    if module.uses("init_process_group"):
        return
    for mesh in module.calls(*_MESH):
        kind = bind(mesh, ["device_type"]).get("device_type")
        if not kind or string(module.value(kind)) != "cuda" or depends_on_version(module, mesh):
            continue
        path = entry_path(module, mesh) if "_init_backend" not in bind(mesh) else None
        if path and not earlier_group(module, context, path) and not _has_group(module, mesh):
            for setter in (call for call in module.calls(*_SETTERS) if _is_custom(module, call)):
                message = (
                    f"in PyTorch 2.15, this mesh ignores the GPU chosen on line {setter.lineno}"
                )
                yield Report(mesh, message, _fix(module, context, mesh, setter))
                return


def _is_custom(module: Module, setter: ast.Call) -> bool:
    from torchfix_codemods.rules.distributed._gpus.kinds import is_own_mapping

    device = bind(setter, ["device"]).get("device")
    return device is not None and is_own_mapping(module, device)


def _has_group(module: Module, mesh: ast.Call) -> bool:
    """Whether an earlier call needs a group, or is named as if it starts one."""
    scope = module.tree.body_scope(mesh)
    return any(
        module.resolve(call.func) in _NEED_GROUP
        or not _STARTER_WORDS.isdisjoint(words(last_name(call.func)))
        for call in module.tree.all(ast.Call)
        if start(call) < end(mesh) and module.tree.body_scope(call) is scope
    )


def _fix(module: Module, context: Context, mesh: ast.Call, setter: ast.Call) -> Fix | NoFix:
    from torchfix_codemods.rules.distributed._gpus.choices import Choice
    from torchfix_codemods.rules.distributed._group_obstacles import (
        require_no_obstacle,
        risk_in_program,
        rival,
    )

    tree = module.tree
    statement, selection = tree.statement(mesh), tree.statement(setter)
    has_run = (
        tree.parent(setter) is selection
        and start(selection) < start(statement)
        and tree.block(selection) is tree.block(statement)
    )
    if not has_run:
        return NoFix(f"that may not have run yet; {_BY_HAND}")
    if any(start(other) > start(mesh) for other in module.calls(*_SETTERS)):
        return NoFix(f"a GPU is chosen later too; {_BY_HAND}")
    try:
        require_no_obstacle(module, context, mesh)
        risk = risk_in_program(module, context)
    except Unprovable as reason:
        return NoFix(str(reason))
    risk = risk or rival(module, context, Choice(setter, bind(setter, ["device"])["device"]))
    dist, torch = (
        spell(module, name, setter.func) if dotted(setter.func) else None
        for name in ("torch.distributed", "torch")
    )
    device = new_variable(module, context, "device_id", mesh)
    if not dist or not torch or not device:
        return NoFix(_BY_HAND)
    code = (
        f"if not {dist.code}.is_initialized():\n"
        f'    {device} = {torch.code}.device("cuda", {torch.code}.cuda.current_device())\n'
        f"    {dist.code}.init_process_group({dist.code}.Backend.UNDEFINED, device_id={device})"
    )
    edits = [*dist.edits, *torch.edits, InsertBefore(statement, code)]
    return Fix(edits, safe=not risk, note=risk, needs_torch="2.3")


rule = Rule(
    "TOR514", "mesh-starts-group", __doc__, ("set_device", Uses(*_MESH)), check, since="2.15"
)
