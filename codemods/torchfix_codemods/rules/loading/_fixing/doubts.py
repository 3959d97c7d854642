"""What elsewhere in a project can be upset by a load's fix."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchfix.api import Code, Context, Function, Module, Project, bind, last_name
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.environ import computed_write, spelled_writes
from torchfix_codemods.idioms.handlers import expectations
from torchfix_codemods.idioms.patches import patches
from torchfix_codemods.idioms.replaced import is_replaced
from torchfix_codemods.jobs.launchers.commands import documented_lines
from torchfix_codemods.rules.loading._fixing.entries import DYNAMO, Entry

_IMPORTED_BY_DYNAMO = (
    *("cProfile", "colorama", "colorsys", "decimal", "fractions", "getpass", "hmac", "mpmath"),
    *("optree", "profile", "pstats", "secrets", "shlex", "statistics", "sympy", "tabulate"),
    *("tqdm", "triton"),
)
_SHADOWS = re.compile(rf"[/\\]({'|'.join(_IMPORTED_BY_DYNAMO)})(\.py|[/\\]__init__\.py)$")
_LISTERS = ("getmembers", "vars", "dir", "__dict__")
_SETTERS = ("environ", "putenv", "setenv", "load_dotenv")
_READ_ONLY = r"(?s)(readOnlyRootFilesystem|read_only): *true|\brun\b.* --read-only"
# The variables that it reads, and `import torch` does not. The proof suite checks the list.
READ_BY_DYNAMO = re.compile(
    r"\w*(AOT|AUTOTUN|COMPILE|DYNAMO|FAKE_|INDUCTOR)\w*|CI|CXX|HOME|L(OG)?NAME|TE?MP|TMPDIR"
    r"|(CUTLASS|MPMATH|PARTITIONER|SAGE|SYMPY|TRITON|UNSAFE|_PYTHON)_\w+|USER(NAME)?"
    r"|PYTHONUSERBASE|LOG_TLPARSE|ENABLE_\w*(TMA|TEMPLATE)\w*"
)


def doubt_about(files: Files, load: Code, context: Context, entries: Sequence[Entry]) -> str:
    project, folder = files.project, files.project.sub_project(load.path)
    imports = [each for entry in entries for each in entry.imports]
    is_local = any(each.is_late for each in imports) or (imports and _imports_locally(load))
    if is_local and not can_import_in(load.module, load.node):
        return "its import would stand in a class, in TorchScript or among `locals()`"
    if any(each.is_recent for each in imports) and is_replaced(context, "torch"):
        return "the project swaps torch for a stand-in, from which the new imports fail"
    if any(" import " in each.line and not each.is_late for each in imports):
        if _is_in_settings(project, load):
            return "whatever reads this file's names as settings would get the new imports too"
        for name in (load.path.stem, load.path.parent.name):
            if label := project.fact(_lister_of, folder, name):
                return f"{label} lists what `{name}` holds, which would include the new imports"
    if any(DYNAMO in entry.names for entry in entries):
        if why := project.kept(_against_dynamo, folder) or _set_by_computed_key(project, load):
            return why
    return "a caller relies on this load to refuse files" if _is_a_gate(files, load) else ""


def _imports_locally(load: Code) -> bool:
    """New imports join those of the load's own function."""
    scope = load.module.tree.body_scope(load.node)
    return isinstance(scope, Function) and bool(load.module.scopes.bindings(scope, "torch"))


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


def _modules_with(
    project: Project, folder: Path, *words: str | tuple[str, ...]
) -> Iterator[Module]:
    return filter(None, map(project.module, project.files_with(folder, *words)))


def _lister_of(project: Project, folder: Path, name: str) -> str:
    """A file that goes through the members of something of this name."""
    for module in _modules_with(project, folder, name, _LISTERS) if name.isidentifier() else ():
        for use in module.uses_or_aliases(name):
            match holder := module.tree.parent(use):
                case ast.Call(function) if last_name(function) in _LISTERS:
                    return project.label(module.path)
                case ast.Attribute(attr="__dict__"):
                    if not isinstance(module.tree.parent(holder), ast.Subscript):
                        return project.label(module.path)
    return ""


def _set_by_computed_key(project: Project, load: Code) -> str:
    for path in project.kept(_computing_keys, project.sub_project(load.path)):
        if str(path) in project.fact(Project.program, load.path):
            return f"`torch._dynamo` may be imported before {project.label(path)} sets variables"
    return ""


def _computing_keys(project: Project, folder: Path) -> list[Path]:
    return [each.path for each in _modules_with(project, folder, _SETTERS) if computed_write(each)]


def _against_dynamo(project: Project, folder: Path) -> str:
    """It imports many modules that `import torch` does not, and reads its variables only once."""
    for module in _modules_with(project, folder, _SETTERS):
        for name in filter(READ_BY_DYNAMO.fullmatch, spelled_writes(module)):
            return f"`torch._dynamo` may be imported before `{name}` is set"
    for module in _modules_with(project, folder, "modules", _IMPORTED_BY_DYNAMO):
        for patch in module.fact(patches):
            if patch.name in _IMPORTED_BY_DYNAMO:
                return f"`torch._dynamo` may import the project's stand-in for `{patch.name}`"
    for name in filter(_SHADOWS.search, project.python_names(str(folder))):
        # Also inside a package, whose folder a script in it or `sys.path` may put first.
        return f"`torch._dynamo` may import {project.label(Path(name))} in place of a namesake"
    return project.fact(_read_only_container)


def _read_only_container(project: Project) -> str:
    for line in documented_lines(project, "readOnlyRootFilesystem", "read_only", "only"):
        if re.search(_READ_ONLY, line.code):
            label = project.label(line.path)
            return f"`torch._dynamo` makes a cache folder, and {label} has a read-only container"
    return ""


def _is_a_gate(files: Files, load: Code) -> bool:
    """Whether it asks for the restriction, and a file that names its function expects a refusal."""
    assert isinstance(load.node, ast.expr)
    module, project = load.module, files.project
    call, function = module.call_of(load.node), module.tree.body_scope(load.node)
    if not call or "weights_only" not in bind(call) or not isinstance(function, Function):
        return False
    expecting = _modules_with(project, files.folder, "UnpicklingError", function.name)
    return any(each.uses(function.name) for each in expecting)


def expected_refusal(files: Files) -> str:
    """What is allowed for the whole process is allowed to a test that expects a refusal, too."""
    for module in _modules_with(files.project, files.folder, "UnpicklingError"):
        if any(module.uses("UnpicklingError", call) for call in expectations(module)):
            label = files.project.label(module.path)
            return f"{label} expects a load to be refused, and this allows for all"
    return ""
