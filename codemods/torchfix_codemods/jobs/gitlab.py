"""GitLab CI's jobs, with the defaults, `extends` and references of the project's own files."""

import re
from collections.abc import Iterator
from typing import Any

from torchfix.api import TextFile
from torchfix.api.project_files import (
    Located,
    Reference,
    as_list,
    items,
    load_yaml,
    scalar,
    strings,
    table,
)
from torchfix_codemods.jobs import scripts
from torchfix_codemods.jobs.includes import document_of, parsed
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.matrices import extent, gitlab_legs

_MAX_NESTING = 11  # GitLab's own limit for `extends`, and one more than for scripts.
_GLOBAL = ("image", "before_script")
_NO_JOBS = (*_GLOBAL, "default", "variables", "include")


def jobs(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    if not re.search(r"(?:script|include)[ \t]*:", file.text):
        return
    here = table(load_yaml(file.text))
    document = _with_included(workspace, here, 0)
    defaults = {key: document.get(key) for key in _GLOBAL} | table(document, "default")
    for name, own in document.items():
        if name.startswith(".") or name in _NO_JOBS or not isinstance(own, dict):
            continue
        definition = _extended(workspace, document, own, 0)
        inherited = _inherited(defaults, definition, "default")
        if any(parent.text not in document for parent in strings(definition.get("extends"))):
            inherited = {}  # A template from an included file may replace them.
        variables = _inherited(table(document, "variables"), definition, "variables")
        variables |= table(definition, "variables")
        definition = inherited | definition
        legs, span = gitlab_legs(items(definition, "parallel", "matrix")), extent(here.get(name))
        for leg in legs:
            job = Job(workspace, span, is_leg=len(legs) > 1)
            _job(job, document, definition, variables | leg)
            # A job of another file is read there too, but without this one's image.
            if name in here or (job.python and job.python.place.is_here):
                yield job


def _with_included(workspace: Workspace, document: dict[str, Any], depth: int) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for entry in as_list(document.get("include")) if depth < _MAX_NESTING else ():
        name = (scalar(entry) or scalar(entry, "local")).text.lstrip("/")
        if re.search(r"\.ya?ml$", name) and ".." not in name:
            other = table(parsed(workspace.project, workspace.project.root / name, document_of))
            merged = _merged(workspace, merged, _with_included(workspace, other, depth + 1))
    return _merged(workspace, merged, document) if merged else document


def _inherited(offered: dict[str, Any], definition: Any, kind: str) -> dict[str, Any]:
    """`inherit: default` and `inherit: variables` are true, false, or a list of what to take."""
    given = table(definition, "inherit").get(kind, Located("true"))
    names = {name.text for name in strings(given)}
    return {key: value for key, value in offered.items() if names & {key, "true"}}


def _job(job: Job, document: Any, definition: dict[str, Any], variables: dict[str, Any]) -> None:
    job.workspace.spend(20 * len(variables))
    job.variables = {name: scalar(v) or scalar(v, "value") for name, v in variables.items()}
    job.variables = {name: job.expand(value) for name, value in job.variables.items()}
    image = job.expand(scalar(definition, "image") or scalar(definition, "image", "name"))
    job.use_image(image)
    job.runners = [image]
    for key in ("before_script", "script"):
        for line in _lines(job.workspace, document, definition.get(key), 0):
            scripts.run(job, line)


def _extended(workspace: Workspace, document: Any, own: Any, depth: int) -> dict[str, Any]:
    """Later templates win over earlier ones, and the job's own keys over all."""
    merged: dict[str, Any] = {}
    for name in strings(own.get("extends")) if depth < _MAX_NESTING else ():
        parent = _extended(workspace, document, table(document, name.text), depth + 1)
        merged = _merged(workspace, merged, parent)
    return _merged(workspace, merged, own)


def _merged(workspace: Workspace, base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged at every depth. A list or a `null` replaces what was there."""
    workspace.spend(100 + 20 * (len(base) + len(over)))
    both = (key for key in over if table(base, key) and isinstance(over[key], dict))
    return base | over | {key: _merged(workspace, base[key], over[key]) for key in both}


def _lines(workspace: Workspace, document: Any, script: Any, depth: int) -> Iterator[Located]:
    workspace.spend(100)
    if isinstance(script, Located):
        yield script
    elif isinstance(script, list) and depth < _MAX_NESTING:
        if isinstance(script, Reference) and script:
            *parents, key = map(str, script)
            script = [table(document, *parents).get(key)]
        for item in script:
            yield from _lines(workspace, document, item, depth + 1)
