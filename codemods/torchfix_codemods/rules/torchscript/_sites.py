"""Where a file uses TorchScript, and which fix each place gets."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Context, Fix, Module, NoFix, Report, Unprovable, is_exported
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.idioms.torchscript import REWRITTEN
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases.changes import Change, change_of
from torchfix_codemods.rules.torchscript._calls import unwrapped
from torchfix_codemods.rules.torchscript._decorators import undecorated
from torchfix_codemods.rules.torchscript._export import exported
from torchfix_codemods.rules.torchscript._files import File, has_noqa, reads


class Site(NamedTuple):
    node: ast.expr
    row: Change


def use_reports(module: Module, context: Context) -> Iterator[Report]:
    for site, fix in _fixes(module, context).items():
        yield site.row.report(module.call_of(site.node) or site.node, fix)


def import_reports(module: Module, context: Context) -> Iterator[Report]:
    """An import that nothing reads is left to the rule on removed imports."""
    for alias, name in module.scopes.imported_by.items():
        found = reads(module, alias) if name in REWRITTEN else []
        if not found or not (row := _missing(File(module, context), name, alias)):
            continue
        fixes = _fixes(module, context).items()
        ready = [fix for site, fix in fixes if site.node in found and isinstance(fix, Fix)]
        outcome: Fix | NoFix
        if len(ready) < len(found) or any(has_noqa(module, read) for read in found):
            outcome = NoFix(f"one of its uses has to stay or be changed by hand; {row.advice}")
        elif is_exported(module, alias):
            outcome = NoFix(f"a doctest or another file may take the name from here; {row.advice}")
        else:
            outcome = ready[0]._replace(
                edits=[edit for fix in ready for edit in fix.edits],
                together=[together for fix in ready for together in fix.together],
                warning=None,
            )
        yield row.report(module.tree.statement(alias), outcome)


def _fixes(module: Module, context: Context) -> dict[Site, Fix | NoFix]:
    file = File(module, context)
    outcomes: dict[ast.expr, Fix | NoFix] = {}
    # Traces come first: their saves go with them, and one that stays bears on the decorators.
    sites = sorted(_sites(file), key=lambda site: not site.row.last.startswith("trace"))
    traces = [site.node for site in sites if site.row.last.startswith("trace")]
    for node, row in sites:
        if node in outcomes:
            continue
        call = module.call_of(node)
        try:
            if not module.resolve(node):
                raise Unprovable("the name may mean something else here")
            if row.last in ("save", "load"):
                outcomes[node] = NoFix(row.advice)
            elif not call:
                stays = row.last == "script" and any(isinstance(outcomes[t], NoFix) for t in traces)
                outcomes[node] = undecorated(file, node, row.last, stays)
            else:
                outcomes |= exported(file, call) or {node: unwrapped(file, call, row.last)}
        except Unprovable as reason:
            has_advice = ";" in str(reason)  # A reason that knows better than the table says so.
            outcomes[node] = NoFix(str(reason) if has_advice else f"{reason}; {row.advice}")
    return {site: outcomes[site.node] for site in sites}


def _sites(file: File) -> Iterator[Site]:
    module = file.module
    for node in module.references(*REWRITTEN):
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        bindings = module.reaching(root).bindings
        behind = [binding.node for binding in bindings if binding.imported]
        # `compile = torch.jit.script` is reported there, and not again at each use of `compile`.
        if root is node and not behind and (bindings or len(module.scopes.star_imports) > 1):
            continue
        name = min(name for name in REWRITTEN if name in module.meanings(node))
        if row := _missing(file, name, node, *behind):
            yield Site(node, row)


def _missing(file: File, name: str, *places: ast.AST) -> Change | None:
    module, context = file
    if any(is_guarded(module, place) for place in places) or is_supplied(module, context, name):
        return None
    row = change_of(name, context.target)
    return row if row and row.status == "removed" else None
