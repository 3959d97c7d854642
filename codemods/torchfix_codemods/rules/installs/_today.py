"""The torch that a file runs on today: the pins, images, locks and Pythons that reach it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Context, OwnImage, Project, Release, SourceError, Span, TextFile, release
from torchfix.api.project_files import (
    LOCK_FILES,
    Located,
    OldPin,
    Requirement,
    all_locked,
    open_text,
    read_manifest,
)
from torchfix_codemods.jobs.installed_by import opened, whole_jobs
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import SYSTEM_PYTHONS
from torchfix_codemods.jobs.reach import files_serving, served_by
from torchfix_codemods.jobs.reading import code_of, jobs_in, kind_of
from torchfix_codemods.jobs.unparsed import mentions
from torchfix_codemods.releases.table import RELEASES
from torchfix_codemods.rules.installs._images import is_own, surely_has
from torchfix_codemods.rules.installs._requirements import (
    FAMILY,
    applies,
    brings_torch,
    stops_before,
    wheel_of,
)

_VERSIONED = (
    rb"""(?i)torch(?:vision|audio|[_-]?ver\w*|-\w+)?(?:\[.*\])?["']? *"""
    rb"(?:[=<~:$>/]|[_-]?(?:release[_-])?\d)"
)
_INSTALLS_A_FILE = (
    r"(?:install|sync)(?:[^\n]|(?<=\\)\n|(?<=\\\r)\n){0,1000}?"
    r" (?:-\w*[rc]|--req|--con|--file|[\w.]+/\w)"
)
# As in `pytorch-version: [2.1, 2.4]`, `ARG TORCH=2.1` and `module load pytorch/2.1`.
_NAMED_VERSIONS = (
    r"""(?i)(?<![a-z-])(?:py)?torch(?:[-_]?ver(?:sion)?s?)?["']? *(?:==?|[:/])"""
    r"""((?:[\s\[,"'-]*[12]\.\d[\w.+]*(?![\w.+]))+)"""
)


class _Limit(NamedTuple):
    file: TextFile
    place: Span | None  # None if it comes from a script or an action that the file runs.
    text: str
    reaches: frozenset[Path]  # Directories.


def pin_below(context: Context, version: str) -> OldPin | None:
    """What rules `version` out for the file. One that this run leaves as it is comes first."""
    project, wants_all = context.project, context.settings.makes_unsafe_fixes("old-torch-pin")
    limits = project.fact(_own, context.path, version)
    if limits is None:
        limits = project.fact(_reaching, context.path.parent, version, wants_all)
    if images := context.settings.images:
        limits = [*project.fact(_own_images, context.path.parent, version, images), *limits]
    if not limits:
        return None
    if not wants_all:
        return _told(project, limits[0])
    from torchfix_codemods.rules.installs._together import is_raised

    raised, places = set(), tuple(_told(project, limit).place for limit in limits if limit.place)
    for limit in limits:  # Those without a place come last, and may repeat one that has it.
        if is_raised(limit.file, limit.place, context) if limit.place else limit.text in raised:
            raised.add(limit.text)
        else:
            return _told(project, limit)._replace(places=places)
    return _told(project, limits[0])._replace(is_raised=True, places=places)


def _told(project: Project, limit: _Limit) -> OldPin:
    line = f":{limit.file.position(limit.place.start)[0]}" if limit.place else ""
    return OldPin(project.label(limit.file.path) + line, limit.text)


def _own(project: Project, path: Path, version: str) -> list[_Limit] | None:
    """Those of a script or a notebook that installs a torch of its own. None for any other."""
    sign = b" install " if path.suffix == ".ipynb" else b"# /// script"
    if sign not in project.read(path) or not (file := open_text(path)):
        return None
    try:
        jobs = jobs_in(file, project)
    except SourceError:
        return None
    limits = [x for job in jobs for x in _of_job(project, file, job, frozenset(), version)]
    has_torch = any(r.name == "torch" for job in jobs for r in job.requirements)
    return limits if limits or (has_torch and path.suffix != ".ipynb") else None


def _reaching(project: Project, directory: Path, version: str, wants_all: bool) -> list[_Limit]:
    above = {directory, *directory.parents}
    # A sub-project that asks for the release cannot be running on an older pin from further up.
    declared = project.torch_declaration(directory)
    if declared and declared.oldest >= release(version):
        own = served_by(project, project.root / declared.place.rpartition(":")[0])
        above -= set(own.parents)
    limits: list[_Limit] = []
    for path in files_serving(project, directory):
        found = [x for x in project.fact(_limits, path, version) if not above.isdisjoint(x.reaches)]
        limits += found
        if not wants_all and any(_vagueness(limit) == (False, False) for limit in found):
            break
    return sorted(limits, key=_vagueness)


def _own_images(
    project: Project, directory: Path, version: str, described: tuple[OwnImage, ...]
) -> list[_Limit]:
    """The images of the `images` setting that a file for this directory names."""
    words, limits = tuple(image.word for image in described), []
    for path in files_serving(project, directory):
        has_word = project.mentions(path, (f"(?i){'|'.join(map(re.escape, words))}",))
        if has_word and (file := opened(project, path)):
            for image in mentions.images(file.fact(mentions.expanded, words), words):
                has = is_own(image, described) and surely_has(image, described)
                if has and has < release(version):
                    text = f"torch {has[0]}.{has[1]} in {image.name}:{image.tag}"
                    limits.append(_Limit(file, image.tag.span, text, frozenset()))
    return limits


def _vagueness(limit: _Limit) -> tuple[bool, bool]:
    return not limit.place, limit.text.startswith("Python")


def _may_limit(project: Project, path: Path, version: str) -> bool:
    """Most scripts and workflows name no version that matters, and a hook cannot read them all."""
    if path.suffix not in (".yml", ".yaml", ".sh"):
        return True
    source = project.read(path)
    if b"torch" in source.lower() and re.search(_VERSIONED, source):
        return True
    if b"install" not in source and b"sync" not in source:
        return False
    minors = range(RELEASES[version].pythons[0][1]) if version in RELEASES else []
    signs = [_INSTALLS_A_FILE, *(rf"3\.{minor}(?!\d)" for minor in minors)]
    signs += (name for name, python in SYSTEM_PYTHONS.items() if _lacks(python, version))
    return re.search("|".join(signs).encode(), source) is not None


def _limits(project: Project, path: Path, version: str) -> list[_Limit]:
    if not (file := _may_limit(project, path, version) and opened(project, path)):
        return []
    home = frozenset([served_by(project, path)])
    if path.name in LOCK_FILES:
        old = (found for found in all_locked(file, "torch") if _excludes(found, version))
        return [_Limit(file, found.specifier[2:].span, found.text, home) for found in old]
    try:
        jobs = whole_jobs(file, project)
    except SourceError:
        return []  # The file is named when it is checked itself.
    limits = (limit for job in jobs for limit in _of_job(project, file, job, home, version))
    return list(dict.fromkeys([*limits, *_named(file, jobs, home, version)]))


def _named(
    file: TextFile, jobs: list[Job], home: frozenset[Path], version: str
) -> Iterator[_Limit]:
    """A version that is called torch's counts, even if its way to an install cannot be followed."""
    is_ci = kind_of(file) == "yaml" and any(part.startswith(".") for part in file.path.parts[-3:])
    if not is_ci and kind_of(file) not in ("github", "gitlab", "docker", "shell"):
        return
    followed = {offset for job in jobs for image in job.images for offset in image.tag.offsets}
    torches = (r for job in jobs for r in job.requirements if r.name == "torch")
    followed.update(offset for found in torches for offset in found.specifier.offsets)
    for values in Located.whole(file.fact(code_of)).findall(_NAMED_VERSIONS):
        for value in values.findall(r"(?<![\w.+])[12]\.\d+(?:\.\d+)?"):
            if release(value.text) < release(version) and value.offsets[0] not in followed:
                yield _Limit(file, value.span, f"torch {value}", home)


def _of_job(
    project: Project, file: TextFile, job: Job, home: frozenset[Path], version: str
) -> Iterator[_Limit]:
    # Whatever is installed together runs on the same torch.
    origins = {found.origin for found in job.requirements if found.origin}
    installed = frozenset(served_by(project, origin) for origin in origins)
    for found in job.requirements:
        if found.name in FAMILY and found.role != "build" and _excludes(found, version):
            if found.origin and (holder := opened(project, found.origin)):
                yield _Limit(holder, holder.fact(_places).get(found.text), found.text, installed)
            else:
                yield _Limit(file, _place(found), found.text, installed | home)
    if not any(r.name == "torch" and r.specifier.text.startswith("==") for r in job.requirements):
        for image in job.images:
            if (has := surely_has(image, ())) and has < release(version):
                place = image.tag.span if image.tag.is_here else None
                yield _Limit(file, place, f"{image.name}:{image.tag}", installed | home)
    for python, requirements in job.installs:
        if python and not python.is_floor and _lacks(python.version, version):
            if any(brings_torch(r) and applies(r, [python.version]) for r in requirements):
                place = python.place.span if python.place.is_here else None
                yield _Limit(file, place, "Python {}.{}".format(*python.version), installed | home)


def _place(requirement: Requirement) -> Span | None:
    versions = (c.version for option in requirement.alternatives() or [] for c in option)
    return next((text.span for text in (*versions, requirement.written) if text.is_here), None)


def _places(file: TextFile) -> dict[str, Span | None]:
    try:
        return {r.text: _place(r) for r in read_manifest(file).requirements if r.name in FAMILY}
    except SourceError:
        return {}


def _excludes(requirement: Requirement, version: str) -> bool:
    first = _first_with(requirement.name, version)
    if wheel := wheel_of(requirement):
        return wheel < release(first)
    return stops_before(requirement, first)


def _first_with(package: str, version: str) -> str:
    """The first version of torch or a companion that goes with a release."""
    if row := RELEASES.get(version):
        return row.first(package)
    minor = release(version)[1]
    before_the_table = {"torchvision": f"0.{minor + 1}", "torchaudio": f"0.{minor}"}
    return f"{before_the_table.get(package, version)}.0"


def _lacks(python: Release, version: str) -> bool:
    return version in RELEASES and python < RELEASES[version].pythons[0]
