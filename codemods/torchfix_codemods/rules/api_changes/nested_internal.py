"""`import torch` used to import `torch.nested._internal.nested_tensor` too. PyTorch 2.15 does not,
so reaching it as an attribute raises `AttributeError`, unless something else has imported it by
then. The fix imports it by name, beside `import torch`:

```python
import torch
import torch.nested._internal.nested_tensor

is_jagged = isinstance(x, torch.nested._internal.nested_tensor.NestedTensor)
```

### Reported, not fixed

- torch is imported under another name, or in more than one way.

### Left alone

- Files that import `torch.nested._internal.*` or `torch._dynamo`, which loads it.
"""

import ast
from collections.abc import Iterator

from torchfix.api import AddImport, Context, Fix, Module, NoFix, Report, Rule, Uses, dotted
from torchfix_codemods.idioms.version_guards import is_guarded

_MODULE = "torch.nested._internal.nested_tensor"
_LOADERS = ("torch.nested._internal.", "torch._dynamo")
_MESSAGE = f"`import torch` no longer imports `{_MODULE}` in PyTorch 2.15"


def check(module: Module, context: Context) -> Iterator[Report]:
    if any(name.startswith(_LOADERS) for name in module.scopes.imported_names):
        return
    for use in module.uses("nested_tensor"):
        if isinstance(use, ast.Attribute) and module.resolve(use) == _MODULE:
            if not is_guarded(module, use, "_internal", "nested_tensor"):
                yield Report(use, _MESSAGE, _fix(module, use))


def _fix(module: Module, use: ast.Attribute) -> Fix | NoFix:
    bindings = module.reaching_name("torch", use).bindings
    imports = [module.tree.statement(binding.node) for binding in bindings if binding.imported]
    if dotted(use) != _MODULE or len({id(module.tree.block(s)) for s in imports}) != 1:
        return NoFix(f"add `import {_MODULE}`")
    return Fix([AddImport(imports[-1], f"import {_MODULE}")], needs_torch="2.4")


rule = Rule(
    code="TOR523",
    name="nested-internal-attribute",
    doc=__doc__,
    triggers=("_internal", Uses(_MODULE)),
    check=check,
    since="2.15",
)
