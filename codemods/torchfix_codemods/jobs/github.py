"""GitHub workflows and composite actions as jobs, one for each leg of a matrix."""

import re
from collections.abc import Iterator
from typing import Any

from torchfix.api import Span, TextFile
from torchfix.api.project_files import Located, items, load_yaml, scalar, strings, table
from torchfix_codemods.jobs import scripts
from torchfix_codemods.jobs.expressions import Contexts, is_false, render
from torchfix_codemods.jobs.includes import document_of, parsed
from torchfix_codemods.jobs.installers import included
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.matrices import extent, github_legs

_MAX_NESTING = 4


def jobs(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    if not re.search(r"""(?m)^["']?(jobs|runs)["']?[ \t]*:""", file.text):
        return
    document = load_yaml(file.text)
    if steps := items(document, "runs", "steps"):
        job = Job(workspace, extent(steps))
        _steps(job, steps, {"inputs": _defaults(document)}, 0)
        yield job
    yield from _workflow(workspace, document, {}, None, 0)


def _defaults(holder: Any) -> dict[str, Any]:
    inputs = table(holder, "inputs")
    return {name: scalar(entry, "default") or None for name, entry in inputs.items()}


def _workflow(
    workspace: Workspace, document: Any, given: dict[str, Any], caller: Span | None, depth: int
) -> Iterator[Job]:
    events = table(document, "on")
    inputs = _defaults(events.get("workflow_dispatch")) | _defaults(events.get("workflow_call"))
    for definition in map(table, table(document, "jobs").values()):
        matrix = table(definition, "strategy", "matrix")
        legs, span = github_legs(matrix), caller or extent(definition)
        for leg in legs:
            job = Job(workspace, span, is_leg=len(legs) > 1)
            contexts: Contexts = {"inputs": inputs | given}
            if matrix and not scalar(matrix, "include"):  # As a string, it is computed.
                contexts["matrix"] = leg
            _set_variables(job, table(document, "env") | table(definition, "env"), contexts)
            if called := _local(job, scalar(definition, "uses"), depth):
                arguments = _rendered(table(definition, "with"), contexts)
                for inner in _workflow(workspace, called, arguments, span, depth + 1):
                    inner.is_leg |= job.is_leg
                    yield inner
            else:
                _job(job, document, definition, contexts, depth)
                yield job


def _job(job: Job, document: Any, definition: Any, contexts: Contexts, depth: int) -> None:
    job.runners = [render(label, contexts) for label in strings(definition.get("runs-on"))]
    for runner in job.runners:
        if re.fullmatch(r"ubuntu-\d\d\.04(-arm)?", runner.text):
            job.use_system(runner)
            job.python = job.system_python
        if system := re.match(r"(?i)ubuntu|macos|windows", runner.text):
            contexts["runner"] = {"os": Located(system[0].replace("ubuntu", "Linux"))}
    if image := scalar(definition, "container") or scalar(definition, "container", "image"):
        job.use_image(render(image, contexts))
        job.variables = _rendered(table(definition, "container", "env"), contexts) | job.variables
    directory = ("defaults", "run", "working-directory")
    contexts["directory"] = scalar(definition, *directory) or scalar(document, *directory)
    _steps(job, items(definition, "steps"), contexts, depth)


def _rendered(values: dict[str, Any], contexts: Contexts) -> dict[str, Located]:
    return {name: render(value, contexts) for name, value in values.items()}


def _set_variables(job: Job, values: dict[str, Any], contexts: Contexts) -> None:
    job.workspace.spend(20 * len(values) + len(job.variables))
    contexts["env"] = job.variables
    job.variables.update(_rendered(values, contexts))


def _steps(job: Job, steps: list[Any], contexts: Contexts, depth: int) -> None:
    """A step's `env`, and what its shell sets, end with the step."""
    shared = job.variables
    for step in map(table, steps):
        job.variables = shared | job.for_later_steps
        _set_variables(job, table(step, "env"), contexts)
        if is_false(step.get("if"), contexts):
            continue
        directory = render(step.get("working-directory") or contexts.get("directory"), contexts)
        job.directory = f"{directory}/" if directory else ""
        if uses := scalar(step, "uses"):
            _action(job, uses, _rendered(table(step, "with"), contexts), contexts, depth)
        elif not scalar(step, "shell").text.startswith("python"):
            test = scalar(step, "if").text  # A cache only spares repeating the same install.
            scripts.run(job, render(step.get("run"), contexts), "" if "cache-hit" in test else test)


def _action(
    job: Job, uses: Located, arguments: dict[str, Located], contexts: Contexts, depth: int
) -> None:
    version = arguments.get("python-version") or arguments.get("python_version")
    if action := _local(job, uses, depth):
        count = len(job.installs)
        inner = contexts | {"inputs": _defaults(action) | arguments, "directory": None}
        _steps(job, items(action, "runs", "steps"), inner, depth + 1)
        python = job.python
        if python and not python.place.is_here and not job.installs[count:]:
            obstacle = "the action sets the version; change it there, or pass a newer one"
            job.python = python._replace(place=uses, obstacle=obstacle)
    elif version:
        job.use_python(list(version.findall(r"\S+"))[-1] if version.strip() else version)
    elif re.search(r"setup-(python|\w*(conda|mamba))", uses.text):
        job.python = None
    elif "setup-uv" in uses.text and job.python == job.system_python:
        job.python = None  # uv fetches whichever Python the project asks for.
    if name := arguments.get("environment-file"):
        job.install(included(job, name.text))


def _local(job: Job, uses: Located, depth: int) -> Any:
    """The action or workflow of this repository that a `uses` names."""
    if not uses.text.startswith("./") or ".." in uses.text or depth >= _MAX_NESTING:
        return None
    workspace = job.workspace
    root = next((p.parent for p in workspace.path.parents if p.name == ".github"), None)
    path = (root or workspace.project.root) / uses.text
    paths = (path, path / "action.yml", path / "action.yaml")
    return next(filter(None, (parsed(workspace.project, p, document_of) for p in paths)), None)
