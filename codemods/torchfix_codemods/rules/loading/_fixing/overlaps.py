"""Whether two loads may overlap. A process has one allowlist, so one's block ends the other's."""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Code, Function, enclosing_class, last_name
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.loading import LOAD

_MAX_CALLERS = 4  # Levels.
_MAX_FILES = 30  # That name one function.
# Each is sought by itself, which is quicker. The servers call handlers in threads of their own.
_THREADS = ("Thread", "threading", "to_thread", "run_in_executor", r"multiprocessing\.dummy")
_SERVERS = ("fastapi", "flask", "gradio")


def may_reenter(files: Files, load: Code) -> bool:
    """Whether the load's statement calls a function of the project that loads too."""
    statement = load.module.tree.statement(load.node)
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    names = {last_name(call.func) for call in calls if call.func is not load.node}
    return any(
        isinstance(function := file.module.tree.body_scope(use), Function)
        and function.name in names
        for name in names - {"", "load_state_dict"}
        for file in (load, *files.having(name, "load", limit=_MAX_FILES))
        for use in file.module.references(*LOAD)
    )


def is_threaded(files: Files, load: Code) -> bool:
    words = (*_THREADS, *_SERVERS)
    if not _has_threads(load) and not any(files.project.search(files.folder, w) for w in words):
        return False
    level, seen = [load], {load.node}
    for _ in range(_MAX_CALLERS):
        if any(map(_starts_thread, level)):
            return True
        uses = (use for code in level for use in _uses_of_holder(files, code))
        level = [*{use.node: use for use in uses if use.node not in seen}.values()]
        seen.update(use.node for use in level)
    return any(map(_starts_thread, level))


def _has_threads(code: Code) -> bool:
    return any(re.search(word, code.module.text) for word in (*_THREADS, *_SERVERS))


def _starts_thread(use: Code) -> bool:
    """In a project with threads, whatever is handed on may be run in one."""
    module, node = use.module, use.node
    scope, cls = module.tree.body_scope(node), enclosing_class(module, node)
    packages = {name.partition(".")[0] for name in module.scopes.imported_names}
    if not packages.isdisjoint(_SERVERS) and getattr(scope, "decorator_list", None):
        return True
    if cls and any(last_name(base).endswith("Thread") for base in cls.bases):
        return True
    is_called = module.tree.link(node).field == "func" and not isinstance(scope, ast.Lambda)
    return not is_called


def _uses_of_holder(files: Files, code: Code) -> Iterator[Code]:
    """By its name alone, since a needless `add_safe_globals` does no harm."""
    function = code.module.tree.body_scope(code.node)
    if not isinstance(function, Function):
        return
    cls = enclosing_class(code.module, function)
    name = cls.name if cls and function.name == "__init__" else function.name
    others = files.having(name, limit=_MAX_FILES)
    for file in dict.fromkeys([code.at(code.module.tree.root), *others]):
        yield from map(file.at, file.module.uses_or_aliases(name))
