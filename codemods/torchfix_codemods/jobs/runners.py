"""Task runners, whose files no reader follows. A job is taken to install what such a file names."""

import re
from collections.abc import Iterator

from torchfix.api import Span, TextFile
from torchfix.api.project_files import Located, pip_requirement
from torchfix_codemods.jobs.includes import find, from_elsewhere, opened, requirements_of
from torchfix_codemods.jobs.job import Job, Python, Workspace
from torchfix_codemods.jobs.requirements import brings_torch

# The files that each program may read.
RUNNERS = {
    "make": ("Makefile",),
    "nox": ("noxfile.py",),
    "tox": ("tox.toml", "pyproject.toml"),
    "hatch": ("pyproject.toml",),
    "just": ("justfile",),
    "invoke": ("tasks.py",),
}
_IN_PYPROJECT = r"(?m)^\[+tool\.(?:tox|hatch\.envs)\b.*(?:\n(?!\[+[\w.-]+\]+$).*)*"
_ONLY_READS_CODE = r"(?i)lint|format|fmt|style|quality|clean|pre.commit"
_LIST = r"""(?:-r|--requirement|requirements:)[\s"',=]*(?:\{\w+\}/)?([\w./-]+)"""
_PIN = r"""(?<![\w-])torch(?:vision|audio)?[<>=~]=?[\w.,<>=*+]+"""
_PROJECT = (
    r"""(?:install|path:).{0,200}[\s"']\.(?![\w.])|setup\.py (?:install|develop)"""
    r"""|(?:poetry|pdm|uv|pipenv)\W+(?:install|sync|run)|tool\.(?:tox|hatch)|env_list"""
)
_NAMES_PYTHONS = r"(?im)(?:python|env_?list).*(?:(?<=[\[(])\n[^\])]*)?"
_VERSION = r"""(?:(?<=py)|(?<=python)|(?<=[\s"'])(?=3\.))(3\.?\d\d?)(?!\d)"""


def run(job: Job, program: str, tasks: list[str]) -> None:
    if tasks and all(re.search(_ONLY_READS_CODE, task) for task in tasks):
        return
    for path in filter(None, (find(job, name) for name in RUNNERS[program])):
        if path != job.workspace.path and (file := opened(job.workspace.project, path)):
            _install(job, file)


def jobs(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    """One for each Python that the file names."""
    lines = file.fact(_settings).findall(_NAMES_PYTHONS)
    versions = [version for line in lines for version in line.findall(_VERSION)]
    for version in versions:
        job = Job(workspace, Span(0, len(file.text)), is_leg=len(versions) > 1)
        job.python = Python.written_as(version)
        _install(job, file)
        yield job


def _settings(file: TextFile) -> Located:
    text = Located.whole(file.text).without(r"(?<!\S)#.*")
    is_shared = file.path.name == "pyproject.toml"
    return Located.join(text.findall(_IN_PYPROJECT), "\n") if is_shared else text


def _install(job: Job, file: TextFile) -> None:
    text, project = file.fact(_settings), job.workspace.project
    names = [name.text for name in text.findall(_LIST)]
    if text.search(_PROJECT):
        names.append(".")
    paths = (file.path.parent / name for name in names if not re.match(r"/|\.\.", name))
    found = [each for path in paths for each in requirements_of(project, path)]
    if file.path.name == "Makefile":  # The pins of the others are only swept, and so never move.
        pins = filter(None, map(pip_requirement, text.findall(_PIN)))
        found += (from_elsewhere(pin, file) for pin in pins)
    if found:
        job.is_guess |= not any(map(brings_torch, job.requirements))
        job.install(found)
