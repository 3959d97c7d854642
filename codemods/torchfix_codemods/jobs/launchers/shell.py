"""The shell and Slurm commands of one file that start Python scripts."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import dropwhile, pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from torchfix.api import Project
from torchfix.api.project_files import Command, Word, shell_commands
from torchfix_codemods.jobs.launchers.commands import shell_scripts
from torchfix_codemods.jobs.launchers.names import Namesakes, key_of, keys_in

_ASSIGNMENT = re.compile(r"\w+\+?=")
INTERPRETER = re.compile(
    r"python[\d.]*|torchrun|accelerate|\$\{?(?i:py|python\w*|torchrun\w*)(:?-[^\s}]*)?\}?"
)
LAUNCHER_MODULES = ("torch.distributed.", "accelerate.", "cProfile", "coverage", "pdb")
# What may stand before an interpreter and still hands it the environment, on every rank.
_WRAPPERS = {
    *("conda", "env", "exec", "nohup", "nsys", "numactl", "poetry", "profile", "run", "srun"),
    *("taskset", "timeout", "uv"),
}
_HARMLESS_ARGUMENT = re.compile(r"\d[\d,-]*[smhd]?|\w+=.*|-[-\w]+(=.*)?", re.DOTALL)
_TAKE_A_VALUE = {*(f"-{letter}" for letter in "AGJNcnoptw"), "--name", "--nodes", "--partition"}
_DEFINITION = re.compile(r"(?<![\w.-])([\w.-]+) *\( *\)|\b(?:function|alias) +([\w.-]+)")
_NOT_EXPORTING: list[list[str]] = [[], ["declare"], ["local"], ["readonly"], ["typeset"]]
_COPIERS = ("cp", "ln", "mv", "rsync")
_LINTERS = {"black", "flake8", "isort", "mypy", "py_compile", "pyflakes", "pylint", "ruff"}
_ONLY_READ = {
    *("[", "[[", "cat", "chmod", "cp", "curl", "diff", "echo", "git", "grep", "ln", "ls", "mv"),
    *("pkill", "printf", "rm", "rsync", "scp", "sed", "tar", "test", "wget"),
}
_LOOK_BACK = 200  # Characters.
_LIMITED_EXPORT = re.compile(r"--export[= ]+(?![\"']?ALL)|SLURM_EXPORT_ENV")


class Start(NamedTuple):
    """A place that may start a script."""

    path: Path
    line: int
    words: tuple[str, ...] = ()  # If it is a shell command.
    offset: int | None = (
        None  # Where `NAME=value ` can go; None if that might not reach the script.
    )


class _Step(NamedTuple):
    command: Command
    words: list[Word]  # From where an assignment may stand.
    program: list[str]
    directory: str | None  # From the last `cd`; None if that is not literal, or may not have run.


class Launcher:
    """A shell script, read once however many scripts it starts."""

    def __init__(self, project: Project, path: Path) -> None:
        self._project = project
        self._path = path
        self._text = project.read(path).decode("latin-1")  # Its offsets are those of the bytes.
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", self._text))]
        self._limits_export = bool(_LIMITED_EXPORT.search(self._text))
        self._steps = list(self._read())

    def _starts_a_pipeline(self, word: Word) -> bool:
        """After a pipe or a redirection, not even bash takes `time` for a keyword."""
        before = self._text[max(word.offset - _LOOK_BACK, 0) : word.offset]
        return not re.search(r"(?:(?<!\|)\|&?(?:#.*\n|[\s\\])*|[<>]&? *[^\s;&|]+[ \t]+)\Z", before)

    @cached_property
    def _has_time_keyword(self) -> bool:
        """In plain sh, which takes no notice of a shebang, `time` is a program."""
        if not re.match(r"#!.*(ba|z)sh", self._text):
            return False
        started = rf"\bsh +(?:-\w+ +)*\S*{re.escape(self._path.name)}"
        scripts = self._project.fact(shell_scripts)
        return not any(self._project.mentions(path, (started,)) for path in scripts)

    def _read(self) -> Iterator[_Step]:
        directory: str | None = ""
        directories: dict[int, str | None] = {-1: ""}  # Of each subshell.
        for command in shell_commands(self._text):
            first, *rest = words = command.words
            if first.raw == "time" and self._has_time_keyword and self._starts_a_pipeline(first):
                words = rest  # The program would take an assignment for its command.
            program = list(dropwhile(lambda word: _ASSIGNMENT.match(word.raw), words))
            head = PurePosixPath(program[0].text).name if program else ""
            copy = command.output or (program[-1] if head in _COPIERS else None)
            is_passed_on = (
                command.is_substituted
                or (head in ("cat", "echo", "printf") and command.feeds_something)
                or (head == "printf" and "-v" in (word.raw for word in program))
                or (copy and copy.text.endswith(".py"))
            )
            directory = directories.setdefault(command.subshell, directory)
            if head in ("cd", "pushd", "popd"):
                is_known = head != "popd" and not command.may_be_skipped
                directory = _changed(directory, program[-1].raw) if is_known else None
                directories[command.subshell] = directory
            elif head not in _ONLY_READ or is_passed_on:
                yield _Step(command, words, [word.text for word in program], directory)

    @cached_property
    def _by_key(self) -> dict[str, list[_Step]]:
        found = defaultdict(list)
        for step in self._steps:
            for key in keys_in(_plain(step.words)):
                found[key].append(step)
        return found

    def starts(self, scripts: Namesakes) -> Iterator[tuple[str, Start]]:
        """Each with which script of that name it means."""
        for step in self._by_key.get(key_of(scripts.name), ()):
            found = scripts.pattern.finditer(_plain(step.words))
            meanings = {scripts.meant(match, self._path, step.directory) for match in found}
            before = self._before_script(step, scripts)
            if before and not _LINTERS.isdisjoint(before):
                continue
            start = Start(self._path, self._line(step), tuple(word.raw for word in step.words))
            if before is not None and len(meanings) == 1 and scripts.is_one(*meanings):
                if self._passes_environment(step.program, len(before)):
                    start = start._replace(offset=step.words[0].offset)
            yield from ((meaning, start) for meaning in meanings)

    def _before_script(self, step: _Step, scripts: Namesakes) -> list[str] | None:
        """None unless the script is a whole argument."""
        for position, text in enumerate([] if step.command.opaque else step.program):
            is_module = position and step.program[position - 1] in ("-m", "--module")
            if scripts.pattern.fullmatch(f"-m {text}" if is_module else text):
                if "${" not in text.rpartition("/")[2]:
                    return step.program[:position]
        return None

    def _passes_environment(self, program: list[str], position: int) -> bool:
        # These shells have no `NAME=value command`. A batch job names its own with `-S`.
        if re.search(r"(?m)\A#!.*(csh|fish)|^#(PBS|\$).* -S +\S*csh|^\s*setenv ", self._text):
            return False
        names = [program_name(text) for text in program[:position]]
        first = next((n for n, name in enumerate(names) if INTERPRETER.fullmatch(name)), position)
        wrappers, options = names[:first], program[first + 1 : position]
        modules = [name for flag, name in pairwise(options) if flag == "-m"]
        run = (
            re.sub(r"^\$\{?(\w+).*", r"\1", name) for name in names[: first + 1] if name != "run"
        )
        return (
            (first < position or "/" in program[position])
            and all(name.startswith(LAUNCHER_MODULES) for name in modules)
            and not any(option.endswith(".py") for option in options)
            and not ("srun" in wrappers and self._limits_export)
            and all(map(_is_harmless, ["", *wrappers], wrappers))
            and self._project.kept(redefined).isdisjoint(run)
        )

    @property
    def programs(self) -> list[tuple[int, list[str]]]:
        """The words of each command, with its line."""
        return [(self._line(step), step.program) for step in self._steps if step.program]

    def _line(self, step: _Step) -> int:
        return bisect_right(self._line_starts, step.words[0].offset)

    def definitions(self) -> Iterator[str]:
        yield from (name for match in _DEFINITION.findall(self._text) for name in match if name)
        for step in self._steps:
            for word in step.words:
                name, is_set, value = word.text.removeprefix("${").partition("=")
                name, (head, *options) = name.rstrip("+:"), value.removesuffix("}").split() or [""]
                if not is_set:
                    continue
                if not INTERPRETER.fullmatch(f"${name}"):
                    if step.program[:1] in _NOT_EXPORTING:
                        yield f"{name}="
                elif "-m" in options or not INTERPRETER.fullmatch(program_name(head)):
                    yield name


def redefined(project: Project) -> set[str]:
    """What any shell script, or a file that one reads in, may have given another meaning.

    Functions, aliases, variables like `PYTHON` that hold anything but an interpreter, and as
    `NAME=` the variables that a shell sees but does not pass on.
    """
    paths = list(project.fact(shell_scripts))
    seen, found = set(paths), set[str]()
    for path in paths:
        launcher = Launcher(project, path)  # No fact, or each result would hang on all of them.
        found.update(launcher.definitions())
        for _, (head, *rest) in launcher.programs:
            if head in (".", "source") and rest:
                sourced = set(project.files_named(PurePosixPath(rest[0]).name)) - seen
                paths += sourced
                seen |= sourced
    return found


def program_name(word: str) -> str:
    is_whole = (word.startswith("${") and word.endswith("}")) or "=" in word
    return word if is_whole else PurePosixPath(word).name


def _is_harmless(previous: str, word: str) -> bool:
    """A word before the interpreter. An option of `env`, or about one, changes the environment."""
    if word.startswith("-") and (previous in ("", "env") or "env" in word.partition("=")[0]):
        return False
    return (
        word in _WRAPPERS or previous in _TAKE_A_VALUE or bool(_HARMLESS_ARGUMENT.fullmatch(word))
    )


def _plain(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def _changed(directory: str | None, written: str) -> str | None:
    target = re.sub("['\"]", "", written)
    if re.fullmatch(r"\$\(dirname \$\{?(0|BASH_SOURCE(\[0\])?)\}?\)", target):
        return ""
    if "$" in target or target.startswith(("/", "~", "-")) or directory is None:
        return None
    return os.path.normpath(directory + target)[-1000:] + "/"
