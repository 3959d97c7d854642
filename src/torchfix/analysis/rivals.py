"""What may give a global another meaning, though the file does not spell its name there."""

import ast
from typing import NamedTuple

from torchfix.analysis.module import Certainty, Module
from torchfix.analysis.tree import end, start


class Rival(NamedTuple):
    certainty: Certainty
    source: str  # For a message.


def rival(module: Module, name: str, meaning: str, at: ast.AST) -> Rival | None:
    """To a name that the file imports or leaves unbound, where it is used."""
    tree = module.tree
    if module.scopes.owner(name, at) not in (None, tree.root):
        return None
    after = (0, 0)
    if module.scopes.star_imports and (bindings := module.reaching_name(name, at).bindings):
        sure = [b for b in bindings if tree.parent(tree.statement(b.node)) is tree.root]
        after = max(start(b.node) for b in sure or bindings[:1])
    is_late = not module.scopes.star_imports or tree.body_scope(at) is not tree.root
    return _between(module, name, meaning, after, None if is_late else end(tree.top_statement(at)))


def rival_to_new(module: Module, name: str, meaning: str, place: ast.AST) -> Rival | None:
    """To a name that is about to be imported beside a statement."""
    if module.tree.scope(place) is not module.tree.root:
        return None
    is_bound = bool(module.scopes.bindings(module.tree.root, name))
    if not is_bound and module.neighbours and module.neighbours.would_overwrite(name, meaning):
        return Rival(Certainty.SEEN, "a file that imports `*` from this one")
    is_read = not is_bound and any(isinstance(use, ast.Name) for use in module.uses(name))
    below = end(place) if isinstance(place, ast.ImportFrom) else start(place)
    return _between(module, name, meaning, (0, 0) if is_read else below, None)


def _between(
    module: Module, name: str, meaning: str, first: tuple[int, int], last: tuple[int, int] | None
) -> Rival | None:
    if not (neighbours := module.neighbours):
        return None
    found = [Rival(Certainty.SEEN, "a submodule")] if neighbours.has_submodule(name) else []
    for statement, star in module.fact(_stars):
        if first <= start(statement) and (not last or start(statement) < last):
            if certainty := neighbours.rebinding(star, name, meaning):
                if module.tree.parent(statement) is not module.tree.root:
                    certainty = min(certainty, Certainty.SEEN)
                found.append(Rival(certainty, f"`{ast.unparse(statement)}`"))
    return max(found, default=None)


def _stars(module: Module) -> list[tuple[ast.stmt, str]]:
    imported = module.scopes.imported_by.items()
    return [(module.tree.statement(a), full[:-1]) for a, full in imported if a.name == "*"]
