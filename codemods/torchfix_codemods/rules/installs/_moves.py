"""Which of a project's pins, indexes and Pythons need which others to move, and which cannot.

A new pin needs the new Python and the new index, and the new index has no old releases. But once a
resolver has checked the project's own requirements, a job that cannot follow them is only named.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Fix, NoFix, Project, SourceError, Span, TextFile
from torchfix.api.project_files import Requirement, text_covers
from torchfix_codemods.jobs.includes import opened
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.reading import kind_of
from torchfix_codemods.jobs.requirements import FAMILY, applies, brings_torch
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs import _beside
from torchfix_codemods.rules.installs._indexes import old_indexes
from torchfix_codemods.rules.installs._libraries import is_library, keeps, widens
from torchfix_codemods.rules.installs._outdated import Outdated
from torchfix_codemods.rules.installs._pins import blocking_clauses, forced_pins, is_old, old_pins
from torchfix_codemods.rules.installs._pythons import dotted, old_pythons
from torchfix_codemods.rules.installs._swept import swept

_DECLARATIONS = ("package", "python-version")
_SHARED = ("requirements", *_DECLARATIONS)  # The files that jobs install from.
_SEVERAL_ENVIRONMENTS = ("shell", "make", "yaml", *_DECLARATIONS)  # Each branch may make another.


class Part(NamedTuple):
    """What moves as one: the Python on a line, or all the pins and indexes of a file."""

    path: Path
    line: int = 0


class Obstacle(NamedTuple):
    """What stays, and so keeps others where they are."""

    what: str
    path: Path
    line: int | None = None
    why: str = ""


def part_of(file: TextFile, outdated: Outdated) -> Part:
    return _python_part(file, outdated.python) if outdated.python else Part(file.path)


def _python_part(file: TextFile, python: Python) -> Part:
    return Part(file.path, file.line_of(python.place) or -1)


class _File:
    """What is outdated in one file."""

    def __init__(self, file: TextFile, project: Project, wanted: Torch) -> None:
        self.file = file
        try:
            finders = (old_pins, forced_pins, old_indexes, old_pythons)
            pins, forced, indexes, self.pythons = (file.fact(f, project, wanted) for f in finders)
        except SourceError:  # The file is named when it is checked itself.
            pins, forced, indexes, self.pythons = [], [], [], []
        self.builds = [*pins, *forced, *indexes]
        self.has_index = bool(indexes)
        self.reported = {each.pin.text: each.pin for each in self.builds if each.pin}
        blocking = [blocking_clauses(e.pin, wanted.first(e.pin.name)) for e in pins if e.pin]
        blocking += ([c for c in e.pin.clauses() if c.operator[0] != ">"] for e in forced if e.pin)
        # A raised cap still admits what is installed today.
        are_caps = all(widens(c, project, file.path) for clauses in blocking for c in clauses)
        is_conda = any(each.pin and each.pin.dialect == "conda" for each in pins)
        self.only_caps = are_caps and not (indexes or is_conda)
        edits = (e for each in self.builds if isinstance(each.fix, Fix) for e in each.fix.edits)
        edited = (edit[0] for edit in edits if isinstance(edit[0], Span))
        self.places = frozenset([*(each.place for each in self.builds), *edited])


class Moves:
    def __init__(self, project: Project, wanted: Torch, jobs: Mapping[TextFile, list[Job]]) -> None:
        self.codes: dict[Part, set[str]] = defaultdict(set)
        self.needs: dict[Part, set[Part]] = defaultdict(set)
        self.holds: dict[Part, Obstacle] = {}
        self.stranded: dict[Part, list[Obstacle]] = defaultdict(list)  # The jobs that each leaves.
        self._resolved = {path for path, _ in wanted.verdicts.checked}
        # A new Python works by itself, but is of no use to a job whose torch has to stay.
        self._serves: dict[Part, set[Part]] = defaultdict(set)
        self._project, self._wanted = project, wanted
        self._old_cuda = _beside.old_cuda(wanted)
        self._files: dict[Path, _File] = {}
        # By each file that asks for torch, the packages whose directory holds it.
        self._packages: dict[Path, set[Path]] = defaultdict(set)
        listed = [(file, job) for file in jobs for job in jobs[file]]
        for file in jobs:
            self._add_file(file)
        for file, job in listed:
            for origin, found in ((r.origin, r) for r in job.requirements if r.origin):
                if origin not in self._files and (other := opened(project, origin)):
                    self._add_file(other)
                if kind_of(file) == "package" and brings_torch(found):
                    self._packages[origin].add(file.path)
        for file, job in listed:
            self._add_pins(file, job)
            for python, requirements in job.installs:
                if python and python.version < wanted.pythons[0]:
                    self._add_python(file, python, requirements)
        for own in (own for own in self._files.values() if own.builds):
            # A pin that only the sweep finds has no fix, so the others of its file stay.
            for each in (each for each in own.file.fact(swept, project, wanted) if each.name):
                self._hold_at(Part(own.file.path), own.file, each)
        self._spread_holds()

    def reached_from(self, start: Part) -> list[Part]:
        parts, seen = [start], {start}
        for part in parts:
            parts += self.needs[part] - seen
            seen |= self.needs[part]
        return parts

    def _hold(self, part: Part, obstacle: Obstacle) -> bool:
        """Whether it has to stay for that."""
        other = self._files[obstacle.path].file
        is_job = obstacle.path != part.path and kind_of(other) not in _SHARED
        if is_job and self._leads(part.path):
            self.stranded[part].append(obstacle)
            return False
        self.holds.setdefault(part, obstacle)
        return True

    def _leads(self, path: Path) -> bool:
        return path in self._resolved and kind_of(self._files[path].file) in (*_SHARED, "conda")

    def _hold_at(self, part: Part, file: TextFile, outdated: Outdated) -> None:
        line = file.position(outdated.place.start)[0]
        self._hold(part, Obstacle(outdated.name, file.path, line))

    def _add_file(self, file: TextFile) -> None:
        own = self._files[file.path] = _File(file, self._project, self._wanted)
        for each in (*own.builds, *own.pythons):
            self.codes[part := part_of(file, each)].add(each.code)
            line = file.position(each.place.start)[0]
            if isinstance(each.fix, NoFix) or text_covers(file, each.code, line):
                self._hold_at(part, file, each)

    def _add_pins(self, file: TextFile, job: Job) -> None:
        paths = list(dict.fromkeys([file.path, *(r.origin for r in job.requirements if r.origin)]))
        old = [found for found in job.requirements if self._is_old(found, file)]
        members = {r.origin or file.path for r in old if self._is_reported(r, file)}
        if any(map(brings_torch, job.requirements)):
            members |= {path for path in paths if self._files[path].has_index}
        moving = {path for path in members if not self._files[path].only_caps}
        for python, requirements in job.installs:
            if python and python.version < self._wanted.pythons[0]:
                if python.is_floor and keeps(file, job, python, self._wanted):
                    continue
                for path in self._installed_with(file, python, requirements, moving) & members:
                    if path in moving:
                        self._needs_python(Part(path), file, python)
                    if path == file.path or not python.is_floor:
                        self._serves[_python_part(file, python)].add(Part(path))
        if kind_of(file) in _DECLARATIONS:
            # Its job stands for every file of the directory, and most may be alternatives.
            paths = [path for path in paths if path == file.path or path.name == "requirements.txt"]
            members &= {file.path, *(r.origin for r in old if r.origin in paths and not r.group)}
            moving &= members
        self._tie_together(moving, members - moving)
        self._tie_together({*filter(self._leads, moving)}, members - moving)
        if moving and (hold := next(self._obstacles(file, job, old, paths), None)):
            for path in moving:
                self._hold(Part(path), hold)
        if file.path in members and (hold := self._in_text(file, job, file.path)):
            self.holds.setdefault(Part(file.path), hold)

    def _installed_with(
        self, file: TextFile, python: Python, requirements: list[Requirement], moving: set[Path]
    ) -> set[Path]:
        """The files whose old pins or indexes one install on an old Python uses."""
        used = [r for r in requirements if applies(r, [python.version])]
        paths = {r.origin or file.path for r in used if self._is_old(r, file)}
        paths |= {r.origin for r in used if r.origin and r.origin in moving and brings_torch(r)}
        if self._files[file.path].has_index and any(map(brings_torch, used)):
            paths.add(file.path)
        return paths

    def _tie_together(self, exact: set[Path], caps: set[Path]) -> None:
        """Each needs the next, and so all of them."""
        parts = list(map(Part, sorted(exact)))
        for part, following in zip(parts, parts[1:] + parts[:1], strict=True):
            self.needs[part].add(following)
        for part in parts[:1]:
            self.needs[part].update(map(Part, caps))

    def _is_old(self, found: Requirement, file: TextFile) -> bool:
        wanted = self._wanted
        if found.name not in FAMILY:
            return _beside.forced(found, file, wanted) is not None
        return is_old(found, wanted) and applies(found, wanted.pythons)

    def _is_reported(self, found: Requirement, file: TextFile) -> bool:
        return found.text in self._files[found.origin or file.path].reported

    def _obstacles(
        self, file: TextFile, job: Job, old: list[Requirement], paths: list[Path]
    ) -> Iterator[Obstacle]:
        if why := self._wanted.verdicts.why_blocked(file.path):
            yield Obstacle("a requirement", file.path, why=why)
        bound = file.fact(_beside.bound_to_torch, job, self._wanted)
        if bound and (bound[0].origin or file.path) in paths:
            yield _staying(bound[0], file, bound[1])
        if machine := _beside.old_machine(job, self._wanted):
            yield Obstacle(machine[0], file.path, machine[1] and file.position(machine[1].start)[0])
        for found in () if kind_of(file) in _SEVERAL_ENVIRONMENTS else old:
            if (found.origin or found.written.is_here) and not self._is_reported(found, file):
                yield _staying(found, file, "it is meant to be old")
        yield from filter(None, (self._in_text(file, job, path) for path in paths))
        for found in job.requirements:
            if (found.origin or file.path) in paths and re.search(self._old_cuda, found.name):
                yield from () if found in old else [_staying(found, file)]

    def _in_text(self, file: TextFile, job: Job, path: Path) -> Obstacle | None:
        own = self._files[path]
        if own.file.suffix == ".py":
            return None  # Python source may name a CUDA version for any reason.
        is_part = path == file.path and kind_of(file) in ("github", "gitlab")
        extent = job.extent if is_part else Span(0, len(own.file.text))
        left = own.file.fact(_beside.left_behind, extent, own.places, self._wanted)
        return left and Obstacle(left[0], path, left[1])

    def _add_python(self, file: TextFile, python: Python, requirements: list[Requirement]) -> None:
        """A package's floor waits for a job that installs it, and the job for a cap."""
        part = _python_part(file, python)
        pulled_in = [] if python.is_floor else [(r.origin, r) for r in requirements if r.origin]
        for package in {package for origin, _ in pulled_in for package in self._packages[origin]}:
            for floor in self._rising(package):
                self._needs_python(floor, file, python)
        for origin, declared in pulled_in:
            if declared.name != "python" or origin == file.path:
                continue
            for floor in self._rising(origin):
                self._needs_python(floor, file, python)
            if declared.stops_before(self._wanted.oldest_python):
                self.needs[part].update(floors := self._pythons_of(origin))
                if not floors:
                    self.holds.setdefault(part, Obstacle(f"Python `{declared.specifier}`", origin))
        own = self._files[file.path].pythons if python.place.is_here else []
        for found in (r for each in own if each.place == python.place.span for r in each.too_old):
            if self._is_reported(found, file):
                self.needs[part].add(Part(found.origin or file.path))
            else:
                self.holds.setdefault(part, _staying(found, file))

    def _pythons_of(self, path: Path) -> list[Part]:
        return [part_of(self._files[path].file, each) for each in self._files[path].pythons]

    def _rising(self, path: Path) -> list[Part]:
        """The range of a library only widens, which strands no job."""
        only_widens = is_library(self._project, path.parent, self._wanted)
        return [] if only_widens else self._pythons_of(path)

    def _needs_python(self, part: Part, file: TextFile, python: Python) -> None:
        if self.codes.get(other := _python_part(file, python)):
            self.needs[part].add(other)
        else:
            what = f"Python {dotted(python.version)}"
            self._hold(part, Obstacle(what, file.path, file.line_of(python.place)))

    def _spread_holds(self) -> None:
        needed_by = defaultdict(list)
        for part, others in [*self.needs.items(), *self._serves.items()]:
            for other in others:
                needed_by[other].append(part)
        held = list(self.holds)
        for part in held:
            for other in needed_by[part]:
                if other in self.holds:
                    continue
                if self._hold(other, self.holds[part]):
                    held.append(other)
                else:
                    self.needs[other].discard(part)


def _staying(found: Requirement, file: TextFile, why: str = "") -> Obstacle:
    return Obstacle(f"`{found.text}`", found.origin or file.path, why=why)
