"""The old NCCL backend opened a communicator for each GPU that it was given a tensor on. That of
PyTorch 2.15 binds a group to one GPU, and refuses tensors on any other.

The rule reports a process that shows itself to use several:

- collectives on one group whose tensors are on different GPUs, such as `cuda:0` and `cuda:1`, or
  `2 * rank` and `2 * rank + 1`;
- a collective in a loop that moves on to another GPU in each round;
- `DistributedDataParallel` around a model, defined in the same file, with layers on different GPUs.

There is no fix. Start one process for each GPU, or copy tensors to the bound GPU for each
collective. The `"nccl-legacy"` backend keeps the old behaviour, but only in 2.15.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise

from torchfix.api import (
    Context,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    bind,
    definition,
    last_name,
    method,
    passed,
)
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.distributed._backends import may_be_nccl
from torchfix_codemods.rules.distributed._gpus.indices import gpu_index, placement, surely_differ

# The parameters of each, up to the group.
_COLLECTIVES = {
    "torch.distributed.all_gather": ("tensor_list", "tensor", "group"),
    "torch.distributed.all_gather_into_tensor": ("output_tensor", "tensor", "group"),
    "torch.distributed.all_reduce": ("tensor", "op", "group"),
    "torch.distributed.broadcast": ("tensor", "src", "group"),
    "torch.distributed.irecv": ("tensor", "src", "group"),
    "torch.distributed.isend": ("tensor", "dst", "group"),
    "torch.distributed.recv": ("tensor", "src", "group"),
    "torch.distributed.reduce": ("tensor", "dst", "op", "group"),
    "torch.distributed.send": ("tensor", "dst", "group"),
}
_DDP = (
    "torch.nn.parallel.DistributedDataParallel",
    "torch.nn.parallel.distributed.DistributedDataParallel",
)
_ADVICE = NoFix("start one process for each GPU, or copy the tensors to the bound one")


def check(module: Module, context: Context) -> Iterator[Report]:
    for call, evidence in several_gpus(module):
        yield Report(
            call, f"NCCL in PyTorch 2.15 binds a group to one GPU, but {evidence}", _ADVICE
        )


def several_gpus(module: Module) -> Iterator[tuple[ast.Call, str]]:
    for call, group, evidence in (*_collectives(module), *_split_models(module)):
        if may_be_nccl(module, group) and not depends_on_version(module, call):
            yield call, evidence


def _collectives(module: Module) -> Iterator[tuple[ast.Call, ast.expr | None, str]]:
    first_on_path: dict[object, tuple[ast.Call, ast.expr]] = {}
    for call in module.calls(*_COLLECTIVES):
        given = bind(call, _COLLECTIVES.get(module.resolve(call.func) or "", ()))
        tensor, group = given.get("tensor"), given.get("group")
        if tensor and (loop := _loop_over_gpus(module, call, tensor, group)):
            yield call, group, f"the loop on line {loop.lineno} gives it tensors on several"
        elif tensor and (device := placement(module, tensor)):
            # Under different tests, the calls may be those of different ranks.
            tests = tuple(module.control.conditions(call))
            path = module.tree.body_scope(call), tests, group and ast.dump(group)
            first, other = first_on_path.setdefault(path, (call, device))
            if surely_differ(module, device, other):
                yield call, group, f"line {first.lineno} gives it a tensor on another"


def _loop_over_gpus(
    module: Module, call: ast.Call, tensor: ast.expr, group: ast.expr | None
) -> ast.For | None:
    for _, loop, field, _ in module.tree.links_in_function(call):
        if not isinstance(loop, ast.For) or field != "body":
            continue
        is_filtered = len(module.control.conditions(call)) > len(module.control.conditions(loop))
        if is_filtered or (group and _follows(module, group, loop.target)):
            return None
        if _steps_through_gpus(module, tensor, loop):
            return loop
        items = module.value(loop.iter)
        if isinstance(items, ast.ListComp) and _follows(module, tensor, loop.target):
            if _steps_through_gpus(module, items.elt, items.generators[0]):
                return loop
    return None


def _steps_through_gpus(
    module: Module, tensor: ast.expr, loop: ast.For | ast.comprehension
) -> bool:
    device = placement(module, tensor)
    is_range = isinstance(loop.iter, ast.Call) and last_name(loop.iter.func) == "range"
    index = gpu_index(module, device) if device and is_range else None
    return isinstance(index, ast.Name | ast.BinOp) and _follows(module, index, loop.target)


def _follows(module: Module, node: ast.expr, target: ast.expr) -> bool:
    variables = {name.id for name in ast.walk(target) if isinstance(name, ast.Name)}
    return any(isinstance(part, ast.Name) and part.id in variables for part in module.sources(node))


def _split_models(module: Module) -> Iterator[tuple[ast.Call, ast.expr | None, str]]:
    for call in module.calls(*_DDP):
        given = bind(call, ["module"])
        model = module.value(given["module"]) if "module" in given else None
        cls = definition(module, model.func) if isinstance(model, ast.Call) else None
        init = method(module, cls, "__init__") if isinstance(cls, ast.ClassDef) else None
        if not init or not isinstance(model, ast.Call) or "device_ids" in given:
            continue
        layers = (statement.value for statement in init.body if isinstance(statement, ast.Assign))
        devices = filter(None, (placement(module, layer) for layer in layers))
        if any(surely_differ(module, *pair, passed(model, init)) for pair in pairwise(devices)):
            evidence = f"`{last_name(model.func)}` has layers on several"
            yield call, given.get("process_group"), evidence


rule = Rule(
    code="TOR513",
    name="several-gpus-in-group",
    doc=__doc__,
    triggers=("distributed", Uses(*_COLLECTIVES, *_DDP), Uses("cuda", "to", "device")),
    check=check,
    since="2.15",
)
