"""Plain text, as a pipe or a file gets it."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

from torchfix.model.credentials import masked
from torchfix.model.findings import Finding

_Item = TypeVar("_Item")


def printable(text: str) -> str:
    """What every text passes on its way to a reader."""
    return without_controls(masked(text))


def without_controls(text: str) -> str:
    """Keeps a file name or a line of source from moving the cursor or starting a new line."""
    return re.sub(r"[\x00-\x08\n-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def encodable(text: str, encoding: str) -> str:
    """`printable`, for a stream whose encoding may lack some of the characters."""
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def advice(finding: Finding) -> str | None:
    if finding.reason:
        return f"Not fixed: {finding.reason}."
    if finding.fixable:
        return None
    if finding.held_back:
        return f"Fix held back: {finding.held_back}."
    return f"--unsafe-fixes would fix it: {finding.note}."


def described(finding: Finding) -> str:
    return f"{finding.message}. {more}" if (more := advice(finding)) else finding.message


def coded(finding: Finding) -> str:
    """With its code, and a mark if `--fix` would fix it."""
    return f"{finding.code} {'[*] ' if finding.fixable else ''}{described(finding)}"


class Stream:
    def __init__(self, file: TextIO) -> None:
        self.file = file

    def line(self, text: str, style: str = "") -> None:
        self.file.write(encodable(text, self.file.encoding) + "\n")

    def note(self, text: str) -> None:
        self.line(f"note: {text}", "cyan")

    def warning(self, text: str) -> None:
        self.line(f"warning: {text}", "bold yellow")

    def error(self, name: str, cause: object) -> None:
        self.line(f"error: {name}: {cause}", "bold red")

    def raw(self, data: bytes) -> None:
        self.file.flush()
        self.file.buffer.write(data)
        self.file.buffer.flush()

    def patch(self, data: bytes) -> None:
        self.raw(data)

    def finding(self, name: str, finding: Finding) -> None:
        self.line(f"{name}:{finding.place}:{finding.column}: {coded(finding)}")

    def markdown(self, text: str) -> None:
        self.file.write(text)

    def track(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        return iter(items)
