"""A fallback that was written for old releases runs again, because a name it waits for has gone.

```python
try:
    from torch.testing import assert_close
    from torch.testing._core import _get_default_tolerance  # came in 1.9, and went again
except ImportError:
    from torch.testing import assert_allclose as assert_close  # for torch before 1.9
```

Nothing raises, but the program is back to its oldest way. It is reported if the `try` also imports
names that the target has, and the handler uses only what was there before the missing name came.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, executed
from torchfix_codemods.idioms.handlers import first_handler
from torchfix_codemods.releases import index

_ADVICE = NoFix("take this name from elsewhere, or give it a `try` of its own")


def check(module: Module, context: Context) -> Iterator[Report]:
    for attempt in module.tree.all(ast.Try):
        imports = (s for s in attempt.body if isinstance(s, ast.Import | ast.ImportFrom))
        if len(aliases := [alias for statement in imports for alias in statement.names]) < 2:
            continue
        imported = module.scopes.imported_by
        exists = {alias: index.exists(imported[alias], module.target) for alias in aliases}
        missing = next((alias for alias in aliases if exists[alias] is False), None)
        if not missing or not any(exists[a] and "." in imported[a] for a in aliases):
            continue
        handler = first_handler(module, missing, "ImportError")
        if handler in attempt.handlers and _is_older(module, handler, imported[missing]):
            message = (
                f"PyTorch {module.target} lacks `{imported[missing]}`, so the fallback for older "
                f"releases on line {handler.lineno} runs"
            )
            yield Report(missing, message, _ADVICE)


def _is_older(module: Module, handler: ast.ExceptHandler, name: str) -> bool:
    """Whether it serves the releases before `name`, and not those after."""
    known = index.releases()[: index.releases().index(module.target)]
    came = next((at for at, release in enumerate(known) if index.exists(name, release)), 0)
    aliases = (node for node in executed(handler) if isinstance(node, ast.alias))
    states = [index.exists(module.scopes.imported_by[a], known[came - 1]) for a in aliases if came]
    return True in states and False not in states


rule = Rule(
    code="TOR562",
    name="revived-fallback",
    doc=__doc__,
    triggers=("torch", Uses("try")),
    check=check,
    severity="changes-results",
)
