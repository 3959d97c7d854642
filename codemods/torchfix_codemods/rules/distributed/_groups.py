"""The calls that make process groups, and the files that may run with them."""

import ast

from torchfix.api import Code, Context, Module, start
from torchfix_codemods.idioms.start_up import is_main_guard

PARAMETERS = (
    *("backend", "init_method", "timeout", "world_size", "rank"),
    *("store", "group_name", "pg_options", "device_id"),
)
NEW_GROUP = ("ranks", "timeout", "backend", "pg_options", "use_local_synchronization")
MAX_PROGRAM = 5000  # Files. Searching more takes minutes and a gigabyte.
PASS_IT = "pass this process's GPU as `device_id`"


def in_distributed(*names: str) -> list[str]:
    homes = ("torch.distributed", "torch.distributed.distributed_c10d")
    return [f"{home}.{name}" for name in names for home in homes]


def group_starts(module: Module) -> list[ast.Call]:
    return module.calls(*in_distributed("init_process_group"))


def is_script(module: Module) -> bool:
    """No importer can reach a call under the main guard, so the project need not be listed."""
    branches = [module.control.branches(call) for call in group_starts(module)]
    return bool(branches) and all(any(map(is_main_guard, each)) for each in branches)


def importing(module: Module, *words: str) -> list[Module]:
    """The files with one of the words that can reach its groups, unless they are too many."""
    neighbours = None if is_script(module) else module.neighbours
    return (neighbours and neighbours.importing(*words)) or []


def in_program(module: Module, *words: str) -> list[Module] | None:
    """This file, and those with a word that may run with it. None if they are too many."""
    neighbours = module.neighbours
    others = neighbours.in_program(*words, as_script=is_script(module)) if neighbours else []
    return None if others is None else [module, *others]


def place(context: Context, code: Code) -> str:
    line = start(code.node)[0]
    is_here = code.path == context.path
    return f"on line {line}" if is_here else f"in {context.project.label(code.path)}:{line}"
