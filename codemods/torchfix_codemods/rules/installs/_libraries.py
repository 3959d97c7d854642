"""A library keeps its floors and its older Pythons, and gains a CI leg for the target."""

import re
from collections.abc import Iterable
from pathlib import Path

from torchfix.api import Fix, NoFix, Project, ReplaceText, Span, TextFile, release
from torchfix.api.project_files import PACKAGING_FILES, Clause, Located, Requirement
from torchfix_codemods.jobs.includes import EVERY, requirements_of
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.packaging_files import locks_whole_range
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import bump, is_ci, kind_of, lines_with
from torchfix_codemods.jobs.requirements import FAMILY, brings_torch
from torchfix_codemods.releases.table import Torch

_PUBLISHED = r"\b(?:classifiers|long_description|homepage|repository|project\.urls)\b"
_OTHER_CI = r"/\.travis|/\.circleci/|/\.?(?:azure-pipelines|appveyor)"
_IN_BRACKETS = r"\[(?:[^]{}:]*,)? *"


def is_library(project: Project, directory: Path, wanted: Torch) -> bool:
    """A package that goes on admitting the old torch, and so still installs on its old Pythons."""
    return project.fact(_is_library, directory, wanted)


def _is_library(project: Project, directory: Path, wanted: Torch) -> bool:
    every = requirements_of(project, directory, [EVERY])
    own = [found for found in every if found.role == "required"]
    if not any(map(brings_torch, own)):
        own += (found for found in every if found.role == "extra")
    if not any(map(brings_torch, own)):  # Some leave torch for their users to install.
        own += requirements_of(project, directory / "requirements.txt")
    pythons = (found.specifier.text for found in every if found.name == "python")
    if any(re.match(r"==|~=\d+\.\d+\.|~?\d", each) for each in pythons):
        return False  # It is made for one Python.
    is_pinned = any(_leaves_the_old(found, project, directory, wanted) for found in own)
    if is_pinned or not any(map(brings_torch, own)):
        return False
    if _is_published(project, directory):
        return True
    # A floor says that old releases are supported, unless a lock has to move with the Python.
    has_floor = any(found.name == "torch" and found.floor() for found in own)
    return has_floor and not locks_whole_range(project, directory / "pyproject.toml")


def _is_published(project: Project, directory: Path) -> bool:
    return any(project.mentions(directory / name, (_PUBLISHED,)) for name in PACKAGING_FILES)


def widens(clause: Clause, project: Project, path: Path) -> bool:
    """Whether the old versions stay when it is raised: a cap, or a published package's `^1.2`."""
    if re.fullmatch(r"\^.*|~=\d+\.\d+", f"{clause.operator}{clause.version}"):
        return path.name in PACKAGING_FILES and _is_published(project, path.parent)
    return clause.operator[0] == "<"


def _leaves_the_old(found: Requirement, project: Project, path: Path, wanted: Torch) -> bool:
    """Whether it excludes the old versions, or will once it is raised."""
    origin = found.origin or path
    raised = wanted.verdicts.raise_of(origin, found.name)
    if found.name in FAMILY:
        new = wanted.first(found.name)
        if found.source or found.alternatives() is None or found.floor() >= release(new):
            return True
    elif raised and raised.version:
        new = raised.version
    else:
        return False
    return any(c.stops_before(new) and not widens(c, project, origin) for c in found.clauses())


def keeps(file: TextFile, job: Job, python: Python, wanted: Torch) -> bool:
    """Whether it is a library's oldest Python, or one that its CI can go on testing."""
    project = job.workspace.project
    if python.is_floor:
        return kind_of(file) == "package" and is_library(project, file.path.parent, wanted)
    is_pinned = (_leaves_the_old(found, project, file.path, wanted) for found in job.requirements)
    if not _is_test(job) or any(is_pinned):
        return False
    paths = {found.origin or file.path for found in job.requirements if brings_torch(found)}
    return any(is_library(project, served_by(project, path), wanted) for path in paths)


def tests_new_python(jobs: Iterable[Job], wanted: Torch) -> bool:
    installs = (each for job in jobs if _is_test(job) for each in job.installs)
    return any(
        python and python.version >= wanted.pythons[0] and any(map(brings_torch, found))
        for python, found in installs
    )


def _is_test(job: Job) -> bool:
    file = job.workspace.file
    is_other_ci = kind_of(file) == "yaml" and re.search(_OTHER_CI, file.path.as_posix())
    return is_ci(file) or bool(is_other_ci) or (job.is_guess and kind_of(file) == "package")


def with_wider_range(
    file: TextFile, python: Python, wanted: Torch, *changes: tuple[Located, str]
) -> Fix | NoFix:
    """The changes, and the caps moved so that they admit the Python that the target needs."""
    major, minor = wanted.pythons[0]
    limits = [each for each in python.limits if not each.admits(wanted.oldest_python)]
    if any(each.operator[0] != "<" for each in limits):
        return NoFix(f"the rest of the range rules out {wanted.oldest_python}; rewrite it by hand")
    caps = [*(each.version for each in limits), *([python.place] if python.is_cap else [])]
    note = "the range now admits a Python that it ruled out" if caps else None
    return bump(file, [*changes, *((cap, f"{major}.{minor + 1}") for cap in caps)], note)


def new_leg(file: TextFile, job: Job, newest: Python, wanted: Torch) -> Fix | NoFix:
    """One more item of the YAML list that has the newest Python."""
    new, (start, end) = wanted.oldest_python, newest.place.span
    by_hand = NoFix(f"keep it, and add a {'leg' if job.is_leg else 'job'} on Python {new}")
    # Other lines may give each Python its own settings, which the new one would lack.
    is_alone = not lines_with(file, re.escape(newest.place.text), job.extent, [newest.place.span])
    is_listed = kind_of(file) in ("github", "gitlab") and not newest.obstacle
    if not (is_listed and is_alone and newest.place.is_verbatim(file.text)):
        return by_hand
    before = file.text[file.text.rfind("\n", 0, start) + 1 : start]
    after = file.text[end:].partition("\n")[0]
    quote = before[-1:] if before.endswith(("'", '"')) else ""
    if re.fullmatch(f" *- +{quote}", before) and re.fullmatch(f"{quote} *(#.*)?", after):
        at, text = end + len(after), f"\n{before}{new}{quote}"
    elif re.search(rf"{_IN_BRACKETS}{quote}$", before) and re.match(f"{quote} *[],]", after):
        at, text = end + len(quote), f", {quote}{new}{quote}"
    else:
        return by_hand
    return Fix([ReplaceText(Span(at, at), text)], safe=False, note=f"CI now runs on {new} too")
