"""The requirements that come from other files, when a job installs a file or a project."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from torchfix.api import Project, Release, SourceError, is_directory, is_file
from torchfix.api.project_files import (
    Located,
    Manifest,
    Requirement,
    manifest_paths,
    normalised,
    open_text,
    read_manifest,
)
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import PACKAGING

EVERY = "*"  # In place of the name of an extra or a group.
DEFAULT_GROUPS = "+"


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
    return is_file(path) or (is_directory(path) and any(is_file(path / n) for n in PACKAGING))


def requirements_of(
    project: Project, path: Path, chosen: Collection[str] = ()
) -> list[Requirement]:
    """What installing a file or a project brings, with the chosen extras and groups."""
    return project.fact(_gather, Path(os.path.normpath(path)), frozenset(map(normalised, chosen)))


def directly_included(project: Project, path: Path) -> list[Path]:
    found = _included(project.fact(_manifest, path), path, frozenset(), False)
    return [other for other, _, _ in found if other.is_relative_to(project.root)]


def supports_python(project: Project, directory: Path, version: Release) -> bool:
    python = project.fact(_manifest, directory / "pyproject.toml").python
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
        else:
            manifest = project.fact(_manifest, path)
            names |= manifest.default_groups if DEFAULT_GROUPS in names else set()
            # What it asks of Python is a constraint on whatever installs it.
            python = [manifest.python._replace(role="constraint")] if manifest.python else []
            found += (
                _from_elsewhere(requirement, path, constrains)
                for requirement in (*manifest.requirements, *python)
                if _is_chosen(requirement.group, names)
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
    files = [directory / name for name in PACKAGING]
    manifests = [project.fact(_manifest, file) for file in files]
    if any(manifest.is_dynamic for manifest in manifests):
        # Code that computes the requirements nearly always reads them from these.
        main = r"(requirements|base|main|core|runtime)\.(txt|in)"
        files += (path for path in manifest_paths(directory) if re.fullmatch(main, path.name))
    return files


def _manifest(_: Project, path: Path) -> Manifest:
    try:
        return read_manifest(file) if (file := open_text(path)) else Manifest()
    except SourceError:
        return Manifest()  # The file is named when it is checked itself.


def _from_elsewhere(requirement: Requirement, path: Path, constrains: bool) -> Requirement:
    return requirement._replace(
        written=Located(requirement.written.text),
        specifier=Located(requirement.specifier.text),
        role="constraint" if constrains else requirement.role,
        origin=path,
    )
