"""One thing that an expression can hold."""

import ast
from typing import Literal, NamedTuple

from torchfix.analysis.module import Code, Module

Kind = Literal[
    "written",  # The expression says what it is: a literal, a display, an operation.
    "named",  # `of` itself: a class or function of the project, or a dotted name outside it.
    "made",  # By calling `of`: a class of the project, or a dotted name outside it.
    "option",  # Whatever the user gives the option that this call of `add_argument` adds.
    "index",  # The number that this call of `spawn` gives each process.
    "fields",  # Those of the object at `code`, as `vars` gives them.
    "unknown",  # The trail ends here: at a parameter, an attribute, a call or the limit.
    # These two go along with values, and `Values` does not list them.
    "entry",  # `code` is in the container or object, under `keys`.
    "doubt",  # Other code may give another value here, by assigning to the name `of` if any.
]


class Value(NamedTuple):
    """A value, at the place where following it ended."""

    kind: Kind
    code: Code
    of: Code | str | None = None
    keys: tuple[object, ...] = ()  # Outermost first. None stands for any.
    without: frozenset[object] = frozenset()  # The keys whose first values were replaced since.

    @property
    def module(self) -> Module:
        return self.code.module

    @property
    def node(self) -> ast.AST:
        return self.code.node

    def dropping(self, keys: frozenset[object]) -> "Value":
        """The same, with nothing under these keys."""
        has_keys = keys and not isinstance(self.node, ast.Constant) and self.kind != "named"
        return self._replace(without=self.without | keys) if has_keys else self
