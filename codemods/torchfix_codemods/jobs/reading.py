"""From a project file to its jobs, and the edit that every version bump makes."""

import re
from collections.abc import Callable, Iterable

from torchfix.api import Fix, NoFix, Project, Release, ReplaceText, SourceError, Span, TextFile
from torchfix.api.project_files import Located, is_release_record
from torchfix_codemods.jobs import (
    dockerfiles,
    github,
    gitlab,
    other_files,
    packaging_files,
    runners,
    scripts,
    tox,
)
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.kinds import FILES, KINDS, LOCKS, NAMES_TORCH

# Every command that installs has one of these words, in lower case.
INSTALLING = ("install", "sync", "develop", "conda", "mamba", "micromamba", "tox", "uv", "uvx")
_COMMENT = r"#(?<!\S#)(?!SBATCH |PBS |BSUB ).*"  # A scheduler reads those.
_AROUND_METADATA = r"(?s)\A.*?# /// script\n|\n# ///(?:\n.*)?\Z"
_KIND = re.compile("/(?:{})$".format("|".join(f"({end})" for end in KINDS.values())))
_BY_SUFFIX = {".py": "script", ".ipynb": "notebook"}
_CONDA_PACKAGE = r"""[-\[,:] *["']?(?:python|pytorch|torch\w*|pip)\b"""
_INSTALLERS = ("pip", "pip3", "conda", "poetry", "uv")
_LABEL = r"(?m)^[ \t-]*(?:name|description):.*"


_READERS: dict[str, Callable[[TextFile, Workspace], Iterable[Job]]] = {
    "github": github.jobs,
    "gitlab": gitlab.jobs,
    "package": packaging_files.manifest,
    "requirements": packaging_files.manifest,
    "script": packaging_files.manifest,
    "conda": packaging_files.manifest,
    "python-version": packaging_files.python_version,
    "tox": tox.environments,
    "runner": other_files.runner_file,
    "shell": scripts.shell_file,
    "docker": dockerfiles.stages,
    "notebook": other_files.notebook,
    "make": other_files.makefile,
    "yaml": other_files.yaml_file,
}


def kind_of(file: TextFile) -> str:
    """A key of `KINDS`, or `conda`, `script`, `notebook`, `record` or, with no reader, `other`."""
    return file.fact(_kind)


def _kind(file: TextFile) -> str:
    if match := _KIND.search(file.path.as_posix()):
        kind = list(KINDS)[(match.lastindex or 0) - 1]
    elif re.search(f"{FILES}|{LOCKS}", file.path.as_posix()):
        return "other"
    else:  # The engine hands these over for their content, or because a `-r` names them.
        kind = _BY_SUFFIX.get(file.suffix, "requirements")
    if kind == "yaml" and "dependencies" in file.text:
        if re.search(r"(?m)^dependencies *:", file.text) and re.search(_CONDA_PACKAGE, file.text):
            kind = "conda"
    return "record" if kind in ("requirements", "conda") and is_release_record(file) else kind


def is_ci(file: TextFile) -> bool:
    """Its jobs test the code, and are not where that is deployed."""
    return kind_of(file) in ("github", "gitlab", "tox", "runner")


def tests_the_floor(file: TextFile, project: Project, version: Release) -> bool:
    """Whether it is a CI file, and that is the oldest of the releases that the project supports."""
    declared = project.torch_declaration(file.path.parent) if is_ci(file) else None
    return declared is not None and ">" in declared.text and declared.oldest[:2] == version[:2]


def jobs_in(file: TextFile, project: Project) -> list[Job]:
    return project.fact(_jobs, file) if file.fact(_may_have_jobs) else []


def parsed_jobs(file: TextFile, project: Project) -> list[Job]:
    try:
        return jobs_in(file, project) if file.is_parsed else []
    except SourceError:
        return []  # The parser's rules name the file.


def _jobs(project: Project, file: TextFile) -> list[Job]:
    return list(_READERS[kind_of(file)](file, Workspace(project, file)))


def _may_have_jobs(file: TextFile) -> bool:
    """By its words. Most scripts only train, and most YAML is data."""
    kind = kind_of(file)
    if kind not in ("shell", "make", "yaml", "github", "gitlab"):
        return kind in _READERS
    text = file.text.lower() if kind == "yaml" else file.fact(code_of).lower()
    if kind == "yaml":
        installs = has_word(text, "install", "sync") and has_word(text, *_INSTALLERS)
        lists = has_word(text, "image", "pip") or "packages" in text or "requirements" in text
        return installs or (lists and bool(re.search(NAMES_TORCH, text)))
    if kind in ("github", "gitlab") and ("torch" in text or "./" in text):  # A local action.
        return True
    if kind in ("github", "gitlab") and has_word(text, "include", *runners.RUNNERS):
        return True
    return has_word(text, *INSTALLING) or ".sh" in text


def has_word(text: str, *words: str) -> bool:
    return any(word in text and re.search(rf"(?<!\w){word}\b", text) for word in words)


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


def bump(
    file: TextFile, changes: Iterable[tuple[Located, str]], note: str | None = None
) -> Fix | NoFix:
    """Versions are the user's policy, so the fix is unsafe."""
    edits = []
    for old, new in changes:
        if not old.is_verbatim(file.text):
            return NoFix(f"`{old}` is put together from several places; make it `{new}`")
        edits.append(ReplaceText(old.span, new))
    return Fix(edits, safe=False, note=note)
