"""Whether an expression is a complex tensor, as far as a file and its imports show."""

import ast
import enum
from collections.abc import Iterable
from functools import reduce
from operator import or_

from torchfix.api import (
    Code,
    Frame,
    Module,
    Value,
    Values,
    argument_values,
    bind,
    dotted,
    last_name,
    string,
    values,
    words,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.rules.exceptions import _complex_tables as tables


class Kind(enum.Flag):
    """What a value may be. Several are set where paths differ."""

    COMPLEX = enum.auto()
    REAL = enum.auto()
    TENSOR = enum.auto()  # Of unknown dtype.
    IMAGINARY = enum.auto()  # A Python complex number, which makes a tensor complex.
    NUMBER = enum.auto()  # Any other Python constant.
    FOREIGN = enum.auto()  # Surely no tensor: an array, a string, a shape.
    UNKNOWN = enum.auto()
    UNSURE = TENSOR | UNKNOWN


MAX_CALL_DEPTH = 4
_MAX_STEPS_BACK = 200
_FLAG_WORDS = {"allow", "has", "is", "non", "not", "return", "supports", "use"}
_NON_TENSOR_WORDS = {
    *("args", "case", "cases", "cfg", "class", "config", "dict", "dim", "dtype", "dtypes", "file"),
    *("flag", "fn", "func", "function", "id", "key", "layer", "mode", "model", "module", "name"),
    *("net", "obj", "object", "op", "ops", "options", "path", "plan", "prompt", "query", "shape"),
    *("size", "str", "structure", "task", "text", "type", "types"),
}
_PASS_THROUGH = {"builtins.list", "builtins.tuple", "builtins.sum"}
_GIVE_NUMBER = ("builtins.float", "builtins.int", "builtins.len", "math.")


def operation(module: Module, call: ast.Call) -> tuple[str, list[ast.expr]] | None:
    """For `torch.op(a, b)` and for `a.op(b)`, the name of the operation and its operands."""
    name = module.resolve(call.func) or ""
    if name.startswith("torch."):
        for prefix in ("torch.ops.aten.", "torch.Tensor.", "torch."):
            if name.startswith(prefix):
                return name.removeprefix(prefix).removesuffix(".default"), argument_values(call)
    if isinstance(call.func, ast.Attribute) and not name:
        return call.func.attr, [call.func.value, *argument_values(call)]
    return None


def _either(kinds: Iterable[Kind]) -> Kind:
    return reduce(or_, set(kinds), Kind(0))


def _promote(kinds: Iterable[Kind]) -> Kind:
    """The result of arithmetic on these operands."""
    operands = list(kinds)
    present = _either(operands)
    if Kind.COMPLEX in operands:
        return Kind.COMPLEX
    if not present & (Kind.COMPLEX | Kind.REAL | Kind.TENSOR):
        if present & Kind.FOREIGN:
            return Kind.FOREIGN
        if not present & Kind.UNKNOWN:
            return Kind.IMAGINARY if present & Kind.IMAGINARY else present
    if present & Kind.IMAGINARY:
        return Kind.COMPLEX
    if not present & Kind.UNSURE:
        return present & (Kind.COMPLEX | Kind.REAL)
    unsure = Kind.TENSOR if present & (Kind.REAL | Kind.TENSOR) else Kind.UNKNOWN
    return unsure | (present & Kind.COMPLEX)


def call_depth(frame: Frame | None) -> int:
    return 1 + call_depth(frame.call.frame) if frame else 0


def _hinted(code: Code) -> Kind | None:
    """What a variable's name says of it, or the annotation of what holds or returns it."""
    module, node = code.module, code.node
    said = words(last_name(node))
    if "complex" in said and not _FLAG_WORDS & set(said) and said[-1] not in _NON_TENSOR_WORDS:
        return Kind.COMPLEX
    holder = node if isinstance(node, ast.arg) else module.tree.parent(node)
    if isinstance(holder, ast.Return):
        returned = _annotated(module, getattr(module.tree.body_scope(holder), "returns", None))
        return returned if returned is Kind.COMPLEX else None
    return _annotated(module, getattr(holder, "annotation", None))


def _annotated(module: Module, annotation: ast.expr | None) -> Kind | None:
    text = (string(annotation) or module.code(annotation)) if annotation else ""
    if text in ("complex", "float", "int", "bool"):
        return Kind.IMAGINARY if text == "complex" else Kind.NUMBER
    said = words(text)
    if text == "str" or "ndarray" in said or "np" in said:
        return Kind.FOREIGN
    if "complex" in said and ("tensor" in said or said == ["complex"]):
        return Kind.COMPLEX
    return Kind.TENSOR if "tensor" in said else None


class Dtypes:
    """Evaluates the expressions of a file, and those that they lead to."""

    def __init__(self, module: Module) -> None:
        # Whether the file names torch, or one that does gave a tensor to a value evaluated so far.
        self.is_about_torch = "torch" in module.words
        self._known: dict[Code, Kind] = {}
        self._steps = 0

    def of(self, code: Code) -> Kind:
        if code not in self._known:
            if self._steps > _MAX_STEPS_BACK:
                return Kind.UNKNOWN
            self._known[code] = Kind(0)  # What a loop feeds back adds nothing new.
            self._steps += 1
            self._known[code] = self._evaluate(code) or Kind.UNKNOWN
            self._steps -= 1
        return self._known[code]

    def _of_all(self, code: Code, nodes: Iterable[ast.AST]) -> list[Kind]:
        return [self.of(code.at(node)) for node in nodes]

    def _evaluate(self, code: Code) -> Kind:
        found = self._traced(code)
        kind = _either(map(self._leaf, found))
        if kind & (Kind.COMPLEX | Kind.REAL) and any("torch" in v.module.words for v in found):
            self.is_about_torch = True
        hints = filter(None, map(_hinted, found.route if kind & Kind.UNSURE else ()))
        hint = next(hints, None)
        return kind & ~Kind.UNSURE | hint if hint else kind

    def _traced(self, code: Code) -> Values:
        return values(code.module, code.node, until=self._ends_trail, frame=code.frame)

    def _ends_trail(self, code: Code) -> bool:
        match node := code.node:
            case ast.arg():
                return not code.frame
            case ast.Call(ast.Attribute(owner) as method) if not code.module.resolve(method):
                return (
                    dotted(owner) not in ("self", "cls") or call_depth(code.frame) >= MAX_CALL_DEPTH
                )
            case ast.Call():
                return call_depth(code.frame) >= MAX_CALL_DEPTH
            case ast.Attribute(attr=name) if name in (
                *tables.NON_TENSOR_ATTRIBUTES,
                "real",
                "imag",
            ):
                return True
        return bool(dotted(node) and self._tested(code))

    def _leaf(self, value: Value) -> Kind:
        code = value.code
        match node := code.node:
            case _ if value.kind == "named":
                return _of_constant(value.of)
            case ast.Name() | ast.Attribute() if isinstance(node.ctx, ast.Store):
                return self._target(code)
            case ast.Name() | ast.Attribute() if tested := self._tested(code):
                return tested
            case ast.Attribute():
                return self._attribute(code, node)
            case ast.arg() if not code.frame:
                # Other files may call it too, so the calls here only add to what it may be.
                given = values(code.module, node, until=lambda other: other.node is not node)
                kinds = (self.of(each.code) for each in given if each.node is not node)
                return Kind.UNKNOWN | _either(kinds) & Kind.COMPLEX
            case ast.Constant(value=complex()):
                return Kind.IMAGINARY
            case ast.Constant(value=str() | bytes()) | ast.JoinedStr() | ast.Lambda():
                return Kind.FOREIGN
            case ast.Constant():
                return Kind.NUMBER
            case ast.Call():
                return self._call(code, node)
            case ast.BinOp(left=left, right=right):
                return _promote(self._of_all(code, [left, right]))
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return Kind.REAL
            case ast.Subscript(whole, ast.Constant(int(position))):
                return self._member(code.at(whole), position)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Dict(values=items):
                return _either(self._of_all(code, items)) or Kind.FOREIGN
            case (
                ast.ListComp(inner)
                | ast.GeneratorExp(inner)
                | ast.UnaryOp(_, inner)
                | ast.Subscript(inner)
            ):
                return self.of(code.at(inner))
        return Kind.UNKNOWN

    def _attribute(self, code: Code, node: ast.Attribute) -> Kind:
        if node.attr in tables.NON_TENSOR_ATTRIBUTES:
            return Kind.FOREIGN
        if node.attr in ("real", "imag"):
            return Kind.FOREIGN if self.of(code.at(node.value)) is Kind.FOREIGN else Kind.REAL
        is_view = node.attr in ("T", "mT", "H", "mH", "data", "grad")
        return self.of(code.at(node.value)) if is_view else Kind.UNKNOWN

    def _target(self, code: Code) -> Kind:
        """A tensor's rows, or the members of an operation's result."""
        _, parent, _, position = code.module.tree.link(code.node)
        if isinstance(parent, ast.For | ast.comprehension):
            return self.of(code.at(parent.iter))
        if isinstance(parent, ast.Tuple | ast.List):
            if isinstance(assignment := code.module.tree.parent(parent), ast.Assign):
                return self._member(code.at(assignment.value), position)
        return Kind.UNKNOWN

    def _member(self, whole: Code, position: int) -> Kind:
        """One item of what may be a tuple."""
        found = operation(whole.module, whole.node) if isinstance(whole.node, ast.Call) else None
        if found and position == tables.REAL_MEMBER.get(found[0]):
            return Kind.REAL
        return self.of(whole)

    def _tested(self, code: Code) -> Kind | None:
        """What an `is_complex()` or dtype test around a variable has established."""
        module, node = code.module, code.node
        if module.words.isdisjoint(("is_complex", *tables.COMPLEX_DTYPES)):
            return None
        for test, holds in (fact for c in module.control.conditions(node) for fact in c.facts()):
            subject, complex_if, real_otherwise = self._dtype_test(code.at(test), node)
            if subject and module.reaching(subject) == module.reaching(subject, node):
                if holds == complex_if:
                    return Kind.COMPLEX
                if real_otherwise:
                    return Kind.REAL
        return None

    def _dtype_test(self, test: Code, variable: ast.AST) -> tuple[ast.expr | None, bool, bool]:
        """The variable there, the outcome that means complex, and whether the other means real."""
        name = dotted(variable)
        match node := test.node:
            case ast.Call() if found := operation(test.module, node):
                if found[0] == "is_complex" and name in map(dotted, found[1][:1]):
                    return found[1][0], True, True
            case ast.Attribute(ast.Attribute(subject, "dtype"), "is_complex") if (
                dotted(subject) == name
            ):
                return subject, True, True
            case ast.Compare(ast.Attribute(subject, "dtype"), [op], [dtype]) if (
                dotted(subject) == name
            ):
                if self._dtype(test.at(dtype)) is Kind.COMPLEX:
                    return subject, isinstance(op, ast.Eq | ast.Is | ast.In), False
        return None, False, False

    def _dtype(self, code: Code) -> Kind:
        """The tensors that a dtype expression stands for."""
        kind = Kind(0)
        for value in self._traced(code):
            for part in value.module.sources(value.node):
                name = (value.module.resolve(part) or "").removeprefix("torch.")
                if name in tables.COMPLEX_DTYPES:
                    kind |= Kind.COMPLEX
                elif name in tables.REAL_DTYPES:
                    kind |= Kind.REAL
                elif isinstance(part, ast.Attribute) and part.attr == "dtype":
                    kind |= self.of(value.code.at(part.value))
        return kind

    def _call(self, code: Code, call: ast.Call) -> Kind:
        name = code.module.resolve(call.func) or ""
        if name == "builtins.complex":
            return Kind.IMAGINARY
        if name == "builtins.abs":
            return Kind.REAL
        if name in _PASS_THROUGH and call.args:
            return self.of(code.at(call.args[0]))
        if name == "builtins.dict":
            return _either(self._of_all(code, argument_values(call))) or Kind.FOREIGN
        if name.startswith(_GIVE_NUMBER):
            return Kind.NUMBER
        if is_foreign(name) and name not in ("builtins.next", "builtins.getattr"):
            return Kind.FOREIGN
        found = operation(code.module, call)
        return self._operation(code, call, *found, is_method=not name) if found else Kind.UNKNOWN

    def _operation(
        self, code: Code, call: ast.Call, name: str, operands: list[ast.expr], is_method: bool
    ) -> Kind:
        receiver = self.of(code.at(operands[0])) if operands else Kind(0)
        if name in tables.GIVE_NO_TENSOR or (is_method and receiver is Kind.FOREIGN):
            return Kind.FOREIGN
        if name in tables.GIVE_COMPLEX:
            return Kind.COMPLEX
        if name in tables.GIVE_REAL:
            return Kind.REAL
        keywords = bind(call)
        is_complex = getattr(keywords.get("return_complex"), "value", None)
        if name == "stft" and is_complex is not None:
            return Kind.COMPLEX if is_complex else Kind.REAL
        if "dtype" in keywords:
            return self._dtype(code.at(keywords["dtype"])) or Kind.TENSOR
        if name in ("to", "type", "view", "type_as"):
            target = _either(
                self._dtype(code.at(a)) for a in call.args if name != "view" or dotted(a)
            )
            like = _either(self._of_all(code, call.args[:1] if name in ("to", "type_as") else []))
            if name == "type_as":
                return like if like & (Kind.COMPLEX | Kind.REAL) else Kind.TENSOR
            return target or (like & Kind.COMPLEX) or receiver
        if name in tables.REAL_FACTORIES:
            return Kind.REAL
        if is_method and name in tables.KEEP_RECEIVER:
            return receiver
        if is_method and receiver is Kind.UNKNOWN and name not in tables.PLAIN_METHODS:
            return Kind.UNKNOWN  # A layer or another object, which may return anything.
        result = _promote(kind for kind in self._of_all(code, operands) if kind is not Kind.FOREIGN)
        if is_method:
            return result
        if result in (Kind.IMAGINARY, Kind.NUMBER):  # As in `torch.tensor([1j])`.
            return Kind.COMPLEX if result is Kind.IMAGINARY else Kind.REAL
        return result if result & (Kind.COMPLEX | Kind.REAL) else Kind.TENSOR


def _of_constant(name: Code | str | None) -> Kind:
    """Of a function or a class, or of a name in another package."""
    if not isinstance(name, str):
        return Kind.FOREIGN
    if name.startswith("torch.") or name.endswith((".pi", ".e")):
        return Kind.NUMBER
    return Kind.FOREIGN if is_foreign(name) else Kind.UNKNOWN
