"""The fix that moves the NCCL switch out of a script, and what makes it unsafe."""

import ast
from itertools import takewhile

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Function,
    InsertBefore,
    InsertInFile,
    Module,
    Project,
    Unprovable,
    abridged,
    definition,
    exists,
    last_name,
    string,
)
from torchfix_codemods.idioms.environ import computed_write
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.idioms.start_up import earlier_group, entry_path, is_main_guard
from torchfix_codemods.jobs.launchers.shell import Start, redefined
from torchfix_codemods.jobs.launchers.starts import starts
from torchfix_codemods.jobs.launchers.unnamed import unnamed_start
from torchfix_codemods.releases.table import PACKAGES
from torchfix_codemods.releases.variables import NCCL_SWITCH
from torchfix_codemods.rules.environment._env_files import ANY_HOME, how_to_load, new_home
from torchfix_codemods.rules.environment._writes import Write, fragile_read, writes

_BY_HAND = "move it to the launcher by hand"
_DIFFERS = "sets it differently; keep one value there, and delete it here"
_CHANGE_VARIABLES = ("environ", "environb", "putenv", "unsetenv", "load_dotenv")
_NEVER_A_SCRIPT = ("__init__.py", "__main__.py", "conftest.py", "sitecustomize.py")

_Moved = tuple[list[Edit], str, str]  # The edits, where to for the comment, and the warning.


def move(module: Module, context: Context, write: Write, alone: bool) -> Fix:
    value = string(write.value)
    if not isinstance(write.value, ast.Constant):
        raise Unprovable(f"the value is computed; {_BY_HAND}")
    if value not in ("0", "1"):
        advice = 'delete it, or set it to "0" in the launcher'
        raise Unprovable(f"{write.value.value!r} does nothing; {advice}")
    path = entry_path(module, write.node)
    if not path:
        raise Unprovable(f"it does not run on every start; {_BY_HAND}")
    if sent := _handed_on(module, path):
        raise Unprovable(f"line {sent.lineno} may run it in another process; {_BY_HAND}")
    if not write.removal:
        raise Unprovable(f"it is not a plain assignment that can be taken out; {_BY_HAND}")
    if not alone:
        raise Unprovable(f"the file sets it more than once; {_BY_HAND}")
    if context.from_stdin:
        raise Unprovable(f"the fix edits a second file, which stdin cannot; {_BY_HAND}")
    in_test = _importing_test(module, context, write)
    given = f'"${{{NCCL_SWITCH}-{value}}}"' if write.is_default else value
    setting = f"{NCCL_SWITCH}={given}"
    if launches := starts(context.project, context.path):
        edits, where, warning = _into_launchers(context.project, launches, setting)
    else:
        edits, where, warning = _into_env_file(module, context, setting)
    comment = InsertBefore(
        module.tree.statement(write.node), f"# {NCCL_SWITCH}={value} moved to {where}"
    )
    risk = _risk(module, context, write, path) or in_test
    risk = risk or _rival(module, context, write, is_passed_in=bool(launches))
    return Fix([*write.removal, comment, *edits], safe=not risk, note=risk, warning=warning)


def _handed_on(module: Module, path: list[ast.AST]) -> ast.expr | None:
    """A use of a function on the way other than calling it. `spawn` passes the environment on."""
    for function in map(module.tree.body_scope, path):
        for use in module.uses(function.name) if isinstance(function, Function) else ():
            holder = module.tree.parent(use)
            call = module.tree.parent(holder) if isinstance(holder, ast.keyword) else holder
            is_spawned = last_name(getattr(call, "func", call)) in ("spawn", "Process")
            if definition(module, use) is function and not module.call_of(use) and not is_spawned:
                return use
    return None


def _importing_test(module: Module, context: Context, write: Write) -> str | None:
    """It raises if other modules can run the assignment, which then no launcher covers."""
    project = context.project
    if context.path.name in _NEVER_A_SCRIPT:
        raise Unprovable(f"this file runs without being named; {_BY_HAND}")
    if any(map(is_main_guard, module.control.branches(write.node))):
        return None
    risk = None
    for importer in project.importers(context.path):
        if not project.is_test(importer):
            raise Unprovable(f"{project.label(importer)} imports this module; {_BY_HAND}")
        if project.mentions(importer, ("NCCL|nccl|distributed",)):
            risk = f"{project.label(importer)} would run without it; set it there"
    return risk


def _risk(module: Module, context: Context, write: Write, path: list[ast.AST]) -> str | None:
    if write.is_putenv:
        return "PyTorch does not see a `putenv`, so moving it switches the backend"
    if group := earlier_group(module, context, path):
        return f"it has no effect if line {group.lineno} creates the group; moved, it will"
    is_guarded = any(map(is_main_guard, module.control.branches(write.node)))
    if place := unnamed_start(context.project, context.path, is_guarded):
        return f"{place} may start this script too; set it there"
    return None


def _rival(module: Module, context: Context, write: Write, is_passed_in: bool) -> str | None:
    """Other code of the program that needs the variable, or may undo what the launcher sets."""
    project = context.project
    above = (folder for folder in context.path.parents if folder.is_relative_to(project.root))
    packages = list(takewhile(exists, (folder / "__init__.py" for folder in above)))
    is_first = _runs_first(module, write) and not packages
    words = (NCCL_SWITCH, *(() if is_first else _CHANGE_VARIABLES))
    others = module.neighbours.in_program(*words, as_script=True) if module.neighbours else []
    if others is None:
        return "too many files use the environment to read them all; check that none sets it"
    files = {context.path: module} | {each.path: each for each in others}
    files |= {path: each for path in packages if (each := project.module(path))}
    for path, each in files.items():
        own = write if each is module else None
        where = "line " if own else f"{project.label(path)}:"
        rivals = (other.node for other in writes(each, NCCL_SWITCH) if not own)
        if node := next(rivals, None) or (None if is_first else computed_write(each)):
            return f"{where}{node.lineno} may set or clear it too, and would then win"
        if read := fragile_read(each, NCCL_SWITCH, own, is_passed_in):
            return f"{where}{read.lineno} reads it, and may fail or differ once it has moved"
    return None


def _runs_first(module: Module, write: Write) -> bool:
    """Before any code of the project's that could touch the environment."""
    for statement in module.tree.root.body:
        if statement is module.tree.statement(write.node):
            return True
        names = [
            module.scopes.imported_by[alias]
            for alias in getattr(statement, "names", ())
            if isinstance(alias, ast.alias)
        ]
        is_library = names and all(is_foreign(n) or n.partition(".")[0] in PACKAGES for n in names)
        if not is_library and not (isinstance(statement, ast.Expr) and string(statement.value)):
            return False
    return False


def _fits_comment(name: str) -> bool:
    """In every encoding, and on one line."""
    return name.isascii() and name.isprintable()


def _into_launchers(project: Project, launches: list[Start], setting: str) -> _Moved:
    edits: list[Edit] = []
    for path, line, words, offset in launches:
        place = f"{project.label(path)}:{line}"
        present = [word for word in words if word.startswith(f"{NCCL_SWITCH}=")]
        if offset is None:
            raise Unprovable(
                f"{place} may start this script; set it there too, then delete it here"
            )
        if present and present[-1] != setting:
            raise Unprovable(f"{place} {_DIFFERS}")
        if not present:
            source = project.fact(Project.read, path)
            edits.append(InsertInFile(path, source, offset, f"{setting} ".encode()))
    if f"{NCCL_SWITCH}=" in project.kept(redefined):
        raise Unprovable(f"a shell script sets it without exporting it; {_BY_HAND}")
    places = list(dict.fromkeys(project.label(launch.path) for launch in launches))
    names = list(dict.fromkeys(launch.path.name for launch in launches))
    where = ", ".join(names)
    if not _fits_comment(where) or (len(names) > 1 and len(where) > 40):
        where = "the launcher"
    warning = f"{setting} moved to {abridged(places, 3)}. Set it for any other start of the script."
    return edits, where, warning


def _into_env_file(module: Module, context: Context, setting: str) -> _Moved:
    if not (path := new_home(module)):
        raise Unprovable(f"git would ignore the file that it moves to; {_BY_HAND}")
    label, line = context.project.label(path), f"export {setting}".encode()
    original = context.project.read(path) if exists(path) else None
    edits: list[Edit] = []
    if original is None or NCCL_SWITCH.encode() not in original:
        old = original or b""
        newline = b"\r\n" if b"\r\n" in old else b"\n"
        separator = newline if old and not old.endswith(b"\n") else b""
        edits.append(InsertInFile(path, original, len(old), separator + line + newline))
    elif line not in original.splitlines():
        raise Unprovable(f"{label} {_DIFFERS}")
    warning = (
        f"ACTION NEEDED: `{line.decode()}` moved to {label}, and nothing loads that file yet: "
        f"{how_to_load(context.project, path)}."
    )
    return edits, path.name if _fits_comment(path.name) else ANY_HOME, warning
