"""The names of PyTorch that a file may mean. The index has too many to look for each."""

import ast

from torchfix.api import Module
from torchfix_codemods.releases import index
from torchfix_codemods.releases.table import PACKAGES

_HOLDERS = (ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.Tuple, ast.List)


def mentions(module: Module) -> set[str]:
    """Each in full, such as `torch.nn.functional.relu` for `F.relu`, and all that holds it."""
    if module.words.isdisjoint(PACKAGES):
        return set()
    meant = {*module.scopes.imported_names}
    for chain in _chains(module):
        meant.update(filter(None, module.meanings(chain)))
    found = set()
    for name in filter(_is_ours, meant):
        while name and name not in found:
            found.add(name)
            name = name.rpartition(".")[0]
    return found


def classes(module: Module) -> list[str]:
    """Those of which the file may have an instance."""
    return sorted({"torch.Tensor", *filter(index.is_class, module.fact(mentions))})


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] in PACKAGES


def _chains(module: Module) -> list[ast.expr]:
    """The dotted names that start at an import of PyTorch, or at a variable that holds one."""
    scopes, chains = module.scopes, []
    roots = {name for name, binding in scopes.imports if _is_ours(binding.imported or "")}
    roots.add("torch")  # A star import may pass it on.
    for star in filter(_is_ours, scopes.star_imports):
        roots.update(word for word in module.words if index.history(star + word))
    fresh = roots
    while fresh:
        uses = (use for root in fresh for use in module.uses(root) if isinstance(use, ast.Name))
        ends = [_with_attributes(module, use) for use in uses]
        chains += ends
        values = {end for end in ends if isinstance(module.tree.parent(end), _HOLDERS)}
        bindings = scopes.all() if values else ()
        fresh = {name for name, binding in bindings if binding.value in values} - roots
        roots |= fresh
    return chains


def _with_attributes(module: Module, node: ast.expr) -> ast.expr:
    while True:
        parent = module.tree.parent(node)
        is_arm = isinstance(parent, ast.IfExp) and node is not parent.test
        if not (is_arm or isinstance(parent, ast.Attribute)):
            return node
        assert isinstance(parent, ast.expr)
        node = parent
