"""A CUDA extension is built for a GPU that the target's CUDA has dropped.

`nvcc` then stops with "Unsupported gpu architecture". CUDA 12 starts at compute capability 5.0,
and CUDA 13, which PyPI's wheel has since PyTorch 2.11, at 7.5.

```python
os.environ["TORCH_CUDA_ARCH_LIST"] = "5.0;6.0;7.0+PTX;7.5"  # before
os.environ["TORCH_CUDA_ARCH_LIST"] = "7.5+PTX"  # after
```

`-gencode` and `-arch` are found too. The fix drops those GPUs, so it is unsafe. Where the oldest
GPU that is left would lose its code, or all PTX would go, it takes their place. What is chosen by
a test of a version or of the machine is left alone.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Module,
    NoFix,
    RemoveItem,
    Replace,
    ReplaceText,
    Report,
    Rule,
    Span,
    TextFile,
    TextRule,
    Uses,
    string,
)
from torchfix_codemods.releases.table import RELEASES
from torchfix_codemods.rules.native import _builds

_OLDEST = {"11": 35, "12": 50, "13": 75}  # By the major version of CUDA.
_NAMED = {"Kepler": 35, "Maxwell": 50, "Pascal": 60, "Volta": 70}
_VARIABLE = "TORCH_CUDA_ARCH_LIST"
_ITEM = r"(?:\d+\.?\d[af]?|[A-Z][a-z]+(?:\+Te[a-z]+)?)(?:\+PTX|-real|-virtual)?"
_LIST = rf"{_ITEM}(?:[ ;]+{_ITEM})*"
_SET_TO = rf"""["']?(?:[ \t]*[:?]?[-=:][ \t]*|[ \t]+|\s+value:[ \t]*)["']?({_LIST})(?![\w.])"""
_FLAG = (
    r"(?:(?:-gencode|--generate-code)[= ] *)?arch=compute_(\d+)[af]?,code=\S*?_\d+[af]?(?!\w|,)\]?"
    r"|(?:-arch|--gpu-architecture)[= ](?:sm|compute)_(\d+)[af]?"
)
_NOTE = "it no longer builds for those GPUs"
_IN_SCRIPT = "The same in a CMake file, a Dockerfile, a CI file or a script."


def _report(place: ast.AST | Span, fix: Fix | NoFix, context: Context) -> Report:
    target = RELEASES[context.target]
    cuda, oldest = target.cuda_major, _oldest(context) / 10
    since = next(name for name, row in RELEASES.items() if row.cuda_major == cuda)
    message = f"CUDA {cuda}, which torch {target} uses, builds for no GPU before {oldest}"
    has_older_build = target.builds_for("cu") != target.builds_for(f"cu{cuda}")
    return Report(place, message, fix, "warns" if has_older_build else None, since)


def _oldest(context: Context) -> int:
    return _OLDEST[RELEASES[context.target].cuda_major]


def _strands_the_oldest(numbers: list[int], oldest: int) -> bool:
    """Code for 7.0 also runs on 7.5, and code for 8.0 does not."""
    return oldest not in numbers and any(oldest // 10 * 10 <= each < oldest for each in numbers)


def _trimmed(text: str, oldest: int) -> str:
    """A list such as `6.0;7.0+PTX`, or CMake's `60;70`, without the GPUs that are too old."""

    def number(item: str) -> int:
        digits = re.sub(r"\D", "", item)
        return int(digits) if digits else _NAMED.get(item.partition("+")[0], oldest)

    items = re.findall(_ITEM, text)
    kept = [item for item in items if number(item) >= oldest]
    if kept == items:
        return text
    if not kept or _strands_the_oldest([*map(number, items)], oldest):
        kept.insert(0, str(oldest if re.match(r"\d\d(?!\.)", text) else oldest / 10))
    if "+PTX" in text and not any("+PTX" in item for item in kept):
        kept[-1] += "+PTX"
    return next(iter(re.findall("[ ;]+", text)), ";").join(kept)


def _new_flags(flags: list[str], oldest: int) -> list[str | None]:
    """For each flag what takes its place, or None if it only goes."""
    numbers = [int(re.findall(r"_(\d+)", flag)[0]) for flag in flags]
    kinds = [frozenset(re.findall("sm|compute", flag.rpartition("code=")[2])) for flag in flags]
    left = {kind for at, each in enumerate(kinds) if numbers[at] >= oldest for kind in each}
    if _strands_the_oldest(numbers, oldest):
        left.discard("sm")
    new: list[str | None] = [*flags]
    for at in reversed(range(len(flags))):
        if numbers[at] < oldest:
            new[at] = None if kinds[at] <= left else re.sub(r"_\d+", f"_{oldest}", flags[at])
            left |= kinds[at]
    return new


def check(module: Module, context: Context) -> Iterator[Report]:
    oldest = _oldest(context)
    for node in () if context.is_test() else _lists(module):  # A test's list is often only data.
        text = string(node) or ""
        if re.fullmatch(_LIST, text) and (new := _trimmed(text, oldest)) != text:
            edit = Replace(node, module.code(node).replace(text, new))
            fix = Fix([edit], safe=False, note=_NOTE)
            is_plain = text in module.code(node)
            yield _report(node, fix if is_plain else NoFix(f"make it `{new}`"), context)
    groups = defaultdict(list)
    for constant in _builds.strings_for_torch(module):
        if re.fullmatch(_FLAG, str(constant.value)) and not _builds.is_chosen(module, constant):
            groups[module.tree.parent(constant)].append(constant)
    for holder, nodes in groups.items():
        flags = [module.code(node) for node in nodes]
        changes = zip(nodes, flags, _new_flags(flags, oldest), strict=True)
        if changed := {node: new for node, old, new in changes if new != old}:
            yield _report(next(iter(changed)), _fix_flags(module, holder, changed), context)


def _lists(module: Module) -> Iterator[ast.expr]:
    for key in module.tree.near(_VARIABLE, ast.Constant):
        if key.value == _VARIABLE and not _builds.is_chosen(module, key):
            match parent := module.tree.parent(key):
                case ast.Subscript(ctx=ast.Store()):
                    value = getattr(module.tree.parent(parent), "value", key)
                case ast.Call(args=[_, value]):
                    pass
                case ast.Dict(keys, values) if key in keys:
                    value = values[keys.index(key)]
                case _:
                    continue
            if not _builds.is_chosen(module, value := module.value(value)):
                yield value


def _fix_flags(
    module: Module, holder: ast.AST | None, changed: dict[ast.Constant, str | None]
) -> Fix | NoFix:
    edits: list[Edit] = [Replace(node, new) for node, new in changed.items() if new]
    for node in (node for node, new in changed.items() if not new):
        if not isinstance(holder, ast.List) or "#" in module.code(holder):
            return NoFix("take out the flags for older GPUs")
        at = holder.elts.index(node)
        has_own_switch = at and str(node.value).startswith("arch=")
        edits += (RemoveItem(holder, each) for each in ([at - 1, at] if has_own_switch else [at]))
    return Fix(edits, safe=False, note=_NOTE)


def _check_text(file: TextFile, context: Context) -> Iterator[Report]:
    oldest, links_torch = _oldest(context), re.search(_builds.LINKS_TORCH, file.text)
    variables = f"(?:{_VARIABLE}|CUDA_ARCHITECTURES)" if links_torch else _VARIABLE
    lists = [*_builds.always_given(file, variables + _SET_TO)]
    if all(_trimmed(each[1], oldest) != each[1] for each in lists):  # Or it has one for each CUDA.
        for each in lists:
            edit = ReplaceText(Span(*each.span(1)), _trimmed(each[1], oldest))
            yield _report(edit.span, Fix([edit], safe=False, note=_NOTE), context)
    flags = [*_builds.always_given(file, rf"( *)({_FLAG})")] if links_torch else []
    changes = zip(flags, _new_flags([each[2] for each in flags], oldest), strict=True)
    edits = [
        ReplaceText(Span(*each.span(2 if new else 0)), new or "")
        for each, new in changes
        if new != each[2]
    ]
    if edits:
        yield _report(edits[0].span, Fix(edits, safe=False, note=_NOTE), context)


_WORDS = ((_VARIABLE, Uses(*_builds.BUILDERS)),)
rules = (
    Rule("TOR803", "dropped-architecture", __doc__, _WORDS, check),
    TextRule(
        "TOR803",
        "dropped-architecture-in-script",
        _IN_SCRIPT,
        _builds.BUILD_FILES,
        (("CUDA_ARCH", "sm_[0-9]", "compute_[0-9]"),),
        _check_text,
    ),
)
