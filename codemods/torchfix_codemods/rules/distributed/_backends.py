"""Whether, and when, the backend of a process group is NCCL."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from torchfix.api import (
    Module,
    Unprovable,
    bind,
    is_none,
    last_name,
    string,
    unpacked,
)
from torchfix_codemods.rules.distributed._relocation import Relocator
from torchfix_codemods.rules.distributed._values import Value, Values, is_option

_AUTOMATIC = "undefined"  # PyTorch's name for "NCCL if there is a GPU".
_NCCL = ast.Constant("nccl")

PARAMETERS = (
    *("backend", "init_method", "timeout", "world_size", "rank"),
    *("store", "group_name", "pg_options", "device_id"),
)
NEW_GROUP = ("ranks", "timeout", "backend", "pg_options", "use_local_synchronization")


def in_distributed(name: str) -> list[str]:
    return [f"torch.distributed.{name}", f"torch.distributed.distributed_c10d.{name}"]


class Possibility(NamedTuple):
    node: ast.AST
    name: str | None  # None where the file does not show it.

    @property
    def is_nccl(self) -> bool:
        """`nccl-legacy` is left out: it still follows `set_device`."""
        return bool(re.search(rf"\bnccl(?!-legacy)|^{_AUTOMATIC}$", (self.name or "").lower()))


def _named(module: Module, node: ast.AST) -> Possibility:
    member = re.fullmatch(
        r"torch\.distributed\.(?:\w+\.)?Backend\.([A-Z_]+)", module.resolve(node) or ""
    )
    name = member[1].lower() if member else _AUTOMATIC if is_none(node) else string(node)
    return Possibility(node, name)


def _followed(values: Values, module: Module, node: ast.expr) -> Iterator[Possibility]:
    for holder, found in values.of(Value(module, node)):
        choices = (
            bind(found).get("choices") if isinstance(found, ast.Call) and is_option(found) else None
        )
        yield from (_named(holder, each) for each in getattr(choices, "elts", [found]))


class Backend:
    def __init__(self, module: Module, call: ast.Call, argument: ast.expr | None) -> None:
        self._module = module
        self._argument = argument
        named = argument or unpacked_value(module, call, "backend")
        automatic = [Possibility(call, _AUTOMATIC)]
        self._all = list(self._possibilities(named, set())) if named else automatic
        self._nccl = [possibility for possibility in self._all if possibility.is_nccl]
        self.may_be_nccl = any(p.is_nccl or p.name is None for p in self._all)
        if self.may_be_nccl and named and _is_known_not_nccl(module, call, named):
            self.may_be_nccl = False

    @cached_property
    def _in_program(self) -> list[Possibility]:
        """With what callers, options and other files give it."""
        if self._argument is None:
            return self._all
        return list(_followed(Values(self._module), self._module, self._argument))

    @property
    def names_nccl(self) -> bool:
        return any(p.is_nccl and p.name != _AUTOMATIC for p in self._in_program)

    @property
    def is_automatic(self) -> bool:
        """Whether the source shows a way for it to be None, or left out."""
        return any(p.name == _AUTOMATIC for p in self._in_program)

    @property
    def is_unseen(self) -> bool:
        """Whether it may be anything, None included. An option that is given is text."""
        is_open = not self.source_device()
        return is_open and any(not p.name and not is_option(p.node) for p in self._in_program)

    def _possibilities(self, node: ast.expr, seen: set[ast.expr]) -> Iterator[Possibility]:
        module = self._module
        if node in seen:
            return
        seen.add(node)
        bindings, certain = module.reaching(node)
        if isinstance(node, ast.IfExp):
            yield from self._possibilities(node.body, seen)
            yield from self._possibilities(node.orelse, seen)
        elif not bindings:
            yield _named(module, node)
        else:
            for binding in bindings:
                if binding.value:
                    yield from self._possibilities(binding.value, seen)
                if not binding.value or not certain or module.is_open(node):
                    yield Possibility(node, None)

    def source_device(self) -> ast.expr | None:
        """`d`, where the backend is `get_default_backend_for_device(d)`."""
        node = self._all[0].node
        if len(self._all) == 1 and isinstance(node, ast.Call) and node.args:
            name = self._module.resolve(node.func) or ""
            if name.endswith(".get_default_backend_for_device"):
                return node.args[0]
        return None

    def missed_by(self, device: ast.expr) -> str | None:
        """A spelling of NCCL for which `device if backend == "nccl" else None` is None."""
        match self._module.value(device):
            case ast.IfExp(ast.Compare(left, [ast.Eq()], [right]), _, ast.Constant(None)) if (
                self._argument and ast.dump(left) == ast.dump(self._argument)
            ):
                tested = _named(self._module, right).name
                spellings = {p.name for p in self._in_program if p.is_nccl and p.name}
                return min(spellings - {tested, _AUTOMATIC}, default=None) if tested else None
        return None

    def guard(self, relocator: Relocator, established: list[str], or_none: bool) -> list[str]:
        """Tests that, added to the `established` ones, hold just when the backend is NCCL."""
        names = {p.name for p in self._all}
        is_listed = None not in names and names >= {p.name for p in self._in_program}
        if self._argument is None or (is_listed and len(self._nccl) == len(self._all)):
            return []
        choosing = self._choosing_tests(relocator) if is_listed else []
        if choosing and (
            set(choosing) <= set(established) or isinstance(self._argument, ast.IfExp)
        ):
            return choosing
        try:
            value = relocator.move(self._argument)
        except Unprovable:
            raise Unprovable(
                "the backend is computed in the call; put it in a variable and run torchfix again"
            ) from None
        if ast.unparse(ast.Compare(value, [ast.Eq()], [_NCCL])) in established:
            return []
        spellings = {"nccl"} if self.source_device() else {p.name for p in self._nccl}
        if (is_listed or self.source_device()) and len(spellings) == 1 and not or_none:
            return [ast.unparse(ast.Compare(value, [ast.Eq()], [ast.Constant(spellings.pop())]))]
        if or_none:
            return [f'"nccl" in ({ast.unparse(ast.BoolOp(ast.Or(), [value, _NCCL]))}).lower()']
        return [f'"nccl" in str({ast.unparse(value)}).lower()']

    def _choosing_tests(self, relocator: Relocator) -> list[str]:
        """The program's own tests, where they alone pick NCCL over the other backends."""
        if len(self._nccl) != 1 or self._argument is None:
            return []
        nccl, module = self._nccl[0].node, self._module
        others = [p.node for p in self._all if not p.is_nccl]
        local = module.tree.body_scope(nccl) is module.tree.body_scope(self._argument)
        if not local or not all(module.control.exclusive(nccl, other) for other in others):
            return []
        try:
            return relocator.tests(relocator.extra_conditions(nccl))
        except Unprovable:
            return []


def unpacked_value(module: Module, call: ast.Call, key: str) -> ast.expr | None:
    """What a `**` mapping that the file spells out gives for a keyword."""
    for mapping in map(module.value, unpacked(call)):
        if isinstance(mapping, ast.Dict) and key in map(string, mapping.keys):
            return mapping.values[list(map(string, mapping.keys)).index(key)]
        if isinstance(mapping, ast.Call) and key in bind(mapping):
            return bind(mapping)[key]
    return None


def _is_known_not_nccl(module: Module, call: ast.Call, node: ast.expr) -> bool:
    """By a test on the way, or by every value that a constant, an option or a caller can give."""
    for test, holds in (fact for c in module.control.conditions(call) for fact in c.facts()):
        if isinstance(test, ast.Compare) and ast.dump(test.left) == ast.dump(node):
            is_equal = isinstance(test.ops[0], ast.Eq if holds else ast.NotEq)
            if is_equal and _names_another(module, test.comparators[0]):
                return True
    return _names_another(module, node)


def _names_another(module: Module, node: ast.expr) -> bool:
    """Only a function that no other file takes has all of its callers in view."""
    found = _followed(Values(module, is_wide=False), module, node)
    return all(each.name and not each.is_nccl for each in found)


def group_starts(module: Module) -> list[ast.Call]:
    return module.calls(*in_distributed("init_process_group"))


def may_be_nccl(module: Module, group: ast.expr | None = None) -> bool:
    """For this group, or else the default one. A group that is made elsewhere may be NCCL."""
    made = module.value(group) if group else None
    if isinstance(made, ast.Call) and last_name(made.func) == "new_group":
        if backend := bind(made, NEW_GROUP).get("backend"):
            return Backend(module, made, backend).may_be_nccl
    starts = group_starts(module)
    return not starts or any(
        Backend(module, call, bind(call, ["backend"]).get("backend")).may_be_nccl for call in starts
    )
