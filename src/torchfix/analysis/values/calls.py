"""The parts of calls, functions and classes that values pass through."""

import ast
from collections.abc import Iterator

from torchfix.analysis.arguments import bind
from torchfix.analysis.functions import executed
from torchfix.analysis.module import Module
from torchfix.analysis.tree import Function, dotted, last_name

_SPAWNERS = ("spawn", "start_processes")
_HARMLESS_DECORATORS = {"classmethod", "record", "staticmethod"}


class ProcessIndex(ast.Constant):
    """The first argument of a function that is spawned."""


def decorators(function: Function) -> set[str]:
    return {last_name(getattr(each, "func", each)) for each in function.decorator_list}


def is_wrapped(function: Function) -> bool:
    """Whether a decorator may change what it is given or returns."""
    return not decorators(function) <= _HARMLESS_DECORATORS


def returns(_: Module, function: Function) -> list[ast.Return]:
    return [node for node in executed(*function.body) if isinstance(node, ast.Return)]


def zipped(module: Module, call: ast.expr, position: int) -> ast.expr | None:
    """What gives the tuples of `zip` or `enumerate` their item at this position."""
    if not isinstance(call, ast.Call) or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    first = {"builtins.zip": 0, "builtins.enumerate": 1}.get(module.resolve(call.func) or "")
    if first is None or not first <= position < first + len(call.args):
        return None
    source = call.args[position - first]
    is_of_pairs = isinstance(source, ast.Call) and last_name(source.func) == "items"
    return None if is_of_pairs else source


def indirect_calls(module: Module, function: ast.expr) -> list[ast.Call]:
    """The calls that come of giving a function to `spawn`, `Process` or `partial`, made up."""
    holder = module.tree.parent(function)
    holder = module.tree.parent(holder) if isinstance(holder, ast.keyword) else holder
    if not isinstance(holder, ast.Call):
        return []
    return [module.tree.made_up(call, holder) for call in _made_by(module, holder, function)]


def _made_by(module: Module, call: ast.Call, function: ast.expr) -> Iterator[ast.Call]:
    maker, given = last_name(call.func), bind(call, ("fn", "args"))
    if maker == "partial" and call.args[:1] == [function]:
        target = next(iter(getattr(module.tree.parent(call), "targets", ())), call)
        reads = module.reads(dotted(target) or "", target)
        for later in [*map(module.call_of, reads)] or [None]:
            # Where its call is out of sight, the `partial` stands for arguments that are unknown.
            args = later.args if later else []
            keywords = later.keywords if later else [ast.keyword(None, call)]
            yield ast.Call(function, [*call.args[1:], *args], [*call.keywords, *keywords])
    elif maker in _SPAWNERS or given.get("target") is function:
        args = [module.tree.made_up(ProcessIndex(0), call)] if maker in _SPAWNERS else []
        args += [ast.Starred(given["args"], ast.Load())] if "args" in given else []
        keywords = [ast.keyword(None, given["kwargs"])] if "kwargs" in given else []
        yield ast.Call(function, args, keywords)
