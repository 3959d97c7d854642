"""What packaging files, requirements files and conda environments ask for."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from torchfix.analysis.parsing import size_limit
from torchfix.formats.config_files import lookup
from torchfix.formats.documents import (
    as_list,
    items,
    load_ini,
    load_toml,
    load_yaml,
    scalar,
    strings,
    table,
)
from torchfix.formats.located import Located
from torchfix.formats.requirements import (
    Requirement,
    Role,
    conda_requirement,
    normalised,
    pip_requirement,
)
from torchfix.formats.setup_script import setup_strings
from torchfix.formats.sub_projects import PACKAGING_FILES
from torchfix.formats.text_file import TextFile
from torchfix.model.errors import SourceError
from torchfix.model.reads import note

_SCRIPT_BLOCK = r"(?m)^# /// script\n((?:#(?: .*)?\n)+)# ///$"  # PEP 723.
_CONDA_EXPORT = r"(?m)^[\w.-]+=\d[\w.+!]*=[\w.+]+$"  # A line of `conda list --export`.


class Manifest:
    """What one file asks for."""

    def __init__(self) -> None:
        self.name = ""
        self.requirements: list[Requirement] = []
        self.python: Requirement | None = None
        # Files and projects that it pulls in, relative to its own directory.
        self.includes: list[tuple[str, Role, str]] = []
        self.default_groups: set[str] = set()  # Those that Poetry installs unless told not to.
        self.is_locked = False  # It has hashes, or a tool wrote it.
        self.is_dynamic = False  # Code computes its requirements.

    def add(self, lines: Iterable[Located], role: Role = "required", group: str = "") -> None:
        """Text in the format of a pip requirements file."""
        group = normalised(group)
        for line in (line for text in lines for line in _logical_lines(text)):
            self.is_locked |= "--hash" in line.text
            if option := re.match(r"(-r|--requirement|-c|--constraint)[\s=]*(\S+)", line.text):
                path = option[2].strip("\"'").removeprefix("file:")
                self.includes.append((path, "constraint" if "-c" in option[1] else role, group))
            elif project := re.match(r"(?:(?:-e|--editable)[\s=]*)?(\.\S*)(?<!\.whl)$", line.text):
                self.includes.append((project[1], role, group))
            elif found := pip_requirement(line.without(r"\s--?[a-zA-Z].*")):
                self.requirements.append(found._replace(role=role, group=group))

    def append(self, found: Requirement) -> None:
        """Conda and Poetry list the Python among the packages."""
        if found.name == "python":
            self.python = found
        else:
            self.requirements.append(found)

    def set_python(self, specifier: Located) -> None:
        if specifier := specifier.without(r"""#.*|["']""").strip():
            self.python = Requirement("python", specifier, specifier)


def _logical_lines(text: Located) -> Iterable[Located]:
    lines = text.without(r"(?m)(?<!\S)#.*").without(r"\\\n").findall(r".+")
    return (line.strip() for line in lines)


@lru_cache(64)  # The target, the rules and each job that installs it ask for the same files.
def read_manifest(file: TextFile) -> Manifest:
    """Reads a packaging, conda or requirements file, by its name. It raises if that is invalid."""
    manifest = Manifest()
    _reader(file)(manifest, file)
    return manifest


def is_release_record(file: TextFile) -> bool:
    """Whether it lists what a release of the project came with, and so is never to change.

    Such a file is named after that release, and pins the project's own package to it.
    """
    versions = re.findall(r"\d+(?:\.\d+)+(?:(?:a|b|rc|\.post)\d+)?", "/".join(file.path.parts[-3:]))
    pins = (rf"(?m)^[ \t-]*([\w.-]+)(?:\[.*\])? *==? *{re.escape(v)}(?![\w.])" for v in versions)
    pinned = {normalised(name) for pin in pins for name in re.findall(pin, file.text)}
    packaging = (folder / name for folder in file.path.parents for name in PACKAGING_FILES)
    for other in filter(None, map(open_text, packaging)) if pinned else ():
        with suppress(SourceError):
            if name := read_manifest(other).name:
                return name in pinned
    return False


def open_text(path: Path) -> TextFile | None:
    """A file that serves as evidence. One that cannot be read gives none."""
    note("read", path)
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return TextFile(
                path, file.read(min(path.stat().st_size, size_limit(path.suffix.lower()) + 1))
            )
    except (OSError, SourceError):
        return None


def _reader(file: TextFile) -> Callable[[Manifest, TextFile], None]:
    if file.path.name == "Pipfile":
        return _pipfile
    if file.suffix == ".py" and "setup" not in file.path.stem.split("__"):
        return _script
    by_suffix = {".toml": _pyproject, ".py": _setup_py, ".cfg": _setup_cfg}
    return (by_suffix | {".yml": _conda, ".yaml": _conda}).get(file.suffix, _requirements)


def _requirements(manifest: Manifest, file: TextFile) -> None:
    role: Role = "constraint" if "constraints" in file.path.name else "required"
    text = Located.whole(file.text)
    manifest.add([text.without(_CONDA_EXPORT)], role)
    for found in filter(None, map(conda_requirement, text.findall(_CONDA_EXPORT))):
        manifest.is_locked = True
        manifest.append(found._replace(role=role))
    manifest.is_locked |= bool(re.search(r"(?m)^#.*autogenerated by|^ +# via\b", file.text))


def _pyproject(manifest: Manifest, file: TextFile) -> None:
    tables = load_toml(file.text)
    project, tool = table(tables, "project"), table(tables, "tool")
    manifest.name = normalised((scalar(project, "name") or scalar(tool, "poetry", "name")).text)
    manifest.add(strings(project.get("dependencies")))
    manifest.add(strings(lookup(tables, "build-system", "requires")), "build")
    for name, lines in table(project, "optional-dependencies").items():
        manifest.add(strings(lines), "extra", name)
    groups = table(tool, "pdm", "dev-dependencies") | table(tables, "dependency-groups")
    for name in groups:
        manifest.add(_group_members(groups, name), "group", name)
    manifest.add(strings(lookup(tool, "uv", "dev-dependencies")), "group", "dev")
    for key in ("constraint-dependencies", "override-dependencies"):
        manifest.add(strings(lookup(tool, "uv", key)), "constraint")
    files = strings(lookup(tool, "setuptools", "dynamic", "dependencies"))
    manifest.includes += [(name.text, "required", "") for name in files]
    manifest.is_dynamic = "dependencies" in map(str, strings(project.get("dynamic")))
    _uv_sources(manifest, table(tool, "uv", "sources"))
    _poetry(manifest, table(tool, "poetry"))
    manifest.set_python(scalar(project, "requires-python"))


def _script(manifest: Manifest, file: TextFile) -> None:
    if not (block := Located.whole(file.text).search(_SCRIPT_BLOCK)):
        return
    toml = block.without(r"(?m)^# ?")
    try:
        tables = load_toml(toml.text)
    except SourceError as error:
        raise type(error)(f"in its `# /// script` block: {error}") from error
    for text in strings(tables):
        text.offsets = [toml.offsets[offset] for offset in text.offsets]
    manifest.add(strings(tables.get("dependencies")))
    _uv_sources(manifest, table(tables, "tool", "uv", "sources"))
    manifest.set_python(scalar(tables, "requires-python"))


def _uv_sources(manifest: Manifest, sources: dict[str, Any]) -> None:
    """A wheel's address replaces the index, for a dependency that is named elsewhere."""
    named = {found.name: found for found in reversed(manifest.requirements)}
    for name, value in sources.items():
        for entry in as_list(value):
            wheel = pip_requirement(scalar(entry, "url") or scalar(entry, "path"))
            if wheel and wheel.source and (user := named.get(normalised(name))):
                group = normalised((scalar(entry, "extra") or scalar(entry, "group")).text)
                marker = scalar(entry, "marker").text
                manifest.requirements.append(
                    wheel._replace(marker=marker, role=user.role, group=group or user.group)
                )


def _group_members(groups: dict[str, Any], name: str) -> Iterable[Located]:
    names = [name]
    for current in names:
        for entry in items(groups, current):
            if isinstance(entry, Located):
                yield entry
            elif (included := scalar(entry, "include-group").text) not in names:
                names.append(included)


def _poetry(manifest: Manifest, poetry: dict[str, Any]) -> None:
    groups = {"": table(poetry, "dependencies"), "dev": table(poetry, "dev-dependencies")}
    for name, group in table(poetry, "group").items():
        groups[name] = groups.get(name, {}) | table(group, "dependencies")
    manifest.default_groups = {
        normalised(name) for name in groups if not lookup(poetry, "group", name, "optional")
    }
    extras: dict[str, list[str]] = {}
    for extra, names in table(poetry, "extras").items():
        for member in strings(names):
            extras.setdefault(normalised(member.text), []).append(extra)
    for group, dependencies in groups.items():
        for found in _table_of_packages(dependencies, group):
            holders = extras.get(found.name) if found.role == "extra" else None
            for holder in holders or [group]:
                manifest.append(found._replace(group=normalised(holder)))


def _table_of_packages(packages: dict[str, Any], group: str) -> Iterator[Requirement]:
    """As Poetry and Pipenv write one."""
    for name, entries in packages.items():
        for found in filter(None, (_poetry_dependency(name, each) for each in as_list(entries))):
            yield found._replace(role="group", group=normalised(group)) if group else found


def _poetry_dependency(name: str, entry: Any) -> Requirement | None:
    version = scalar(entry) or scalar(entry, "version")
    source = scalar(entry, "url") or scalar(entry, "git") or scalar(entry, "path")
    source = source or scalar(entry, "file")
    if not (written := version or source):
        return None
    python = re.findall(r"(<=?|>=?)\s*([\d.]+)", scalar(entry, "python").text)
    markers = [f"python_version {operator} '{bound}'" for operator, bound in python]
    if marker := scalar(entry, "markers"):
        markers.append(f"({marker})")
    return Requirement(
        normalised(name),
        written,
        version,
        "poetry",
        extras=tuple(map(str, strings(lookup(entry, "extras")))),
        marker=" and ".join(markers),
        source=source.text,
        role="extra" if lookup(entry, "optional") is True else "required",
    )


def _pipfile(manifest: Manifest, file: TextFile) -> None:
    tables = load_toml(file.text)
    for category in tables:
        if category not in ("source", "requires", "scripts", "pipenv"):
            group = "" if category == "packages" else category.removesuffix("-packages")
            manifest.requirements += _table_of_packages(table(tables, category), group)
    requires = table(tables, "requires")
    for key in ("python_version", "python_full_version"):
        if version := scalar(requires, key):  # As for conda, it is one version and no range.
            manifest.python = Requirement("python", version, version, "conda", source=key)


def _setup_cfg(manifest: Manifest, file: TextFile) -> None:
    sections = load_ini(file.text)
    manifest.name = normalised(scalar(sections, "metadata", "name").text)
    required = scalar(sections, "options", "install_requires")
    if required.text.startswith("file:"):
        names = re.findall(r"[^\s,]+", required.text.removeprefix("file:"))
        manifest.includes += [(name, "required", "") for name in names]
    manifest.add([required])
    for name, lines in table(sections, "options.extras_require").items():
        manifest.add([lines], "extra", name)
    manifest.set_python(scalar(sections, "options", "python_requires"))


def _setup_py(manifest: Manifest, file: TextFile) -> None:
    for value, names in setup_strings(file):
        where = " ".join(names).lower()
        role: Role = "extra" if "extra" in where else "required"
        group = names[-1] if role == "extra" else ""
        if value is None:
            manifest.is_dynamic |= names[-1] in ("install_requires", "**")
        elif where == "name":
            manifest.name = normalised(value.text)
        elif "python_requires" in where or "requires_python" in where:
            manifest.set_python(value)
        elif "require" in value.text and re.fullmatch(r"[\w./-]*\.(txt|in)", value.text):
            manifest.includes.append((value.text, role, group))
        elif names == ("import",):
            manifest.add([value], "build")
        elif re.search(r"require|dep|extra", where) or re.search(r"[<>=~]=? *\d", value.text):
            manifest.add([value], role, group)


def _conda(manifest: Manifest, file: TextFile) -> None:
    if not re.search(r"(?m)^dependencies *:", file.text):
        return  # Other tools use the same file names.
    document = load_yaml(file.text)
    channel = next(strings(lookup(document, "channels")), Located("")).text
    for entry in items(document, "dependencies"):
        manifest.add(strings(lookup(entry, "pip")))
        if found := conda_requirement(scalar(entry)):
            manifest.append(found._replace(source=found.source or channel))
    # `conda env export` writes every package with its build.
    manifest.is_locked |= len(re.findall(r"(?m)^ *- [\w.-]+=[\w.]+=\w+$", file.text)) > 5
