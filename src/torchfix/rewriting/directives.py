"""Comments that speak to a tool."""

import re
from collections.abc import Iterable

FOR_A_TOOL = re.compile(r"#\s*(noqa\b|(type|fmt|pylint|pyright|pyre-\w+|pragma|yapf)[:\[])", re.I)
FORMATTER_SWITCH = re.compile(r"\s*# ?(?:fmt|yapf): ?(?:(?P<off>off|disable)|on|enable)\b")
_SILENCE = re.compile(
    r"\s*(?:(?i:noqa)(?::[A-Z\d, ]+)?|(?:type|pyright): ?ignore(?:\[[\w, -]*\])?"
    r"|pylint: ?disable=[\w-]+(?:, ?[\w-]+)*)\s*"
)


def prose(comment: str) -> str:
    """The comment without the parts that only keep checkers off its line."""
    kept = (part for part in comment.split("#")[1:] if not _SILENCE.fullmatch(part))
    return "".join(f"#{part}" for part in kept).rstrip()


def on_own_lines(comments: Iterable[str], indent: str) -> list[str]:
    """Those of code that is gone. Alone, a `# type: ignore` could come to cover the whole file."""
    return [indent + text for text in map(prose, comments) if text]
