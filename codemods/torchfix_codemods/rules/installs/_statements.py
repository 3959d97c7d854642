"""What one file says of the releases of torch that get installed."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Declaration, OwnImage, Project, Release, SourceError, TextFile, release
from torchfix.api.project_files import (
    Located,
    Requirement,
    all_locked,
    pip_requirement,
)
from torchfix_codemods.jobs.installed_by import whole_jobs
from torchfix_codemods.jobs.job import Image, Job
from torchfix_codemods.jobs.kinds import FILES, LOCKS, OTHER_LOCKS, RECORDS
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import kind_of, tests_the_floor
from torchfix_codemods.jobs.requirements import (
    FAMILY,
    ON_PURPOSE,
    applies,
    brings_torch,
    is_on_purpose,
    wheel_of,
)
from torchfix_codemods.jobs.unparsed import mentions
from torchfix_codemods.jobs.unparsed.live_text import SOURCE
from torchfix_codemods.releases.table import RELEASES
from torchfix_codemods.rules.installs import _images

_KNOWN = ("0.4", *(f"1.{minor}" for minor in range(13)), *RELEASES)
_BEFORE_THE_TABLE: dict[Release, Release] = {(2, 7): (1, 4), (3, 5): (1, 5), (3, 6): (1, 10)}
_IN_OTHER_LOCKS = r"/(?:py)?torch-(\d+\.\d+\.\d+)"
_INSTALL_COMMAND = r"\b(?:pip3?|conda|mamba) install (?:[^\n`]|(?<=\\)\n)*"
_IN_PROSE = (
    r"(?i)(?<![\w./-])(?:py)?torch(?: version)?"
    r"[ \xa0*`:(]*(?:[>=]=?|≥|v)?[ \xa0]?([012]\.\d+)(?![\dBMK])"
)
# As in `pytorch-version: [2.1, 2.4]`, `ARG TORCH=2.1` and `module load pytorch/2.1`.
_NAMED_VERSIONS = (
    r"""(?i)(?<![a-z-])(?:py)?torch(?:[-_]?ver(?:sion)?s?)?["']? *(?:==?|[:/])"""
    r"""((?:[\s\[,"'-]*[12]\.\d[\w.+]*(?![\w.+]))+)"""
)


class Statement(NamedTuple):
    declared: Declaration
    reaches: frozenset[Path]  # Directories.
    is_partial: bool = False  # The code is run on other releases too, so it is not today's.
    is_required: bool = False  # It is one of the file's own requirements, and of torch itself.


def statements(project: Project, file: TextFile, images: tuple[OwnImage, ...]) -> list[Statement]:
    try:
        found = list(dict.fromkeys(_Reader(project, file, images).all()))
    except SourceError:
        return []  # The file is named when it is checked itself.
    is_meant = re.search(ON_PURPOSE, file.path.name)
    return [each._replace(is_partial=True) for each in found] if is_meant else found


def instructions(project: Project, file: TextFile) -> list[Statement]:
    """The versions in a guide's commands and prose. It may be out of date, so each is partial."""
    text = Located.whole(file.text)
    commands = text.findall(_INSTALL_COMMAND)
    found = [each for command in commands for each in mentions.requirements(file, command, FAMILY)]
    floors = (Located.join([Located("torch>="), version]) for version in text.findall(_IN_PROSE))
    found = found or [*filter(None, map(pip_requirement, floors))]
    stated = _Reader(project, file, ()).of_requirements(found, frozenset())
    return [each._replace(is_partial=True, is_required=False) for each in stated]


class _Reader:
    def __init__(self, project: Project, file: TextFile, images: tuple[OwnImage, ...]) -> None:
        self._project, self._file, self._images = project, file, images
        self._home = frozenset([served_by(project, file.path)])

    def all(self) -> Iterator[Statement]:
        file = self._file
        if (versions := _locked_versions(file)) is not None:
            for version in {version.text: version for version in reversed(versions)}.values():
                at = release(version.text)
                found = Declaration("", f"torch=={version}", at, at[:2], "lock")
                yield Statement(self._placed(found, file.line_of(version)), self._home)
        elif kind_of(file) != "record":
            yield from self._of_jobs()

    def _of_jobs(self) -> Iterator[Statement]:
        file = self._file
        is_parsed = re.search(FILES, file.path.as_posix()) or kind_of(file) != "requirements"
        jobs = whole_jobs(file, self._project) if is_parsed else []
        by_job = {job: list(self._of_job(job)) for job in jobs}
        found = [*(each for own in by_job.values() for each in own), *self._swept(jobs)]
        # Beside a leg that takes the newest torch, the others are tests of old ones.
        is_open = any(
            job.is_leg
            and any(map(brings_torch, job.requirements))
            and not any(each.declared.is_exact for each in own)
            for job, own in by_job.items()
        )
        for each in found:
            is_own = each.declared.path == file.path
            is_floor = is_own and tests_the_floor(file, self._project, each.declared.oldest)
            yield each._replace(is_partial=True) if is_open or is_floor else each

    def _of_job(self, job: Job) -> Iterator[Statement]:
        # Whatever is installed together runs on the same torch.
        origins = {found.origin for found in job.requirements if found.origin}
        installed = frozenset(served_by(self._project, origin) for origin in origins)
        own = list(self.of_requirements(job.requirements, installed))
        yield from own
        if not any(each.declared.is_exact for each in own):
            for image in job.images:
                yield from self._of_image(image, installed | self._home)
        for python, requirements in job.installs:
            if python and not python.is_floor and (last := _last_for(python.version)):
                if any(brings_torch(r) and applies(r, [python.version]) for r in requirements):
                    text = "Python {}.{}".format(*python.version)
                    found = Declaration("", text, (*last, 0), last, "Python")
                    found = self._placed(found, self._file.line_of(python.place))
                    yield Statement(found, installed | self._home, is_partial=True)

    def of_requirements(
        self, requirements: Iterable[Requirement], installed: frozenset[Path]
    ) -> Iterator[Statement]:
        family = [(r, _admitted(r)) for r in requirements if r.name in FAMILY and r.role != "build"]
        torches = [found for r, found in family if r.name == "torch"]
        open_floors = [t.oldest if t else () for t in torches if not (t and t.newest)]
        has_pin = any(found and found.is_exact for found in torches)
        for requirement, found in family:
            is_torch = requirement.name == "torch"
            if not found or not (found.newest or is_torch or not any(torches)):
                continue  # Beside torch's own version, a companion's floor adds nothing.
            # Beside an open range, it is for one platform, extra or branch of a `setup.py`.
            is_special = found.newest is not None and any(
                requirement.marker or requirement.group or found.newest < floor[:2]
                for floor in open_floors
            )
            is_partial = is_special or is_on_purpose(requirement) or (has_pin and not is_torch)
            if not is_torch and found.newest and any(torches):
                found = found._replace(oldest=(*found.newest, 0))
            if requirement.origin:
                found = self._placed(found, requirement.line, requirement.origin)
                yield Statement(found, installed, is_partial)
            else:
                is_required = is_torch and requirement.role in ("required", "extra")
                found = self._placed(found, requirement.line_in(self._file))
                yield Statement(found, installed | self._home, is_partial, is_required)

    def _of_image(self, image: Image, reaches: frozenset[Path]) -> Iterator[Statement]:
        if has := _images.surely_has(image, self._images):
            newest = _images.may_have(image, self._images)
            found = Declaration("", str(image), has, newest, "image")
            yield Statement(self._placed(found, self._file.line_of(image.tag)), reaches)

    def _swept(self, jobs: list[Job]) -> Iterator[Statement]:
        """What the parsers left, found by its shape."""
        file = self._file
        is_text = file.suffix != ".ipynb" and "\0" not in file.text
        words = _images.words(self._images)
        if not is_text or re.search(RECORDS, self._project.label(file.path)):
            return
        if not any(map(file.text.lower().__contains__, words)):
            return
        parsed = [image.tag for job in jobs for image in job.images]
        parsed += (t for job in jobs for r in job.requirements for t in (r.written, r.specifier))
        is_new = mentions.Taken(parsed).claim
        live = (jobs[0].workspace.file if jobs else file).fact(mentions.expanded, words)
        found = [r for r in mentions.requirements(file, live, FAMILY) if is_new(r.written)]
        for image in mentions.images(live, words):
            if is_new(image.tag):
                yield from self._of_image(image, self._home)
        for values in live.findall(_NAMED_VERSIONS) if _names_what_it_installs(file) else ():
            for value in filter(is_new, values.findall(r"(?<![\w.+])[12]\.\d+(?:\.\d+)?")):
                if pin := pip_requirement(Located.join([Located("torch=="), value])):
                    found.append(pin)
        yield from self.of_requirements(found, frozenset())

    def _placed(
        self, found: Declaration, line: int | None, path: Path | None = None
    ) -> Declaration:
        """There is no line where it comes from a script or an action that the file runs."""
        path = path or self._file.path
        place = self._project.label(path) + (f":{line}" if line else "")
        return found._replace(place=place, path=path, line=line)


def _locked_versions(file: TextFile) -> list[Located] | None:
    """None unless it is a lock."""
    if re.search(LOCKS, file.path.as_posix()):
        return [found.specifier[2:] for found in all_locked(file, "torch")]
    is_lock = re.search(OTHER_LOCKS, file.path.as_posix())
    return list(Located.whole(file.text).findall(_IN_OTHER_LOCKS)) if is_lock else None


def _names_what_it_installs(file: TextFile) -> bool:
    """In source, or in the settings of an experiment, such a version is as often a record."""
    if kind_of(file) == "yaml":
        return any(part.startswith(".") for part in file.path.parts[-3:])
    return not re.fullmatch(SOURCE, file.path.name) and kind_of(file) not in ("package", "conda")


def _admitted(requirement: Requirement) -> Declaration | None:
    """The releases of torch that a requirement of it or of a companion admits, without a place."""
    name, wheel = requirement.name, wheel_of(requirement)
    floor = wheel or requirement.floor()

    def excludes(version: str) -> bool:
        return wheel < release(version) if wheel else requirement.stops_before(version)

    if name == "torch" and floor and excludes(f"{floor[0]}.{floor[1] + 1}.0"):
        return Declaration("", requirement.text, floor, floor[:2], "pin")
    newest = None
    if excludes(_version_for(name, _KNOWN[-1])):
        end = bisect_left(_KNOWN, True, key=lambda each: excludes(_version_for(name, each)))
        newest = release(_KNOWN[max(end - 1, 0)])[:2]
    if not floor:
        return Declaration("", requirement.text, (*newest, 0), newest, "cap") if newest else None
    if name != "torch":
        fitting = (each for each in _KNOWN if release(_version_for(name, each, last=True)) >= floor)
        floor = release(next(fitting, _KNOWN[-1]))
    # One version of torchaudio may go with several of torch.
    is_pin = newest and (newest <= floor[:2] or requirement.specifier.text.startswith("=="))
    return Declaration("", requirement.text, floor, newest, "pin" if is_pin else "floor")


def _version_for(package: str, torch: str, last: bool = False) -> str:
    """The first version of torch or of a companion that goes with a release, or the last."""
    if row := RELEASES.get(torch):
        return row.pin(package) if last else row.first(package)
    major, minor, _ = release(torch)
    before_the_table = {"torchvision": f"0.{major * minor + 1}", "torchaudio": f"0.{major * minor}"}
    return f"{before_the_table.get(package, torch)}.{99 if last else 0}"


def _last_for(python: Release) -> Release | None:
    """The last release with wheels for a Python that later ones have dropped."""
    if older := [last for until, last in _BEFORE_THE_TABLE.items() if python[:2] <= until]:
        return older[0]
    kept = [name for name in RELEASES if RELEASES[name].pythons[0] <= python]
    return None if kept[-1] == _KNOWN[-1] else release(kept[-1])[:2]
