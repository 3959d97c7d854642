"""How jobs are started: launchers, the NCCL rollback, and the `.env` files that TOR505 writes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchfix.api import Project, SourceError, TextFile, source_suffix
from torchfix.api.plans import Place
from torchfix_codemods.jobs.kinds import RUNS_COMMANDS
from torchfix_codemods.releases.variables import NCCL_SWITCH

_LAUNCH = re.compile(
    r"(?<![\w.-])(torchrun|torch\.distributed\.(?:run|launch)|accelerate launch)"
    r"(?![\w./=-])"
)
# It is a package too, so it counts only at the start of a command.
_DEEPSPEED = re.compile(r"(?:^|[;&:])\s*(deepspeed) +(?:--|\S+\.py)")
_ROLLBACK = re.compile(rf"""{NCCL_SWITCH}["']?[ =:]+["']?(\$\{{{NCCL_SWITCH}:?-)?0\b""")
_ENV_FILE = re.compile(r"""[^\s"'=:]*\.py\.env(?![\w.])""")


def command_lines(project: Project, path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines, without comments, of a file that may run commands."""
    if re.fullmatch(RUNS_COMMANDS, path.name) or (
        not source_suffix(path) and project.read(path, 2) == b"#!"
    ):
        for number, line in enumerate(text_of(project, path).lines, 1):
            yield number, re.split(r"(?<!\S)#", line)[0] if "#" in line else line


def text_of(project: Project, path: Path) -> TextFile:
    try:
        return TextFile(path, project.read(path))
    except SourceError:
        return TextFile(path, b"")


def launcher_facts(project: Project, files: Sequence[Path]) -> Iterator[Place]:
    # git may ignore them, so they are looked for beside each script.
    beside = (Path(f"{path}.env") for path in files if source_suffix(path) == ".py")
    env_files: dict[str, list[Path]] = defaultdict(list)
    for path in filter(os.path.isfile, beside):
        env_files[path.name].append(path)
    loaded: set[Path] = set()
    for path in files:
        is_test, said = project.is_test(path), set()
        for number, line in command_lines(project, path):
            for written in _ENV_FILE.findall(line) if ".py.env" in line else ():
                loaded.update(_meant(written, path, env_files[written.rpartition("/")[2]]))
            if not is_test and (text := _describe(line)) and text not in said:
                said.add(text)
                yield Place(path, number, text)
    for path in (path for paths in env_files.values() for path in paths):
        for number, line in enumerate(text_of(project, path).lines, 1):
            if line.startswith(f"export {NCCL_SWITCH}=") and path not in loaded:
                text = f"no launcher loads this file yet, so its `{NCCL_SWITCH}` has no effect"
                yield Place(path, number, text, needs_work=True)
            elif text := _describe(line):
                yield Place(path, number, text)


def _describe(line: str) -> str:
    if _ROLLBACK.search(line):
        return f"stays on the old backend with `{NCCL_SWITCH}=0`; run the canary without that"
    launch = _LAUNCH.search(line) or _DEEPSPEED.search(line)
    return f"starts a job with `{launch[1]}`" if launch else ""


def _meant(written: str, launcher: Path, namesakes: list[Path]) -> list[Path]:
    """Which file a launcher means. If that cannot be told, none counts as loaded."""
    tail = re.split(r"[^/]*[$`)}~][^/]*/|\.\./|^/", written)[-1].removeprefix("./")
    matching = [path for path in namesakes if path.as_posix().endswith(f"/{tail}")]
    if len(namesakes) == 1 and written.startswith("/"):  # As a container may mount it.
        return namesakes
    nearby = [base / tail for base in launcher.parents if base / tail in matching]
    return matching if len(matching) == 1 else nearby[:1]
