"""The sets of requirements that a project installs with torch."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet

from torchfix.api import Project, TextFile
from torchfix.api.project_files import (
    PACKAGING_FILES,
    Located,
    Manifest,
    Requirement,
    items,
    load_toml,
    open_text,
    scalar,
)
from torchfix_codemods.jobs.includes import opened, requirements_of, split_extras
from torchfix_codemods.jobs.installed_by import all_jobs
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import KINDS
from torchfix_codemods.jobs.packaging_files import locks_whole_range
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import jobs_in, kind_of
from torchfix_codemods.jobs.requirements import ON_PURPOSE, applies, brings_torch, is_on_purpose
from torchfix_codemods.releases.table import COMPANIONS, Torch
from torchfix_codemods.resolving.uv import Indexes
from torchfix_codemods.resolving.wishes import Wish, Wishes

MAIN_LIST = "requirements.txt"
_MANIFESTS = ("package", "requirements", "conda")
_CONDA_FILES = ("environment.yml", "environment.yaml")
_FOR_TESTS = (r"(?i)test", r"(?i)dev")  # The second serves if nothing matches the first.
_INDEX = r"""(?m)^[^#\n]*?(?<!\S)({})[ =]+["']?((?:https?|file):[^\s"']+)"""
_FOR_ONE_TORCH = r"(?i)torch|/cu\d"  # Such an index has the old release, and moves with its pin.
_REPOSITORY = r"https?:.*(?<!\.whl)(?<!\.zip)(?<!\.gz)$"
_ADDRESS = r"(?m)^(?:-e +|--editable[ =]+)?((?:git|hg)\+\w+://\S+|https?://\S+\.(?:zip|tar\.gz))"


def all_sets(project: Project, folder: Path, wanted: Torch) -> Iterator[Wishes]:
    """Those of the jobs under a folder. A lock is made again from its source, so it is none."""
    seen: set[object] = set()
    jobs = [(file, job) for file, own in all_jobs(project).items() for job in own]
    for file, job in sorted(jobs, key=lambda each: kind_of(each[0]) not in _MANIFESTS):
        if not file.path.is_relative_to(folder) or job.is_locked or kind_of(file) == "record":
            continue
        if job.is_guess:  # It may list together what is installed apart.
            continue
        python = _python(job, wanted)
        for group, found in _together(project, file, job):
            if not re.search(ON_PURPOSE, file.path.name) and _has_torch(project, file.path, found):
                wishes = _wishes(project, file.path, found, python)._replace(group=group)
                # Most jobs only add tools to what a file lists, and no pin.
                caps = python, frozenset(wish for wish in wishes.wishes if wish.is_capped)
                if caps not in seen or (kind_of(file) in _MANIFESTS and not group):
                    seen.add(caps)
                    yield wishes


def _together(
    project: Project, file: TextFile, job: Job
) -> Iterator[tuple[str, list[Requirement]]]:
    kind = kind_of(file)
    if kind in _MANIFESTS:
        every = requirements_of(project, file.path, ["*"])
        for group in dict.fromkeys(["", *(found.group for found in every)]):
            yield group, [found for found in every if found.group in ("", group)]
    elif kind in ("shell", "make", "yaml"):  # Their branches may each make another environment.
        yield from (("", install.requirements) for install in job.installs)
    elif kind not in ("python-version", "notebook"):
        # A later install replaces what an earlier one gave.
        last = {found.name: each for each in job.installs for found in each.requirements}
        yield "", [r for name, each in last.items() for r in each.requirements if r.name == name]


def _has_torch(project: Project, path: Path, found: list[Requirement]) -> bool:
    """Many projects leave torch to their README, and list only the rest."""
    is_main = path.name in (MAIN_LIST, *PACKAGING_FILES) and bool(found)
    return any(map(brings_torch, found)) or (is_main and _imports(project, path.parent, "torch"))


def _imports(project: Project, folder: Path, package: str) -> bool:
    names = (
        name for p in project.files_with(folder, package) for name in project.names_in_imports(p)
    )
    return any(name.partition(".")[0] == package for name in names)


def _python(job: Job, wanted: Torch) -> str:
    """One that is too old moves to the oldest that will do."""
    versions = (each.python.version for each in job.installs if each.python)
    major, minor = max((v for v in versions if v in wanted.pythons), default=wanted.pythons[0])
    return f"{major}.{minor}"


def set_to_install(
    project: Project, folder: Path, wanted: Torch, more: Sequence[str], test: str
) -> Wishes:
    """The folder's own requirements, with `more` and what its tests need."""
    asked = Manifest()
    asked.add(map(Located, [*more, *re.findall(r"\bpytest\b", test)]))
    found = [*requirements_of(project, folder), *requirements_of(project, folder / MAIN_LIST)]
    found = found or [r for name in _CONDA_FILES for r in requirements_of(project, folder / name)]
    for written, _, _ in asked.includes:
        name, extras = split_extras(written)
        found += requirements_of(project, folder / name, extras)
    found += _for_tests(project, folder) if test else []
    chosen = opened(project, folder / ".python-version")
    jobs = jobs_in(chosen, project) if chosen else []
    python = next((_python(job, wanted) for job in jobs), wanted.oldest_python)
    listed = _wishes(project, folder / MAIN_LIST, found, python)
    added = _wishes(project, folder, asked.requirements, python).wishes
    own = (wish._replace(path=None) for wish in added)
    used = (Wish(name) for name in COMPANIONS if _imports(project, folder, name))
    return listed._replace(wishes=(*listed.wishes, *own, *used))


def is_package(folder: Path) -> bool:
    """A `pyproject.toml` may only hold the settings of tools."""
    file = open_text(folder / "pyproject.toml")
    tables = file and re.search(r"(?m)^\[(build-system|project|tool\.poetry)\]", file.text)
    is_opted_out = file and re.search(r"(?m)^package(-mode)? *= *false", file.text)
    return (folder / "setup.py").is_file() or bool(tables and not is_opted_out)


def needs_holds(project: Project, wishes: Wishes) -> bool:
    """Whether it is the main file of an application with no lock. A library's users choose."""
    path, folder = wishes.path, wishes.path.parent
    is_main = path.name in (MAIN_LIST, "pyproject.toml", *_CONDA_FILES) and path.is_file()
    if not is_main or (
        path.suffix == ".toml" and (any(folder.glob("*.lock")) or locks_whole_range(project, path))
    ):
        return False
    around = (each for each in path.parents if each.is_relative_to(project.root))
    # A list with exact pins describes an environment, even beside a `setup.py`.
    pinned = {wish.name for wish in wishes.wishes if str(wish.specifier).startswith("==")}
    is_pinned = "torch" in pinned or bool(pinned and path.suffix != ".toml")
    return (is_pinned and is_package(folder)) or not any(map(is_package, around))


def _for_tests(project: Project, folder: Path) -> list[Requirement]:
    lists = sorted(
        path
        for path in map(project.root.joinpath, project.names())
        if path.suffix == ".txt" and re.search(f"/(?:{KINDS['requirements']})$", path.as_posix())
        if served_by(project, path) == folder and not re.search(ON_PURPOSE, path.name)
    )
    every = requirements_of(project, folder, ["*"])
    for pattern in _FOR_TESTS:
        named = (path for path in lists if re.search(pattern, str(path.relative_to(folder))))
        found = [each for path in named for each in requirements_of(project, path)]
        if found := found + [each for each in every if re.search(pattern, each.group)]:
            return found
    return []


def _wishes(project: Project, path: Path, found: Iterable[Requirement], python: str) -> Wishes:
    version = tuple(map(int, python.split(".")))
    wishes = [Wish("torch")]
    for each in found:
        is_pip = each.dialect != "conda" or each.name in COMPANIONS
        if is_pip and each.name != "python" and each.role != "build" and applies(each, [version]):
            if not is_on_purpose(each):
                wishes.append(_wish(each, each.origin or path))
    paths = dict.fromkeys([path, *filter(None, (wish.path for wish in wishes))])
    files = [*filter(None, (opened(project, each) for each in paths))]
    for file in (each for each in files if kind_of(each) == "requirements"):
        # One with no name is known by its address.
        wishes += (Wish(each, address=each) for each in re.findall(_ADDRESS, file.text))
    return Wishes(path, python, tuple(dict.fromkeys(wishes)), _indexes(files))


def _wish(found: Requirement, path: Path) -> Wish:
    clauses = (found.alternatives() or [[]])[-1]
    specifier = SpecifierSet(",".join(each for clause in clauses for each in clause.standard()))
    address = found.source if found.dialect != "conda" else ""
    if found.dialect == "poetry" and re.match(_REPOSITORY, address):
        address = f"git+{address}"
    return Wish(found.name, specifier, found.extras, address, found.role == "constraint", path)


def _indexes(files: list[TextFile]) -> Indexes:
    def named(options: str) -> list[str]:
        found = (url for f in files for _, url in re.findall(_INDEX.format(options), f.text))
        return [url for url in dict.fromkeys(found) if not re.search(_FOR_ONE_TORCH, url)]

    sources: list[str] = []
    for file in (each for each in files if each.path.name in ("pyproject.toml", "Pipfile")):
        tables = load_toml(file.text)
        for keys in (("tool", "poetry", "source"), ("tool", "pdm", "source"), ("source",)):
            urls = (scalar(entry, "url").text for entry in items(tables, *keys))
            sources += (url for url in urls if url and not re.search(_FOR_ONE_TORCH, url))
    main = next(iter(named("-i|--index-url")), "")
    return Indexes(main, (*named("--extra-index-url"), *sources), (*named("-f|--find-links"),))
