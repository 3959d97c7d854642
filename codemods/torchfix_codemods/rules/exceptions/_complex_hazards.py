"""The places in a guarded block where PyTorch 2.15 may raise TypeError instead."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from torchfix.api import (
    Code,
    Frame,
    Function,
    Module,
    argument_values,
    defined,
    definition,
    dotted,
    is_try,
    last_name,
    positional_names,
    string,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.rules.exceptions import _complex_tables as tables
from torchfix_codemods.rules.exceptions._dtypes import (
    MAX_CALL_DEPTH,
    Dtypes,
    Kind,
    call_depth,
    operation,
)

_CATCH_ALL = {"RuntimeError", "Exception", "BaseException"}


class Hazard(NamedTuple):
    name: str  # The operation, or the function that we cannot see into.
    line: int
    old_exception: str = "RuntimeError"
    on_real: bool = False
    opaque: bool = False

    @property
    def message(self) -> str:
        place = f"`{self.name}` on line {self.line}"
        if self.opaque:
            return f"{place} gets a complex tensor, and may raise TypeError in PyTorch 2.15"
        tensor = "a real tensor" if self.on_real else "a complex tensor"
        return f"{place} raises TypeError for {tensor} in PyTorch 2.15, not {self.old_exception}"


def hazards(module: Module, guarded: Sequence[ast.AST], unknown_is_complex: bool) -> list[Hazard]:
    """The sure ones first."""
    finder = _Finder(module, unknown_is_complex)
    found = finder.within(Code(module, module.tree.root), guarded)
    return sorted(found, key=lambda hazard: hazard.opaque)


class _Finder:
    def __init__(self, module: Module, unknown_is_complex: bool) -> None:
        self._dtypes = module.fact(Dtypes)
        self._assumed = Kind.UNSURE if unknown_is_complex else Kind(0)
        self._entered: set[tuple[object, ...]] = set()

    def within(self, place: Code, roots: Sequence[ast.AST]) -> Iterator[Hazard]:
        """`place` gives their file and call."""
        pending = list(reversed(roots))
        while pending:
            node = pending.pop()
            if isinstance(node, Function | ast.Lambda):
                continue
            children = list(ast.iter_child_nodes(node))
            if is_try(node) and _swallows_errors(cast(ast.Try, node)):
                children = children[len(cast(ast.Try, node).body) :]
            pending += reversed(children)
            if isinstance(node, ast.Attribute) and node.attr == "imag":
                if not place.module.resolve(node):
                    yield from self._probe(".imag", place, node.value)
            elif isinstance(node, ast.Call):
                yield from self._in_call(place.at(node), node)

    def _may_be(self, place: Code, node: ast.expr, kind: Kind) -> bool:
        return bool(self._dtypes.of(place.at(node)) & kind) and self._dtypes.is_about_torch

    def _probe(self, name: str, place: Code, operand: ast.expr) -> Iterator[Hazard]:
        # Deep in a function, a value that we merely lost track of is no probe.
        bindings = place.module.reaching(operand).bindings
        passed_in = not place.frame or any(isinstance(each.node, ast.arg) for each in bindings)
        if self._may_be(place, operand, Kind.REAL | Kind.UNSURE if passed_in else Kind.REAL):
            yield Hazard(name, operand.lineno, on_real=True)

    def _in_call(self, code: Code, call: ast.Call) -> Iterator[Hazard]:
        module, resolved = code.module, code.module.resolve(call.func)
        name, operands = operation(module, call) or ("", [])
        own = definition(module, call.func)
        if isinstance(own, Function) and call_depth(code.frame) < MAX_CALL_DEPTH:
            yield from self._inside(code, call, module, own)
        elif resolved in ("builtins.hasattr", "builtins.getattr"):
            if call.args[1:] and string(call.args[1]) == "imag":
                yield from self._probe(".imag", code, call.args[0])
        elif name in tables.REJECT_REAL and operands:
            yield from self._probe(name, code, operands[0])
        elif name in tables.REJECT_COMPLEX:
            if self._is_given_complex(code, name, operands):
                yield Hazard(name, call.lineno, tables.REJECT_COMPLEX[name])
        elif self._is_opaque(code, call):
            maybe = Kind.COMPLEX | self._assumed & Kind.TENSOR
            if any(self._may_be(code, value, maybe) for value in argument_values(call)):
                name = dotted(call.func) or last_name(call.func) or "a call"
                yield self._in_another_file(code, call)._replace(name=name, line=call.lineno)

    def _is_given_complex(self, code: Code, name: str, operands: list[ast.expr]) -> bool:
        if len(operands) < (2 if name in tables.ONLY_WITH_ARGUMENT else 1):
            return False
        # Later arguments are dimensions and flags, except in the two-tensor operations.
        others = (
            operands[1:2] if name in ("fmax", "fmin", "max", "maximum", "min", "minimum") else []
        )
        maybe = Kind.COMPLEX | self._assumed
        return self._may_be(code, operands[0], maybe) or any(
            self._may_be(code, other, maybe & ~Kind.UNKNOWN) for other in others
        )

    def _inside(
        self, code: Code, call: ast.Call, home: Module, function: Function
    ) -> Iterator[Hazard]:
        """Once for each combination of dtypes."""
        key = function, *(self._dtypes.of(code.at(value)) for value in argument_values(call))
        if key not in self._entered:
            self._entered.add(key)
            skipped = 1 if positional_names(function)[:1] in (["self"], ["cls"]) else 0
            inside = Code(home, function, Frame(Code(home, function), code, skipped))
            yield from self.within(inside, function.body)

    def _in_another_file(self, code: Code, call: ast.Call) -> Hazard:
        """It stays opaque unless the project's own function is seen to raise."""
        found = defined(code.at(call.func)) if call_depth(code.frame) < MAX_CALL_DEPTH else None
        if found and isinstance(found.node, Function):
            for hazard in self._inside(code, call, found.module, found.node):
                if not hazard.opaque and not hazard.on_real:
                    return hazard
        return Hazard("", 0, opaque=True)

    def _is_opaque(self, code: Code, call: ast.Call) -> bool:
        if resolved := code.module.resolve(call.func):
            return not resolved.startswith("torch.") and not is_foreign(resolved)
        if isinstance(call.func, ast.Attribute):
            name = call.func.attr
            known = name in tables.PLAIN_METHODS or name.startswith("assert")
            return not known and Kind.UNKNOWN in self._dtypes.of(code.at(call.func.value))
        return True


def _swallows_errors(attempt: ast.Try) -> bool:
    """Whether a RuntimeError in this inner `try` never reached the handlers around it."""
    for handler in attempt.handlers:
        if not handler.type or _CATCH_ALL & set(map(last_name, ast.walk(handler.type))):
            return not any(
                isinstance(node, ast.Raise) and not node.exc for node in ast.walk(handler)
            )
    return False
