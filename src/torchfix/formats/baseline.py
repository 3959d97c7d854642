"""The baseline file: a line for each finding that a team has accepted."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import unquote

from torchfix.formats.text_file import TextFile
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.severities import SEVERITIES, Severity, is_at_least

VERSION = 2
_HEADER = f"# torchfix baseline, format {VERSION}"
_ANY_HEADER = r"# torchfix baseline, format (\d+)"
_ENTRY = re.compile(
    r"(?P<name>\S+)\s+(?P<code>\S+)\s+"
    rf"(?:(?P<severity>{'|'.join(SEVERITIES)})\s+)?"
    r"(?P<marks>[0-9a-f]{8}(?:\.[0-9a-f]{4}){2}(?(severity)|\.[0-9a-f]{4}))"
)
_CONFLICT = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


class Entry(NamedTuple):
    name: str  # The file's path, with `/`.
    code: str
    marks: tuple[str, ...]  # Hashes of the reported code, and of what surrounds it.
    severity: Severity | None = None

    @property
    def is_of_format_1(self) -> bool:
        """Such an entry stays, in a file of either format, until a run meets its finding."""
        return self.severity is None

    def covers(self, severity: Severity | None) -> bool:
        return not (self.severity and severity) or is_at_least(self.severity, severity)

    def written(self) -> str:
        name = re.sub(r"[\s%#\udc80-\udcff]", _escaped, self.name)
        return " ".join(filter(None, [name, self.code, self.severity, ".".join(self.marks)]))


def _escaped(character: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in character[0].encode(errors="surrogateescape"))


class BaselineFile:
    def __init__(self, path: Path, source: bytes) -> None:
        try:
            self._lines = TextFile(path, source).lines
        except SourceError as error:
            raise UsageError(f"{path}: cannot read this baseline: {error}") from error
        self._encoding, self._is_crlf = json.detect_encoding(source), b"\r" in source
        self.entries: dict[int, Entry] = {}  # By line.
        if not (header := re.fullmatch(_ANY_HEADER, " ".join(self._lines[0].split()))):
            raise UsageError(f"{path}: not a baseline: its first line is not `{_HEADER}`")
        if header[1] not in ("1", str(VERSION)):
            raise UsageError(
                f"{path}: this baseline has format {header[1]}, and this torchfix reads formats "
                f"up to {VERSION}; upgrade torchfix"
            )
        for number, line in enumerate(map(str.strip, self._lines), 1):
            if not line or line.startswith("#"):
                continue
            if not (match := _ENTRY.fullmatch(line)):
                why = "not a path, a code, a severity and a fingerprint; restore the file from git"
                if line.startswith(_CONFLICT):
                    why = "a merge conflict; keep both sides, then run --prune-baseline"
                raise UsageError(f"{path}:{number}: damaged baseline: {why}")
            self.entries[number] = Entry(
                unquote(match["name"], errors="surrogateescape"),
                match["code"],
                tuple(match["marks"].split(".")),
                cast("Severity | None", match["severity"]),
            )

    def keeping(self, kept: Mapping[int, Entry]) -> bytes:
        """The blank lines stay, so that two branches which drop neighbours do not conflict."""
        is_converted = any(entry.severity for entry in kept.values())
        lines = [_HEADER if is_converted else self._lines[0]]
        lines += (
            kept[number].written() if number in kept else line
            for number, line in enumerate(self._lines[1:], 2)
            if number in kept or number not in self.entries
        )
        return ("\r\n" if self._is_crlf else "\n").join(lines).encode(self._encoding, "replace")


def baseline_text(entries: Iterable[Entry]) -> bytes:
    """git merges two changes only if a line that neither touches lies between them."""
    return "".join(
        f"{line}\n\n" for line in [_HEADER, *sorted(map(Entry.written, entries))]
    ).encode()
