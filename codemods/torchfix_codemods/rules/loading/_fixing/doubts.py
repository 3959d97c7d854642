"""What elsewhere in a project can be upset by a load's fix."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from torchfix.api import Code, Context, Function, Module, Project, bind
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.replaced import is_replaced
from torchfix_codemods.rules.loading._fixing.entries import DYNAMO, Entry

_IMPORTED_BY_DYNAMO = """
    cProfile colorama colorsys decimal fractions getpass hmac mpmath optree profile pstats secrets
    shlex statistics sympy tabulate tqdm triton
"""
_SHADOWS = re.compile(rf"[/\\]({'|'.join(_IMPORTED_BY_DYNAMO.split())})(\.py|[/\\]__init__\.py)$")
_LISTED = r"\b(?:(?:getmembers|vars|dir)\((?:\w+\.)*|(?=\w+\.__dict__[^[]))(\w+)"
_EXPECTS_REFUSAL = r"aises(?:Regex)?\(\s*(?:\w+\.)?UnpicklingError"
_READ_ON_IMPORT = r"""(TORCH(?:DYNAMO|INDUCTOR|_COMPILE)\w*)["'](?:\] *=[^=]|,)"""


def doubt_about(files: Files, load: Code, context: Context, entries: Sequence[Entry]) -> str:
    project, folder = files.project, files.project.sub_project(load.path)
    imports = [each for entry in entries for each in entry.imports]
    if any(each.is_late for each in imports) and not can_import_in(load.module, load.node):
        return "its import would stand in a class, in TorchScript or among `locals()`"
    if any(each.is_recent for each in imports) and is_replaced(context, "torch"):
        return "the project swaps torch for a stand-in, from which the new imports fail"
    if any(" import " in each.line and not each.is_late for each in imports):
        if _is_in_settings(project, load):
            return "whatever reads this file's names as settings would get the new imports too"
        listers = project.fact(_listers, folder)
        for name in sorted(listers.keys() & {load.path.stem, load.path.parent.name}):
            label = project.label(Path(listers[name]))
            return f"{label} lists what `{name}` holds, which would include the new imports"
    if any(DYNAMO in entry.names for entry in entries):
        if why := project.kept(_against_dynamo, folder):
            return why
    return "a caller relies on this load to refuse files" if _is_a_gate(files, load) else ""


def can_import_in(module: Module, place: ast.AST) -> bool:
    """Whether a name that is bound just above `place` stays unnoticed."""
    scope = module.tree.body_scope(place)
    listings = (module.call_of(use) for name in ("locals", "vars") for use in module.uses(name))
    is_scripted = any(module.tree.body_scope(use) is scope for use in module.uses("is_scripting"))
    return not (is_scripted or isinstance(scope, ast.ClassDef)) and not any(
        call and not call.args and module.tree.body_scope(call) is scope for call in listings
    )


def _is_in_settings(project: Project, load: Code) -> bool:
    """Such files are loaded by path, often by another package, so only their names tell."""
    is_at_top = load.module.tree.body_scope(load.node) is load.module.tree.root
    return is_at_top and bool(re.search(r"(?i)config|cfg|settings", project.label(load.path)))


def _listers(project: Project, folder: Path) -> dict[str, str]:
    """By its name, for each object whose members are listed, a file that does so."""
    found = project.matches(folder, "getmembers|vars|dir|__dict__", _LISTED)
    return {name: path for path, names in found.items() for name in names}


def _against_dynamo(project: Project, folder: Path) -> str:
    """It imports many modules that `import torch` does not, and reads its variables only once."""
    for found in project.matches(
        folder, "TORCH(?:DYNAMO|INDUCTOR|_COMPILE)", _READ_ON_IMPORT
    ).values():
        if found:
            return f"`torch._dynamo` may be imported before `{found[0]}` is set"
    for name in filter(_SHADOWS.search, project.python_names(str(folder))):
        path = Path(name)
        holder = path.parents[path.name == "__init__.py"]
        if not project.paths.is_package(str(holder)):
            return f"`torch._dynamo` may import {project.label(path)} in place of a namesake"
    return ""


def _is_a_gate(files: Files, load: Code) -> bool:
    """Whether it asks for the restriction, and a file that names its function expects a refusal."""
    assert isinstance(load.node, ast.expr)
    module, project = load.module, files.project
    call, function = module.call_of(load.node), module.tree.body_scope(load.node)
    if not call or "weights_only" not in bind(call) or not isinstance(function, Function):
        return False
    calling = rf"{function.name}\((?<!def {function.name}.)"
    expecting = project.search(files.folder, "UnpicklingError")
    return any(project.mentions(path, (calling,)) for path in expecting)


def expected_refusal(files: Files) -> str:
    """What is allowed for the whole process is allowed to a test that expects a refusal, too."""
    for path in files.project.search(files.folder, _EXPECTS_REFUSAL):
        return f"{files.project.label(path)} expects a load to be refused, and this allows for all"
    return ""
