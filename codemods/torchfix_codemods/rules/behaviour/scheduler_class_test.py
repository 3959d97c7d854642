"""`isinstance(scheduler, _LRScheduler)` is false for PyTorch's own schedulers since 2.0.

They now derive from `LRScheduler`, of which `_LRScheduler` is just another subclass. Deriving from
`_LRScheduler` still works, and is left alone.

```python
isinstance(scheduler, lr_scheduler._LRScheduler)  # before
isinstance(scheduler, lr_scheduler.LRScheduler)   # after
```

The fix sends schedulers down another branch than on any release since 2.0, and `ReduceLROnPlateau`,
which failed the old test, passes the new one. So it is safe only where failing the test stops the
program, with no handler on the way that could go on. None is made if a later test in the same
function looks for `ReduceLROnPlateau`.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    import_beside,
    spell,
    start,
)
from torchfix_codemods.idioms.refusals import is_fatal, stops, whole_test
from torchfix_codemods.idioms.version_guards import evaluator

_PACKAGE = "torch.optim.lr_scheduler"
_OLD, _NEW, _PLATEAU = f"{_PACKAGE}._LRScheduler", f"{_PACKAGE}.LRScheduler", "ReduceLROnPlateau"
_MESSAGE = "since PyTorch 2.0 its schedulers fail a test for `_LRScheduler`"
_NOTE = f"check the branch that they all take then, `{_PLATEAU}` too"


def check(module: Module, context: Context) -> Iterator[Report]:
    for test in module.calls("builtins.isinstance", "builtins.issubclass"):
        classes = _classes(module, test.args[1]) if len(test.args) == 2 else []
        names = _names(module, classes)
        if _OLD in names and _NEW not in names and not _has_alternative(module, test):
            old = classes[names.index(_OLD)]
            is_named = f"{_PACKAGE}.{_PLATEAU}" in names
            fix = _fix(module, test, old, is_named)
            if _must_pass(module, test):
                if isinstance(fix, Fix) and not module.tree.contains(test, old):
                    fix = fix._replace(safe=False, note="check what else tests for these classes")
                yield Report(test, _MESSAGE, fix)
                continue
            if isinstance(fix, Fix):
                fix = fix._replace(safe=False, note=_NOTE)
            yield Report(test, _MESSAGE, fix, "changes-results")


def _must_pass(module: Module, test: ast.expr) -> bool:
    """Whether the program stops unless this test, or an alternative to it, holds."""
    holds = True
    while isinstance(parent := module.tree.parent(test), ast.BoolOp | ast.UnaryOp):
        test, holds = parent, holds != isinstance(parent, ast.UnaryOp)
    if isinstance(parent, ast.Assert):
        return holds and is_fatal(module, parent)
    block = getattr(parent, "orelse" if holds else "body", [])
    return isinstance(parent, ast.If) and stops(block) and is_fatal(module, block[-1])


def _names(module: Module, classes: list[ast.expr]) -> list[str | None]:
    values = map(module.fact(evaluator, module.target).evaluate, classes)
    return [getattr(value.content, "name", None) for value in values]


def _has_alternative(module: Module, test: ast.Call) -> bool:
    """Whether the same condition also tests the same object for the new class."""
    calls = (node for node in ast.walk(whole_test(module, test)) if isinstance(node, ast.Call))
    return any(
        _NEW in _names(module, _classes(module, other.args[1]))
        for other in calls
        if len(other.args) == 2 and ast.dump(other.args[0]) == ast.dump(test.args[0])
    )


def _classes(module: Module, node: ast.expr) -> list[ast.expr]:
    value = module.value(node)
    if isinstance(value, ast.BinOp):
        return _classes(module, value.left) + _classes(module, value.right)
    if isinstance(value, ast.Tuple):
        return [inner for item in value.elts for inner in _classes(module, item)]
    return [node]


def _fix(module: Module, test: ast.Call, old: ast.expr, takes_plateau: bool) -> Fix | NoFix:
    in_function = module.tree.body_scope(test)
    others = [u for u in module.uses(_PLATEAU) if module.tree.body_scope(u) is in_function]
    if not takes_plateau and any(start(use) > start(test) for use in others):
        return NoFix(
            f"`{_PLATEAU}` is an `LRScheduler` too; test for it first, then for that class"
        )
    if module.resolve(old) != _OLD or not isinstance(old, ast.Name | ast.Attribute):
        return NoFix("the class is chosen elsewhere; make it `LRScheduler`")
    imports = (
        import_beside(module, _PACKAGE, ["LRScheduler"], old) if isinstance(old, ast.Name) else None
    )
    spelling = ("LRScheduler", imports) if imports is not None else spell(module, _NEW, old)
    if not spelling:
        return NoFix("test for `LRScheduler`")
    code, edits = spelling
    return Fix([Replace(old, code), *edits], needs_torch="2.0")


rule = Rule(
    code="TOR553",
    name="scheduler-class-test",
    doc=__doc__,
    triggers=("_LRScheduler", ("isinstance", "issubclass")),
    check=check,
    since="2.0",
)
