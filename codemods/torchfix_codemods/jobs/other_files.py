"""The installs and images in a Makefile, a notebook, or YAML that has no reader of its own."""

import re
from collections.abc import Iterator
from typing import Any

from torchfix.api import SourceError, Span, TextFile
from torchfix.api.project_files import Located, Manifest, items, load_yaml, scalar
from torchfix_codemods.jobs import runners, scripts
from torchfix_codemods.jobs.job import Job, Workspace

_LISTS_PACKAGES = r"(?i)packages|requirements|^pip$"
_NAMES_A_PYTHON = r"(?i)(?:python|versionSpec)[\w.-]*[\"']?:\s[\s\[\"'-]*(3\.(?:[6-9]|10))(?!\d)"
_MAGIC_INSTALL = r'(?:"|\\n) *[!%] *((?:\\"|[^"\\\n]){0,40} install (?:\\"|[^"\\\n])*)'
_MAKE_LINE = r"(?m)^(?:\t[@+-]*(?P<recipe>.*)|(?P<name>\w+) *[:?]*= *(?P<value>[^#\n]*)|[^\s#].*:)"


def makefile(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    """Each target is a job."""
    text = Located.whole(file.text).without(r"\\\n")
    braced = re.sub(r"\$\((\w+)\)", r"${\1}", text.text)
    text, variables = Located(braced, text.offsets), dict[str, Located]()
    job = None
    for line in re.finditer(_MAKE_LINE, text.text):
        if not job or not (line["recipe"] is not None or line["name"]):
            job = Job(workspace)
            job.variables = variables
            yield job
        if line["name"]:
            variables[line["name"]] = job.expand(text.group(line, "value").strip())
        elif line["recipe"]:
            job.directory = ""  # Each line has a shell of its own.
            scripts.run(job, text.group(line, "recipe"))


def notebook(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    """The `!pip install` lines, as they stand in the JSON."""
    job = Job(workspace, Span(0, 0))
    for line in Located.whole(file.text).findall(_MAGIC_INSTALL):
        scripts.run(job, line.without(r'\\(?=")'))
    yield job


def runner_file(file: TextFile, workspace: Workspace) -> list[Job]:
    """Read the Docs may also have commands."""
    commands = yaml_file(file, workspace) if file.suffix in (".yml", ".yaml") else []
    return [*runners.jobs(file, workspace), *commands]


def yaml_file(file: TextFile, workspace: Workspace) -> list[Job]:
    """As in Compose, Kubernetes and most CI, a mapping with an image is a job. So is a list."""
    try:
        pending: list[tuple[Any, Job | None]] = [(load_yaml(file.text), None)]
    except SourceError:
        return []  # Nothing says that it has to be plain YAML.
    named = Located.whole(file.text).search(_NAMES_A_PYTHON)
    jobs, seen = list[Job](), set()

    def new_job(image: Located) -> Job:
        jobs.append(job := Job(workspace))
        job.use_image(image)
        if named and not image:
            job.use_python(named, "change it by hand, since this file's format is not known")
        return job

    while pending:
        value, job = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        image = _image(value)
        if image or not (job or isinstance(value, dict)):
            job = new_job(image)
        if isinstance(value, dict):
            for key in (key for key in value if re.search(_LISTS_PACKAGES, key)):
                listed = Manifest()
                listed.add(entry for entry in items(value, key) if isinstance(entry, Located))
                if listed.requirements:
                    (job or new_job(image)).install(listed.requirements)
            children = [v for key, v in value.items() if key not in ("name", "description")]
            pending += ((child, job) for child in reversed(children))
        elif isinstance(value, list):
            pending += ((child, job) for child in reversed(value))
        elif job and isinstance(value, Located):
            scripts.run(job, value)
    return jobs


def _image(value: Any) -> Located:
    primary = next(iter(items(value, "docker")), None)  # CircleCI runs the steps in the first.
    return scalar(value, "image") or scalar(value, "image", "name") or scalar(primary, "image")
