"""Which bindings of a name can reach a given use."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, cast

from torchfix.analysis.control import always_exits
from torchfix.analysis.scopes import Binding, Scopes
from torchfix.analysis.tree import Comprehension, Function, Tree, is_try, last_name, start

_Loop = ast.For | ast.AsyncFor | ast.While
_SWALLOWS = re.compile("(?i)suppress|raises|ignor.*(err|exc)|catch(?!_warn)")


class Reaching(NamedTuple):
    bindings: list[Binding]
    certain: bool  # One of them has run on every path to the use.


class Flow:
    def __init__(self, tree: Tree, scopes: Scopes) -> None:
        self._tree = tree
        self._scopes = scopes
        self._variables: dict[tuple[ast.AST, str], _Variable] = {}

    def reaching(self, name: str, at: ast.AST) -> Reaching:
        """For a name or a dotted attribute. Attributes are followed within one function only."""
        here = self._tree.body_scope(at)
        owner = here if "." in name else self._scopes.owner(name, at)
        if owner is None:
            return Reaching([], False)
        if owner is not here or isinstance(owner, ast.Lambda):
            # A function can be called at any time, so it may see any value of an outer name.
            return Reaching(self._scopes.bindings(owner, name), True)
        if (owner, name) not in self._variables:
            bindings = self._scopes.bindings(owner, name)
            self._variables[owner, name] = _Variable(self._tree, owner, bindings)
        found = self._variables[owner, name].at(at)
        if isinstance(owner, ast.ClassDef) and not found.certain:
            return Reaching(found.bindings + self._scopes.bindings(self._tree.root, name), False)
        return found


class _Variable:
    """The bindings of one name in one scope, indexed by the statements that hold them."""

    def __init__(self, tree: Tree, scope: ast.AST, bindings: list[Binding]) -> None:
        self._tree = tree
        self._scope = scope
        self._parameters = [b for b in bindings if isinstance(b.node, ast.arg)]
        self._foreign: list[Binding] = []  # Written by other functions, through `global`.
        self._own: dict[ast.AST, list[Binding]] = defaultdict(list)
        self._held: dict[ast.AST, list[ast.AST]] = defaultdict(list)  # Parts that hold bindings.
        self._order = {binding: index for index, binding in enumerate(bindings)}
        self._inside: dict[ast.AST, list[Binding]] = {}
        self._left: dict[ast.stmt, Reaching] = {}
        self._entered: dict[ast.AST, Reaching] = {}
        positions: dict[int, set[int]] = defaultdict(set)
        for binding in bindings:
            if isinstance(binding.node, ast.arg):
                continue
            if tree.body_scope(binding.node) is not scope:
                self._foreign.append(binding)
                continue
            holders = (ast.stmt, ast.ExceptHandler, ast.match_case)
            links = (link for link in tree.links(binding.node) if isinstance(link.child, holders))
            for step, (child, parent, field, position) in enumerate(links):
                if not step:
                    self._own[child].append(binding)
                if position in (known := positions[id(getattr(parent, field))]):
                    break
                known.add(position)
                self._held[parent].append(child)
                if parent is scope:
                    break
        self._positions = {block: sorted(found) for block, found in positions.items()}

    def _within(self, holder: ast.AST) -> list[Binding]:
        if holder not in self._inside:
            parts = [holder]
            for part in parts:
                parts += self._held.get(part, ())
            found = (binding for part in parts for binding in self._own.get(part, ()))
            self._inside[holder] = sorted(found, key=self._order.__getitem__)
        return self._inside[holder]

    def at(self, use: ast.AST) -> Reaching:
        found = list(self._foreign)
        statement = self._tree.statement(use)
        found += [
            b
            for b in self._own.get(statement, ())
            if self._is_walrus(b) and self._may_precede(b.node, use)
        ]
        if isinstance(statement, ast.While):
            found += self._within(statement)
        earlier = self._before(statement)
        return _unique(found + earlier.bindings, earlier.certain)

    def _before(self, statement: ast.AST) -> Reaching:
        """Each `if` remembers its own, since every `elif` lies within all those before it."""
        if statement in self._entered:
            return self._entered[statement]
        found: list[Binding] = []
        for child, parent, field, position in self._tree.links(statement):
            if isinstance(child, ast.stmt):
                earlier = self._after(getattr(parent, field), position)
                found += earlier.bindings
                if earlier.certain:
                    return Reaching(found, True)
            if parent is self._scope:
                break
            entry = self._on_entering(parent, field)
            found += entry.bindings
            if entry.certain:
                return Reaching(found, True)
            if isinstance(parent, ast.If):
                outer = self._entered[parent] = self._before(parent)
                return Reaching(found + outer.bindings, outer.certain)
        return Reaching(found + self._parameters, bool(self._parameters))

    def _is_walrus(self, binding: Binding) -> bool:
        return isinstance(self._tree.parent(binding.node), ast.NamedExpr)

    def _may_precede(self, target: ast.AST, use: ast.AST) -> bool:
        """The test of a conditional or a comprehension runs before what is written ahead of it."""
        holders = (link.parent for link in self._tree.links(target))
        return start(target) < start(use) or any(
            isinstance(each, Comprehension | ast.IfExp) and self._tree.contains(each, use)
            for each in holders
        )

    def _on_entering(self, parent: ast.AST, field: str) -> Reaching:
        """What a compound statement binds before its block `field` starts."""
        own = self._own.get(parent, [])
        if own and not any(map(self._is_walrus, own)) and field == "body":
            return Reaching(own, True)
        if isinstance(parent, _Loop):
            return Reaching(self._within(parent), False)
        if is_try(parent) and field != "body":
            attempt = cast(ast.Try, parent)
            if field == "orelse":
                return self._after(attempt.body)
            parts: list[ast.AST] = [parent] if field == "finalbody" else [*attempt.body]
            return Reaching([b for part in parts for b in self._within(part)], False)
        return Reaching(own, False)

    def _after(self, block: list[ast.stmt], count: int | None = None) -> Reaching:
        """What the first `count` statements of a block leave behind."""
        positions = self._positions.get(id(block), [])
        found: list[Binding] = []
        for index in reversed(
            range(bisect_left(positions, len(block) if count is None else count))
        ):
            statement = block[positions[index]]
            if statement not in self._left:
                self._left[statement] = self._leaving(statement)
            left = self._left[statement]
            found += left.bindings
            if left.certain:
                return Reaching(found, True)
        return Reaching(found, False)

    def _leaving(self, statement: ast.stmt) -> Reaching:
        own = self._own.get(statement, [])
        if isinstance(statement, ast.If):
            joined = self._join([statement.body], [statement.orelse])
        elif isinstance(statement, ast.With | ast.AsyncWith):
            joined = self._after(statement.body)
            if any(_may_swallow(item.context_expr) for item in statement.items):
                joined = Reaching([b for part in statement.body for b in self._within(part)], False)
            if own and not joined.certain:
                return Reaching(joined.bindings + own, True)
        elif is_try(statement):
            attempt = cast(ast.Try, statement)
            final = self._after(attempt.finalbody)
            if final.certain:
                return final
            paths = [[attempt.orelse, attempt.body], *([h.body] for h in attempt.handlers)]
            return Reaching(self._within(statement), self._join(*paths).certain)
        else:
            compound = isinstance(statement, _Loop | ast.Match)
            defines = isinstance(statement, Function | ast.ClassDef)
            certain = defines or not (compound or all(map(self._is_walrus, own)))
            return Reaching(self._within(statement), certain)
        return joined if joined.certain else Reaching(joined.bindings + own, False)

    def _join(self, *paths: list[list[ast.stmt]]) -> Reaching:
        """Merge alternatives, each a run of blocks with the last to execute first."""
        found: list[Binding] = []
        certain = True
        for path in paths:
            if any(always_exits(block) for block in path):
                # `break` and `continue` carry their bindings on; the loop accounts for those.
                continue
            for block in path:
                left = self._after(block)
                found += left.bindings
                if left.certain:
                    break
            else:
                certain = False
        return Reaching(found, certain)


def _may_swallow(manager: ast.expr) -> bool:
    """Whether the program may go on after an error has cut its block short."""
    return bool(_SWALLOWS.search(last_name(getattr(manager, "func", manager))))


def _unique(bindings: Iterable[Binding], certain: bool) -> Reaching:
    return Reaching(list(dict.fromkeys(bindings)), certain)
