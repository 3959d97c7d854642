"""One parsed Python file, and what its names mean."""

import ast
import builtins
import copy
import io
import re
import tokenize
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from torchfix.analysis.control import Control
from torchfix.analysis.flow import Flow, Reaching
from torchfix.analysis.parsing import Parsed
from torchfix.analysis.scopes import Binding, Scopes
from torchfix.analysis.tree import Function, Tree, dotted, end, is_none, last_name, start
from torchfix.analysis.triggers import words_in
from torchfix.model.facts import Facts
from torchfix.model.versions import NO_LIBRARY, Library

_MAX_ALIAS_CHAIN = 20
_UNKNOWN: frozenset[str | None] = frozenset([None])


def words(identifier: str) -> list[str]:
    """`["complex", "tensor"]` for `complex_tensor` and for `ComplexTensor`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", identifier)]


class Certainty(IntEnum):
    UNKNOWN = 1  # It is outside the project.
    SEEN = 2  # It happens on some paths.
    SURE = 3


class Code(NamedTuple):
    """A node, in its file."""

    module: "Module"
    node: ast.AST
    frame: "Frame | None" = None  # The call of its function through which a value was followed.

    @property
    def path(self) -> Path:
        return self.module.path

    def at(self, node: ast.AST) -> "Code":
        """Another node of the same file."""
        return Code(self.module, node, self.frame)

    @property
    def name(self) -> str:
        """What the node binds, if it is a `def`, a `class`, a parameter or a target."""
        return dotted(self.node) or getattr(self.node, "name", "") or getattr(self.node, "arg", "")

    @property
    def binding(self) -> Binding:
        """The same, with the value that it is assigned."""
        is_target = isinstance(self.node, ast.Name | ast.Attribute)
        rivals = self.module.scopes.visible(self.name, self.node) if is_target else []
        return next((each for each in rivals if each.node is self.node), Binding(self.node))

    def is_outer_variable(self) -> bool:
        """Whether it is a global that a function reads, which other code may have changed."""
        node, tree = self.node, self.module.tree
        owner = self.module.scopes.owner(node.id, node) if isinstance(node, ast.Name) else None
        return owner is tree.root is not tree.body_scope(node)


@dataclass(frozen=True)
class Frame:
    """One call of a function."""

    callee: Code
    call: Code
    skipped: int = 0  # Parameters that the call does not spell out, such as `self`.
    outer: "Frame | None" = None  # For a method, that of the object's `__init__`.

    @property
    def function(self) -> Function:
        assert isinstance(self.callee.node, Function)
        return self.callee.node

    def enters(self, function: ast.AST) -> "Frame | None":
        """This call if it is one of `function`, or else the outer one that is."""
        return self if self.function is function else self.outer and self.outer.enters(function)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.call, self.outer))


Referent = Code | str | None
"""What a name leads to: a node in the project, a dotted name outside it, or None if unknown."""


class ImportedFile(NamedTuple):
    module: "Module"
    imports: set[ast.stmt]  # The statements that run it.


class Surroundings(Protocol):
    """The project, as one file sees it."""

    @property
    def path(self) -> Path: ...
    @property
    def aliases(self) -> Mapping[str, str]: ...
    def open(self, path: Path) -> "Module | None": ...
    def forget(self) -> None: ...
    def lookup(self, name: str) -> list[Referent]: ...
    def starred(self, module: "Module", name: str) -> list[Referent]: ...
    def definition(self, name: str) -> Code | None: ...
    def holder(self, name: str) -> tuple["Module", Sequence[str]] | None: ...
    def alias_of(self, module: "Module", node: ast.expr) -> str | None: ...
    def run_by_imports(self, module: "Module", *patterns: str) -> Iterator[ImportedFile]: ...
    def is_used_by_importers(self, name: str) -> bool: ...
    def rebinding(self, star: str, name: str, meaning: str) -> Certainty | None: ...
    def has_submodule(self, name: str) -> bool: ...
    def would_overwrite(self, name: str, meaning: str) -> bool: ...
    def is_ignored(self, path: Path) -> bool: ...
    def importing(self, *words: str) -> list["Module"] | None: ...
    def in_program(self, *words: str, as_script: bool = False) -> list["Module"] | None: ...


class Module(Facts):
    """A parsed Python file: its tree, and what its names mean."""

    def __init__(
        self,
        parsed: Parsed,
        neighbours: Surroundings | None = None,
        library: Library = NO_LIBRARY,
        find_target: Callable[[], str] | None = None,
        path: Path = Path("source.py"),
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.path = neighbours.path if neighbours else path
        self.text = parsed.text
        self.library = library
        self._find_target = find_target
        self._parsed = parsed
        self._uses: dict[str, list[ast.expr]] = {}
        self._reads: dict[str, dict[ast.AST, list[ast.expr]]] = {}
        self._meanings: dict[ast.AST, frozenset[str | None]] = {}

    def seeing(self, neighbours: Surroundings | None) -> "Module":
        """The same tree with no facts yet, so that what was checked earlier cannot matter."""
        _ = self._flow, self.control, self.lines, self.words  # Built once, for every copy.
        other = copy.copy(self)
        other.neighbours, other._facts, other._meanings = neighbours, {}, {}
        return other

    @cached_property
    def target(self) -> str:
        """The release of the library that the file is being upgraded to."""
        return self._find_target() if self._find_target else self.library.default_target

    @cached_property
    def words(self) -> set[str]:
        """Those of the text, with its strings and comments. They cost far less than a tree."""
        return words_in(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tree(self) -> Tree:
        return Tree(self._parsed.root, self.text)

    @cached_property
    def control(self) -> Control:
        return Control(self.tree)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.tree)

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.tree, self.scopes)

    @cached_property
    def comments(self) -> dict[int, str]:
        """The comment on each line that has one."""
        tokens = tokenize.generate_tokens(io.StringIO(self._parsed.readable).readline)
        return {token.start[0]: token.string for token in tokens if token.type == tokenize.COMMENT}

    def column(self, place: tuple[int, int]) -> int:
        """Characters before a place; `ast` counts UTF-8 bytes."""
        line, offset = place
        return len(self.lines[line - 1].encode()[:offset].decode(errors="ignore"))

    def code(self, node: ast.AST) -> str:
        """The node as the file spells it."""
        lines = self.lines[start(node)[0] - 1 : end(node)[0]]
        lines[-1] = lines[-1][: self.column(end(node))]
        lines[0] = lines[0][self.column(start(node)) :]
        return "\n".join(lines)

    def reaching(self, use: ast.expr, at: ast.AST | None = None) -> Reaching:
        """The bindings that a name or dotted attribute may have, where it stands or at `at`."""
        name = dotted(use)
        return self.reaching_name(name, at or use) if name else Reaching([], False)

    def reaching_name(self, name: str, at: ast.AST) -> Reaching:
        """As `reaching`, for a name that need not be written at `at`."""
        return self._flow.reaching(name, at)

    def value(self, use: ast.expr) -> ast.expr:
        """The expression behind a name that can hold only one; anything else is returned as is."""
        for _ in range(_MAX_ALIAS_CHAIN):
            bindings, certain = self.reaching(use)
            if not certain or len(bindings) != 1 or not bindings[0].value or self.is_open(use):
                break
            use = bindings[0].value
        return use

    def is_open(self, use: ast.expr) -> bool:
        """Whether code that we cannot see may rebind this global, as `exec(config)` does."""
        root = self.tree.root
        if not isinstance(use, ast.Name) or not self.global_writers:
            return False
        if self.scopes.owner(use.id, use) is not root:
            return False
        assigned = min((start(b.node) for b in self.reaching(use).bindings), default=(0, 0))
        return any(
            start(writer) > assigned or self.tree.body_scope(writer) is not root
            for writer in self.global_writers
        )

    @cached_property
    def global_writers(self) -> list[ast.expr]:
        """The uses of `exec` and `globals` that may bind any global."""
        writers = list(self.uses("exec"))
        for use in self.uses("globals"):
            holder = self.tree.parent(self.tree.parent(use)) if self.call_of(use) else use
            if last_name(holder) == "update" or isinstance(getattr(holder, "ctx", 0), ast.Store):
                writers.append(use)
        return [writer for writer in writers if isinstance(writer, ast.Name)]

    def sources(self, node: ast.AST) -> Iterator[ast.AST]:
        """Every node in `node`, and in the values that its names were assigned."""
        pending, seen = [node], {node}
        while pending:
            for part in ast.walk(pending.pop()):
                yield part
                if isinstance(part, ast.Name | ast.Attribute):
                    values = {b.value for b in self.reaching(part).bindings if b.value} - seen
                    pending += sorted(values, key=start)
                    seen |= values

    def resolve(self, node: ast.AST) -> str | None:
        """The dotted name that `node` surely means, such as `os.path.join` or `builtins.set`."""
        meanings = self.meanings(node)
        return next(iter(meanings)) if len(meanings) == 1 else None

    def meanings(self, node: ast.AST) -> frozenset[str | None]:
        """Every dotted name that `node` may mean; None stands for anything else."""
        if isinstance(node, ast.Attribute):
            return frozenset(name and f"{name}.{node.attr}" for name in self.meanings(node.value))
        if isinstance(node, ast.IfExp):
            return self.meanings(node.body) | self.meanings(node.orelse)
        if not isinstance(node, ast.Name):
            return _UNKNOWN
        if node not in self._meanings:
            self._meanings[node] = _UNKNOWN  # Breaks cycles such as `node = node.next`.
            self._meanings[node] = self._meanings_of_name(node)
        return self._meanings[node]

    def _meanings_of_name(self, node: ast.Name) -> frozenset[str | None]:
        visible = self.scopes.visible(node.id, node)
        if visible and visible[0].imported and len({b.imported for b in visible}) == 1:
            return frozenset([visible[0].imported])
        bindings = self.reaching(node).bindings
        if not bindings:
            return frozenset([self._meaning_of_unbound(node.id)])
        # `name = None` after a failed import is no rival: nothing can be called on it.
        usable = [binding for binding in bindings if not is_none(binding.value)]
        return frozenset().union(*map(self._meanings_of_binding, usable)) or _UNKNOWN

    def _meanings_of_binding(self, binding: Binding) -> frozenset[str | None]:
        if binding.imported:
            return frozenset([binding.imported])
        return self.meanings(binding.value) if binding.value else _UNKNOWN

    def _meaning_of_unbound(self, name: str) -> str | None:
        if hasattr(builtins, name):
            return f"builtins.{name}"
        if not self.scopes.star_imports:
            return None
        # `from common import *` usually passes on modules under their own names.
        return name if name in (self.library.name, "os") else self.scopes.star_imports[-1] + name

    def imported(self, node: ast.expr) -> Code | None:
        """The one place where another file of the project binds what `node` names."""
        name = self.resolve(node)
        return self.neighbours.definition(name) if name and self.neighbours else None

    def run_by_imports(self, *patterns: str) -> Iterator[ImportedFile]:
        """The files that this one imports within two levels, if their text has every pattern."""
        return self.neighbours.run_by_imports(self, *patterns) if self.neighbours else iter(())

    def alias_of(self, node: ast.expr) -> str | None:
        """What the `aliases` setting says that `node` behaves like.

        `resolve` never says so, because a wrapper may not be renamed or given new arguments.
        """
        neighbours = self.neighbours
        return neighbours.alias_of(self, node) if neighbours and neighbours.aliases else None

    def aliased(self, *names: str) -> list[ast.expr]:
        """Every expression that the `aliases` setting likens to one of these dotted names."""
        aliases = self.neighbours.aliases if self.neighbours else {}
        endings = [own.rpartition(".")[2] for own, known in aliases.items() if known in names]
        candidates = self.uses_or_aliases(*endings) if endings else []
        return [node for node in candidates if self.alias_of(node) in names]

    def references(self, *names: str) -> list[ast.expr]:
        """Every expression that may mean one of these dotted names, in source order."""
        return self.fact(Module._references, *names)

    def _references(self, *names: str) -> list[ast.expr]:
        endings = self.words.intersection(name.rpartition(".")[2] for name in names)
        candidates = self.uses_or_aliases(*endings) if endings else []
        return [node for node in candidates if not self.meanings(node).isdisjoint(names)]

    def uses_or_aliases(self, *names: str) -> list[ast.expr]:
        """The reads of these undotted names and of anything bound to one, in source order."""
        endings = [name for name in dict.fromkeys(names) if name in self.words]
        for ending in endings:
            endings += {*self.scopes.aliases(ending, self.uses(ending))}.difference(endings)
        return sorted((node for ending in endings for node in self.uses(ending)), key=start)

    def calls(self, *names: str) -> list[ast.Call]:
        """Every call that may be to one of these dotted names."""
        return [call for node in self.references(*names) if (call := self.call_of(node))]

    def call_of(self, function: ast.expr) -> ast.Call | None:
        """The call in which this expression is the function."""
        parent = self.tree.parent(function)
        return parent if isinstance(parent, ast.Call) and parent.func is function else None

    def uses(self, name: str, within: ast.AST | None = None) -> list[ast.expr]:
        """Every read of a name or of an attribute that is spelled `name`, or those in a node."""
        if name not in self.words:
            return []
        if name not in self._uses:
            self._uses[name] = sorted(self.tree.index.reads(name), key=start)
        uses = self._uses[name]
        if within is None or within is self.tree.root:
            return uses
        top, _ = min(map(start, [within, *getattr(within, "decorator_list", ())]))
        first, last = (bisect_left(uses, (n, 0), key=start) for n in (top, end(within)[0] + 1))
        return [use for use in uses[first:last] if self.tree.contains(within, use)]

    def reads(self, name: str, binder: ast.AST) -> list[ast.expr]:
        """The reads of a name or dotted attribute that may see what `binder` binds to it."""
        if name not in self._reads:
            by_binder: dict[ast.AST, list[ast.expr]] = {}
            for use in self.uses(name.rpartition(".")[2]):
                bindings = self.reaching(use).bindings if dotted(use) == name else []
                for node in {binding.node for binding in bindings}:
                    by_binder.setdefault(node, []).append(use)
            self._reads[name] = by_binder
        return self._reads[name].get(binder, [])

    def is_builtin(self, name: str, at: ast.AST) -> bool:
        """Whether nothing in the file binds `name` at `at`."""
        return self.scopes.owner(name, at) is None

    def unused_name(self, wanted: str, at: ast.AST) -> str:
        """`wanted`, numbered if need be, so that binding it at `at` disturbs nothing."""
        scope = self.tree.body_scope(at)
        name, number = wanted, 1
        while self.scopes.owner(name, at) or any(
            isinstance(use, ast.Name) for use in self.uses(name, scope)
        ):
            number += 1
            name = f"{wanted}_{number}"
        return name
