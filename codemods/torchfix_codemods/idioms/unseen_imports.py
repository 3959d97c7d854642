"""Imports that no statement shows: by a computed name, or of a stand-in for torch."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Context, Module, Project, string
from torchfix_codemods.idioms.patches import keys_written, patches
from torchfix_codemods.idioms.sharing import directory_of_users

LOADERS = ("import_module", "__import__", "exec_module", "load_module", "run_module", "run_path")
_FAKES = ("MagicMock", "Mock", "ModuleType", "SimpleNamespace")
_OWN_TORCH = (f"{os.sep}torch.py", f"{os.sep}torch{os.sep}__init__.py")


def loaders_of(context: Context, words: tuple[str, ...]) -> Iterator[Module]:
    """The files with one of the words that import by a computed name, and spell this file's."""
    project, path = context.project, context.path
    spelled = rf"""["'/.]({re.escape(path.stem)}|{re.escape(path.parent.name)})["'/.]"""
    for other in project.files_with(directory_of_users(context), LOADERS, words):
        is_beside = other.stem == "__init__" and path.is_relative_to(other.parent)
        if other != path and (is_beside or project.mentions(other, (spelled,))):
            yield from filter(None, [project.module(other)])


def faking_torch(context: Context) -> str:
    """The label of a file that may put something else in the place of the whole package."""
    return context.project.kept(_faking_torch, directory_of_users(context))


def _faking_torch(project: Project, directory: Path) -> str:
    for name in project.python_names(str(directory)):
        holder = name.removesuffix(_OWN_TORCH[0]).removesuffix(_OWN_TORCH[1])
        if holder != name and not project.paths.is_package(holder):
            return project.label(Path(name))
    for path in project.files_with(directory, _FAKES, "modules", "sys"):
        if (module := project.module(path)) and _registers_fakes(module):
            return project.label(path)
    return ""


def _registers_fakes(module: Module) -> bool:
    """Under torch's name, or under one that the source does not show."""
    if any(patch.name == "torch" for patch in module.fact(patches)):
        return True
    keys = registered_names(module)
    return any(isinstance(key, ast.expr) and string(module.value(key)) is None for key in keys)


def registered_names(module: Module) -> list[ast.expr | ast.keyword]:
    """The keys that the file writes to `sys.modules`."""
    tables = module.references("sys.modules")
    return [key for table in tables for key in keys_written(module, table)]
