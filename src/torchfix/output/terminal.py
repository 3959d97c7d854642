"""Colour, source excerpts and a progress bar, for a person at a terminal.

rich is loaded by the first thing that is shown. pre-commit gives a hook a terminal, and most of
its runs show nothing.
"""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, TypeVar

from torchfix.model.findings import Finding
from torchfix.output.plain import Stream, advice, printable, without_controls

if TYPE_CHECKING:
    from rich.console import Console

_Item = TypeVar("_Item")

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_PER_FRAME = 0.1
_COLOURS = {"breaks": "bold red", "changes-results": "bold magenta", "warns": "bold yellow"}
_PATCH_STYLES = (("+++ ", "bold"), ("--- ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


class Terminal(Stream):
    # The console that is showing the bar. Other text has to go through it to stay above the bar.
    _live: ClassVar["Console | None"] = None

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(file=self.file, highlight=False)

    def _print(self, *lines: list[tuple[str, str]]) -> None:
        """Each line is in parts, and each part has a style."""
        from rich.text import Text

        text = Text("\n").join(Text.assemble(*parts) for parts in lines)
        (Terminal._live or self._console).print(text, soft_wrap=True)

    def line(self, text: str, style: str = "") -> None:
        self._print([(printable(text), style)])

    def patch(self, data: bytes) -> None:
        lines = []
        for line in data.decode(errors="replace").replace("\r\n", "\n").split("\n")[:-1]:
            style = next((style for mark, style in _PATCH_STYLES if line.startswith(mark)), "")
            lines.append([(without_controls(line), style)])
        self._print(*lines)

    def finding(self, name: str, finding: Finding) -> None:
        from rich.cells import cell_len

        last = finding.end_column - 1 if finding.end_line == finding.line else None
        before, through, whole = (
            without_controls(finding.excerpt[:cut]).expandtabs(4)
            for cut in (finding.column - 1, last, None)
        )
        gutter = " " * len(str(finding.line)) + " | "
        carets = "^" * (cell_len(through) - cell_len(before))
        colour, more = _COLOURS[finding.severity], advice(finding)
        self._print(
            [
                (printable(name), "bold"),
                (f":{finding.place}:{finding.column}: ", ""),
                (finding.code, colour),
                (" [*] " if finding.fixable else " ", "cyan"),
                (printable(finding.message), ""),
            ],
            [(f"{finding.line} | ", "blue"), (whole, "")],
            [(gutter, "blue"), (" " * cell_len(before), ""), (carets, colour)],
            [(f"{printable(more)}\n", "yellow")] if more else [],
        )

    def markdown(self, text: str) -> None:
        from rich.markdown import Markdown

        self._console.print(Markdown(text))

    def track(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        numbered, next_frame = enumerate(items, 1), time.monotonic() + _SECONDS_BEFORE_BAR
        for done, item in numbered:
            yield item
            if time.monotonic() >= next_frame and done < total:
                yield from self._with_bar(numbered, total)

    def _with_bar(self, numbered: Iterable[tuple[int, _Item]], total: int) -> Iterator[_Item]:
        from rich.progress import Progress

        progress = Progress(
            console=self._console,
            auto_refresh=False,  # No thread: workers may be forked while the bar is up.
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task, next_frame = progress.add_task("Checking", total=total), 0.0
        with progress:
            Terminal._live = self._console
            try:
                for done, item in numbered:
                    if time.monotonic() >= next_frame:
                        progress.update(task, completed=done, refresh=True)
                        next_frame = time.monotonic() + _SECONDS_PER_FRAME
                    yield item
            finally:
                Terminal._live = None
