"""The pass over Python source."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from torchfix.analysis.imports import needless_imports
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import Parsed, check_compiles
from torchfix.analysis.tree import end, start
from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import Context, Rule
from torchfix.engine.new_code import vetted
from torchfix.engine.passes import Extent, Observer, Pass
from torchfix.formats.noqa import Suppressions, with_noqa
from torchfix.model.edits import (
    Edit,
    MoveImport,
    RemoveDecorator,
    RemoveItem,
    RemoveStatement,
    Replace,
    SourceEdit,
    Unwrap,
)
from torchfix.model.findings import Observation
from torchfix.model.reports import Report
from torchfix.project.neighbours import Neighbours
from torchfix.rewriting.directives import prose

if TYPE_CHECKING:
    from torchfix.rewriting.style import Style


class PythonPass(Pass):
    def __init__(self, source: bytes, context: Context) -> None:
        super().__init__(source, context)
        self._parsed = Parsed(source)
        neighbours = Neighbours(context.project, context.path, context.settings.aliases, {})
        self._neighbours = neighbours
        self._module = Module(
            self._parsed, neighbours, context.project.library, lambda: context.target
        )

    @cached_property
    def _suppressions(self) -> Suppressions:
        return Suppressions(self._module)

    def reports(self) -> Iterator[tuple[Rule, Report, Extent]]:
        module, settings = self._module, self.context.settings
        self._neighbours.opened[module.path] = module
        is_traced = self.context.path in settings.evidence.get("trace", ())
        vocabulary = Vocabulary(module.text, settings.aliases, is_traced, module.words)
        for rule in self.context.rules():
            if isinstance(rule, Rule):
                for report in self._run(rule, module, vocabulary):
                    extent = self._extent(cast(ast.AST, report.node))
                    codes = (rule.code, *rule.former_codes)
                    if any(self._suppressions.cover(code, extent.line) for code in codes):
                        self.suppressed[rule.code, report.message] += 1
                    elif kept := vetted(module, report):
                        yield rule, kept, extent
        self._neighbours.forget()
        _ = self._parsed.root  # A broken file must not pass for clean.

    def observe(self, observer: Observer) -> list[Observation]:
        return [
            Observation(line, None, seen) for line, seen in observer(self._module, self.context)
        ]

    def _extent(self, node: ast.AST) -> Extent:
        module, first, last = self._module, start(node), end(node)
        excerpt = module.lines[first[0] - 1]
        return Extent(first[0], module.column(first) + 1, last[0], module.column(last) + 1, excerpt)

    def following(self, source: bytes) -> "PythonPass":
        following = PythonPass(source, self.context)
        check_compiles(following._parsed)
        return following

    def with_noqa(self) -> bytes:
        return with_noqa(self.source, self._module, [(f.line, f.code) for f in self.findings])

    def comments(self) -> Counter[str]:
        return Counter(filter(None, map(prose, self._module.comments.values())))

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        source = self._rewritten(cast("Sequence[SourceEdit]", edits))
        # Only now, since one rule may need the import that another stopped using.
        if any(map(_bears_on_imports, edits)):
            after = PythonPass(source, self.context)
            if needless := needless_imports(self._module, after._module):
                return after._rewritten(needless)
        return source

    def _rewritten(self, edits: Sequence[SourceEdit]) -> bytes:
        from torchfix.rewriting.encoding import saved_like, whole_text
        from torchfix.rewriting.rewriter import rewrite

        old, new = whole_text(self.source, self._module.text), rewrite(self._style, edits)
        return saved_like(self.source, old, new if old.endswith("\n") else new.rstrip("\n"))

    @cached_property
    def _style(self) -> "Style":
        from torchfix.rewriting.source import Source
        from torchfix.rewriting.style import Style

        path, settings, project, *_ = self.context
        source = Source(self._module, self._parsed.readable)
        return Style(source, project, path, settings.line_length)


def _bears_on_imports(edit: Edit) -> bool:
    removes = RemoveStatement | RemoveDecorator | RemoveItem | Unwrap | Replace
    return isinstance(edit, removes | MoveImport) or "import " in getattr(edit, "code", "")
