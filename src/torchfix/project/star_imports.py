"""What `from module import *` passes on, followed through the project's own files."""

import ast
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.analysis.module import Certainty, Module
from torchfix.analysis.tree import is_none, string
from torchfix.project.project import Project

# Standard modules that are harmless to load, so that they can be asked.
_ASKED = (
    *("abc", "argparse", "collections", "copy", "ctypes", "dataclasses", "datetime", "enum"),
    *("functools", "glob", "itertools", "json", "math", "operator", "os", "os.path", "pathlib"),
    *("pickle", "random", "re", "string", "struct", "sys", "time", "typing"),
)


class _Meaning(NamedTuple):
    name: str  # Dotted. What a file of the project defines has the file's path in front.
    certainty: Certainty


_ANYTHING = _Meaning("?.", Certainty.UNKNOWN)  # As a star import.


class _Globals(NamedTuple):
    names: dict[str, list[_Meaning]]
    stars: list[_Meaning]
    listed: set[str] | None  # In a literal `__all__`.


def rebinding(project: Project, path: Path, star: str, name: str, meaning: str) -> Certainty | None:
    """How sure it is that a file's star import binds `name` to something other than `meaning`."""
    wanted = {each.name for each in _followed(project, path, meaning, frozenset())}
    found = list(_passed_on(project, path, star, name, set()))
    rivals = [each.certainty for each in found if each.name not in wanted]
    # Whatever passes on a package does so under the package's own name.
    rivals = [each for each in rivals if each > Certainty.UNKNOWN or name != meaning]
    is_mixed = any(each.name in wanted for each in found)
    return min(max(rivals), Certainty.SEEN if is_mixed else Certainty.SURE) if rivals else None


def has_submodule(project: Project, path: Path, name: str) -> bool:
    """Importing it binds its name in the package, whatever that meant before."""
    return path.stem == "__init__" and bool(project.paths.walk(str(path.parent), [name]))


def would_overwrite(project: Project, path: Path, name: str, meaning: str) -> bool:
    """Whether a new global would reach, by star imports, a file with its own use for the name."""
    holders = [path]
    for holder in holders:
        for importer in _star_importers(project, holder):
            if name.startswith("_") or project.fact(_globals, holder).listed is not None:
                break
            wanted = {each.name for each in _followed(project, path, meaning, frozenset())}
            found = _bound(project, importer, name, {(path, name)})
            if any(m.name not in wanted and m.certainty > Certainty.UNKNOWN for m in found):
                return True
            if importer not in holders:
                holders.append(importer)
    return False


def _star_importers(project: Project, path: Path) -> Iterator[Path]:
    stem = path.parent.name if path.stem == "__init__" else path.stem
    found = project.matches(project.sub_project(path), r"import *\*", r"from +([\w.]+) +import *\*")
    for importer, sources in found.items():
        likely = (each for each in sources if each.rpartition(".")[2] in (stem, ""))
        if any(_file(project, Path(importer), _as_star(each)) == path for each in likely):
            yield Path(importer)


def _as_star(source: str) -> str:
    return source if source.endswith(".") else f"{source}."


def _file(project: Project, importer: Path, star: str) -> Path | None:
    steps = project.paths.likeliest(f"{star}*", str(importer))
    return Path(steps[-1].file) if steps and len(steps[-1].rest) == 1 else None


def _passed_on(
    project: Project, importer: Path, star: str, name: str, seen: set[tuple[Path, str]]
) -> Iterator[_Meaning]:
    if path := _file(project, importer, star):
        listed = project.fact(_globals, path).listed
        if not name.startswith("_") if listed is None else name in listed:
            yield from _bound(project, path, name, seen)
    elif star[:-1] in _ASKED:
        standard = importlib.import_module(star[:-1])
        if name in getattr(standard, "__all__", dir(standard)):
            is_module = isinstance(getattr(standard, name), type(standard))
            yield _Meaning(name if is_module else star + name, Certainty.SURE)
    elif not name.startswith("_"):
        yield _Meaning(star + name, Certainty.UNKNOWN)


def _bound(
    project: Project, path: Path, name: str, seen: set[tuple[Path, str]]
) -> Iterator[_Meaning]:
    """What a global of this file may mean, once the file has run."""
    if (path, name) in seen:
        return
    seen.add((path, name))
    own = project.fact(_globals, path)
    for meaning, certainty in own.names.get(name, ()):
        for each in _followed(project, path, meaning, frozenset(seen)):
            yield each._replace(certainty=min(certainty, each.certainty))
    for star, certainty in own.stars:
        for each in _passed_on(project, path, star, name, seen):
            yield each._replace(certainty=min(certainty, each.certainty))
    if name not in own.names and has_submodule(project, path, name):
        yield _Meaning(f"{path}:{name}", Certainty.SEEN)


def _followed(
    project: Project, importer: Path, name: str, seen: frozenset[tuple[Path, str]]
) -> list[_Meaning]:
    """A dotted name, as the file that defines it or takes it from outside has it."""
    steps = [] if ":" in name else project.paths.likeliest(name, str(importer))
    if not steps or len(steps[-1].rest) > 1:
        return [_Meaning(name, Certainty.SURE)]
    file, rest = steps[-1]
    found = list(_bound(project, Path(file), rest[0], set(seen))) if rest else []
    return found or [_Meaning(":".join([file, *rest]), Certainty.SURE)]


def _globals(project: Project, path: Path) -> _Globals:
    """Small, so that a file is parsed once however many names are sought in it."""
    if not (module := project.module(path)):
        return _Globals({}, [_ANYTHING], None)
    tree, names = module.tree, dict[str, list[_Meaning]]()

    def certainty(node: ast.AST) -> Certainty:
        return Certainty.SURE if tree.parent(tree.statement(node)) is tree.root else Certainty.SEEN

    for name, binding in module.scopes.all():
        is_global = module.scopes.owner(name, binding.node) is tree.root
        if is_global and not is_none(binding.value) and not _is_for_scripts(module, binding.node):
            meaning = binding.imported or (binding.value and module.resolve(binding.value))
            found = _Meaning(meaning or f"{path}:{name}", certainty(binding.node))
            names.setdefault(name, []).append(found)
    imported = module.scopes.imported_by.items()
    stars = [_Meaning(full[:-1], certainty(alias)) for alias, full in imported if alias.name == "*"]
    return _Globals(names, stars + ([_ANYTHING] if module.global_writers else []), _listed(module))


def _is_for_scripts(module: Module, node: ast.AST) -> bool:
    tests = module.control.branches(node)
    return any(holds and ast.unparse(test) == "__name__ == '__main__'" for test, holds in tests)


def _listed(module: Module) -> set[str] | None:
    match module.scopes.bindings(module.tree.root, "__all__"):
        case [(_, ast.List(elts=items) | ast.Tuple(elts=items), _)] if not module.uses("__all__"):
            names = [name for item in items if (name := string(item))]
            return set(names) if len(names) == len(items) else None
    return None
