"""Which file a path means: the names that it may end in, and the variables on the way."""

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from torchfix.api import dotted, enclosing_class, last_name, stored_on_self, string
from torchfix_codemods.checkpoints.contents import Location
from torchfix_codemods.checkpoints.source.files import Code, Files
from torchfix_codemods.checkpoints.source.parts import entered, given_for
from torchfix_codemods.checkpoints.source.round_trips import is_buffer

_MAX_STEPS = 8
_MAX_SPELLINGS = 16
_SAME_PATH = ("abspath", "expanduser", "fspath", "normpath", "open", "realpath", "str")
_JOINS = ("Path", "join", "joinpath")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[a-z]")


def locate(files: Files, path: Code) -> Location:
    names = {text.rpartition("/")[2] for text in spellings(files, path)}
    is_known = all(re.search(r"\w", name) for name in names)
    steps = list(_steps(files, path, _MAX_STEPS))
    return Location(
        frozenset(names if is_known else ()),
        frozenset(_identity(files, each) for each in steps if _is_variable(each)),
        any(_stays_in_memory(each) for each in steps),
    )


def is_same_name(one: Location, other: Location) -> bool:
    """A name that is computed but for its suffix says nothing."""
    return any(re.search(r"[^\W\d_]", name.partition(".")[0]) for name in one.names & other.names)


def may_be_same(one: Location, other: Location) -> bool:
    pairs = [(a, b) for a in one.names for b in other.names]
    return not pairs or any(_may_match(a, b) or _may_match(b, a) for a, b in pairs)


def _may_match(name: str, pattern: str) -> bool:
    if "*" in name and "*" in pattern:
        starts = name.partition("*")[0], pattern.partition("*")[0]
        has_start = starts[0].startswith(starts[1]) or starts[1].startswith(starts[0])
        return has_start and name.endswith(pattern.rpartition("*")[2])
    return fnmatchcase(name, pattern)


def spellings(files: Files, code: Code, steps: int = _MAX_STEPS) -> set[str]:
    """The texts that a path may have, with `*` for what is not known."""

    def joined(parts: list[ast.expr], separator: str) -> set[str]:
        texts = spellings(files, code.at(parts[0]), steps)
        for part in parts[1:]:
            endings = spellings(files, code.at(part), steps)
            texts = {re.sub(r"\*+", "*", a + separator + b) for a in texts for b in endings}
            texts = texts if len(texts) <= _MAX_SPELLINGS else {"*"}
        return texts

    match node := code.node:
        case ast.Constant(value=str(text)):
            return {text}
        case ast.JoinedStr(values=[_, *_]):
            return joined(node.values, "")
        case ast.FormattedValue():
            return joined([node.value], "")
        case ast.BinOp(op=ast.Add() | ast.Div()):
            return joined([node.left, node.right], "/" if isinstance(node.op, ast.Div) else "")
        case ast.BinOp(op=ast.Mod(), left=template) | ast.Call(
            ast.Attribute(template, "format")
        ) if form := string(template):
            return {_PLACEHOLDER.sub("*", form)}
        case ast.Call(args=[_, *_]) if last_name(node.func) in _JOINS:
            receiver = (
                [getattr(node.func, "value", node)] if last_name(node.func) == "joinpath" else []
            )
            return joined([*receiver, *node.args], "/")
    if "__file__" in map(last_name, ast.walk(node)):
        return {"."}  # The file's own folder, or one above it.
    earlier = _earlier(files, code) if steps else []
    found = [spellings(files, each, steps - 1) if each else {"*"} for each in earlier]
    return set().union(*found) or {"*"}


def _earlier(files: Files, code: Code) -> list[Code | None]:
    """The expressions that hold the same path, one step back. None is one that is unknown."""
    module, node = code.module, code.node
    if isinstance(node, ast.Call) and node.args:
        is_same = last_name(node.func) in _SAME_PATH or (
            last_name(node.func) == "Path" and len(node.args) == 1
        )
        return [code.at(node.args[0])] if is_same else []
    if isinstance(node, ast.IfExp):
        return [code.at(node.body), code.at(node.orelse)]
    if not isinstance(node, ast.Name | ast.Attribute):
        return []
    if elsewhere := [each for each in files.named(code) if isinstance(each, Code)]:
        return [_assigned(each) for each in elsewhere]
    bindings = module.reaching(node).bindings or stored_on_self(module, node)
    return [_assigned(code.at(binding.node)) for binding in bindings]


def _assigned(target: Code) -> Code | None:
    tree, node = target.module.tree, target.node
    match holder := tree.parent(node):
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return target.at(value)
        case ast.withitem():
            return target.at(holder.context_expr)
        case ast.arguments() if isinstance(node, ast.arg):
            frame = entered(target.frame, target.at(tree.parent(holder)))
            given = given_for(frame, node) if frame else None
            return given[0][1] if given else None
    return None


def _steps(files: Files, code: Code, steps: int) -> Iterator[Code]:
    yield code
    for each in filter(None, _earlier(files, code) if steps else ()):
        yield from _steps(files, each, steps - 1)


def _stays_in_memory(code: Code) -> bool:
    if not is_buffer(code.module, code.node):
        return False
    scope = code.module.tree.body_scope(code.node)
    return not any(last_name(node).startswith("write") for node in ast.walk(scope))


def _is_variable(code: Code) -> bool:
    """Not a call such as `BytesIO()` or `mktemp()`, which gives another file each time."""
    names = (part for part in ast.walk(code.node) if isinstance(part, ast.Name))
    return any(not code.module.resolve(name) or name is code.node for name in names)


def _identity(files: Files, code: Code) -> str:
    """The same for two expressions of a file that have one value. An edit does not change it."""
    module, node = code.module, code.node
    parts = [files.project.label(code.path), ast.unparse(node)]
    for name in (part for part in ast.walk(node) if isinstance(part, ast.Name)):
        owner = module.scopes.owner(name.id, name)
        if name.id == "self":
            parts.append(getattr(enclosing_class(module, name), "name", ""))
        # Options, as in `args.cache`, are passed from function to function.
        elif owner and not dotted(module.tree.parent(name)):
            every = module.scopes.bindings(owner, name.id)
            parts += [getattr(each, "name", "") for each in (enclosing_class(module, name), owner)]
            reaching = module.reaching(name).bindings
            parts += [str(index) for index, binding in enumerate(every) if binding in reaching]
    return " ".join(parts)
