"""From a project file to its jobs, and the edit that every version bump makes."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from torchfix.api import Fix, NoFix, Project, ReplaceText, SourceError, Span, TextFile
from torchfix.api.project_files import Located
from torchfix_codemods.jobs import (
    dockerfiles,
    github,
    gitlab,
    other_files,
    packaging_files,
    scripts,
    tox,
)
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.kinds import FILES, KINDS, LOCKS

_COMMENT = r"#(?<!\S#)(?!SBATCH |PBS |BSUB ).*"  # A scheduler reads those.
_AROUND_METADATA = r"(?s)\A.*?# /// script\n|\n# ///(?:\n.*)?\Z"
_KIND = re.compile("/(?:{})$".format("|".join(f"({end})" for end in KINDS.values())))
_BY_SUFFIX = {".py": "script", ".ipynb": "notebook"}
_CONDA_PACKAGE = r"""[-\[,:] *["']?(?:python|pytorch|torch\w*|pip)\b"""
_LABEL = r"(?m)^[ \t-]*(?:name|description):.*"


def _shell(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    job = Job(workspace, Span(0, len(file.text)))
    scripts.run(job, Located.whole(file.text))
    yield job


_READERS: dict[str, Callable[[TextFile, Workspace], Iterable[Job]]] = {
    "github": github.jobs,
    "gitlab": gitlab.jobs,
    "package": packaging_files.manifest,
    "requirements": packaging_files.manifest,
    "script": packaging_files.script,
    "conda": packaging_files.manifest,
    "python-version": packaging_files.python_version,
    "tox": tox.environments,
    "shell": _shell,
    "docker": dockerfiles.stages,
    "notebook": other_files.notebook,
    "make": other_files.makefile,
    "yaml": other_files.yaml_file,
}


def kind_of(file: TextFile) -> str | None:
    return file.fact(_kind)


def _kind(file: TextFile) -> str | None:
    match = _KIND.search(file.path.as_posix())
    kind = match and list(KINDS)[(match.lastindex or 0) - 1]
    if not kind and not re.search(f"{FILES}|{LOCKS}", file.path.as_posix()):
        # The engine hands these over for their content, or because a `-r` names them.
        return _BY_SUFFIX.get(file.suffix, "requirements")
    if kind == "yaml" and "dependencies" in file.text:
        is_conda = re.search(r"(?m)^dependencies *:", file.text)
        return "conda" if is_conda and re.search(_CONDA_PACKAGE, file.text) else kind
    return kind


def is_ci(file: TextFile) -> bool:
    """Its jobs test the code, and are not where that is deployed."""
    return kind_of(file) in ("github", "gitlab", "tox")


def jobs_in(file: TextFile, project: Project) -> list[Job]:
    return file.fact(_jobs, project)


def parsed_jobs(file: TextFile, project: Project) -> list[Job]:
    try:
        return jobs_in(file, project) if file.is_parsed else []
    except SourceError:
        return []  # The parser's rules name the file.


def _jobs(file: TextFile, project: Project) -> list[Job]:
    """A file is opened again as evidence for another, and is then not read twice."""
    known, key = project.fact(_first_opened), (file.path, file.text)
    jobs = known.get(key, file).fact(_read, project)  # As a fact, it tells the cache what it read.
    if any(kind_of(file) != "shell" or job.installs for job in jobs):  # Other scripts are many.
        known.setdefault(key, file)
    return jobs


def _read(file: TextFile, project: Project) -> list[Job]:
    kind = kind_of(file)
    return list(_READERS[kind](file, Workspace(project, file.path))) if kind else []


def _first_opened(_: Project) -> dict[tuple[Path, str], TextFile]:
    return {}


def code_of(file: TextFile) -> str:
    """The text with its comments blanked out. Of a script, only its metadata is left."""
    ignored = _AROUND_METADATA if kind_of(file) == "script" else _COMMENT
    return re.sub(ignored, lambda comment: " " * len(comment[0]), file.text)


def lines_with(file: TextFile, pattern: str, extent: Span, besides: Iterable[Span]) -> list[int]:
    """Where else a value is written, other than in comments and in the names of steps."""
    return file.fact(_lines_with, pattern, extent, frozenset(besides))


def _lines_with(file: TextFile, pattern: str, extent: Span, besides: frozenset[Span]) -> list[int]:
    starts = {offset for span in besides for offset in range(*span)}
    matches = re.compile(pattern).finditer(file.fact(_without_labels), *extent)
    return sorted({file.position(m.start())[0] for m in matches if m.start() not in starts})


def _without_labels(file: TextFile) -> str:
    return re.sub(_LABEL, lambda label: " " * len(label[0]), file.fact(code_of))


def bump(file: TextFile, changes: Iterable[tuple[Located, str]], note: str) -> Fix | NoFix:
    """Versions are the user's policy, so the fix is unsafe."""
    edits = []
    for old, new in changes:
        if not old.is_verbatim(file.text):
            return NoFix(f"`{old}` is put together from several places; make it `{new}`")
        edits.append(ReplaceText(old.span, new))
    return Fix(edits, safe=False, note=note)
