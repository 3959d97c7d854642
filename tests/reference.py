"""The pages that are generated from the source: the rules, the API, releases and changes."""

import ast
import importlib
import inspect
import re
import textwrap

from changes_page import changes_page
from torchfix.cli.explain import describe
from torchfix_codemods.releases.table import RELEASES, TARGETS, TORCH
from torchfix_codemods.rules import all_rules

PUBLIC = ("torchfix", "torchfix.api", "torchfix.api.project_files", "torchfix.api.plans")
GENERATED = "<!-- Generated from the source by tests/regenerate.py. -->"


def rules_page():
    rows = [
        f"| {rule.code} | [{rule.name}](#{rule.code.lower()}-{rule.name}) | "
        f"{'When selected' if rule.advice else 'By default'} | {targets_of(rule)} |\n"
        for rule in all_rules()
    ]
    index = "".join(["| Code | Name | Runs | Targets |\n|---|---|---|---|\n", *rows])
    return "\n".join([f"# Rules\n\n{GENERATED}\n", index, describe(all_rules())])


def targets_of(rule):
    bounds = [f"from {rule.since}"] * bool(rule.since) + [f"below {rule.until}"] * bool(rule.until)
    return ", ".join(bounds).capitalize() or "All"


def releases_page():
    rows = [
        f"| {row.latest} | {row.python} | {row.torchvision} | {row.torchaudio} | {row.macos} | "
        f"{row.gpu} | {row.driver} | {row.glibc} | "
        f"{row.builds.replace(' ', ', ')} |\n"
        for row in RELEASES.values()
    ]
    return (
        f"# PyTorch releases\n\n{GENERATED}\n\n"
        f"`--target` takes {TARGETS[0]} to {TARGETS[-1]}, and the default is "
        f"{TORCH.default_target}. The first wheel index is the build that PyPI has,\n"
        "and the compute capability, driver and glibc are the lowest that it runs on.\n\n"
        "| torch | Python | torchvision | torchaudio | Oldest macOS | Compute capability | "
        "Driver | glibc | Wheel indexes |\n"
        f"|---|---|---|---|---|---|---|---|---|\n{''.join(rows)}"
    )


def api_page():
    parts = [
        f"# API reference\n\n{GENERATED}\n",
        "These modules are public, and others may change. "
        "[Codemods, rules and the Python API](extending.md) shows them in use.\n",
    ]
    for module in PUBLIC:
        parts.append(f"## `{module}`\n")
        parts += (entry(module, name) for name in public_names(module))
    return "\n".join(parts)


def public_names(module):
    listed = getattr(importlib.import_module(module), "__all__", None)
    names = listed or [name for name in map(name_of, parsed(module)[0]) if name]
    return [name for name in names if not name.startswith("_")]


def parsed(module):
    text = inspect.getsource(importlib.import_module(module))
    parts = (node.body if isinstance(node, ast.If) else [node] for node in ast.parse(text).body)
    return [node for part in parts for node in part], text.split("\n")


def name_of(node):
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return getattr(node, "name", None)


def entry(module, name):
    """The definition without its bodies, and its docstring."""
    body, lines = parsed(module)
    for position, node in enumerate(body):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return entry(node.module, name)
        if name_of(node) == name:
            if isinstance(node, ast.Assign):
                code, doc = ast.unparse(node), body[position + 1].value.value
            else:
                code, doc = outline(node, lines), ast.get_docstring(node)
            assert doc, f"{module}.{name} needs a docstring"
            return f"### `{name}`\n\n{doc}\n\n```python\n{code}\n```\n"
    raise LookupError(name)


def outline(node, lines):
    if isinstance(node, ast.FunctionDef):
        returns = ast.unparse(node.returns)
        return f"def {node.name}({ast.unparse(node.args)}) -> {returns}"
    members = []
    for member in node.body:
        if isinstance(member, ast.AnnAssign):
            first = member.lineno - 1 - lines[member.lineno - 2].lstrip().startswith("#")
            members += lines[first : member.end_lineno]
        elif isinstance(member, ast.FunctionDef) and (doc := ast.get_docstring(member)):
            if not re.match("_(?!_)", member.name):
                members += [f"    @{ast.unparse(each)}" for each in member.decorator_list]
                members.append(f"    {outline(member, lines)}:")
                members.append(textwrap.indent(f'"""{doc}"""', " " * 8))
    bases = ", ".join(map(ast.unparse, node.bases))
    return "\n".join(
        [f"class {node.name}{f'({bases})' * bool(bases)}{':' * bool(members)}", *members]
    )


PAGES = {
    "rules.md": rules_page,
    "api.md": api_page,
    "releases.md": releases_page,
    "pytorch-changes.md": changes_page,
}
