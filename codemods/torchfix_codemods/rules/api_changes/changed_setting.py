"""A key of one of PyTorch's `config` modules was renamed, removed or deprecated.

It is found as an attribute, such as `torch._dynamo.config.log_level`, and as a key given to
`config.patch` or to the `options` of `torch.compile`. A setting that was renamed within its module
is fixed. The others are reported.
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
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases.changes import Change, change_of, first_release_with
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.settings import INDUCTOR, is_setting
from torchfix_codemods.rules.api_changes._mentions import mentions
from torchfix_codemods.rules.api_changes._uses import changes


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, name in [*_attributes(module, context), *_keys(module)]:
        row = change_of(name, context.target)
        if row and not is_guarded(module, node, row.last, last_part(row.new or "")):
            yield row.report(node, _fix(module, context, node, row))


def _attributes(module: Module, context: Context) -> Iterator[tuple[ast.AST, str]]:
    rows = {name: row for name, row in changes(module, context).items() if is_setting(name)}
    for node in module.tree.all(ast.Attribute) if rows else ():
        name = module.resolve(node) or ""
        owner = change_of(name.rpartition(".")[0], context.target) if name in rows else None
        if name in rows and not (owner and owner.status == "removed"):
            yield node, name


def _keys(module: Module) -> Iterator[tuple[ast.AST, str]]:
    holders: dict[ast.expr | None, str] = {}
    mentioned = module.fact(mentions)
    if "torch.compile" in mentioned and "options" in module.text:
        for call in module.calls("torch.compile"):
            holders[bind(call).get("options")] = INDUCTOR
    patched = (name for name in mentioned if name.endswith(".patch") and is_setting(name))
    for config in sorted(name.removesuffix(".patch") for name in patched):
        for call in module.calls(f"{config}.patch"):
            holders[call.args[0] if call.args else None] = config
            yield from ((keyword, f"{config}.{keyword.arg}") for keyword in call.keywords)
    for value, config in {module.value(h): config for h, config in holders.items() if h}.items():
        for key in value.keys if isinstance(value, ast.Dict) else [value]:
            if key:
                yield key, f"{config}.{string(key)}".replace("-", "_")


def _fix(module: Module, context: Context, node: ast.AST, row: Change) -> Fix | NoFix:
    package, _, new = (row.new or "").rpartition(".")
    if row.name != f"{package}.{row.last}":
        return NoFix(row.advice)
    edit: Edit
    if isinstance(node, ast.keyword):
        call = module.tree.parent(node)
        assert isinstance(call, ast.Call)
        edit = SetKeyword(call, node.value, new)
    elif (
        isinstance(node, ast.expr) and row.last in (code := module.code(node)) and "\n" not in code
    ):
        edit = Replace(node, code.replace(row.last, new))
    else:
        return NoFix(row.advice)
    return Fix([edit], needs_torch=first_release_with(f"{package}.{new}", context.target))


rule = Rule("TOR530", "changed-setting", __doc__, ("torch", ("config", "options")), check)
