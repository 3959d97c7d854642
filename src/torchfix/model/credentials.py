"""Keeps the passwords and tokens of addresses out of all that users are told."""

import re
from typing import Any

_STARS = "****"
_SIGNS = r"[@?]|://|\.io/"  # Every pattern needs one.
_END = r'\s"`'  # Of an address.
_ONWARD = rf"(?:(?!://)[^{_END}])*?"  # Not into the next one, which would take quadratic time.
_QUERY = rf"[^{_END}'#]+(?<![.,;:)])"

# The group of each is the secret. A token may stand for the user, and a query may call it anything.
_SECRETS = (
    rf"(?:://|https?:/)(?!git@)([^{_END}/]+)@(?!sha256:)",  # As a path, it has one slash.
    # A password with a bare `/`, which a port is not.
    rf"://([^{_END}/:@]*:(?!\d+/){_ONWARD})@(?!sha256:)",
    # One that was cut off before its `@`: no port has letters, and no host is that long.
    rf"https?://([^{_END}/:@\[]*:\d*[A-Za-z_][^{_END}/]*|[^{_END}/]{{254,}})",
    # The scheme may be in another string or variable.
    rf"(?<![^{_END}'])(?:[\w-]+=)?([\w.%${{}}-]*:[^{_END}'/@]+)@(?=[\w.-]+\.[a-z]{{2}})",
    rf"://{_ONWARD}\?({_QUERY})",
    rf"\?([\w.%-]+={_QUERY})",
    # In the path, as conda's channels, Cloudsmith and Gemfury have it.
    rf"://{_ONWARD}/t/([\w-]{{12,}})",
    rf"(?:dl\.cloudsmith|pypi\.fury)\.io/(?!public/|basic/)([^{_END}'/]+)",
)


def masked(text: str, keep_columns: bool = False) -> str:
    """With stars for each secret. Call it before the text is cut, escaped or wrapped."""

    def starred(match: re.Match[str]) -> str:
        stars = "*" * len(match[1]) if keep_columns else _STARS
        return text[match.start() : match.start(1)] + stars + text[match.end(1) : match.end()]

    for pattern in _SECRETS if re.search(_SIGNS, text) else ():
        text = re.sub(pattern, starred, text)
    return text


def masked_data(value: Any) -> Any:
    """With every string in it masked. A tuple becomes a list."""
    if isinstance(value, dict):
        return {key: masked_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(masked_data, value))
    return masked(value) if isinstance(value, str) else value
