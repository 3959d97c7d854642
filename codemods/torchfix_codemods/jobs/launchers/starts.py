"""All that may start a script, or load a file.

Any mention counts that is not in prose or in a comment: a start that is overlooked loses the value.
"""

import ast
import re
from collections import defaultdict
from pathlib import Path

from torchfix.api import Project, end, source_suffix, string
from torchfix_codemods.jobs.launchers.commands import shell_scripts
from torchfix_codemods.jobs.launchers.names import Namesakes, files_naming
from torchfix_codemods.jobs.launchers.shell import Launcher, Start

_ONLY_COPIES = ("ADD ", "COPY ")


def starts(project: Project, script: Path, surely: bool = False) -> list[Start]:
    """Unless `surely`, a name that may be a namesake's, or is put together, counts too."""
    scripts = Namesakes.of(project, script)
    by_meaning = project.fact(_by_meaning, scripts, surely)
    found = {
        start
        for meaning in scripts.meanings(script, surely)
        for start in by_meaning.get(meaning, ())
        if start.words or scripts.is_one(meaning) or _may_reach(project, start.path, script)
    }
    others = (start for start in found if start.path != script)
    return sorted(others, key=lambda start: (bool(start.words), *start[:2], start.offset or 0))


def _may_reach(project: Project, starter: Path, script: Path) -> bool:
    """For a name that several scripts share. From beside a sub-project, it has to be named too."""
    area = project.sub_project(script)
    is_near = starter.is_relative_to(area) or area.is_relative_to(starter.parent)
    return is_near or project.mentions(starter, (re.escape(area.name),))


def _by_meaning(project: Project, scripts: Namesakes, surely: bool) -> dict[str, list[Start]]:
    found = defaultdict(list)
    shell = set(project.fact(shell_scripts))
    for path in files_naming(project, scripts.name):
        text = project.read(path).decode("latin-1")
        meant = list(scripts.indirect(text, is_python=source_suffix(path) == ".py"))
        if path in shell:
            for meaning, start in project.fact(Launcher, path).starts(scripts):
                found[meaning].append(start)
        else:  # A working directory may be set in too many ways to follow.
            for mention in scripts.pattern.finditer(text):
                meant.append(
                    (mention.start(), scripts.meant(mention, path, "" if surely else None))
                )
        for offset, meaning in meant:
            line = text.count("\n", 0, offset) + 1
            if _is_live(project, path, line, text[text.rfind("\n", 0, offset) + 1 : offset]):
                found[meaning].append(Start(path, line))
    return found


def _is_live(project: Project, path: Path, line: int, before: str) -> bool:
    if re.search(r"(?<!\S)#(?!SBATCH|!)[^\"']*$", before) or before.lstrip().startswith("# "):
        return False
    if source_suffix(path) == ".py":
        return line not in project.fact(_docstring_lines, path)
    return not before.startswith(_ONLY_COPIES)


def _docstring_lines(project: Project, path: Path) -> set[int]:
    module = project.module(path)
    texts = (s for s in (module.tree.all(ast.Expr) if module else ()) if string(s.value))
    return {line for text in texts for line in range(text.lineno, end(text)[0] + 1)}
