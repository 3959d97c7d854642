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
that may be real is probed. Values are followed through assignments, `self` attributes and the
file's own functions, from complex dtypes, `torch.fft`, `view_as_complex`, `polar`, `1j`,
`is_complex()` tests, and names or annotations that hold the whole word "complex". They are also
followed out of the project's functions that the file imports, directly or through one other module.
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
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from torchfix.api import (
    AddArgument,
    Context,
    ExtendTuple,
    Fix,
    Module,
    NoFix,
    Option,
    Report,
    Rule,
    bind,
    is_try,
    last_name,
    string,
)
from torchfix_codemods.idioms.handlers import caught, expectations, widening_obstacle
from torchfix_codemods.rules.exceptions._complex_tables import REWORDED

if TYPE_CHECKING:
    from torchfix_codemods.rules.exceptions._complex_hazards import Hazard

COMPLEX_TENSORS = Option(
    "complex-tensors",
    ("auto", "always"),
    "What TOR503 assumes of tensors of unknown dtype; always means that they are complex.",
)

_CATCH_ALL = {"Exception", "BaseException"}
_ABOUT_DTYPE = r"(?i)complex|imag\b|dtype|view_as_|not (implemented|support)"
_ABOUT_MEMORY = r"(?i)out.?of.?memory|empty_cache|(?<![a-z])oom"


def check(module: Module, context: Context) -> Iterator[Report]:
    checker = _Checker(module, context, context.settings.choice(COMPLEX_TENSORS) == "always")
    attempts = dict.fromkeys(map(module.tree.parent, module.tree.all(ast.ExceptHandler)))
    for attempt in filter(is_try, attempts):
        yield from checker.handlers(cast(ast.Try, attempt))
    for call in expectations(module):
        yield from checker.expectation(call)
    for call in module.calls("contextlib.suppress"):
        yield from checker.suppression(call)


def _catches(classes: set[str], exception: str) -> bool:
    # NotImplementedError is a kind of RuntimeError.
    bases = {"RuntimeError"} if exception == "NotImplementedError" else set()
    return not classes.isdisjoint({exception, *bases, *_CATCH_ALL})


def _is_narrow(classes: set[str]) -> bool:
    return _catches(classes, "NotImplementedError") and not _catches(classes, "TypeError")


def _lets_matches_through(test: ast.AST) -> bool:
    """`if "out of memory" in str(error): raise` leaves a handler that is for everything else."""
    match test:
        case ast.If(test=ast.Compare(ops=[ast.In()]), body=[ast.Raise(exc=None)]):
            return True
    return False


def _message(hazard: "Hazard") -> str:
    place = f"`{hazard.name}` on line {hazard.line}"
    if hazard.opaque:
        return f"{place} gets a complex tensor, and may raise TypeError in PyTorch 2.15"
    dtype = "real" if hazard.on_real else "complex"
    return (
        f"{place} raises TypeError for a {dtype} tensor in PyTorch 2.15, not {hazard.old_exception}"
    )


class _Checker:
    def __init__(self, module: Module, context: Context, unknown_is_complex: bool) -> None:
        self._module = module
        self._context = context
        self._classes = partial(caught, module)
        self._unknown_is_complex = unknown_is_complex

    def _hazards(self, guarded: Sequence[ast.AST]) -> list["Hazard"]:
        """The sure ones first."""
        from torchfix_codemods.rules.exceptions._complex_hazards import HazardFinder
        from torchfix_codemods.rules.exceptions._dtypes import Dtypes

        found = HazardFinder(self._module.fact(Dtypes), self._unknown_is_complex).within(guarded)
        return sorted(found, key=lambda hazard: hazard.opaque)

    def handlers(self, attempt: ast.Try) -> Iterator[Report]:
        classes = {handler: self._classes(handler.type) for handler in attempt.handlers}
        if not any(map(_is_narrow, classes.values())):
            return
        losing: dict[ast.ExceptHandler, Hazard] = {}
        for hazard in self._hazards(attempt.body):
            first = next((h for h in classes if _catches(classes[h], hazard.old_exception)), None)
            if first and _is_narrow(classes[first]) and not self._is_unrelated(first):
                losing.setdefault(first, hazard)
        for handler, hazard in losing.items():
            assert handler.type
            rivals = [h for h in classes if "TypeError" in classes[h] or h in losing]
            rivals += [
                outer
                for _, parent, field, _ in self._module.tree.links_in_function(attempt)
                for outer in (getattr(parent, "handlers", ()) if field == "body" else ())
                if self._classes(outer.type) & {"TypeError", "RuntimeError"} == {"TypeError"}
            ]
            rival = next((h for h in rivals if h is not handler), None)
            fix = self._widen(handler.type)
            if rival:
                fix = NoFix(f"merge this handler with the one on line {rival.lineno}")
            yield self._report(handler.type, attempt.body, hazard, fix)

    def _report(
        self, node: ast.expr, guarded: Sequence[ast.AST], hazard: "Hazard", fix: Fix | NoFix
    ) -> Report:
        from torchfix_codemods.rules.exceptions._widening import weighed

        if isinstance(fix, Fix):
            fix = weighed(self._module, self._context, node, guarded, fix)
        return Report(node, _message(hazard), fix, "warns" if hazard.opaque else None)

    def _is_unrelated(self, handler: ast.ExceptHandler) -> bool:
        nodes = [node for statement in handler.body for node in ast.walk(statement)]
        for node in nodes:
            if handler.name and isinstance(node, ast.If | ast.IfExp | ast.Assert):
                parts = list(self._module.sources(node.test))
                texts = " ".join(filter(None, map(string, parts)))
                if texts and handler.name in map(last_name, parts):
                    return not re.search(_ABOUT_DTYPE, texts) and not _lets_matches_through(node)
        return any(re.search(_ABOUT_MEMORY, string(node) or last_name(node)) for node in nodes)

    def _widen(self, classes: ast.expr, note: str | None = None) -> Fix | NoFix:
        obstacle = widening_obstacle(self._module, classes, "TypeError")
        return obstacle or Fix([ExtendTuple(classes, "TypeError")], note=note)

    def _guarded_by(self, call: ast.Call) -> list[ast.stmt]:
        item = self._module.tree.parent(call)
        return (
            cast(ast.With, self._module.tree.parent(item)).body
            if isinstance(item, ast.withitem)
            else []
        )

    def suppression(self, call: ast.Call) -> Iterator[Report]:
        classes = set[str]().union(*map(self._classes, call.args))
        if _is_narrow(classes) and self._module.is_builtin("TypeError", call):
            for hazard in self._hazards(guarded := self._guarded_by(call)):
                if _catches(classes, hazard.old_exception):
                    yield self._report(call, guarded, hazard, Fix([AddArgument(call, "TypeError")]))
                    return

    def expectation(self, call: ast.Call) -> Iterator[Report]:
        has_pattern = "Regex" in last_name(call.func)
        given = bind(call, ("expected_exception", "expected_regex" if has_pattern else ""))
        expected = given.get("expected_exception")
        if expected is None or not _is_narrow(classes := self._classes(expected)):
            return
        pattern = given.get("expected_regex") or given.get("match")
        guarded = self._guarded_by(call) or self._deferred(call, 1 + has_pattern)
        for hazard in self._hazards(guarded):
            if (
                hazard.opaque
                and pattern
                and not re.search(_ABOUT_DTYPE, self._module.code(pattern))
            ):
                continue
            if _catches(classes, hazard.old_exception):
                reworded = pattern and (hazard.name in REWORDED or hazard.opaque)
                note = "the message may have changed too; check the pattern" if reworded else None
                yield self._report(expected, guarded, hazard, self._widen(expected, note))
                return

    def _deferred(self, call: ast.Call, position: int) -> list[ast.expr]:
        """What `assertRaises(Error, function, *arguments)` runs."""
        if len(call.args) <= position:
            return []
        function = call.args[position]
        if isinstance(function, ast.Lambda):
            return [function.body]
        return [
            ast.copy_location(ast.Call(function, call.args[position + 1 :], call.keywords), call)
        ]


rule = Rule(
    code="TOR503",
    name="complex-type-error",
    doc=__doc__,
    triggers=(("RuntimeError", "NotImplementedError"), ("except", "raises", "Raises", "suppress")),
    check=check,
    options=(COMPLEX_TENSORS,),
    since="2.15",
)
