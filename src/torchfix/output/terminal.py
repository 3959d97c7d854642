"""Colour, source excerpts and a progress bar, for a person at a terminal."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar, TextIO, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from torchfix.model.findings import Finding
from torchfix.output.plain import Stream, advice, printable, without_controls

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_PER_FRAME = 0.1
_COLOURS = {"breaks": "bold red", "changes-results": "bold magenta", "warns": "bold yellow"}
_PATCH_STYLES = (("+++ ", "bold"), ("--- ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


class Terminal(Stream):
    # The console that is showing the bar. Other text has to go through it to stay above the bar.
    _live: ClassVar[Console | None] = None

    def __init__(self, file: TextIO) -> None:
        super().__init__(file)
        self._console = Console(file=file, highlight=False)

    def _print(self, *lines: Text) -> None:
        (Terminal._live or self._console).print(Text("\n").join(lines), soft_wrap=True)

    def line(self, text: str, style: str = "") -> None:
        self._print(Text(printable(text), style))

    def patch(self, data: bytes) -> None:
        lines = data.decode(errors="replace").replace("\r\n", "\n").split("\n")[:-1]
        styles = (
            next((style for mark, style in _PATCH_STYLES if line.startswith(mark)), "")
            for line in lines
        )
        self._print(*map(Text, map(without_controls, lines), styles))

    def finding(self, name: str, finding: Finding) -> None:
        last = finding.end_column - 1 if finding.end_line == finding.line else None
        before, through, whole = (
            without_controls(finding.excerpt[:cut]).expandtabs(4)
            for cut in (finding.column - 1, last, None)
        )
        gutter = (" " * len(str(finding.line)) + " | ", "blue")
        carets = "^" * (cell_len(through) - cell_len(before))
        colour = _COLOURS[finding.severity]
        lines = [
            Text.assemble(
                (printable(name), "bold"),
                f":{finding.place}:{finding.column}: ",
                (finding.code, colour),
                (" [*] " if finding.fixable else " ", "cyan"),
                printable(finding.message),
            ),
            Text.assemble((f"{finding.line} | ", "blue"), whole),
            Text.assemble(gutter, " " * cell_len(before), (carets, colour)),
        ]
        if more := advice(finding):
            lines.append(Text(printable(more), "yellow"))
        self._print(*lines, Text())

    def markdown(self, text: str) -> None:
        from rich.markdown import Markdown

        self._console.print(Markdown(text))

    def track(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        progress: Progress | None = None
        next_frame = time.monotonic() + _SECONDS_BEFORE_BAR
        try:
            for done, item in enumerate(items, 1):
                if time.monotonic() >= next_frame and done < total:
                    progress = progress or self._start_bar(total)
                    progress.update(progress.task_ids[0], completed=done, refresh=True)
                    next_frame = time.monotonic() + _SECONDS_PER_FRAME
                yield item
        finally:
            Terminal._live = None
            if progress:
                progress.stop()

    def _start_bar(self, total: int) -> "Progress":
        from rich.progress import Progress

        # No refresh thread: workers may be forked while the bar is up.
        progress = Progress(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        progress.add_task("Checking", total=total)
        progress.start()
        Terminal._live = self._console
        return progress
