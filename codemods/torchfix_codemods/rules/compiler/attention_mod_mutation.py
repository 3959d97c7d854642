"""In PyTorch 2.15, `flex_attention` fails if its `score_mod` or `mask_mod` changes an argument in
place. Write it out of place:

```python
def add_bias(score, batch, head, query, key):
    return score + bias[query, key]  # Not `score += ...`, or `score.add_(...)`.
```

The rule looks at the file's functions that are given to `flex_attention`, `create_block_mask`,
`and_masks` or `or_masks`, or that are named `score_mod` or `mask_mod` in a file that imports
`flex_attention`. There is no fix, since the out-of-place form may promote the dtype.

### Left alone

- In-place changes to the function's own intermediate values, such as `mask &= window`.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Function,
    Module,
    NoFix,
    Report,
    Rule,
    argument_values,
    default_of,
    definition,
    executed,
)
from torchfix_codemods.idioms.version_guards import depends_on_version

_HOME = "torch.nn.attention.flex_attention"
_TAKERS = [
    f"{_HOME}.{name}" for name in ("flex_attention", "create_block_mask", "and_masks", "or_masks")
]
_MODS = ("score_mod", "mask_mod")


def check(module: Module, context: Context) -> Iterator[Report]:
    for function in dict.fromkeys(_mods(module)):
        body = [function.body] if isinstance(function, ast.Lambda) else function.body
        for node in executed(*body):
            name = _changed_name(node)
            if name and _is_argument(module, name, node) and not depends_on_version(module, node):
                message = f"`flex_attention` in PyTorch 2.15 fails if `{name}` is changed in place"
                yield Report(node, message, NoFix("compute a new tensor instead"))


def _mods(module: Module) -> Iterator[Function | ast.Lambda]:
    if not any(name.startswith(_HOME) for name in module.scopes.imported_names):
        return
    given = [value for call in module.calls(*_TAKERS) for value in argument_values(call)]
    # A compiled `flex_attention` goes by any name, but keeps its keywords.
    given += [keyword.value for keyword in module.tree.all(ast.keyword) if keyword.arg in _MODS]
    for value in given:
        function = definition(module, value) or module.value(value)
        if isinstance(function, Function | ast.Lambda):
            yield function
    yield from (function for function in module.tree.all(ast.FunctionDef) if function.name in _MODS)


def _changed_name(node: ast.AST) -> str | None:
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return name
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)):
            return name if method.endswith("_") and not method.startswith("_") else None
    return None


def _is_argument(module: Module, name: str, at: ast.AST) -> bool:
    """One of the tensors that `flex_attention` passes, and not an extra with a default."""
    for binding in module.reaching_name(name, at).bindings:
        if isinstance(binding.node, ast.arg) and name != "self":
            signature = module.tree.parent(binding.node)
            is_own = module.tree.parent(signature) is module.tree.body_scope(at)
            assert isinstance(signature, ast.arguments)
            return is_own and not default_of(binding.node, signature)
    return False


rule = Rule(
    code="TOR526",
    name="attention-mod-mutation",
    doc=__doc__,
    triggers=("flex_attention",),
    check=check,
    since="2.15",
)
