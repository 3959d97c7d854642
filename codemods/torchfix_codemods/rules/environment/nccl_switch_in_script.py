"""`TORCH_DIST_USE_NCCL2=0` rolls PyTorch 2.15 back to the old NCCL backend. It is read once, when
NCCL is first used, and must be the same on every rank, so it belongs in the launcher. PyTorch 2.16
ignores it.

Deleting a working assignment would silently switch the backend, so the value is moved, never
dropped. It is set for the one command in each shell or Slurm launcher that names the script:

```sh
TORCH_DIST_USE_NCCL2=0 torchrun --nproc-per-node 8 train.py
```

A `setdefault` stays a default: `TORCH_DIST_USE_NCCL2="${TORCH_DIST_USE_NCCL2-0}"`. A comment with
the value stays where the assignment was. A job that is started by hand, or from outside the
project, needs the variable too.

If nothing in the project starts the script, the value is exported in `<script>.env` beside it, such
as `train.py.env`, or in `train.nccl.sh` if git ignores that name. **Nothing loads that file** until
you add the line that the warning gives, and a finding stays until then.

It covers item assignment, `setdefault`, `update`, `|=` and `os.putenv`.

### Unsafe fixes

- The assignment has no effect today, so moving it starts the rollback: it comes after the group
  is created, or it uses `os.putenv`, which does not change the `os.environ` that PyTorch reads.
- A file of the program also reads the variable in a way that may raise when it is unset, such as
  `os.environ[...]` or `int(os.getenv(...))`.
- Another file of the program sets it, or code that may run first changes variables that it does
  not spell out, as `os.environ.update(config)` does. The launcher's value would lose to those.
- The script has a symbolic link, or its sub-project runs a file whose name it works out, as with
  `python "$1"`, `[sys.executable, path]` or `import_module(name)`.
- A test that mentions NCCL or `distributed` imports the script, and so would run without the value.

### Reported, not fixed

- Conditional and computed values, a key held in a variable, and a mapping that is applied later.
- Values other than `"0"` and `"1"`, such as `"false"`, which do nothing.
- A function that is also handed to something else to run, such as Ray.
- Modules that other modules import, a `__main__.py`, and input from stdin.
- A script that something other than a shell command may start: a Dockerfile, a Makefile, a CI,
  Compose or Kubernetes file, an entry point, a notebook or another program. Any mention outside
  prose and comments counts, and so does a name that is put together, such as `train_$size.py`.
- No launcher, if git would ignore the new file under both names.
- A launcher in which a prefix is not known to reach the script. It does reach it through `python`,
  `torchrun` and `accelerate`, after `srun`, `exec`, `nohup`, `timeout`, `uv run` and the like. It
  may not through a shell function, a here-document, `env -i`, `ssh`, `docker`, `mpirun`,
  `deepspeed` or a limited `--export`, or in a copy of the script.

### Left alone

- Reads, `monkeypatch.setenv`, and an `env` mapping for a child process.
- Everything under `--target 2.16`, where TOR518 deletes the setting instead.
"""

import ast
from collections.abc import Iterator
from itertools import takewhile

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Function,
    InsertBefore,
    InsertInFile,
    Module,
    NoFix,
    Report,
    Rule,
    Unprovable,
    abridged,
    definition,
    exists,
    last_name,
    string,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.idioms.start_up import earlier_group, entry_path, is_main_guard
from torchfix_codemods.releases.table import PACKAGES
from torchfix_codemods.releases.variables import NCCL_SWITCH
from torchfix_codemods.rules.environment._writes import Write, computed_write, fragile_read, writes

_MESSAGE = f"PyTorch 2.15 needs the same `{NCCL_SWITCH}` on every rank"
_BY_HAND = "move it to the launcher by hand"
_NEVER_A_SCRIPT = ("__init__.py", "__main__.py", "conftest.py", "sitecustomize.py")


def check(module: Module, context: Context) -> Iterator[Report]:
    found = list(writes(module, NCCL_SWITCH))
    for write in found:
        try:
            yield Report(write.node, _MESSAGE, _move(module, context, write, alone=len(found) == 1))
        except Unprovable as reason:
            yield Report(write.node, _MESSAGE, NoFix(str(reason)))


def _move(module: Module, context: Context, write: Write, alone: bool) -> Fix:
    from torchfix_codemods.rules.environment._starters import other_starters

    value = string(write.value)
    if not isinstance(write.value, ast.Constant):
        raise Unprovable(f"the value is computed; {_BY_HAND}")
    if value not in ("0", "1"):
        raise Unprovable(
            f'{write.value.value!r} does nothing; delete it, or set it to "0" in the launcher'
        )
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
    for starter in other_starters(context.project, context.path):
        place = f"{context.project.label(starter.path)}:{starter.line}"
        raise Unprovable(f"{place} may start this script; set it there too, then delete it here")

    setting = (
        f'{NCCL_SWITCH}="${{{NCCL_SWITCH}-{value}}}"'
        if write.is_default
        else f"{NCCL_SWITCH}={value}"
    )
    moved = _into_launchers(context, setting) or _into_env_file(module, context, setting)
    edits, where, warning = moved
    comment = InsertBefore(
        module.tree.statement(write.node), f"# {NCCL_SWITCH}={value} moved to {where}"
    )
    risk = _risk(module, context, write, path) or in_test or _rival(module, context, write)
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
    from torchfix_codemods.rules.environment._unnamed_starts import unnamed_start

    if write.is_putenv:
        return "PyTorch does not see a `putenv`, so moving it switches the backend"
    if group := earlier_group(module, context, path):
        return f"it has no effect if line {group.lineno} creates the group; moved, it will"
    is_guarded = any(map(is_main_guard, module.control.branches(write.node)))
    if place := unnamed_start(context.project, context.path, is_guarded):
        return f"{place} may start this script too; set it there"
    return None


def _rival(module: Module, context: Context, write: Write) -> str | None:
    """Other code of the program that needs the variable, or may undo what the launcher sets."""
    project = context.project
    above = (folder for folder in context.path.parents if folder.is_relative_to(project.root))
    packages = list(takewhile(exists, (folder / "__init__.py" for folder in above)))
    is_first = _runs_first(module, write) and not packages
    words = NCCL_SWITCH if is_first else f"{NCCL_SWITCH}|environb?|putenv|unsetenv|load_dotenv"
    others = module.neighbours.in_program(words, as_script=True) if module.neighbours else []
    if others is None:
        return "too many files use the environment to read them all; check that none sets it"
    files = {each.neighbours.path: each for each in [module, *others] if each.neighbours}
    files |= {path: each for path in packages if (each := project.module(path))}
    for path, each in files.items():
        own = write if each is module else None
        where = "line " if own else f"{project.label(path)}:"
        rivals = (other.node for other in writes(each, NCCL_SWITCH) if not own)
        if node := next(rivals, None) or (None if is_first else computed_write(each)):
            return f"{where}{node.lineno} may set or clear it too, and would then win"
        if read := fragile_read(each, NCCL_SWITCH, own):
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


def _into_launchers(context: Context, setting: str) -> tuple[list[Edit], str, str] | None:
    from torchfix_codemods.rules.environment._launchers import launches, redefined

    edits: list[Edit] = []
    found = launches(context.project, context.path)
    if found and f"{NCCL_SWITCH}=" in context.project.kept(redefined):
        raise Unprovable(f"a shell script sets it without exporting it; {_BY_HAND}")
    for launch in found:
        place = f"{context.project.label(launch.path)}:{launch.line}"
        present = [text for text in launch.words if text.startswith(f"{NCCL_SWITCH}=")]
        if launch.offset is None:
            raise Unprovable(
                f"{place} may start this script; set it there too, then delete it here"
            )
        if present and present[-1] != setting:
            raise Unprovable(
                f"{place} sets it differently; keep one value there, and delete it here"
            )
        if not present:
            edits.append(
                InsertInFile(launch.path, launch.source, launch.offset, f"{setting} ".encode())
            )
    places = list(dict.fromkeys(context.project.label(launch.path) for launch in found))
    names = list(dict.fromkeys(launch.path.name for launch in found))
    where = ", ".join(names)
    if not _fits_comment(where) or (len(names) > 1 and len(where) > 40):
        where = "the launcher"
    warning = f"{setting} moved to {abridged(places, 3)}. Set it for any other start of the script."
    return (edits, where, warning) if found else None


def _into_env_file(module: Module, context: Context, setting: str) -> tuple[list[Edit], str, str]:
    from torchfix_codemods.rules.environment._env_files import ANY_HOME, how_to_load, new_home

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
        raise Unprovable(f"{label} sets it differently; keep one value there, and delete it here")
    warning = (
        f"ACTION NEEDED: `{line.decode()}` moved to {label}, and nothing loads that file yet: "
        f"{how_to_load(context.project, path)}."
    )
    return edits, path.name if _fits_comment(path.name) else ANY_HOME, warning


rule = Rule(
    "TOR505",
    "nccl-switch-in-script",
    __doc__,
    (NCCL_SWITCH,),
    check,
    since="2.15",
    until="2.16",
    severity="warns",
)
