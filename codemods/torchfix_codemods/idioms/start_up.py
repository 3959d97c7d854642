"""What surely runs when a file is started as a script, and what has run before it."""

import ast

from torchfix.api import (
    Condition,
    Context,
    Function,
    Module,
    bind,
    callers,
    definition,
    dotted,
    executed,
    last_name,
    start,
    string,
)
from torchfix_codemods.idioms.libraries import is_foreign

_STARTS_GROUP = ("Accelerator", "init_device_mesh", "init_distributed", "init_process_group")


def is_main_guard(condition: Condition) -> bool:
    return condition.holds and ast.unparse(condition.test) in (
        "__name__ == '__main__'",
        "'__main__' == __name__",
    )


def entry_path(
    module: Module, node: ast.AST, seen: frozenset[ast.AST] = frozenset()
) -> list[ast.AST] | None:
    """`node` and the calls that lead to it, if running the file as a script always reaches it."""
    tree = module.tree
    for _, parent, field, _ in tree.links_in_function(node):
        skippable = (
            ast.For | ast.While | ast.Match | ast.ExceptHandler | ast.Lambda | ast.comprehension
        )
        if isinstance(parent, skippable) or (field == "orelse" and not isinstance(parent, ast.If)):
            return None
    for condition in module.control.conditions(node):
        if not is_main_guard(condition) and not only_validates(module, condition):
            return None
    function = tree.body_scope(node)
    if not isinstance(function, Function):
        return [node] if function is tree.root else None
    if function in seen:
        return None
    spawns = module.calls("torch.multiprocessing.spawn")
    spawning = [c for c in spawns if dotted(bind(c, ["fn"]).get("fn", c)) == function.name]
    for call in [*callers(module, function), *spawning]:
        if path := entry_path(module, call, seen | {function}):
            return [node, *path]
    return None


def only_validates(module: Module, condition: Condition) -> bool:
    """An assertion, or a test whose other side raises, leaves no run without the write."""
    statement = module.tree.parent(condition.test)
    other_side = getattr(statement, "orelse" if condition.holds else "body", None)
    raises = isinstance(other_side, list) and other_side and isinstance(other_side[-1], ast.Raise)
    return isinstance(statement, ast.Assert) or bool(raises)


def earlier_group(module: Module, context: Context, path: list[ast.AST]) -> ast.Call | None:
    """A call that may have started an NCCL group before the end of `path` is reached."""
    for node in path:
        pending = [
            n for n in getattr(module.tree.body_scope(node), "body", ()) if start(n) < start(node)
        ]
        seen: set[ast.AST] = set()
        for statement in pending:
            for call in executed(statement):
                if not isinstance(call, ast.Call) or (
                    start(call) >= start(node) and statement not in seen
                ):
                    continue
                function = definition(module, call.func)
                if isinstance(function, Function):
                    pending += [s for s in function.body if s not in seen]
                    seen.update(function.body)
                elif _may_start_nccl(module, context, call):
                    return call
    return None


def _may_start_nccl(module: Module, context: Context, call: ast.Call) -> bool:
    name = module.resolve(call.func) or ""
    if (name.rpartition(".")[2] or last_name(call.func)) in _STARTS_GROUP:
        return string(bind(call, ["backend"]).get("backend")) not in ("gloo", "mpi", "cpu")
    if not name or name.startswith("torch.") or is_foreign(name):
        return False
    files = context.project.imported_files(name, context.path, anywhere=True)
    sources = map(context.project.read, files)
    return any(word.encode() in source for source in sources for word in _STARTS_GROUP)
