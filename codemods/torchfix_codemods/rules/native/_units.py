"""The files of a project that are compiled together with one."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Project, TextFile, is_file
from torchfix.api.project_files import NATIVE_FILES, open_text, reached
from torchfix_codemods.releases.headers import named_in
from torchfix_codemods.rules.native._builds import BUILD_FILES
from torchfix_codemods.rules.native._syntax import Source

TORCH_HEADER = r"<(?:ATen|c10|torch|TH|THC|THCUNN)/"
UNITS = (".c", ".cc", ".cpp", ".cu", ".cxx", ".hip", ".mm")  # Other files are headers.
# PyTorch's, CUDA's and the language's own. Any other may define anything.
_KNOWN_HEADER = (
    rf"{TORCH_HEADER}.*|<(?:cub|thrust|pybind11|sys)/.*|<[a-z_]+>"
    r"|<(?:cuda\w*|cublas\w*|curand\w*|device_\w+|std\w+|assert|float|limits|math|omp|string|time)\.h>"
)
_MAY_BUILD = rf"{BUILD_FILES}|\.(?:py|inc?|txt|bzl|bazel|build)$|/BUILD$"
_OWN_BUILDS = ("setup.py", "CMakeLists.txt")


class Unit(NamedTuple):
    """A file, the files that include it, and all that these include."""

    file: TextFile
    others: list[Path]
    headers: set[str]  # All that these include from outside the project.
    project: Project

    @property
    def source(self) -> Source:
        return self.file.fact(source_of)

    @property
    def uses_torch(self) -> bool:
        return any(re.match(TORCH_HEADER, header) for header in self.headers)

    @property
    def has_aten(self) -> bool:
        """TH's own headers declare few of the new names."""
        return any(header.startswith(("<ATen/", "<torch/", "<THC/")) for header in self.headers)

    def having(self, word: str) -> list[Source]:
        paths = (path for path in self.others if word in _text(path))
        return [self.source, *(self.project.recent(_source, path) for path in paths)]

    def defines(self, name: str) -> bool:
        """In its sources, or by an option of its build."""
        project, path = self.project, self.file.path
        folders = (folder for folder in path.parents if folder.is_relative_to(project.root))
        builds = (folder / file for folder in folders for file in _OWN_BUILDS)
        return any(source.defines(name) for source in self.having(name)) or any(
            project.mentions(build, (rf"""(?:-D|\(["']){name}\b""",)) for build in builds
        )

    def doubt_about(self, *names: str) -> str | None:
        """Why these may not mean what PyTorch's headers make them mean."""
        if unseen := sorted(h for h in self.headers if not re.fullmatch(_KNOWN_HEADER, h)):
            return f"`{unseen[0][1:-1]}` is not seen, and may define these names otherwise"
        for name in names:
            if label := self.project.fact(_defining, name):
                return f"{label} may give `{name}` a meaning of its own"
        return None


def _defining(project: Project, name: str) -> str | None:
    """Any file of the project, since a build can bring it in with no `#include`."""
    in_source = rf"\b(?:define|struct|class)\s+{name}\b"
    in_build = rf"(?:\b|-D){name}\b" if name.isupper() else rf"-D *{name}\b"
    is_native, is_build = re.compile(NATIVE_FILES).search, re.compile(_MAY_BUILD).search
    for path in project.files:
        is_source = is_native(path.name)
        if is_source or is_build(path.as_posix()):
            if project.mentions(path, (name, in_source if is_source else in_build)):
                return project.label(path)
    return None


def source_of(file: TextFile) -> Source:
    return Source(file.text)


def unit_of(file: TextFile, project: Project) -> Unit:
    own = [include.header for include in file.fact(source_of).includes]

    def named_by(path: Path) -> list[str]:
        return own if path == file.path else project.fact(_named_by, path)

    def included_by(path: Path) -> list[Path]:
        return [found for each in named_by(path) if (found := _find(project, path, each))]

    def including(path: Path) -> list[Path]:
        naming = project.fact(_naming, project.sub_project(file.path)).get(path.name, [])
        return [each for each in naming if path in included_by(each)]

    paths = reached(included_by, reached(including, [file.path]))
    outside = {h for path in paths for h in named_by(path) if not _find(project, path, h)}
    return Unit(file, [path for path in paths if path != file.path], outside, project)


def _text(path: Path) -> str:
    return file.text if (file := open_text(path)) else ""


def _source(_: Project, path: Path) -> Source:
    return Source(_text(path))


def _named_by(project: Project, path: Path) -> list[str]:
    return [include.header for include in project.recent(_source, path).includes]


def _naming(project: Project, directory: Path) -> dict[str, list[Path]]:
    """For the name of a file, the files that may include one of that name."""
    found = defaultdict(list)
    is_native, start = re.compile(NATIVE_FILES).search, os.path.join(directory, "")
    for path in (Path(n) for n in project.names() if n.startswith(start) and is_native(n)):
        for header in named_in(_text(path)):
            found[header.rpartition("/")[2]].append(path)
    return found


def _find(project: Project, includer: Path, header: str) -> Path | None:
    """The build's folders are not known, so of the files with that ending the nearest counts."""
    name = header[1:-1]
    if is_file(beside := Path(os.path.normpath(includer.parent / name))):
        return beside
    same = (p for p in project.files_named(Path(name).name) if p.as_posix().endswith(f"/{name}"))
    return max(same, key=lambda path: len(os.path.commonpath([path, includer])), default=None)
