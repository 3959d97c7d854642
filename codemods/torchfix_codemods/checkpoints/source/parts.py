"""The parts of calls, functions and containers that values pass through."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Function,
    Module,
    dotted,
    executed,
    last_name,
    positional_names,
    string,
    words,
)
from torchfix_codemods.checkpoints.source.files import Code, Frame

ADDING = {"add", "add_module", "append", "appendleft", "extend", "insert", "setdefault", "update"}


def entries(display: ast.AST) -> Iterator[tuple[object, ast.expr]]:
    """Each part with its key or position: None if that is unknown, `**` for an unpacked one."""
    match display:
        case ast.Dict():
            for key, value in zip(display.keys, display.values, strict=True):
                known = key.value if isinstance(key, ast.Constant) else None
                yield known if key else "**", value
        case ast.Call():
            yield from ((keyword.arg or "**", keyword.value) for keyword in display.keywords)
        case ast.List() | ast.Set() | ast.Tuple():
            for position, part in enumerate(display.elts):
                yield "**" if isinstance(part, ast.Starred) else position, part
        case ast.DictComp():
            yield None, display.value
        case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
            yield None, display.elt


def changes(module: Module, name: str, scope: ast.AST) -> list[tuple[bool, ast.expr, str | None]]:
    """The calls that add to a variable (marked true) and the values stored into it, with keys."""
    tree = module.tree
    found: list[tuple[bool, ast.expr, str | None]] = []
    for use in module.uses(name.rpartition(".")[2], scope) if name != "self" else ():
        target, key = use, None
        while tree.link(target).field == "value" and isinstance(
            holder := tree.parent(target), ast.Subscript | ast.Attribute
        ):
            if target is use:
                key = string(holder.slice) if isinstance(holder, ast.Subscript) else holder.attr
            target = holder
        is_stored = isinstance(getattr(target, "ctx", None), ast.Store)
        call = target is not use and last_name(target) in ADDING and module.call_of(target)
        if not (is_stored or call) or dotted(use) != name:
            continue
        if isinstance(use, ast.Name) and module.scopes.owner(use.id, use) is not scope:
            continue
        value = getattr(tree.parent(target), "value", None)
        if call:
            found.append((True, call, None if key in ADDING else key))
        else:
            found.append((False, value or target, key))
    return found


def replacements(module: Module, name: str, scope: ast.AST) -> list[tuple[str | None, ast.AST]]:
    """The keys of a variable that get another value or none, each with its statement.

    None is for a loop over the variable that may do so to any key.
    """
    tree = module.tree
    found: list[tuple[str | None, ast.AST]] = []
    for use in module.uses(name.rpartition(".")[2], scope) if name != "self" else ():
        holder = tree.parent(use)
        if not isinstance(holder, ast.Subscript | ast.Attribute) or holder.value is not use:
            continue
        call = module.call_of(holder) if last_name(holder) == "pop" else None
        is_set = not isinstance(holder.ctx, ast.Load) or (call and call.args)
        if not is_set or dotted(use) != name:
            continue
        if isinstance(use, ast.Name) and module.scopes.owner(use.id, use) is not scope:
            continue
        index = call.args[0] if call else getattr(holder, "slice", None)
        key = string(index) if index else last_name(holder)
        loops = (link.parent for link in tree.links_in_function(use))
        iterated = (part for f in loops if isinstance(f, ast.For) for part in ast.walk(f.iter))
        if key or name in map(dotted, iterated):
            found.append((key, tree.statement(use)))
    return found


def has_filter(module: Module, loop: ast.For | ast.comprehension) -> bool:
    """Whether a test of each item decides what becomes of it."""
    own = {last_name(part) for part in ast.walk(loop.target)} - {""}
    body = loop.body if isinstance(loop, ast.For) else [module.tree.parent(loop)]
    tests = [node.test for node in executed(*body) if isinstance(node, ast.If | ast.IfExp)]
    tests += getattr(loop, "ifs", [])
    return any(last_name(part) in own for test in tests for part in ast.walk(test))


def given_for(frame: Frame, parameter: ast.arg) -> list[tuple[str | None, Code]] | None:
    """What a call passes for a parameter, with any keyword. None if it may be unpacked."""
    function, call = frame.function, frame.call.node
    assert isinstance(function, Function)
    positional = getattr(call, "args", None) or getattr(call, "elts", [])
    keywords: list[ast.keyword] = getattr(call, "keywords", [])
    names = positional_names(function)[frame.skipped :]
    if not isinstance(call, ast.Call | ast.Tuple):
        return None
    if parameter is function.args.vararg:
        return [(None, frame.call.at(value)) for value in positional[len(names) :]]
    if parameter is function.args.kwarg:
        names += [each.arg for each in function.args.kwonlyargs]
        return [(k.arg, frame.call.at(k.value)) for k in keywords if k.arg not in names]
    for name, value in zip(names, positional, strict=False):
        if isinstance(value, ast.Starred):
            return None
        if name == parameter.arg:
            return [(None, frame.call.at(value))]
    if given := [(k.arg, frame.call.at(k.value)) for k in keywords if k.arg == parameter.arg]:
        return [*given]
    return None if any(keyword.arg is None for keyword in keywords) else []


def entered(frame: Frame | None, function: Code) -> Frame | None:
    while frame and frame.function is not function.node:
        frame = frame.outer
    return frame


def returned(_: Module, function: ast.AST) -> list[ast.expr]:
    nodes = executed(*getattr(function, "body", ()))
    return [node.value for node in nodes if isinstance(node, ast.Return) and node.value]


def super_call(_: Module, function: ast.AST) -> ast.Call | None:
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Attribute(attr="__init__", value=ast.Call())):
                return node
    return None


def stored_fields(_: Module, method: ast.AST) -> list[ast.expr]:
    found: list[ast.expr] = []
    for node in ast.walk(method):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                found.append(node)
            case ast.Call(func=ast.Attribute(attr=attr, value=owner), args=[*_, last]):
                if attr in ADDING and (dotted(owner) or "").partition(".")[0] == "self":
                    found.append(last)
            case ast.Call(func=ast.Name(id="setattr"), args=[ast.Name(id="self"), _, last]):
                found.append(last)
    return found


def parses(_: Module, function: ast.AST) -> bool:
    """Whether it is a function that parses arguments itself."""
    called = (last_name(node.func) for node in ast.walk(function) if isinstance(node, ast.Call))
    return isinstance(function, Function) and "parse_args" in called


def destinations(call: ast.Call) -> set[str]:
    names = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "dest")]
    if last_name(call.func) == "set_defaults":
        return {keyword.arg or "" for keyword in call.keywords}
    return {(string(name) or "").lstrip("-").replace("-", "_") for name in names}


def handed_on(module: Module, use: ast.expr) -> Iterator[tuple[ast.Call | ast.Tuple, int]]:
    """The arguments of a function given to `partial` or to a process, and how many precede them."""
    call = module.tree.parent(use)
    call = module.tree.parent(call) if isinstance(call, ast.keyword) else call
    if not isinstance(call, ast.Call):
        return
    for keyword in call.keywords:
        if keyword.arg == "args" and isinstance(keyword.value, ast.Tuple):
            yield keyword.value, int("spawn" in words(last_name(call.func)))
    match module.tree.parent(call):
        case ast.Assign([ast.Name(name) as target]) if last_name(call.func) == "partial":
            for later in filter(None, map(module.call_of, module.reads(name, target))):
                yield later, len(call.args) - 1
