"""Unified diffs that `git apply` accepts, made from the files' own bytes."""

import io
import os
import re
from collections.abc import Iterator, Sequence

from torchfix.model.changes import Change
from torchfix.model.line_diff import LineMatcher

_Step = tuple[str, int, int, int, int]


def patch(change: Change, name: str) -> bytes:
    """Without a `diff --git` line, which would make git skip it in a subdirectory."""
    old_label = b"/dev/null" if change.old is None else _label("a", name)
    # git splits at `\n` alone; `splitlines` would also split at a lone `\r`.
    old, new = (io.BytesIO(data).readlines() for data in (change.old or b"", change.new))
    hunks = LineMatcher(old, new).get_grouped_opcodes()
    lines = [line for steps in hunks for line in _hunk(steps, old, new)]
    lines[:0] = [b"--- %b\n" % old_label, b"+++ %b\n" % _label("b", name)] if lines else []
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _hunk(steps: Sequence[_Step], old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    (_, old_first, _, new_first, _), (*_, old_last, _, new_last) = steps[0], steps[-1]
    yield b"@@ -%b +%b @@\n" % (_range(old_first, old_last), _range(new_first, new_last))
    for step, first, last, new_first, new_last in steps:
        yield from ((b" " if step == "equal" else b"-") + line for line in old[first:last])
        yield from (b"+" + line for line in new[new_first:new_last] if step != "equal")


def _range(first: int, last: int) -> bytes:
    """An empty one is named by the line before it."""
    return b"%d" % last if last - first == 1 else b"%d,%d" % (min(first + 1, last), last - first)


def _label(side: str, name: str) -> bytes:
    label = os.fsencode(f"{side}/{name}")
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], label)
    if escaped != label:
        return b'"' + escaped + b'"'
    return label + b"\t" if b" " in label else label
