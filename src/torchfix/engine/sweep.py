"""The report-only pass over any text that has a sign, for what no parser reads."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import TextRule
from torchfix.engine.passes import Extent, Pass
from torchfix.engine.text import read_as
from torchfix.formats.noqa import file_noqa, text_covers, text_with_noqa
from torchfix.formats.source_files import is_notebook
from torchfix.formats.text_file import TextFile
from torchfix.model.edits import Edit, Span
from torchfix.model.errors import SourceError
from torchfix.model.reports import Fix, NoFix, Report

if TYPE_CHECKING:
    from torchfix.formats.notebooks import CodeCells


class SweepPass(Pass):
    @cached_property
    def _cells(self) -> "CodeCells | None":
        if not is_notebook(self.context.path):
            return None
        from torchfix.formats.notebooks import CodeCells

        return CodeCells(self.source)

    @cached_property
    def _file(self) -> TextFile:
        if self._cells:
            return TextFile(self.context.path, self._cells.joined, is_parsed=False)
        is_parsed = read_as(self.source, self.context) is not None
        return TextFile(self.context.path, self.source, is_parsed)

    def reports(self) -> Iterator[tuple[TextRule, Report, Extent]]:
        try:
            file = self._file
        except SourceError:
            return  # Another pass says so, if the file had to be readable.
        vocabulary = Vocabulary(file.text)
        for rule in self.context.rules():
            if isinstance(rule, TextRule) and rule.signs and rule.reads(file.path):
                for report in self._run(rule, file, vocabulary):
                    first, last = map(file.position, cast(Span, report.node))
                    if isinstance(report.fix, Fix):
                        report = report._replace(fix=NoFix("change it by hand"))
                    if not text_covers(file, rule.code, first[0]):
                        extent = Extent(*first, *last, file.lines[first[0] - 1])
                        yield rule, report, self._placed(extent)

    def _placed(self, extent: Extent) -> Extent:
        if not self._cells:
            return extent
        cell, line, in_json = self._cells.place(extent.line)
        last = line + extent.end_line - extent.line
        return extent._replace(line=line, end_line=last, cell=cell, line_in_json=in_json)

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        return self.source

    def with_noqa(self) -> bytes:
        file, codes = self._file, [finding.code for finding in self.findings]
        if self._cells:
            return self._cells.with_last_line(self.findings[0].cell or 0, file_noqa(codes))
        return file.replacing([text_with_noqa(file, codes)])
