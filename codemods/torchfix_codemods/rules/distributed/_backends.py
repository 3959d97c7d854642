"""Whether, and when, the backend of a process group is NCCL."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from torchfix.api import (
    Code,
    Module,
    Unprovable,
    Value,
    argument,
    bind,
    is_none,
    last_name,
    string,
    values,
)
from torchfix_codemods.idioms.unpacking import unpacks
from torchfix_codemods.rules.distributed._groups import NEW_GROUP, PARAMETERS, group_starts
from torchfix_codemods.rules.distributed._relocation import Relocator

_AUTOMATIC = "undefined"  # PyTorch's name for "NCCL if there is a GPU".
_NCCL = ast.Constant("nccl")


class Possibility(NamedTuple):
    node: ast.AST
    name: str | None  # None where the file does not show it.
    is_text: bool = False  # An option that is given is never None.

    @property
    def is_nccl(self) -> bool:
        """`nccl-legacy` is left out: it still follows `set_device`."""
        return bool(re.search(rf"\bnccl(?!-legacy)|^{_AUTOMATIC}$", (self.name or "").lower()))

    @property
    def is_another(self) -> bool:
        return self.name is not None and not self.is_nccl


def _named(module: Module, node: ast.AST) -> Possibility:
    member = re.fullmatch(
        r"torch\.distributed\.(?:\w+\.)?Backend\.([A-Z_]+)", module.resolve(node) or ""
    )
    name = member[1].lower() if member else _AUTOMATIC if is_none(node) else string(node)
    return Possibility(node, name)


def _possibilities(found: Iterable[Value]) -> list[Possibility]:
    named = []
    for value in found:
        if value.kind != "option" or not isinstance(value.node, ast.Call):
            named.append(_named(value.module, value.node))
        elif choices := getattr(bind(value.node).get("choices"), "elts", None):
            named += (_named(value.module, choice) for choice in choices)
        else:
            named.append(Possibility(value.node, None, is_text=True))
    return named


def _converted(code: Code) -> ast.expr | None:
    match code.node:
        case ast.Call(function, [name]) if last_name(function) in ("Backend", "str"):
            return name
    return None


class Backend:
    def __init__(
        self, module: Module, call: ast.Call, parameters: Sequence[str] = PARAMETERS
    ) -> None:
        self._module = module
        self._call = call
        self._argument = bind(call, parameters).get("backend")
        self._trace = partial(argument, module, call, "backend", parameters.index("backend"))
        self._all = _possibilities(self._trace("local"))
        if not self._argument and not unpacks(module, call, "backend"):
            self._all.append(Possibility(call, _AUTOMATIC))
        self._nccl = [possibility for possibility in self._all if possibility.is_nccl]

    @cached_property
    def _in_program(self) -> list[Possibility]:
        """With what callers, options and other files give it."""
        return _possibilities(self._trace("program", through=_converted).with_rivals()) or self._all

    @property
    def may_be_nccl(self) -> bool:
        if all(p.is_another for p in self._all) or self._is_tested_as_another():
            return False
        # What other files pass cannot clear it alone, since they may be only a library's tests.
        near = self._nccl or _possibilities(self._trace("imports", through=_converted))
        return not all(p.is_another for p in near) or not all(
            p.is_another for p in self._in_program
        )

    def _is_tested_as_another(self) -> bool:
        module, given = self._module, self._argument
        for test, holds in (f for c in module.control.conditions(self._call) for f in c.facts()):
            if given and isinstance(test, ast.Compare) and ast.dump(test.left) == ast.dump(given):
                if isinstance(test.ops[0], ast.Eq if holds else ast.NotEq):
                    if all(
                        p.is_another for p in _possibilities(values(module, test.comparators[0]))
                    ):
                        return True
        return False

    @property
    def names_nccl(self) -> bool:
        return any(p.is_nccl and p.name != _AUTOMATIC for p in self._in_program)

    @property
    def is_automatic(self) -> bool:
        """Whether the source shows a way for it to be None, or left out."""
        return any(p.name == _AUTOMATIC for p in self._in_program)

    @property
    def is_unseen(self) -> bool:
        """Whether it may be anything, None included."""
        is_open = not self.source_device()
        return is_open and any(not p.name and not p.is_text for p in self._in_program)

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


def may_be_nccl(module: Module, group: ast.expr | None = None) -> bool:
    """For this group, or else the default one. A group that is made elsewhere may be NCCL."""
    made = module.value(group) if group else None
    if isinstance(made, ast.Call) and last_name(made.func) == "new_group":
        if "backend" in bind(made, NEW_GROUP):
            return Backend(module, made, NEW_GROUP).may_be_nccl
    starts = group_starts(module)
    return not starts or any(Backend(module, call).may_be_nccl for call in starts)
