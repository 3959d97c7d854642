"""One use of an old name, as the code that rewrites it sees it."""

import ast
from collections.abc import Callable
from typing import NamedTuple

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Module,
    Replace,
    SetKeyword,
    Spelling,
    Unprovable,
    bind,
    spell,
    unpacked,
)
from torchfix_codemods.releases.changes import Change


class Site(NamedTuple):
    """A method that meets a shape it cannot handle raises `Unprovable`."""

    module: Module
    context: Context
    node: ast.expr
    row: Change
    imports: list[ast.alias]  # Those that bind `node`, if it is a bare name.
    written: list[str]  # The names that the fix has spelled so far.

    @property
    def name(self) -> str:
        """Under which the tables have it."""
        return self.row.listed_as or self.row.name

    @property
    def call(self) -> ast.Call:
        call = self.module.call_of(self.node)
        if not call:
            raise Unprovable("it is not called here")
        if self.module.tree.is_in_f_string(call):
            raise Unprovable("the call is inside an f-string")
        return call

    def arguments(self, positional: str, keyword_only: str = "") -> dict[str, ast.expr]:
        """All of the call's arguments, by the names of the old parameters."""
        call, names = self.call, positional.split()
        if unpacked(call):
            raise Unprovable("`*` or `**` hides the arguments")
        given = bind(call, names)
        if len(call.args) > len(names) or given.keys() - {*names, *keyword_only.split()}:
            raise Unprovable("one of the arguments has no counterpart")
        return given

    def spelled(self, name: str) -> Spelling:
        spelling = spell(self.module, name, self.node)
        if not spelling:
            raise Unprovable(f"`{name.partition('.')[0]}` means something else here")
        self.written.append(name)
        return spelling

    def retarget(self, name: str) -> list[Edit]:
        spelling = self.spelled(name)
        return [self.replaced_by(spelling.code), *spelling.edits]

    def replaced_by(self, code: str) -> Replace:
        return Replace(self.node, code)

    def by_keyword(self, given: dict[str, ast.expr], **keywords: str) -> list[Edit]:
        """Pass these old parameters by new keywords, which keeps the order of evaluation."""
        return [
            SetKeyword(self.call, given[old], new) for old, new in keywords.items() if old in given
        ]

    def rename_keywords(self, **keywords: str) -> list[Edit]:
        return self.by_keyword(bind(self.call), **keywords)


Rewrite = Callable[[Site], Fix]


def literal_flag(node: ast.expr | None) -> bool | None:
    """The value of a literal `True` or `False`."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, bool) else None
