"""Spelling a dotted name at a spot, and keeping the imports right."""

import ast
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from torchfix.analysis.index import bound_name
from torchfix.analysis.module import Certainty, Module
from torchfix.analysis.rivals import rival, rival_to_new
from torchfix.analysis.scopes import Binding, Scopes
from torchfix.analysis.tree import Function, Tree, is_none, last_name, start, string
from torchfix.analysis.unseen_reads import is_in_doctest, is_quoted, looks_up_by_text
from torchfix.model.edits import (
    AddImport,
    Edit,
    MoveImport,
    RemoveItem,
    RemoveStatement,
    SourceEdit,
)
from torchfix.model.reports import Unprovable

_PATH_EDITS = ("sys.path", "site.addsitedir")


class Spelling(NamedTuple):
    """Code for a name, and the imports that it needs."""

    code: str
    edits: tuple[Edit, ...] = ()


def spell(module: Module, name: str, beside: ast.expr) -> Spelling | None:
    """Code that means `name` where the imported name `beside` is used; None if it is shadowed."""
    root = _root(beside)
    anchors = [b for b in module.reaching(root).bindings if b.imported]
    meaning = module.resolve(root)
    if meaning and f"{name}.".startswith(f"{meaning}."):
        return Spelling(root.id + name.removeprefix(meaning))
    usable = [
        (ranks[binding], local + name.removeprefix(binding.imported or ""))
        for local, ranks in module.fact(_imports_leading_to, name).items()
        for binding in module.reaching_name(local, beside).bindings
        if binding in ranks and _usable(module, local, binding, beside, anchors)
        if not rival(module, local, binding.imported or "", beside)
    ]
    if usable:
        return Spelling(min(usable)[1])

    try:
        return Spelling(name, tuple(add_import(module, f"import {name.partition('.')[0]}", beside)))
    except Unprovable:
        return None


def _imports_leading_to(module: Module, name: str) -> dict[str, dict[Binding, int]]:
    """By the name that they bind, each with its rank among the file's imports."""
    found: dict[str, dict[Binding, int]] = defaultdict(dict)
    for rank, (local, binding) in enumerate(module.scopes.imports):
        if f"{name}.".startswith(f"{binding.imported}."):
            found[local][binding] = rank
    return found


def add_import(module: Module, line: str, beside: ast.expr) -> list[Edit]:
    """Edits after which the one import in `line` has run where the imported name `beside` is used.

    One from the standard library goes to the top of the file. Any other joins the import of
    `beside`, so that a package that was optional or imported late stays so. There are no edits
    if it has run already, and `Unprovable` is raised if the name that it binds is taken.
    """
    scopes, new = module.scopes, Scopes(Tree(ast.parse(line)))
    ((local, binding),), (loaded,) = new.imports, new.imported_names
    anchors = [b for b in module.reaching(_root(beside)).bindings if b.imported]
    bound = scopes.visible(local, beside)
    if local == _root(beside).id:  # As in `except ImportError: package = None`.
        bound = [b for b in bound if not is_none(b.value)]
    if all(b.imported == binding.imported for b in bound):
        for earlier in bound:
            assert isinstance(earlier.node, ast.alias)
            if f"{scopes.imported_by[earlier.node]}.".startswith(f"{loaded}."):
                if _usable(module, local, earlier, beside, anchors):
                    return []
        places = _places(module, local, loaded.partition(".")[0], beside, anchors)
        rivals = (rival_to_new(module, local, binding.imported or "", place) for place in places)
        if places and all(each.certainty is Certainty.UNKNOWN for each in rivals if each):
            return [AddImport(place, line) for place in places]
    raise Unprovable(f"`{local}` means something else here")


def _places(
    module: Module, local: str, package: str, use: ast.expr, anchors: Sequence[Binding]
) -> list[ast.stmt]:
    """The statements that an import of `local` joins or precedes; none if a use would break."""
    tree, owner = module.tree, module.scopes.owner(local, use)
    if package in sys.stdlib_module_names or not anchors:
        return [_top(module, use)] if owner in (None, tree.root) else []
    places = [tree.statement(anchor.node) for anchor in anchors]
    if not all(tree.contains(tree.scope(place), use) for place in places):  # Through `global`.
        places = [tree.statement(use)]
    elif package not in module.library.packages:
        places = _after_path_edits(module, package, places, use)
    if any(_would_shadow(module, local, place) for place in places):
        return []
    if owner and any(tree.scope(place) is not owner for place in places):
        # A function that imports the package itself, later or on some paths, hides an outer import.
        if isinstance(owner, ast.ClassDef) or not _are_unconditional(module, anchors):
            return []
        links = (link for link in tree.links(use) if link.parent is owner)
        return [link.child for link in links if isinstance(link.child, ast.stmt)]
    return places


def _after_path_edits(
    module: Module, package: str, places: list[ast.stmt], use: ast.expr
) -> list[ast.stmt]:
    """Until `sys.path` is final, a package that the file has not imported may not be found."""
    tree, first = module.tree, min(map(start, places))
    changes = [node for node in module.references(*_PATH_EDITS) if start(node) > first]
    earlier = (b for _, b in module.scopes.imports if changes and start(b.node) < start(changes[0]))
    if not changes or (
        package and any(f"{b.imported}.".startswith(f"{package}.") for b in earlier)
    ):
        return places
    last = tree.top_statement(changes[-1])
    is_plain = all(tree.parent(place) is tree.root for place in places)
    is_plain &= all(tree.scope(change) is tree.root for change in changes)
    if is_plain and start(last) < start(tree.top_statement(use)):
        return [tree.root.body[tree.link(last).position + 1]]
    return [tree.statement(use)]


def _are_unconditional(module: Module, imports: Sequence[Binding]) -> bool:
    tree = module.tree
    return all(tree.parent(tree.statement(b.node)) is tree.scope(b.node) for b in imports)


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


def _top(module: Module, use: ast.AST) -> ast.stmt:
    """The file's first import, unless a definition or the use precedes it; else its first code."""
    root, last = module.tree.root, module.tree.top_statement(use)
    body = root.body[ast.get_docstring(root) is not None : module.tree.link(last).position + 1]
    for statement in takewhile(lambda s: not isinstance(s, Function | ast.ClassDef), body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return statement
    return body[0]


def import_beside(
    module: Module, package: str, names: Sequence[str], beside: ast.expr
) -> list[Edit] | None:
    """Edits after which these names of `package` can be written bare; None if one is taken."""
    for local, binding in module.scopes.all():
        if local in names and binding.imported != f"{package}.{local}":
            return None
    try:
        lines = (f"from {package} import {name}" for name in names)
        return [edit for line in lines for edit in add_import(module, line, beside)]
    except Unprovable:
        return None


def move_import(module: Module, alias: ast.alias, target: str | None) -> MoveImport:
    """Make one name of a `from` import mean the dotted name `target`, for all of its uses."""
    _, statement, _, position = module.tree.link(alias)
    assert isinstance(statement, ast.ImportFrom)
    return MoveImport(statement, position, target)


def is_exported(module: Module, alias: ast.alias) -> bool:
    """Whether code that cannot be rewritten may use an import. It may read files to find out."""
    if module.tree.scope(alias) is not module.tree.root:
        return _is_used_unseen(module, alias)
    is_package = module.neighbours is not None and module.neighbours.path.stem == "__init__"
    listed = (b.value for b in module.scopes.bindings(module.tree.root, "__all__") if b.value)
    return (
        is_package
        or alias.asname == alias.name
        or is_in_doctest(module, bound_name(alias))
        or "F401" in module.lines[alias.lineno - 1]
        or any(string(node) == bound_name(alias) for value in listed for node in ast.walk(value))
        or _is_used_unseen(module, alias)
    )


def _is_used_unseen(module: Module, alias: ast.alias) -> bool:
    name, scope = bound_name(alias), module.scopes.owner(bound_name(alias), alias)
    targets = (binding.node for binding in module.scopes.visible(name, alias))
    if any(isinstance(getattr(target, "ctx", None), ast.Del) for target in targets):
        return True
    if isinstance(scope, ast.ClassDef):  # It is an attribute.
        return True
    if looks_up_by_text(module):
        return True
    neighbours = module.neighbours
    return (
        scope is module.tree.root
        and neighbours is not None
        and neighbours.is_used_by_importers(name)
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
    seen: set[tuple[str, str, int]] = set()
    for alias, imported in module.scopes.imported_by.items():
        name, block = bound_name(alias), module.tree.block(module.tree.statement(alias))
        if alias.name == "*":  # It may have rebound any of them.
            seen.clear()
        elif (name, imported, id(block)) in seen:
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
    if after.fact(_count_reads, name) >= before.fact(_count_reads, name):
        return False
    # Another function may import the same name for itself.
    scope = after.scopes.owner(name, binding.node)
    reads = (use for use in after.uses(name, scope) if isinstance(use, ast.Name))
    if any(after.scopes.owner(name, r) is scope for r in reads) or before.fact(is_quoted, name):
        return False
    if _is_probe(after, binding.node, package) or _alone_runs_own_file(after, binding.node):
        return False
    return not before.fact(_must_stay, name, package in sys.stdlib_module_names)


def _is_probe(module: Module, alias: ast.alias, package: str) -> bool:
    """Whether a `try` learns by it alone that a companion of the library is installed."""
    link = module.tree.link(module.tree.statement(alias))
    if not isinstance(link.parent, ast.Try) or link.field != "body":
        return False
    others = (
        name
        for other, name in module.scopes.imported_by.items()
        if other is not alias and module.tree.parent(module.tree.statement(other)) is link.parent
    )
    is_companion = package in module.library.packages and package != module.library.name
    return is_companion and all(name.partition(".")[0] != package for name in others)


def _alone_runs_own_file(module: Module, alias: ast.alias) -> bool:
    """Such a file may do something as it is imported, such as register a plugin."""
    imported = module.scopes.imported_by
    source = imported[alias].rpartition(".")[0]
    if any(name.rpartition(".")[0] == source for each, name in imported.items() if each != alias):
        return False
    return bool(module.neighbours and module.neighbours.holder(imported[alias]))


def _count_reads(module: Module, name: str) -> int:
    return sum(isinstance(use, ast.Name) for use in module.uses(name))


def _must_stay(module: Module, name: str, is_standard: bool) -> bool:
    """No package means to offer the standard library, so only a use keeps such an import."""
    is_needed = _is_used_unseen if is_standard else is_exported
    imports = (b.node for local, b in module.scopes.imports if local == name)
    return any(isinstance(alias, ast.alias) and is_needed(module, alias) for alias in imports)
