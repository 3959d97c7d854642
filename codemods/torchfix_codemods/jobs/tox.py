"""The environments of a `tox.ini`: as jobs of their own, and when another job runs tox."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice, product

from torchfix.api import TextFile
from torchfix.api.project_files import Located, Manifest, load_ini, scalar
from torchfix_codemods.jobs.includes import find, from_elsewhere, parsed, requirements_of
from torchfix_codemods.jobs.job import Job, Python, Workspace

_NAME = r"(?:\{[^{}]*\}|[^,\s{}])+"
_CONDITIONAL = r"\s*((?:\{[^{}:]*\}|[\w!.*-]|, *)+):(?:\s+|$)"
_SUBSTITUTION = r"\{\[([^\]]+)\]([\w-]+)\}|\{env:\w+:([^{}]*)\}"
_MAX_NAMES = 256
_NEWEST_MINOR = 15  # Where tox ends an open range.


class _Settings:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.sections = {
            name: {key: value.without(r"(?<!\S)#.*").strip() for key, value in keys.items()}
            for name, keys in load_ini(file.text).items()
        }
        core = self.sections.get("tox", {})
        self.listed = _expanded(scalar(core, "envlist") or scalar(core, "env_list"))
        self.own_keys = {
            name.text: keys
            for section, keys in self.sections.items()
            if section.startswith("testenv:")
            for name in _expanded(Located(section.removeprefix("testenv:")))
        }
        self._has_no_package = any(_is_true(scalar(core, k)) for k in ("skipsdist", "no_package"))

    def value(self, name: str, *keys: str) -> Located:
        """Of the first key that an environment has, with only the lines that hold for it."""
        values = (Located.join((text for text, _ in self._lines(name, key)), "\n") for key in keys)
        return next(filter(None, map(Located.strip, values)), Located(""))

    def base_python(self, name: str) -> Located:
        return self.value(name, "basepython", "base_python")

    def _names(self, name: str, key: str) -> list[str]:
        return re.findall(r"[\w.-]+", self.value(name, key).text)

    def _given(self, name: str, key: str) -> Located:
        return scalar(self.sections.get("testenv", {}) | self.own_keys.get(name, {}), key)

    def _lines(self, name: str, key: str) -> Iterator[tuple[Located, str]]:
        """Each without its condition, and then that condition."""
        for line in self._substituted(self._given(name, key)).findall(r".+"):
            if not (condition := re.match(_CONDITIONAL, line.text)):
                yield line, ""
            elif _holds(condition[1], name):
                yield line[condition.end() :], condition[1]

    def _substituted(self, value: Located) -> Located:
        def replace(match: re.Match[str]) -> Located:
            return scalar(self.sections, match[1], match[2]) if match[1] else value.group(match, 3)

        return value.sub(_SUBSTITUTION, replace).without(r"\{(toxinidir|tox_root)\}(/|\{/\})")

    def named_by_factors(self) -> list[str]:
        """`tox -e gpu` runs if some line has that condition, though no list names it."""
        lines = self._substituted(scalar(self.sections, "testenv", "deps")).text.split("\n")
        conditions = (found[1] for line in lines if (found := re.match(_CONDITIONAL, line)))
        known = [name.text for name in self.listed] + list(self.own_keys)
        unmet = (text for text in conditions if not any(_holds(text, name) for name in known))
        return [name.text for text in unmet for name in _expanded(Located(text))][:_MAX_NAMES]

    def install(self, job: Job, name: str) -> None:
        project, directory = job.workspace.project, self._file.path.parent
        job.workspace.spend(len(self._given(name, "deps").text))
        for line, group in self._lines(name, "deps"):
            job.workspace.spend(len(line.text))
            wanted = Manifest()
            wanted.add([line], group=group)
            if job.workspace.path == self._file.path:
                job.install(wanted.requirements)
            else:
                job.install([from_elsewhere(found, self._file) for found in wanted.requirements])
            for path, role, _ in wanted.includes:
                found = requirements_of(project, directory / path)
                job.install([r._replace(role=role) if role == "constraint" else r for r in found])
        if groups := self._names(name, "dependency_groups"):
            job.install([r for r in requirements_of(project, directory, groups) if r.group])
        is_skipped = _is_true(self.value(name, "skip_install")) or self._has_no_package
        if not is_skipped and self.value(name, "package").text != "skip":
            job.install(requirements_of(project, directory, self._names(name, "extras")))


def environments(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    settings = _Settings(file)
    unlisted = dict.fromkeys([*settings.own_keys, *settings.named_by_factors()], Located(""))
    for name, place in (unlisted | {name.text: name for name in settings.listed}).items():
        job = Job(workspace, is_leg=len(settings.listed) > 1)
        job.use_python(settings.base_python(name))
        if version := _version(place) or _version(Located(name)):
            job.python = Python.written_as(version)
        settings.install(job, name)
        yield job


def run(job: Job, chosen: list[Located]) -> None:
    """An environment gets the job's Python, unless its name or settings pick one."""
    path = find(job, "tox.ini")
    if not (settings := path and parsed(job.workspace.project, path, _Settings)):
        return
    own = job.python
    for name in [name for text in chosen for name in _expanded(text)] or settings.listed:
        if re.search(r"\d\.?\d", settings.base_python(name.text).text):
            continue
        if own and _version(name) and not chosen:  # A plugin picks those for the job's Python.
            job.python = own._replace(obstacle="change it together with the list in `tox.ini`")
        elif own and _version(name) and f"3{own.version[1]}" not in name.text.replace(".", ""):
            continue
        settings.install(job, name.text)
        job.python = own


def _expanded(names: Located) -> list[Located]:
    """`py3{9-11}-{a,b}, lint` stands for seven names."""
    found: list[Located] = []
    for name in names.findall(_NAME):
        parts = [_choices(part) for part in name.findall(r"\{[^{}]*\}|[^{}]+")]
        found += map(Located.join, islice(product(*parts), _MAX_NAMES - len(found)))
    return found


def _choices(part: Located) -> list[Located]:
    if not part.text.startswith("{"):
        return [part]
    choices = []
    listed = Located.join([part[1:-1], Located(",")]).findall(r"(?:^|(?<=,))([^,]*),")
    for choice in map(Located.strip, listed):
        if numbers := re.fullmatch(r"(\d{1,3}) *- *(\d{0,3})", choice.text):
            first = int(numbers[1])
            last = int(numbers[2] or first // 100 * 100 + _NEWEST_MINOR)
            # Placed at the range, so they are reported. None is written there, so none is edited.
            places = [choice.offsets[0]] * 3
            texts = map(str, range(min(first, last), max(first, last) + 1))
            choices += [Located(text, places[: len(text)]) for text in texts]
        else:
            choices.append(choice)
    return choices


def _holds(condition: str, name: str) -> bool:
    """A comma means "or", a hyphen "and", and `!` "not"."""
    factors = [*name.split("-"), "linux"]
    return any(
        all(
            any(fnmatchcase(factor, term.lstrip("!")) for factor in factors) != term.startswith("!")
            for term in option
        )
        for option in _options(condition)
    )


@lru_cache(1024)
def _options(condition: str) -> list[list[str]]:
    return [option.text.split("-") for option in _expanded(Located(condition))]


def _version(name: Located) -> Located | None:
    return name.search(r"(?:(?:^|-)py(?:thon)?(?=3)|(?:^|-)(?=3\.))(3\.?\d{1,2})(?!\d)")


def _is_true(value: Located) -> bool:
    return value.text.lower() in ("true", "1", "yes", "on")
