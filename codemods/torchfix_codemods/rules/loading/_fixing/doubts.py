"""What elsewhere in a project can be upset by a load's fix."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchfix.api import Code, Context, Function, Module, Project, bind, last_name, values
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.environ import computed_write, spelled_writes
from torchfix_codemods.idioms.handlers import expectations
from torchfix_codemods.idioms.replaced import has_stand_in, is_replaced
from torchfix_codemods.idioms.unseen_imports import LOADERS, registered_names
from torchfix_codemods.jobs.launchers.commands import documented_lines
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.rules.loading._fixing.entries import DYNAMO, Entry

_IMPORTED_BY_DYNAMO = (
    *("cProfile", "colorama", "colorsys", "decimal", "fractions", "getpass", "hmac", "mpmath"),
    *("optree", "profile", "pstats", "secrets", "shlex", "statistics", "sympy", "tabulate"),
    *("flint", "gmpy", "gmpy2", "spmd_types", "termios", "tqdm", "triton", "unicodedata"),
)
_SHADOWS = re.compile(rf"[/\\]({'|'.join(_IMPORTED_BY_DYNAMO)})(\.py|[/\\]__init__\.py)$")
_LISTERS = ("getmembers", "vars", "dir", "__dict__")
_FINDS_MODULES = (*LOADERS, "module_from_spec")
_SETTERS = ("environ", "putenv", "setenv", "load_dotenv")
_CACHE = "TORCHINDUCTOR_CACHE_DIR"
_MAY_LACK_CACHE = rf"(?s)(readOnlyRootFilesystem|read_only): *true|\brun\b.* --read-only|{_CACHE}"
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
    if has_stand_in(context, "torch.serialization"):
        return "the project swaps torch for a stand-in, on which the new code may fail"
    if any(" import " in each.line and not each.is_late for each in imports):
        if _is_in_settings(project, load):
            return "whatever reads this file's names as settings would get the new imports too"
        if label := _lister(project, folder, load):
            return f"{label} lists what a module holds, which may include the new imports"
    if any(DYNAMO in entry.names for entry in entries):
        if why := project.kept(_against_dynamo, folder) or _set_by_computed_key(project, load):
            return why
        if is_replaced(context, "os.makedirs"):
            return "the project swaps `os.makedirs`, which `torch._dynamo` calls as it is imported"
        if (is_local or "fullgraph" in load.module.words) and is_replaced(context, "torch.load"):
            return "the project swaps `torch.load`, and the new code would run around the stand-in"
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


def _lister(project: Project, folder: Path, load: Code) -> str:
    """A file that goes through the members of this one, or of a module that it does not name."""
    module = load.module
    tables = (module.tree.parent(call) for call in module.calls("builtins.globals"))
    if not all(isinstance(each, ast.Subscript) for each in tables):
        return "this file"
    names = (load.path.stem, load.path.parent.name)
    named = (project.fact(_lister_of, folder, name) for name in names if name.isidentifier())
    return next(filter(None, named), "") or project.kept(_lister_of_any, folder)


def _lister_of(project: Project, folder: Path, name: str) -> str:
    for module in _modules_with(project, folder, name, _LISTERS):
        if not _listed(module).isdisjoint(module.uses_or_aliases(name)):
            return project.label(module.path)
    return ""


def _lister_of_any(project: Project, folder: Path) -> str:
    for module in _modules_with(project, folder, "exec"):
        if any("import *" in module.code(call) for call in module.calls("builtins.exec")):
            return project.label(module.path)
    for module in _modules_with(
        project, folder, (*_FINDS_MODULES, "sys"), (*_FINDS_MODULES, "modules"), _LISTERS
    ):
        held = (each for owner in _listed(module) for each in values(module, owner, "file"))
        if any(_is_found_by_name(each.code) for each in held):
            return project.label(module.path)
    return ""


def _is_found_by_name(code: Code) -> bool:
    parts = code.module.sources(code.node)
    names = (code.module.resolve(part) or last_name(part) for part in parts)
    return any(name == "sys.modules" or last_part(name) in _FINDS_MODULES for name in names)


def _listed(module: Module) -> set[ast.expr]:
    """The objects whose members it goes through."""
    found: set[ast.expr] = set()
    for use in (use for name in _LISTERS for use in module.uses(name)):
        if call := module.call_of(use):
            if not isinstance(module.tree.parent(call), ast.Subscript):
                found.update(call.args[:1])
        elif isinstance(use, ast.Attribute) and use.attr == "__dict__":
            if not isinstance(module.tree.parent(use), ast.Subscript):
                found.add(use.value)
    return found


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
    for module in _modules_with(project, folder, "sys", "modules"):
        if _changes_modules(module):
            label = project.label(module.path)
            return f"{label} changes `sys.modules`, where `torch._dynamo` looks for many packages"
    for module in _modules_with(project, folder, "manual_seed"):
        if not all(map(module.call_of, module.references("torch.manual_seed"))):
            label = project.label(module.path)
            return f"{label} passes `manual_seed` on, which cannot be pickled after `torch._dynamo`"
    for name in filter(_SHADOWS.search, project.python_names(str(folder))):
        # Also inside a package, whose folder a script in it or `sys.path` may put first.
        return f"`torch._dynamo` may import {project.label(Path(name))} in place of a namesake"
    return project.fact(_without_cache_folder)


def _changes_modules(module: Module) -> bool:
    """A stand-in has no `__spec__`, and a table that is put back has dynamo imported twice."""
    is_patched = module.uses("patch") and module.uses("dict")
    return bool(is_patched or registered_names(module))


def _without_cache_folder(project: Project) -> str:
    for line in documented_lines(project, "readOnlyRootFilesystem", "read_only", "only", _CACHE):
        if re.search(_MAY_LACK_CACHE, line.code):
            label = project.label(line.path)
            return f"check that {label} leaves `torch._dynamo` a cache folder that it can make"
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
