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
project's own, if a file that may share the parser adds the new flag or one that it computes, if
code reads the arguments that the parser leaves over, or if a command shortens a flag to `--local`.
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
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.sharing import directory_of_users, is_shared

_OLD, _NEW, _VARIABLE = "--local_rank", "--local-rank", "LOCAL_RANK"
_MESSAGE = f"since PyTorch 2.0 `distributed.launch` passes `{_NEW}`, which this parser lacks"
_LAUNCH = r"(?s)distributed\.launch\b(?!.*use.env)"
_STARTS = [_NEW[:length] for length in range(3, len(_NEW))]  # Each now fits one more flag.
_SHORTENED = rf"(?s)(?:python|torchrun|\.py\b).*? (?:{'|'.join(_STARTS)})[ =]"
_IN_SOURCE = rf"""(?:{"|".join(_STARTS)})["'= ]"""
_PARSER = "argparse.ArgumentParser"
_SHOW_FLAGS = ("option_strings", "_option_string_actions", "argument_name")
_LENIENT = "parse_known_args"
_PLAIN_METHODS = ("add_argument", "error", "parse_args", _LENIENT, "set_defaults")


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


def _made_parser(module: Module, call: ast.Call) -> ast.Call | None:
    """Where the object of this method is made, if it is surely argparse's."""
    made = module.value(getattr(call.func, "value", call))
    return made if isinstance(made, ast.Call) and module.resolve(made.func) == _PARSER else None


def _is_never_parsed(module: Module, call: ast.Call) -> bool:
    """A script's own parser that is only ever given options."""
    parser = getattr(call.func, "value", None)
    if not isinstance(parser, ast.Name) or not _made_parser(module, call):
        return False
    if module.tree.parent(module.tree.statement(call)) is module.tree.root:
        return False  # Another file may import it.
    reads = (module.tree.parent(use) for use in module.uses(parser.id))
    return all(getattr(read, "attr", "") == "add_argument" for read in reads)


def _is_affected(module: Module, context: Context) -> bool:
    if module.fact(_reads_variable):
        is_lenient = module.uses(_LENIENT) and not module.uses("parse_args")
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
        project.mentions(launcher, (rf"(?<![\w-]){re.escape(script.name)}\b",))
        for script in scripts
        for launcher, home in launchers.items()
        if launcher.is_relative_to(script.parent) or script.is_relative_to(home)
    )


def _launchers(project: Project) -> dict[Path, Path]:
    """The files with a command that passes the flag, each with the code that it is for."""
    from torchfix_codemods.jobs.launchers.commands import documented_lines
    from torchfix_codemods.jobs.reach import served_by

    paths = {
        line.path for line in documented_lines(project, "launch") if re.search(_LAUNCH, line.text)
    }
    homes = {path: served_by(project, path) for path in paths}
    return {path: home.parent if home.name == "docs" else home for path, home in homes.items()}


def _fix(module: Module, context: Context, call: ast.Call, flags: list[str | None]) -> Fix | NoFix:
    # The first long flag names the attribute.
    if next(f for f in flags if not f or f.startswith("--")) != _OLD and "dest" not in bind(call):
        return NoFix(f'add `"{_NEW}"` after the other flags')
    note = _risk(module, context, call)
    return Fix([PrependArgument(call, f'"{_NEW}"')], safe=not note, note=note)


def _risk(module: Module, context: Context, call: ast.Call) -> str | None:
    name, project = last_name(call.func), context.project
    if not (module.resolve(call.func) or "").startswith("click."):
        is_method = isinstance(call.func, ast.Attribute) and not module.resolve(call.func)
        is_usual = is_method and name == "add_argument"
        if not _made_parser(module, call) and (not is_usual or own_method(module, context, name)):
            return f"check that this `{name}` takes two flags"
    users = directory_of_users(context)
    is_in_source = re.search(_IN_SOURCE, module.text) or project.search(users, _IN_SOURCE)
    if is_in_source or project.fact(_is_shortened):
        return "a command shortens a flag, which then fits the new one too"
    if "fromfile_prefix_chars" in module.words:
        return "check that no file of arguments shortens a flag to `--local`"
    if project.files_with(users, _SHOW_FLAGS):
        return "some code reads a parser's `option_strings`, where the new flag comes first"
    if project.files_with(users, "conflict_handler"):
        return "a parser may override the old flag alone, which would leave the new one's default"
    neighbours = None if _stays_here(module, call) else module.neighbours
    others = neighbours.in_program(name, _LENIENT) if neighbours else []
    if others is None:
        return "check that no other file adds it too"
    for other in (module, *others):
        if any(_keeps_leftovers(other, use) for use in other.uses(_LENIENT)):
            return f"check that nothing takes the flag from what `{_LENIENT}` leaves over"
        # A parser refuses the same flag twice.
        if any(_may_add_it(other, added) for added in map(other.call_of, other.uses(name))):
            label = project.label(other.neighbours.path) if other.neighbours else "this file"
            return f"check that {label} does not add it too"
    return None


def _stays_here(module: Module, call: ast.Call) -> bool:
    """Whether the parser is made here, and is only ever given options and asked to parse."""
    if not (made := _made_parser(module, call)):
        return False
    parser = getattr(call.func, "value", call)
    reads = (module.tree.parent(use) for use in module.uses(last_name(parser)))
    takers = [read for read in reads if getattr(read, "attr", "") in _PLAIN_METHODS]
    return "parents" not in bind(made) and not is_shared(module, made, takers)


def _keeps_leftovers(module: Module, parsing: ast.expr) -> bool:
    call = module.call_of(parsing)
    match call and module.tree.parent(call):
        case ast.Subscript(slice=ast.Constant(0)):
            return False
        case ast.Assign([ast.Tuple([_, ast.Name(name) as leftovers])]):
            return bool(module.reads(name, leftovers))
    return True


def _may_add_it(module: Module, call: ast.Call | None) -> bool:
    """A call with both spellings would clash with the old flag too, so it has another parser."""
    flags = [string(module.value(flag)) for flag in call.args] if call else [None]
    return None in flags or (_NEW in flags and _OLD not in flags)


def _is_shortened(project: Project) -> bool:
    """argparse takes any start of a flag that fits only one."""
    from torchfix_codemods.jobs.launchers.commands import documented_lines

    lines = documented_lines(project, *(start.lstrip("-") for start in _STARTS))
    return any(re.search(_SHORTENED, line.text) for line in lines)


rule = Rule("TOR552", "launcher-flag", __doc__, ("local_rank",), check, since="2.0")
