"""Where a launcher, CI file, Dockerfile or `.env` file names an environment variable."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Span, TextFile
from torchfix_codemods.jobs.reading import code_of

# A variable is handed on in too many ways to parse each: `docker run -e`, `srun --export`,
# Kubernetes and Compose. These names are rare enough to be found by themselves.
_VALUE = r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"',;&|)}\]\\]*))"""
_SEPARATOR = r"""=(?!=)|["']?[ \t]*(?:[:?]?=|:)[ \t]+|["']?\s+value:[ \t]*"""
_SETS_WITH_A_SPACE = r"(?i)(?:ENV|setenv)[ \t]+$"
_ONLY_MENTIONS = r"(?:\$\{?|\bunset[ \t]+|\benv\.)$"


class Setting(NamedTuple):
    name: Span
    value: str | None  # None if it is computed, or passed on from outside.


def settings(file: TextFile, name: str) -> Iterator[Setting]:
    if file.suffix == ".py":
        return  # The rules about Python source cover it.
    code = file.fact(code_of)
    for match in re.finditer(rf"\b{name}\b", code):
        before = code[max(match.start() - 20, 0) : match.start()]
        if re.search(_ONLY_MENTIONS, before):
            continue
        separator = _SEPARATOR + (r"|[ \t]+" if re.search(_SETS_WITH_A_SPACE, before) else "")
        given = re.compile(f"(?:{separator}){_VALUE}").match(code, match.end())
        value = given[given.lastgroup or 0] if given else None
        if default := re.fullmatch(r"\$\{\w+:?[-=]([^}]*)\}?", value or ""):
            value = default[1]
        is_literal = value is not None and not re.search(r"[$`{*&<%]", value)
        yield Setting(Span(*match.span()), value if is_literal else None)
