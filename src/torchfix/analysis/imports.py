"""Spelling a dotted name at a spot, and keeping the imports right."""

import ast
import re
import sys
from typing import NamedTuple

from torchfix.analysis.module import Module
from torchfix.analysis.scopes import Binding
from torchfix.analysis.tree import is_none, string
from torchfix.rewriting.edits import AddImport, Edit, RemoveItem, RemoveStatement, SourceEdit


class Spelling(NamedTuple):
    code: str
    edits: tuple[Edit, ...] = ()


def spell(module: Module, name: str, beside: ast.expr) -> Spelling | None:
    """Code that means `name` where the imported name `beside` is used; None if it is shadowed.

    A missing third-party import goes next to the import of `beside`, so that a package that
    was optional or imported late stays so.
    """
    root = _root(beside)
    anchors = [b for b in module.reaching(root).bindings if b.imported]
    meaning = module.resolve(root)
    if meaning and f"{name}.".startswith(f"{meaning}."):
        return Spelling(root.id + name.removeprefix(meaning))
    for local, binding in module.scopes.imports:
        if f"{name}.".startswith(f"{binding.imported}.") and _usable(
            module, local, binding, beside, anchors
        ):
            return Spelling(local + name.removeprefix(binding.imported or ""))

    package = name.partition(".")[0]
    if any(binding.imported != package for binding in module.scopes.visible(package, beside)):
        return None
    if package in sys.stdlib_module_names or not anchors:
        if module.scopes.owner(package, beside) not in (None, module.tree.root):
            return None
        place = _place_among_imports(module, package, beside)
        return Spelling(name, (_add_import(module, package, place),))
    places = [module.tree.statement(anchor.node) for anchor in anchors]
    if any(_would_shadow(module, package, place) for place in places):
        return None
    return Spelling(name, tuple(_add_import(module, package, place) for place in places))


def _add_import(module: Module, package: str, place: ast.stmt) -> AddImport:
    above = module.tree.block(place)[: module.tree.link(place).position][-1:]
    follows_import = any(isinstance(statement, ast.Import) for statement in above)
    return AddImport(place, package, follows_import)


def _root(node: ast.expr) -> ast.Name:
    while isinstance(node, ast.Attribute):
        node = node.value
    assert isinstance(node, ast.Name)
    return node


def _usable(
    module: Module, local: str, binding: Binding, at: ast.expr, anchors: list[Binding]
) -> bool:
    """Whether this import has surely run at `at`, and is what `local` means there."""
    tree = module.tree
    bindings, certain = module.reaching_name(local, at)
    rivals = [b for b in bindings if b.imported != binding.imported and not is_none(b.value)]
    if binding not in bindings or rivals:
        return False
    statement = tree.statement(binding.node)
    if any(tree.block(tree.statement(a.node)) is tree.block(statement) for a in anchors):
        return True
    scope = tree.scope(statement)
    if scope is tree.body_scope(at):
        return certain and not any(is_none(b.value) for b in bindings)
    return tree.parent(statement) is scope


def _would_shadow(module: Module, package: str, place: ast.stmt) -> bool:
    """An import in a function makes the name local, which breaks uses of an outer one."""
    scope = module.tree.scope(place)
    return module.scopes.owner(package, place) not in (None, scope)


def _place_among_imports(module: Module, package: str, use: ast.AST) -> ast.stmt:
    """The top-level statement before which `import package` keeps the usual order."""
    last = module.tree.top_statement(use)
    for statement in module.tree.root.body:
        is_docstring = statement is module.tree.root.body[0] and ast.get_docstring(module.tree.root)
        if statement is last:
            break
        if is_docstring or getattr(statement, "module", None) == "__future__":
            continue
        first = statement.names[0].name if isinstance(statement, ast.Import) else ""
        if first.partition(".")[0] not in sys.stdlib_module_names or first > package:
            return statement
    return last


def orphaned_imports(before: Module, after: Module) -> list[SourceEdit]:
    """Edits to `after` that remove the imports whose last use a fix took away."""
    edits: list[SourceEdit] = []
    for name, binding in after.scopes.imports:
        statement = after.tree.statement(binding.node)
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        # Importing another package may have effects that the program relies on.
        is_standard = (binding.imported or "").partition(".")[0] in sys.stdlib_module_names
        removable = is_standard or isinstance(statement, ast.ImportFrom)
        if not removable or not _is_used(before, name) or _is_used(after, name):
            continue
        if len(statement.names) == 1:
            edits.append(RemoveStatement(statement))
        elif "#" not in after.code(statement):
            edits.append(RemoveItem(statement, after.tree.link(binding.node).position))
    return edits


def _is_used(module: Module, name: str) -> bool:
    if any(isinstance(use, ast.Name) for use in module.uses(name)):
        return True
    # A string may be an annotation, or an entry of `__all__`.
    quoted = re.compile(rf"^{name}$|\b{name}[.\[]")
    constants = module.tree.all(ast.Constant)
    texts = (string(c) for c in constants if not isinstance(module.tree.parent(c), ast.Expr))
    return any(quoted.search(text) for text in texts if text)
