"""What the values behind a GPU say of it: its type, its sign, and whether it is the rank."""

import ast
from collections.abc import Iterator
from typing import Literal

from torchfix.api import (
    Code,
    Module,
    Value,
    Values,
    destination,
    dotted,
    is_none,
    last_name,
    string,
    values,
    words,
)
from torchfix_codemods.rules.distributed._gpus.devices import (
    indexed,
    is_device_call,
    is_int_option,
    is_surely_int,
)

_MAX_NESTING = 8
_RANK_WORDS = {"localid", "localrank", "procid", "rank"}
_COUNTS = ("current_device", "device_count", "get_node_local_rank", "get_rank", "len")

Kind = Literal[
    "index",  # An int that is not negative.
    "int",
    "negative",
    "device",  # A `torch.device`, or its text.
    "unindexed",  # Such as "cuda" or "cpu".
    "block",  # A `torch.cuda.device`.
    "none",
    "unknown",
]
Source = Literal[
    "rank",  # Under the usual launchers, the GPU that PyTorch picks too.
    "computed",  # Such as `2 * rank` or `gpus[rank]`.
    "setting",  # Whatever GPU the user or a caller names.
    "unknown",
]


def kinds(module: Module, gpu: ast.expr) -> set[Kind]:
    return module.fact(_kinds_of, gpu)


def is_own_mapping(module: Module, gpu: ast.expr) -> bool:
    """Whether the source shows a GPU other than the rank's. A setting may be a mere fallback."""
    found = sources(module, gpu)
    return "computed" in found or ("setting" in found and "rank" not in found)


def sources(module: Module, gpu: ast.expr) -> set[Source]:
    return module.fact(_sources_of, gpu)


def _kinds_of(module: Module, gpu: ast.expr) -> set[Kind]:
    return set(_kinds(values(module, gpu, "program"), 0))


def _sources_of(module: Module, gpu: ast.expr) -> set[Source]:
    return set(_sources(values(module, gpu, "program", until=_tells_its_source), 0))


def _kinds(traced: Values, depth: int) -> Iterator[Kind]:
    found = traced.with_rivals() if depth < _MAX_NESTING else []
    # Beside what the program stores in it, a setting has the same type, but any sign.
    settings = [
        value
        for value in filter(_is_setting, found)
        if len(traced.at(value.code)) > 1 or (_is_rank(value.code) and value not in traced)
    ]
    stored = [value for value in found if value not in settings]
    own = {kind for value in stored for kind in _kind(traced, value, depth)}
    yield from own
    if not own:
        yield "unknown"
    for setting in settings:
        if not (own and _is_rank(setting.code)):
            yield "int" if own and own <= {"index", "int", "negative"} else "unknown"


def _is_setting(value: Value) -> bool:
    return value.kind == "unknown" and isinstance(value.node, ast.Attribute)


def _kind(traced: Values, value: Value, depth: int) -> list[Kind]:
    module, node = value.module, value.node

    def within(*parts: ast.expr) -> set[Kind]:
        return {
            kind for part in parts for kind in _kinds(traced.at(value.code.at(part)), depth + 1)
        }

    match node:
        case _ if value.kind == "index":
            return ["index"]
        case _ if value.kind == "option":
            return [
                "unknown" if not is_int_option(node) else "index" if _is_rank(value.code) else "int"
            ]
        case ast.Constant(value=int()):
            return ["index"]
        case ast.UnaryOp(op=ast.USub()):
            return ["negative"]
        case ast.Constant(value=str(text)) if text.lstrip("-").isdigit():
            return ["negative" if text.startswith("-") else "index"]  # On its way into `int`.
        case ast.expr() if indexed(module, node):
            return ["device"]
        case ast.Constant(value=str()):
            return ["unindexed"]
        case ast.Call(args=[kind]) if is_device_call(module, node) and string(kind):
            return ["unindexed"]
        case ast.Call() if is_device_call(module, node):
            return ["device"]
        case ast.BinOp(left) if within(left) & {"device", "unindexed"}:
            return ["device"]  # Its text is being put together.
        case ast.BinOp(op=ast.Mod()) if is_surely_int(module, node):
            return ["index"]
        case ast.BinOp(left, op, right) if is_surely_int(module, node):
            stays = within(left, right) == {"index"} and not isinstance(op, ast.Sub)
            return ["index" if stays else "int"]
        case ast.Call(args=[text]) if module.resolve(node.func) == "builtins.int":
            text = module.value(text)
            variable = _variable(module, text)
            read = within(*getattr(text, "args", [])[1:]) if variable else within(text)
            if variable:
                read.add("index" if _names_rank(variable) else "int")
            return [kind if kind in ("index", "negative") else "int" for kind in read]
        case ast.Call() if module.resolve(node.func) == "torch.cuda.device":
            return ["block"]
        case ast.Call() if last_name(node.func) in _COUNTS:
            return ["index"]
        case ast.Name() if _counts_up(module, node):
            return ["index"]
        case ast.arg(annotation=ast.Name("int")):
            return ["int"]
    return ["none" if is_none(node) else "unknown"]


def _variable(module: Module, node: ast.AST) -> str | None:
    """The environment variable that it reads."""
    match node:
        case ast.Subscript(table, key) if module.resolve(table) == "os.environ":
            return string(key)
        case ast.Call(read, [key, *_]) if module.resolve(read) in ("os.getenv", "os.environ.get"):
            return string(key)
    return None


def _counts_up(module: Module, target: ast.Name) -> bool:
    loop = module.tree.parent(target)
    match getattr(loop, "iter", None):
        case ast.Call(ast.Name("range"), [_]):
            return True
    return False


def _names_rank(name: str) -> bool:
    return not _RANK_WORDS.isdisjoint(words(name))


def _is_rank(code: Code) -> bool:
    """By its name, which is all that a launcher's number has to show for itself."""
    module, node = code.module, code.node
    if isinstance(node, ast.Call) and last_name(node.func) == "add_argument":
        return _names_rank(destination(node))
    key = string(node.slice) if isinstance(node, ast.Subscript) else _variable(module, node)
    name = node.arg if isinstance(node, ast.arg) else last_name(getattr(node, "func", node))
    return _names_rank(key or name)


def _tells_its_source(code: Code) -> bool:
    """An item of a table, or a rank that is not worked out in this function."""
    node = code.node
    if isinstance(node, ast.Subscript):
        return True
    bindings = code.module.reaching(node).bindings if isinstance(node, ast.expr) else []
    return _is_rank(code) and not any(binding.value for binding in bindings)


def _sources(traced: Values, depth: int) -> Iterator[Source]:
    for value in traced if depth < _MAX_NESTING else ():
        module, node, code = value.module, value.node, value.code
        inner = _index_within(module, node)
        match node:
            case _ if value.kind == "index" or _is_rank(code):
                yield "rank"
            case ast.BinOp(left, ast.Mod()) if not inner and _is_rank(code.at(left)):
                yield "rank"
            case ast.BinOp(left, ast.Mod()) if not inner:
                yield from _sources(traced.at(code.at(left)), depth + 1)
            case _ if inner:
                yield from _sources(traced.at(code.at(inner)), depth + 1)
            case ast.BinOp(op=ast.Sub(), right=right) if _is_product(module.value(right)):
                yield "rank"  # `rank - node * gpus` is the local rank.
            case ast.BinOp() if is_surely_int(module, node):
                yield "computed"
            case ast.Subscript() if string(node.slice) is None and not _is_split(node):
                yield "computed"
            case ast.Constant(value=int(number)):
                yield "setting" if number else "unknown"  # 0 is right where each sees one GPU.
            case ast.arg() | ast.Attribute(ctx=ast.Load()) | ast.Subscript():
                yield "setting"
            case _:
                yield "setting" if value.kind == "option" or _variable(module, node) else "unknown"


def _index_within(module: Module, node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.expr) and (device := indexed(module, node)):
        return device.gpu
    match node:
        case ast.Call(args=[inner]) if dotted(node.func) == "int" or is_device_call(module, node):
            return inner
        case ast.JoinedStr(values=[*_, ast.FormattedValue(value=inner)]):
            return inner
    return None


def _is_product(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)


def _is_split(node: ast.Subscript) -> bool:
    """One of several results, as in `world_info()[0]`."""
    return isinstance(node.value, ast.Call) and isinstance(node.slice, ast.Constant)
