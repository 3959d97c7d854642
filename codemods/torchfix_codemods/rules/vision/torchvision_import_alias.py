"""An alias that repeats the name of a torchvision package is a longer way to import it:

```python
import torchvision.models as models  # before
from torchvision import models       # after
```

The same goes for `datasets` and `transforms`. Both forms bind the same module. A comment beside
the import moves above it, so one with a directive such as `# type: ignore` is not fixed.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Fix,
    InsertAfter,
    Module,
    NoFix,
    RemoveStatement,
    Report,
    Rule,
    Uses,
    end,
)

_PACKAGES = ("datasets", "models", "transforms")
_DIRECTIVE = r"(?i)#\s*(noqa|nosec|[\w-]+:)"


def check(module: Module, context: Context) -> Iterator[Report]:
    for statement in module.tree.all(ast.Import):
        for alias in statement.names:
            if alias.asname in _PACKAGES and alias.name == f"torchvision.{alias.asname}":
                shorter = f"from torchvision import {alias.asname}"
                yield Report(statement, f"`{shorter}` is shorter", _fix(module, statement, shorter))


def _fix(module: Module, statement: ast.Import, shorter: str) -> Fix | NoFix:
    if len(statement.names) > 1:
        return NoFix("the statement imports other modules too; split it")
    if re.search(_DIRECTIVE, module.comments.get(end(statement)[0], "")):
        return NoFix("the comment works only on this line, which the fix replaces; edit it by hand")
    return Fix([RemoveStatement(statement), InsertAfter(statement, shorter)])


rule = Rule(
    code="TOR203",
    name="torchvision-import-alias",
    doc=__doc__,
    triggers=("torchvision", Uses("as")),
    check=check,
    advice=True,
)
