"""The functions and classes that names lead to, in whichever file of the project."""

import ast
from typing import NamedTuple

from torchfix.analysis.module import Code, Module, Referent
from torchfix.analysis.tree import Function, arms, dotted, is_none


def definitions(code: Code) -> list[Referent]:
    """All that a name or dotted name may stand for, through imports and `Alias = Name`.

    Each is a node that binds it in the project, a dotted name outside the project, or None for
    what cannot be seen. The list is never empty.
    """
    found: list[Referent] = []
    pending = [Code(code.module, code.node)]
    for current in pending:
        for each in _referents(current):
            value = each.binding.value if isinstance(each, Code) else None
            if not isinstance(each, Code) or not value:
                found.append(each)
            elif all(map(dotted, arms(value))):
                pending += [arm for arm in map(each.at, arms(value)) if arm not in pending]
            elif not is_none(value):  # As after a failed import.
                found.append(each)
    return list(dict.fromkeys(found)) or [None]


def _referents(code: Code) -> list[Referent]:
    module, node = code.module, code.node
    if not isinstance(node, ast.Name):
        return [each for name in sorted(module.meanings(node), key=str) for each in _in(code, name)]
    found: list[Referent] = []
    for binding in module.reaching(node).bindings:
        found += _in(code, binding.imported) if binding.imported else [code.at(binding.node)]
    if not found and module.neighbours:
        found = module.neighbours.starred(module, node.id)
    return found or _in(code, module.resolve(node))


def _in(code: Code, name: str | None) -> list[Referent]:
    neighbours = code.module.neighbours
    return neighbours.lookup(name) if name and neighbours else [name]


def defined(code: Code) -> Code | None:
    """The project's one function or class that a name or dotted name surely stands for."""
    match definitions(code):
        case [Code() as only] if isinstance(only.node, Function | ast.ClassDef):
            return only
    return None


def named(code: Code) -> list[Code | str]:
    """The functions and classes, or the names outside the project, that it may stand for."""
    return [
        each
        for each in definitions(code)
        if isinstance(each, str) or (each and isinstance(each.node, Function | ast.ClassDef))
    ]


class Ancestry(NamedTuple):
    """What a class derives from, across the project's files."""

    # Nearest first, as Python looks for an attribute. The first is the class itself.
    order: list[Referent]

    @property
    def classes(self) -> list[Code]:
        """The project's own."""
        return [each for each in self.order if isinstance(each, Code)]

    @property
    def outside(self) -> list[str]:
        """The dotted names of the others. What those derive from is not known."""
        return [each for each in self.order if isinstance(each, str)]

    @property
    def is_complete(self) -> bool:
        """Whether every base was found."""
        return None not in self.order

    def method(self, name: str, skipped: int = 0) -> Code | None:
        """The first that one of `classes` defines. `skipped` is 1 for what `super()` finds."""
        for cls in self.classes[skipped:]:
            for binding in cls.module.scopes.bindings(cls.node, name):
                if isinstance(binding.node, Function):
                    return cls.at(binding.node)
        return None


def ancestry(cls: Code) -> Ancestry:
    """For a `class` statement."""
    return cls.module.fact(_ancestry, cls.node)


def _ancestry(module: Module, cls: ast.AST) -> Ancestry:
    return Ancestry(_linearised(Code(module, cls), (), {}))


def _linearised(
    cls: Code, heirs: tuple[Code, ...], known: dict[Code, list[Referent]]
) -> list[Referent]:
    assert isinstance(cls.node, ast.ClassDef)
    if cls not in known:
        order: list[Referent] = [cls]
        for base in (each for node in cls.node.bases for each in _base(cls.at(node))):
            if not isinstance(base, Code):
                order.append(base)
            elif isinstance(base.node, ast.ClassDef) and base not in (cls, *heirs):
                order += _linearised(base, (cls, *heirs), known)
            else:
                order.append(None)
        # An ancestor that two bases share comes after both.
        known[cls] = list(dict.fromkeys(reversed(order)))[::-1]
    return known[cls]


def _base(base: Code) -> list[Referent]:
    """`Generic[T]` counts as `Generic`. What a call makes is unknown, but for a named tuple."""
    match base.node:
        case ast.Subscript(value=generic):
            return definitions(base.at(generic))
        case ast.Call(func=maker):
            name = base.module.resolve(maker)
            return [name if name in ("collections.namedtuple", "typing.NamedTuple") else None]
    return definitions(base)
