"""The pass of a user's codemod that rewrites a whole file at once."""

import io
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import check_compiles, parse
from torchfix.api.rules import Codemod, Context
from torchfix.engine.passes import Approve, Extent, Pass
from torchfix.formats.noqa import Suppressions, with_noqa
from torchfix.model.changes import Change
from torchfix.model.edits import Edit, Span
from torchfix.model.errors import SourceError
from torchfix.model.findings import Outcome
from torchfix.model.line_diff import LineMatcher
from torchfix.model.reports import Fix, Report

_Step = tuple[str, int, int, int, int]  # One of difflib's opcodes.


class CodemodPass(Pass):
    """Its edits may depend on each other, so a file has one finding for all of them."""

    repeats = False

    def __init__(self, codemod: Codemod, source: bytes, context: Context) -> None:
        super().__init__(source, context)
        self._codemod = codemod
        self._parsed = parse(source)
        self._new = source
        self._note: str | None = None
        self._changes: list[int] = []  # The first line of each.
        try:
            self._transform()
        except SourceError as error:
            self.problems.append(f"{codemod.name}: {error}")

    def _transform(self) -> None:
        ending = "\n" if self.source.endswith(b"\r") else ""  # Decoding drops that one.
        before = self._parsed.text + ending
        text, self._note = self._codemod.transform(before, self.context)
        if text == before:
            return
        old, new = (io.StringIO(side).readlines() for side in (before, text))
        steps = LineMatcher(old, new).get_opcodes()
        try:
            encoded = _saved_like(self.source, new, steps)
            check_compiles(parse(encoded))
        except (SourceError, UnicodeError) as error:
            raise SourceError(f"its result is not kept: {error}") from error
        self._new = encoded
        self._changes = [
            min(first + 1, len(old)) or 1 for step, first, *_ in steps if step != "equal"
        ]

    @cached_property
    def _module(self) -> Module:
        return Module(self._parsed)

    def reports(self) -> Iterator[tuple[Codemod, Report, Extent]]:
        if not self._changes:
            return
        line, count = self._changes[0], len(self._changes)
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
        if not (self._approved(approve) if approve else self.fixable):
            return Outcome(findings, remaining=findings, error="".join(self.problems) or None)
        return Outcome(findings, findings, change=Change(self.context.path, self.source, self._new))

    def with_noqa(self) -> bytes:
        return with_noqa(self.source, self._module, [(f.line, f.code) for f in self.findings])


def _saved_like(source: bytes, new: Sequence[str], steps: Iterable[_Step]) -> bytes:
    """Kept lines keep their bytes, and a new one ends as the line whose place it takes."""
    encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
    bom = "".encode(encoding)
    saved = source.removeprefix(bom).splitlines(keepends=True)
    endings = [line[len(line.rstrip(b"\r\n")) :].decode() for line in saved]
    endings = list(filter(None, endings)) or ["\n"]
    lines = [bom]
    for step, first, last, new_first, new_last in steps:
        if step == "equal":
            lines += saved[first:last]
            continue
        for number, line in enumerate(new[new_first:new_last], first):
            ending = endings[min(number, max(last - 1, first), len(endings) - 1)]
            lines.append(line.replace("\n", ending).encode(encoding).removeprefix(bom))
    return b"".join(lines)
