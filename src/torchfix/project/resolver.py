"""What a dotted name means, followed through the project's re-exports and star imports."""

import ast
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from torchfix.analysis.module import Certainty, Module
from torchfix.analysis.tree import is_none, start, string
from torchfix.project.project import Project

# Standard modules that are harmless to load, so that they can be asked.
_ASKED = (
    *("abc", "argparse", "collections", "copy", "ctypes", "dataclasses", "datetime", "enum"),
    *("functools", "glob", "itertools", "json", "math", "operator", "os", "os.path", "pathlib"),
    *("pickle", "random", "re", "string", "struct", "sys", "time", "typing"),
)

_Place = tuple[Path, str]  # A file and one of its globals. With an empty name, the file itself.
_Seen = set[_Place]


class Meaning(NamedTuple):
    name: str  # Dotted. What a file of the project defines has the file's path in front.
    certainty: Certainty = Certainty.SURE
    place: _Place | None = None  # The last `def`, `class` or assignment on the way to it.

    def at_most(self, certainty: Certainty) -> "Meaning":
        return self._replace(certainty=min(certainty, self.certainty))


class _Bound(NamedTuple):
    """A binding of a global, or a star import."""

    source: str | None  # The dotted name that is imported or assigned.
    certainty: Certainty
    start: tuple[int, int]
    is_import: bool = True


class _Globals(NamedTuple):
    names: dict[str, list[_Bound]]
    stars: list[_Bound]  # The last one first.
    listed: set[str] | None  # In a literal `__all__`.


_ANYTHING = _Bound("?.", Certainty.UNKNOWN, (2**31, 0))  # As a star import at the end.


def meanings(project: Project, importer: Path, name: str, seen: _Seen) -> list[Meaning]:
    """A dotted name, as the files that define it or take it from outside have it."""
    if not (steps := project.paths.likeliest(name, str(importer))):
        return [Meaning(name)]
    file, rest = Path(steps[-1].file), steps[-1].rest
    found: list[Meaning] = []
    if rest:
        found += _bound(project, file, rest, set(seen))
    elif len(steps) > 1 and steps[-2].rest[0] in _globals(project, Path(steps[-2].file)).names:
        # After `from .loss import loss`, the package's attribute hides the module of that name.
        found += _bound(project, Path(steps[-2].file), steps[-2].rest, set(seen))
    return found or [_own(file, rest)]


def _own(path: Path, parts: Sequence[str]) -> Meaning:
    name = ".".join(parts)
    return Meaning(f"{path}:{name}", place=(path, name))


def _bound(project: Project, path: Path, parts: Sequence[str], seen: _Seen) -> Iterator[Meaning]:
    """What a global of this file, or an attribute of one, may mean once the file has run."""
    name, *attributes = parts
    if (path, name) in seen:
        return
    seen.add((path, name))
    held, own = _globals(project, path), _own(path, parts)
    bindings = held.names.get(name, [])
    for source, certainty, _, is_import in bindings:
        full = source and ".".join([source, *attributes])
        for each in meanings(project, path, full, seen) if full else [own]:
            is_last = not (is_import or attributes or each.place)
            yield (each._replace(place=own.place) if is_last else each).at_most(certainty)
    settled = max((b.start for b in bindings if b.certainty is Certainty.SURE), default=(0, 0))
    for star in (star for star in held.stars if star.start > settled):
        passed = _passed_on(project, path, star.source or "", parts, seen)
        found = [each.at_most(star.certainty) for each in passed]
        yield from found
        if any(each.certainty is Certainty.SURE for each in found):
            break
    if not bindings and has_submodule(project, path, name):
        yield own.at_most(Certainty.SEEN)


def _passed_on(
    project: Project, importer: Path, star: str, parts: Sequence[str], seen: _Seen
) -> Iterator[Meaning]:
    name, full = parts[0], ".".join(parts)
    if path := _starred_file(project, importer, star):
        listed = _globals(project, path).listed
        if not name.startswith("_") if listed is None else name in listed:
            yield from _bound(project, path, parts, seen)
    elif star[:-1] in _ASKED:
        standard = importlib.import_module(star[:-1])
        if name in getattr(standard, "__all__", dir(standard)):
            is_module = isinstance(getattr(standard, name), type(standard))
            yield Meaning(full if is_module else star + full)
    elif not name.startswith("_"):
        yield Meaning(star + full, Certainty.UNKNOWN)


def _starred_file(project: Project, importer: Path, star: str) -> Path | None:
    steps = project.paths.likeliest(f"{star}*", str(importer))
    return Path(steps[-1].file) if steps and len(steps[-1].rest) == 1 else None


def starred(project: Project, importer: Path, star: str, name: str) -> list[Meaning]:
    """What a file's star import may bind `name` to."""
    return list(_passed_on(project, importer, star, [name], set()))


def rebinding(project: Project, path: Path, star: str, name: str, meaning: str) -> Certainty | None:
    """How sure it is that a file's star import binds `name` to something other than `meaning`."""
    wanted = {each.name for each in meanings(project, path, meaning, set())}
    found = starred(project, path, star, name)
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
            if name.startswith("_") or _globals(project, holder).listed is not None:
                break
            wanted = {each.name for each in meanings(project, path, meaning, set())}
            # Also what a later binding hides, since a line between the two may read it.
            found = [*_bound(project, importer, [name], {(path, name)})]
            for star in _globals(project, importer).stars:
                found += _passed_on(project, importer, star.source or "", [name], {(path, name)})
            if any(m.name not in wanted and m.certainty > Certainty.UNKNOWN for m in found):
                return True
            if importer not in holders:
                holders.append(importer)
    return False


def _star_importers(project: Project, path: Path) -> Iterator[Path]:
    stem = path.parent.name if path.stem == "__init__" else path.stem
    for importer, names in project.graph.under(str(project.sub_project(path))).names.items():
        stars = [name[:-1] for name in names.split() if name[-1] == "*"] if "*" in names else []
        likely = (star for star in stars if star[:-1].rpartition(".")[2] in (stem, ""))
        if any(_starred_file(project, Path(importer), star) == path for star in likely):
            yield Path(importer)


def _globals(project: Project, path: Path) -> _Globals:
    return project.recent(_read_globals, path)


def _read_globals(project: Project, path: Path) -> _Globals:
    """Small, so that a file is parsed once however many names are sought in it."""
    if not (module := project.module(path)):
        return _Globals({}, [_ANYTHING], None)
    tree, names = module.tree, dict[str, list[_Bound]]()

    def bound(node: ast.AST, source: str | None) -> _Bound:
        is_sure = tree.parent(tree.statement(node)) is tree.root
        certainty = Certainty.SURE if is_sure else Certainty.SEEN
        return _Bound(source, certainty, start(node), isinstance(node, ast.alias))

    for name, binding in module.scopes.of(tree.root):
        if not is_none(binding.value) and not _is_for_scripts(module, binding.node):
            source = binding.imported or (binding.value and module.resolve(binding.value))
            names.setdefault(name, []).append(bound(binding.node, source or None))
    imported = reversed(module.scopes.imported_by.items())
    stars = [bound(alias, full[:-1]) for alias, full in imported if alias.name == "*"]
    return _Globals(names, [_ANYTHING, *stars] if module.global_writers else stars, _listed(module))


def _is_for_scripts(module: Module, node: ast.AST) -> bool:
    tests = module.control.branches(node) if "__main__" in module.words else ()
    return any(holds and ast.unparse(test) == "__name__ == '__main__'" for test, holds in tests)


def _listed(module: Module) -> set[str] | None:
    match module.scopes.bindings(module.tree.root, "__all__"):
        case [(_, ast.List(elts=items) | ast.Tuple(elts=items), _)] if not module.uses("__all__"):
            names = [name for item in items if (name := string(item))]
            return set(names) if len(names) == len(items) else None
    return None
