"""In PyTorch 2.15 the default NCCL backend is a `ProcessGroupNCCL2`, which does not derive from
`ProcessGroupNCCL`. A test for the old class turns false, and the code under it is silently skipped.
The fix accepts both:

```python
if isinstance(backend, (dist.ProcessGroupNCCL, dist.ProcessGroupNCCL2)):
    ...
```

The new code needs torch 2.14. In 2.16 the two names are one class, so the rule is silent under that
target.

It is unsafe where the code under the test passes the backend on, or where any file of the program
uses a member that the new backend lacks.

### Reported, not fixed

- The function also uses a member that the new backend lacks (see TOR512).
- The classes are held in a variable, or compared with `type(backend)`.

### Left alone

- `ProcessGroupNCCL.Options`, which the new backend still takes.
- Functions that name `ProcessGroupNCCL2` already, or that construct the old backend themselves.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    ExtendTuple,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    dotted,
    last_name,
    spell,
)
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.rules.distributed._groups import in_program
from torchfix_codemods.rules.distributed._nccl_classes import (
    BACK_IN_2_16,
    GONE,
    OLD_CLASS,
    tested_classes,
)

_NEW = "ProcessGroupNCCL2"
_MESSAGE = f"this test misses `{_NEW}`, the default backend of PyTorch 2.15"
_BY_HAND = "accept that class too"
_LOST = (*GONE, *BACK_IN_2_16)


def check(module: Module, context: Context) -> Iterator[Report]:
    old = set(module.references(*OLD_CLASS))
    if not old:
        return
    for test in module.calls("builtins.isinstance", "builtins.issubclass"):
        named = old.intersection(_alternatives(module, test.args[1])) if test.args[1:] else ()
        if named and _NEW not in tested_classes(module, test) and _breaks(module, test):
            yield Report(test, _MESSAGE, _fix(module, test, min(named, key=ast.unparse)))
    for comparison in module.tree.all(ast.Compare):
        sides = [comparison.left, *comparison.comparators]
        names_old = any(old.intersection(_alternatives(module, side)) for side in sides)
        if names_old and any(_is_type_of(module, side) for side in sides):
            if _breaks(module, comparison):
                yield Report(comparison, _MESSAGE, NoFix(_BY_HAND))


def _alternatives(module: Module, classes: ast.expr) -> list[ast.expr]:
    value = module.value(classes)
    if isinstance(value, ast.Tuple):
        return [item for element in value.elts for item in (element, module.value(element))]
    if isinstance(classes, ast.BinOp):
        return _alternatives(module, classes.left) + _alternatives(module, classes.right)
    return [classes]


def _is_type_of(module: Module, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and module.resolve(node.func) == "builtins.type"


def _in_same_function(module: Module, node: ast.AST, uses: list[ast.expr]) -> list[ast.expr]:
    scope = module.tree.body_scope(node)
    return [use for use in uses if module.tree.body_scope(use) is scope]


def _breaks(module: Module, test: ast.expr) -> bool:
    return not (
        _in_same_function(module, test, module.uses_or_aliases(_NEW))
        or _in_same_function(module, test, [call.func for call in module.calls(*OLD_CLASS)])
        or is_guarded(module, test, _NEW)
    )


def _fix(module: Module, test: ast.Call, old: ast.expr) -> Fix | NoFix:
    uses = [use for name in _LOST for use in module.uses(name)]
    for use in _in_same_function(module, test, uses):
        if isinstance(use, ast.Attribute) and dotted(use.value) == dotted(test.args[0]):
            return NoFix(
                f"the new backend lacks `{use.attr}` (line {use.lineno}); replace that, "
                f"then {_BY_HAND}"
            )
    if not module.tree.contains(test, old):
        return NoFix(f"the classes are in a variable that other code may use; {_BY_HAND}")
    meaning = module.resolve(old)
    new = spell(module, f"{meaning}2", old) if meaning and dotted(old) else None
    if not new:
        return NoFix(f"the name is ambiguous here; {_BY_HAND}")
    fix = Fix([ExtendTuple(test.args[1], new.code), *new.edits], needs_torch="2.14")
    if handover := _handover(module, test):
        note = f"line {handover.lineno} passes the backend on; check that the new class will do"
        return fix._replace(safe=False, note=note)
    if member := _lost_member_in_program(module):
        return fix._replace(safe=False, note=f"check that {member} cannot meet the new backend")
    return fix


def _lost_member_in_program(module: Module) -> str | None:
    """Whatever the test guards, or whoever is told its outcome, may get there."""
    if (program := in_program(module, *_LOST)) is None:
        return "code for the old class"
    for each in program:
        for use in (use for name in _LOST for use in each.uses(name)):
            if isinstance(use, ast.Attribute) and not each.resolve(use):
                return f"`{use.attr}` in {each.path.name}:{use.lineno}"
    return None


def _handover(module: Module, test: ast.Call) -> ast.expr | None:
    """A use of the tested object under the test, other than to reach one of its members."""
    tested = test.args[0]
    for use in _in_same_function(module, test, module.uses(last_name(tested))):
        is_whole = not isinstance(module.tree.parent(use), ast.Attribute)
        if is_whole and dotted(use) == dotted(tested):
            conditions = module.control.conditions(use)
            if any(module.tree.contains(condition.test, test) for condition in conditions):
                return use
    return None


rule = Rule(
    code="TOR511",
    name="nccl-class-test",
    doc=__doc__,
    triggers=("ProcessGroupNCCL", ("isinstance", "issubclass", "type")),
    check=check,
    since="2.15",
    until="2.16",
    severity="changes-results",
)
