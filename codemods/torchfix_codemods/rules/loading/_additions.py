"""What other files allow for the whole process, and whether that has surely run."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import (
    Code,
    Function,
    Module,
    Project,
    callers,
    definition,
    executed,
    start,
    string,
)
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.loading import LOAD
from torchfix_codemods.idioms.patches import patches, patching
from torchfix_codemods.idioms.version_guards import may_depend_on_version
from torchfix_codemods.rules.loading._lists import listed

ADD = "add_safe_globals"
SWITCH = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"  # It counts as an entry that covers everything.
_MAX_PROGRAM = 300  # Files.
_MAX_CALLS = 3
_ON_IMPORT, _AS_SCRIPT, _NEVER = "", "__main__", "?"


class Addition(NamedTuple):
    path: Path
    words: frozenset[str]
    when: str  # One of the three above, or the function that makes it.


def additions_in(module: Module) -> list[ast.Call]:
    return module.calls(f"torch.serialization.{ADD}") if ADD in module.text else []


def switches_in(module: Module) -> list[ast.AST]:
    """Where it lifts the restriction, by the variable or by replacing `torch.load`."""
    sites: list[ast.AST] = []
    for name, statement, is_mock in module.fact(patches) if "weights_only" in module.words else ():
        if name in LOAD and not is_mock:
            sites.append(statement)
    for node in module.tree.all(ast.Constant) if SWITCH in module.text else ():
        match module.tree.statement(node):
            case ast.Assign([ast.Subscript(slice=key)], value) | ast.Expr(
                ast.Call(ast.Attribute(attr="setdefault"), [key, value])
            ) if key is node and node.value == SWITCH:
                if (string(value) or "").lower() in ("1", "y", "yes", "true"):
                    sites.append(node)
    return sites


def has_load(project: Project, path: Path) -> bool:
    module = project.module(path) if project.has_words(path, "torch", "load") else None
    return bool(module and module.references(*LOAD))


def has_run(module: Module, site: ast.AST, load: ast.AST, is_imported: bool) -> bool:
    """Whether one of a file's additions comes before one of its loads."""
    tree = module.tree
    if tree.body_scope(site) is tree.body_scope(load):
        also = set(module.control.conditions(site)) - set(module.control.conditions(load))
        is_sure = all("hasattr" in module.code(test) for test, _ in also)
        return start(site) < start(load) and (is_sure or may_depend_on_version(module, site))
    when = _when(module, site)
    if tree.body_scope(site) is tree.root and may_be_called_before(module, load, site):
        return False
    return when == _ON_IMPORT or (when == _AS_SCRIPT and not is_imported)


def may_be_called_before(module: Module, inner: ast.AST, place: ast.AST) -> bool:
    """Whether the file's top calls one of its own definitions between `inner` and `place`."""
    tree = module.tree
    first, last = (tree.link(tree.top_statement(each)).position for each in (inner, place))
    calls = (n for n in executed(*tree.root.body[first + 1 : last]) if isinstance(n, ast.Call))
    return any(definition(module, call.func) for call in calls)


def _when(module: Module, site: ast.AST, calls: int = _MAX_CALLS) -> str:
    tests = [module.code(test) for test, _ in module.control.conditions(site)]
    others = [test for test in tests if _AS_SCRIPT not in test and "hasattr" not in test]
    if "clear_safe_globals" in module.text or (others and not may_depend_on_version(module, site)):
        return _NEVER
    function = module.tree.body_scope(site)
    if not isinstance(function, Function):
        return _AS_SCRIPT if any(_AS_SCRIPT in test for test in tests) else _ON_IMPORT
    if any(module.tree.contains(function, load) for load in module.references(*LOAD)):
        return _NEVER  # It is for that load.
    ways = {_when(module, call, calls - 1) for call in callers(module, function) if calls}
    return next((way for way in (_ON_IMPORT, _AS_SCRIPT) if way in ways), function.name)


def added_under(project: Project, folder: Path) -> list[Addition]:
    files = Files(project, folder)
    patchers = {*patching(project, folder, "load")} & {*project.files_with(folder, "weights_only")}
    paths = patchers.union(project.files_with(folder, (ADD, SWITCH)))
    return [each for path in sorted(paths) for each in _added_by(files, path)]


def _added_by(files: Files, path: Path) -> Iterator[Addition]:
    if file := files.open(path):
        for call in additions_in(file.module):
            yield Addition(path, listed(files, file.at(call)), _when(file.module, call))
        for site in switches_in(file.module):
            yield Addition(path, frozenset([SWITCH]), _when(file.module, site))


def surely_added(files: Files, load: Code) -> frozenset[str]:
    """By what the load's file imports, or in every program that imports that file."""
    project, path, tree = files.project, load.path, load.module.tree
    added = [each for each in project.fact(_added_near, path) if each.path != path]
    if not added:
        return frozenset()
    is_at_once = not isinstance(tree.body_scope(load.node), Function)
    own = _added_for(files, load.at(tree.root), added, load.node if is_at_once else None)
    # A module that many use has some user that does not make the addition.
    if is_at_once or len(project.program(path, limit=_MAX_PROGRAM)) > _MAX_PROGRAM:
        return own
    # What a file adds for loads of its own is no promise to the modules that it imports.
    added = [each for each in added if not project.fact(has_load, each.path)]
    users = [each for each in project.dependents(path) if not project.is_test(each)]
    imported = {other for each in users for other in project.imported_by_text(each)}
    mains = filter(None, (files.open(each) for each in users if each not in imported))
    by_main = [_added_for(files, main, added) for main in mains]
    return own | frozenset.intersection(*by_main) if by_main else own


def _added_near(project: Project, path: Path) -> list[Addition]:
    """In its sub-project, and in what it imports from the others within two levels."""
    folder = project.sub_project(path)
    beyond = [each for each in project.imported_by_text(path) if not each.is_relative_to(folder)]
    beyond += [further for each in beyond for further in project.imported_by_text(each)]
    files, adding = Files(project, folder), (p for p in beyond if project.has_words(p, ADD))
    return [*project.kept(added_under, folder), *(a for p in adding for a in _added_by(files, p))]


def _added_for(
    files: Files, main: Code, added: list[Addition], until: ast.AST | None = None
) -> frozenset[str]:
    homes = {each.path for each in added}
    run = run_by(files, main, homes, until)
    called = {
        each.when for each in added if any(map(main.module.call_of, main.module.uses(each.when)))
    }
    return frozenset(
        word
        for each in added
        if each.path in run
        if each.when in (_ON_IMPORT, *called)
        or (each.when == _AS_SCRIPT and each.path == main.path)
        for word in each.words
    )


def run_by(files: Files, main: Code, wanted: set[Path], until: ast.AST | None) -> set[Path]:
    """The files that importing `main` runs. Only those that may lead to a wanted one are parsed."""
    return files.fact(_run_by, main.path, frozenset(wanted), *_imported_at_once(main.module, until))


def _run_by(files: Files, main: Path, wanted: frozenset[Path], *imported: str) -> set[Path]:
    project = files.project
    run = [main, *(folder / "__init__.py" for folder in main.parents)]
    seen = set(map(str, run))
    missing = set(map(str, wanted)) - seen
    for path in run:
        if not missing or not path.is_relative_to(project.root):
            continue
        if missing.isdisjoint(project.program(path, as_script=True, limit=_MAX_PROGRAM)):
            continue
        file = None if path == main else files.open(path)
        for name in (
            _imported_at_once(file.module, None) if file else (imported if path == main else [])
        ):
            new = [s.file for s in project.paths.likeliest(name, str(path)) if s.file not in seen]
            run += map(Path, new)
            seen.update(new)
        missing -= seen
    return set(run)


def _imported_at_once(module: Module, until: ast.AST | None) -> Iterator[str]:
    tree = module.tree
    for alias, name in module.scopes.imported_by.items():
        if tree.parent(tree.statement(alias)) is tree.root and (
            until is None or start(alias) < start(until)
        ):
            yield name
