"""All the jobs of a project, which show what installs each of its files."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from torchfix.api import Project, SourceError, Span, TextFile
from torchfix.api.project_files import open_text
from torchfix_codemods.jobs.includes import directly_included, requirements_of
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.reach import project_files
from torchfix_codemods.jobs.reading import INSTALLING, code_of, has_word, jobs_in, kind_of

_SCRIPT_NAME = r"""(?<![^\s/"'=])[^\s/"'=]*\.sh\b"""


def _installing_scripts(project: Project) -> set[Path]:
    """By their words, with those that name one of them. Many more only run each other."""
    found: list[Path] = []
    callers: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    scripts = (path for path in project_files(project) if path.suffix == ".sh")
    for file in filter(None, map(open_text, scripts)):
        code = code_of(file)
        names = set(re.findall(_SCRIPT_NAME, code)) if ".sh" in code else set()
        is_computed = any(re.search(r"[$`)}]", name) for name in names)
        if is_computed or has_word(code.lower(), *INSTALLING):
            found.append(file.path)
        else:
            for name in names:
                callers[name].append((file.path, code))
    seen = set(found)
    for path in found:
        for caller, code in callers[path.name]:
            # It has to name each folder on the way down from one that holds both.
            way_down = (each.name for each in path.parents if each not in caller.parents)
            if caller not in seen and all(folder in code for folder in way_down):
                seen.add(caller)
                found.append(caller)
    return seen


def whole_jobs(file: TextFile, project: Project) -> list[Job]:
    """With one for a requirements file and all that it includes, unless another includes it.

    That keeps the work on a chain of `-r` in step with its length.
    """
    jobs = jobs_in(file, project)
    if kind_of(file) != "requirements" or not directly_included(project, file.path):
        return jobs
    if file.path in project.fact(_inner_lists):
        return jobs
    whole = Job(Workspace(project, file), Span(0, 0))
    whole.install(requirements_of(project, file.path))
    return [*jobs, whole]


def _inner_lists(project: Project) -> set[Path]:
    """The requirements files that another includes, but for one of each circle."""
    lists = [path for path in project_files(project) if path.suffix in (".txt", ".in")]
    included = {other for path in lists for other in directly_included(project, path)}
    inner, outermost = set[Path](), set[Path]()
    for start in sorted(lists, key=included.__contains__):
        pending = [] if start in inner else [start]
        outermost.update(pending)
        for path in pending:
            fresh = set(directly_included(project, path)) - inner
            inner |= fresh
            pending += fresh
    return inner - outermost


def all_jobs(project: Project) -> dict[TextFile, list[Job]]:
    """By their file. It lacks those of a file that git ignores."""
    return project.fact(_all_jobs)


def _all_jobs(project: Project) -> dict[TextFile, list[Job]]:
    found = {}
    paths = [path for path in project_files(project) if path.suffix != ".lock"]
    seen = set(paths)
    for path in paths:
        if path.suffix == ".sh" and path not in project.fact(_installing_scripts):
            continue
        with suppress(SourceError):  # The file is named when it is checked itself.
            if (file := open_text(path)) and (jobs := whole_jobs(file, project)):
                found[jobs[0].workspace.file] = jobs
                # Only its use shows that a file of another name holds requirements.
                fresh = {r.origin for job in jobs for r in job.requirements if r.origin} - seen
                seen |= fresh
                paths += sorted(fresh)
    return found
