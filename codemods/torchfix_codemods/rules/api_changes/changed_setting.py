"""A key of one of PyTorch's `config` modules was renamed, removed or deprecated.

It is found as an attribute, such as `torch._dynamo.config.log_level`, and as a key given to
`config.patch` or to the `options` of `torch.compile`. A setting that was renamed within its module
is fixed, unsafely if other code sees the variable that holds its key. The others are reported.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    SetKeyword,
    bind,
    string,
)
from torchfix_codemods.idioms.sharing import is_shared
from torchfix_codemods.idioms.unpacking import written_entries
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases.changes import Change, change_of, first_release_with, on_target
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.settings import INDUCTOR, is_setting
from torchfix_codemods.rules.api_changes._mentions import mentions
from torchfix_codemods.rules.api_changes._uses import changes, is_removed


def check(module: Module, context: Context) -> Iterator[Report]:
    holders = _holders(module)
    for node, name in [*_attributes(module, context), *_keys(module, holders).items()]:
        row = change_of(name, context.target)
        if row and not is_guarded(module, node, row.last, last_part(row.new or "")):
            fix = _fix(module, context, node, row)
            is_key = not isinstance(node, ast.Attribute)
            if isinstance(fix, Fix) and is_key and is_shared(module, node, holders):
                fix = fix._replace(safe=False, note="check the other code that sees this key")
            yield row.report(node, fix)


def _attributes(module: Module, context: Context) -> Iterator[tuple[ast.AST, str]]:
    rows = {
        name: row for name, row in on_target(module, context, changes).items() if is_setting(name)
    }
    for node in module.tree.all(ast.Attribute) if rows else ():
        name = module.resolve(node) or ""
        if name in rows and not is_removed(module, name.rpartition(".")[0]):
            yield node, name


def _holders(module: Module) -> dict[ast.AST, str]:
    """The arguments that hold keys, or are named by one, each with its `config` module."""
    holders: dict[ast.AST, str] = {}
    mentioned = module.fact(mentions)
    if "torch.compile" in mentioned and "options" in module.text:
        given = (bind(call).get("options") for call in module.calls("torch.compile"))
        holders |= dict.fromkeys(filter(None, given), INDUCTOR)
    patched = (name for name in mentioned if name.endswith(".patch") and is_setting(name))
    for config in sorted(name.removesuffix(".patch") for name in patched):
        for call in module.calls(f"{config}.patch"):
            holders |= dict.fromkeys([*call.args[:1], *call.keywords], config)
    return holders


def _keys(module: Module, holders: dict[ast.AST, str]) -> dict[ast.AST, str]:
    """The full name of the setting at each place."""
    found: dict[ast.AST, str] = {}
    for holder, config in holders.items():
        keys: list[tuple[str | None, ast.AST]] = []
        if isinstance(holder, ast.expr):
            keys += [(key, place) for key, place, _ in written_entries(module, holder)]
            keys.append((string(module.value(holder)), module.value(holder)))
        elif isinstance(holder, ast.keyword):
            keys.append((holder.arg, holder))
        found |= {place: f"{config}.{key}".replace("-", "_") for key, place in keys if key}
    return found


def _fix(module: Module, context: Context, node: ast.AST, row: Change) -> Fix | NoFix:
    package, _, new = (row.new or "").rpartition(".")
    # A key that is held in a variable is not written at its place.
    if row.name != f"{package}.{row.last}" or isinstance(node, ast.Name):
        return NoFix(row.advice)
    edit: Edit
    if isinstance(node, ast.keyword):
        call = module.tree.parent(node)
        assert isinstance(call, ast.Call)
        if new in bind(call):
            return NoFix(f"delete it, since `{new}` is given too")
        edit = SetKeyword(call, node.value, new)
    elif (
        isinstance(node, ast.expr) and row.last in (code := module.code(node)) and "\n" not in code
    ):
        edit = Replace(node, code.replace(row.last, new))
    else:
        return NoFix(row.advice)
    return Fix([edit], needs_torch=first_release_with(f"{package}.{new}", context.target))


rule = Rule("TOR530", "changed-setting", __doc__, ("torch", ("config", "options")), check)
