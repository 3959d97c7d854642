"""torch can be initialised only once in a process. In PyTorch 2.15, `importlib.reload(torch)`
raises `ImportError`, and so does importing torch after deleting it from `sys.modules`. On 2.14 both
raised `RuntimeError`, so a handler for that no longer helps.

There is no fix: restart the process or the notebook's kernel, or run the code in a subprocess.

### Left alone

- Reloading a submodule or another package.
- Files that also put entries into `sys.modules`, as tests do to hide or fake torch for a while.
- Code whose handler catches the `ImportError`.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses, bind, last_name, string
from torchfix_codemods.idioms.handlers import first_handler
from torchfix_codemods.idioms.version_guards import is_guarded

_RELOAD = ("importlib.reload", "imp.reload")
_ADVICE = NoFix("restart the process, or run this in a subprocess")


def check(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls(*_RELOAD):
        target = bind(call, ["module"]).get("module")
        if target and _is_torch(module, target) and not first_handler(module, call, "ImportError"):
            if not is_guarded(module, call):
                yield Report(call, "reloading torch raises ImportError in PyTorch 2.15", _ADVICE)
    uses = [module.tree.parent(table) for table in module.references("sys.modules")]
    if not any(_adds_entries(module, use) for use in uses):
        for use in uses:
            key = _deleted_key(module, use)
            if key and _may_be_torch(module, key) and not is_guarded(module, use):
                message = "after this, importing torch again raises ImportError in PyTorch 2.15"
                yield Report(use, message, _ADVICE)


def _is_torch(module: Module, node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        return module.resolve(node.value) == "sys.modules" and string(node.slice) == "torch"
    return module.resolve(node) == "torch"


def _adds_entries(module: Module, use: ast.AST) -> bool:
    if isinstance(use, ast.Subscript):
        return isinstance(use.ctx, ast.Store)
    name = last_name(use.func if isinstance(use, ast.Call) else use)
    return name in ("dict", "setdefault", "setitem", "update")  # `dict` is `mock.patch.dict`.


def _deleted_key(module: Module, use: ast.AST) -> ast.expr | None:
    if isinstance(use, ast.Subscript) and isinstance(use.ctx, ast.Del):
        return use.slice
    call = module.call_of(use) if isinstance(use, ast.Attribute) and use.attr == "pop" else None
    return call.args[0] if call and call.args else None


def _may_be_torch(module: Module, key: ast.expr) -> bool:
    """The name itself, or a loop variable that is picked by that name."""
    if not isinstance(module.value(key), ast.Name):
        return string(module.value(key)) == "torch"
    loops = (link.parent for link in module.tree.links_in_function(key))
    filters = [loop.iter for loop in loops if isinstance(loop, ast.For)]
    filters += [test for test, holds in module.control.conditions(key) if holds]
    parts = [part for test in filters for part in module.sources(test)]
    excludes = any(isinstance(part, ast.Not | ast.NotIn | ast.NotEq) for part in parts)
    return "torch" in map(string, parts) and not excludes


rule = Rule(
    code="TOR520",
    name="torch-reimport",
    doc=__doc__,
    triggers=("torch", Uses(*_RELOAD, "sys.modules"), Uses("reload", "del", "pop")),
    check=check,
    since="2.15",
)
