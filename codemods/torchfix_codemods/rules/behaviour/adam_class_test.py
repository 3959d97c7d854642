"""A test for `Adam` comes before one for `AdamW`, which is a subclass of it since PyTorch 2.7.

```python
if isinstance(optimizer, Adam): ...     # now takes AdamW too
elif isinstance(optimizer, AdamW): ...  # so this never runs
```

It is reported only where a test for `AdamW` runs after this one has failed. Nothing is fixed.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses
from torchfix_codemods.idioms.refusals import whole_test

_ADAM = {"torch.optim.Adam", "torch.optim.adam.Adam"}
_ADAMW = {"torch.optim.AdamW", "torch.optim.adamw.AdamW"}
_ADVICE = NoFix("test for `AdamW` first")


def check(module: Module, context: Context) -> Iterator[Report]:
    for later in module.calls("builtins.isinstance", "builtins.issubclass"):
        if not _tests_for(module, later, _ADAMW):
            continue
        facts = (f for condition in module.control.conditions(later) for f in condition.facts())
        for test, holds in facts:
            if holds or not isinstance(test, ast.Call) or not _tests_for(module, test, _ADAM):
                continue
            if whole_test(module, test) is whole_test(module, later):
                continue  # Both lead to the same branch.
            is_same = ast.dump(test.args[0]) == ast.dump(later.args[0])
            if is_same and ast.dump(test.func) == ast.dump(later.func):
                if not _tests_for(module, test, _ADAMW):
                    message = (
                        "since PyTorch 2.7 `AdamW` derives from `Adam`, so it passes this test "
                        f"and never reaches its own on line {later.lineno}"
                    )
                    yield Report(test, message, _ADVICE)


def _tests_for(module: Module, test: ast.Call, names: set[str]) -> bool:
    classes = getattr(test.args[1], "elts", test.args[1:]) if len(test.args) == 2 else ()
    return any(module.resolve(each) in names for each in classes)


rule = Rule(
    "TOR565",
    "adam-class-test",
    __doc__,
    ("AdamW", Uses("Adam"), ("isinstance", "issubclass")),
    check,
    since="2.7",
    severity="changes-results",
)
