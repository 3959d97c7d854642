"""Fixes that define, in the file, a function that PyTorch has dropped."""

import ast

from torchfix.api import Edit, Fix, InsertBefore, Module, Unprovable, bound_name, move_import
from torchfix_codemods.releases.stand_ins import STAND_INS, StandIn
from torchfix_codemods.rules.api_changes._site import Site


def for_import(module: Module, alias: ast.alias, name: str) -> Fix:
    """The definition takes the name that a `from` import bound, below the imports around it."""
    row, statement = STAND_INS[name], module.tree.statement(alias)
    if isinstance(module.tree.parent(statement), ast.ClassDef):
        raise Unprovable("it is imported in the body of a class")
    later = module.tree.block(statement)[module.tree.link(statement).position :]
    place = next((s for s in later if not isinstance(s, ast.Import | ast.ImportFrom)), statement)
    definition = InsertBefore(place, f"def {bound_name(alias)}{row.code}")
    return _fix(module, row, [definition, move_import(module, alias, None)])


def for_attribute(site: Site) -> Fix:
    """One definition serves the file, and stands above the first use."""
    module, node, name = site.module, site.node, site.row.name
    row, uses = STAND_INS[name], module.references(name)
    if not any(module.scopes.owner(row.name, use) for use in uses):
        place = module.tree.top_statement(uses[0])
        definition = InsertBefore(place, f"def {row.name}{row.code}")
        return _fix(module, row, [definition, site.replaced_by(row.name)])
    bindings, certain = module.reaching_name(row.name, node)
    expected = ast.dump(ast.parse(f"def {row.name}{row.code}").body[0])
    if not certain or [ast.dump(binding.node) for binding in bindings] != [expected]:
        raise Unprovable(f"`{row.name}` means something else here")
    return _fix(module, row, [site.replaced_by(row.name)])


def _fix(module: Module, row: StandIn, edits: list[Edit]) -> Fix:
    for lacking in row.lacks:
        if any(isinstance(use, ast.Attribute) for use in module.uses(lacking)):
            raise Unprovable(f"the file may read `{lacking}` from its result")
    return Fix(edits, safe=not row.note, note=row.note, needs_torch=row.needs_torch)
