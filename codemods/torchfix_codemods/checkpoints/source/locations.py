"""Which file a path means: the names that it may end in, and the variables on the way."""

import ast
import re
from fnmatch import fnmatchcase

from torchfix.api import (
    Code,
    Values,
    dotted,
    enclosing_class,
    last_name,
    string,
    values,
)
from torchfix_codemods.checkpoints.contents import Location
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.round_trips import is_buffer

_MAX_STEPS = 8
_MAX_SPELLINGS = 16
_SAME_PATH = ("abspath", "expanduser", "fspath", "normpath", "open", "realpath", "str")
_JOINS = ("Path", "join", "joinpath")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[a-z]")


def locate(files: Files, path: Code) -> Location:
    names = {text.rpartition("/")[2] for text in spellings(path)}
    is_known = all(re.search(r"\w", name) for name in names)
    steps = [code for code in _holders(path).route if _is_read(code.node)]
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


def spellings(code: Code, steps: int = _MAX_STEPS) -> set[str]:
    """The texts that a path may have, with `*` for what is not known."""

    def joined(parts: list[ast.expr], separator: str) -> set[str]:
        texts = spellings(code.at(parts[0]), steps)
        for part in parts[1:]:
            endings = spellings(code.at(part), steps)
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
    earlier = list(_holders(code)) if steps else []
    found = [
        {"*"} if each.code == code or each.kind != "written" else spellings(each.code, steps - 1)
        for each in earlier
    ]
    return set().union(*found) or {"*"}


def _holders(path: Code) -> Values:
    return values(path.module, path.node, until=_is_an_end, through=_same_path, frame=path.frame)


def _is_an_end(code: Code) -> bool:
    """Each caller of a function names another file, and so may each object and each call."""
    module, node = code.module, code.node
    if isinstance(node, ast.arg):
        return not (code.frame and code.frame.enters(module.tree.parent(module.tree.parent(node))))
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        is_own = dotted(node.value) == "self" or module.reaching(node).bindings
        return not is_own and not module.resolve(node)
    return isinstance(node, ast.Call | ast.Subscript) and not _same_path(code)


def _same_path(code: Code) -> ast.expr | None:
    match node := code.node:
        case ast.Call(function, [first, *others]):
            is_same = last_name(function) in _SAME_PATH or (
                last_name(function) == "Path" and not others
            )
            return first if is_same else None
    holder = code.module.tree.parent(node)
    return (
        holder.context_expr
        if isinstance(holder, ast.withitem) and holder.optional_vars is node
        else None
    )


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)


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
