"""The places where a file gives torch a Python that is too old."""

import re
from collections import defaultdict

from torchfix.api import Fix, NoFix, Project, Release, Severity, Span, TextFile, release
from torchfix.api.project_files import Requirement, read_manifest
from torchfix_codemods.jobs.installed_by import all_jobs
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.packaging_files import locks_whole_range
from torchfix_codemods.jobs.reading import bump, is_ci, jobs_in, kind_of, lines_with
from torchfix_codemods.jobs.requirements import (
    FAMILY,
    applies,
    brings_torch,
    is_on_purpose,
)
from torchfix_codemods.releases.table import LEFT_OUT, RELEASES, Torch
from torchfix_codemods.rules.installs import _libraries
from torchfix_codemods.rules.installs._beside import forced
from torchfix_codemods.rules.installs._images import names_torch, why_old
from torchfix_codemods.rules.installs._outdated import Outdated
from torchfix_codemods.rules.installs._pins import blocking_clauses, is_old, old_pins
from torchfix_codemods.rules.installs._swept import swept


def old_pythons(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    oldest, jobs = wanted.pythons[0], jobs_in(file, project)
    installs = [(job, python, found) for job in jobs for python, found in job.installs if python]
    with_new_leg = {
        job.extent
        for job, python, found in installs
        if job.is_leg and python.version >= oldest and any(map(brings_torch, found))
    }
    users: dict[Span, list[tuple[Job, Python]]] = defaultdict(list)
    # Of each matrix: its Pythons that are reported, and the one that a fix writes if it has that.
    legs: dict[Span, set[Release]] = defaultdict(set)
    kept: dict[Span, list[tuple[Job, Python]]] = defaultdict(list)
    for job, python, found in installs:
        if python.version < oldest:
            has_torch = any(brings_torch(r) and applies(r, [python.version]) for r in found)
            if not (has_torch and python.place.is_here):
                continue
            if file.fact(_is_meant, job, project, wanted) or _is_in_old_tag(job, python, wanted):
                continue
            if _libraries.keeps(file, job, python, wanted):
                kept[job.extent].append((job, python))
                continue
            if job.extent in with_new_leg and _takes_an_older_torch(job, python, wanted):
                continue
            users[python.place.span].append((job, python))
        if job.is_leg and python.version <= oldest:
            legs[job.extent].add(python.version)
    newest = (max(own, key=lambda each: each[1].version) for own in kept.values())
    outdated = [*filter(None, (_of_library(file, *each, wanted) for each in newest))]
    for place, ((job, python), *_) in users.items():
        fix = _fix(file, job, python, legs[job.extent], frozenset(users), wanted)
        message, severity = _describe(file, project, job, python, wanted)
        lacking = (file.fact(_too_old, each, python.version, wanted) for each, _ in users[place])
        too_old = list({(r.text, r.origin): r for found in lacking for r in found}.values())
        name = f"Python {dotted(python.version)}"
        outdated.append(
            Outdated("TOR601", place, message, fix, name, severity, None, python, too_old)
        )
    return outdated


def _of_library(file: TextFile, job: Job, python: Python, wanted: Torch) -> Outdated | None:
    new, place, project = wanted.oldest_python, python.place.span, job.workspace.project
    if python.is_floor:
        if _admits_new(python, wanted):
            return None
        message = f"the package rules out Python {new}, which torch {wanted} needs"
        fix = _libraries.with_wider_range(file, python, wanted)
        return Outdated("TOR601", place, message, fix, python=python)
    if re.search("doc|publish|release", file.path.name):
        return None  # It still works, and is no place for a test.
    others = (each for own in all_jobs(project).values() for each in own)
    if _libraries.tests_new_python([*jobs_in(file, project), *others], wanted):
        return None
    message = f"no job tests torch {wanted}, which needs Python {new}"
    fix = _libraries.new_leg(file, job, python, wanted)
    return Outdated("TOR601", place, message, fix, severity="warns", python=python)


def gaps(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    """Poetry and PDM take no package that rules out a Python of the project's range."""
    gap = LEFT_OUT.get(wanted.pin("torchvision"))
    if not gap or file.path.name != "pyproject.toml" or not locks_whole_range(project, file.path):
        return []
    manifest = read_manifest(file)
    family = [found for found in manifest.requirements if found.name in FAMILY]
    is_new = any(found.floor() >= release(wanted.first(found.name)) for found in family)
    if not (manifest.python and is_new and any(r.name == "torchvision" for r in family)):
        return []
    written, options = manifest.python.specifier, manifest.python.alternatives() or []
    if len(options) != 1 or not all(clause.admits(gap) for clause in options[0]):
        return []
    message = f"the lock cannot be made: `{written}` admits Python {gap}, and torchvision does not"
    new = f"{written},!={gap}".removeprefix("*,")
    return [Outdated("TOR601", written.span, message, bump(file, [(written, new)]))]


def _family(job: Job, python: Python) -> list[Requirement]:
    found = (r for r in job.requirements if r.name in FAMILY and not is_on_purpose(r))
    return [requirement for requirement in found if applies(requirement, [python.version])]


def _is_in_old_tag(job: Job, python: Python, wanted: Torch) -> bool:
    """The finding about the image's torch asks for a new tag already."""
    tags = (image.tag.offsets for image in job.images if why_old(image, wanted))
    return any(python.place.offsets[0] in offsets for offsets in tags)


def _is_meant(file: TextFile, job: Job, project: Project, wanted: Torch) -> bool:
    """A job that tests an old torch on purpose has a Python to go with it."""
    if kind_of(file) in ("package", "python-version"):
        return False
    # A pin that only warns stays as a leg of its matrix.
    pins = file.fact(old_pins, project, wanted)
    reported = {each.pin.text for each in pins if each.pin and each.severity != "warns"}
    return any(
        is_on_purpose(found)
        or (job.is_leg and found.written.is_here and found.text not in reported)
        for found in job.requirements
        if found.name == "torch" and is_old(found, wanted) and applies(found, wanted.pythons)
    )


def _admits_new(python: Python, wanted: Torch) -> bool:
    return all(clause.admits(wanted.oldest_python) for clause in python.limits)


def _is_pinned(job: Job, python: Python, wanted: Torch) -> bool:
    """To an old torch, or by a variable that is not known."""
    return any(r.alternatives() is None or is_old(r, wanted) for r in _family(job, python))


def _takes_an_older_torch(job: Job, python: Python, wanted: Torch) -> bool:
    """Whether nothing pins torch, so that the install still works on that Python."""
    if _is_pinned(job, python, wanted):
        return False
    torches = (r for r in _family(job, python) if r.name == "torch")
    last = _last_torch(python.version)
    return not last or all(c.admits(last) for r in torches for c in (r.alternatives() or [[]])[0])


def _too_old(file: TextFile, job: Job, python: Release, wanted: Torch) -> list[Requirement]:
    """The requirements that have no wheels for the new Python."""
    row = next(row for row in RELEASES.values() if wanted.pythons[0] in row.pythons)
    return [
        found
        for found in job.requirements
        if applies(found, [python])
        if (found.name in FAMILY and blocking_clauses(found, row.first(found.name)))
        or "-cp{}{}-cp".format(*python) in found.source
        or forced(found, file, wanted)
    ]


def _describe(
    file: TextFile, project: Project, job: Job, python: Python, wanted: Torch
) -> tuple[str, Severity | None]:
    verb = "may install" if job.is_guess else "installs"
    subject = "is allowed" if python.is_floor else f"{verb} torch"
    message = f"Python {dotted(python.version)} {subject}"
    message += f", but torch {wanted} needs {wanted.oldest_python}"
    if job.is_guess:
        return message, "warns"
    others = file.fact(swept, project, wanted)
    if _is_pinned(job, python, wanted) or any(x.name and x.code == "TOR602" for x in others):
        return message, None
    if not _takes_an_older_torch(job, python, wanted):
        return f"{message}, so the install fails there", None
    # Otherwise the image or the package's user picks the torch.
    if not any(map(names_torch, job.images)):
        if not python.is_floor or any(r.written.is_here for r in _family(job, python)):
            message += f", so pip stays on {_last_torch(python.version) or 'an old release'}"
    # Such a job still passes, and such a package still installs on a newer Python.
    only_warns = is_ci(file) or (python.is_floor and _admits_new(python, wanted))
    return message, "warns" if only_warns else None


def _last_torch(python: Release) -> str | None:
    return next((row.latest for row in reversed(RELEASES.values()) if python in row.pythons), None)


def dotted(version: Release) -> str:
    return ".".join(map(str, version))


def _fix(
    file: TextFile,
    job: Job,
    python: Python,
    legs: set[Release],
    reported: frozenset[Span],
    wanted: Torch,
) -> Fix | NoFix:
    new, newest = wanted.oldest_python, max(legs, default=())
    if newest == wanted.pythons[0]:
        return NoFix(f"{new} would then be listed twice; drop this entry")
    if newest > python.version:
        return NoFix(f"drop this entry, and change {dotted(newest)} to {new}")
    if len(legs) > 1:
        return NoFix(f"the matrix has older Pythons too; drop those, and change this to {new}")
    if python.obstacle:
        return NoFix(python.obstacle)
    paths = dict.fromkeys([file.path, *(r.origin for r in job.requirements if r.origin)])
    if why := next(filter(None, map(wanted.verdicts.why_blocked, paths)), None):
        return NoFix(f"the requirements do not install with torch {wanted}: {why}")
    if job.is_locked:
        return NoFix(f"this file is a lock; make it again on Python {new}")
    major, minor = python.version
    pattern = rf"(?:(?<![\d.]){major}\.|(?<=py|cp){major}){minor}(?!\d)"
    if lines := lines_with(file, pattern, job.extent, reported):
        return NoFix(f"line {lines[0]} has that version too; change them together")
    line = file.lines[file.position(python.place.span.start)[0] - 1]
    if re.search(pattern, line.partition(" #")[2]):
        return NoFix("the comment beside it names that version; change both, unless it is meant")
    written = new + python.ending if "." in python.place.text else new.replace(".", "")
    changes = [] if python.is_cap else [(python.place, written)]
    return _libraries.with_wider_range(file, python, wanted, *changes)
