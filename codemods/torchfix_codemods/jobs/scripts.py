"""Follows a shell script: its variables, the Python that it picks and what it installs."""

import re
from collections.abc import Iterator
from functools import lru_cache

from torchfix.api import TextFile
from torchfix.api.project_files import Command, Located, shell_commands
from torchfix_codemods.jobs import installers
from torchfix_codemods.jobs.includes import find, opened
from torchfix_codemods.jobs.job import Job, Workspace
from torchfix_codemods.jobs.runners import RUNNERS

_MAX_NESTING = 5
# A command that changes a job has one of these: it installs, sets, writes, moves or runs a script.
_MATTERS = "install|sync|export|env|create|tox|module|uv|cd|=|>|[.]sh|" + "|".join(RUNNERS)
_OF_A_COMMAND = rf"{_MATTERS}|[$]|\d\.\d|pushd|popd|conda|mamba|miniforge|pyenv|develop|\bml\b"
_PRINTS = ("echo", "printf", "cat")
_PREFIXES = r"sudo|env|time|exec|command|export|declare|readonly|local|retry|-\w"
_SHELLS = ("bash", "sh", "zsh", "source", ".")
_PIECE = r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|((?:\$\{[^}]*\}|[^'"\\])+)"""


def shell_file(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    job = Job(workspace)
    run(job, Located.whole(file.text))
    yield job


def run(job: Job, script: Located, condition: str = "", depth: int = 0) -> None:
    """`condition` is the text of the tests under which the script runs."""
    job.workspace.spend(len(script.text))
    if depth > _MAX_NESTING or not re.search(_MATTERS, script.text):
        return
    directories = {-1: job.directory}  # Of each subshell.
    for command in _commands(script.text):
        job.directory = directories.get(command.subshell, job.directory)
        _command(job, script, command, command.condition or condition, depth)
        directories[command.subshell] = job.directory
    job.directory = directories[-1]


@lru_cache(256)  # The legs of a matrix run mostly the same scripts.
def _commands(script: str) -> list[Command]:
    return [command for command in shell_commands(script) if not _is_idle(command)]


def _is_idle(command: Command) -> bool:
    """Whether it neither changes the job nor uses a version."""
    text = " ".join(word.raw for word in command.words)
    if command.opaque or (command.words[0].raw in _PRINTS and not command.output):
        return True
    return not (command.output or command.document or re.search(_OF_A_COMMAND, text))


def fields(job: Job, word: Located) -> list[Located]:
    """What the shell makes of a word: without quotes, expanded, and split where it is unquoted."""
    if not re.search(r"""[$'"\\]""", word.text):
        return [word] if word else []
    found: list[list[Located]] = [[]]
    for match in re.finditer(_PIECE, word.text, re.DOTALL):
        piece = word.group(match, match.lastindex or 0)
        if match.lastindex == 4 and "$" in piece.text and "$(" not in piece.text:
            first, *others = list(job.expand(piece).findall(r"(?:^|\s+)(\S*)"))
            found[-1].append(first)
            found += ([other] for other in others)
        else:
            found[-1].append(job.expand(piece) if match.lastindex == 2 else piece)
    return [field for field in map(Located.join, found) if field]


def assign(job: Job, word: Located) -> bool:
    """Records `NAME=value`, if that is what the word is."""
    if not (name := re.match(r"(\w+)=", word.text)):
        return False
    value = word[name.end() :]
    if value.text.startswith("("):
        value = value[1:-1].without("[\"']")
    job.set_variable(name[1], Located.join(fields(job, value), " "))
    return True


def _command(job: Job, script: Located, command: Command, condition: str, depth: int) -> None:
    written = [script[slice(*word.span)] for word in command.words]
    written = [word.without(r"\\\n") if "\n" in word.text else word for word in written]
    start = 0
    while start < len(written) and (
        assign(job, written[start]) or re.fullmatch(_PREFIXES, written[start].text)
    ):
        start += 1
    for word in written[:start] if condition else ():
        job.conditions.update((offset, condition) for offset in word.offsets if offset >= 0)
    words = [field for word in written[start:] for field in fields(job, word)]
    if not words:
        return
    texts = [word.text for word in words]
    if texts[0] in ("cd", "pushd"):
        is_plain = not re.match("[/$~`-]", texts[-1]) and len(texts) > 1
        job.directory = f"{job.directory}{texts[-1]}/"[-1000:] if is_plain else ""
    elif texts[0] == "popd":
        job.directory = ""
    elif texts[0] in _PRINTS:
        if command.output:
            _write(job, script, command, words)
    elif texts[0].rpartition("/")[2] in _SHELLS or texts[0].endswith(".sh"):
        if command.document:
            run(job, script[slice(*command.document)], condition, depth + 1)
        _call(job, words, condition, depth)
    else:
        for word in words:
            job.workspace.note_versions(word)
        installers.read(job, words, condition)


def _write(job: Job, script: Located, command: Command, words: list[Located]) -> None:
    """A file that the script writes may be installed from later."""
    assert command.output
    if command.document:
        text = job.expand(script[slice(*command.document)])
    elif words[0].text == "cat":
        return
    else:
        text = Located.join((word for word in words[1:] if word.text not in ("-e", "-n")), " ")
        text = text.sub(r"\\n", lambda _: Located("\n"))
    path = Located.join(fields(job, script[slice(*command.output.span)])).text
    if "GITHUB_ENV" not in path:
        job.write(path, text, command.appends)
        return
    for line in re.finditer(r"(?m)^[ \t]*(\w+)=(.*)", text.text):
        job.for_later_steps[line[1]] = text.group(line, 2)


def _call(job: Job, words: list[Located], condition: str, depth: int) -> None:
    for position, word in enumerate(words):
        if re.fullmatch(r"-\w*c", word.text) and words[position + 1 :]:
            return run(job, words[position + 1], condition, depth + 1)
        if word.text.endswith(".sh"):
            path = find(job, word.text)
            if path and path not in job.followed and path != job.workspace.path:
                job.followed.add(path)
                directory, file = job.directory, opened(job.workspace.project, path)
                run(job, Located(file.text if file else ""), condition, depth + 1)
                job.directory = directory
            break
    return None
