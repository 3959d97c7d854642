"""A name for a variable that a fix adds, which no other code will see."""

import ast
from itertools import chain

from torchfix.api import Context, Module
from torchfix_codemods.idioms.start_up import is_main_guard


def new_variable(module: Module, context: Context, wanted: str, at: ast.AST) -> str | None:
    """None in a class, where it would be a member, and where all variables are read at once."""
    tree = module.tree
    scope = tree.body_scope(at)
    listings = ("locals", "vars", *(["globals"] if scope is tree.root else []))
    calls = module.calls(*(f"builtins.{name}" for name in listings))
    if isinstance(scope, ast.ClassDef) or any(
        not call.args and (tree.body_scope(call) is scope or call.func in module.uses("globals"))
        for call in calls
    ):
        return None
    is_exported = scope is tree.root and not any(map(is_main_guard, module.control.branches(at)))
    if is_exported and _meets_a_star(module, context):
        wanted = f"_{wanted}"
    return module.unused_name(wanted, at)


def _meets_a_star(module: Module, context: Context) -> bool:
    """Whether it could hide a name that `import *` brings here, or be carried off by one."""
    importers = map(context.project.module, context.project.importers(context.path))
    return any(each and each.scopes.star_imports for each in chain([module], importers))
