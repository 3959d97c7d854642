"""A Jupyter notebook as one Python program, and that program put back into its cells."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from torchfix.analysis.parsing import check_size, parse
from torchfix.formats import json_spans
from torchfix.formats.config_files import lookup
from torchfix.formats.magics import Magics, as_used
from torchfix.model.errors import SourceError

# One at each end of a cell. Statements, because an edit can move a comment.
_BOUNDARY = "__torchfix_cell__"
_READ_ONLY_BOUNDARY = f"def {_BOUNDARY}():"
# nbdev, Quarto and Colab read their directives only at the top of a cell.
_DIRECTIVES = r"(?:\s*#(?: ?\||@title| ?(?:export[si]?|hide)\s*$).*\n)*"
_CELL_MAGIC = r"%%(\w+|!)(?![\w?])(.*)\n?"
_HEADING = re.compile(rf"{_DIRECTIVES}(?:\s*{_CELL_MAGIC}{_DIRECTIVES})*", re.MULTILINE)
# IPython drops the prompts of a pasted session.
_PROMPT = r"(?m)^(?:>>>|\.\.\.|In \[\d+\]:| +\.\.\.:)(?: |$)"
_EXPORT = re.compile(r"#\s*\|?\s*export[si]?\b")
_RESET = re.compile(r"(?m)^[ \t]*%reset")
_RUN_IN_PLACE = ("capture", "debug", "prun", "time")
_RUN_APART = ("ipytest", "pypy", "python", "python3", "timeit")


class Cell(NamedTuple):
    number: int  # From 1, counting cells of every type.
    heading: str  # Its directives and its `%%` line.
    body: str
    first_line: int  # In the program.
    # Its code runs apart from the notebook's, or is indented as a whole. In the program it is a
    # function's body, `shift` columns to the right.
    read_only: bool
    shift: int

    def own_line(self, line: int) -> int:
        """A line of the program, counted within the cell."""
        return line - self.first_line + 1 + self.heading.count("\n")


class _Saved:
    """The JSON of a notebook, and where it holds each cell's source."""

    def __init__(self, source: bytes) -> None:
        check_size(source, ".ipynb")
        self._source = source
        self._numbers: list[int] = []  # Of the cells that are read.

    def _line_in_json(self, number: int, line: int) -> int:
        """Where the file holds this line of the cell."""
        source = self._sources[number]
        lines = [] if isinstance(source.value, str) else json_spans.items(self._text, source.start)
        start = next(islice(lines, line - 1, None), source).start
        return bisect_right(self._line_ends, start) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [line_end.start() for line_end in re.finditer("\n", self._text)]

    @cached_property
    def _text(self) -> str:
        return self._source.decode(json.detect_encoding(self._source))

    @cached_property
    def _sources(self) -> dict[int, json_spans.Value]:
        text, wanted = self._text, set(self._numbers)
        cells = json_spans.items(text, json_spans.member(text, text.index("{"), "cells").start)
        return {
            number: json_spans.member(text, cell.start, "source")
            for number, cell in enumerate(cells, 1)
            if number in wanted
        }

    def _with_sources(self, sources: dict[int, str]) -> bytes:
        text, pieces, done = self._text, [], 0
        ascii_only = text.isascii()
        for number, source in sources.items():
            old = self._sources[number]
            pieces += [text[done : old.start], json_spans.respelled(text, old, source, ascii_only)]
            done = old.end
        return "".join([*pieces, text[done:]]).encode(json.detect_encoding(self._source))


class CodeCells(_Saved):
    """The text of every code cell, in any language, each after a line `# %%`."""

    def __init__(self, source: bytes) -> None:
        super().__init__(source)
        self._texts: dict[int, str] = {}
        self._starts: list[int] = []
        parts, line = [], 2
        for number, cell in enumerate(_load(source)["cells"], 1):
            lines = lookup(cell, "source")
            if lookup(cell, "cell_type") == "code" and isinstance(lines, list | str):
                self._texts[number] = "".join(map(str, lines))
                self._numbers.append(number)
                self._starts.append(line)
                parts.append(re.sub(r"\r\n?", "\n", f"# %%\n{self._texts[number]}\n"))
                line += parts[-1].count("\n")
        self.joined = "".join(parts).encode(errors="replace")

    def place(self, line: int) -> tuple[int, int, int]:
        """For a line of `joined`: its cell, its line in that, and its line in the JSON."""
        index = max(bisect_right(self._starts, line) - 1, 0)
        number, own = self._numbers[index], max(line - self._starts[index] + 1, 1)
        return number, own, self._line_in_json(number, own)

    def with_last_line(self, number: int, line: str) -> bytes:
        text = self._texts[number]
        return self._with_sources({number: text + ("\n" if not text.endswith("\n") else "") + line})


class Notebook(_Saved):
    def __init__(self, source: bytes) -> None:
        super().__init__(source)
        self._magics = Magics()
        self.cells: list[Cell] = []
        self.broken: list[str] = []  # Cells that are left out, and why.
        parts, line, notebook = [], 1, _load(source)
        for number, heading, body, apart in _python_cells(notebook):
            code = re.sub(r"\r\n?", "\n", body)
            if re.match(r"\s*(?:>>>|In \[\d+\]:) ", code):
                code = re.sub(_PROMPT, lambda prompt: " " * len(prompt[0]), code)
            code = self._magics.hide(code)
            read_only = apart or bool(re.match(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]", code))
            part = _as_function(code, 4 if apart else 0) if read_only else f"{_BOUNDARY}\n{code}\n"
            try:
                parse(_encoded(part))
            except SourceError as error:
                self.broken.append(f"cell {number}: {_within_cell(str(error), heading)}")
                continue
            self.cells.append(Cell(number, heading, body, line + 1, read_only, 4 if apart else 0))
            self._numbers.append(number)
            parts.append(f"{part}{_BOUNDARY}\n")
            line += part.count("\n") + 1
        program = "".join(parts)
        self.program = _encoded(program + self._unread_names(notebook, program))

    def _unread_names(self, notebook: Any, program: str) -> str:
        """A last line that uses the program's names which a `%%` line or a left-out cell has."""
        texts = [cell.heading for cell in self.cells if "%%" in cell.heading]
        read = set(self._numbers)
        for number, cell in enumerate(notebook["cells"] if self.cells else (), 1):
            if number not in read and cell["cell_type"] == "code":
                texts.append("".join(cell["source"]))
        names = set(re.findall(r"\w+", " ".join(texts)))
        names = names and names.intersection(re.findall(r"\w+", program))
        return f"{_BOUNDARY}({as_used(sorted(names))})\n" if names else ""

    def cell_at(self, line: int) -> Cell:
        return self.cells[bisect_right(self.cells, line, key=lambda cell: cell.first_line) - 1]

    def with_program(self, program: bytes) -> bytes:
        boundary = rf"(?m)^(?:{_BOUNDARY}|{re.escape(_READ_ONLY_BOUNDARY)})\n"
        parts = re.split(boundary, program.decode())
        sources, added = {}, ""
        for cell, between, part in zip(self.cells, parts[:-1:2], parts[1::2], strict=True):
            added += between  # New code between cells opens the next one that can take it.
            if not cell.read_only:
                body = _with_edges_of(cell.body, self._magics.restore(added + part))
                added = ""
                if body != cell.body:
                    sources[cell.number] = cell.heading + body
        return self._with_sources(sources)

    def may_be_forgotten(self, cell: Cell) -> bool:
        """Whether later code may run without what this cell defines."""
        last_reset, last_export = self._last_reset_and_export
        is_left_out = cell.number < last_export and not _EXPORT.search(cell.heading)
        return is_left_out or cell.number <= last_reset

    @cached_property
    def _last_reset_and_export(self) -> tuple[int, int]:
        return (
            max((cell.number for cell in self.cells if _RESET.search(cell.body)), default=0),
            max((cell.number for cell in self.cells if _EXPORT.search(cell.heading)), default=0),
        )

    def line_in_json(self, cell: Cell, line: int) -> int:
        return self._line_in_json(cell.number, line)


def _load(source: bytes) -> Any:
    try:
        notebook = json.loads(source)
    except ValueError as error:
        raise SourceError(f"not a notebook: invalid JSON: {error}") from error
    if not isinstance(lookup(notebook, "cells"), list):
        raise SourceError("not a notebook of format 4: it has no list of cells")
    return notebook


def _python_cells(notebook: Any) -> Iterator[tuple[int, str, str, bool]]:
    metadata = lookup(notebook, "metadata")
    language = lookup(metadata, "kernelspec", "language") or lookup(
        metadata, "language_info", "name"
    )
    if "python" not in str(language or "python").lower():
        return
    for number, cell in enumerate(notebook["cells"], 1):
        if (kind := lookup(cell, "cell_type")) in ("markdown", "raw"):
            continue
        if kind != "code":
            raise SourceError(f"cell {number}: unknown cell type {kind!r}")
        try:
            text = "".join(cell["source"])
        except (KeyError, TypeError) as error:
            raise SourceError(f"cell {number}: its source is not text") from error
        language = lookup(cell, "metadata", "vscode", "languageId") or "python"
        if language != "python" or not text.strip():
            continue
        heading = _HEADING.match(text)
        assert heading
        # A magic that runs its body as a cell may have another at the top of that.
        magics = re.findall(_CELL_MAGIC, heading[0])
        magic, arguments = next((m for m in magics if m[0] not in _RUN_IN_PLACE), ("", ""))
        writes_python = magic in ("file", "writefile") and arguments.strip().endswith(".py")
        if writes_python or not magic or magic in _RUN_APART:
            yield number, heading[0], text[heading.end() :], bool(magic)


def _as_function(code: str, shift: int) -> str:
    has_code = re.search(r"(?m)^[^\S\n]*[^\s#]", code)
    lines = code.split("\n") if has_code else ["pass"]
    return "".join([f"{_READ_ONLY_BOUNDARY}\n", *(" " * shift + f"{line}\n" for line in lines)])


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _within_cell(error: str, heading: str) -> str:
    return re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) - 1 + heading.count("\n")), error)


def _with_edges_of(old: str, new: str) -> str:
    """Keeps a cell's line ends, and drops the blank lines that parted it from its neighbours."""
    if new.strip("\n") == re.sub(r"\r\n?", "\n", old).strip("\n"):
        return old
    before, after = old[: len(old) - len(old.lstrip("\r\n"))], old[len(old.rstrip("\r\n")) :]
    return before + new.strip("\n").replace("\n", "\r\n" if "\r\n" in old else "\n") + after
