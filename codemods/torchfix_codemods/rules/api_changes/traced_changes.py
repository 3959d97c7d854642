"""The rules on errors and warnings that a trace saw, at places that the source does not show."""

import ast
from collections.abc import Callable, Iterator

from torchfix.api import (
    TRACED,
    Context,
    Edit,
    Embed,
    Event,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    WrapInCall,
    bind,
)
from torchfix_codemods.idioms.traced import calls_at, traced_here
from torchfix_codemods.releases.changes import Change, change_of, dropped_row, keyword_changes
from torchfix_codemods.rules.api_changes._keywords import drop

_ERROR = """A [traced](trace.md) run failed on a name or a keyword that the target does not have.

The source does not show it: the name is computed, the object's class is unknown, or another
package uses it. A keyword that is written in the call is dropped as under TOR532, and the fix is
unsafe, since other runs may call something else there. The rest is reported.
"""
_WARNING = """A line caused one of PyTorch's deprecation warnings in a [traced](trace.md) run.

Two have a fix, where the line has only one index that can be meant. It is unsafe, since other runs
may have another type there.

| Warning | Before | After |
|---|---|---|
| A list of slices as an index | `x[slices]` | `x[tuple(slices)]` |
| A `uint8` mask | `x[mask]` | `x[mask.bool()]` |

Warnings that a test expects are left alone, and so are those that another package causes.
"""
_INDEX_FIXES: dict[str, tuple[Callable[[ast.expr], Edit], str]] = {
    "non-tuple sequence": (lambda index: WrapInCall(index, ("tuple",)), "a list of indices"),
    "dtype torch.uint8": (lambda index: Embed(index, "(...).bool()"), "a mask"),
}


def _errors(module: Module, context: Context) -> Iterator[Report]:
    for node, event in traced_here(module, context, "failure"):
        name, _, keyword = event.facts["name"].partition("(")
        change = keyword_changes(name, context.target).get(keyword) if keyword else None
        change = change if keyword else change_of(name, context.target)
        if not change or change.status != "removed":
            continue
        if event.through:
            yield change.report(node, NoFix(f"`{event.through}` uses it; upgrade that package"))
        else:
            yield change.report(node, _without(module, event, change))


def _without(module: Module, event: Event, change: Change) -> Fix | NoFix:
    name, _, keyword = change.name.partition("(")
    passing = [call for call in calls_at(module, event) if keyword in bind(call)]
    if len(passing) != 1 or not (row := dropped_row(name, keyword)) or row.new:
        return NoFix(change.advice)
    fix = drop(passing[0], bind(passing[0])[keyword], row)
    note = f"check that nothing else which takes `{keyword}` is called here"
    return fix._replace(safe=False, note=note) if isinstance(fix, Fix) else fix


def _warnings(module: Module, context: Context) -> Iterator[Report]:
    for node, event in traced_here(module, context, "warning"):
        if not event.through:
            text = " ".join(event.facts["text"].split()).rstrip(".")
            message = f"PyTorch gave a {event.facts['category']} here{': ' if text else ''}{text}"
            yield Report(node, message, _silencing(module, node, text))


def _silencing(module: Module, node: ast.AST, text: str) -> Fix | NoFix:
    indices = [
        part.slice
        for part in ast.walk(node)
        if isinstance(part, ast.Subscript) and not isinstance(part.slice, ast.Constant | ast.Slice)
    ]
    for words, (edit, what) in _INDEX_FIXES.items():
        if words in text and len(indices) == 1 and not isinstance(indices[0], ast.Tuple):
            if module.is_builtin("tuple", indices[0]):
                note = f"check that `{module.code(indices[0])}` is {what} in every run"
                return Fix([edit(indices[0])], safe=False, note=note)
    return NoFix("the run's output has the whole warning; do as it says")


_CODES = ("TOR001", "TOR004", "TOR101", "TOR103", "TOR504", "TOR530", "TOR532", "TOR533")
_SUCCESSOR = r"\A[\w\s,()]*torch\.(?:linalg|amp|func)\.\w+\([^()\[]*\)[\w. ]*\Z"
_TRACED = Rule(
    "", "", "", (TRACED,), _errors, former_codes=_CODES, is_last_resort=True, settled=_SUCCESSOR
)
rules = (
    _TRACED._replace(code="TOR001", name="traced-error", doc=_ERROR),
    _TRACED._replace(
        code="TOR101", name="traced-warning", doc=_WARNING, check=_warnings, severity="warns"
    ),
)
