"""What a project puts in the place of a name: an assignment, `setattr`, a mock, or an entry."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Context, Module, Project, bind, dotted, last_name, start, string
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.table import PACKAGES

UNKNOWN = "?"  # Stands for the start of a name that is computed.
ANY = "*"  # Stands for an owner, or a member, that the source does not show.
_DATA = ast.Constant | ast.JoinedStr | ast.BinOp | ast.Compare | ast.Dict | ast.List | ast.Tuple
_DEFAULTS = "__kwdefaults__"
_MAKE_DATA = ("builtins.str", "os.", "pathlib.", "torch.load")
_MANY_FILES = 2000
_MOCKS = ("patch", "patch.object", "patch.multiple")
_SETTERS = ("setattr", "patch", "vars", "__dict__", "__globals__", "modules")
# Most files that have a word only read it. These rule out what surely sets nothing, in any layout.
_MAY_BE_TARGET = r"\.(?:[\s\\]|#.*\n)*{0}\b(?<!self\.{0})(?![.(\[]| (?!in\b)\w|\)*\n\s*\w)"
_MAY_BE_KEY = r"""{0}(?:["']|\s*[=#\\])(?<!\w{0}.)"""
_MAY_BE_ARGUMENT = r""",(?:[\s\\(]|#.*\n)*["']{0}["'](?:[\s\\]|#.*\n)*[,)]"""
_MAY_COMPUTE_KEY = (
    r"""setattr(?!\(self,|\([\w.]+, ["']\w+["'],)|__globals__|vars(?<!\wvars)(?! \w|\(self\))"""
    r"""|__dict__(?<!self\.__dict__)(?!\[["']\w+["']\]|\.items)"""
    r"""|patch\b(?!\(["'][\w.]+["'][,)]|\.| \w|\n)"""
)


class Patch(NamedTuple):
    name: str
    statement: ast.stmt
    is_mock: bool = False  # It needs the original, and puts that back.


def patches(module: Module) -> list[Patch]:
    """The attributes of imported things that the file sets, and the modules that it registers."""
    tree = module.tree
    found = [
        Patch(name, tree.statement(node))
        for node in tree.all(ast.Attribute)
        if isinstance(node.ctx, ast.Store)
        if (name := module.resolve(node) or _on_any_owner(module, node))
    ]
    for table, holder in _namespaces(module):
        for key in keys_written(module, table):
            found += (Patch(name, tree.statement(key)) for name in _members(module, holder, key))
    for table in module.uses(_DEFAULTS):  # A new default changes the function, and needs it.
        parts = module.sources(table) if any(keys_written(module, table)) else ()
        for name in filter(None, map(module.resolve, parts)):
            found.append(Patch(name.partition(".__")[0], tree.statement(table), is_mock=True))
    for call in tree.all(ast.Call):
        function = dotted(call.func) or ""
        if call.args and function.endswith(("setattr", *_MOCKS)):
            is_strict = function == "monkeypatch.setattr" and "raising" not in bind(call)
            is_mock = function.endswith(_MOCKS) or is_strict
            found += (Patch(name, tree.statement(call), is_mock) for name in _set_by(module, call))
        if name := _named_to_helper(module, call):
            found.append(Patch(name, tree.statement(call), is_mock=True))
    return found


def patching(project: Project, directory: Path, ending: str) -> Iterator[Path]:
    """The files that may patch a name with this last part, or any member of `owner.*`."""
    word, _, member = ending.partition(".")
    if not word.isidentifier():
        return
    paths = project.files_with(directory, word)

    def matching(pattern: str) -> set[Path]:
        if len(paths) > _MANY_FILES:  # The cache keeps one search, but would ask of each file anew.
            return {*project.search(directory, pattern)}
        return {path for path in paths if project.mentions(path, (pattern,))}

    if member:
        possible = matching(_MAY_COMPUTE_KEY)
    else:
        keyed = matching(_MAY_BE_KEY.format(word))
        possible = {path for path in keyed if project.has_words(path, _SETTERS)}
        possible |= matching(_MAY_BE_TARGET.format(word)) | matching(_MAY_BE_ARGUMENT.format(word))
        possible |= matching(_DEFAULTS)
    yield from (path for path in paths if path in possible)


def is_supplied(module: Module | None, context: Context, name: str) -> bool:
    """Whether it, or something that holds it, is patched in or is the project's own package."""
    project, package = context.project, name.partition(".")[0]
    if any(
        path.name == "__init__.py" or path.stem == package
        for path in project.imported_files(package, context.path)
        if path != context.path and not project.paths.is_package(str(_holder(path)))
    ):
        return True
    directory = project.sub_project(context.path)
    is_here = module is not None and _supplies(module, name)
    return is_here or project.fact(_is_supplied_in, directory, name)


def _holder(path: Path) -> Path:
    return path.parents[path.name == "__init__.py"]


def _is_supplied_in(project: Project, directory: Path, name: str) -> bool:
    paths = patching(project, directory, last_part(name))
    others = (project.module(path) for path in paths if project.mentions(path, ("torch",)))
    return any(_supplies(other, name) for other in others if other)


def _supplies(module: Module, name: str) -> bool:
    """Not if it reads the name first, as a wrapper does: that still needs the original."""
    if last_part(name) not in module.words:
        return False
    places = (p.statement for p in module.fact(patches) if p.name == name and not p.is_mock)
    return any(
        not any(
            (start(use) < start(place) or module.tree.statement(use) is place)
            and module.tree.body_scope(use) is module.tree.body_scope(place)
            and not is_guarded(module, use)
            for use in module.references(name)
        )
        for place in places
    )


def _namespaces(module: Module) -> Iterator[tuple[ast.expr, str]]:
    """The mappings whose keys are names, each with the dotted name of what holds those."""
    yield from ((table, "") for table in module.references("sys.modules"))
    yield from ((table, UNKNOWN) for table in module.calls("builtins.globals"))
    owners: list[tuple[ast.expr, ast.expr]] = []
    owners += [(call, call.args[0]) for call in module.calls("builtins.vars") if call.args]
    for table in (*module.uses("__dict__"), *module.uses("__globals__")):
        if isinstance(table, ast.Attribute) and table.attr == "__dict__":
            owners.append((table, table.value))
        else:  # The function may be defined elsewhere than where it is imported from.
            yield table, ANY
            yield table, (module.resolve(table) or "").rsplit(".", 2)[0] or ANY
    yield from ((t, module.resolve(owner) or ANY) for t, owner in owners if not _is_own(owner))
    for call in map(module.call_of, module.uses("dict")):  # As in `patch.dict("sys.modules")`.
        if call and call.args and (path := string(call.args[0])):
            yield call.args[0], "" if path == "sys.modules" else path.removesuffix(".__dict__")


def keys_written(module: Module, table: ast.expr) -> Iterable[ast.expr | ast.keyword]:
    match parent := module.tree.parent(table):
        case ast.Subscript(slice=key, ctx=ast.Store()):
            return [key]
        case ast.Attribute(attr="setdefault" | "__setitem__") if call := module.call_of(parent):
            return call.args[:1]
        case ast.Attribute(attr="update") if call := module.call_of(parent):
            return _entries(module, call.args, call.keywords)
        case ast.Call(function, [_, key, *_]) if last_name(function) == "setitem":
            return [key]
        case ast.Call(ast.Attribute(attr="dict"), [_, *mappings], keywords):
            return _entries(module, mappings, keywords)
        case ast.Assign([ast.Name(name) as target]):
            reads = (read for read in module.reads(name, target) if start(read) > start(table))
            return [key for read in reads for key in keys_written(module, read)]
    return []


def _entries(
    module: Module, mappings: list[ast.expr], keywords: list[ast.keyword]
) -> Iterator[ast.expr | ast.keyword]:
    """A mapping that is not written out stands for its own keys."""
    yield from keywords
    for mapping in mappings:
        yield from (key or mapping for key in getattr(module.value(mapping), "keys", [mapping]))


def _set_by(module: Module, call: ast.Call) -> list[str]:
    """What a call such as `setattr` or `mock.patch` names."""
    owner, *others = map(module.value, call.args)
    match owner:
        case ast.JoinedStr() | ast.BinOp() | ast.Call(ast.Attribute(attr="format")):
            return _ends_of(module, owner)
    holder = string(owner) or module.resolve(call.args[0])
    if last_name(call.func) == "multiple":
        return [f"{holder}.{member}" for member in bind(call)] if holder else []
    if string(owner) or not others:
        return [*filter(None, [string(owner)])]
    return [] if _is_own(call.args[0]) else _members(module, holder or ANY, others[0])


def _ends_of(module: Module, path: ast.expr) -> list[str]:
    """What a dotted name that is put together is seen to start with, and to end in."""
    texts = [*filter(None, map(string, module.sources(path)))]
    starts = (re.match(r"\w[\w.]*\.", text) for text in texts)
    ends = (re.search(r"\.[\w.]*\w$", text) for text in texts)
    return [
        *(found[0] + ANY for found in starts if found),
        *(UNKNOWN + found[0] for found in ends if found),
    ]


def _named_to_helper(module: Module, call: ast.Call) -> str | None:
    """As in `wrap(torch.utils.checkpoint, "checkpoint")`, which may set what it is given."""
    if len(call.args) < 2 or not (member := string(call.args[1])):
        return None
    holder = string(call.args[0]) or module.resolve(call.args[0]) or ""
    callee = (module.resolve(call.func) or "").partition(".")[0]
    is_own = callee not in ("builtins", *PACKAGES)
    return f"{holder}.{member}" if is_own and holder.partition(".")[0] in PACKAGES else None


def _members(module: Module, holder: str, key: ast.expr | ast.keyword) -> list[str]:
    """The names that a key may stand for. A loop over a written list shows them all."""
    if isinstance(key, ast.keyword):
        members = [key.arg]
    else:
        loops = (module.tree.parent(binding.node) for binding in module.reaching(key).bindings)
        lists = (module.value(loop.iter) for loop in loops if isinstance(loop, ast.For))
        keys = [item for each in lists for item in getattr(each, "elts", ())]
        members = [*map(string, keys or [module.value(key)])]
    names = (f"{holder}.{member or ANY}".lstrip(".") for member in members)
    return [name for name in names if name not in (ANY, f"{ANY}.{ANY}")]


def _on_any_owner(module: Module, target: ast.Attribute) -> str | None:
    """An object of unknown origin may be a module, and a value of unknown origin a function."""
    value = getattr(module.tree.parent(target), "value", None)
    return None if _is_own(target.value) or _is_data(module, value) else f"{ANY}.{target.attr}"


def _is_data(module: Module, node: ast.expr | None) -> bool:
    value = node and module.value(node)
    if isinstance(value, ast.Call):
        return (module.resolve(value.func) or "").startswith(_MAKE_DATA)
    return isinstance(value, _DATA)


def _is_own(owner: ast.expr) -> bool:
    return dotted(owner) in ("cls", "self")
