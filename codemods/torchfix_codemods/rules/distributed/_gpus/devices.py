"""What kind of value names a GPU: an index, a string or a `torch.device`."""

import ast
import re
from typing import NamedTuple

from torchfix.api import (
    Code,
    Module,
    Values,
    bind,
    destination,
    dotted,
    is_none,
    last_name,
    string,
    values,
    words,
)

_INDEX_WORDS = {"i", "idx", "index", "rank", "slot"}
_GPU_WORDS = {
    *("accelerator", "backend", "cpu", "cuda", "device", "gloo", "gpu", "gpus", "nccl", "rank"),
    *("signature", "torch", "version"),
}
_GIVE_INDEX = {
    "builtins.int",
    "builtins.len",
    "torch.distributed.get_node_local_rank",
    "torch.distributed.get_rank",
}


class Indexed(NamedTuple):
    """A device or device string with an index."""

    gpu: ast.expr
    is_cuda: bool  # Otherwise its type is only known when the program runs.


def indexed(module: Module, node: ast.expr) -> Indexed | None:
    node = module.value(node)
    if is_device_call(module, node):
        assert isinstance(node, ast.Call)
        given = bind(node, ("type", "index"))
        kind, index = given.get("type") or given.get("device"), given.get("index")
        if kind and index and not is_none(index):
            name = string(module.value(kind))
            return Indexed(index, name == "cuda") if name in ("cuda", None) else None
        if kind and is_surely_int(module, kind):
            return Indexed(kind, True)
        return indexed(module, kind) if kind else None
    return in_text(node)


def in_text(node: ast.expr) -> Indexed | None:
    match node:
        case ast.Constant(value=str(text)) if re.fullmatch(r"cuda:\d+", text):
            return Indexed(ast.Constant(int(text[5:])), True)
        case ast.JoinedStr(values=[ast.Constant(value="cuda:"), ast.FormattedValue(value=index)]):
            return Indexed(index, True)
        case ast.JoinedStr(
            values=[
                ast.FormattedValue(value=kind),
                ast.Constant(value=":"),
                ast.FormattedValue(value=index),
            ]
        ):
            about_devices = {"acc", "accelerator", "device"} & set(words(ast.unparse(kind)))
            return Indexed(index, False) if about_devices else None
        case ast.BinOp(
            left=ast.Constant(value="cuda:" | "cuda:%d" | "cuda:%i" | "cuda:%s"), right=index
        ):
            is_str = isinstance(index, ast.Call) and dotted(index.func) == "str" and index.args
            return Indexed(index.args[0] if is_str else index, True)  # type: ignore[attr-defined]
        case ast.Call(
            func=ast.Attribute(value=ast.Constant(value="cuda:{}" | "cuda:{0}" | "cuda:{:d}")),
            args=[index],
        ):
            return Indexed(index, True)
    return None


def is_device_call(module: Module, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and module.resolve(node.func) == "torch.device"


def alternatives(module: Module, node: ast.expr) -> list[ast.AST]:
    """What `node` may be, through assignments and conditionals. Parameters stand for themselves."""
    return [value.node for value in values(module, node, "local")]


def is_device(module: Module, node: ast.expr) -> bool:
    return all(
        is_device_call(module, value) or _annotation(module, value) == "torch.device"
        for value in alternatives(module, node)
    )


def _annotation(module: Module, node: ast.AST) -> str | None:
    return (
        module.resolve(node.annotation) if isinstance(node, ast.arg) and node.annotation else None
    )


def is_surely_int(module: Module, node: ast.expr) -> bool:
    return all(_is_int(module, value) for value in alternatives(module, node))


def _is_int(module: Module, node: ast.AST) -> bool:
    match node:
        case ast.Constant(value=int()) | ast.UnaryOp(op=ast.USub()):
            return True
        case ast.BinOp(left=left, op=op, right=right):
            texts = (n for side in (left, right) for n in alternatives(module, side))
            numeric = not any(string(n) is not None or isinstance(n, ast.JoinedStr) for n in texts)
            return numeric and not isinstance(op, ast.Div)
        case ast.Call(func=function):
            return module.resolve(function) in _GIVE_INDEX
        case ast.arg():
            is_declared = _annotation(module, node) == "builtins.int"
            return is_declared or any(value.kind == "index" for value in _given(module, node))
        case ast.Attribute():
            return any(map(is_int_option, _options(module, node)))
    return False


def is_index(module: Module, node: ast.expr) -> bool:
    """An int, or named like a rank with nothing in the file to say otherwise.

    Words such as "gpu" and "device" do not count: they name strings and devices as well.
    """
    for value in alternatives(module, node):
        if _is_int(module, value):
            continue
        said = set(words(value.arg if isinstance(value, ast.arg) else last_name(value)))
        declared = getattr(value, "annotation", None) or _options(module, value)
        if declared or not said & _INDEX_WORDS:
            return False
        for given in _given(module, value) if isinstance(value, ast.arg) else ():
            if isinstance(given.node, ast.expr) and indexed(given.module, given.node):
                return False
    return True


def is_int_option(option: ast.AST) -> bool:
    return isinstance(option, ast.Call) and dotted(bind(option).get("type", option)) == "int"


def _options(module: Module, node: ast.AST) -> list[ast.Call]:
    """The file's calls of `add_argument` that may fill an attribute."""
    calls = filter(None, map(module.call_of, module.uses("add_argument")))
    return (
        [c for c in calls if destination(c) == node.attr] if isinstance(node, ast.Attribute) else []
    )


def _given(module: Module, node: ast.AST) -> Values:
    """What the file's calls or parsers give a parameter or an attribute, as it is written there."""
    return values(
        module,
        node,
        "file",
        until=lambda c: c.node is not node and not isinstance(c.node, ast.Constant),
    )


def why_none(module: Module, call: ast.Call, device: ast.expr) -> str | None:
    """How a `device_id` may be None although the group is NCCL and has a GPU."""
    held = alternatives(module, device)
    tests = [
        condition.test
        for value in held
        if not isinstance(value, ast.arg)
        for condition in module.control.branches(value)
        if condition not in module.control.branches(call)
    ]
    # A test of the value itself replaces a missing one, or keeps it from the call.
    names = {dotted(device), *(getattr(value, "arg", None) for value in held)} - {None}
    on_the_way = [*tests, *(condition.test for condition in module.control.conditions(call))]
    if any(dotted(part) in names for test in on_the_way for part in ast.walk(test)):
        return None
    for value in held:
        is_filled = isinstance(value, ast.arg) or _options(module, value)
        if is_filled and any(is_none(given.node) for given in _given(module, value)):
            how = "may be None" if isinstance(value, ast.arg) else "is None by default"
            return f"`{Code(module, value).name}` {how}"
    if not any(map(is_none, held)) or any(_is_about_gpus(module, test) for test in tests):
        return None
    return f"`{ast.unparse(tests[0])}` can leave it None" if tests else "it is None"


def _is_about_gpus(module: Module, test: ast.expr) -> bool:
    """It asks for the backend, the hardware or the release, or also decides on `set_device`."""
    said = (words(last_name(part) or string(part) or "") for part in module.sources(test))
    deciding = {
        ast.dump(condition.test)
        for use in module.uses("set_device")
        for condition in module.control.branches(use)
    }
    return any(map(_GPU_WORDS.intersection, said)) or any(
        ast.dump(part) in deciding or isinstance(part, ast.GtE | ast.USub)
        for part in ast.walk(test)
    )
