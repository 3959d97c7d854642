"""The script takes `--local_rank`, but since PyTorch 2.0 `torch.distributed.launch` passes
`--local-rank`, so the script stops at an unknown argument.

```python
parser.add_argument("--local_rank", type=int, default=0)                  # before
parser.add_argument("--local-rank", "--local_rank", type=int, default=0)  # after
```

The attribute is still `local_rank`. `torchrun` passes neither flag, and never did: a script that
moves to it has to read `LOCAL_RANK`.

It breaks if the project starts the script with that launcher, and is otherwise only a warning. A
script that reads `LOCAL_RANK`, itself or in what it imports, or that is written for DeepSpeed,
which keeps the old spelling, is then left alone. The fix is unsafe if the method may be one of the
project's own, or if a file that may share the parser has the new flag.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Context,
    Fix,
    Module,
    NoFix,
    PrependArgument,
    Project,
    Report,
    Rule,
    Severity,
    bind,
    last_name,
    string,
)

_OLD, _NEW, _VARIABLE = "--local_rank", "--local-rank", "LOCAL_RANK"
_MESSAGE = f"since PyTorch 2.0 `distributed.launch` passes `{_NEW}`, which this parser lacks"
_LAUNCH = re.compile(rb"distributed\.launch\b(?:\\\r?\n|.)*")
_HOLD_COMMANDS = ("", ".sh", ".bash", ".slurm", ".sbatch", ".sub", ".md", ".rst", ".yml", ".yaml")


def check(module: Module, context: Context) -> Iterator[Report]:
    uses = (use for name in ("add_argument", "option") for use in module.uses(name))
    options = {call: [*map(string, call.args)] for call in filter(None, map(module.call_of, uses))}
    if any(_NEW in flags for flags in options.values()):
        return
    for call, flags in options.items():
        if _OLD in flags and not _is_never_parsed(module, call) and _is_affected(module, context):
            fix = _fix(module, context, call, flags)
            severity: Severity = "breaks" if _is_launched(context) else "warns"
            yield Report(call.args[flags.index(_OLD)], _MESSAGE, fix, severity)


def _is_never_parsed(module: Module, call: ast.Call) -> bool:
    """A script's own parser that is only ever given options."""
    parser = getattr(call.func, "value", None)
    if not isinstance(parser, ast.Name):
        return False
    if module.resolve(getattr(module.value(parser), "func", call)) != "argparse.ArgumentParser":
        return False
    if module.tree.parent(module.tree.statement(call)) is module.tree.root:
        return False  # Another file may import it.
    reads = (module.tree.parent(use) for use in module.uses(parser.id))
    return all(getattr(read, "attr", "") == "add_argument" for read in reads)


def _is_affected(module: Module, context: Context) -> bool:
    if module.fact(_reads_variable):
        is_lenient = module.uses("parse_known_args") and not module.uses("parse_args")
        return not (is_lenient and _VARIABLE in module.text) and _is_launched(context)
    return "deepspeed" not in module.text.lower() or _is_launched(context)


def _reads_variable(module: Module) -> bool:
    return _VARIABLE in module.text or any(module.run_by_imports(_VARIABLE))


def _is_launched(context: Context) -> bool:
    """Itself, or a script that takes its parser from here, at most two imports away."""
    project, scripts = context.project, {context.path}
    launchers = project.fact(_launchers)
    for _ in range(2 if launchers else 0):
        scripts |= {importer for script in scripts for importer in project.importers(script)}
    return any(
        re.search(rb"(?<![\w-])%s\b" % re.escape(script.name.encode()), project.read(launcher))
        for script in scripts
        for launcher in launchers
        if _share_a_tree(launcher.parent, script.parent)
    )


def _share_a_tree(first: Path, second: Path) -> bool:
    """One holds the other, or the launcher lies in a folder such as `scripts` beside the script."""
    home = first.parent if first.name in ("bin", "docs", "script", "scripts", "tools") else first
    return first.is_relative_to(second) or second.is_relative_to(home)


def _launchers(project: Project) -> list[Path]:
    """The files with a command that passes the flag."""
    return [
        path
        for path in project.files
        if path.suffix in _HOLD_COMMANDS
        and any(not re.search(rb"use.env", c) for c in _LAUNCH.findall(project.read(path)))
    ]


def _fix(module: Module, context: Context, call: ast.Call, flags: list[str | None]) -> Fix | NoFix:
    # The first long flag names the attribute.
    if next(f for f in flags if not f or f.startswith("--")) != _OLD and "dest" not in bind(call):
        return NoFix(f'add `"{_NEW}"` after the other flags')
    note = _risk(module, context, call)
    return Fix([PrependArgument(call, f'"{_NEW}"')], safe=not note, note=note)


def _risk(module: Module, context: Context, call: ast.Call) -> str | None:
    from torchfix_codemods.idioms.own_methods import own_method

    name, project = last_name(call.func), context.project
    if not (module.resolve(call.func) or "").startswith("click."):
        is_method = isinstance(call.func, ast.Attribute) and not module.resolve(call.func)
        made = module.value(getattr(call.func, "value", call))
        is_shown = module.resolve(getattr(made, "func", made)) == "argparse.ArgumentParser"
        is_usual = is_method and name == "add_argument"
        if not is_shown and (not is_usual or own_method(module, context, name)):
            return f"check that this `{name}` takes two flags"
    # A parser refuses the same flag twice.
    adding = project.search(project.sub_project(context.path), f"{_NEW}[\"']")
    others = [
        path for path in adding if path != context.path and not project.mentions(path, (_OLD,))
    ]
    related = project.program(context.path) if others else frozenset()
    sharing = (project.label(path) for path in others if str(path) in related)
    return next((f"check that {label} does not add it too" for label in sharing), None)


rule = Rule("TOR552", "launcher-flag", __doc__, (_OLD,), check, since="2.0")
