"""Errors whose class a release changed, on their way to a handler."""

from __future__ import annotations

from _torchfix_probe.exceptions import watch_exceptions
from _torchfix_probe.recording import record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _torchfix_probe.recording import Steps

# The old class, the new one, and the message on either side of the change.
_CHANGES = (
    (
        "RuntimeError",
        "TypeError",
        r"(Sort|topk) (currently )?does not support complex dtypes"
        r"|((arg)?m(ax|in)\(\):|is(pos|neg)inf) does not support complex input"
        r"|(maximum|minimum|fmax|fmin) not implemented for complex tensors"
        r"|view_as_complex is (not supported for complex|only supported for .* Complex)"
        r"|view_as_real is only supported for complex|imag is not implemented for tensors",
    ),
    ("NotImplementedError", "TypeError", r"\"?aminmax(_\w+\")? not implemented for '?Complex"),
    (
        "RuntimeError",
        "ValueError",
        r"adaptive_avg_pool\dd\(\): Expected \dD or|Expected \d to \d dim.* adaptive_avg_pool1d",
    ),
)
_OLD = ("RuntimeError", "NotImplementedError")
# Programs make many of the new classes, so each is watched only on a release that raises it.
_SINCE = {RuntimeError: (), NotImplementedError: (), TypeError: (2, 15), ValueError: (2, 16)}


def watch_handlers(release: tuple[int, ...]) -> None:
    import re

    matches = re.compile(rf"\s*(?:{'|'.join(change[2] for change in _CHANGES)})").match

    def is_changed(error: BaseException) -> object:
        return error.args and type(error.args[0]) is str and matches(error.args[0])

    watch_exceptions([cls for cls in _SINCE if release >= _SINCE[cls]], is_changed, notice)


def notice(error: BaseException, steps: Steps) -> None:
    import re

    message = error.args[0] if error.args else None
    for old, new, pattern in _CHANGES if steps and isinstance(message, str) else ():
        if type(error).__name__ in (*_OLD, new) and re.match(pattern, str(message).lstrip()):
            record("changed-error", steps, old=old, new=new)
