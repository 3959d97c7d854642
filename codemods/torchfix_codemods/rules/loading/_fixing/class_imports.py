"""Importing one of the project's classes into a file that loads it."""

import ast
import sys
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Function, Project, Unprovable
from torchfix_codemods.checkpoints.source.classes import (
    imported_as,
    is_script,
    module_names,
    works_when_imported,
)
from torchfix_codemods.checkpoints.source.files import Code, Files

_MAX_RUN = 100  # Files. An import that runs more waits for the load.


class ClassImport(NamedTuple):
    source: str  # The module, as this file has to spell it.
    is_late: bool  # It would close a circle, or needs packages that this file does not.
    doubt: str = ""


def class_import(files: Files, load: Code, home: Path, is_certain: bool) -> ClassImport:
    """`is_certain` says that the file holds the class, so that loading it made this import too."""
    project, tree, label = files.project, load.module.tree, files.project.label(home)
    if known := _same_module(project, load, home):
        return ClassImport(known, is_late=_is_circular(project, load.path, home))
    source, is_sure = _spelled(files, load, home)
    module = project.module(home)
    is_circular, is_heavy = (
        _is_circular(project, load.path, home),
        _is_heavy(project, load.path, home),
    )
    is_in_function = isinstance(tree.body_scope(load.node), Function)
    doubt = ""
    if not is_sure:
        doubt = f"`{source}` may not be importable from here"
    elif module and (works_when_imported(module) or is_script(module)):
        doubt = f"it imports {label}, which is a script"
    elif (is_heavy and not is_certain) or (is_circular and not is_in_function):
        doubt = f"it imports {label}, and all that this imports"
    return ClassImport(source, is_circular or is_heavy or bool(doubt), doubt)


def _imports(file: Code) -> list[str]:
    """The modules that its top names."""
    body = file.module.tree.root.body
    plain = (alias.name for each in body if isinstance(each, ast.Import) for alias in each.names)
    taken = ("." * s.level + (s.module or "") for s in body if isinstance(s, ast.ImportFrom))
    return [*taken, *plain]


def _same_module(project: Project, load: Code, home: Path) -> str | None:
    for name in _imports(load):
        steps = project.paths.likeliest(name, str(load.path))
        if steps and steps[-1].file == str(home) and not steps[-1].rest:
            return name
    return None


def _spelled(files: Files, load: Code, home: Path) -> tuple[str, bool]:
    """It is sure if it starts where the file's own imports do, or the imports of the file."""
    project, path = files.project, load.path
    stem = home.parent if home.stem == "__init__" else home.with_suffix("")
    bases = []
    for name in _imports(load):
        level = len(name) - len(name.lstrip("."))
        if level and len(path.parents) >= level and stem.is_relative_to(path.parents[level - 1]):
            package = next(each for each in path.parents if stem.is_relative_to(each))
            dots = "." * (path.parents.index(package) + 1)
            return dots + ".".join(stem.relative_to(package).parts), True
        for step in project.paths.likeliest(name, str(path))[:1] if not level else ():
            used = len(name.split(".")) - len(step.rest) + (Path(step.file).stem == "__init__")
            bases.append(Path(step.file).parents[used - 1])
    own = path.parent if path.stem == "__init__" else path
    names = files.fact(imported_as, path)
    ways = {own.parents[name.count(".")] for name in names if name.count(".") < len(own.parents)}
    if is_script(load.module) or not project.paths.is_package(str(path.parent)):
        ways |= {path.parent} if is_script(load.module) or not ways else set()
    elif not ways:  # A package that only its users import.
        ways = {own.parents[module_names(project, path)[0].count(".")]}
    candidates = [*bases, *ways] if len(ways) == 1 else bases
    for base in (each for each in candidates if stem.is_relative_to(each)):
        # Under another name than its other users give it, the module would be imported twice.
        name = ".".join(stem.relative_to(base).parts)
        if _is_name(name) and name in (files.fact(imported_as, home) or [name]):
            return name, True
    if name := next(
        filter(_is_name, [*files.fact(imported_as, home), *module_names(project, home)]), ""
    ):
        return name, False
    raise Unprovable(f"{project.label(home)} cannot be imported; move its classes to a module")


def _is_name(dotted: str) -> bool:
    return all(map(str.isidentifier, dotted.split(".")))


def _run_by(project: Project, path: Path) -> frozenset[str]:
    return project.program(path, as_script=True, limit=_MAX_RUN)


def _is_circular(project: Project, path: Path, home: Path) -> bool:
    run = _run_by(project, home)
    return str(path) in run or len(run) > _MAX_RUN


def _is_heavy(project: Project, path: Path, home: Path) -> bool:
    def packages(files: frozenset[str]) -> set[str]:
        return {
            name.partition(".")[0]
            for file in map(Path, files)
            for name in project.names_in_imports(file)
            if name[0] != "." and not project.imported_files(name, file)
        }

    known = {*sys.stdlib_module_names, "torch", *packages(frozenset([str(path)]))}
    return not packages(_run_by(project, home)) <= known
