"""Writes records, each with the project's lines that led to it. `docs/trace.md` has the format."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import FrameType, TracebackType
    from typing import Any

    Steps = list[tuple[FrameType, int]]  # Frames with their lines, the innermost first.

OUT = os.environ.get("TORCHFIX_TRACE", "")
TORCH = ("torch", "torchvision", "torchaudio", "functorch")

_ROOT = os.path.join(os.environ.get("TORCHFIX_TRACE_ROOT", ""), "")
_START = os.path.abspath("") if os.path.exists(".") else _ROOT
_PROBE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_STANDARD = os.path.dirname(os.path.realpath(os.__file__))
_PROGRAMS = os.path.realpath(os.path.dirname(sys.executable or ""))  # Such as `pytest`.
_MAX_PLACES = 20
_MAX_SPAN = 50

_owners: dict[str, tuple[str, str]] = {}
_checksums: dict[str, list[int]] = {}
_written: set[str] = set()


def owner_of(file: str) -> tuple[str, str]:
    """Its path in the project, or else the installed package that it is part of."""
    if file not in _owners:
        path = os.path.realpath(os.path.join(_START, file))
        parts = path.split(os.sep)
        folders = [i for i, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
        if path.startswith(_PROBE) or not os.path.isfile(path):
            _owners[file] = "", ""
        elif folders:
            _owners[file] = "", parts[folders[-1] + 1].partition(".")[0]
        else:
            is_own = path.startswith(_ROOT) and not path.startswith(_STANDARD + os.sep)
            folder, suffix = os.path.dirname(path), os.path.splitext(path)[1].lower()
            is_own = is_own and (suffix in (".py", ".pyw") if suffix else folder != _PROGRAMS)
            _owners[file] = (path[len(_ROOT) :].replace(os.sep, "/") if is_own else ""), ""
    return _owners[file]


def torch_release() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["torch"].__version__.split(".")[:2]))


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def callers(frame: FrameType | None = None) -> Steps:
    """Of the present call, or from `frame` outwards."""
    steps, frame = [], frame or sys._getframe()
    while frame:
        if package_of(frame) != __package__:
            steps.append((frame, frame.f_lineno))
        frame = frame.f_back
    return steps


def passed(trace: TracebackType | None) -> Steps:
    """What an exception has passed through so far."""
    steps = []
    while trace:
        steps.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return steps[::-1]


def origin(steps: Steps) -> dict[str, Any]:
    """The fields that say where something happened."""
    stack: list[list[Any]] = []
    through = ""
    for frame, line in steps:
        path, package = owner_of(frame.f_code.co_filename)
        if path and line and len(stack) < _MAX_PLACES:
            stack.append([path, line, frame.f_code.co_name, *_identity(path, line)])
        elif not stack and package not in (*TORCH, "typing_extensions"):
            through = through or package
    return {"stack": stack, "through": through}


def _identity(path: str, line: int) -> tuple[int, int, int]:
    """A checksum of the line, its place among the lines that have it, and their number."""
    import tokenize

    if path not in _checksums:
        with tokenize.open(_ROOT + path) as file:
            _checksums[path] = checksums(file.read().split("\n"))
    found = _checksums[path]
    checksum = found[line - 1] if 0 < line <= len(found) else -1
    return checksum, found[: line - 1].count(checksum), found.count(checksum)


def checksums(lines: list[str]) -> list[int]:
    """Of each line, with those that close its brackets. The reader has to agree."""
    from binascii import crc32

    found = []
    for first in range(len(lines)):
        checksum = depth = 0
        for text in lines[first : first + _MAX_SPAN]:
            checksum = crc32(text.strip().encode(), checksum)
            depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
            if depth <= 0:
                break
        found.append(checksum)
    return found


def own(steps: Iterable[tuple[FrameType, int]]) -> Iterator[tuple[str, int]]:
    """The project's places, at little cost."""
    places = ((owner_of(frame.f_code.co_filename)[0], line) for frame, line in steps)
    return (place for place in places if place[0])


def record(kind: str, steps: Steps | None = None, **facts: Any) -> None:
    key = repr((kind, [*own(steps or ())], facts))
    if key in _written:
        return
    _written.add(key)
    import json

    line = json.dumps({"kind": kind, **(origin(steps) if steps else {}), **facts})
    # One write to a file that is opened for appending: processes do not mix, and a kill loses none.
    descriptor = os.open(OUT, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
    try:
        os.write(descriptor, f"{line}\n".encode())
    finally:
        os.close(descriptor)
