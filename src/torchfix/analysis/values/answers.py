"""What an expression can hold, and whether that is all."""

import ast
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from torchfix.analysis.module import Code, Frame, Module
from torchfix.analysis.values import options
from torchfix.analysis.values.globals import may_be_replaced
from torchfix.analysis.values.model import Value
from torchfix.analysis.values.tracer import Reach, Tracer


class Entry(NamedTuple):
    """What a container was given under one key or position, which is None if it is computed."""

    key: object
    place: ast.AST  # The key as it is written, or else the value.
    value: Code


class Values:
    """The values that an expression can hold. Those of kind "unknown" are among them."""

    def __init__(self, tracer: Tracer, code: Code, found: list[Value]) -> None:
        self._tracer, self._code, self._found = tracer, code, found
        self._values = list({v[:3]: v for v in found if v.kind not in ("doubt", "entry")}.values())

    def __iter__(self) -> Iterator[Value]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def all(self, is_wanted: Callable[[Value], object]) -> bool:
        """Whether there are values, and each is wanted."""
        return bool(self._values) and all(map(is_wanted, self._values))

    @property
    def is_complete(self) -> bool:
        """Whether every trail was followed to its end."""
        return not any(value.kind == "unknown" for value in self._values)

    @cached_property
    def is_closed(self) -> bool:
        """Whether no other code can give it a value that is not listed. A safe fix needs this.

        Others may set an attribute, call a function, or change a container that they were given.
        With the reach "program", the first two are searched for.
        """
        doubts = [value.of for value in self._found if value.kind == "doubt"]
        is_searched = self._tracer.reach == "program" and all(isinstance(of, str) for of in doubts)
        if doubts and not (is_searched and self.rivals == []):
            return False
        return not any(map(may_be_replaced, self._all_followed()))

    def _all_followed(self) -> Iterator[Code]:
        return (code for each in (self._tracer, self._tracer.aside) for code in each.followed)

    @cached_property
    def rivals(self) -> list[Code] | None:
        """What else the program assigns to names like those on the way. None if it is too much."""
        followed = {code.node for code in self._all_followed()}
        names = {v.of for v in self._found if v.kind == "doubt" and isinstance(v.of, str)}
        found: list[Code] = []
        for name in sorted(names):
            if (modules := self._tracer.in_program(name)) is None:
                return None
            found += (Code(each, n) for each in modules for n in each.fact(options.fillers, name))
        return [code for code in found if code.node not in followed]

    def with_rivals(self) -> list[Value]:
        """With the rivals' values, and an unknown one if other code may give yet more.

        Unlike `is_closed`, it does not doubt which object an attribute is read from.
        """
        tracer, found = self._tracer, list(self)
        unseen = Value("unknown", self._code.at(self._code.module.tree.root))
        for doubt in (v for v in self._found if v.kind == "doubt" and v.code in tracer.followed):
            modules = tracer.in_program(doubt.of) if isinstance(doubt.of, str) else None
            if modules is None:
                found.append(unseen)
            for each in modules or ():
                for node in each.fact(options.fillers, doubt.of):
                    found += self.at(Code(each, node))
        return list(dict.fromkeys(found))

    @property
    def route(self) -> list[Code]:
        """Every expression that was passed, also for the questions that grew from this one."""
        return list(self._tracer.followed)

    def at(self, code: Code) -> "Values":
        """Goes on from part of a value, as in `found.at(value.code.at(operand))`."""
        return Values(self._tracer, code, self._tracer.of(code))

    def items(self, key: object = None) -> "Values":
        """What they hold as containers: under a key or position, or under any."""
        return Values(self._tracer, self._code, self._tracer.items(self._code, self._found, key))

    def entries(self) -> list[Entry]:
        """What is written into them as containers, without following it."""
        found = (each for each in self._tracer.entries(self._found) if each.kind == "entry")
        return [Entry(e.keys[0], _key_place(e.code), e.code) for e in found if len(e.keys) == 1]


def values(
    module: Module,
    node: ast.AST,
    reach: Reach = "imports",
    until: Callable[[Code], object] | None = None,
    through: Callable[[Code], ast.AST | None] | None = None,
    frame: Frame | None = None,
) -> Values:
    """What an expression can hold.

    The reach "local" follows only assignments and conditionals. "file" also follows attributes,
    containers, options, returns and callers, in a copy of the module that sees no other. "imports"
    follows those into imported files, and "program" searches the project for more. An expression
    for which `until` is true is not followed, and one for which `through` gives a node holds
    whatever that node does. With a `frame`, the answer is for that one call of the function.
    """
    module = module.fact(Module.seeing, None) if reach == "file" else module
    tracer, code = Tracer(module, reach, until, through), Code(module, node, frame)
    return Values(tracer, code, tracer.of(code))


def argument(
    module: Module,
    call: ast.Call,
    name: str,
    position: int | None = None,
    reach: Reach = "imports",
    until: Callable[[Code], object] | None = None,
    through: Callable[[Code], ast.AST | None] | None = None,
) -> Values:
    """As `values`, for what a call gives a parameter, also by `*` or `**`. Empty if left out."""
    module = module.fact(Module.seeing, None) if reach == "file" else module
    tracer, code = Tracer(module, reach, until, through), Code(module, call)
    return Values(tracer, code, tracer.argument(code, name, position)[0])


def _key_place(value: Code) -> ast.AST:
    if isinstance(value.node, ast.Subscript) and isinstance(value.node.ctx, ast.Store):
        return value.node.slice
    _, holder, _, position = value.module.tree.link(value.node)
    if isinstance(holder, ast.Dict):
        return holder.keys[position] or value.node
    return holder if isinstance(holder, ast.keyword) else value.node
