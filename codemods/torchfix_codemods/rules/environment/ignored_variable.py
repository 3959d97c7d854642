"""Environment variables that PyTorch used to act on, and now silently ignores."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from torchfix.api import Context, Module, NoFix, Report, Rule, TextFile, TextRule
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.variables import CHANGED_VARIABLES, ChangedVariable

_IN_PYTHON = """Python code sets an environment variable that the target release no longer reads.

The variable is found as a key of `os.environ` or of any other mapping, which may be meant for a
child process. It is only reported, since jobs on earlier releases still read it. A file that
sets the new name as well is left alone.
"""
_IN_LAUNCHER = """A launcher, CI file, Dockerfile or `.env` file sets a variable that torch no
longer reads.

Setting it has no effect on the target release, and gives no warning. There is no fix, since jobs
on the earlier release still read it. A file that also sets the variable's new name is left alone.
"""
_NEEDLESS = """A variable asks for what torch does anyway, and is no longer read.

Nothing changes if it stays.
"""
# torch 2.14 already says of these that they are the default.
_NOW_THE_DEFAULT = ("TORCH_NCCL_AVOID_RECORD_STREAMS",)

_Rows = Sequence[ChangedVariable]


def _check_python(rows: _Rows, module: Module, context: Context) -> Iterator[Report]:
    for name, release, replacement, advice in rows:
        if name not in module.text or (replacement and replacement in module.text):
            continue
        keys = (c for c in module.tree.all(ast.Constant) if c.value == name and _is_set(module, c))
        for node in [*keys, *(k for k in module.tree.all(ast.keyword) if k.arg == name)]:
            if context.targets(release) and not depends_on_version(module, node):
                yield Report(node, f"PyTorch {release} ignores `{name}`", NoFix(advice))


def _is_set(module: Module, key: ast.expr) -> bool:
    _, parent, field, _ = module.tree.link(key)
    if isinstance(parent, ast.Call):
        return getattr(parent.func, "attr", None) in ("setdefault", "putenv", "setenv")
    return field == "keys" or isinstance(getattr(parent, "ctx", None), ast.Store)


def _check_launcher(rows: _Rows, file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs.launchers.variables import settings

    for variable in rows:
        if variable.replacement and any(settings(file, variable.replacement)):
            continue
        for place, _ in settings(file, variable.name):
            if context.targets(variable.since):
                message = f"torch {variable.since} no longer reads `{variable.name}`"
                yield Report(place, message, NoFix(variable.advice))


def _rules(advice: bool, *described: tuple[str, str]) -> tuple[Rule, TextRule]:
    rows = [row for row in CHANGED_VARIABLES if (row.name in _NOW_THE_DEFAULT) == advice]
    named = (tuple(row.name for row in rows),)
    in_python = Rule("TOR531", *described[0], named, partial(_check_python, rows))
    in_launcher = TextRule("TOR607", *described[1], FILES, named, partial(_check_launcher, rows))
    severity: Literal["warns", "changes-results"] = "warns" if advice else "changes-results"
    return (
        in_python._replace(advice=advice, severity=severity),
        in_launcher._replace(advice=advice, severity=severity),
    )


rules = (
    *_rules(
        False, ("ignored-variable", _IN_PYTHON), ("changed-variable-in-launcher", _IN_LAUNCHER)
    ),
    *_rules(True, ("needless-variable", _NEEDLESS), ("needless-variable-in-launcher", _NEEDLESS)),
)
