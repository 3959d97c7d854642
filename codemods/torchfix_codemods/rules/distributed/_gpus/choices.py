"""The places where a program says which GPU a process uses."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import (
    Context,
    Module,
    Project,
    argument_values,
    arms,
    bind,
    dotted,
    end,
    last_name,
    start,
    string,
    words,
)
from torchfix_codemods.rules.distributed._gpus.devices import (
    alternatives,
    in_text,
    indexed,
    is_device_call,
    is_index,
    is_surely_int,
)
from torchfix_codemods.rules.distributed._groups import MAX_PROGRAM, group_starts, in_program
from torchfix_codemods.rules.distributed._relocation import CONFIG_NAMES

_SET_CUDA = {"torch.cuda.set_device"}
_SET_FOR_A_BLOCK = {"torch.cuda.device", "torch.accelerator.device_index"}
_SET_ANY = {"torch.accelerator.set_device_index", "torch.accelerator.set_device_idx"}
_SETTERS = ("set_device", "set_device_idx", "set_device_index")
_PLACERS = ("cuda", "current_accelerator", "device", "device_index", "set_default_device", "to")
_KEYWORDS = ("device", "device_id", "map_location")
_PEER_WORDS = {"dst", "next", "other", "peer", "prev", "remote", "src"}


class Choice(NamedTuple):
    site: ast.expr
    value: ast.expr | None  # None where a GPU is chosen, but the file does not show which.
    is_current: bool = False  # It makes the GPU the current device, and not only names it.
    is_cuda: bool = True
    is_for_a_block: bool = False


def choices(module: Module) -> list[Choice]:
    tree = module.tree
    calls = {*map(module.call_of, module.uses_or_aliases(*_SETTERS, *_PLACERS))}
    named = {tree.parent(k) for name in (*_KEYWORDS, "device_ids") for k in tree.keywords(name)}
    sites = sorted(
        (call for call in calls | named if isinstance(call, ast.Call)),
        key=lambda call: (start(call), end(call)),
    )
    found = [choice for call in sites for choice in _in_call(module, call)]
    for assignment in tree.all(ast.Assign, ast.AnnAssign):
        assigned = getattr(assignment, "value", None)
        for value in arms(assigned) if assigned else ():
            if device := in_text(value):
                found.append(Choice(value, value, is_cuda=device.is_cuda))
    # A device that only feeds another call's `device_id` may be our own earlier fix.
    starts = filter(None, map(module.call_of, module.uses("init_process_group")))
    passed = filter(None, (bind(call).get("device_id") for call in starts))
    bound = {node for value in passed for node in ast.walk(module.value(value))}
    kept = (c for c in found if c.site not in bound and not _repeats_current(module, c))
    return [c._replace(value=None) if _is_about_a_peer(module, c) else c for c in kept]


def _is_about_a_peer(module: Module, choice: Choice) -> bool:
    targets = getattr(module.tree.statement(choice.site), "targets", [])
    return not choice.is_current and any(_PEER_WORDS & set(words(last_name(t))) for t in targets)


def _repeats_current(module: Module, choice: Choice) -> bool:
    parts = module.sources(choice.value) if choice.value else ()
    return any(last_name(part) in ("current_device", "current_device_index") for part in parts)


def _in_call(module: Module, call: ast.Call) -> Iterator[Choice]:
    resolved, name = module.resolve(call.func), last_name(call.func)
    first = next(iter(argument_values(call)), None)
    if first and (resolved in _SET_CUDA or resolved in _SET_ANY):
        if isinstance(first, ast.Call) and module.resolve(first.func) == "torch.cuda.device":
            first = next(iter(argument_values(first)), first)  # `set_device` takes its index.
        yield Choice(call, first, is_current=True, is_cuda=resolved in _SET_CUDA)
    elif (
        name in ("set_device", "set_device_index")
        or resolved == "torch.accelerator.current_accelerator"
    ):
        yield Choice(call, None)
    elif first and resolved in _SET_FOR_A_BLOCK:
        known = _is_rank_or_device(module, first)
        yield Choice(
            call,
            first if known else None,
            is_cuda=resolved == "torch.cuda.device",
            is_for_a_block=True,
        )
    elif first and resolved == "torch.device":
        for arm in arms(first) if len(argument_values(call)) == 1 else [call]:
            whole = call if arm is first else arm
            if device := indexed(module, whole):
                yield Choice(whole, whole, is_cuda=device.is_cuda)
            elif arm is call or not all(map(string, alternatives(module, arm))):
                yield Choice(call, None)
    elif first and name in ("cuda", "to") and isinstance(call.func, ast.Attribute):
        moved_to = bind(call, ["device"]).get("device")
        if moved_to:
            yield from _in_move(module, call, moved_to, name == "cuda")
    elif first and resolved == "torch.set_default_device":
        yield from _in_move(module, call, first, surely_device=False)
    for keyword in call.keywords if name not in ("cuda", "to", "init_process_group") else ():
        if keyword.arg in _KEYWORDS and resolved != "torch.device":
            yield from _in_move(module, keyword.value, keyword.value, surely_device=False)
    if listed := bind(call).get("device_ids"):
        single = listed.elts[0] if isinstance(listed, ast.List) and len(listed.elts) == 1 else None
        yield Choice(call, single if single and _is_rank_or_device(module, single) else None)


def _in_move(
    module: Module, call: ast.expr, target: ast.expr, surely_device: bool
) -> Iterator[Choice]:
    """`x.to(...)` also takes dtypes, other tensors and unindexed devices, which choose nothing."""
    if dotted(target) and indexed(module, target):
        return  # Counted where it is assigned.
    if _is_rank_or_device(module, target):
        if not is_device_call(module, target):
            yield Choice(call, target)
        return
    path = dotted(module.value(target)) or ""
    from_config = CONFIG_NAMES & set(path.split(".")) and "device" in words(path)
    if (
        from_config
        or "gpu" in words(last_name(target))
        or is_index(module, target)
        or (surely_device and last_name(target) != "device")
    ):
        yield Choice(call, None)


def _is_rank_or_device(module: Module, node: ast.expr) -> bool:
    is_rank = "rank" in words(last_name(node)) and is_index(module, node)
    return is_rank or is_surely_int(module, node) or indexed(module, node) is not None


def _choice_in(project: Project, path: Path) -> int | None:
    """The first line on which another file of the project chooses a GPU."""
    has_word = project.has_words(path, (*_SETTERS, *_PLACERS, *_KEYWORDS, "device_ids"))
    module = project.module(path) if has_word else None
    found = choices(module) if module else []
    # Asking for the accelerator says something only beside the call itself.
    telling = [
        c for c in found if last_name(getattr(c.site, "func", c.site)) != "current_accelerator"
    ]
    return min(telling, key=strength).site.lineno if telling else None


def strength(choice: Choice) -> tuple[bool, bool, int]:
    """Sorts the most telling choice first."""
    return not choice.is_current, not choice.value, choice.site.lineno


def choice_in_program(project: Project, path: Path, is_script: bool) -> str | None:
    """Where another file that may run with this one chooses a GPU."""
    others = sorted(project.program(path, is_script, MAX_PROGRAM) - {str(path)})
    # Those that say it outright come first, which spares parsing the rest.
    others.sort(key=lambda name: not project.has_words(name, _SETTERS))
    for other in map(Path, others):
        if line := project.fact(_choice_in, other):
            return f"{project.label(other)}:{line}"
    return None


def current_gpu_use(module: Module, within: ast.AST) -> str | None:
    """A `.cuda()` or a "cuda" means GPU 0, until something makes another one current."""
    tree = module.tree
    calls = filter(None, map(module.call_of, module.uses("cuda")))
    uses: list[ast.expr] = [call for call in calls if not call.args and "device" not in bind(call)]
    for name in (node for node in tree.near("cuda", ast.Constant) if node.value == "cuda"):
        user = tree.parent(name)
        if isinstance(user, ast.Call):
            is_use = last_name(user.func) in ("device", "to") and not indexed(module, user)
        else:
            is_use = isinstance(user, ast.Assign | ast.IfExp) or getattr(user, "arg", 0) == "device"
        if is_use:
            uses.append(name)
    line = min((use.lineno for use in uses if tree.contains(within, use)), default=None)
    return f"line {line} uses the current GPU; check that it is this one" if line else None


def loose_choices(module: Module) -> list[Choice]:
    """Those outside the functions that start a group, which are entry points apart."""
    apart = {module.tree.body_scope(call) for call in group_starts(module)}
    return [c for c in module.fact(choices) if module.tree.body_scope(c.site) not in apart]


def loose_setters(module: Module) -> list[Choice]:
    return [choice for choice in module.fact(loose_choices) if choice.is_current]


def setters_in_program(module: Module, context: Context) -> list[tuple[Module, Choice]] | None:
    """The loose ones of all its files but tests. None if those are too many to read."""
    if (program := in_program(module, *_SETTERS)) is None:
        return None
    files = (each for each in program if each is module or not context.project.is_test(each.path))
    return [(each, choice) for each in files for choice in loose_setters(each)]
