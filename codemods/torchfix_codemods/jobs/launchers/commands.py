"""The files that run commands, and their lines."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Project, resolved, source_suffix
from torchfix.api.project_files import open_text
from torchfix_codemods.jobs.kinds import SHELL, SWEPT

_FOR_COMMANDS = re.compile(
    rf"(?i){SHELL}|.*\.(?:ya?ml|toml|ini|cfg|mk|service|bat|ps1|csh|dockerfile|env)"
    r"|(?:docker|container)file.*|(?:make|just|jenkins|proc)file|\.envrc"
)
# Lists of files, and the copy that an interrupted write leaves.
_RUNS_NOTHING = re.compile(
    r"\.\w*ignore|\.gitattributes|\.flake8|\.coveragerc|CODEOWNERS|MANIFEST|.*\.tmp$"
)
_OUR_RECORDS = re.compile(rb'# torchfix baseline|{"format": "torchfix-trace"')


class Line(NamedTuple):
    """With the lines that continue it."""

    path: Path
    number: int
    text: str

    @property
    def code(self) -> str:
        return re.sub(r"(?<!\S)#.*", "", self.text)

    def number_of(self, match: re.Match[str]) -> int:
        return self.number + match.string.count("\n", 0, match.start())


def lines_with(project: Project, path: Path, *words: str) -> Iterator[Line]:
    """Those that have one of the whole words."""
    if project.has_words(path, words) and (file := open_text(path)):
        for line in re.finditer(r"(?:\\\n|.)+", file.text):
            if any(word in line[0] for word in words):
                yield Line(path, file.position(line.start())[0], line[0])


def command_files(project: Project) -> list[Path]:
    """Scripts, and the settings of tools that run commands."""
    return project.fact(_command_files)


def _command_files(project: Project) -> list[Path]:
    found = []
    for name in (name for name in project.names() if not name.endswith(".py")):
        last = name.rpartition(os.sep)[2]
        is_script = "." not in last[1:] and project.read(name, 2) == b"#!"
        if _FOR_COMMANDS.fullmatch(last) or (is_script and not source_suffix(Path(name))):
            found.append(Path(name))
    return found


def documented_lines(project: Project, *words: str) -> Iterator[Line]:
    """Of the command files, and of the guides that tell people what to run."""
    guides = (Path(name) for name in project.names() if name.endswith((".md", ".rst", "README")))
    for path in (*command_files(project), *guides):
        yield from lines_with(project, path, *words)


def shell_scripts(project: Project) -> list[Path]:
    scripts = (
        resolved(path)
        for path in command_files(project)
        if re.fullmatch(SHELL, path.name)
        or (not path.suffix and re.match(rb"#!.*\b(ba|da|k|z)?sh\b", project.read(path, 80)))
    )
    return [path for path in dict.fromkeys(scripts) if path.is_relative_to(project.root)]


def running_files(project: Project) -> list[Path]:
    """All that may start a script: any text that is no prose, record or list of files."""
    may_run = re.compile(rf"{SWEPT}|/(?!README)[^/]*\.txt$").search  # Lists of commands too.
    named = (p for p in project.files if may_run(p.as_posix()) and not _RUNS_NOTHING.match(p.name))
    starts = ((path, project.read(path, 1000)) for path in named)
    texts = (path for path, start in starts if b"\0" not in start and not _OUR_RECORDS.match(start))
    return sorted({*texts, *project.fact(shell_scripts)})
