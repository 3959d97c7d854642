"""What each `torch.load` reads and each `torch.save` writes: the names in its pickle."""

from __future__ import annotations

import io
import os
import sys
import time

from _torchfix_probe.recording import callers, own, record, torch_release
from _torchfix_probe.watching import quietly, watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A line that reads a file for each sample is looked at in full at first, and then now and again.
_ALWAYS, _SHARE_OF_TIME = 20, 0.02
_LEGACY_PICKLES = 4  # A magic number, a version, facts about the writer, and the object.

_started, _spent = time.monotonic(), 0.0
_looks: dict[tuple[Any, ...], int] = {}
_summaries: dict[int, dict[str, Any]] = {}


def watch_files(serialization: Any) -> None:
    """Below the public functions, where streams and downloads have all become the same."""
    watch(serialization, "_load", before=_loading)
    watch(serialization, "_legacy_load", before=_loading_legacy)
    watch(serialization, "_save", before=_saving)


def _loading(
    archive: Any, _: Any, pickler: Any, name: str = "data.pkl", *__: Any, **___: Any
) -> None:
    _look("load", lambda: _summary(archive.get_record(name)), **_how(pickler, "zip"))


def _loading_legacy(file: Any, _: Any, pickler: Any, *__: Any, **___: Any) -> None:
    def read() -> dict[str, Any]:
        position = file.tell()
        try:
            pickles = [_walker().walk(file) for _ in range(_LEGACY_PICKLES)]
        finally:
            file.seek(position)
        return dict(pickles[-1].summary())

    _look("load", read, **_how(pickler, "legacy"))


def _how(pickler: Any, form: str) -> dict[str, Any]:
    """Whether it is restricted is None if the release, or a variable, may have decided that."""
    is_choice = torch_release() >= (2, 6) and "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD" not in os.environ
    is_restricted = "weights_only" in getattr(pickler, "__name__", "")
    return {"format": form, "restricted": is_restricted if is_restricted or is_choice else None}


def _saving(value: Any, archive: Any, *others: Any, **keywords: Any) -> tuple[Any, Any]:
    return (value, _Archive(archive), *others), keywords


class _Archive:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def write_record(self, name: str, data: Any, *others: Any) -> None:
        if name == "data.pkl":
            quietly(_look, "save", lambda: _summary(data), format="zip")
        self._real.write_record(name, data, *others)


def _look(kind: str, read: Callable[[], dict[str, Any]], **facts: Any) -> None:
    global _spent
    began, steps = time.monotonic(), callers()
    place = tuple(own(steps))
    _looks[place] = _looks.get(place, 0) + 1
    if place and (_looks[place] <= _ALWAYS or _spent < _SHARE_OF_TIME * (began - _started)):
        record(kind, steps, **facts, **read())
        _spent += time.monotonic() - began


def _summary(pickle: bytes) -> dict[str, Any]:
    if (key := hash(pickle)) not in _summaries:
        _summaries[key] = _walker().walk(io.BytesIO(pickle)).summary()
    return _summaries[key]


def _walker() -> Any:
    """The module that `torchfix inspect` uses, so that the two agree."""
    from importlib import import_module

    folder = os.path.join(os.path.dirname(__file__), *[os.pardir] * 3, "checkpoints")
    if folder not in (path := sys.modules["_torchfix_probe"].__path__):
        path.append(folder)
    return import_module("_torchfix_probe.pickles")
