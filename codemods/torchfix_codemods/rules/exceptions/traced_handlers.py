"""The rules on handlers that a trace shows to get an error whose class has changed."""

import ast
from collections.abc import Iterator

from torchfix.api import TRACED, Context, Event, Module, NoFix, Report, Rule, traced_line
from torchfix_codemods.idioms.handlers import catchers_around
from torchfix_codemods.idioms.traced import on_line
from torchfix_codemods.rules.exceptions._widening import widened

_DOC = """A [trace](trace.md) shows a handler for an error that is a `{new}` from PyTorch {since}.

The handler caught it on an older release, or failed to on a newer one. The fix adds the new class
to the `except`, `contextlib.suppress`, `pytest.raises` or `assertRaises` that the error reaches
first, in whichever file that is, and to each further one while they raise it again.
"""


def _reports(module: Module, context: Context, event: Event, since: str) -> Iterator[Report]:
    old, new = event.facts["old"], event.facts["new"]
    source = f"{context.project.label(event.stack[0].path)}:{event.stack[0].line}"
    message = f"the traced error from {source} is a {new} in PyTorch {since}, not a {old}"
    for place in event.stack:
        home = module if place.path == context.path else context.project.module(place.path)
        line = traced_line(home, place) if home else None
        if not home or not line or not (node := on_line(home, line)):
            return
        catchers = list(catchers_around(home, node))
        rival = next((each.node for each in catchers if new in each.classes), None)
        for catcher in (each for each in catchers if each.catches(old)):
            is_losing = not catcher.catches(new) and not _is_for_memory(home, catcher.node)
            if home is module and catcher.place and is_losing:
                fix = widened(module, context, catcher, new)
                if rival:
                    claim = f"line {rival.lineno} also has a claim to {new}"
                    fix = NoFix(f"{claim}; merge the two if need be")
                yield Report(catcher.place, message, fix)
            if not any(isinstance(n, ast.Raise) and not n.exc for n in ast.walk(catcher.node)):
                return


def _is_for_memory(module: Module, handler: ast.AST) -> bool:
    """It passes every other error on, so it loses nothing."""
    raises = any(isinstance(node, ast.Raise) for node in ast.walk(handler))
    return raises and "out of memory" in module.code(handler).lower()


def _rule(code: str, name: str, new: str, since: str) -> Rule:
    def check(module: Module, context: Context) -> Iterator[Report]:
        for event in context.traced("changed-error"):
            if event.facts["new"] == new:
                yield from _reports(module, context, event, since)

    doc = _DOC.format(new=new, since=since)
    return Rule(code, name, doc, (TRACED,), check, since=since, is_last_resort=True, settled=new)


rules = (
    _rule("TOR503", "traced-type-error", "TypeError", "2.15"),
    _rule("TOR522", "traced-value-error", "ValueError", "2.16"),
)
