"""Spelling a dotted name at a spot, and keeping the imports right."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torchfix.analysis.module import Module
from torchfix.analysis.scopes import Binding, bound_name
from torchfix.analysis.tree import is_none, last_name, start, string
from torchfix.model.edits import (
    AddImport,
    Edit,
    InsertAfter,
    MoveImport,
    RemoveItem,
    RemoveStatement,
    SourceEdit,
)


class Spelling(NamedTuple):
    """Code for a name, and the imports that it needs."""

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
    owner = module.scopes.owner(package, beside)
    if owner and any(module.tree.scope(place) is not owner for place in places):
        # A function that imports the package itself, later or on some paths, hides an outer import.
        links = (link for link in module.tree.links(beside) if link.parent is owner)
        places = [link.child for link in links if isinstance(link.child, ast.stmt)]
        if not places or isinstance(owner, ast.ClassDef) or not _are_unconditional(module, anchors):
            return None
    return Spelling(name, tuple(_add_import(module, package, place) for place in places))


def _are_unconditional(module: Module, imports: Sequence[Binding]) -> bool:
    tree = module.tree
    return all(tree.parent(tree.statement(b.node)) is tree.scope(b.node) for b in imports)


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
    module: Module, local: str, binding: Binding, at: ast.AST, anchors: list[Binding]
) -> bool:
    """Whether this import has surely run at `at`, and is what `local` means there."""
    tree = module.tree
    bindings, certain = module.reaching_name(local, at)
    rivals = [b for b in bindings if b.imported != binding.imported and not is_none(b.value)]
    if binding not in bindings or rivals:
        return False
    statement = tree.statement(binding.node)
    scope = tree.scope(statement)
    # An import further down, or in another function through `global`, may not have run yet.
    if start(statement) > start(at) or not tree.contains(scope, at):
        return False
    if any(tree.block(tree.statement(a.node)) is tree.block(statement) for a in anchors):
        return True
    if scope is tree.body_scope(at):
        return certain and not any(is_none(b.value) for b in bindings)
    return tree.parent(statement) is scope


def is_imported_at(module: Module, package: str, at: ast.AST) -> bool:
    """Whether the bare name of a package means it wherever the library can be used at `at`."""
    bindings = module.scopes.visible(package, at)
    if not bindings:
        return bool(module.scopes.star_imports)
    own = [b for b in bindings if b.imported == package]
    if module.scopes.owner(package, at) is not module.tree.root:
        return any(_usable(module, package, binding, at, []) for binding in own)
    needed = [b for b in bindings if not is_none(b.value)]
    return own == needed and not all(_is_only_for_types(module, b) for b in own)


def _is_only_for_types(module: Module, binding: Binding) -> bool:
    tests = module.control.branches(binding.node)
    return any(holds and last_name(test) == "TYPE_CHECKING" for test, holds in tests)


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


def import_beside(
    module: Module, package: str, names: Sequence[str], beside: ast.expr
) -> list[Edit] | None:
    """Edits after which these names of `package` can be written bare; None if one is taken."""
    anchors = [b for b in module.reaching(_root(beside)).bindings if b.imported]
    missing = []
    for name in names:
        bound = [binding for local, binding in module.scopes.all() if local == name]
        if not bound:
            missing.append(name)
            continue
        is_ours = all(binding.imported == f"{package}.{name}" for binding in bound)
        if not is_ours or not any(_usable(module, name, b, beside, anchors) for b in bound):
            return None
    if not missing:
        return []
    code = f"from {package} import {', '.join(missing)}"
    return [InsertAfter(module.tree.statement(anchor.node), code) for anchor in anchors] or None


def move_import(module: Module, alias: ast.alias, target: str | None) -> MoveImport:
    """Make one name of a `from` import mean the dotted name `target`, for all of its uses."""
    _, statement, _, position = module.tree.link(alias)
    assert isinstance(statement, ast.ImportFrom)
    return MoveImport(statement, position, target)


def is_exported(module: Module, alias: ast.alias) -> bool:
    """Whether an import is there for other files or for doctests. It may read files to find out."""
    if module.tree.scope(alias) is not module.tree.root:
        return False
    is_package = module.neighbours is not None and module.neighbours.path.stem == "__init__"
    listed = (b.value for b in module.scopes.bindings(module.tree.root, "__all__") if b.value)
    return (
        is_package
        or alias.asname == alias.name
        or _is_in_doctest(module, bound_name(alias))
        or "F401" in module.lines[alias.lineno - 1]
        or any(string(node) == bound_name(alias) for value in listed for node in ast.walk(value))
        or (module.neighbours is not None and module.neighbours.is_taken(bound_name(alias)))
    )


def needless_imports(before: Module, after: Module) -> list[SourceEdit]:
    """Edits to `after` that remove the imports that a fix left unused, or made a second time."""
    unused: dict[ast.stmt, list[ast.alias]] = defaultdict(list)
    earlier = _repeated_imports(before)
    repeated = {
        alias
        for key, aliases in _repeated_imports(after).items()
        for alias in aliases[len(earlier.get(key, ())) :]
    }
    for name, binding in after.scopes.imports:
        assert isinstance(binding.node, ast.alias)
        if binding.node in repeated or _is_orphan(before, after, name, binding):
            unused[after.tree.statement(binding.node)].append(binding.node)
    edits: list[SourceEdit] = []
    for statement, aliases in unused.items():
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        if len(aliases) == len(statement.names):
            edits.append(RemoveStatement(statement))
        elif isinstance(statement, ast.ImportFrom):
            edits += [move_import(after, alias, None) for alias in aliases]
        else:
            edits += [RemoveItem(statement, statement.names.index(alias)) for alias in aliases]
    return edits


def _repeated_imports(module: Module) -> dict[tuple[str, str], list[ast.alias]]:
    """Those that follow the same import in their block, by local and by full name."""
    found = defaultdict(list)
    seen = set()
    for alias, imported in module.scopes.imported_by.items():
        name, block = bound_name(alias), module.tree.block(module.tree.statement(alias))
        if (name, imported, id(block)) in seen and alias.name != "*":
            if len({binding.imported for binding in module.scopes.visible(name, alias)}) == 1:
                found[name, imported].append(alias)
        seen.add((name, imported, id(block)))
    return found


def _is_orphan(before: Module, after: Module, name: str, binding: Binding) -> bool:
    assert isinstance(binding.node, ast.alias)
    # Importing another package may have effects that the program relies on.
    package = (binding.imported or "").partition(".")[0]
    is_inert = package in sys.stdlib_module_names or package in after.library.packages
    if not is_inert and isinstance(after.tree.parent(binding.node), ast.Import):
        return False
    reads = _reads(after, name)
    if len(reads) >= len(_reads(before, name)) or _is_quoted(before, name):
        return False
    # Another function may import the same name for itself.
    scope = after.scopes.owner(name, binding.node)
    if any(after.scopes.owner(name, read) is scope for read in reads):
        return False
    earlier = (b.node for local, b in before.scopes.imports if local == name)
    return package in sys.stdlib_module_names or not any(
        isinstance(alias, ast.alias) and is_exported(before, alias) for alias in earlier
    )


def _reads(module: Module, name: str) -> list[ast.expr]:
    return [use for use in module.uses(name) if isinstance(use, ast.Name)]


def _is_quoted(module: Module, name: str) -> bool:
    # A string may be an annotation, or an entry of `__all__`.
    quoted = re.compile(rf"^{name}$|\b{name}[.\[]")
    constants = module.tree.all(ast.Constant)
    texts = (string(c) for c in constants if not isinstance(module.tree.parent(c), ast.Expr))
    return (
        any(quoted.search(text) for text in texts if text)
        or _is_in_doctest(module, name)
        or re.search(rf"# *type:(?! *ignore).*(?<![\w.]){name}\b", module.text) is not None
    )


def _is_in_doctest(module: Module, name: str) -> bool:
    """A doctest starts with the globals of its module, unless it imports the name itself."""
    if ">>>" not in module.text:
        return False
    for text in filter(None, map(string, module.tree.all(ast.Constant))):
        lines = re.findall(rf"(?m)^[ \t]*(?:>>>|\.\.\.) (.*(?<![\w.]){name}\b)", text)
        if lines and not re.match(r"(from \S+ )?import ", lines[0]):
            return True
    return False
