"""Divides a directory into sub-projects, and gathers the facts about each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from torchfix.api import Declaration, Project, SourceError, release, source_suffix
from torchfix.api.plans import Place
from torchfix.api.project_files import Dependency, locked_torch, torch_dependencies
from torchfix_codemods.checkpoints import Inspection
from torchfix_codemods.jobs.includes import opened
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import KINDS
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import parsed_jobs
from torchfix_codemods.releases.table import PACKAGES, RELEASES
from torchfix_codemods.rollout import launching, strict_warnings
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.source_facts import Kind
from torchfix_codemods.rules.installs import today
from torchfix_codemods.rules.installs._images import names_torch, surely_has
from torchfix_codemods.rules.installs._requirements import FAMILY

_STEPS_ARE_FOR = "2.15"  # Its warnings, checkpoint formats and NCCL backend.
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_REASONS = {
    "from": "as `{}` says",
    "min-torch": "the oldest that `{}` admits",
    "lock": "as locked in `{}`",
    "floor": "the oldest that `{}` admits",
    "cap": "the newest that `{}` admits",
}
_MAY_DECLARE = re.compile(r"pyproject\.toml|setup\.(py|cfg)|.*requirements.*|environment.*")
# A `pyproject.toml` may only set up tools, and a `setup.py` may only build an extension.
_IS_PACKAGE = {
    "pyproject.toml": r"(?m)^[ \t]*\[(project|tool\.poetry)[].]",
    "setup.py": "install_requires",
    "setup.cfg": "install_requires",
}
_IMPORTS_TORCH = rf"\b(from|import)\s+({'|'.join(PACKAGES)})\b"


class Survey:
    """One sub-project."""

    def __init__(self, directory: Path, torch: list[Dependency], evidence: Evidence) -> None:
        self.directory = directory
        self.torch = torch
        self.within: Survey | None = None  # The one around it, if it brings no torch of its own.
        self._context = evidence.context(directory)
        self.target = RELEASES[self._context.target]
        self._today = self._context.today
        self._given_start = self._context.settings.start
        self.findings: list[Place] = []
        self.facts: dict[Kind, list[Place]] = defaultdict(list)
        self.strictness: list[strict_warnings.Setting] = []
        self.launchers: list[Place] = []
        self.checkpoints: dict[Path, Inspection] = {}
        self.unread: list[Place] = []
        self.has_tests = False
        self.files: list[Path] = []
        self._name = evidence.name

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
        place = self.where(Place(found.path, found.line, "")) if found.path else found.place
        return "{}.{}".format(*found.oldest), _reason(found).format(place)

    def where(self, place: Place) -> str:
        return self._name(place.path) + (f":{place.line}" if place.line else "")

    def crosses(self, version: str) -> bool:
        """A raised pin does not show that the steps were taken, so only `from` rules one out."""
        return release(self._given_start or "0") < release(version) <= release(self.target.latest)

    @property
    def declared(self) -> str:
        texts = dict.fromkeys(f"`{dependency.requirement.text}`" for dependency in self.torch)
        return ", ".join(texts) or "no torch declared"


def _reason(found: Declaration) -> str:
    if found.is_exact and found.newest != found.oldest[:2]:
        return "the oldest that `{}` may install"
    return _REASONS.get(found.kind, "as `{}` installs")


def survey(evidence: Evidence) -> list[Survey]:
    project = Project(evidence.directory)
    top = evidence.directory
    with_image = _with_own_image(evidence.context(top).project, evidence.files)
    surveys = {
        directory: Survey(directory, torch, evidence)
        for directory, torch in _sub_projects(evidence, with_image)
    }
    nearest = _nearest(set(surveys), top)
    for directory, own in surveys.items():
        if directory != top and not own.torch and directory not in with_image:
            own.within = surveys[nearest(directory.parent)]

    def owner(path: Path) -> Survey:
        return surveys[nearest(path.parent)]

    tests = {path for path in evidence.files if project.is_test(path)}
    for path, findings in sorted(evidence.findings.items(), key=lambda item: item[0] in tests):
        owner(path).findings += [Place(path, f.line, f.message, True, f, f.cell) for f in findings]
    for path, reason in evidence.unread.items():
        owner(path).unread.append(Place(path, None, reason))
    for path, inspection in evidence.checkpoints.items():
        owner(path).checkpoints[path] = inspection
    for path in evidence.files:
        owner(path).files.append(path)
    readable = [path for path in evidence.files if path not in evidence.unread]
    for path in readable:
        own = owner(path)
        own.has_tests |= bool(_TEST_FILE.fullmatch(path.name))
        in_code = []
        for line, cell, fact in evidence.observed.get(path, ()):
            if isinstance(fact, strict_warnings.Setting):
                in_code.append(fact)
            elif own.crosses(_STEPS_ARE_FOR):
                own.facts[fact[0]].append(Place(path, line, fact[1], cell=cell))
        try:
            own.strictness += strict_warnings.settings_in(project, path, in_code)
        except SourceError as error:
            own.unread.append(Place(path, None, str(error)))
        except RecursionError:
            own.unread.append(Place(path, None, "nested too deeply"))
    for place in launching.launcher_facts(project, readable):
        if owner(place.path).crosses(_STEPS_ARE_FOR):
            owner(place.path).launchers.append(place)
    return list(surveys.values())


def _sub_projects(
    evidence: Evidence, with_image: set[Path]
) -> Iterator[tuple[Path, list[Dependency]]]:
    """The directory itself, and each one in it that has code and gets torch or uses it."""
    top = evidence.directory
    candidates = {path.parent for path in evidence.files if _MAY_DECLARE.fullmatch(path.name)}
    candidates |= {p.parents[1] for p in evidence.files if p.parent.name == "requirements"}
    declared = {d: _torch_in(d) for d in sorted(candidates) if top in d.parents}
    with_torch = {directory for directory, torch in declared.items() if torch} | with_image
    code = [
        p for p in evidence.files if source_suffix(p) in (".py", ".ipynb") and p.name != "setup.py"
    ]
    nearest = _nearest(with_torch | _packages_using_torch(evidence, code, with_torch), top)
    with_code = {nearest(path.parent) for path in code}
    above = (d for d in (top, *top.parents) if d.is_relative_to(evidence.root))
    yield top, next(filter(None, map(_torch_in, above)), [])
    yield from ((d, declared.get(d, [])) for d in sorted(with_code) if top in d.parents)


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


def _packages_using_torch(evidence: Evidence, code: list[Path], known: set[Path]) -> set[Path]:
    """They may get it through another package, or from the project around them."""
    project = evidence.context(evidence.directory).project
    packages = {
        path.parent
        for path in evidence.files
        if path.name in _IS_PACKAGE and project.mentions(path, (_IS_PACKAGE[path.name],))
    }
    nearest = _nearest(packages | known, evidence.directory)
    unsure = packages - known
    for path in code:
        if (package := nearest(path.parent)) in unsure:
            is_in_plan = evidence.findings.get(path) or evidence.observed.get(path)
            if is_in_plan or project.mentions(path, (_IMPORTS_TORCH,)):
                unsure.remove(package)
    return packages - unsure


def _torch_in(directory: Path) -> list[Dependency]:
    return torch_dependencies(directory) + locked_torch(directory)


def _nearest(directories: set[Path], top: Path) -> Callable[[Path], Path]:
    @cache
    def nearest(directory: Path) -> Path:
        if directory in directories:
            return directory
        return nearest(directory.parent) if top in directory.parents else top

    return nearest
