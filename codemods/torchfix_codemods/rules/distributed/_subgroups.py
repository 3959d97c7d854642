"""Subgroups that hang once the default group has a device, since each then splits it."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import (
    Condition,
    Context,
    Function,
    Module,
    Project,
    Unprovable,
    bind,
    callers,
    enclosing_class,
    is_none,
    last_name,
    string,
)
from torchfix_codemods.idioms.start_up import only_validates
from torchfix_codemods.rules.distributed._backends import Backend
from torchfix_codemods.rules.distributed._device_binding import singles_out_ranks
from torchfix_codemods.rules.distributed._groups import (
    MAX_PROGRAM,
    NEW_GROUP,
    in_distributed,
    is_script,
)

_MAKERS = (
    *("new_group", "new_subgroups", "new_subgroups_by_enumeration"),
    *("_new_group_with_tag", "_new_process_group_helper"),
)
_MAX_FILES_AWAY = 2  # From the call that makes a group, for a test of the rank.
_NOT_NCCL = "a group of some ranks is not NCCL"  # Until 2.15, only the other ranks then split.
_BY_CALLER = "only some ranks may make a group"  # It may be made once, and only looked up there.


class WillHang(Unprovable):
    """On 2.15, whether or not it is fixed."""


class _Hazard(NamedTuple):
    path: Path
    line: int
    what: str


class _Groups(NamedTuple):
    """What the calls of one file do, which make groups themselves or lead to one that does."""

    hazards: list[_Hazard]
    entries: set[str]  # The functions and classes through which other files can get there.


class _Search(NamedTuple):
    hazards: list[_Hazard]
    is_whole: bool = True


def risk_of_hanging(module: Module, context: Context) -> str | None:
    """In any program that the file is part of. It raises for what rules out a fix."""
    hazards = _made_in(module).hazards
    if all(hazard.what == _NOT_NCCL for hazard in hazards):
        others, is_whole = context.project.kept(_in_program, module.path, is_script(module))
        if not is_whole:
            unsearched = f"over {MAX_PROGRAM:,} files were not searched"
            return f"{unsearched}; check that all ranks make each group"
        hazards += others
    for path, line, what in sorted(hazards, key=lambda hazard: hazard.what == _NOT_NCCL):
        where = (
            f"on line {line}"
            if path == context.path
            else f"in {context.project.label(path)}:{line}"
        )
        if what == _NOT_NCCL:
            return f"{where}, {what}, which can hang before 2.15; check it"
        kind = Unprovable if what == _BY_CALLER else WillHang
        raise kind(f"{where}, {what}, which can hang; make it on all")
    return None


def _in_program(project: Project, path: Path, as_script: bool) -> _Search:
    """It ends with the nearest files that have a hazard on 2.15."""
    if not as_script and not project.files_with(project.root, _MAKERS):
        return _Search([])
    if len(program := project.program(path, as_script, MAX_PROGRAM)) > MAX_PROGRAM:
        return _Search([], is_whole=False)
    makers = project.having(program, _MAKERS)
    level = [(maker, project.kept(_in_maker, maker)) for maker in makers]
    hazards = [hazard for _, groups in level for hazard in groups.hazards]
    for _ in range(_MAX_FILES_AWAY):
        if any(hazard.what != _NOT_NCCL for hazard in hazards):
            break
        ways = (
            (caller, holder, frozenset(groups.entries))
            for holder, groups in level
            if groups.entries
            for caller in project.having(program - {str(holder)}, tuple(sorted(groups.entries)))
        )
        # Sorted, so that each caller is parsed once.
        level = [(way[0], project.kept(_in_caller, *way)) for way in sorted(ways)]
        hazards += (hazard for _, groups in level for hazard in groups.hazards)
    return _Search(hazards)


def _in_maker(project: Project, path: Path) -> _Groups:
    module = project.module(path)
    return _made_in(module) if module else _Groups([], set())


def _made_in(module: Module) -> _Groups:
    found = _Groups([], set())
    for call in module.calls(*in_distributed(*_MAKERS)):
        if what := _hazard_of(module, call, found.entries):
            found.hazards.append(_Hazard(module.path, call.lineno, what))
    return found


def _hazard_of(module: Module, call: ast.Call, entries: set[str]) -> str | None:
    given = bind(call, NEW_GROUP)
    local, ranks = given.get("use_local_synchronization"), given.get("ranks")
    if _is_for_some_ranks(module, call, entries):
        return "only some ranks make a group"
    if local and getattr(module.value(local), "value", True) not in (False, None):
        return "only its members make a group"
    if last_name(call.func) == "new_group" and ranks and not is_none(ranks):
        return None if Backend(module, call, NEW_GROUP).may_be_nccl else _NOT_NCCL
    return None


def _in_caller(project: Project, path: Path, holder: Path, names: frozenset[str]) -> _Groups:
    found = _Groups([], set())
    if module := project.module(path):
        for use in module.uses_or_aliases(*names):
            if (call := module.call_of(use)) and _may_be_from(project, module, use, holder):
                if _is_for_some_ranks(module, call, found.entries):
                    found.hazards.append(_Hazard(path, call.lineno, _BY_CALLER))
    return found


def _may_be_from(project: Project, module: Module, use: ast.expr, holder: Path) -> bool:
    """An imported name is traced. For a method, the file must import its class's file."""
    if name := module.resolve(use):
        files = project.imported_files(name, module.path, anywhere=True)
        return holder in files or any(holder in project.imported_by_text(file) for file in files)
    return isinstance(use, ast.Attribute) and holder in project.imported_by_text(module.path)


def _is_for_some_ranks(module: Module, call: ast.Call, entries: set[str]) -> bool:
    """Whether a rank test in this file leads to the call. The functions on the way are added."""
    sites = [call]
    for site in sites:
        if any(_tells_ranks_apart(module, condition) for condition in _tests(module, site)):
            return True
        function = module.tree.body_scope(site)
        if isinstance(function, Function):
            more = list(callers(module, function))
            owner = enclosing_class(module, function)
            name = owner.name if owner and function.name == "__init__" else function.name
            if name != function.name:
                more += filter(None, map(module.call_of, module.uses(name)))
            entries.add(name)
            sites += [caller for caller in more if caller not in sites]
    return False


def _tests(module: Module, call: ast.Call) -> Iterator[Condition]:
    """A rank that fails an assertion or raises ends the job, and nothing waits for it."""
    yield from (c for c in module.control.conditions(call) if not only_validates(module, c))
    for _, parent, field, _ in module.tree.links_in_function(call):
        if isinstance(parent, ast.Match) and field == "cases":
            yield Condition(parent.subject, True)
        for generator in getattr(parent, "generators", ()):
            yield from (Condition(test, True) for test in generator.ifs)


def _tells_ranks_apart(module: Module, condition: Condition) -> bool:
    """Also through a variable that holds the rank under another name."""
    compared = (c.left for c in ast.walk(condition.test) if isinstance(c, ast.Compare))
    held = (module.value(left) for left in compared if isinstance(left, ast.Name))
    parts = (part for value in held for part in ast.walk(value))
    holds_rank = any(last_name(part) == "get_rank" or string(part) == "RANK" for part in parts)
    return singles_out_ranks(module, condition, holds_rank)
