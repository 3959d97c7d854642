"""Standard output and error: what is at their other end, and outliving it."""

import io
import os
import select
import sys
from typing import Any, TextIO

from torchfix.output.plain import Stream
from torchfix.output.terminal import Terminal


def open_stream(file: TextIO) -> Stream:
    return Terminal(file) if file.isatty() else Stream(file)


class Sink(io.RawIOBase):
    """Drops what it cannot write and remembers why, so that no print can stop a run."""

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = -1 if descriptor is None else descriptor
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        while not self.failure:
            try:
                return os.write(self._descriptor, data)
            except BlockingIOError:  # Whoever started us made the pipe non-blocking.
                select.select([], [self._descriptor], [])
            except OSError as error:
                self.failure = error
        return len(data)


def forgiving(name: str) -> Sink | None:
    """Puts a `Sink` under `sys.stdout` or `sys.stderr`, unless that is a terminal."""
    file = getattr(sys, name)
    if file and file.isatty():
        return None
    sink = Sink(file.fileno() if file else None)
    encoding, errors = (file.encoding, file.errors) if file else ("utf-8", "replace")
    is_prompt = name == "stderr" or bool(file and file.write_through)
    buffer = io.BufferedWriter(sink)
    setattr(sys, name, io.TextIOWrapper(buffer, encoding, errors, line_buffering=is_prompt))
    return sink
