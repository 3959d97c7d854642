"""The test of a file's bytes that spares nearly every file the sweep."""

import os
import re
from collections.abc import Iterable
from functools import cache

from torchfix.api.rules import AnyRule, TextRule
from torchfix.config.settings import Settings
from torchfix.formats.source_files import has_python_shebang

MAX_SWEPT_BYTES = 1_000_000  # A larger file is data, or generated.
UTF_16 = (b"\xff\xfe", b"\xfe\xff")


class Signs:
    def __init__(self, rules: Iterable[AnyRule]) -> None:
        sweeping = [rule for rule in rules if isinstance(rule, TextRule) and rule.signs]
        self.names = {rule.name for rule in sweeping}
        self._files = {rule.files for rule in sweeping}
        self._signs = {sign for rule in sweeping for sign in rule.signs}

    def cover(self, name: str) -> bool:
        """Whether a file of this name is swept."""
        return any(re.search(files, name.replace(os.sep, "/")) for files in self._files)

    def are_in(self, source: bytes, settings: Settings) -> bool:
        if source.startswith(UTF_16):
            source = source.replace(b"\0", b"")
        text = source.lower()
        has_sign = any(
            _start(sign) in text and re.search(sign.encode(), text) for sign in self._signs
        ) or any(image.word.encode() in text for image in settings.images)
        return bool(has_sign) and b"\0" not in source


def is_python(source: bytes, library: str) -> bool:
    """For a file whose name does not say so. It is checked as Python only if it is named."""
    if source.startswith(b"#!"):
        return has_python_shebang(source)
    return bool(re.search(rf"(?m)^(?:import|from) {library}\b".encode(), source))


@cache
def _start(sign: str) -> bytes:
    """Looking for it first saves compiling the pattern."""
    return re.split(r"[^a-z]|.[?*{]", sign)[0].encode()
