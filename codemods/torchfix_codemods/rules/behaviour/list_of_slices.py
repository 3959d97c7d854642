"""A tensor is indexed with a list of slices, which warns since PyTorch 2.8.

```python
index = [slice(None)] * x.ndim
x[index]         # before
x[tuple(index)]  # after
```

The warning says that a later release will read the list as a tensor. The fix is unsafe, because the
source rarely shows that `x` is a tensor, and a class of your own may tell a list from a tuple.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Code, Context, Fix, Module, Report, Rule, Uses, WrapInCall
from torchfix_codemods.idioms.instances import always

_MESSAGE = "since PyTorch 2.8 indexing a tensor with a list of slices warns"
_NOTE = "a tensor reads a tuple in the same way, but another class may not"


def check(module: Module, context: Context) -> Iterator[Report]:
    holders = map(module.tree.parent, module.calls("builtins.slice"))
    if not any(isinstance(holder, ast.List | ast.ListComp) for holder in holders):
        return
    for subscript in module.tree.all(ast.Subscript):
        index = subscript.slice
        if isinstance(index, ast.Name | ast.List | ast.ListComp | ast.BinOp):
            if always(module, index, _lists_slices):
                fix = Fix([WrapInCall(index, ("tuple",))], safe=False, note=_NOTE)
                yield Report(index, _MESSAGE, fix)


def _lists_slices(code: Code) -> bool:
    module, node = code.module, code.node
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult):
        return _lists_slices(code.at(node.left)) or _lists_slices(code.at(node.right))
    items = [node.elt] if isinstance(node, ast.ListComp) else getattr(node, "elts", [])
    return isinstance(node, ast.List | ast.ListComp) and any(
        isinstance(item, ast.Call) and module.resolve(item.func) == "builtins.slice"
        for item in items
    )


rule = Rule(
    "TOR564",
    "list-of-slices",
    __doc__,
    (Uses("slice"), "torch"),
    check,
    since="2.8",
    severity="warns",
)
