"""Seeing an exception on its way to a handler, at no cost to code that raises none.

A trace function would see it, but slows every line. From Python 3.12, `sys.monitoring` tells of
each handler. Earlier ones have no such hook, so there the probe notices the exception being made.
"""

from __future__ import annotations

import atexit
import sys

from _torchfix_probe.recording import TORCH, callers, package_of, passed
from _torchfix_probe.watching import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from _torchfix_probe.recording import Steps

    Wanted = Callable[[BaseException], object]
    Notice = Callable[[BaseException, Steps], None]

_TOOL = 3  # Python gives 0, 1, 2 and 5 to debuggers, coverage, profilers and optimisers.
_TP_INIT = 60  # `Py_tp_init`, in Python's stable ABI.
_MAX_EVENTS = 20_000  # Calls and returns for which an exception is followed.


def watch_exceptions(classes: Iterable[type], wanted: Wanted, notice: Notice) -> None:
    """`notice` gets what a wanted exception of these built-in classes has passed through."""
    if not (monitoring := getattr(sys, "monitoring", None)):
        for cls in classes:
            _watch_making(cls, wanted, notice)
        return
    kinds = frozenset(classes)

    def handled(_: Any, __: int, error: BaseException) -> None:
        if type(error) in kinds and wanted(error):
            quietly(notice, error, passed(error.__traceback__))

    monitoring.use_tool_id(_TOOL, "torchfix")
    monitoring.register_callback(_TOOL, monitoring.events.EXCEPTION_HANDLED, handled)
    monitoring.set_events(_TOOL, monitoring.events.EXCEPTION_HANDLED)
    atexit.register(monitoring.set_events, _TOOL, 0)


def _watch_making(cls: type, wanted: Wanted, notice: Notice) -> None:
    """The class keeps its own `__init__`. Only looking that up on an instance is noticed."""
    real = vars(cls)["__init__"]

    class Lookup:
        __class__ = type(real)  # For `inspect`, which goes by the class's dictionary.

        def __getattr__(self, name: str) -> Any:
            return getattr(real, name)

        def __get__(self, error: BaseException | None, owner: type | None = None) -> Any:
            if error is not None and type(error) is cls and wanted(error):
                quietly(_follow, error, notice)
            return real.__get__(error, owner)

    _set_init(cls, Lookup())
    atexit.register(_set_init, cls, real)


def _set_init(cls: type, value: Any) -> None:
    """What `cls.__init__ = value` does, which Python refuses for a built-in class.

    It is only for Python 3.8 to 3.11, whose layout of a class is settled.
    """
    import ctypes
    import gc

    class Ordinary:
        def __init__(self) -> None: ...

    address, thing = ctypes.c_void_p, ctypes.py_object
    slot_of = ctypes.PYFUNCTYPE(address, thing, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
    modified = ctypes.PYFUNCTYPE(None, thing)(("PyType_Modified", ctypes.pythonapi))
    fields = address * (type.__basicsize__ // ctypes.sizeof(address))
    looks_it_up = slot_of(Ordinary, _TP_INIT)
    slot = list(fields.from_address(id(Ordinary))).index(looks_it_up)

    (names,) = gc.get_referents(vars(cls))
    _held_until_modified, names["__init__"] = names["__init__"], value
    modified(cls)
    fields.from_address(id(cls))[slot] = looks_it_up


def _follow(error: BaseException, notice: Notice) -> None:
    if isinstance(profiler := sys.getprofile(), _Follower):
        profiler.look()
    elif profiler is not None:  # Then it is only known to reach the first frame outside torch.
        steps = callers()
        first = next(n for n, (frame, _) in enumerate(steps) if package_of(frame) not in TORCH)
        notice(error, steps[: first + 1])
        return
    sys.setprofile(_Follower(error, notice))


class _Follower:
    """A profile function for as long as the program holds one exception."""

    def __init__(self, error: BaseException, notice: Notice) -> None:
        self._error, self._notice = error, notice
        self._seen: object = None
        self._events = 0

    def __call__(self, *_: Any) -> None:
        self.look()
        self._events += 1
        is_dropped = sys.getrefcount(self._error) <= 2  # This object's, and the argument.
        if is_dropped or self._events > _MAX_EVENTS:
            sys.setprofile(None)

    def look(self) -> None:
        if (trace := self._error.__traceback__) is not self._seen:
            self._seen = trace
            quietly(self._notice, self._error, passed(trace))
