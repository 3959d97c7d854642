"""Which of a project's scripts a path or a `-m` in a command means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Project
from torchfix_codemods.jobs.launchers.commands import running_files

_WORD = re.compile(r"\w+", re.ASCII)
_BLANK = r"(?:\$\w+|\$[*@<]|\$?\{\{?[^{}\n]{0,80}\}\}?|\$\([^()\n]{0,80}\)|%s|\*)"
# A name that is put together, such as `train_$size.py` or `-m jobs.$name`.
_COMPUTED = re.compile(
    rf"(?<!\w)(\w{{0,80}}){_BLANK}(\w*)\.py\b|-m\s+[\"']?(?:\w+\.)*(\w*)(?=\$|\{{){_BLANK}"
)
_ANY_NAME = "*"  # The key of the files that have one.


def key_of(name: str) -> str:
    """What an index holds of a file's name: the last word before its first suffix."""
    return "".join(_WORD.findall(name.partition(".")[0])[-1:])


def keys_in(text: str) -> set[str]:
    """Those of all the files that a text may name."""
    words = _WORD.findall(text)
    return {*words, *(word[1:] for word in words if word[0] == "m"), ""}  # As in `-mtrain`.


def files_naming(project: Project, name: str) -> list[Path]:
    """Those that may name a script of that name."""
    if (key := key_of(name)) not in project.fact(_script_keys):
        return project.fact(running_files)
    by_key = project.fact(_by_key)
    return sorted({*by_key.get(key, ()), *by_key.get(_ANY_NAME, ())})


def _script_keys(project: Project) -> set[str]:
    return {key_of(path.name) for path in project.python_files}


def _by_key(project: Project) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in project.fact(running_files):
        text = project.read(path).decode("latin-1")
        for key in keys_in(text) & project.fact(_script_keys):
            found[key].append(path)
        if any(_computed_names(text)):
            found[_ANY_NAME].append(path)
    return found


def _computed_names(text: str) -> Iterator[re.Match[str]]:
    """Only the lines that can have one are searched."""
    for sign in re.finditer(r"\.py\b|-m\s", text):
        first = max(text.rfind("\n", 0, sign.start()) + 1, sign.start() - 200)
        yield from _COMPUTED.finditer(text, first, sign.end() + (0 if sign[0] == ".py" else 200))


class Namesakes:
    """For all the scripts of one name, so that each mention is worked out once.

    What a mention means is the end of a path, which all the scripts that it may be have.
    """

    ANY = ""

    def __init__(self, project: Project, name: str, unlisted: Path | None) -> None:
        self.name = name
        self._ending_in: dict[str, list[Path]] = defaultdict(list)
        for path in {*project.files_named(name), *filter(None, [unlisted])}:
            for end in self.meanings(path):
                self._ending_in[end].append(path)
        file, stem = (re.escape(os.fsencode(n).decode("latin-1")) for n in (name, Path(name).stem))
        as_path = rf"(?:(?<![^\s'\"=(,:\[`\\])|(?<=:-))(?P<path>(?:[^\s'\"=,\[`\\]*/)?{file})"
        # The two may be items of a list, in JSON, YAML or Python.
        as_module = rf"(?:-m|--module)[\s'\",\\-]*(?P<module>(?:\w+\.)*{stem})"
        self.pattern = re.compile(rf"(?:{as_path}|{as_module})(?![\w./-])")
        self._stem = stem
        self._as_name = re.compile(
            rf"(?:=\s*['\"]?|(?P<call>module\(\s*['\"])"
            rf"|(?P<imports>\b(?:from|import) +)|(?<![\w.]))"
            rf"(?P<module>(?:\w+\.)*{stem})(?P<rest>:\w|\.__file__|['\"]|(?![\w.(/-]))"
        )

    @classmethod
    def of(cls, project: Project, script: Path) -> "Namesakes":
        listed = project.fact(cls, script.name, None)
        is_listed = script.as_posix() in listed._ending_in
        return listed if is_listed else project.fact(cls, script.name, script)

    def meanings(self, script: Path, surely: bool = False) -> list[str]:
        """All that may stand for the script, or `surely` for nothing else."""
        parts = script.as_posix().split("/")
        ends = ("/".join(parts[n:]) for n in range(len(parts) + 1))
        return [end for end in ends if not surely or len(self._ending_in[end]) == 1]

    def is_one(self, meaning: str) -> bool:
        return meaning != self.ANY and len(self._ending_in.get(meaning, ())) == 1

    def meant(self, mention: re.Match[str], file: Path, directory: str | None) -> str:
        """`directory` is where a `cd` in the file has led; None if that is not known."""
        written = mention["path"] or mention["module"].replace(".", "/") + ".py"
        written = os.fsdecode(written.encode("latin-1"))
        tail = re.split(r"[^/]*[$`)}~][^/]*/|\.\./|^/", written)[-1].removeprefix("./")
        if tail not in self._ending_in:
            return self.ANY  # Perhaps our script, as a container or a cluster mounts it.
        is_relative = not re.search(r"[$`~]|^/", written)
        if is_relative and directory is not None and not self.is_one(tail):
            # A launcher may be run from its own directory, or from any above it.
            paths = (Path(os.path.normpath(base / directory / written)) for base in file.parents)
            if len(fitting := self._ending_in.keys() & map(Path.as_posix, paths)) == 1:
                return fitting.pop()
        return tail

    def indirect(self, text: str, is_python: bool) -> Iterator[tuple[int, str]]:
        """Where an entry point, a dotted name or a name that is put together may mean a script."""
        if not self.name.endswith(".py"):
            return
        direct = {found.end() for found in self.pattern.finditer(text)}
        for found in (f for f in self._as_name.finditer(text) if f.end("module") not in direct):
            path, rest = found["module"].replace(".", "/") + ".py", found["rest"]
            is_entry_point = found[0].startswith("=") and rest.startswith(":")
            # Those in Python files are followed as imports.
            is_import = found["call"] or (found["imports"] and not is_python)
            if is_import or is_entry_point or rest == ".__file__":
                yield found.start(), path if path in self._ending_in else self.ANY
            elif "/" in path and (rest or not is_python):  # In Python, it is an import otherwise.
                yield found.start(), path
        stem = self.name.removesuffix(".py")
        word = rf"['\"]{self._stem}['\"]" if is_python else rf"\b{self._stem}\b(?!\.py)"
        for found in _computed_names(text):
            first, last = found[1] or found[3] or "", found[2] or ""
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            if "*" in found[0] and "$*" not in found[0]:
                fits = not is_python and line.lstrip().startswith("for ")  # Else a linter's.
            else:
                fits = bool(first or last or re.search(word, text))
            if fits and stem.startswith(first) and stem.endswith(last):
                yield found.start(), self.ANY
