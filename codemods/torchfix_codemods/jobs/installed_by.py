"""All the jobs of a project, which show what installs each of its files."""

import os
import re
from pathlib import Path

from torchfix.api import Project, SourceError, Span, TextFile
from torchfix.api.project_files import open_text
from torchfix_codemods.jobs.includes import directly_included, requirements_of
from torchfix_codemods.jobs.installing_scripts import installing_scripts
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.kinds import FILES, LOCKS
from torchfix_codemods.jobs.reading import jobs_in, kind_of

_IN_A_JOB = (
    *(b"install", b" sync", b"tox", b"uv run", b"conda", b"mamba", b".sh", b"uses: ./"),
    *(b"pytorch", b"-torch", b"/torch", b":torch", b"dependencies", b"=="),
)


def opened(project: Project, path: Path) -> TextFile | None:
    return project.fact(_opened, path)


def _opened(_: Project, path: Path) -> TextFile | None:
    return open_text(path)


def project_files(project: Project) -> list[Path]:
    return project.fact(_project_files)


def _project_files(project: Project) -> list[Path]:
    is_project_file = re.compile(f"{FILES}|{LOCKS}").search
    # Most names are of other Python files, and the pattern is slow.
    names = (n for n in project.names() if n[-3:] != ".py" or "setup" in n[-12:])
    return [Path(name) for name in names if is_project_file(name.replace(os.sep, "/"))]


def _may_install(project: Project, path: Path) -> bool:
    """Spares opening most scripts and YAML files, of which there may be thousands."""
    if path.suffix == ".sh":
        return path in project.fact(_installing_scripts)
    if path.suffix not in (".yml", ".yaml"):
        return True
    return any(map(project.read(path).__contains__, _IN_A_JOB))


def _installing_scripts(project: Project) -> set[Path]:
    return installing_scripts(path for path in project_files(project) if path.suffix == ".sh")


def whole_jobs(file: TextFile, project: Project) -> list[Job]:
    """With one for a requirements file and all that it includes, unless another includes it.

    That keeps the work on a chain of `-r` in step with its length.
    """
    jobs = jobs_in(file, project)
    if kind_of(file) != "requirements" or not directly_included(project, file.path):
        return jobs
    if file.path not in project.fact(_outermost) and file.path in project.fact(_all_included):
        return jobs
    whole = Job(Workspace(project, file.path), Span(0, 0))
    whole.install(requirements_of(project, file.path))
    return [*jobs, whole]


def _outermost(project: Project) -> set[Path]:
    """The requirements files that no other includes, and one of each circle."""
    lists = project.fact(_with_includes)
    outermost, reached = set(), set[Path]()
    for start in sorted(lists, key=project.fact(_all_included).__contains__):
        pending = [] if start in reached else [start]
        outermost.update(pending)
        for path in pending:
            fresh = set(directly_included(project, path)) - reached
            reached |= fresh
            pending += fresh
    return outermost


def _all_included(project: Project) -> set[Path]:
    lists = project.fact(_with_includes)
    return {other for path in lists for other in directly_included(project, path)}


def _with_includes(project: Project) -> list[Path]:
    lists = (path for path in project_files(project) if path.suffix in (".txt", ".in"))
    return [path for path in lists if directly_included(project, path)]


def all_jobs(project: Project) -> list[tuple[TextFile, Job]]:
    return project.fact(_all_jobs)


def _all_jobs(project: Project) -> list[tuple[TextFile, Job]]:
    found: list[tuple[TextFile, Job]] = []
    paths = [path for path in project_files(project) if path.suffix != ".lock"]
    seen = set(paths)
    for path in paths:
        try:
            file = opened(project, path) if _may_install(project, path) else None
            jobs = whole_jobs(file, project) if file else []
        except SourceError:
            continue  # The file is named when it is checked itself.
        found += ((file, job) for job in jobs if file)
        # Only its use shows that a file of another name holds requirements.
        fresh = {r.origin for job in jobs for r in job.requirements if r.origin} - seen
        seen |= fresh
        paths += sorted(fresh)
    return found


def is_listed(project: Project, path: Path) -> bool:
    """Whether `all_jobs` has its jobs. It lacks those of a file that git ignores."""
    return path in project.fact(_listed)


def _listed(project: Project) -> set[Path]:
    return {file.path for file, _ in all_jobs(project)}
