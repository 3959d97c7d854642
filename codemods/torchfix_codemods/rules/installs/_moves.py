"""Which of a project's pins, indexes and Pythons need which others to move, and which cannot.

A new pin needs the new Python and the new index, and the new index has no old releases.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Fix, NoFix, Project, SourceError, Span, TextFile, source_suffix
from torchfix.api.project_files import Requirement, text_covers
from torchfix_codemods.jobs.installed_by import opened
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.reading import kind_of
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._beside import (
    bound_to_torch,
    left_behind,
    old_cuda,
    old_machine,
)
from torchfix_codemods.rules.installs._indexes import Index, own_indexes
from torchfix_codemods.rules.installs._pins import (
    Pin,
    blocking_clauses,
    code_of_pin,
    is_old,
    own_pins,
)
from torchfix_codemods.rules.installs._pythons import dotted, own_pythons
from torchfix_codemods.rules.installs._requirements import (
    FAMILY,
    applies,
    brings_torch,
    stops_before,
)
from torchfix_codemods.rules.installs._swept import swept


class Part(NamedTuple):
    """What moves as one: the Python on a line, or all the pins and indexes of a file."""

    path: Path
    line: int = 0  # No fix adds a line, so this also holds for what a first pass wrote.


class Obstacle(NamedTuple):
    """What stays, and so keeps others where they are."""

    what: str
    path: Path
    line: int | None = None
    why: str = ""


class _Pins(NamedTuple):
    texts: set[str]
    places: frozenset[Span]  # With those of the indexes.
    has_index: bool = False
    only_caps: bool = True  # A raised cap still admits what is installed today.


class Moves:
    def __init__(
        self, project: Project, wanted: Torch, jobs: Iterable[tuple[TextFile, Job]]
    ) -> None:
        self.codes: dict[Part, set[str]] = defaultdict(set)
        self.needs: dict[Part, set[Part]] = defaultdict(set)
        self.holds: dict[Part, Obstacle] = {}
        # A new Python works by itself, but is of no use to a job whose torch has to stay.
        self._serves: dict[Part, set[Part]] = defaultdict(set)
        self._project, self._wanted = project, wanted
        self._old_cuda = old_cuda(wanted)
        self._pins: dict[Path, _Pins] = {}
        self._files: dict[Path, TextFile] = {}
        listed = list(jobs)
        # By each file that asks for torch, the packages whose directory holds it.
        self._packages: dict[Path, set[Path]] = defaultdict(set)
        for file, job in listed:
            self._add_file(file)
            for found in job.requirements if kind_of(file) == "package" else ():
                if found.origin and brings_torch(found):
                    self._packages[found.origin].add(file.path)
        for file, job in listed:
            self._add_pins(file, job)
            self._add_pythons(file, job)
        for file in self._files.values():
            self._add_swept(file)
        self._spread_holds()

    def reached_from(self, start: Part) -> list[Part]:
        parts, seen = [start], {start}
        for part in parts:
            parts += self.needs[part] - seen
            seen |= self.needs[part]
        return parts

    def _add_file(self, file: TextFile) -> None:
        if file.path in self._files:
            return
        self._files[file.path], self._pins[file.path] = file, _Pins(set(), frozenset())
        project, wanted, whole = self._project, self._wanted, Part(file.path)
        try:
            pins, indexes = own_pins(file, project, wanted), own_indexes(file, project, wanted)
            pythons = own_pythons(file, project, wanted)
        except SourceError:
            return  # The file is named when it is checked itself.
        for requirement, place, fix, _ in pins:
            self._add(whole, file, place, fix, code_of_pin(requirement), f"`{requirement.text}`")
        for index in indexes:
            self._add(whole, file, index.place, index.fix, "TOR604", f"`{index.label}`")
        for place, old in pythons.items():
            part, what = _python_part(file, old.python), f"Python {dotted(old.python.version)}"
            self._add(part, file, place, old.fix, "TOR601", what)
        clauses = (blocking_clauses(r, wanted.first(r.name)) for r, *_ in pins)
        only_caps = not indexes and all(c.operator.startswith("<") for cs in clauses for c in cs)
        moving: list[Pin | Index] = [*pins, *indexes]
        fixes = [each.fix for each in moving if isinstance(each.fix, Fix)]
        edited = [edit[0] for fix in fixes for edit in fix.edits if isinstance(edit[0], Span)]
        places = frozenset([*(each.place for each in moving), *edited])
        texts = {pin.requirement.text for pin in pins}
        self._pins[file.path] = _Pins(texts, places, bool(indexes), only_caps)

    def _add(
        self, part: Part, file: TextFile, place: Span, fix: Fix | NoFix, code: str, what: str
    ) -> None:
        self.codes[part].add(code)
        line = file.position(place.start)[0]
        if isinstance(fix, NoFix) or text_covers(file, code, line):
            self.holds.setdefault(part, Obstacle(what, file.path, line))

    def _add_swept(self, file: TextFile) -> None:
        """A pin that only the sweep finds has no fix, so the others of its file stay."""
        whole = Part(file.path)
        for each in swept(file, self._project, self._wanted) if self.codes.get(whole) else ():
            if each.pin:
                line = file.position(each.place.start)[0]
                self.holds.setdefault(whole, Obstacle(f"`{each.pin}`", file.path, line))

    def _add_pins(self, file: TextFile, job: Job) -> None:
        old = [r for r in job.requirements if r.name in FAMILY and self._is_old(r)]
        paths = list(dict.fromkeys([file.path, *(r.origin for r in job.requirements if r.origin)]))
        for path in paths:
            if other := self._files.get(path) or opened(self._project, path):
                self._add_file(other)
        has_torch = any(map(brings_torch, job.requirements))
        members = {r.origin or file.path for r in old if self._is_reported(r, file)}
        members |= {p for p in paths if has_torch and p in self._pins and self._pins[p].has_index}
        moving = {path for path in members if not self._pins[path].only_caps}
        for python, requirements in job.installs:
            if python and python.version < self._wanted.pythons[0]:
                used = [r for r in requirements if applies(r, [python.version])]
                users = {
                    r.origin or file.path for r in used if r.name in FAMILY and self._is_old(r)
                }
                if any(map(brings_torch, used)):
                    users |= {p for p in moving if self._pins[p].has_index and p == file.path}
                    users |= {r.origin for r in used if r.origin in moving and brings_torch(r)}
                for path in users & members:
                    if path in moving:
                        self._needs_python(Part(path), file, python)
                    if path == file.path or not python.is_floor:
                        self._serves[_python_part(file, python)].add(Part(path))
        if _is_declaration(file):
            # Its job stands for every file of the directory, and most may be alternatives.
            paths = [path for path in paths if path == file.path or path.name == "requirements.txt"]
            members &= {file.path, *(r.origin for r in old if r.origin in paths and not r.group)}
            moving &= members
        self._tie_together(moving, members - moving)
        if moving and (hold := next(self._obstacles(file, job, old, paths), None)):
            self.holds.setdefault(Part(min(moving)), hold)
        if file.path in members and (hold := self._in_text(file, job, file.path)):
            self.holds.setdefault(Part(file.path), hold)

    def _tie_together(self, exact: set[Path], caps: set[Path]) -> None:
        """Each needs the next, and so all of them."""
        parts = list(map(Part, sorted(exact)))
        for part, following in zip(parts, parts[1:] + parts[:1], strict=True):
            self.needs[part].add(following)
        for part in parts[:1]:
            self.needs[part].update(map(Part, caps))

    def _is_old(self, requirement: Requirement) -> bool:
        return is_old(requirement, self._wanted) and applies(requirement, self._wanted.pythons)

    def _is_reported(self, requirement: Requirement, file: TextFile) -> bool:
        pins = self._pins.get(requirement.origin or file.path)
        return pins is not None and requirement.text in pins.texts

    def _obstacles(
        self, file: TextFile, job: Job, old: list[Requirement], paths: list[Path]
    ) -> Iterator[Obstacle]:
        if bound := file.fact(bound_to_torch, job, self._wanted):
            if (holder := bound[0].origin or file.path) in paths:
                yield Obstacle(f"`{bound[0].text}`", holder, why=bound[1])
        if machine := old_machine(job, self._wanted):
            yield Obstacle(machine[0], file.path, machine[1] and file.position(machine[1].start)[0])
        for found in old if _is_one_environment(file) else ():
            if (found.origin or found.written.is_here) and not self._is_reported(found, file):
                yield Obstacle(
                    f"`{found.text}`", found.origin or file.path, why="it is meant to be old"
                )
        yield from filter(None, (self._in_text(file, job, path) for path in paths))
        for found in job.requirements:
            if (found.origin or file.path) in paths and re.search(self._old_cuda, found.name):
                yield Obstacle(f"`{found.text}`", found.origin or file.path)

    def _in_text(self, file: TextFile, job: Job, path: Path) -> Obstacle | None:
        """Python source may name a CUDA version for any reason."""
        if path not in self._files or source_suffix(path) == ".py":
            return None
        holder = self._files[path]
        is_part = path == file.path and kind_of(file) in ("github", "gitlab")
        extent = job.extent if is_part else Span(0, len(holder.text))
        left = holder.fact(left_behind, extent, self._pins[path].places, self._wanted)
        return left and Obstacle(left[0], path, left[1])

    def _add_pythons(self, file: TextFile, job: Job) -> None:
        wanted = self._wanted
        for python, requirements in job.installs:
            if not python or python.version >= wanted.pythons[0]:
                continue
            origins = {r.origin for r in requirements if r.origin and not python.is_floor}
            for path in {path for origin in origins for path in self._packages[origin]}:
                for floor in self._pythons_of(self._files[path]):
                    self._needs_python(floor, file, python)
            for declared in (r for r in requirements if r.name == "python" and r.origin):
                if (
                    declared.origin in self._files
                    and declared.origin != file.path
                    and not python.is_floor
                ):
                    self._add_range(file, python, declared, self._files[declared.origin])
            part = _python_part(file, python)
            old = self.codes.get(part) and own_pythons(file, self._project, wanted)
            for found in old[python.place.span].too_old if old and python.place.span in old else ():
                if self._is_reported(found, file):
                    self.needs[part].add(Part(found.origin or file.path))
                else:
                    self.holds.setdefault(
                        part, Obstacle(f"`{found.text}`", found.origin or file.path)
                    )

    def _add_range(
        self, file: TextFile, python: Python, declared: Requirement, package: TextFile
    ) -> None:
        """A package's floor waits for a job that installs it, and the job for a cap."""
        floors = self._pythons_of(package)
        for floor in floors:
            self._needs_python(floor, file, python)
        if stops_before(declared, self._wanted.oldest_python):
            self.needs[part := _python_part(file, python)].update(floors)
            if not floors:
                self.holds.setdefault(
                    part, Obstacle(f"Python `{declared.specifier}`", package.path)
                )

    def _pythons_of(self, file: TextFile) -> list[Part]:
        try:
            olds = own_pythons(file, self._project, self._wanted).values()
        except SourceError:
            return []
        return [_python_part(file, old.python) for old in olds]

    def _needs_python(self, part: Part, file: TextFile, python: Python) -> None:
        other = _python_part(file, python)
        if self.codes.get(other):
            self.needs[part].add(other)
        else:
            line = other.line if python.place.is_here else None
            self.holds.setdefault(
                part, Obstacle(f"Python {dotted(python.version)}", file.path, line)
            )

    def _spread_holds(self) -> None:
        needed_by = defaultdict(list)
        for part, others in [*self.needs.items(), *self._serves.items()]:
            for other in others:
                needed_by[other].append(part)
        held = list(self.holds)
        for part in held:
            for other in needed_by[part]:
                if other not in self.holds:
                    self.holds[other] = self.holds[part]
                    held.append(other)


def _python_part(file: TextFile, python: Python) -> Part:
    place = python.place
    return Part(file.path, file.position(place.span.start)[0] if place.is_here else -1)


def _is_declaration(file: TextFile) -> bool:
    return kind_of(file) in ("package", "python-version")


def _is_one_environment(file: TextFile) -> bool:
    """The branches of a script may each make another."""
    return kind_of(file) not in ("shell", "make", "yaml") and not _is_declaration(file)
