"""The rules on removed and deprecated names."""

import ast
from collections.abc import Iterator
from functools import partial

from torchfix.api import Context, Module, NoFix, Remark, Report, Rule, Severity
from torchfix_codemods.releases.changes import Change
from torchfix_codemods.releases.rows import Status
from torchfix_codemods.rules.api_changes._import_fixes import fix_import
from torchfix_codemods.rules.api_changes._rewrites import fix_use
from torchfix_codemods.rules.api_changes._uses import imports, is_told_at_import, uses

_REMOVED = """A name that the target release does not have, or that only raises.

It covers calls, decorators and any other use, of any name that a release of torch, torchvision or
torchaudio has had, private ones too. TorchScript, which goes in 2.16, has a rule of its own.

`torch.qr`, `cholesky`, `symeig` and `matrix_rank` become their `torch.linalg` forms, with the
arguments translated. A name that only moved is given its new path; the fix is unsafe where the
move is a guess from the name and its keywords. A few small functions, such as `torchaudio.info`
and `zero_gradients`, are written out in the file. `torchaudio.set_audio_backend` is deleted. As
unsafe fixes, `get_audio_backend()` becomes `None` and `list_audio_backends()` `["torchcodec"]`.

The others are reported. Names that the project
patches in are left alone, and so is code that does not run on the target or expects the failure.
`# noqa: TOR101` also covers this rule, since many of these names were deprecated first.
"""
_REMOVED_IMPORT = """An import of a name or module that the target release does not have.

A name that only moved is imported from its new module, as those of `torch._six` and
`functional_tensor` are. An import that nothing uses is dropped, which is unsafe if nothing else is
known to load its module. Any other is fixed together with its uses, as under TOR001, or else
reported. `# noqa: TOR103` also covers this rule.
"""
_DEPRECATED = """A function, class or module that warns on the target release.

A name that has no rewrite is reported once for each file. What has no drop-in replacement, such as
TorchScript and `weight_norm`, is only counted in a note. `every-deprecated-use` lists the rest.

Plain renames are fixed wherever they stand. Where the arguments changed too, calls are fixed:

| Old | New |
|---|---|
| `torch.cuda.amp.autocast(on)` | `torch.amp.autocast("cuda", enabled=on, dtype=torch.float16)` |
| `torch.cuda.amp.GradScaler()` | `torch.amp.GradScaler("cuda")` |
| `@torch.cuda.amp.custom_fwd` | `@torch.amp.custom_fwd(device_type="cuda")` |
| `sdp_kernel(enable_flash=False)` | `sdpa_kernel([...])`, with the other backends |
| `torch.range(0, 5)` | `torch.arange(0, 6.0)` |
| `torch.chain_matmul(a, b)` | `torch.linalg.multi_dot([a, b])` |
| `torch.lu(a)` | `torch.linalg.lu_factor_ex(a)[:2]`, which also takes a singular matrix |
| `torch.lu_solve(b, lu, pivots)` | `torch.linalg.lu_solve(lu, pivots, b)` |

The fix of `range` is unsafe, since `arange` differs for a fractional bound, an empty or huge range
and a default device. So are those of `lu`, `lu_solve` and `chain_matmul`, whose successors refuse
input that the old functions took under CPU autocast.

The new `autocast` takes `dtype` and `cache_enabled` from an enclosing block, so it is given the old
values. One that is turned off gets them only if other code of the sub-project could see them.
A new `GradScaler` is not an instance of the old class: where the sub-project tests for it, with
`isinstance`, `type(x) is` or `case`, objects and tests change together, as an unsafe fix.
There is no fix where another file passes the class on for such a test, and none for subclasses.

A fix is unsafe if the project patches or mocks the name. Code that does not run on the target is
left alone, and so is code that a test expects to warn.
"""
_EVERY_USE = """The uses of deprecated names that TOR101 only counts, or reports once for each file.

TorchScript, `weight_norm`, eager quantisation and `torch.distributed.nn` warn, and leaving one is a
port that changes results or checkpoints. `--target 2.16` has fixes for TorchScript.
"""
_EVERY_NAME = "every-deprecated-use"
_DEPRECATED_IMPORT = """An import of a name or module that warns on the target release.

A name that only moved is imported from its new module. Any other import is removed once all of its
uses are fixed, as under TOR101. It stays if a doctest or another file uses it, or if the file
offers it: in an `__init__.py` or `__all__`, as `import x as x`, or with `# noqa: F401`.
"""
_DISCOURAGED = """A name that PyTorch's documentation deprecates, but that does not warn.

These are `torch.norm`, `torch.svd`, `torch.ger`, `nn.UpsamplingNearest2d` and
`nn.UpsamplingBilinear2d`. Only `ger` is fixed; it becomes `torch.outer`.
"""
_DISCOURAGED_IMPORT = (
    """An import of a name that is deprecated but does not warn, as under TOR101."""
)
_PRIVATE = """`default_collate` or `default_convert` is taken from a private module.

`torch.utils.data` has the same two functions as `torch.utils.data._utils.collate`, and the fix
takes them from there.
"""
_PRIVATE_IMPORT = """`default_collate` or `default_convert` is imported from a private module.

The fix imports it from `torch.utils.data`.
"""


def _uses_of(module: Module, context: Context, status: Status) -> Iterator[tuple[Change, Report]]:
    for use in uses(module, context, status):
        if not is_told_at_import(use):
            yield use.row, use.row.report(module.call_of(use.node) or use.node, fix_use(use))


def _check_uses(status: Status, module: Module, context: Context) -> Iterator[Report]:
    return (report for _, report in _uses_of(module, context, status))


def _check_imports(status: Status, module: Module, context: Context) -> Iterator[Report]:
    for found in imports(module, context, status):
        if not found.row.family or _lists_every_use(context):
            statement = module.tree.statement(found.alias)
            yield found.row.report(statement, fix_import(module, context, found))


def _is_only_advised(row: Change, report: Report) -> bool:
    """Whether it warns, and all that is said of it is the same at each place."""
    return row.status == "deprecated" and report.fix == NoFix(row.advice)


def _deprecated_uses(module: Module, context: Context) -> Iterator[tuple[Change, Report, bool]]:
    """Each with whether it is worth a finding of its own."""
    told = set()
    for row, report in _uses_of(module, context, "deprecated"):
        assert isinstance(report.node, ast.expr)
        is_imported = isinstance(getattr(report.node, "func", report.node), ast.Name)
        is_new = not (row.family or is_imported or row.name in told)
        told.add(row.name)
        yield row, report, is_new or not _is_only_advised(row, report)


def _lists_every_use(context: Context) -> bool:
    return any(rule.name == _EVERY_NAME for rule in context.rules())


def _check_deprecated(module: Module, context: Context) -> Iterator[Report]:
    for row, report, is_told in _deprecated_uses(module, context):
        if is_told and _is_only_advised(row, report):
            # It stands for the file's other uses too, so a baseline knows it by the name alone.
            yield report._replace(node=getattr(report.node, "func", report.node))
        elif is_told:
            yield report
        elif row.family and not _lists_every_use(context):
            message = (
                f"{row.family} is deprecated and has no drop-in replacement. "
                f"`--extend-select {_EVERY_NAME}` lists its uses ({{count}})."
            )
            yield Report(report.node, message, Remark())


def _check_every_use(module: Module, context: Context) -> Iterator[Report]:
    return (report for _, report, is_told in _deprecated_uses(module, context) if not is_told)


def _rule(code: str, status: Status, kind: str, doc: str) -> Rule:
    check = partial(_check_uses if kind == "name" else _check_imports, status)
    advice = status not in ("removed", "deprecated")
    severity: Severity = "breaks" if status == "removed" else "warns"
    return Rule(code, f"{status}-{kind}", doc, ("torch",), check, advice=advice, severity=severity)


_WARNS = _rule("TOR101", "deprecated", "name", _DEPRECATED)
rules = (
    _rule("TOR001", "removed", "name", _REMOVED)._replace(former_codes=("TOR101",)),
    _rule("TOR004", "removed", "import", _REMOVED_IMPORT)._replace(former_codes=("TOR103",)),
    _WARNS._replace(check=_check_deprecated),
    _WARNS._replace(name=_EVERY_NAME, doc=_EVERY_USE, check=_check_every_use, advice=True),
    _rule("TOR101", "discouraged", "name", _DISCOURAGED),
    _rule("TOR103", "deprecated", "import", _DEPRECATED_IMPORT),
    _rule("TOR103", "discouraged", "import", _DISCOURAGED_IMPORT),
    _rule("TOR104", "private", "name", _PRIVATE),
    _rule("TOR105", "private", "import", _PRIVATE_IMPORT),
)
