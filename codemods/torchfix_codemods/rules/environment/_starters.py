"""What may start a script, or load a file, besides the shell commands that name it.

Any mention counts that is not in prose or in a comment: a start that is overlooked loses the value.
"""

import ast
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Project, end, source_suffix, string
from torchfix_codemods.jobs.kinds import SWEPT
from torchfix_codemods.rules.environment._launchers import shell_scripts
from torchfix_codemods.rules.environment._mentions import Mentions, naming

# Lists of files, and the copy that an interrupted write leaves.
_RUNS_NOTHING = re.compile(
    r"\.\w*ignore|\.gitattributes|\.flake8|\.coveragerc|CODEOWNERS|MANIFEST|.*\.tmp$"
)
_OUR_RECORDS = re.compile(rb'# torchfix baseline|{"format": "torchfix-trace"')
_ONLY_COPIES = ("ADD ", "COPY ")


class Starter(NamedTuple):
    path: Path
    line: int


def other_starters(project: Project, script: Path, surely: bool = False) -> list[Starter]:
    """Unless `surely`, a name that may be a namesake's, or is put together, counts too."""
    mentions = Mentions.of(project, script)
    by_meaning = project.fact(_by_meaning, mentions, surely)
    meanings = mentions.sure_meaning(script) if surely else mentions.meaning(script)
    found = {
        starter
        for meaning in meanings
        for starter in by_meaning.get(meaning, ())
        if mentions.is_one(meaning) or _may_reach(project, starter.path, script)
    }
    return sorted(starter for starter in found if starter.path != script)


def _may_reach(project: Project, starter: Path, script: Path) -> bool:
    """For a name that several scripts share. From beside a sub-project, it has to be named too."""
    area = project.sub_project(script)
    is_near = starter.is_relative_to(area) or area.is_relative_to(starter.parent)
    return is_near or project.mentions(starter, (re.escape(area.name),))


def _by_meaning(project: Project, mentions: Mentions, surely: bool) -> dict[str, list[Starter]]:
    found = defaultdict(list)
    shell = set(project.fact(shell_scripts))
    for path in naming(project, _running_files, mentions):
        text = project.read(path).decode("latin-1")
        meant = list(mentions.indirect(text, is_python=source_suffix(path) == ".py"))
        for mention in mentions.pattern.finditer(text) if path not in shell else ():
            # A working directory may be set in too many ways to follow.
            meant.append((mention.start(), mentions.meant(mention, path, "" if surely else None)))
        for offset, meaning in meant:
            line = text.count("\n", 0, offset) + 1
            if _is_live(project, path, line, text[text.rfind("\n", 0, offset) + 1 : offset]):
                found[meaning].append(Starter(path, line))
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


def _running_files(project: Project) -> list[Path]:
    may_run = re.compile(rf"{SWEPT}|/(?!README)[^/]*\.txt$").search  # Lists of commands too.
    named = (p for p in project.files if may_run(p.as_posix()) and not _RUNS_NOTHING.match(p.name))
    return [path for path in named if _is_users_text(project.read(path, 1000))]


def _is_users_text(beginning: bytes) -> bool:
    return b"\0" not in beginning and not _OUR_RECORDS.match(beginning)
