"""Which names each scope binds, and which scope a use of a name means."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from torchfix.analysis.tree import Tree, dotted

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


class Scopes:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._bindings: dict[tuple[ast.AST, str], list[Binding]] = defaultdict(list)
        self._declared: dict[tuple[ast.AST, str], ast.stmt] = {}
        self.star_imports: list[str] = []  # Each ends in a dot.
        self.imported_by: dict[ast.alias, str] = {}  # In full: `a.b` for `import a.b`.

        for declaration in [*tree.all(ast.Global), *tree.all(ast.Nonlocal)]:
            assert isinstance(declaration, ast.Global | ast.Nonlocal)
            for name in declaration.names:
                self._declared[tree.scope(declaration), name] = declaration
        self._bind_targets()
        self._bind_definitions()
        self._bind_imports()
        for scope, name in self._declared:
            if scope is not tree.root and (written := self._bindings.pop((scope, name), None)):
                self._bindings[self._owner_from(scope, name) or tree.root, name] += written

    def bindings(self, scope: ast.AST, name: str) -> list[Binding]:
        return self._bindings.get((scope, name), [])

    def all(self) -> Iterator[tuple[str, Binding]]:
        for (_, name), bindings in self._bindings.items():
            for binding in bindings:
                yield name, binding

    def of(self, scope: ast.AST) -> Iterator[tuple[str, Binding]]:
        for (owner, name), bindings in self._bindings.items():
            if owner is scope:
                yield from ((name, binding) for binding in bindings)

    @cached_property
    def imports(self) -> list[tuple[str, Binding]]:
        return [(name, binding) for name, binding in self.all() if binding.imported]

    @property
    def imported_names(self) -> list[str]:
        return list(self.imported_by.values())

    def owner(self, name: str, at: ast.AST) -> ast.AST | None:
        """The scope whose `name` is meant at `at`; None for a builtin or an unbound name."""
        return self._owner_from(self._tree.scope(at), name)

    def visible(self, name: str, at: ast.AST) -> list[Binding]:
        owner = self.owner(name, at)
        return self.bindings(owner, name) if owner else []

    def _owner_from(self, innermost: ast.AST, name: str) -> ast.AST | None:
        scope, root = innermost, self._tree.root
        while scope is not root:
            declared = self._declared.get((scope, name))
            hidden = isinstance(scope, ast.ClassDef) and scope is not innermost
            if isinstance(declared, ast.Global) and not hidden:
                break
            if not declared and not hidden and (scope, name) in self._bindings:
                return scope
            scope = self._tree.scope(scope)
        return root if (root, name) in self._bindings else None

    def _bind(self, name: str, binding: Binding, scope: ast.AST | None = None) -> None:
        self._bindings[scope or self._tree.scope(binding.node), name].append(binding)

    def _bind_targets(self) -> None:
        tree = self._tree
        for node in sorted(tree.names[1], key=attrgetter("lineno", "col_offset")):
            if not (name := dotted(node)):
                continue
            parent = tree.parent(node)
            if isinstance(parent, ast.AnnAssign) and parent.value is None:
                continue
            scope = tree.body_scope(node) if isinstance(parent, ast.NamedExpr) else None
            self._bind(name, Binding(node, self._assigned(node)), scope)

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

    def _bind_definitions(self) -> None:
        tree = self._tree
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler)
        for node in tree.all(*definitions, ast.MatchAs, ast.MatchStar, ast.MatchMapping):
            if name := getattr(node, "name", None) or getattr(node, "rest", None):
                self._bind(name, Binding(node))
        for parameter in tree.all(ast.arg):
            function = tree.parent(tree.parent(parameter))
            self._bind(parameter.arg, Binding(parameter), function)

    def _bind_imports(self) -> None:
        for alias in self._tree.all(ast.alias):
            statement = self._tree.parent(alias)
            if isinstance(statement, ast.ImportFrom):
                package = "." * statement.level + (
                    f"{statement.module}." if statement.module else ""
                )
                self.imported_by[alias] = package + alias.name
                if alias.name == "*":
                    self.star_imports.append(package)
                else:
                    self._bind(bound_name(alias), Binding(alias, imported=package + alias.name))
            else:
                self.imported_by[alias] = alias.name
                imported = alias.name if alias.asname else bound_name(alias)
                self._bind(bound_name(alias), Binding(alias, imported=imported))


def bound_name(alias: ast.alias) -> str:
    """The local name that an import binds."""
    return alias.asname or alias.name.partition(".")[0]
