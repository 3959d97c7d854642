"""What else goes when an unused import is dropped: the module that it loaded, or its block."""

import ast
from fnmatch import fnmatchcase

from torchfix.api import Fix, Module, NoFix, move_import
from torchfix_codemods.releases import index
from torchfix_codemods.releases.names import LOADED_WITH_PACKAGE


def weighed(module: Module, alias: ast.alias, fix: Fix | NoFix) -> Fix | NoFix:
    """Any fix other than the mere removal of the whole statement is returned as it is."""
    statement = module.tree.statement(alias)
    if not isinstance(fix, Fix) or not isinstance(statement, ast.ImportFrom):
        return fix
    if list(fix.edits) != [move_import(module, alias, None)]:
        return fix
    if any(_is_there(module, module.scopes.imported_by[other]) for other in statement.names):
        return fix
    if module.tree.block(statement) == [statement] and statement not in module.tree.root.body:
        return NoFix("nothing uses it; delete it with its block")
    loaded = module.scopes.imported_by[alias]
    while "." in loaded and not _is_there(module, loaded):
        loaded = loaded.rpartition(".")[0]
    if loaded == "torch" or _is_loaded_anyway(module, loaded, statement):
        return fix
    return fix._replace(safe=False, note=f"it also loads `{loaded}`; check that nothing needs that")


def _is_there(module: Module, name: str) -> bool:
    return index.exists(name, module.target) is True


def _is_loaded_anyway(module: Module, name: str, dropped: ast.stmt) -> bool:
    """By an import that stays, at the top of the file or beside the dropped one."""
    tree = module.tree
    if any(fnmatchcase(name, pattern) for pattern in LOADED_WITH_PACKAGE):
        name = name.partition(".")[0]
    return any(
        f"{imported}.".startswith(f"{name}.") and index.exists(imported, module.target) is not False
        for alias, imported in module.scopes.imported_by.items()
        if tree.parent(tree.statement(alias)) in (tree.root, tree.parent(dropped))
    )
