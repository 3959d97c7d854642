"""The pass of a user's codemod that rewrites a whole file at once."""

from collections.abc import Iterator, Sequence

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import check_compiles, parse
from torchfix.api.rules import Codemod, Context
from torchfix.engine.candidates import Extent, Reported
from torchfix.engine.passes import Approve, Pass
from torchfix.formats.noqa import Suppressions, with_noqa
from torchfix.model.changes import Change, hunks
from torchfix.model.edits import Edit, Span
from torchfix.model.errors import SourceError
from torchfix.model.findings import Outcome
from torchfix.model.reports import Fix, Report
from torchfix.rewriting.encoding import saved_like, whole_text


class CodemodPass(Pass):
    """Its edits may depend on each other, so a file has one finding for all of them."""

    repeats = False

    def __init__(self, codemod: Codemod, source: bytes, context: Context) -> None:
        super().__init__(source, context)
        self._codemod = codemod
        self._module = Module(parse(source))
        self._new = source
        self._note: str | None = None
        try:
            self._transform()
        except SourceError as error:
            self.problems.append(f"{codemod.name}: {error}")

    def _transform(self) -> None:
        before = whole_text(self.source, self._module.text)
        text, self._note = self._codemod.transform(before, self.context)
        if text != before:
            try:
                check_compiles(parse(new := saved_like(self.source, before, text)))
            except SourceError as error:
                raise SourceError(f"its result is not kept: {error}") from error
            self._new = new

    def reports(self) -> Iterator[Reported]:
        if not (changes := hunks(self.source, self._new)):
            return
        line, count = min(changes[0].first + 1, len(self.source.splitlines())) or 1, len(changes)
        # A `noqa` that was written for a linter must not leave a file out of a rename.
        if not Suppressions(self._module, by_code_only=True).cover(self._codemod.code, line):
            places = "places" if count > 1 else "place"
            message = f"`{self._codemod.name}` changes {count} {places} in this file"
            text = self._module.lines[line - 1]
            extent = Extent(line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1, text)
            yield self._codemod, Report(Span(0, 0), message, Fix([], note=self._note)), extent

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        return self._new

    def fix(self, approve: Approve | None) -> Outcome:
        """Once only: nothing says that a second run would leave the result alone."""
        findings = self.findings
        if not self._chosen(approve):
            return Outcome(findings, remaining=findings, error="".join(self.problems) or None)
        return Outcome(findings, findings, change=Change(self.context.path, self.source, self._new))

    def with_noqa(self) -> bytes:
        return with_noqa(self.source, self._module, [(f.line, f.code) for f in self.findings])
