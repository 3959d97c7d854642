"""Which code the jobs of a project file run. Files say little of that, so their place decides."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Project
from torchfix.api.project_files import is_supporting
from torchfix_codemods.jobs.kinds import FILES, LOCKS


def project_files(project: Project) -> list[Path]:
    return project.fact(_project_files)


def _project_files(project: Project) -> list[Path]:
    is_project_file = re.compile(f"{FILES}|{LOCKS}").search
    # Most names are of other Python files, and the pattern is slow.
    names = (n for n in project.names() if n[-3:] != ".py" or re.search("setup|noxfile", n[-12:]))
    return [Path(name) for name in names if is_project_file(name.replace(os.sep, "/"))]


def served_by(project: Project, path: Path) -> Path:
    """The code that a project file is for: its sub-project, or a nearer folder that has some.

    A folder such as `docker` or `scripts` only stands for the one around it.
    """
    return project.fact(_served, path.parent)


def files_serving(project: Project, directory: Path) -> Iterator[Path]:
    """The project files that are for this directory or one above it, the nearest first."""
    for folder in (directory, *directory.parents):
        yield from project.fact(_by_directory).get(folder, ())


def _by_directory(project: Project) -> dict[Path, list[Path]]:
    found = defaultdict(list)
    # YAML takes longest to read, and a caller may stop at the first answer.
    for path in sorted(project_files(project), key=lambda path: path.suffix in (".yml", ".yaml")):
        found[served_by(project, path)].append(path)
    return found


def _served(project: Project, directory: Path) -> Path:
    if directory == project.root or not directory.is_relative_to(project.root):
        return project.root
    if str(directory) in project.fact(_with_code):
        is_supported = any(map(is_supporting, directory.relative_to(project.root).parts))
        if not is_supported or project.sub_project(directory / "_") == directory:
            return directory
    return project.fact(_served, directory.parent)


def _with_code(project: Project) -> set[str]:
    found = {str(project.root)}
    code = [name for name in project.names() if name.lower().endswith(".ipynb")]
    code += project.python_names(str(project.root))
    for name in {name[: name.rindex(os.sep) + 1] for name in code}:
        while (name := os.path.dirname(name)) not in found:
            found.add(name)
    return found
