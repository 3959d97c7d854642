"""Where in a file an allowlist and its imports can stand."""

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from torchfix.api import Module, Unprovable, is_try, start
from torchfix_codemods.rules.loading._fixing.doubts import can_import_in
from torchfix_codemods.rules.loading._fixing.entries import Entry, Import

Loads = tuple[ast.expr, ...]


class Places:
    def __init__(
        self, module: Module, wanted: Mapping[ast.expr, Sequence[Entry]], is_notebook: bool
    ) -> None:
        self._module, self._tree, self._wanted = module, module.tree, wanted
        # A cell may be run or exported without the others.
        self._top_may_not_last = is_notebook or "clear_safe_globals" in module.text
        self._by_scope: dict[ast.AST, list[ast.expr]] = defaultdict(list)
        for load in wanted:
            self._by_scope[self._tree.body_scope(load)].append(load)

    @cached_property
    def top(self) -> ast.stmt:
        """Below the imports, and below the file's own classes that are listed."""
        body = self._tree.root.body[: self._tree.link(self._first).position + 1]
        bound = {entry.after for entries in self._wanted.values() for entry in entries}
        imports = ast.Import | ast.ImportFrom
        above = [
            i for i, each in enumerate(body[:-1]) if each in bound or isinstance(each, imports)
        ]
        return body[above[-1] + 1] if above else body[-1]

    @cached_property
    def served_from_top(self) -> Loads:
        scopes = (loads for loads in self._by_scope.values() if not any(map(self._is_late, loads)))
        return tuple(load for loads in scopes for load in loads)

    @cached_property
    def neighbours(self) -> dict[ast.expr, tuple[Loads, ast.stmt]]:
        """For each load, those that can share what is put above them, and that place."""
        found: dict[ast.expr, tuple[Loads, ast.stmt]] = {}
        for loads in self._by_scope.values():
            place, scope = self._above(loads), self._tree.body_scope(loads[0])
            inner = (
                s for load in loads for s in self._bound_by(load) if self._tree.scope(s) is scope
            )
            if self._top_may_not_last or any(start(each) >= start(place) for each in inner):
                found |= {load: ((load,), self._above([load])) for load in loads}
            else:
                found |= dict.fromkeys(loads, (tuple(loads), place))
        return found

    def waits(self, each: Import, load: ast.expr) -> bool:
        """Whether the import goes just above the load."""
        tree = self._tree
        if not each.is_late and not can_import_in(self._module, load):
            return False
        # Beside an optional torch, the handler would hide its failure.
        if each.is_recent and any(is_try(tree.parent(s)) for s in self._imports_of(load)):
            return True
        return each.is_late and tree.parent(self.neighbours[load][1]) is not tree.root

    def are_bound_at(self, load: ast.expr, place: ast.AST) -> bool:
        """Whether its entries can be added to a list that stands elsewhere."""
        tree, entries = self._tree, self._wanted[load]
        if tree.body_scope(place) is tree.body_scope(load):
            return all(start(entry.after) < start(place) for entry in entries if entry.after)
        bound = (entry.after for entry in entries if entry.after)
        is_above = all(tree.parent(s) is tree.root and start(s) < start(place) for s in bound)
        return is_above and not any(i.is_late for entry in entries for i in entry.imports)

    def _is_late(self, load: ast.expr) -> bool:
        tree, first = self._tree, start(self._first)
        imports = (each for entry in self._wanted[load] for each in entry.imports)
        return (
            self._top_may_not_last
            or any(self.waits(each, load) for each in imports)
            or any(
                tree.parent(s) is not tree.root or start(s) >= first for s in self._bound_by(load)
            )
        )

    @cached_property
    def _first(self) -> ast.stmt:
        return self._tree.top_statement(min(self._wanted, key=start))

    def _imports_of(self, load: ast.expr) -> list[ast.stmt]:
        bindings = self._module.reaching(root_name(load)).bindings
        return [self._tree.statement(each.node) for each in bindings if each.imported]

    def _bound_by(self, load: ast.expr) -> list[ast.stmt]:
        """The statements that have to run before its entries are listed."""
        own = (entry.after for entry in self._wanted[load] if entry.after)
        return [*own, *self._imports_of(load)]

    def _above(self, loads: Sequence[ast.expr]) -> ast.stmt:
        """The innermost statement from which control comes to all of them."""
        tree = self._tree
        ends = min(loads, key=start), max(loads, key=start)  # A block with these has the rest.
        blocks = ({(link.parent, link.field) for link in tree.links(each)} for each in ends)
        shared = set.intersection(*blocks)
        return next(
            child
            for child, parent, field, _ in tree.links(loads[0])
            if isinstance(child, ast.stmt) and (parent, field) in shared
            if not (isinstance(child, ast.If) and self._module.code(child).startswith("elif"))
        )


def root_name(load: ast.expr) -> ast.Name:
    if not (name := next((n for n in ast.walk(load) if isinstance(n, ast.Name)), None)):
        raise Unprovable("`torchfix inspect FILE` prints the code to run before it")
    return name
