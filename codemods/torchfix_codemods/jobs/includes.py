"""The requirements that come from other files, when a job installs a file or a project."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

from torchfix.api import Project, Release, SourceError, TextFile, is_directory, is_file
from torchfix.api.project_files import (
    PACKAGING_FILES,
    Located,
    Manifest,
    Requirement,
    load_yaml,
    manifest_paths,
    normalised,
    open_text,
    read_manifest,
    strings,
)
from torchfix_codemods.jobs.job import Job

_Parsed = TypeVar("_Parsed")

EVERY = "*"  # In place of the name of an extra or a group.
DEFAULT_GROUPS = "+"


def opened(project: Project, path: Path) -> TextFile | None:
    return project.fact(_opened, path)


def _opened(_: Project, path: Path) -> TextFile | None:
    return open_text(path)


def parsed(project: Project, path: Path, parse: Callable[[TextFile], _Parsed]) -> _Parsed | None:
    """Another file, as evidence. If that is invalid, it is named when it is checked itself."""
    try:
        return file.fact(parse) if (file := opened(project, path)) else None
    except SourceError:
        return None


def find(job: Job, written: str) -> Path | None:
    """The project's file or folder that a command means by a path.

    Where a script starts and what an image copies are not known, so it is looked for from each
    folder above the job's file. Of an absolute or computed path, only the end has to match.
    """
    project = job.workspace.project
    whole = written if re.match("[/$~]", written) else os.path.join(job.directory, written)
    parts = os.path.normpath(re.sub(r"^.*(?:[$~`][^/]*|\))(?=/|$)", "", whole) or "/").split("/")
    tails = [parts] if parts[0] else [parts[n:] for n in range(1, len(parts))]
    if not parts[0] and "$" not in written and not os.path.splitext(written)[1]:
        tails.append([])  # The folder that the project was copied to.
    bases = [*project.paths.up_from(os.path.dirname(job.workspace.path))]
    for path in (os.path.normpath(os.path.join(base, *tail)) for tail in tails for base in bases):
        if any(project.paths.up_from(path)) and _can_be_installed(Path(path)):
            return Path(path)
    return None


def _can_be_installed(path: Path) -> bool:
    return is_file(path) or (is_directory(path) and any(is_file(path / n) for n in PACKAGING_FILES))


def requirements_of(
    project: Project, path: Path, chosen: Collection[str] = ()
) -> list[Requirement]:
    """What installing a file or a project brings, with the chosen extras and groups."""
    return project.fact(_gather, Path(os.path.normpath(path)), frozenset(map(normalised, chosen)))


def directly_included(project: Project, path: Path) -> list[Path]:
    found = _included(_manifest(project, path), path, frozenset(), False)
    return [other for other, _, _ in found if other.is_relative_to(project.root)]


def supports_python(project: Project, directory: Path, version: Release) -> bool:
    python = _manifest(project, directory / "pyproject.toml").python
    options = (python and python.alternatives()) or [[]]
    return any(all(c.admits(f"{version[0]}.{version[1]}.99") for c in o) for o in options)


def declared_in(project: Project, directory: Path) -> list[Requirement]:
    """Everything that the nearest packaged directory asks for."""
    for folder in (directory, *directory.parents):
        if folder.is_relative_to(project.root) and (paths := manifest_paths(folder)):
            return [found for path in paths for found in requirements_of(project, path, [EVERY])]
    return []


def _gather(project: Project, start: Path, chosen: frozenset[str]) -> list[Requirement]:
    found: list[Requirement] = []
    pending = [(start, chosen, False)]
    seen = set(pending)
    for path, names, constrains in pending:
        if is_directory(path):
            more = [(file, names, constrains) for file in _project_files(project, path)]
        elif not (file := opened(project, path)):
            continue
        else:
            manifest = _manifest(project, path)
            names |= manifest.default_groups if DEFAULT_GROUPS in names else set()
            # What it asks of Python is a constraint on whatever installs it.
            python = [manifest.python._replace(role="constraint")] if manifest.python else []
            found += (
                from_elsewhere(each._replace(role="constraint") if constrains else each, file)
                for each in (*manifest.requirements, *python)
                if _is_chosen(each.group, names)
            )
            more = list(_included(manifest, path, names, constrains))
        more = [entry for entry in more if entry[0].is_relative_to(project.root)]
        pending += (entry for entry in dict.fromkeys(more) if entry not in seen)
        seen.update(more)
    return found


def _included(
    manifest: Manifest, path: Path, names: frozenset[str], constrains: bool
) -> Iterator[tuple[Path, frozenset[str], bool]]:
    for written, role, group in manifest.includes:
        if _is_chosen(group, names):
            name, extras = split_extras(written)
            target = Path(os.path.normpath(path.parent / name))
            yield target, frozenset(extras), constrains or role == "constraint"
    for requirement in manifest.requirements:  # An extra may ask for others: `name[test, gpu]`.
        if requirement.name == manifest.name and _is_chosen(requirement.group, names):
            yield path, frozenset(requirement.extras), constrains


def split_extras(written: str) -> tuple[str, list[str]]:
    name, _, extras = written.partition("[")
    return name, list(map(normalised, re.findall(r"[\w.-]+", extras)))


def _is_chosen(group: str, names: frozenset[str]) -> bool:
    return not group or group in names or EVERY in names


def _project_files(project: Project, directory: Path) -> list[Path]:
    files = [directory / name for name in PACKAGING_FILES]
    manifests = [_manifest(project, file) for file in files]
    if any(manifest.is_dynamic for manifest in manifests):
        # Code that computes the requirements nearly always reads them from these.
        main = r"(requirements|base|main|core|runtime)\.(txt|in)"
        files += (path for path in manifest_paths(directory) if re.fullmatch(main, path.name))
    return files


def _manifest(project: Project, path: Path) -> Manifest:
    return parsed(project, path, read_manifest) or Manifest()


def from_elsewhere(found: Requirement, holder: TextFile) -> Requirement:
    """For a job of another file, in which the holder's offsets mean nothing."""
    return found._replace(
        written=Located(found.written.text),
        specifier=Located(found.specifier.text),
        origin=holder.path,
        line=found.line_in(holder) if found.name.startswith("torch") else None,
    )


def document_of(file: TextFile) -> Any:
    """Its YAML, likewise."""
    document = load_yaml(file.text)
    for text in strings(document):
        text.offsets = Located(text.text).offsets
    return document
