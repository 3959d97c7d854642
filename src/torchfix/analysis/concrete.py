"""Parsing with LibCST, which recurses in native code and needs up to 500 times the file's size."""

import threading
from concurrent.futures import ThreadPoolExecutor

import libcst as cst

from torchfix.errors import SourceError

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
