"""What one command of pip, uv, Poetry, conda and the like does to a job."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from torchfix.api.project_files import (
    Located,
    Manifest,
    Requirement,
    conda_requirement,
    normalised,
    pip_requirement,
)
from torchfix_codemods.jobs import runners, tox
from torchfix_codemods.jobs.includes import (
    DEFAULT_GROUPS,
    EVERY,
    find,
    requirements_of,
    split_extras,
    supports_python,
)
from torchfix_codemods.jobs.job import Job, Python
from torchfix_codemods.jobs.packaging_files import python_of

_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--index", "-f", "--find-links")
_TAKE_A_VALUE = {
    *_INDEX_OPTIONS,
    *("-r", "--requirement", "--requirements", "-c", "--constraint", "--channel", "--file"),
    *("-p", "--python", "--prefix", "-n", "--name", "-t", "--target", "--root", "--cache-dir"),
    *("--extra", "--extras", "-E", "--group", "-G", "--with", "--without", "--only"),
    *("--only-group", "--no-install-package", "--no-binary", "--only-binary", "--project"),
    *("--trusted-host", "--timeout", "--default-timeout", "--retries", "--proxy", "--platform"),
    *("--config-settings", "--index-strategy", "--python-version", "--categories"),
    *("--directory", "-C", "--upgrade-package", "--no-build-isolation-package"),
    *("--upgrade-strategy", "--progress-bar", "--use-feature", "--use-deprecated", "--src"),
    *("--root-user-action", "--exists-action", "--global-option", "--install-option", "--log"),
}
# Flags, and then an option with or without its value: `-qr a.txt`, `-ra.txt`.
_JOINED = r"-[qvUIy]*([rcif])"
_CONDAS = ("conda", "mamba", "micromamba")
_PYTORCHS = ("pytorch", "pytorch-nightly", "pytorch-test", "pytorch-lts")
_SYSTEM_PACKAGE = "install a newer one; whether this system has a package for it cannot be seen"


class _Arguments:
    def __init__(self, words: Iterable[Located], *take_a_value: str) -> None:
        self.operands: list[Located] = []
        self._options: dict[str, list[Located]] = defaultdict(list)
        remaining = iter(words)
        for word in remaining:
            name, equals, _ = word.text.partition("=")
            if not name.startswith("-"):
                self.operands.append(word)
            elif short := re.match(_JOINED, word.text):
                value = word[short.end() :].without("^=") or next(remaining, Located(""))
                self._options[f"-{short[1]}"].append(value)
            elif equals or not (name in _TAKE_A_VALUE or name in take_a_value):
                self._options[name].append(word[len(name) + 1 :])
            else:
                self._options[name].append(next(remaining, Located("")))

    def get(self, *names: str) -> list[Located]:
        return [value for name in names for value in self._options.get(name, ())]

    def names(self, *options: str) -> list[str]:
        return [name for value in self.get(*options) for name in re.findall(r"[\w.-]+", value.text)]

    def standing_for(self, name: str, *flags: str) -> list[str]:
        return [name] if self.get(*flags) else []


def read(job: Job, words: list[Located], condition: str) -> None:
    folder, _, program = words[0].text.rpartition("/")
    job.prefer(folder)
    texts = [word.text for word in words]
    if re.fullmatch(r"(python|pip)3\.\d+", program) and {"pip", "install", "venv"} & {*texts}:
        _name_python(job, words[0])
    if re.fullmatch(r"py|python[\d.]*|\$.*", program) and "-m" in texts[1:-1]:
        start = texts.index("-m") + 1
        if all(text.startswith("-") for text in texts[1:start]):
            words, program = words[start:], texts[start]
    arguments = _Arguments(words[1:])
    verbs = [operand.text for operand in arguments.operands[:2]]
    is_runner = program in (*_CONDAS, "poetry", "pdm", "pipenv") and verbs[:1] == ["run"]
    if is_runner and verbs[1:] and texts.count("run") == 1:
        read(job, words[words.index(arguments.operands[1]) :], condition)
    elif program in ("tox", "uvx") and "tox" in (program, *verbs):
        options = _Arguments(takewhile(lambda word: word.text != "--", words[1:]), "-e")
        chosen = options.get("-e") or [job.variables.get("TOXENV", Located(""))]
        tox.run(job, list(filter(None, chosen)))
        runners.run(job, "tox", [name.text for name in chosen if name])
    elif program in runners.RUNNERS:
        runners.run(job, program, [operand.text for operand in arguments.operands])
    elif program in ("poetry", "pdm", "uv") and verbs[:1] == ["export"]:
        job.exported = _selected(job, arguments, [] if program == "poetry" else ["dev"])
    elif re.fullmatch(r"pip[\d.]*|\$\{?(?i:pip)\w*\}?", program) and verbs[:1] == ["install"]:
        _pip(job, arguments, arguments.operands[1:], condition)
    elif program == "uv":
        _uv(job, arguments, verbs, condition)
    elif program in ("poetry", "pdm") and verbs[:1] in (["install"], ["sync"]):
        _sync(job, arguments, [DEFAULT_GROUPS if program == "poetry" else "dev"])
    elif program == "pipenv" and verbs[:1] in (["install"], ["sync"]):
        groups = arguments.names("--categories") + arguments.standing_for("dev", "--dev", "-d")
        job.install(included(job, "Pipfile", groups))
        _pip(job, arguments, arguments.operands[1:], condition)
    elif program in _CONDAS:
        _conda(job, arguments, verbs, condition)
    elif program.startswith("python") and verbs[:1] == ["setup.py"]:
        if {"install", "develop"} & {*texts}:
            job.install(included(job, "."))
    elif program in ("apt", "apt-get", "dnf", "yum") and verbs[:1] == ["install"]:
        _system_packages(job, arguments.operands)
    elif program == "pyenv" and verbs[1:] and verbs[0] in ("global", "local", "shell"):
        job.use_python(arguments.operands[1])
    elif program in ("module", "ml"):
        for word in words:
            if re.match(r"(?i)python/\d", word.text):
                job.use_python(word, "load a newer module, if the cluster has one")


def included(job: Job, written: str, chosen: Iterable[str] = ()) -> list[Requirement]:
    name, extras = split_extras(written)
    last, made = name.rpartition("/")[2], Manifest()
    made.add(job.written.get(last, ()))
    names = [job.copied.get(last, name), *(other for other, _, _ in made.includes)]
    project, paths = job.workspace.project, filter(None, (find(job, n) for n in names if n))
    found = (r for path in paths for r in requirements_of(project, path, [*extras, *chosen]))
    return [*made.requirements, *found]


def _name_python(job: Job, program: Located) -> None:
    """`python3.10 -m pip` only names an interpreter that something else has to provide."""
    provided = job.python
    job.use_python(program, _SYSTEM_PACKAGE)
    if provided and job.python and provided.version == job.python.version:
        job.python = provided


def _pip(job: Job, arguments: _Arguments, operands: list[Located], condition: str) -> None:
    job.indexes += arguments.get(*_INDEX_OPTIONS)
    found: list[Requirement] = []
    for operand in operands:
        if requirement := pip_requirement(operand):
            group = condition or job.conditions.get(operand.offsets[-1], "")
            found.append(requirement._replace(group=group))
        elif re.match(r"[./]|[\w-]+/", operand.text) and not arguments.get("--no-deps"):
            found += included(job, operand.text)
    for name in arguments.get("-r", "--requirement", "--requirements"):
        found += included(job, name.text, arguments.names("--extra")) or job.exported
    by_variable = (job.variables.get(f"{tool}_CONSTRAINT") for tool in ("PIP", "UV"))
    for name in [*arguments.get("-c", "--constraint", "--constraints"), *filter(None, by_variable)]:
        found += (r._replace(role="constraint") for r in included(job, name.text))
    if groups := arguments.names("--group"):
        found += (r for r in included(job, ".", groups) if r.group)
    if arguments.get("--no-deps"):
        found = [r for r in found if r.name.startswith("torch")]
    job.install(found)


def _uv(job: Job, arguments: _Arguments, verbs: list[str], condition: str) -> None:
    if verbs[:1] in (["tool"], ["tree"], ["lock"], ["build"]):
        return
    for request in arguments.get("-p", "--python"):
        if re.search(r"\d\.\d", request.text):  # Or else the path of an environment.
            job.use_python(request)
    if verbs in (["pip", "install"], ["pip", "sync"]):
        files = arguments.operands[2:] if verbs[1] == "sync" else []
        _pip(job, arguments, [] if files else arguments.operands[2:], condition)
        job.install([found for name in files for found in included(job, name.text)])
    elif verbs == ["python", "pin"] or (verbs == ["python", "install"] and not job.python):
        for request in arguments.operands[2:3]:
            job.use_python(request)
    elif verbs[:1] == ["add"]:
        _pip(job, arguments, arguments.operands[1:], condition)
    elif verbs[:1] in (["sync"], ["run"]):
        if verbs[0] == "run" and (beside := arguments.get("--with")):
            job.install(list(filter(None, map(pip_requirement, beside))))
        has_synced = verbs[0] == "run" and job.variables.get("UV_NO_SYNC")
        if not (has_synced or arguments.get("--no-project", "--no-sync", "--script")):
            _sync(job, arguments, ["dev"])


def _directory(arguments: _Arguments) -> str:
    return str([*arguments.get("--project", "--directory", "-C"), "."][0])


def _selected(job: Job, arguments: _Arguments, default_groups: list[str]) -> list[Requirement]:
    only = arguments.names("--only", "--only-group") + arguments.standing_for("dev", "--only-dev")
    chosen = arguments.names("--extra", "--extras", "-E", "--group", "-G", "--with")
    chosen += arguments.standing_for(EVERY, "--all-extras", "--all-groups")
    chosen += only or ([] if arguments.get("--no-dev", "--prod") else default_groups)
    left_out = {*map(normalised, arguments.names("--without"))}
    left_out |= {""} if only and "main" not in only else set()
    return [r for r in included(job, _directory(arguments), chosen) if r.group not in left_out]


def _sync(job: Job, arguments: _Arguments, default_groups: list[str]) -> None:
    path, python = find(job, _directory(arguments)), job.python
    if path and python and not supports_python(job.workspace.project, path, python.version):
        job.python = None  # These tools then look for one that the project supports.
    if "torch" not in arguments.names("--no-install-package"):
        job.install(_selected(job, arguments, default_groups))


def _conda(job: Job, arguments: _Arguments, verbs: list[str], condition: str) -> None:
    if not {"create", "install", "update"} & {*verbs}:
        return
    if "create" in verbs:
        job.python = None
    channels = [channel.text for channel in arguments.get("-c", "--channel")]
    found = []
    for requirement in filter(None, map(conda_requirement, arguments.operands[1:])):
        if requirement.name == "python":
            job.python = python_of(requirement)
        else:
            found.append(from_channels(requirement, channels)._replace(group=condition))
    for name in arguments.get("-f", "--file"):
        found += included(job, name.text)
    job.install(found)


def from_channels(found: Requirement, channels: Iterable[str]) -> Requirement:
    """The first channel wins, but `nvidia` is only there for CUDA. PyTorch's all count as one."""
    source = found.source or next((name for name in channels if name != "nvidia"), "")
    if source not in _PYTORCHS:
        return found._replace(source=source)
    name = "torch" if found.name == "pytorch-nightly" else found.name
    return found._replace(name=name, source="pytorch")


def _system_packages(job: Job, packages: list[Located]) -> None:
    for package in packages:
        if version := package.search(r"^python(3\.\d+)$"):
            job.python = Python.written_as(version, _SYSTEM_PACKAGE)
        elif re.fullmatch(r"python3(-pip|-venv|-dev)?", package.text) and not job.python:
            job.python = job.system_python
