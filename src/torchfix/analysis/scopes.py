"""Which names each scope binds, and which scope a use of a name means."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from torchfix.analysis.index import bound_name, bound_word, inner_statements
from torchfix.analysis.tree import Function, Tree, arms, dotted, start

_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.NamedExpr)


class Binding(NamedTuple):
    """One place that gives a value to a name, or to an attribute such as `self.x`."""

    node: ast.AST
    value: ast.expr | None = None  # The assigned expression, where there is exactly one.
    imported: str | None = None  # The dotted name; a relative one keeps its leading dots.

    @property
    def source(self) -> ast.AST:
        """Its node, or for `x += 1` the sum, in which `x` stands for the earlier value."""
        is_augmented = isinstance(self.value, ast.BinOp) and self.value.left is self.node
        return self.value if self.value and is_augmented else self.node


_ByScope = dict[tuple[ast.AST, str], list[Binding]]


class Scopes:
    """The bindings of a name are gathered when it is first asked for."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._by_word: dict[str, _ByScope] = {}
        self._bindings: dict[ast.AST, Binding] = {}
        self._declared = {
            (tree.scope(declaration), name): declaration
            for declaration in [*tree.all(ast.Global), *tree.all(ast.Nonlocal)]
            for name in getattr(declaration, "names", ())
        }
        # In full: `a.b` for `import a.b`.
        self.imported_by = {alias: self._imported(alias) for alias in tree.all(ast.alias)}
        stars = (name for alias, name in self.imported_by.items() if alias.name == "*")
        self.star_imports = [name[:-1] for name in stars]  # Each ends in a dot.

    def _imported(self, alias: ast.alias) -> str:
        statement = self._tree.parent(alias)
        if not isinstance(statement, ast.ImportFrom):
            return alias.name
        return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))

    def bindings(self, scope: ast.AST, name: str) -> list[Binding]:
        return self._ending_in(name.rpartition(".")[2]).get((scope, name), [])

    def ending_in(self, word: str) -> list[tuple[str, Binding]]:
        """Those of the name `word`, and of any attribute `x.word`, in every scope."""
        return [
            (name, each) for (_, name), found in self._ending_in(word).items() for each in found
        ]

    def all(self) -> Iterator[tuple[str, Binding]]:
        """It reads the whole tree, which `ending_in` does not."""
        self._tree.index.open_all()
        for word, _ in self._tree.index.writes_so_far():
            yield from self.ending_in(word)

    def of(self, scope: ast.AST) -> Iterator[tuple[str, Binding]]:
        """Those of a module, class or function. The bodies of the others are not read."""
        index = self._tree.index
        statements = list(getattr(scope, "body", ()))
        for statement in statements:
            if not isinstance(statement, Function | ast.ClassDef):
                statements += inner_statements(statement)
        index.open([scope, *statements])
        for _, name in self._declared:
            index.writes(name)
        for _, binders in index.writes_so_far():
            for (owner, name), bindings in self._by_scope(binders).items():
                yield from ((name, binding) for binding in bindings if owner is scope)

    @cached_property
    def imports(self) -> list[tuple[str, Binding]]:
        return [(bound_name(a), self._binding(a)) for a in self.imported_by if a.name != "*"]

    @property
    def imported_names(self) -> list[str]:
        return list(self.imported_by.values())

    def owner(self, name: str, at: ast.AST) -> ast.AST | None:
        """The scope whose `name` is meant at `at`; None for a builtin or an unbound name."""
        bound = self._ending_in(name.rpartition(".")[2])
        return self._owner_from(self._tree.scope(at), name, bound) if bound else None

    def visible(self, name: str, at: ast.AST) -> list[Binding]:
        owner = self.owner(name, at)
        return self.bindings(owner, name) if owner else []

    def _owner_from(self, innermost: ast.AST, name: str, bound: _ByScope) -> ast.AST | None:
        scope, root = innermost, self._tree.root
        while scope is not root:
            declared = self._declared.get((scope, name))
            hidden = isinstance(scope, ast.ClassDef) and scope is not innermost
            if isinstance(declared, ast.Global) and not hidden:
                break
            if not declared and not hidden and (scope, name) in bound:
                return scope
            scope = self._tree.scope(scope)
        return root if (root, name) in bound else None

    def _ending_in(self, word: str) -> _ByScope:
        if word not in self._by_word:
            self._by_word[word] = self._by_scope(self._tree.index.writes(word))
        return self._by_word[word]

    def _by_scope(self, binders: list[ast.AST]) -> _ByScope:
        tree = self._tree
        found: _ByScope = {}
        for node in sorted(binders, key=_rank):
            name, parent = _name_of(node), tree.parent(node)
            if not name or name == "*" or (isinstance(parent, ast.AnnAssign) and not parent.value):
                continue
            if isinstance(node, ast.arg):
                scope = tree.parent(parent)
            else:
                scope = (
                    tree.body_scope(node) if isinstance(parent, ast.NamedExpr) else tree.scope(node)
                )
            found.setdefault((scope, name), []).append(self._binding(node))
        for scope, name in [each for each in found if each in self._declared]:
            owner = self._owner_from(scope, name, found) or tree.root
            if owner is not scope:
                found.setdefault((owner, name), []).extend(found.pop((scope, name)))
        return found

    def _binding(self, node: ast.AST) -> Binding:
        if node not in self._bindings:
            if isinstance(node, ast.alias):
                is_whole = node.asname or isinstance(self._tree.parent(node), ast.ImportFrom)
                imported = self.imported_by[node] if is_whole else bound_name(node)
                self._bindings[node] = Binding(node, imported=imported)
            else:
                value = self._assigned(node) if isinstance(node, ast.expr) else None
                self._bindings[node] = Binding(node, value)
        return self._bindings[node]

    def aliases(self, word: str, uses: list[ast.expr]) -> Iterator[str]:
        """The names that are imported from something that ends in `word`, or assigned a use."""
        tree = self._tree
        yield from self._renamed.get(word, ())
        for use in uses:
            holder = tree.parent(use)
            while isinstance(holder, ast.IfExp | ast.List | ast.Tuple):
                holder = tree.parent(holder)
            if isinstance(holder, _ASSIGNMENTS):
                targets = holder.targets if isinstance(holder, ast.Assign) else [holder.target]
                for target in (part for each in targets for part in ast.walk(each)):
                    if isinstance(target, ast.Name) and (value := self._binding(target).value):
                        yield from [target.id] if use in arms(value) else []

    @cached_property
    def _renamed(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for alias in self.imported_by:
            if alias.asname:
                found[alias.name.rpartition(".")[2]].append(alias.asname)
        return found

    def _assigned(self, target: ast.expr) -> ast.expr | None:
        _, parent, _, position = self._tree.link(target)
        if isinstance(parent, _ASSIGNMENTS):
            return parent.value
        if isinstance(parent, ast.AugAssign):
            return self._tree.made_up(ast.BinOp(target, parent.op, parent.value), parent)
        if isinstance(parent, ast.Tuple | ast.List):
            whole = self._assigned(parent)
            if isinstance(whole, ast.Tuple | ast.List) and len(whole.elts) == len(parent.elts):
                starred = any(isinstance(e, ast.Starred) for e in whole.elts + parent.elts)
                return None if starred else whole.elts[position]
        return None


def _rank(binder: ast.AST) -> tuple[int, tuple[int, int]]:
    """Targets come first, then definitions, parameters and imports."""
    rank = 0 if isinstance(binder, ast.expr) else {ast.arg: 2, ast.alias: 3}.get(type(binder), 1)
    return rank, start(binder)


def _name_of(binder: ast.AST) -> str | None:
    """What it binds, which is dotted for an attribute."""
    return dotted(binder) if isinstance(binder, ast.expr) else bound_word(binder)
