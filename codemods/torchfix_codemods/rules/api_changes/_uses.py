"""Where a file imports or uses names that are gone or deprecated."""

import ast
import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from torchfix.api import Context, Module, bound_name
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import Change, change_of, on_target
from torchfix_codemods.releases.names import HOLLOWED
from torchfix_codemods.releases.settings import is_setting
from torchfix_codemods.rules.api_changes._mentions import mentions


class Use(NamedTuple):
    node: ast.expr
    row: Change
    imports: list[ast.alias]  # The imports that bind `node`, if it is a bare name.


class Import(NamedTuple):
    alias: ast.alias
    row: Change
    is_exact: bool  # It imports the name itself, and not something in it.


def changes(module: Module, context: Context) -> dict[str, Change]:
    """Of the names that the file may use, and of all that holds them."""
    return on_target(context, lambda target: module.fact(_changes, target))


def _changes(module: Module, target: str) -> dict[str, Change]:
    return {name: row for name in module.fact(mentions) if (row := change_of(name, target))}


def uses(module: Module, context: Context, among: Set[ast.AST] | None = None) -> list[Use]:
    rows = changes(module, context)
    found = []
    nodes = module.references(*(name for name in rows if not is_setting(name)))
    for node in nodes if among is None else filter(among.__contains__, nodes):
        row = rows[min(name for name in module.meanings(node) if name and name in rows)]
        if _has_its_own_rule(row):
            continue
        if _is_passed_through(module, node, row, rows) or _is_reached_through(
            module, node, row, rows
        ):
            continue
        if isinstance(node, ast.Attribute) and _leads_to_its_successor(module, row):
            continue
        behind = _imports_behind(module, node)
        # `f = torch.qr` is reported there, and not again at each call of `f`.
        if isinstance(node, ast.Name) and module.reaching(node).bindings and not behind:
            continue
        if _is_excused(module, context, row, rows, node, *_imports_behind(module, _root(node))):
            continue
        if row.listed_as or not _may_come_from_elsewhere(module, _root(node)):
            found.append(Use(node, row, behind))
    return found


def imports(module: Module, context: Context) -> Iterator[Import]:
    rows = changes(module, context)
    for alias, imported in module.scopes.imported_by.items():
        owners = [name for name in _with_owners(imported) if name in rows]
        row = next((rows[name] for name in owners if _speaks_for_itself(rows[name], rows)), None)
        if not row or _is_excused(module, context, row, rows, alias):
            continue
        if _has_its_own_rule(row) and reads_of(module, alias):
            continue
        is_from = isinstance(module.tree.parent(alias), ast.ImportFrom)
        if (is_from and row.name == imported) or not _is_also_a_module(row):
            yield Import(alias, row, row.name == imported)


def reads_of(module: Module, alias: ast.alias) -> list[ast.expr]:
    return module.reads(bound_name(alias), alias)


def is_told_at_import(use: Use, target: str) -> bool:
    """The import fails first, and no table has more to say of the use."""
    has_more = use.row.listed_as and not use.row.new
    return bool(use.imports) and not has_more and not index.exists(use.row.name, target)


def _has_its_own_rule(row: Change) -> bool:
    if row.status != "removed" or not row.name.startswith("torch.jit."):
        return False
    from torchfix_codemods.idioms.torchscript import REWRITTEN

    return row.name in REWRITTEN


def _with_owners(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 1, -1)]


def _speaks_for_itself(row: Change, rows: dict[str, Change]) -> bool:
    """What went with its module is reported as that module, unless more is known of it."""
    owner = rows.get(row.name.rpartition(".")[0])
    return bool(row.listed_as or row.new) or not owner or owner.status != "removed"


def _is_also_a_module(row: Change) -> bool:
    """With the name of its own function. What else it holds is not deprecated."""
    return row.status != "removed" and index.history(f"{row.name}.{row.last}") is not None


def _is_passed_through(
    module: Module, node: ast.expr, row: Change, rows: dict[str, Change]
) -> bool:
    """Whether `node` only leads to something else, whose own row, if any, says more."""
    parent = module.tree.parent(node)
    if not isinstance(parent, ast.Attribute):
        return False
    inner = rows.get(f"{row.name}.{parent.attr}")
    if _is_also_a_module(row):
        return True
    return inner is not None and (
        _speaks_for_itself(inner, rows) or _is_passed_through(module, parent, inner, rows)
    )


def _is_reached_through(
    module: Module, node: ast.expr, row: Change, rows: dict[str, Change]
) -> bool:
    """Whether it is missing only because something before it is, which is reported instead."""
    if not _speaks_for_itself(row, rows):
        return True
    root = _root(node)
    held = rows.get(module.resolve(root) or "") if root is not node else None
    return bool(held and held.status == "removed")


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


def _is_excused(
    module: Module, context: Context, row: Change, rows: dict[str, Change], *places: ast.AST
) -> bool:
    from torchfix_codemods.idioms.patches import is_supplied

    if any(is_guarded(module, place) for place in places):
        return True
    gone = (name for name in _with_owners(row.name) if name in rows)
    return row.status == "removed" and any(is_supplied(module, context, name) for name in gone)


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def _imports_behind(module: Module, node: ast.expr) -> list[ast.alias]:
    if not isinstance(node, ast.Name):
        return []
    return [b.node for b in module.reaching(node).bindings if isinstance(b.node, ast.alias)]
