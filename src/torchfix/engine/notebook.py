"""The passes over a notebook: the one for Python and the sweep, on its cells joined."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from torchfix.analysis.tree import start
from torchfix.api.rules import Context
from torchfix.engine.candidates import Extent, Reported
from torchfix.engine.passes import Observer, Pass
from torchfix.engine.python import PythonPass
from torchfix.engine.text import SweepPass
from torchfix.formats.noqa import file_noqa
from torchfix.formats.notebooks import Cell, CodeCells, Notebook
from torchfix.formats.text_file import TextFile
from torchfix.model import edits
from torchfix.model.errors import SourceError
from torchfix.model.findings import Observation
from torchfix.model.reports import Fix, NoFix, Report

_NOT_SHOWN = "the cell no longer shows the value of its last statement"


class NotebookPass(Pass):
    def __init__(self, source: bytes, context: Context) -> None:
        super().__init__(source, context)
        self._notebook = Notebook(source)
        self._python = PythonPass(self._notebook.program, context)
        self.suppressed = self._python.suppressed
        self.problems = self._python.problems
        self.left_out = self._notebook.broken  # Tutorials have cells of pseudo-code.

    def reports(self) -> Iterator[Reported]:
        for rule, report, extent in self._python.reports():
            cell = self._notebook.cell_at(extent.line)
            if isinstance(report.fix, Fix):
                report = report._replace(fix=self._for_cell(report, report.fix, cell))
            yield rule, report, in_notebook(self._notebook, extent)

    def observe(self, observer: Observer) -> list[Observation]:
        found = (
            (self._notebook.cell_at(seen.line), seen) for seen in self._python.observe(observer)
        )
        return [Observation(c.own_line(seen.line), c.number, seen.value) for c, seen in found]

    def _for_cell(self, report: Report, fix: Fix, cell: Cell) -> Fix | NoFix:
        # An import's fix edits its uses too. The code of a read-only cell is always indented.
        places = (start(edit.node) for edit in fix.edits if isinstance(edit, edits.SourceEdit))
        edited = [cell, *(self._notebook.cell_at(line) for line, column in places if column)]
        if closed := next((each for each in edited if each.read_only), None):
            magics = re.findall(r"%%\w+", closed.heading)
            kind = f"a `{magics[-1]}`" if magics and closed.shift else "an indented or pasted"
            return NoFix(f"torchfix does not edit {kind} cell; make the change by hand")
        if any(isinstance(edit, edits.InsertInFile) for edit in fix.edits):
            return NoFix("a notebook has no launcher to edit; set it where Jupyter is started")
        for home in self._cells_given_names(fix):
            if self._notebook.may_be_forgotten(home):
                return NoFix(
                    f"its new code would go in cell {home.number}, which a `%reset` undoes or an "
                    "export leaves out; make the change by hand"
                )
        for edit in fix.edits:
            if isinstance(edit, edits.WrapInWith) and self._is_shown(edit.node, cell):
                # Where the finding only feeds another call, showing it is hardly the purpose.
                feeds = isinstance(report.node, ast.AST) and start(report.node) > start(edit.node)
                return fix._replace(safe=fix.safe and feeds, note=fix.note or _NOT_SHOWN)
        return fix

    def _cells_given_names(self, fix: Fix) -> Iterator[Cell]:
        """Where the fix defines or imports something that other cells can use."""
        for edit in fix.edits:
            if not isinstance(edit, edits.AddImport | edits.InsertBefore | edits.InsertAfter):
                continue
            if not edit.node.col_offset and edit.code.startswith(("def ", "from ", "import ")):
                # One line down, since the node may be the boundary above a cell.
                yield self._notebook.cell_at(edit.node.lineno + 1)

    def _is_shown(self, statement: ast.stmt, cell: Cell) -> bool:
        if not isinstance(statement, ast.Expr) or statement.col_offset:
            return False
        last = (statement.end_lineno or 0) - cell.first_line
        lines = cell.body.splitlines()
        is_last = all(line.lstrip()[:1] in ("", "#") for line in lines[last + 1 :])
        return is_last and not lines[last].rstrip().endswith(";")

    def rewrite(self, requested: Sequence[edits.Edit]) -> bytes:
        return self._notebook.with_program(self._python.rewrite(requested))

    def following(self, source: bytes) -> "NotebookPass":
        following = NotebookPass(source, self.context)
        if len(following._notebook.broken) > len(self._notebook.broken):
            raise SourceError("; ".join(following._notebook.broken))
        self._python.check_comments(following._python)
        return following

    def with_noqa(self) -> bytes:
        return self._notebook.with_program(self._python.with_noqa())


class NotebookSweep(SweepPass):
    @cached_property
    def _cells(self) -> CodeCells:
        return CodeCells(self.source)

    @cached_property
    def _file(self) -> TextFile:
        return TextFile(self.context.path, self._cells.joined, is_parsed=False)

    def reports(self) -> Iterator[Reported]:
        for rule, report, extent in super().reports():
            cell, line, in_json = self._cells.place(extent.line)
            last = line + extent.end_line - extent.line
            extent = extent._replace(line=line, end_line=last, cell=cell, line_in_json=in_json)
            yield rule, report, extent

    def with_noqa(self) -> bytes:
        comment = file_noqa(finding.code for finding in self.findings)
        return self._cells.with_last_line(self.findings[0].cell or 0, comment)


def in_notebook(notebook: Notebook, extent: Extent) -> Extent:
    """From a place in its program."""
    cell = notebook.cell_at(extent.line)
    line, column, end_line, end_column, excerpt, *_ = extent
    first, last = cell.own_line(line), cell.own_line(end_line)
    left, where = cell.shift, (cell.number, notebook.line_in_json(cell, first))
    return Extent(first, column - left, last, end_column - left, excerpt[left:], *where)
