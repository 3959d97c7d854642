"""The NCCL backend of PyTorch 2.15 lacks some members of the old one. Using one on the object that
`group._get_backend(device)` returns raises `AttributeError`.

| Member | 2.15 | 2.16 |
|---|---|---|
| `uid`, `comm_split_count`, `_group_start`, `_group_end` | Only on `ProcessGroupNCCL` | Gone |
| `_set_default_timeout`, `_is_initialized`, `_set_enable_nan_check` | The same | Gone |
| `get_build_nccl_version`, `get_runtime_nccl_version` | The same | Back |
| `NCCLConfig`, `NCCL_CTA_POLICY_*` | The same | Back |
| `supports_time_estimate` | Gone | Gone |

There is no fix: each finding names the nearest replacement. Under `--target 2.16` the members that
are gone are also reported on the class, and under an `isinstance` test for it.

### Left alone

- Objects that the source does not show to be an NCCL backend, by `_get_backend`, an annotation or
  an `isinstance` test.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Code,
    Context,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    dotted,
    last_name,
    string,
    values,
)
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.rules.distributed._nccl_classes import (
    BACK_IN_2_16,
    GONE,
    GONE_FROM_BOTH_CLASSES,
    OLD_CLASS,
    tested_classes,
)

_LOST = GONE | BACK_IN_2_16


def check(module: Module, context: Context) -> Iterator[Report]:
    for name, advice in _LOST.items():
        for use in module.uses(name):
            release = _lost_in(module, use) if isinstance(use, ast.Attribute) else None
            if not release or is_guarded(module, use, name):
                continue
            release = "2.15" if name in GONE_FROM_BOTH_CLASSES else release
            if context.targets(release, until=None if name in GONE else "2.16"):
                message = f"the NCCL backend of PyTorch {release} has no `{name}`"
                yield Report(use, message, NoFix(advice))


def _lost_in(module: Module, use: ast.Attribute) -> str | None:
    """The release in which the owner of the attribute becomes the new backend."""
    tested = _tested_as(module, use)
    if "ProcessGroupNCCL2" in tested:
        return "2.15"
    if "ProcessGroupNCCL" in tested or module.resolve(use.value) in OLD_CLASS:
        return "2.16"
    if tested:
        return None
    for value in values(module, use.value, until=_is_gpu_backend):
        if value.kind == "made" and value.of in OLD_CLASS:
            return "2.16"
        if _is_gpu_backend(value.code):
            return "2.15"
    return None


def _tested_as(module: Module, use: ast.Attribute) -> set[str]:
    facts = (fact for condition in module.control.conditions(use) for fact in condition.facts())
    return {
        name
        for test, holds in facts
        if holds and isinstance(test, ast.Call) and dotted(test.func) == "isinstance"
        if test.args and ast.dump(test.args[0]) == ast.dump(use.value)
        for name in tested_classes(module, test)
    }


def _is_gpu_backend(code: Code) -> bool:
    module, value = code.module, code.node
    if isinstance(value, ast.arg):
        return value.annotation is not None and module.resolve(value.annotation) in OLD_CLASS
    return (
        isinstance(value, ast.Call)
        and last_name(value.func) == "_get_backend"
        and bool(value.args)
        and "cpu" not in map(string, module.sources(value.args[0]))
    )


rule = Rule(
    code="TOR512",
    name="nccl-lost-member",
    doc=__doc__,
    triggers=(Uses(*_LOST), ("_get_backend", "ProcessGroupNCCL")),
    check=check,
    since="2.15",
)
