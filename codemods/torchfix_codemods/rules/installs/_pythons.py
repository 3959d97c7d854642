"""The places where a file gives torch a Python that is too old."""

import re
from collections import defaultdict
from typing import NamedTuple

from torchfix.api import Fix, NoFix, Project, Release, Report, Span, TextFile, exists
from torchfix.api.project_files import Requirement
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.reading import bump, is_ci, jobs_in, kind_of, lines_with
from torchfix_codemods.releases.table import RELEASES, Torch
from torchfix_codemods.rules.installs._beside import lacks_wheels
from torchfix_codemods.rules.installs._images import why_old
from torchfix_codemods.rules.installs._pins import blocking_clauses, is_old, own_pins
from torchfix_codemods.rules.installs._requirements import (
    FAMILY,
    applies,
    brings_torch,
    is_on_purpose,
)


class OldPython(NamedTuple):
    job: Job
    python: Python
    fix: Fix | NoFix
    too_old: list[Requirement]  # The pins, in any leg that uses it, that the new Python lacks.

    @property
    def family(self) -> list[Requirement]:
        return _family(self.job, self.python)


def _family(job: Job, python: Python) -> list[Requirement]:
    found = (r for r in job.requirements if r.name in FAMILY and not is_on_purpose(r))
    return [requirement for requirement in found if applies(requirement, [python.version])]


def own_pythons(file: TextFile, project: Project, wanted: Torch) -> dict[Span, OldPython]:
    """Each with the fix that it would get by itself."""
    return file.fact(_own_pythons, project, wanted)


def _own_pythons(file: TextFile, project: Project, wanted: Torch) -> dict[Span, OldPython]:
    oldest = wanted.pythons[0]
    found: dict[Span, tuple[Job, Python]] = {}
    newest: dict[Span, Release] = {}  # Of each matrix, up to the one that a fix writes.
    old_legs: dict[Span, set[Release]] = defaultdict(set)
    too_old: dict[Span, list[Requirement]] = defaultdict(list)
    jobs = jobs_in(file, project)
    with_new_leg = {
        job.extent
        for job in jobs
        for python, requirements in job.installs
        if job.is_leg and python and python.version >= oldest
        if any(map(brings_torch, requirements))
    }
    for job in jobs:
        for python, requirements in job.installs:
            if not python or python.version > oldest:
                continue
            if python.version < oldest:
                has_torch = any(
                    brings_torch(r) and applies(r, [python.version]) for r in requirements
                )
                if not (has_torch and python.place.is_here) or file.fact(
                    _is_meant, job, project, wanted
                ):
                    continue
                has_new = job.extent in with_new_leg or _is_library(file, job, python, wanted)
                if has_new and _takes_an_older_torch(job, python, wanted):
                    continue
                tags = (image.tag.offsets for image in job.images if why_old(image, wanted))
                if any(python.place.offsets[0] in offsets for offsets in tags):
                    continue  # The finding about the image's torch asks for a new tag already.
                found.setdefault(python.place.span, (job, python))
                if job.is_leg:
                    old_legs[job.extent].add(python.version)
                too_old[python.place.span] += file.fact(_too_old, job, python.version, oldest)
            if job.is_leg:
                newest[job.extent] = max(python.version, newest.get(job.extent, ()))
    reported = frozenset(found)
    return {
        span: OldPython(
            job,
            python,
            _fix(
                file,
                job,
                python,
                newest.get(job.extent, ()),
                len(old_legs[job.extent]) > 1,
                reported,
                wanted,
            ),
            list({(r.text, r.origin): r for r in too_old[span]}.values()),
        )
        for span, (job, python) in found.items()
    }


def _is_meant(file: TextFile, job: Job, project: Project, wanted: Torch) -> bool:
    """A job that tests an old torch on purpose has a Python to go with it."""
    if kind_of(file) in ("package", "python-version"):
        return False
    reported = {pin.requirement.text for pin in own_pins(file, project, wanted)}
    return any(
        is_on_purpose(found)
        or (job.is_leg and found.written.is_here and found.text not in reported)
        for found in job.requirements
        if found.name == "torch" and is_old(found, wanted) and applies(found, wanted.pythons)
    )


def _is_library(file: TextFile, job: Job, python: Python, wanted: Torch) -> bool:
    """Whether it says that it supports old releases of torch, and the new Python too."""
    # These lock one torch for the whole range of Pythons.
    is_held = any(r.dialect == "poetry" for r in job.requirements) or any(
        exists(file.path.with_name(name)) for name in ("poetry.lock", "pdm.lock")
    )
    has_floor = any(r.name == "torch" and r.floor() for r in _family(job, python))
    admits_new = all(clause.admits(wanted.oldest_python) for clause in python.limits)
    return (
        python.is_floor and kind_of(file) == "package" and has_floor and admits_new and not is_held
    )


def _takes_an_older_torch(job: Job, python: Python, wanted: Torch) -> bool:
    """Whether nothing pins torch, so that the install still works on that Python."""
    family, last = _family(job, python), _last_torch(python.version)
    if any(r.alternatives() is None or is_old(r, wanted) for r in family):
        return False  # Pinned, though perhaps by a variable that is not known.
    clauses = (c for r in family if r.name == "torch" for c in (r.alternatives() or [[]])[0])
    return not last or all(clause.admits(last) for clause in clauses)


def _too_old(_: TextFile, job: Job, python: Release, new: Release) -> list[Requirement]:
    """The requirements that have no wheels for the new Python."""
    row = next(row for row in RELEASES.values() if new in row.pythons)
    return [
        found
        for found in job.requirements
        if applies(found, [python])
        if (found.name in FAMILY and blocking_clauses(found, row.first(found.name)))
        or "-cp{}{}-cp".format(*python) in found.source
        or lacks_wheels(found, new)
    ]


def report(file: TextFile, found: OldPython, wanted: Torch, has_other_pin: bool) -> Report:
    job, python, family = found.job, found.python, found.family
    old, last = dotted(python.version), _last_torch(python.version)
    subject = f"Python {old} is allowed" if python.is_floor else f"Python {old} installs torch"
    message = f"{subject}, but torch {wanted} needs {wanted.oldest_python}"
    is_free = not has_other_pin and _takes_an_older_torch(job, python, wanted)
    has_own_torch = any("torch" in f"{image.name}{image.tag}" for image in job.images)
    # Otherwise the image or the package's user picks the torch.
    if is_free and not has_own_torch:
        if not python.is_floor or any(r.written.is_here for r in family):
            message += f", so pip stays on {last or 'an old release'}"
    elif not (is_free or has_other_pin):
        if not any(r.alternatives() is None or is_old(r, wanted) for r in family):
            message += ", so the install fails there"
    # Such a job still passes, and such a package still installs on a newer Python.
    admits_new = all(clause.admits(wanted.oldest_python) for clause in python.limits)
    only_warns = is_free and (is_ci(file) or (python.is_floor and admits_new))
    return Report(python.place.span, message, found.fix, "warns" if only_warns else None)


def _last_torch(python: Release) -> str | None:
    return next((row.latest for row in reversed(RELEASES.values()) if python in row.pythons), None)


def dotted(version: Release) -> str:
    return ".".join(map(str, version))


def _fix(
    file: TextFile,
    job: Job,
    python: Python,
    newest: Release,
    has_older_leg: bool,
    reported: frozenset[Span],
    wanted: Torch,
) -> Fix | NoFix:
    new = wanted.oldest_python
    if newest == wanted.pythons[0]:
        return NoFix(f"{new} would then be listed twice; drop this entry")
    if newest > python.version:
        return NoFix(f"drop this entry, and change {dotted(newest)} to {new}")
    if has_older_leg:
        return NoFix(f"the matrix has older Pythons too; drop those, and change this to {new}")
    if python.obstacle:
        return NoFix(python.obstacle)
    if not all(clause.admits(new) for clause in python.limits):
        return NoFix(f"the rest of the range rules out {new}; rewrite it by hand")
    if job.is_locked:
        return NoFix(f"this file is a lock; make it again on Python {new}")
    major, minor = python.version
    pattern = rf"(?:(?<![\d.]){major}\.|(?<=py|cp){major}){minor}(?!\d)"
    if lines := lines_with(file, pattern, job.extent, reported):
        return NoFix(f"line {lines[0]} has that version too; change them together")
    line = file.lines[file.position(python.place.span.start)[0] - 1]
    if re.search(pattern, line.partition(" #")[2]):
        return NoFix("the comment beside it names that version; change both, unless it is meant")
    note = f"check that the other dependencies have releases for Python {new}"
    return bump(
        file,
        [(python.place, new + python.ending if "." in python.place.text else new.replace(".", ""))],
        note,
    )
