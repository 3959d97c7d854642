"""Looking on at imports and calls, without changing what they do."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import CodeType
    from typing import Any

# `warnings` and `logging` pass over the frames of a file with such a name when they count levels.
_UNCOUNTED = "<torchfix probe, passed over like importlib._bootstrap>"
# It has the parameters of the real function, since `inspect` and others read them from its code.
_WRAPPER = """
def wrap(_real, _before, _after):
    def {name}({parameters}):
        __tracebackhide__ = True
        _arguments, _keywords = _observed(_before, [{arguments}], {{{keywords}}})
        try:
            _result = _real(*_arguments, **_keywords)
        except BaseException as _error:
            _leave_traceback(_error)
            raise
        _observed(_after, _arguments, _keywords)
        return _result
    return {name}
"""
_TAKES_ARGUMENTS, _TAKES_KEYWORDS = 4, 8  # Flags of a code object.


def quietly(observe: Callable[..., Any] | None, /, *arguments: Any, **keywords: Any) -> Any:
    """Whatever goes wrong in the probe costs a record, and never the run."""
    try:
        return observe(*arguments, **keywords) if observe else None
    except Exception:
        return None


def watch(
    owner: Any,
    name: str,
    before: Callable[..., tuple[Any, Any] | None] | None = None,
    after: Callable[..., None] | None = None,
) -> None:
    """Both get the call's arguments, by position where they can be. `before` may return others."""
    from functools import wraps

    found = getattr(owner, name)
    real = getattr(found, "__func__", found)
    scope: dict[str, Any] = {}
    exec(compile(_wrapper_for(real.__code__, name), _UNCOUNTED, "exec"), globals(), scope)
    watched: Any = wraps(real)(scope["wrap"](real, before, after))
    watched.__defaults__, watched.__kwdefaults__ = real.__defaults__, real.__kwdefaults__
    setattr(owner, name, watched if real is found else watched.__get__(found.__self__))


def _wrapper_for(code: CodeType, name: str) -> str:
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    named = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & _TAKES_ARGUMENTS else []
    others = [f"**{next(names)}"] if code.co_flags & _TAKES_KEYWORDS else []
    parameters = [*positional, *(rest or (["*"] if named else [])), *named, *others]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    return _WRAPPER.format(
        name=name,
        parameters=", ".join(parameters),
        arguments=", ".join(positional + rest),
        keywords=", ".join([f"{each!r}: {each}" for each in named] + others),
    )


def _observed(observe: Callable[..., Any] | None, arguments: Any, keywords: Any) -> Any:
    if _compiler.is_compiling():
        return arguments, keywords
    return quietly(observe, *arguments, **keywords) or (arguments, keywords)


def _leave_traceback(error: BaseException) -> None:
    """Not by assignment, which a frozen dataclass refuses."""
    if not _compiler.is_compiling() and error.__traceback__:
        BaseException.with_traceback(error, error.__traceback__.tb_next)


class _compiler:
    """`torch.compile` reads through a wrapper, and must not meet the probe in it."""

    is_compiling: Callable[[], bool] = bool


def mind_compiler(torch: Any) -> None:
    _compiler.is_compiling = torch.compiler.is_dynamo_compiling


def when_imported(observers: dict[str, Callable[[Any], None]]) -> None:
    """Each is given its module once that has run, and before any other can take names from it."""
    for name in observers.keys() & sys.modules.keys():
        quietly(observers[name], sys.modules[name])
    sys.meta_path.insert(0, _Finder(observers))


class _Finder:
    def __init__(self, observers: dict[str, Callable[[Any], None]]) -> None:
        self._observers = observers

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._observers:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                quietly(self._watch_loader, spec.loader, name)
                return spec
        return None

    def _watch_loader(self, loader: Any, name: str) -> None:
        def loaded(*arguments: Any) -> None:
            module = arguments[-1]
            if module.__name__ == name:  # A zip file has one loader for all of its modules.
                self._observers[name](module)

        watch(loader, "exec_module", after=loaded)
