"""A trace file: a header, and then one JSON record on each line."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from torchfix.model.credentials import masked_data
from torchfix.model.errors import SourceError
from torchfix.model.traces import Event, TracedPlace

VERSION = 1
MAX_BYTES = 200_000_000

# For each kind of record, the types of its facts. A list is one of strings.
Kinds = Mapping[str, Mapping[str, Any]]

_START = '{"format": "torchfix-trace"'
_PLACE = [str, int, str, int, int, int]


def start_trace(path: Path) -> None:
    """Nothing but another trace is overwritten."""
    try:
        if path.exists() and not path.is_file():
            raise SourceError("not a regular file")
        with path.open("a+b") as file:
            file.seek(0)
            if (start := file.read(len(_START))) and start != _START.encode():
                raise SourceError("it is not a trace, so it is not overwritten")
            file.truncate(0)
            file.write(f'{_START}, "version": {VERSION}}}\n'.encode())
    except OSError as error:
        raise SourceError(f"cannot write: {error.strerror}") from error


def read_trace(path: Path, kinds: Kinds) -> list[Event]:
    """Each event once, with paths as they are written. Kinds that are not listed are skipped."""
    try:
        if path.exists() and not path.is_file():
            raise SourceError("not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise SourceError(f"larger than the limit of {MAX_BYTES // 1_000_000} MB")
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise SourceError(f"cannot read: {error.strerror}") from error
    except UnicodeError as error:
        raise SourceError("not a trace: it is not UTF-8 text") from error
    _check_header(_parsed(lines[0]))
    return list(_events(lines, kinds))


def _parsed(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _check_header(header: Mapping[str, Any]) -> None:
    if header.get("format") != "torchfix-trace":
        raise SourceError("not a trace; `torchfix trace --out FILE -- COMMAND` makes one")
    if header.get("version") != VERSION:
        raise SourceError(
            f"its format has version {header.get('version')}, and this torchfix reads {VERSION}"
        )


def _events(lines: list[str], kinds: Kinds) -> Iterator[Event]:
    seen = {"", lines[0]}
    for number, line in enumerate(lines, 1):
        if line.strip() in seen:
            continue
        seen.add(line)
        record = _parsed(line)
        if not record and number == len(lines):  # The run was killed in the middle of a write.
            return
        kind, stack = record.pop("kind", None), record.pop("stack", [])
        through = record.pop("through", "")
        is_whole = isinstance(kind, str) and isinstance(stack, list) and isinstance(through, str)
        if not (is_whole and all(map(_is_place, stack)) and _fits(record, kinds.get(kind, {}))):
            raise SourceError(f"line {number} is damaged; record the trace again")
        if kind in kinds:
            places = tuple(TracedPlace(Path(path), *rest) for path, *rest in stack)
            yield Event(kind, places, through, masked_data(record))  # Messages get cut later.


def _is_place(value: Any) -> bool:
    if not isinstance(value, list) or list(map(type, value)) != _PLACE:
        return False
    path = PurePosixPath(value[0])
    return not path.is_absolute() and ".." not in path.parts and "\0" not in value[0]


def _fits(facts: Mapping[str, Any], types: Mapping[str, Any]) -> bool:
    return all(
        isinstance(value := facts.get(name), wanted)
        and (not isinstance(value, list) or all(isinstance(item, str) for item in value))
        for name, wanted in types.items()
    )
