"""The places in a guarded block where PyTorch 2.15 may raise TypeError instead."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from torchfix.api import (
    Function,
    Module,
    argument_values,
    definition,
    dotted,
    is_try,
    last_name,
    string,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.rules.exceptions import _complex_tables as tables
from torchfix_codemods.rules.exceptions._dtypes import MAX_CALL_DEPTH, Dtypes, Kind, operation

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
    found = HazardFinder(module.fact(Dtypes), unknown_is_complex).within(guarded)
    return sorted(found, key=lambda hazard: hazard.opaque)


class HazardFinder:
    def __init__(self, dtypes: Dtypes, unknown_is_complex: bool) -> None:
        self._dtypes = dtypes
        self._module = dtypes.module
        self._unknown_is_complex = unknown_is_complex
        self._entered: set[Dtypes] = set()

    def within(self, roots: Sequence[ast.AST], dtypes: Dtypes | None = None) -> Iterator[Hazard]:
        dtypes = dtypes or self._dtypes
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
                if not self._module.resolve(node):
                    yield from self._probe(".imag", node.value, dtypes)
            elif isinstance(node, ast.Call):
                yield from self._in_call(node, dtypes)

    def _probe(self, name: str, operand: ast.expr, dtypes: Dtypes) -> Iterator[Hazard]:
        # Deep in a function, a value that we merely lost track of is no probe.
        passed_in = dtypes is self._dtypes or any(
            isinstance(binding.node, ast.arg) for binding in self._module.reaching(operand).bindings
        )
        unsure = Kind.TENSOR | Kind.UNKNOWN if passed_in else Kind(0)
        if dtypes.of(operand) & (Kind.REAL | unsure) and dtypes.is_about_torch():
            yield Hazard(name, operand.lineno, on_real=True)

    def _in_call(self, call: ast.Call, dtypes: Dtypes) -> Iterator[Hazard]:
        module = self._module
        function = definition(module, call.func)
        if isinstance(function, Function) and dtypes.depth < MAX_CALL_DEPTH:
            inner = dtypes.inside(call, function)
            if inner not in self._entered:
                self._entered.add(inner)
                yield from self.within(function.body, inner)
            return
        resolved = module.resolve(call.func)
        if resolved in ("builtins.hasattr", "builtins.getattr"):
            if call.args[1:] and string(call.args[1]) == "imag":
                yield from self._probe(".imag", call.args[0], dtypes)
            return

        name, operands = operation(module, call) or ("", [])
        if name in tables.REJECT_REAL and operands:
            yield from self._probe(name, operands[0], dtypes)
        elif name in tables.REJECT_COMPLEX:
            # Later arguments are dimensions and flags, except in the two-tensor operations.
            binary = name in ("fmax", "fmin", "max", "maximum", "min", "minimum")
            maybe = Kind.COMPLEX | (
                Kind.TENSOR | Kind.UNKNOWN if self._unknown_is_complex else Kind(0)
            )
            tensors = operands[: 2 if binary else 1]
            if len(operands) > (name in tables.ONLY_WITH_ARGUMENT):
                if dtypes.of(tensors[0]) & maybe or dtypes.of(tensors[-1]) & maybe & ~Kind.UNKNOWN:
                    if dtypes.is_about_torch():
                        yield Hazard(name, call.lineno, tables.REJECT_COMPLEX[name])
        elif self._is_opaque(call, resolved, dtypes):
            maybe = Kind.COMPLEX | (Kind.TENSOR if self._unknown_is_complex else Kind(0))
            if any(dtypes.of(a) & maybe and dtypes.is_about_torch() for a in argument_values(call)):
                name = dotted(call.func) or last_name(call.func) or "a call"
                yield self._in_another_file(call, dtypes)._replace(name=name, line=call.lineno)

    def _in_another_file(self, call: ast.Call, dtypes: Dtypes) -> Hazard:
        """It stays opaque unless the project's own function is seen to raise."""
        opaque, found = Hazard("", 0, opaque=True), self._module.imported(call.func)
        if not found or not isinstance(function := found.binding.node, ast.FunctionDef):
            return opaque
        finder = HazardFinder(dtypes.inside(call, function, found.module), self._unknown_is_complex)
        hazards = finder.within(function.body)
        return next((each for each in hazards if not each.opaque and not each.on_real), opaque)

    def _is_opaque(self, call: ast.Call, resolved: str | None, dtypes: Dtypes) -> bool:
        if resolved:
            return not resolved.startswith("torch.") and not is_foreign(resolved)
        if isinstance(call.func, ast.Attribute):
            name = call.func.attr
            known = name in tables.PLAIN_METHODS or name.startswith("assert")
            return not known and Kind.UNKNOWN in dtypes.of(call.func.value)
        return True


def _swallows_errors(attempt: ast.Try) -> bool:
    """Whether a RuntimeError in this inner `try` never reached the handlers around it."""
    for handler in attempt.handlers:
        if not handler.type or _CATCH_ALL & set(map(last_name, ast.walk(handler.type))):
            return not any(
                isinstance(node, ast.Raise) and not node.exc for node in ast.walk(handler)
            )
    return False
