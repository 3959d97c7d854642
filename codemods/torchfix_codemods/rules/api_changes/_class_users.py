"""What a sub-project does with an old class of `amp`, which the new objects do not belong to."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from torchfix.api import Module, Project, last_name, string, values, words
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.idioms.version_guards import is_dead
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.rules.api_changes._site import Site

# A class is held where it keys a table or is handed on, or where a test takes it from another file.
# No fix can change such a place. Where it is passed, as by `return`, the source shows no more.
_Use = Literal["annotation", "instance", "identity", "held", "passed"]
_HOMES = {"GradScaler": "grad_scaler", "autocast": "autocast_mode"}
_INSTANCE_TESTS = ("isinstance", "issubclass", "assertIsInstance", "assertNotIsInstance")
_DISPATCHERS = ("dispatch", "multimethod", "register")
_COMPARISONS = [f"assert{how}" for how in ("Is", "IsNot", "Equal", "NotEqual", "In", "NotIn")]


def users(site: Site) -> dict[Path, set[_Use | None]]:
    """The files that test for the class or hold it, and with None those that call it."""
    project, path = site.context.project, site.context.path
    found = project.fact(_users_under, directory_of_users(site.context), site.name)
    own = {
        *site.module.fact(own_uses, site.name).values(),
        *found.get(path, set()) & {"held", "passed"},
    }
    return found | {path: own}


def _users_under(project: Project, directory: Path, name: str) -> dict[Path, set[_Use | None]]:
    found: dict[Path, set[_Use | None]] = {}
    offered = [f"amp.{last_part(name)}"]  # How the names end by which other files can take it.
    for path in project.files_with(directory, last_part(name), "amp"):
        if module := project.module(path):
            found[path] = set(own_uses(module, name).values())
            offered += _names_for(module, set(_references(module, name)), _paths(name)) - {*offered}
    for path in _may_handle_a_scaler(project, directory) if name.endswith("GradScaler") else ():
        if (module := project.module(path)) and (
            _calls_class_of_a_scaler(module) or _spells_its_path(module, name)
        ):
            found.setdefault(path, set()).add("passed")
    for word in offered:
        for path in project.files_with(directory, last_part(word)):
            if module := project.module(path):
                uses = module.uses_or_aliases(last_part(word))
                taken = {u for u in uses if any(_is_own(n, word) for n in module.meanings(u))}
                if any(type_test(module, use) for use in taken):
                    found.setdefault(path, set()).add("held")
                imports = (each for each in module.scopes.imported_names if _is_own(each, word))
                offered += _names_for(module, taken, tuple(imports)) - {*offered}
    return {path: kinds for path, kinds in found.items() if kinds}


def _is_own(name: str | None, word: str) -> bool:
    return name is not None and name.endswith(f".{word}") and not name.startswith("torch.")


def _names_for(module: Module, uses: set[ast.expr], imports: tuple[str, ...]) -> set[str]:
    """The globals that are bound to it, or to a collection of classes with it."""
    held = {use for use in uses if not module.call_of(use)}
    return {
        name
        for name, (node, value, imported) in module.scopes.all()
        if module.tree.scope(node) is module.tree.root
        if imported in imports or (value and not held.isdisjoint(ast.walk(value)))
    }


def _paths(name: str) -> tuple[str, str]:
    package, _, member = name.rpartition(".")
    return name, f"{package}.{_HOMES[member]}.{member}"


def _references(module: Module, name: str) -> list[ast.expr]:
    return module.references(*_paths(name))


def own_uses(module: Module, name: str) -> dict[ast.expr, _Use | None]:
    """What the file does with the class, with None for a call. Annotations change on their own."""
    found: dict[ast.expr, _Use | None] = {}
    for use in _references(module, name):
        kind, link = type_test(module, use), module.tree.link(use)
        if module.call_of(use) or kind not in (None, "annotation"):
            found[use] = kind
        # `autocast` is often chosen as a factory, and its objects go nowhere.
        elif not kind and link.field != "bases" and name.endswith("GradScaler"):
            if not is_dead(module, use):
                found[use] = "passed"
    return found | dict.fromkeys(_remade(module, name), "passed")


def _remade(module: Module, name: str) -> Iterator[ast.expr]:
    """The calls `type(x)` of one of its objects whose result is called, and so with no device."""
    for cls in filter(module.call_of, module.calls("builtins.type")):
        made = (value for given in cls.args[:1] for value in values(module, given))
        if any(v.module.resolve(getattr(v.node, "func", v.node)) in _paths(name) for v in made):
            yield cls


def type_test(module: Module, node: ast.AST) -> _Use | None:
    """How the class that `node` names is used, if not to make objects or subclasses."""
    _, parent, field, position = module.tree.link(node)
    if field != "func":
        if any(link.field in ("annotation", "returns") for link in module.tree.links(node)):
            return "held" if _dispatches(module.tree.statement(node)) else "annotation"
    match parent:
        case ast.Tuple() | ast.List() | ast.Set() | ast.BinOp():
            return type_test(module, parent)
        case ast.Dict() if field == "keys":
            return "held"
        case ast.Subscript() if field == "slice":
            return "held"
        case ast.MatchClass():
            return "instance"
        case ast.Compare() | ast.MatchValue():
            return "identity"
        case ast.Call(func=function) if field == "args":
            if last_name(function) in _INSTANCE_TESTS and position == 1:
                return "instance"
            if last_name(function) in _COMPARISONS:
                return "identity"
            return None if last_name(function) == "partial" else "held"
        case ast.Assign(targets=[ast.Name(id=name)]):  # `KINDS = (GradScaler, Other)`
            reads = module.uses(name) if isinstance(node, ast.Tuple | ast.List | ast.Set) else ()
            later = (read for read in reads if read.lineno > parent.lineno)
            return next(filter(None, (type_test(module, read) for read in later)), None)
    return None


def _dispatches(function: ast.stmt) -> bool:
    """Whether a decorator chooses among functions by their annotations."""
    decorators = getattr(function, "decorator_list", ())
    return any(last_name(getattr(each, "func", each)) in _DISPATCHERS for each in decorators)


def _calls_class_of_a_scaler(module: Module) -> bool:
    """As `type(scaler)(2.0)` does. The new class takes the device first."""
    classes = (*module.calls("builtins.type"), *module.uses("__class__"))
    return any(
        "scaler" in words(last_name(part))
        for cls in classes
        if module.call_of(cls) or isinstance(module.tree.parent(cls), ast.Assign)
        for part in module.sources(cls)
    )


def _may_handle_a_scaler(project: Project, directory: Path) -> list[Path]:
    named = project.search(directory, "caler")  # A part of a word, as in `loss_scaler`.
    paths = [path for path in named if project.has_words(path, ("type", "__class__", "amp"))]
    return paths + project.files_with(directory, "__module__", "cuda")


def _spells_its_path(module: Module, name: str) -> bool:
    """As `getattr` or an allowlist for pickles does. A test of `__module__` needs its start."""
    paths = [*_paths(name), _paths(name)[1].rpartition(".")[0]]
    lookups = module.calls("builtins.getattr")
    if any(call.args[1:] and string(call.args[1]) == last_part(name) for call in lookups):
        return True
    owners = (getattr(use, "value", use) for use in module.uses(last_part(name)))
    if any(last_name(owner) == "amp" and not module.resolve(owner) for owner in owners):
        return True  # As in `getattr(torch, device).amp.GradScaler`.
    if module.uses("__module__"):
        paths += ("torch.cuda", "torch.cuda.", "torch.cuda.amp", "torch.cuda.amp.")
    return any(node.value in paths for node in module.tree.all(ast.Constant))
