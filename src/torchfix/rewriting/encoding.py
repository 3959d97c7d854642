"""From a file's new text to its bytes, in the encoding and with the line ends that it had."""

import io
import tokenize

from torchfix.model.errors import SourceError
from torchfix.model.line_diff import LineMatcher


def whole_text(source: bytes, decoded: str) -> str:
    """Decoding drops a last line end that is a lone CR."""
    return f"{decoded}\n" if source.endswith(b"\r") else decoded


def saved_like(source: bytes, old_text: str, new_text: str) -> bytes:
    """Kept lines keep their bytes, and a new one ends as the line whose place it takes."""
    encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
    bom = "".encode(encoding)
    saved = source.removeprefix(bom).splitlines(keepends=True)
    endings = [line[len(line.rstrip(b"\r\n")) :].decode() for line in saved]
    endings = list(filter(None, endings)) or ["\n"]
    old, new = (io.StringIO(text).readlines() for text in (old_text, new_text))
    lines = [bom]
    for step, first, last, new_first, new_last in LineMatcher(old, new).get_opcodes():
        if step == "equal":
            lines += saved[first:last]
            continue
        for number, line in enumerate(new[new_first:new_last], first):
            ending = endings[min(number, max(last - 1, first), len(endings) - 1)]
            try:
                lines.append(line.replace("\n", ending).encode(encoding).removeprefix(bom))
            except UnicodeError as error:
                raise SourceError(f"the fix cannot be written in {encoding}") from error
    return b"".join(lines)
