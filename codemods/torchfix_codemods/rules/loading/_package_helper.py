"""The package whose helper module a file can import, and how it spells that import."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import (
    Context,
    Edit,
    InsertAfter,
    InsertBefore,
    InsertInFile,
    Module,
    Project,
    exists,
    glob,
    is_file,
)
from torchfix_codemods.checkpoints.source.classes import is_script
from torchfix_codemods.rules.loading import _helper_text
from torchfix_codemods.rules.loading._helper_text import MODULE, NAME

_EXAMPLE = re.compile(r"(?i)example|demo|tutorial|recipe|template|sample|\bdocs?\b")
# Bazel and Buck ship only the files that a target lists, so a new module would be missing.
_LISTS_SOURCES = (".buckconfig", "MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")
_Import = ast.Import | ast.ImportFrom


class PackageHelper(NamedTuple):
    path: Path
    spelled: str  # The module, as this file imports it.
    is_new: bool

    def edits(self, imports: list[_Import]) -> list[Edit]:
        """`imports` are those at the top of the file that run before any load."""
        line = f"from {self.spelled} import {NAME}"
        own = [s for s in imports if _family(_source(s)) == _family(self.spelled)]
        later = (s for s in own if isinstance(s, ast.ImportFrom))
        following = next((s for s in later if _order(_source(s)) > _order(self.spelled)), None)
        place: Edit = InsertAfter(own[-1], line) if own else InsertAfter(imports[-1], f"\n{line}")
        place = InsertBefore(following, line) if following else place
        text = _helper_text.module()
        return [place, *[InsertInFile(self.path, None, 0, text, shared=True)] * self.is_new]


def package_helper(
    module: Module, context: Context, imports: list[_Import]
) -> PackageHelper | None:
    """None where the file may run by itself, so that it needs a copy."""
    if context.path.suffix != ".py" or not imports:
        return None
    project = context.project
    for package, spelled in _packages(module, context, imports):
        path = package / f"{MODULE}.py"
        if exists(path):
            if project.read(path).replace(b"'", b'"').count(b"pkgutil.resolve_name(") == 2:
                return PackageHelper(path, spelled, is_new=False)
        elif _may_add(context, path):
            return PackageHelper(path, spelled, is_new=True)
    return None


def _may_add(context: Context, path: Path) -> bool:
    root = context.project.root
    above = (folder for folder in path.parents if folder.is_relative_to(root))
    return not (
        context.from_stdin
        or context.settings.excludes(path, root)
        or any(is_file(folder / name) for folder in above for name in _LISTS_SOURCES)
    )


def _packages(
    module: Module, context: Context, imports: list[_Import]
) -> Iterator[tuple[Path, str]]:
    project, path = context.project, context.path
    imported = {}
    for name in (name for name in map(_source, imports) if name[:1] != "."):
        for file, rest in project.paths.likeliest(name, str(path))[:1]:
            package, parts = Path(file).parent, name.split(".")
            if Path(file).name == "__init__.py" and project.root in package.parents:
                imported[package] = ".".join([*parts[: len(parts) - len(rest)], MODULE])
    is_relative = any(_source(statement)[:1] == "." for statement in imports)
    around = [package for package in imported if path.is_relative_to(package)]
    if around and not is_relative:
        yield around[0], imported[around[0]]
    elif project.paths.is_package(str(path.parent)) and (
        is_relative or not (is_script(module) or _is_imported_bare(project, path))
    ):
        top = project.fact(_top_package, path.parent)
        if is_relative or top != project.root:
            yield top, "." * len(path.relative_to(top).parts) + MODULE
    # An example may be copied, and run with a release of the package that has no helper yet.
    is_example = _EXAMPLE.search(project.label(path.parent)) and "sys.path" not in module.text
    own = project.sub_project(path)
    near = [] if is_example else [p for p in imported if project.sub_project(p) == own]
    for package in sorted(near, key=lambda package: (not _has_helper(package), package)):
        if _has_helper(package) or project.fact(_loads_too, package):
            yield package, imported[package]


def _has_helper(package: Path) -> bool:
    return is_file(package / f"{MODULE}.py")


def _loads_too(project: Project, package: Path) -> bool:
    return bool(project.search(package, r"torch\.load\("))


def _top_package(project: Project, folder: Path) -> Path:
    """The highest package that `folder` is surely imported through."""
    above = folder.parent
    if (
        folder == project.root
        or above in (project.root, project.sub_project(folder))
        or above.name == "src"
        or not above.name.isidentifier()
        or not project.paths.is_package(str(above))
        or _is_imported_bare(project, folder)
    ):
        return folder
    return _top_package(project, above)


def _is_imported_bare(project: Project, path: Path) -> bool:
    """Whether a file beside it imports it without its package, as a script there can."""
    stem = re.escape(path.stem)
    naming = rf"{stem}(?:(?<=from {stem})|(?<=import {stem}))"  # Many times quicker.
    bare = rf"(?:^|[\r\n])[ \t]*(?:from|import) {stem}\b"
    return any(project.mentions(file, (naming, bare)) for file in glob(path.parent, "*.py"))


def _source(statement: _Import) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def _family(name: str) -> str:
    return name.partition(".")[0]


def _order(name: str) -> tuple[int, str]:
    """As isort has it: more dots first."""
    return len(name.lstrip(".")) - len(name), name
