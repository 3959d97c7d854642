"""The rules on handlers that a trace shows to get an error whose class has changed."""

import ast
from collections.abc import Iterator, Sequence
from typing import cast

from torchfix.api import (
    TRACED,
    AddArgument,
    Context,
    Event,
    ExtendTuple,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    is_try,
    traced_line,
)
from torchfix_codemods.idioms.handlers import caught, expects_exception, widening_obstacle
from torchfix_codemods.idioms.traced import on_line

_DOC = """A [trace](trace.md) shows a handler for an error that is a `{new}` from PyTorch {since}.

The handler caught it on an older release, or failed to on a newer one. The fix adds the new class
to the `except`, `contextlib.suppress`, `pytest.raises` or `assertRaises` that the error reaches
first, in whichever file that is, and to each further one while they raise it again.
"""

_Catcher = ast.ExceptHandler | ast.Call


def _catchers(module: Module, node: ast.AST) -> Iterator[tuple[_Catcher, set[str]]]:
    """What an error from `node` meets in its function, in order, with the classes of each."""
    for _, parent, field, _ in module.tree.links_in_function(node):
        if field == "body" and is_try(parent):
            yield from ((h, caught(module, h.type)) for h in cast(ast.Try, parent).handlers)
        elif field == "body" and isinstance(parent, ast.With):
            for block in (item.context_expr for item in reversed(parent.items)):
                if isinstance(block, ast.Call) and (named := _classes_of(module, block)):
                    yield block, set[str]().union(*(caught(module, each) for each in named))


def _classes_of(module: Module, block: ast.Call) -> Sequence[ast.expr]:
    if expects_exception(module, block):
        return block.args[:1]
    return block.args if module.resolve(block.func) == "contextlib.suppress" else ()


def _reports(module: Module, context: Context, event: Event, since: str) -> Iterator[Report]:
    old, new = event.facts["old"], event.facts["new"]
    source = f"{context.project.label(event.stack[0].path)}:{event.stack[0].line}"
    message = f"the traced error from {source} is a {new} in PyTorch {since}, not a {old}"
    for place in event.stack:
        home = module if place.path == context.path else context.project.module(place.path)
        line = traced_line(home, place) if home else None
        if not home or not line or not (node := on_line(home, line)):
            return
        catchers = list(_catchers(home, node))
        for catcher, classes in catchers:
            if classes.isdisjoint((old, "RuntimeError", "Exception", "BaseException")):
                continue
            if home is module and classes.isdisjoint((new, "Exception", "BaseException")):
                rival = next((other for other, named in catchers if new in named), None)
                if report := _widening(module, context, catcher, new, rival, message):
                    yield report
            if not any(isinstance(n, ast.Raise) and not n.exc for n in ast.walk(catcher)):
                return


def _widening(
    module: Module,
    context: Context,
    catcher: _Catcher,
    new: str,
    rival: _Catcher | None,
    message: str,
) -> Report | None:
    from torchfix_codemods.rules.exceptions._widening import weighed

    classes = catcher.type if isinstance(catcher, ast.ExceptHandler) else catcher.args[0]
    assert classes
    fix: Fix | NoFix = widening_obstacle(module, classes, new) or Fix([ExtendTuple(classes, new)])
    if isinstance(catcher, ast.ExceptHandler):
        if _is_for_memory(module, catcher):
            return None
    elif not expects_exception(module, catcher) and module.is_builtin(new, catcher):
        fix = Fix([AddArgument(catcher, new)])
    if rival:
        fix = NoFix(f"line {rival.lineno} also has a claim to {new}; merge the two if need be")
    elif isinstance(fix, Fix) and new == "TypeError":
        guarded = getattr(module.tree.statement(catcher), "body", ())
        fix = weighed(module, context, classes, guarded, fix)
    return Report(classes, message, fix)


def _is_for_memory(module: Module, handler: ast.ExceptHandler) -> bool:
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
