"""Options of the compiler that PyTorch's headers and libraries no longer go with."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from torchfix.api import (
    Context,
    Fix,
    Module,
    Replace,
    ReplaceText,
    Report,
    Rule,
    Span,
    TextFile,
    TextRule,
    Uses,
)
from torchfix_codemods.rules.native import _builds
from torchfix_codemods.rules.native._builds import BUILD_FILES, BUILDERS, LINKS_TORCH

_STANDARD = """A C++ or CUDA extension is compiled as an older C++ than PyTorch's headers need.

They need C++17 since PyTorch 2.1, and C++20 since 2.14. PyTorch adds the right flag itself, but a
`-std` of your own takes its place.

```python
CUDAExtension("ops", sources, extra_compile_args={"cxx": ["-std=c++14"]})  # before
CUDAExtension("ops", sources, extra_compile_args={"cxx": ["-std=c++20"]})  # after
```

The fix is unsafe, because your own sources may not compile as the newer C++.
"""
_ABI = """An extension is built for the old C++ ABI, which PyTorch's wheels left in 2.7.

With `-D_GLIBCXX_USE_CXX11_ABI=0` it still compiles, and then fails to load with an undefined
symbol. The fix makes that `=1`. It is unsafe, because your other libraries may have the old ABI.
"""
_IN_SCRIPT = "The same in a CMake file or a script that builds against PyTorch."


class _Change(NamedTuple):
    value: str
    since: str
    message: str
    note: str
    needs_torch: str | None = None


class _Option(NamedTuple):
    words: tuple[str, ...]  # A trigger for each pattern.
    flag: str  # Each pattern has the value as its only group.
    in_cmake: str | None
    change: Callable[[str, Context], _Change | None]


def _newer_standard(given: str, context: Context) -> _Change | None:
    since, needed = ("2.14", "20") if context.targets("2.14") else ("2.1", "17")
    message = f"since PyTorch {since} its headers do not compile as less than C++{needed}"
    note = "your own sources must compile as that C++ too"
    return _Change(needed, since, message, note) if given < needed else None


def _new_abi(given: str, context: Context) -> _Change:
    message = "since PyTorch 2.7 an extension with the old C++ ABI does not load"
    return _Change("1", "2.7", message, "your other libraries must have the new ABI too", "2.7")


def _report(place: ast.AST | Span, edit: Replace | ReplaceText, change: _Change) -> Report:
    fix = Fix([edit], safe=False, note=change.note, needs_torch=change.needs_torch)
    return Report(place, change.message, fix, since=change.since)


def _check_python(option: _Option, module: Module, context: Context) -> Iterator[Report]:
    for node in _builds.strings_for_torch(module):
        code = module.code(node)
        found = re.search(option.flag, code) if re.match(r"[-/]", str(node.value)) else None
        if found and (change := option.change(found[1], context)):
            if not _builds.is_chosen(module, node):
                new = code[: found.start(1)] + change.value + code[found.end(1) :]
                yield _report(node, Replace(node, new), change)


def _check_text(option: _Option, file: TextFile, context: Context) -> Iterator[Report]:
    for pattern in filter(None, (option.flag, option.in_cmake)):
        for found in _builds.always_given(file, pattern):
            if change := option.change(found[1], context):
                edit = ReplaceText(Span(*found.span(1)), change.value)
                yield _report(Span(*found.span()), edit, change)


def _rules(code: str, name: str, doc: str, since: str, option: _Option) -> tuple[Rule, TextRule]:
    in_python = (option.words[0], Uses(*BUILDERS)), partial(_check_python, option)
    in_text = BUILD_FILES, (option.words, LINKS_TORCH), partial(_check_text, option)
    return (
        Rule(code, name, doc, *in_python, since=since),
        TextRule(code, f"{name}-in-script", _IN_SCRIPT, *in_text, since=since),
    )


_STD = _Option(
    ("std", "_STANDARD"),
    r"[-/]std[=:](?:c|gnu)\+\+(1[147])\b",
    r"""(?:CXX|CUDA)_STANDARD[ =]+["']?(1[147])\b""",
    _newer_standard,
)
_OLD_ABI = _Option(("CXX11_ABI",), r"_GLIBCXX_USE_CXX11_ABI=(0)\b", None, _new_abi)
rules = (
    *_rules("TOR561", "cpp-standard", _STANDARD, "2.1", _STD),
    *_rules("TOR804", "old-abi", _ABI, "2.7", _OLD_ABI),
)
