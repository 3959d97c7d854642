"""Without a `device_id`, the old NCCL backend set a group up at its first collective, so a group
that was never used cost nothing. PyTorch 2.15 sets each one up in `new_group`, which takes time and
GPU memory.

The rule reports a group that is assigned to a variable that nothing reads, and a group of all
ranks that is dropped at once. There is no fix, since every rank must make the same `new_group`
calls: delete the call in the code of all ranks together.

### Left alone

- A dropped group of chosen ranks, or one under a test: the other ranks have to make the call too.
- Groups in attributes, containers and the globals of a library, which other files may read.
- gloo groups, and files that pass `device_id`, which made groups eager before 2.15.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Function, Module, NoFix, Report, Rule, Uses, bind
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.distributed._backends import may_be_nccl
from torchfix_codemods.rules.distributed._groups import group_starts, in_distributed

_NEW_GROUP = in_distributed("new_group")
_MESSAGE = "this group is never used, but PyTorch 2.15 sets it up at once, which takes GPU memory"


def check(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*_NEW_GROUP):
        if _is_unused(module, call) and may_be_nccl(module, call):
            was_eager = any("device_id" in bind(c) for c in (call, *group_starts(module)))
            if not was_eager and not depends_on_version(module, call):
                yield Report(call, _MESSAGE, NoFix("delete the call, in the code of every rank"))


def _is_unused(module: Module, call: ast.Call) -> bool:
    scope = module.tree.body_scope(call)
    match module.tree.parent(call):
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            is_unread = _is_private(module, name, call) and not _is_read(module, name, scope)
            unused = is_unread and not name.startswith("_")
        case ast.Expr() as statement:
            # In a `with` or a `try`, it may be there for what it raises.
            unused = module.tree.parent(statement) is scope and "ranks" not in bind(call, ["ranks"])
        case _:
            unused = False
    return unused and not any(_mirrors(module, call, c) for c in module.calls(*_NEW_GROUP))


def _mirrors(module: Module, call: ast.Call, other: ast.Call) -> bool:
    """Ranks that take another path through the file must still make the same call."""
    if module.tree.body_scope(other) is module.tree.body_scope(call):
        return module.control.exclusive(call, other)
    return ast.dump(other) == ast.dump(call)


def _is_private(module: Module, name: str, call: ast.Call) -> bool:
    """A local, or a global of a script."""
    scope = module.tree.body_scope(call)
    if scope is module.tree.root:
        return any(module.tree.body_scope(start) is scope for start in group_starts(module))
    return isinstance(scope, Function) and module.scopes.owner(name, call) is scope


def _is_read(module: Module, name: str, scope: ast.AST) -> bool:
    reads = (use for word in (name, "locals", "globals", "vars") for use in module.uses(word))
    return any(isinstance(use, ast.Name) and module.tree.contains(scope, use) for use in reads)


rule = Rule(
    "TOR515",
    "unused-group",
    __doc__,
    ("new_group", Uses(*_NEW_GROUP)),
    check,
    since="2.15",
    severity="warns",
)
