"""`require_grad` is a typo for `requires_grad`. A tensor accepts the assignment and ignores it,
so a parameter that was meant to be frozen keeps training.

```python
parameter.require_grad = False   # before
parameter.requires_grad = False  # after
```

The fix is unsafe, because it changes what trains. On a module neither spelling has any effect:
call `module.requires_grad_(False)`. In a file that also reads `require_grad`, nothing is fixed.

Where a class in the file has an attribute of that name, it is probably meant. Those assignments
are reported only when TOR002 is selected.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Fix, Module, NoFix, Replace, Report, Rule, Uses, dotted, last_name

_TYPO = "require_grad"
_MESSAGE = "PyTorch ignores `require_grad`, so this has no effect; the name is `requires_grad`"
_NOTE = "it changes what trains; on a module, call `requires_grad_()` instead"


def check(module: Module, context: Context) -> Iterator[Report]:
    for target in _targets(module):
        if not _is_own_attribute(module, target):
            yield Report(target, _MESSAGE, _fix(module, target))


def check_own_attributes(module: Module, context: Context) -> Iterator[Report]:
    reason = "a class here has an attribute of that name; rename it only if it is a typo"
    for target in _targets(module):
        if _is_own_attribute(module, target):
            yield Report(target, _MESSAGE, NoFix(reason))


def _targets(module: Module) -> list[ast.Attribute]:
    attributes = module.tree.near(_TYPO, ast.Attribute)
    return [node for node in attributes if node.attr == _TYPO and isinstance(node.ctx, ast.Store)]


def _is_own_attribute(module: Module, target: ast.Attribute) -> bool:
    return last_name(target.value) not in ("weight", "bias") and module.fact(_defines_attribute)


def _defines_attribute(module: Module) -> bool:
    classes = module.tree.all(ast.ClassDef)
    is_on_self = any(dotted(target.value) in ("self", "cls") for target in _targets(module))
    return is_on_self or any(module.scopes.bindings(cls, _TYPO) for cls in classes)


def _fix(module: Module, target: ast.Attribute) -> Fix | NoFix:
    if reads := [use for use in module.uses(_TYPO) if isinstance(use, ast.Attribute)]:
        return NoFix(f"line {reads[0].lineno} reads `require_grad`; rename them together")
    if target.lineno != target.end_lineno:
        return NoFix("the target spans several lines; rename it by hand")
    renamed = module.code(target).removesuffix(_TYPO) + "requires_grad"
    return Fix([Replace(target, renamed)], safe=False, note=_NOTE)


_TRIGGERS = (Uses(_TYPO),)
_RULE = Rule(
    "TOR002", "misspelt-requires-grad", __doc__, _TRIGGERS, check, severity="changes-results"
)
rules = (
    _RULE,
    _RULE._replace(name="own-require-grad", check=check_own_attributes, advice=True),
)
