"""The pass over Python source."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import cast

from torchfix.analysis.imports import needless_imports
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import Parsed, check_compiles
from torchfix.analysis.tree import end, start
from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import Context, Rule
from torchfix.engine.candidates import Extent, Reported
from torchfix.engine.new_code import vetted
from torchfix.engine.passes import Observer, Pass
from torchfix.formats.noqa import Suppressions, with_noqa
from torchfix.model import edits
from torchfix.model.errors import SourceError
from torchfix.model.findings import Observation
from torchfix.project.neighbours import Neighbours
from torchfix.rewriting.directives import prose
from torchfix.rewriting.encoding import saved_like, whole_text


class PythonPass(Pass):
    def __init__(self, source: bytes, context: Context) -> None:
        super().__init__(source, context)
        self._parsed = Parsed(source)
        neighbours = Neighbours(context.project, context.path, context.settings.aliases, {})
        self._neighbours = neighbours
        self._result: PythonPass | None = None  # Of the latest rewrite, if that needed one.
        self._module = Module(
            self._parsed, neighbours, context.project.library, lambda: context.target
        )

    @cached_property
    def _suppressions(self) -> Suppressions:
        return Suppressions(self._module)

    def reports(self) -> Iterator[Reported]:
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
        result = self._result
        result = result if result and result.source is source else PythonPass(source, self.context)
        check_compiles(result._parsed)
        self.check_comments(result)
        return result

    def check_comments(self, result: "PythonPass") -> None:
        """Raises if one is lost. Tokenizing is slow, so it waits until a line with `#` is gone."""
        modules = self._module, result._module
        before, after = (Counter(line.strip() for line in m.lines if "#" in line) for m in modules)
        if before - after:
            before, after = (
                Counter(filter(None, map(prose, m.comments.values()))) for m in modules
            )
            if lost := before - after:
                raise SourceError(f"the comment `{min(lost)}` would be lost")

    def with_noqa(self) -> bytes:
        return with_noqa(self.source, self._module, [(f.line, f.code) for f in self.findings])

    def rewrite(self, requested: Sequence[edits.Edit]) -> bytes:
        source = self._rewritten(cast("Sequence[edits.SourceEdit]", requested))
        # Only now, since one rule may need the import that another stopped using.
        if any(map(_bears_on_imports, requested)):
            self._result = PythonPass(source, self.context)
            if needless := needless_imports(self._module, self._result._module):
                return self._result._rewritten(needless)
        return source

    def _rewritten(self, requested: Sequence[edits.SourceEdit]) -> bytes:
        old, new = whole_text(self.source, self._module.text), self._rewriter(requested)
        return saved_like(self.source, old, new if old.endswith("\n") else new.rstrip("\n"))

    @cached_property
    def _rewriter(self) -> Callable[[Sequence[edits.SourceEdit]], str]:
        from torchfix.rewriting.rewriter import rewriter  # A check needs none of it.

        return rewriter(self._module, self._parsed.readable, self.context)


def _bears_on_imports(edit: edits.Edit) -> bool:
    return isinstance(edit, edits.Removing) or "import " in getattr(edit, "code", "")
