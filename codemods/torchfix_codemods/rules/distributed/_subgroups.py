"""Subgroups that hang once the default group has a device, since each then splits it."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import (
    Condition,
    Context,
    Function,
    Module,
    Project,
    bind,
    callers,
    enclosing_class,
    is_none,
    last_name,
    string,
)
from torchfix_codemods.idioms.start_up import is_main_guard
from torchfix_codemods.rules.distributed._backends import NEW_GROUP, Backend, in_distributed
from torchfix_codemods.rules.distributed._device_binding import singles_out_ranks
from torchfix_codemods.rules.distributed._gpus.choices import MAX_PROGRAM

_MAKERS = ("new_group", "new_subgroups", "new_subgroups_by_enumeration")
_PRIVATE_MAKERS = ("_new_group_with_tag", "_new_process_group_helper")
_NAMES_A_MAKER = "new_(?:group|subgroups|process_group)"
_RANK_TEST = rb"(?i)\bif\b.*(rank|main|master)"


class Hazard(NamedTuple):
    path: Path
    line: int
    what: str
    is_only_before_2_15: bool = False
    is_through_callers: bool = False  # The group may be made once, and only looked up there.


class Search(NamedTuple):
    worst: Hazard | None = None
    is_whole: bool = True  # False for a program of over `MAX_PROGRAM` files.


class _Reach(NamedTuple):
    is_partial: bool
    entries: set[str]  # The functions and classes through which other files can get there.


class _Groups(NamedTuple):
    """What the calls of one file do, which make groups themselves or lead to one that does."""

    hazards: list[Hazard]
    entries: set[str]


def search_for(module: Module, context: Context, call: ast.Call) -> Search:
    """In any program that may run `call`. The cheapest search comes first."""
    own = _worst(module.fact(_own_hazards, context.path))
    if own and not own.is_only_before_2_15:
        return Search(own)
    # No importer can reach a call under the main guard, so the project need not be listed.
    is_script = any(map(is_main_guard, module.control.branches(call)))
    further = context.project.kept(_in_program, context.path, is_script)
    return further._replace(worst=_worst(filter(None, (own, further.worst))))


def _worst(hazards: Iterable[Hazard]) -> Hazard | None:
    milder = None
    for hazard in hazards:
        if not hazard.is_only_before_2_15:
            return hazard
        milder = milder or hazard
    return milder


def _in_program(project: Project, path: Path, is_script: bool) -> Search:
    found = {} if is_script else project.matches(project.root, _NAMES_A_MAKER, "")
    if not (is_script or found):
        return Search()
    if len(program := project.program(path, is_script, MAX_PROGRAM)) > MAX_PROGRAM:
        return Search(is_whole=False)
    # A search covers only the `.py` files that git does not ignore.
    searched = set() if is_script else set(project.python_names(str(project.root)))
    makers = {name for name in program - searched if project.mentions(name, (_NAMES_A_MAKER,))}
    return Search(_worst(_hazards(project, makers | program.intersection(found), program)))


def _hazards(project: Project, makers: set[str], program: frozenset[str]) -> Iterator[Hazard]:
    level = {}
    for maker in sorted(map(Path, makers)):
        hazards, level[maker] = project.kept(_in_maker, maker)
        yield from hazards
    yield from _through_callers(project, level, program)


def _made(module: Module) -> list[ast.Call]:
    return module.calls(*(n for name in _MAKERS + _PRIVATE_MAKERS for n in in_distributed(name)))


def _own_hazards(module: Module, path: Path) -> list[Hazard]:
    found = []
    for call in _made(module):
        name, given = last_name(call.func), bind(call, NEW_GROUP)
        local = given.get("use_local_synchronization")
        if _follow(module, call).is_partial:
            found.append(Hazard(path, call.lineno, "only some ranks make a group"))
        elif local and getattr(module.value(local), "value", True) not in (False, None):
            what = "only its members make a group"
            found.append(Hazard(path, call.lineno, what))
        elif name == "new_group" and (ranks := given.get("ranks")) and not is_none(ranks):
            # Until 2.15, the ranks outside such a group split and its members do not.
            if not Backend(module, call, given.get("backend")).may_be_nccl:
                found.append(Hazard(path, call.lineno, "a group of some ranks is not NCCL", True))
    return found


def _in_maker(project: Project, path: Path) -> _Groups:
    if not (module := project.module(path)):
        return _Groups([], set())
    entries = {name for call in _made(module) for name in _follow(module, call).entries}
    return _Groups(_own_hazards(module, path), entries)


def _through_callers(
    project: Project, level: dict[Path, set[str]], program: frozenset[str]
) -> Iterator[Hazard]:
    """Where functions that make groups run on some ranks only, up to two files away."""
    for is_last in (False, True):
        holders_for: dict[str, list[Path]] = {}  # By caller, so that each is parsed once.
        for holder in filter(level.get, level):
            for name in project.dependents_in(program, str(holder)):
                holders_for.setdefault(name, []).append(holder)
        # Most files name none of them, and so may change without ending the result.
        words = "|".join(sorted({word for words in level.values() for word in words}))
        reached: dict[Path, set[str]] = {}
        for name, holders in holders_for.items():
            if not project.mentions(name, (words, rf"(?:{words})(?:\(| as )")):
                continue
            path, source = Path(name), project.read(name)
            leads_on = not is_last and not project.is_test(path)
            for holder in holders:
                if _may_call(source, level[holder], not leads_on):
                    found = project.kept(_calls_in, path, holder, frozenset(level[holder]))
                    reached.setdefault(path, set()).update(found.entries)
                    yield from found.hazards
        level = reached


def _may_call(source: bytes, names: set[str], after_rank_test: bool) -> bool:
    """By the text, since a much used function would otherwise have the whole project parsed."""
    for word in (word for name in names if (word := name.encode()) in source):
        for piece in source.split(word + b"(")[:-1]:
            if not after_rank_test or re.search(_RANK_TEST, piece.rpartition(b"def ")[2]):
                return True
        if word + b" as " in source:
            return True
    return False


def _calls_in(project: Project, path: Path, holder: Path, names: frozenset[str]) -> _Groups:
    found = _Groups([], set())
    if module := project.module(path):
        for use in module.uses_or_aliases(*names):
            if (call := module.call_of(use)) and _may_be_from(project, module, use, path, holder):
                is_partial, entries = _follow(module, call)
                found.entries.update(entries)
                if is_partial:
                    what = "only some ranks may make a group"
                    found.hazards.append(Hazard(path, call.lineno, what, is_through_callers=True))
    return found


def _may_be_from(project: Project, module: Module, use: ast.expr, path: Path, holder: Path) -> bool:
    """An imported name is traced. For a method, the file must import its class's file."""
    if name := module.resolve(use):
        files = project.imported_files(name, path, anywhere=True)
        return holder in files or any(holder in project.imported_by_text(file) for file in files)
    return isinstance(use, ast.Attribute) and holder in project.imported_by_text(path)


def _follow(module: Module, call: ast.Call) -> _Reach:
    """Whether a rank test leads to the call, in its function or in one of the file's callers."""
    sites, entries = [call], set()
    for site in sites:
        if any(_tells_ranks_apart(module, condition) for condition in _tests(module, site)):
            return _Reach(True, set())
        function = module.tree.body_scope(site)
        if isinstance(function, Function):
            more = list(callers(module, function))
            owner = enclosing_class(module, function)
            name = owner.name if owner and function.name == "__init__" else function.name
            if name != function.name:
                more += filter(None, map(module.call_of, module.uses(name)))
            entries.add(name)
            sites += [caller for caller in more if caller not in sites]
    return _Reach(False, entries)


def _tests(module: Module, call: ast.Call) -> Iterator[Condition]:
    for condition in module.control.conditions(call):
        holder = module.tree.parent(condition.test)
        # A rank that fails an assertion or raises ends the job, and nothing waits for it.
        other = getattr(holder, "orelse" if condition.holds else "body", None)
        raises = isinstance(other, list) and other and isinstance(other[-1], ast.Raise)
        if not isinstance(holder, ast.Assert) and not raises:
            yield condition
    for _, parent, field, _ in module.tree.links_in_function(call):
        if isinstance(parent, ast.Match) and field == "cases":
            yield Condition(parent.subject, True)
        for generator in getattr(parent, "generators", ()):
            yield from (Condition(test, True) for test in generator.ifs)


def _tells_ranks_apart(module: Module, condition: Condition) -> bool:
    """Also through a variable that holds the rank under another name."""
    compared = (c.left for c in ast.walk(condition.test) if isinstance(c, ast.Compare))
    parts = (
        part
        for left in compared
        if isinstance(left, ast.Name)
        for part in ast.walk(module.value(left))
    )
    holds_rank = any(last_name(part) == "get_rank" or string(part) == "RANK" for part in parts)
    return singles_out_ranks(module, condition, holds_rank)
