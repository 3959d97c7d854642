"""The places that run a Python file whose name they work out, which may be any that fits."""

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Module, Project, argument_values, last_name, resolved, string
from torchfix_codemods.jobs.launchers.commands import shell_scripts
from torchfix_codemods.jobs.launchers.shell import (
    INTERPRETER,
    LAUNCHER_MODULES,
    Launcher,
    program_name,
)

_BLANK = re.compile(r"\$\w+|\$[@*]|\$?\{[^}]*\}|%s")
_IMPORTERS = ("importlib.import_module", "builtins.__import__")
_RUNNERS = ("runpy.run_module", "runpy.run_path", "importlib.util.spec_from_file_location")
_PATH_MAKERS = ("builtins.str", "os.path.join", "pathlib.Path")
_SIGNS = r"subprocess|system|popen|exec|import_module|__import__|runpy|spec_from"


class _Unnamed(NamedTuple):
    area: Path  # It is taken to run only scripts under this.
    pattern: str  # Of the end of the file's path.
    is_import: bool
    place: str


def unnamed_start(project: Project, script: Path, is_guarded: bool) -> str | None:
    """The place of one that may be of this script. An import does not pass a main guard."""
    for area, pattern, is_import, place in project.kept(_unnamed_starts):
        is_any = pattern in ("*", "*.py")  # Nothing then points into another sub-project.
        is_within = area == project.sub_project(script) if is_any else script.is_relative_to(area)
        if is_within and not (is_import and is_guarded):
            if area == script or fnmatchcase(script.as_posix(), f"*/{pattern}"):
                return place
    return None


def _unnamed_starts(project: Project) -> list[_Unnamed]:
    links = (path for path in project.files if resolved(path) != path)
    found = {(resolved(link), "", False): f"{project.label(link)}, a link," for link in links}
    for path, line, pattern, is_import in _starts(project):
        name = pattern.rpartition("/")[2]
        is_joined = name and path.suffix == ".py" and not project.mentions(path, (re.escape(name),))
        if ("*" in name or is_joined) and not project.is_test(path):
            key = project.sub_project(path), pattern, is_import
            found.setdefault(key, f"{project.label(path)}:{line}")
    return [_Unnamed(*key, place) for key, place in found.items()]


def _starts(project: Project) -> Iterator[tuple[Path, int, str, bool]]:
    for path in project.fact(shell_scripts):
        for line, words in Launcher(project, path).programs:
            yield path, line, _script(words), False
    for path in project.search(project.root, _SIGNS):
        if not (module := project.module(path)):
            continue
        for node in module.tree.all(ast.List, ast.Tuple, ast.JoinedStr, ast.BinOp, ast.Call):
            if not isinstance(module.tree.parent(node), ast.BinOp):
                yield path, node.lineno, _script(_text(module, node).split()), False
        for call in module.calls("builtins.exec"):
            for opened in (part for part in module.sources(call) if last_name(part) == "open"):
                for name in getattr(module.tree.parent(opened), "args", [])[:1]:
                    yield path, call.lineno, _pattern(_text(module, name), is_module=False), False
        for call in module.calls(*_IMPORTERS, *_RUNNERS):
            is_file = last_name(call.func) in ("run_path", "spec_from_file_location")
            for name in argument_values(call)[last_name(call.func).startswith("spec") :][:1]:
                pattern = _pattern(_text(module, name), is_module=not is_file)
                yield path, call.lineno, pattern, not last_name(call.func).startswith("run")


def _script(words: list[str]) -> str:
    """The pattern of what a command gives its interpreter to run; empty if there is none."""
    starts = (n for n, word in enumerate(words) if INTERPRETER.fullmatch(program_name(word)))
    if (first := next(starts, None)) is None or "install" in words[:first]:
        return ""
    rest = words[first + 1 :]
    # The values of their options are words too.
    has_options = bool(re.search("(?i)torchrun|accelerate", words[first]))
    for flag, word in zip(["", *rest], rest, strict=False):
        if word in ("-c", "-"):
            return ""
        if flag in ("-m", "--module") and word.startswith(LAUNCHER_MODULES):
            has_options = True
        elif flag in ("-m", "--module"):
            return _pattern(word, is_module=True)
        elif word.endswith(".py") or not (has_options or word[:1] == "-" or flag in ("-W", "-X")):
            return _pattern(word, is_module=False)
    is_bare = not first and set(rest) <= {"-u"}  # The rest is added later, or comes from stdin.
    is_open = is_bare or "xargs" in words or any(_BLANK.search(word) for word in rest)
    return "*" if is_open else ""


def _pattern(word: str, is_module: bool) -> str:
    pattern = _BLANK.sub("*", word)
    if is_module:
        return pattern.lstrip(".").replace(".", "/") + ".py"
    # What lies before the last part that is worked out may be mounted anywhere.
    return re.sub(r"^/.*/|.*(\*|\.)/", "", pattern)


def _text(module: Module, node: ast.expr) -> str:
    """As a shell would have it, with a variable for each part that is not written out."""
    match node := module.value(node):
        case ast.List(items) | ast.Tuple(items):
            return " ".join(_text(module, item) for item in items)
        case ast.JoinedStr(parts):
            return "".join(_text(module, part) for part in parts)
        case ast.FormattedValue(value):
            return _text(module, value)
        case ast.BinOp(left, ast.Add() | ast.Div() as op, right):
            is_list = any(isinstance(module.value(side), ast.List) for side in (left, right))
            joint = "/" if isinstance(op, ast.Div) else (" " if is_list else "")
            return _text(module, left) + joint + _text(module, right)
        case ast.BinOp(template, ast.Mod()) | ast.Call(ast.Attribute(template, "format")):
            return _text(module, template)
        case ast.Call(function, parts) if module.resolve(function) in _PATH_MAKERS:
            return "/".join(_text(module, part) for part in parts)
    if module.resolve(node) == "sys.executable":
        return "python"
    return "${_}" if (text := string(node)) is None else text
