"""The values that each key of `[tool.torchfix]` accepts."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from torchfix.config.images import OwnImage
from torchfix.model.severities import SEVERITIES


class Option(NamedTuple):
    """A command-line flag and the `[tool.torchfix]` key of the same name."""

    name: str
    choices: tuple[str, ...]  # The first is the default. Without any, it takes a dotted name.
    help: str
    former_name: str | None = None  # Settings that were stored under it are still read.


class Form(NamedTuple):
    description: str
    accepts: Callable[[Any], object]


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_dotted(value: Any) -> bool:
    return isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))


def _is_image(pattern: str, held: Any) -> bool:
    has_keys = isinstance(held, dict) and bool(held) and held.keys() <= {"torch", "python"}
    return has_keys and all(map(_VERSION.accepts, held.values())) and bool(OwnImage(pattern).word)


def form_of(choices: tuple[str, ...]) -> Form:
    if not choices:
        return Form('a dotted name such as "package.module.function"', _is_dotted)
    return Form(f"one of {', '.join(choices)}", lambda value: value in choices)


_STRINGS = Form("a list of strings", _is_strings)
_FLAG = Form("true or false", lambda value: isinstance(value, bool))
_VERSION = Form(
    'a version in quotes, as "MAJOR.MINOR"',
    lambda value: isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", value),
)
FORMS = {
    "select": _STRINGS,
    "extend-select": _STRINGS,
    "ignore": _STRINGS,
    "exclude": _STRINGS,
    "force-exclude": _FLAG,
    "unsafe-fixes": _FLAG,
    "baseline": Form("a path, or false", lambda v: v is False or (v and isinstance(v, str))),
    "min-torch": _VERSION,
    "from": _VERSION,
    "fail-on": form_of(SEVERITIES),
    # `isinstance` would take true for a number.
    "line-length": Form("a positive whole number", lambda value: type(value) is int and value > 0),
    "per-file-ignores": Form(
        'a table such as {"tests/" = ["TOR501"]}',
        lambda value: isinstance(value, dict) and all(map(_is_strings, value.values())),
    ),
    "images": Form(
        'a table of named images, such as {"acme/base:v3*" = {torch = "2.4", python = "3.10"}}',
        lambda value: isinstance(value, dict) and all(map(_is_image, value, value.values())),
    ),
    "aliases": Form(
        'a table of quoted dotted names, such as {"mylib.io.load" = "package.load"}',
        lambda value: isinstance(value, dict) and all(map(_is_dotted, [*value, *value.values()])),
    ),
}
