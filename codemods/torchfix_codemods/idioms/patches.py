"""Names of PyTorch that the project supplies itself, and that are therefore not missing."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchfix.api import Context, Module, Project, bind, dotted, last_name, start, string
from torchfix_codemods.idioms.version_guards import is_guarded

UNKNOWN = "?"  # Stands for the start of a name that is computed.
ANY = "*"  # Stands for an owner, or a member, that the source does not show.
_DATA = ast.Constant | ast.JoinedStr | ast.BinOp | ast.Compare | ast.Dict | ast.List | ast.Tuple
_MAKE_DATA = ("builtins.str", "os.", "pathlib.", "torch.load")


def is_supplied(module: Module, context: Context, name: str) -> bool:
    """Whether it, or something that holds it, is patched in or is the project's own package."""
    project, parts = context.project, name.split(".")
    if any(
        path.name == "__init__.py" or path.stem == parts[0]
        for path in project.imported_files(parts[0], context.path)
        if path != context.path and not project.paths.is_package(str(_holder(path)))
    ):
        return True
    directory = project.sub_project(context.path)
    return name in module.fact(_patched_in) or project.fact(_is_patched_in, directory, name)


def _holder(path: Path) -> Path:
    return path.parents[path.name == "__init__.py"]


def _is_patched_in(project: Project, directory: Path, name: str) -> bool:
    sets = re.escape(name.rpartition(".")[2]) + r"""(?:\s*=[^=]|["'](?:\]\s*=|\s*,))"""
    for path in project.search(directory, sets):
        if b"torch" in project.read(path) and (other := project.module(path)):
            if name in other.fact(_patched_in):
                return True
    return False


def _patched_in(module: Module) -> set[str]:
    """Not those that it reads first, as a wrapper does: that still needs the original."""
    return {
        name
        for name, place in assignments(module, r"setattr$")
        if not any(
            (start(use) < start(place) or module.tree.statement(use) is place)
            and module.tree.body_scope(use) is module.tree.body_scope(place)
            and not is_guarded(module, use)
            for use in module.references(name)
        )
    }


def assignments(module: Module, setters: str) -> Iterator[tuple[str, ast.stmt]]:
    """The attributes of imported things that the file sets, and the modules that it registers."""
    tree = module.tree
    for node in tree.all(ast.Attribute, ast.Subscript, ast.Call):
        names: Iterable[str | None] = ()
        match node:
            case ast.Attribute(ctx=ast.Store()):
                names = [module.resolve(node) or _on_any_owner(module, node)]
            case ast.Subscript(
                ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]),
                key,
                ast.Store(),
            ):
                names = _members(module, owner, key)
            case ast.Subscript(registry, key, ast.Store()) | ast.Call(
                ast.Attribute(registry, "setdefault"), [key, _]
            ) if module.resolve(registry) == "sys.modules":
                names = [string(key)]
            case ast.Call(_, [registry, ast.Dict(keys)]) if "modules" in module.code(registry):
                names = map(string, keys)
            case ast.Call(function, [_, *_]) if re.search(setters, dotted(function) or ""):
                names = _set_by(module, node)
        yield from ((name, tree.statement(node)) for name in names if name)


def _set_by(module: Module, call: ast.Call) -> list[str]:
    """What a call such as `setattr` or `mock.patch` names."""
    owner, *others = map(module.value, call.args)
    match owner:
        case ast.JoinedStr([_, *_, last]) | ast.BinOp(right=last):
            return [UNKNOWN + (string(last) or "")]
    holder = string(owner) or module.resolve(call.args[0])
    if last_name(call.func) == "multiple":
        return [f"{holder}.{member}" for member in bind(call)] if holder else []
    if string(owner) or not others:
        return [*filter(None, [string(owner)])]
    return _members(module, call.args[0], others[0])


def _members(module: Module, owner: ast.expr, key: ast.expr) -> list[str]:
    """The names that a key may stand for. A loop over a written list shows them all."""
    holder = module.resolve(owner) or ANY
    loops = (module.tree.parent(binding.node) for binding in module.reaching(key).bindings)
    lists = (module.value(loop.iter) for loop in loops if isinstance(loop, ast.For))
    keys = [item for each in lists for item in getattr(each, "elts", ())] or [module.value(key)]
    names = [f"{holder}.{string(each) or ANY}" for each in keys]
    return [] if _is_own(owner) else [name for name in names if name != f"{ANY}.{ANY}"]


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
