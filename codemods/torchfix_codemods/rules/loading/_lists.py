"""What the list that a call allows has in it."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Code, Function, Module, Tracer, last_name, string
from torchfix_codemods.checkpoints.source.files import Files

NESTED = "_rebuild_njt"
# What earlier releases wrote into users' code. It allows nested tensors, and the names given to it.
FORMER_HELPER = re.compile(r"(_safe_globals|_nested_tensor(_safe)?_globals)(_\d+)?")
COMPUTED = "*"  # Among the words of a list that only a run shows.
_OF_NUMPY = frozenset(("dtype", "scalar", "_reconstruct"))
_MAX_FOLLOWED = 50  # Definitions, for one list.


def written_list(module: Module, argument: ast.expr) -> ast.List | None:
    """The list that it is, if that serves nothing else."""
    value = module.value(argument)
    if isinstance(argument, ast.Name):
        owner = module.scopes.owner(argument.id, argument)
        if not owner or not module.fact(_is_only_allowed, argument.id):
            return None
    return value if isinstance(value, ast.List) else None


def _is_only_allowed(module: Module, name: str) -> bool:
    uses = (use for use in module.uses(name) if isinstance(use, ast.Name))
    takers = (last_name(getattr(module.tree.parent(use), "func", use)) for use in uses)
    return all(taker.endswith("safe_globals") for taker in takers)


def mark_of(home: Path, name: str) -> str:
    """The word that tells one of the project's classes from its namesakes."""
    return f"{home.as_posix().replace('.', '/')}:{name}"


def listed(files: Files, call: Code) -> frozenset[str]:
    """Also what the variables, functions and imported lists that it names spell."""
    assert isinstance(call.node, ast.Call)
    words: set[str] = set()
    pending = [call]
    for code in pending:
        for part in map(code.at, ast.walk(code.node)):
            text = string(part.node) or last_name(part.node)
            words.update((text, text.rpartition(".")[2]))
            if isinstance(part.node, ast.Name | ast.Attribute) and len(pending) < _MAX_FOLLOWED:
                behind = list(_behind(files, part))
                words.update(each.rpartition(".")[2] for each in behind if isinstance(each, str))
                pending += [b for b in behind if isinstance(b, Code) and b not in pending]
    if FORMER_HELPER.fullmatch(last_name(call.node.func)):
        given = {string(argument) or "" for argument in call.node.args}
        names = {last_name(call.node.func), NESTED, *(each.rpartition(".")[2] for each in given)}
        return frozenset(names | (_OF_NUMPY if "numpy" in given else set()))
    value = call.module.value(call.node.args[0]) if call.node.args else None
    for item in getattr(value, "elts", [value] if isinstance(value, ast.expr) else []):
        if _is_computed(files, call.at(item)):
            words.add(COMPUTED)
    return frozenset(words - {""})


def _is_computed(files: Files, item: Code) -> bool:
    """A parameter, a comprehension, or the result of another package's function."""
    node = item.node.elts[0] if isinstance(item.node, ast.Tuple) and item.node.elts else item.node
    if isinstance(node, ast.Name):
        bindings = item.module.reaching(node).bindings
        return any(isinstance(b.node, ast.arg) or isinstance(b.value, ast.Call) for b in bindings)
    is_call = isinstance(node, ast.Call) and last_name(node.func) != "type"
    own = is_call and any(
        isinstance(f, Code) for f in files.named(item.at(getattr(node, "func", node)))
    )
    return isinstance(node, ast.ListComp) or (is_call and not own)


def _behind(files: Files, name: Code) -> Iterator[Code | str]:
    module, node = name.module, name.node
    assert isinstance(node, ast.expr)
    targets = [name.at(binding.node) for binding in module.reaching(node).bindings if binding.value]
    for found in (*files.named(name), *targets):
        if isinstance(found, str):
            yield found
        elif isinstance(found.node, ast.ClassDef):
            yield found.node.name
            yield mark_of(found.path, found.node.name)
        elif isinstance(found.node, Function):
            yield found
        else:
            tree = found.module.tree
            yield found.at(tree.statement(found.node))
            changes = Tracer(found.module).changes(found)
            yield from (found.at(tree.statement(change.use)) for change in changes if change.value)
    for binding in module.reaching(node).bindings:
        if isinstance(module.tree.parent(binding.node), ast.AugAssign):
            yield name.at(module.tree.parent(binding.node))
