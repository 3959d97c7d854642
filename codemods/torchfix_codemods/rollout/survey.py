"""Divides a directory into sub-projects, and gathers the facts about each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from torchfix.api import Declaration, Project, SourceError, release, source_suffix
from torchfix.api.plans import Place
from torchfix.api.project_files import Dependency, is_manifest, locked_torch, torch_dependencies
from torchfix_codemods.checkpoints import Inspection
from torchfix_codemods.jobs.includes import opened
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import KINDS
from torchfix_codemods.jobs.launchers.commands import command_files
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import parsed_jobs
from torchfix_codemods.jobs.requirements import FAMILY
from torchfix_codemods.releases.table import PACKAGES, RELEASES
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.launching import launches_in
from torchfix_codemods.rollout.source_facts import Kind
from torchfix_codemods.rollout.strict_warnings import Setting, settings_in
from torchfix_codemods.rules.installs import today
from torchfix_codemods.rules.installs._images import names_torch, surely_has

_STEPS_ARE_FOR = "2.15"  # Its warnings, checkpoint formats and NCCL backend.
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_REASONS = {
    "from": "as `{}` says",
    "min-torch": "the oldest that `{}` admits",
    "lock": "as locked in `{}`",
    "floor": "the oldest that `{}` admits",
    "cap": "the newest that `{}` admits",
}
_SOURCE = (".py", ".ipynb")
# A `pyproject.toml` may only set up tools, and a `setup.py` may only build an extension.
_IS_PACKAGE = {
    "pyproject.toml": r"(?m)^[ \t]*\[(project|tool\.poetry)[].]",
    "setup.py": "install_requires",
    "setup.cfg": "install_requires",
}


class Survey:
    """One sub-project."""

    def __init__(self, directory: Path, torch: list[Dependency], evidence: Evidence) -> None:
        self.directory = directory
        self.torch = torch
        self.within: Survey | None = None  # The one around it, if it brings no torch of its own.
        self._context = evidence.context(directory)
        self.target = RELEASES[self._context.target]
        self._today = self._context.today
        # A raised pin does not show that the steps were taken, so only `from` rules them out.
        start = release(self._context.settings.start or "0")
        self._takes_the_steps = start < release(_STEPS_ARE_FOR) <= release(self.target.latest)
        self.findings: list[Place] = []
        self.facts: dict[Kind, list[Place]] = defaultdict(list)
        self.strictness: list[Setting] = []
        self.launchers: list[Place] = []
        self.checkpoints: dict[Path, Inspection] = {}
        self.unread: list[Place] = []
        self.has_tests = False
        self.files: list[Path] = []
        self._name = evidence.name

    def add_source(self, path: Path, observed: Iterable[tuple[int, int | None, Any]]) -> None:
        self.has_tests |= bool(_TEST_FILE.fullmatch(path.name))
        for line, cell, fact in observed:
            if isinstance(fact, Setting):
                self._add_strictness([fact])
            elif self._takes_the_steps:
                self.facts[fact[0]].append(Place(path, line, fact[1], cell=cell))

    def add_commands(self, planned: Project, path: Path) -> None:
        try:
            self._add_strictness(settings_in(planned, path))
        except SourceError as error:
            self.unread.append(Place(path, None, str(error)))
        if self._takes_the_steps and path.suffix != ".py" and not planned.is_test(path):
            self.launchers += launches_in(planned, path)

    def _add_strictness(self, settings: Iterable[Setting]) -> None:
        self.strictness += (
            s for s in dict.fromkeys(settings) if s.fails_ops or s.fails_deprecations
        )

    def found(self, *codes: str) -> list[Place]:
        return [place for place in self.findings if place.finding and place.finding.code in codes]

    def is_on(self, version: str) -> bool:
        """Whether it is known to run that release or a later one today."""
        return self._today.runs_before(version) is False

    @property
    def old_pin(self) -> Declaration | None:
        """The nearest pin, lock or image of an older torch that reaches its code, from anywhere."""
        running = today(self._context).running  # Whatever `from` says.
        older = (each for each in running if each.is_exact and each.is_before(str(self.target)))
        return next(older, None)

    def start(self) -> tuple[str | None, str]:
        """The release that it runs on today, and how that is known."""
        # The oldest that a range admits says more than a cap does.
        found = min(self._today.running, key=lambda each: each.kind == "cap", default=None)
        if not found:
            return None, "nothing that is known to install it names one"
        place = found.place
        if found.path:
            place = self._name(found.path) + (f":{found.line}" if found.line else "")
        return "{}.{}".format(*found.oldest), _reason(found).format(place)

    @property
    def declared(self) -> str:
        texts = dict.fromkeys(f"`{dependency.requirement.text}`" for dependency in self.torch)
        return ", ".join(texts) or "no torch declared"


def _reason(found: Declaration) -> str:
    if found.is_exact and found.newest != found.oldest[:2]:
        return "the oldest that `{}` may install"
    return _REASONS.get(found.kind, "as `{}` installs")


def survey(evidence: Evidence) -> list[Survey]:
    top = evidence.directory
    project, planned = evidence.context(top).project, Project(top)
    surveys = _sub_projects(project, evidence)
    nearest = _nearest(set(surveys), top)

    def owner(path: Path) -> Survey:
        return surveys[nearest(path.parent)]

    by_path = ((path, found) for path, found in evidence.findings.items() if found)
    for path, findings in sorted(by_path, key=lambda item: _is_test(planned, item[0])):
        owner(path).findings += [Place(path, f.line, f.message, True, f, f.cell) for f in findings]
    for path, reason in evidence.unread.items():
        owner(path).unread.append(Place(path, None, reason))
    for path, inspection in evidence.checkpoints.items():
        owner(path).checkpoints[path] = inspection
    with_commands = set(command_files(project))
    for path in evidence.files:
        own = owner(path)
        own.files.append(path)
        if path not in evidence.unread:
            own.add_source(path, evidence.observed.get(path, ()))
            if path in with_commands or path.name == "noxfile.py":
                own.add_commands(planned, path)
    return list(surveys.values())


def _is_test(planned: Project, path: Path) -> bool:
    return path.is_relative_to(planned.root) and planned.is_test(path)


def _sub_projects(project: Project, evidence: Evidence) -> dict[Path, Survey]:
    """The directory itself, and each sub-project in it that has code and gets torch or uses it."""
    top = evidence.directory
    declared = defaultdict(list)
    folders = {p.parent for p in evidence.files if is_manifest(p.name)}
    folders |= {p.parents[1] for p in evidence.files if p.parent.name == "requirements"}
    places = {each[:2]: each for folder in sorted(folders) for each in _torch_in(folder)}
    for dependency in places.values():
        declared[served_by(project, dependency.path)].append(dependency)
    above = (d for d in (top, *top.parents) if d.is_relative_to(evidence.root))
    declared[top] = next(filter(None, map(_torch_in, above)), declared[top])
    with_torch = {*declared, *_with_own_image(project, evidence.files)}
    code = [p for p in evidence.files if source_suffix(p) in _SOURCE and p.name != "setup.py"]
    nearest = _nearest(with_torch | _packages_using_torch(project, evidence, code), top)
    surveys: dict[Path, Survey] = {}
    for directory in sorted({top, *(nearest(path.parent) for path in code)}):
        own = surveys[directory] = Survey(directory, declared[directory], evidence)
        if directory not in with_torch:
            own.within = next(surveys[above] for above in directory.parents if above in surveys)
    return surveys


def _with_own_image(project: Project, files: Iterable[Path]) -> set[Path]:
    """The directories whose Dockerfile starts from an image with torch, or itself asks for it."""
    is_dockerfile = re.compile(KINDS["docker"]).fullmatch
    dockerfiles = filter(None, (opened(project, p) for p in files if is_dockerfile(p.name)))
    return {
        served_by(project, file.path)
        for file in dockerfiles
        if any(map(_has_torch, parsed_jobs(file, project)))
    }


def _has_torch(job: Job) -> bool:
    asks = any(r.name in FAMILY and not r.origin for r in job.requirements)
    return asks or any(names_torch(image) or surely_has(image, ()) for image in job.images)


def _packages_using_torch(project: Project, evidence: Evidence, code: list[Path]) -> set[Path]:
    """They may get it through another package, or from the project around them."""
    packages = {
        path.parent
        for path in evidence.files
        if path.name in _IS_PACKAGE and project.mentions(path, (_IS_PACKAGE[path.name],))
    }
    found = {evidence.directory}
    for path in code if packages - found else ():
        if (package := project.sub_project(path)) in packages and package not in found:
            is_in_plan = evidence.findings.get(path) or evidence.observed.get(path)
            imported = (name.partition(".")[0] for name in project.names_in_imports(path))
            if is_in_plan or any(name in PACKAGES for name in imported):
                found.add(package)
    return found


def _torch_in(directory: Path) -> list[Dependency]:
    return torch_dependencies(directory) + locked_torch(directory)


def _nearest(directories: set[Path], top: Path) -> Callable[[Path], Path]:
    @cache
    def nearest(directory: Path) -> Path:
        if directory in directories:
            return directory
        return nearest(directory.parent) if top in directory.parents else top

    return nearest
