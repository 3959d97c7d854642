"""Parsing with LibCST, which recurses in native code and needs up to 500 times the file's size."""

import threading
from concurrent.futures import ThreadPoolExecutor

import libcst as cst

from torchfix.model.errors import SourceError
from torchfix.model.line_diff import LineMatcher

MAX_CONCRETE_BYTES = 1_000_000
_STACK_BYTES = 255 * 2**20  # Windows takes no more.


def parse_concrete(source: str | bytes) -> cst.Module:
    if len(source) > MAX_CONCRETE_BYTES:
        raise SourceError(f"larger than the {MAX_CONCRETE_BYTES // 1_000_000} MB limit for fixes")
    usual = threading.stack_size(_STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(cst.parse_module, source).result()
    except cst.ParserSyntaxError as error:
        raise SourceError(f"LibCST cannot parse line {error.editor_line}") from error
    except (cst.CSTValidationError, cst.CSTLogicError) as error:
        raise SourceError(f"LibCST cannot parse it: {error}") from error
    finally:
        threading.stack_size(usual)


def without_reprinting(source: bytes, reprinted: bytes, rewritten: bytes) -> bytes:
    """Undoes LibCST's own changes, such as dropping the space in `except E :`."""
    if reprinted == source:
        return rewritten
    original, old, new = (data.splitlines(keepends=True) for data in (source, reprinted, rewritten))
    if len(original) != len(old):
        raise SourceError("LibCST does not reproduce this file exactly")
    for block in LineMatcher(old, new).get_matching_blocks():
        new[block.b : block.b + block.size] = original[block.a : block.a + block.size]
    return b"".join(new)
