"""What a directory's packaging files say about one package."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.formats.disk import glob
from torchfix.formats.locks import LOCK_FILES, locked
from torchfix.formats.manifests import is_release_record, open_text, read_manifest
from torchfix.formats.requirements import Requirement
from torchfix.model.errors import SourceError
from torchfix.model.versions import Declaration

_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*.txt",
    "requirements*.in",
    "requirements/**/*.txt",
    "environment*.y*ml",
)


class Dependency(NamedTuple):
    """A requirement and its place."""

    path: Path
    line: int
    requirement: Requirement


def manifest_paths(directory: Path) -> list[Path]:
    """The directory's own packaging, requirements and conda files."""
    return glob(directory, *_FILES)


def locked_dependencies(directory: Path, name: str) -> list[Dependency]:
    """The version in each of the directory's lock files."""
    return [
        Dependency(file.path, file.position(found.specifier.offsets[-1])[0], found)
        for lock in LOCK_FILES
        if (file := open_text(directory / lock)) and (found := locked(file, name))
    ]


def oldest_declaration(directory: Path, root: Path, name: str) -> Declaration | None:
    """The oldest release that the directory's packaging files say they support."""
    found = []
    for path, line, requirement in dependencies(directory, name):
        if requirement.role in ("required", "extra") and (floor := requirement.floor()):
            place = f"{path.relative_to(root).as_posix()}:{line}"
            found.append(Declaration(place, requirement.text, floor, path=path, line=line))
    return min(found, key=lambda declaration: declaration.oldest, default=None)


def dependencies(directory: Path, name: str) -> Iterator[Dependency]:
    for file in filter(None, map(open_text, manifest_paths(directory))):
        if name not in file.text.lower() or is_release_record(file):
            continue
        try:
            requirements = read_manifest(file).requirements
        except SourceError:
            continue  # The file is named when it is checked itself.
        for found in requirements:
            if found.name == name and found.role != "constraint" and found.written.is_here:
                yield Dependency(file.path, file.position(found.written.span.start)[0], found)
