"""The backend name `"nccl-legacy"` selects the old NCCL backend in PyTorch 2.15, and raises
`AssertionError` in 2.16. It is reported under both targets, so that the rollback is not forgotten.

### Unsafe fixes

Under `--target 2.16` it becomes `"nccl"`, which switches the backend of a job that still runs on an
older release. See TOR502 and TOR511 to TOR517 for what the new backend does differently.

### Left alone

- The name in a comparison, as a key, or in a list of choices.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, Module, NoFix, Replace, Report, Rule, string
from torchfix_codemods.idioms.version_guards import depends_on_version

_LEGACY = "nccl-legacy"
_ONLY_NAME_IT = (ast.Compare, ast.Expr, ast.List, ast.MatchValue, ast.Set, ast.Tuple)
_NOTE = "until the job runs on 2.16, this switches its NCCL backend"


def check(module: Module, context: Context) -> Iterator[Report]:
    for node in module.tree.near("legacy", ast.Constant):
        if not re.fullmatch(rf"(\S+:)?{_LEGACY}(,\w+:\S+)?", string(node) or ""):
            continue
        _, parent, field, _ = module.tree.link(node)
        is_chosen = not isinstance(parent, _ONLY_NAME_IT) and field not in ("keys", "slice")
        if is_chosen and not depends_on_version(module, node):
            message = f'PyTorch 2.16 has no "{_LEGACY}" backend'
            fix = _fix(module, context, node)
            yield Report(node, message, fix, "breaks" if context.targets("2.16") else "warns")


def _fix(module: Module, context: Context, node: ast.Constant) -> Fix | NoFix:
    if not context.targets("2.16"):
        return NoFix('it works in 2.15; move to "nccl" before the next upgrade')
    code = module.code(node)
    if isinstance(module.tree.parent(node), ast.JoinedStr) or _LEGACY not in code:
        return NoFix('use "nccl"')
    return Fix([Replace(node, code.replace(_LEGACY, "nccl"))], safe=False, note=_NOTE)


rule = Rule("TOR518", "nccl-legacy-backend", __doc__, ("nccl", "legacy"), check, since="2.15")
