"""In PyTorch 2.15, ordering a complex tensor raises `TypeError` where it raised `RuntimeError`,
and so does asking a real tensor for its imaginary part. A handler written for the old exception
no longer runs. The fix adds the new one:

```python
try:
    peak = torch.fft.fft(wave).argmax()
except (RuntimeError, TypeError):
    ...
```

The operations that changed:

- On complex input: `sort`, `argsort`, `msort`, `topk`, `argmax`, `argmin`, `maximum`, `minimum`,
  `fmax`, `fmin`, `isposinf`, `isneginf`, `view_as_complex`, and `max` and `min` with a dimension
  or a second tensor.
- On complex input, from `NotImplementedError`: `aminmax` and `histc`.
- On real input: `.imag`, `torch.imag` and `view_as_real`.

Widening a handler can hide real mistakes, so the rule wants evidence: inside the guarded block, a
complex value reaches one of these operations or a function that is defined elsewhere, or a value
that may be real is probed. Values are followed, through the file and what it imports, from complex
dtypes, `torch.fft`, `view_as_complex`, `polar`, `1j`, `is_complex()` tests, and names or
annotations that hold the whole word "complex".
A file that never names torch needs such a value to be reported at all.

It covers `except`, `except*`, `contextlib.suppress`, `pytest.raises` and `assertRaises`. Where a
complex tensor only goes into code that cannot be read, no break is seen, so it counts as a warning.

The wider handler also takes any `TypeError` that the block raises today, as for a list in place of
a tensor. So the fix is safe only if the block has nothing but operations on literals and on tensors
that it is seen to make, or if no file of the program can catch a `TypeError`.

`--complex-tensors always` treats tensors of unknown dtype as complex, for signal-processing
projects.

### Reported, not fixed

- Another handler of the same or an enclosing `try` catches `TypeError`, or would need it too.
- The exception classes are held in a variable, or later code tests the class of what was caught.

### Left alone

- Out-of-memory handlers, and handlers that look for some other message.
- Operations that still raise a `RuntimeError`, such as `<`, `clamp` and whole-tensor `max()`.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, Module, NoFix, Option, Report, Rule, last_name, string
from torchfix_codemods.idioms.handlers import Catcher, all_catchers, catchers_around
from torchfix_codemods.rules.exceptions._complex_hazards import Hazard, hazards
from torchfix_codemods.rules.exceptions._complex_tables import REWORDED
from torchfix_codemods.rules.exceptions._widening import widened

COMPLEX_TENSORS = Option(
    "complex-tensors",
    ("auto", "always"),
    "What TOR503 assumes of tensors of unknown dtype; always means that they are complex.",
)

_ABOUT_DTYPE = r"(?i)complex|imag\b|dtype|view_as_|not (implemented|support)"
_ABOUT_MEMORY = r"(?i)out.?of.?memory|empty_cache|(?<![a-z])oom"


def check(module: Module, context: Context) -> Iterator[Report]:
    unknown_is_complex = context.settings.choice(COMPLEX_TENSORS) == "always"
    losing = {
        catcher.node: (catcher, hazard)
        for catcher in all_catchers(module)
        if (hazard := _lost_hazard(module, catcher, unknown_is_complex))
    }
    for catcher, hazard in losing.values():
        assert catcher.place
        fix = widened(module, context, catcher, "TypeError")
        for other in _handlers_beside(module, catcher):
            if other.node in losing or "TypeError" in other.classes:
                fix = NoFix(f"merge this handler with the one on line {other.node.lineno}")
                break
        if isinstance(fix, Fix) and catcher.pattern and (hazard.name in REWORDED or hazard.opaque):
            fix = fix._replace(
                note=fix.note or "the message may have changed too; check the pattern"
            )
        yield Report(catcher.place, hazard.message, fix, "warns" if hazard.opaque else None)


def _lost_hazard(module: Module, catcher: Catcher, unknown_is_complex: bool) -> Hazard | None:
    """The surest one whose error it gets today, and will not get as a `TypeError`."""
    is_narrow = catcher.catches("NotImplementedError") and not catcher.catches("TypeError")
    if not is_narrow or not catcher.guarded or _is_unrelated(module, catcher.node):
        return None
    found = hazards(module, catcher.guarded, unknown_is_complex)
    if catcher.pattern and not re.search(_ABOUT_DTYPE, module.code(catcher.pattern)):
        found = [hazard for hazard in found if not hazard.opaque]
    earlier = [c for c in _handlers_beside(module, catcher) if c.node.lineno < catcher.node.lineno]
    for hazard in found:
        old = hazard.old_exception
        if catcher.catches(old) and not any(other.catches(old) for other in earlier):
            return hazard
    return None


def _handlers_beside(module: Module, catcher: Catcher) -> Iterator[Catcher]:
    """The others of its `try`, and those around it that are for a `TypeError`."""
    if isinstance(catcher.node, ast.ExceptHandler):
        for other in catchers_around(module, catcher.guarded[0]):
            is_for_it = other.classes & {"TypeError", "RuntimeError"} == {"TypeError"}
            if isinstance(other.node, ast.ExceptHandler) and other != catcher:
                if other.guarded is catcher.guarded or is_for_it:
                    yield other


def _is_unrelated(module: Module, handler: ast.AST) -> bool:
    """Whether it looks for some other message, or deals with a lack of memory."""
    if not isinstance(handler, ast.ExceptHandler):
        return False
    nodes = [node for statement in handler.body for node in ast.walk(statement)]
    for node in nodes:
        if handler.name and isinstance(node, ast.If | ast.IfExp | ast.Assert):
            parts = list(module.sources(node.test))
            texts = " ".join(filter(None, map(string, parts)))
            if texts and handler.name in map(last_name, parts):
                return not re.search(_ABOUT_DTYPE, texts) and not _lets_matches_through(node)
    return any(re.search(_ABOUT_MEMORY, string(node) or last_name(node)) for node in nodes)


def _lets_matches_through(test: ast.AST) -> bool:
    """`if "out of memory" in str(error): raise` leaves a handler that is for everything else."""
    match test:
        case ast.If(test=ast.Compare(ops=[ast.In()]), body=[ast.Raise(exc=None)]):
            return True
    return False


rule = Rule(
    code="TOR503",
    name="complex-type-error",
    doc=__doc__,
    triggers=(("RuntimeError", "NotImplementedError"), ("except", "raises", "Raises", "suppress")),
    check=check,
    options=(COMPLEX_TENSORS,),
    since="2.15",
)
