"""On NCCL, the future of `all_gather(..., async_op=True)` used to hold one stacked tensor. In
PyTorch 2.15 it holds one tensor for each rank. `future.value()[0]` still runs, but is now the
tensor of rank 0 alone.

Read the list that you passed to `all_gather`, which is the same in every release:

```python
future = dist.all_gather(parts, tensor, async_op=True).get_future()
total = future.then(lambda _: torch.stack(parts).sum(0))
```

The rule reports each use of what `value()` or `wait()` returns, on the future itself or in a
callback given to `then` or `add_done_callback`. There is no fix, since the list may have been
reused by the time that it is read.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Function, Module, NoFix, Report, Rule, Uses, bind, definition
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.distributed._backends import may_be_nccl
from torchfix_codemods.rules.distributed._groups import in_distributed

_ALL_GATHER = in_distributed("all_gather")
_MESSAGE = "in PyTorch 2.15 an NCCL `all_gather` future holds a tensor for each rank, not one stack"


def check(module: Module, context: Context) -> Iterator[Report]:
    parameters = {
        parameter: gather
        for call, owner in _method_calls(module, "then", "add_done_callback")
        if call.args and (gather := _gather_behind(module, owner))
        for parameter in _first_parameter(module, call.args[0])
    }
    for read, owner in _method_calls(module, "value", "wait"):
        received = (parameters.get(binding.node) for binding in module.reaching(owner).bindings)
        gather = _gather_behind(module, owner) or next(filter(None, received), None)
        if not gather or isinstance(module.tree.parent(read), ast.Expr):
            continue
        group = bind(gather, ("tensor_list", "tensor", "group")).get("group")
        if may_be_nccl(module, group) and not depends_on_version(module, read):
            advice = f"read the list given to `all_gather` on line {gather.lineno} instead"
            yield Report(read, _MESSAGE, NoFix(advice))


def _method_calls(module: Module, *names: str) -> Iterator[tuple[ast.Call, ast.expr]]:
    for use in (use for name in names for use in module.uses(name)):
        if isinstance(use, ast.Attribute) and (call := module.call_of(use)):
            yield call, use.value


def _gather_behind(module: Module, future: ast.expr) -> ast.Call | None:
    match module.value(future):
        case ast.Call(func=ast.Attribute(value=work, attr="get_future")):
            call = module.value(work)
            if isinstance(call, ast.Call) and module.resolve(call.func) in _ALL_GATHER:
                return call
    return None


def _first_parameter(module: Module, callback: ast.expr) -> list[ast.AST]:
    function = definition(module, callback) or module.value(callback)
    if not isinstance(function, Function | ast.Lambda):
        return []
    parameters = function.args.posonlyargs + function.args.args
    return [*[parameter for parameter in parameters if parameter.arg != "self"][:1]]


rule = Rule(
    "TOR516",
    "all-gather-future",
    __doc__,
    ("get_future", Uses(*_ALL_GATHER)),
    check,
    since="2.15",
    severity="changes-results",
)
