"""Where a file imports or uses names that are gone or deprecated."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Context, Module, bound_name
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.idioms.torchscript import REWRITTEN
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import Change, change_of, on_target
from torchfix_codemods.releases.names import HOLLOWED
from torchfix_codemods.releases.rows import Status
from torchfix_codemods.releases.settings import is_setting
from torchfix_codemods.rules.api_changes._mentions import mentions
from torchfix_codemods.rules.api_changes._site import Site


class Import(NamedTuple):
    alias: ast.alias
    row: Change
    is_exact: bool  # It imports the name itself, and not something in it.


def changes(module: Module, target: str) -> dict[str, Change]:
    """Of the names that the file may use, and of all that holds them. Ask with `on_target`."""
    return {name: row for name in module.fact(mentions) if (row := change_of(name, target))}


def uses(module: Module, context: Context, status: Status) -> Iterator[Site]:
    rows = on_target(module, context, changes)
    names = [name for name in rows if rows[name].status == status and not is_setting(name)]
    for node in module.references(*names) if names else ():
        if (use := use_at(module, context, node)) and use.row.status == status:
            yield use


def use_at(module: Module, context: Context, node: ast.AST) -> Site | None:
    """None unless this is the place at which to report a changed name."""
    rows = on_target(module, context, changes)
    names = [name for name in module.meanings(node) if name and name in rows]
    if not names or not isinstance(node, ast.expr) or _has_its_own_rule(row := rows[min(names)]):
        return None
    if _is_passed_through(module, node, row) or _is_reached_through(module, node, row):
        return None
    if isinstance(node, ast.Attribute) and _leads_to_its_successor(module, row):
        return None
    behind, root = _imports_behind(module, node), _root(node)
    # `f = torch.qr` is reported there, and not again at each call of `f`.
    if isinstance(node, ast.Name) and module.reaching(node).bindings and not behind:
        return None
    if _is_excused(module, context, row, node, *_imports_behind(module, root)):
        return None
    if not row.listed_as and _may_come_from_elsewhere(module, root):
        return None
    return Site(module, context, node, row, behind, [])


def imports(module: Module, context: Context, status: Status) -> Iterator[Import]:
    if not any(row.status == status for row in on_target(module, context, changes).values()):
        return
    for alias, imported in module.scopes.imported_by.items():
        row = next((r for r in _with_owners(module, imported) if _speaks(module, r)), None)
        if not row or row.status != status or _is_excused(module, context, row, alias):
            continue
        if _has_its_own_rule(row) and reads_of(module, alias):
            continue
        is_from = isinstance(module.tree.parent(alias), ast.ImportFrom)
        if (is_from and row.name == imported) or not _is_also_a_module(row):
            yield Import(alias, row, row.name == imported)


def reads_of(module: Module, alias: ast.alias) -> list[ast.expr]:
    return module.reads(bound_name(alias), alias)


def is_told_at_import(use: Site) -> bool:
    """The import fails first, and no table has more to say of the use."""
    has_more = use.row.listed_as and not use.row.new
    return bool(use.imports) and not has_more and not index.exists(use.row.name, use.module.target)


def _has_its_own_rule(row: Change) -> bool:
    return row.status == "removed" and row.name in REWRITTEN


def _with_owners(module: Module, name: str) -> Iterator[Change]:
    """The changes of a name and of what holds it, from the inside out."""
    while "." in name:
        yield from filter(None, [change_of(name, module.target)])
        name = name.rpartition(".")[0]


def is_removed(module: Module, name: str | None) -> bool:
    row = change_of(name, module.target) if name else None
    return row is not None and row.status == "removed"


def _speaks(module: Module, row: Change) -> bool:
    """What went with its module is reported as that module, unless more is known of it."""
    return bool(row.listed_as or row.new) or not is_removed(module, row.name.rpartition(".")[0])


def _is_also_a_module(row: Change) -> bool:
    """With the name of its own function. What else it holds is not deprecated."""
    return row.status != "removed" and index.history(f"{row.name}.{row.last}") is not None


def _is_passed_through(module: Module, node: ast.expr, row: Change) -> bool:
    """Whether `node` only leads to something else, whose own row, if any, says more."""
    parent = module.tree.parent(node)
    if not isinstance(parent, ast.Attribute):
        return False
    if _is_also_a_module(row):
        return True
    inner = change_of(f"{row.name}.{parent.attr}", module.target)
    return bool(inner and (_speaks(module, inner) or _is_passed_through(module, parent, inner)))


def _is_reached_through(module: Module, node: ast.expr, row: Change) -> bool:
    """Whether it is missing only because something before it is, which is reported instead."""
    holder = module.resolve(_root(node)) if isinstance(node, ast.Attribute) else None
    return not _speaks(module, row) or is_removed(module, holder)


def _leads_to_its_successor(module: Module, row: Change) -> bool:
    if row.status != "removed" or not (old := re.match(HOLLOWED, row.name)):
        return False
    is_imported = any(
        f"{name}.".startswith(f"{old[0]}.")
        and (name != old[0] or isinstance(module.tree.parent(alias), ast.Import))
        for alias, name in module.scopes.imported_by.items()
    )
    successor = row.name.replace("torch", "torch.ao", 1)
    return not is_imported and index.exists(successor, module.target) is not False


def _may_come_from_elsewhere(module: Module, root: ast.expr) -> bool:
    """After several `import *`, an unbound name may be from any of them."""
    is_unbound = isinstance(root, ast.Name) and not module.reaching(root).bindings
    return is_unbound and len(module.scopes.star_imports) > 1 and module.resolve(root) != "torch"


def _is_excused(module: Module, context: Context, row: Change, *places: ast.AST) -> bool:
    if any(is_guarded(module, place) for place in places):
        return True
    gone = _with_owners(module, row.name) if row.status == "removed" else ()
    return any(is_supplied(module, context, each.name) for each in gone)


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def _imports_behind(module: Module, node: ast.expr) -> list[ast.alias]:
    if not isinstance(node, ast.Name):
        return []
    return [b.node for b in module.reaching(node).bindings if isinstance(b.node, ast.alias)]
