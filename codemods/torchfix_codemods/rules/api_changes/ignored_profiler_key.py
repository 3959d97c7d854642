"""The profiler's `cupti_monitor` backend is called `cuspy` from 2.15 on.

The old names in `custom_profiler_config` are ignored, and the default profiler runs instead. The
fix renames `cupti_monitor` and `cupti_monitor_async_export` in the strings that reach that
argument. It is unsafe, since other code may read those strings, and 2.14 ignores the new names.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, Module, NoFix, Replace, Report, Rule, string
from torchfix_codemods.idioms.version_guards import depends_on_version

_OLD_BACKEND = "cupti_monitor"
# A whole string, in Python or in JSON, and so no part of a path.
_OLD_NAMES = re.compile(rf"""(?<=["']){_OLD_BACKEND}(?=(_async_export)?\\?["'])""")
_NOTE = "check the other code that reads this text"


def check(module: Module, context: Context) -> Iterator[Report]:
    given = (k.value for k in module.tree.all(ast.keyword) if k.arg == "custom_profiler_config")
    for node in dict.fromkeys(part for value in given for part in module.sources(value)):
        if not _OLD_NAMES.search(repr(string(node))) or depends_on_version(module, node):
            continue
        assert isinstance(node, ast.expr)
        code = module.code(node)
        fix: Fix | NoFix = Fix(
            [Replace(node, _OLD_NAMES.sub("cuspy", code))],
            safe=False,
            note=_NOTE,
            needs_torch="2.15",
        )
        if (
            isinstance(module.tree.parent(node), ast.JoinedStr)
            or "\n" in code
            or not _OLD_NAMES.search(code)
        ):
            fix = NoFix("write `cuspy` in its place")
        yield Report(node, f"PyTorch 2.15 ignores `{_OLD_BACKEND}`, which is now `cuspy`", fix)


rule = Rule(
    "TOR535",
    "ignored-profiler-key",
    __doc__,
    (_OLD_BACKEND,),
    check,
    since="2.15",
    severity="changes-results",
)
