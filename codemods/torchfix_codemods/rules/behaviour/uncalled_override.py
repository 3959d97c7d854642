"""A class overrides a method that its base class in PyTorch no longer calls.

Where a new method took its place, as `transform` took that of `_transform` in torchvision's v2
transforms, the fix adds one that calls the old, so the class works on both releases. It is unsafe,
since it may hide an attribute of a subclass. A method that the project calls is left alone.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import (
    Ancestry,
    Code,
    Context,
    Fix,
    Function,
    InsertAfter,
    Module,
    NoFix,
    Report,
    Rule,
    Together,
    ancestry,
    dotted,
    last_name,
    positional_names,
)
from torchfix_codemods.idioms.instances import base_in_torch
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import lost_trait, release_name
from torchfix_codemods.releases.rows import last_part


def check(module: Module, context: Context) -> Iterator[Report]:
    names = index.uncalled_methods().intersection(re.findall(r"def[\s\\]+(\w+)", module.text))
    for function in module.tree.all(ast.FunctionDef) if names else ():
        cls = module.tree.parent(function)
        if function.name in names and isinstance(cls, ast.ClassDef) and cls.bases:
            if any(_holder(use) != "super" for use in module.uses(function.name, cls)):
                continue  # As `_is_called` would find, but only after reading its bases' files.
            family = ancestry(Code(module, cls))
            if base := base_in_torch(family):
                yield from _reports(module, context, family, f"{base}.{function.name}", function)


def _reports(
    module: Module, context: Context, family: Ancestry, name: str, function: Function
) -> Iterator[Report]:
    since = lost_trait(name, index.CALLED, context.target)
    history = index.history(name + index.CALLED)
    if not since or not history or is_guarded(module, function):
        return
    old, new = function.name, last_part(history.move)
    # Only the first class to override it is at fault, and none that has both.
    if family.method(old, skipped=1) or family.method(new) or _is_called(context, family, old):
        return
    base = last_part(name.rpartition(".")[0])
    message = f"since {release_name(name, since)} `{base}` does not call `{old}`"
    place = function.args.args[0] if function.args.args else function
    if not new or index.exists(history.move.lstrip("~"), context.target) is False:
        advice = NoFix("move its work to a method that is called, or delete it")
        yield Report(place, message, advice, "changes-results", since)
        return
    fix = _forwarding(module, family, function, new)
    if isinstance(fix, Fix) and history.move.startswith("~"):
        fix = fix._replace(note=f"check that `{new}` took its place")
    yield Report(place, f"{message}, but `{new}`", fix, since=since)


def _is_called(context: Context, family: Ancestry, method: str) -> bool:
    """By the class itself, or on any other object if the method is public."""
    uses = [(c.module, use) for c in family.classes for use in c.module.uses(method, c.node)]
    if not method.startswith("_"):
        paths = context.project.files_with(directory_of_users(context), method)
        others = filter(None, map(context.project.module, paths))
        uses += ((m, use) for m in others for use in m.uses(method) if _holder(use) != "self")
    return any(_holder(use) != "super" for _, use in uses)


def _holder(use: ast.expr) -> str | None:
    holder = getattr(use, "value", use)
    return last_name(holder.func) if isinstance(holder, ast.Call) else dotted(holder)


def _forwarding(module: Module, family: Ancestry, function: Function, new: str) -> Fix | NoFix:
    names, signature, cls = positional_names(function), function.args, family.classes[0]
    is_plain = not (function.decorator_list or signature.vararg or signature.kwonlyargs)
    is_plain = is_plain and not signature.defaults
    # A call through `super()` has to be renamed too, and then fails on the earlier release.
    if not names or not is_plain or module.uses(function.name, cls.node):
        return NoFix("rename it, and its calls")
    parts = (node for each in family.classes for node in ast.walk(each.node))
    if any(isinstance(node, ast.Attribute) and node.attr == new for node in parts):
        return NoFix(f"rename it, and the class's own `{new}`, which a method would hide")
    call = f"{names[0]}.{function.name}({', '.join(names[1:])})"
    code = f"\ndef {new}({', '.join(names)}):\n    return {call}\n"
    note, together = f"check that no subclass has its own `{new}`", f"the methods of `{cls.name}`"
    return Fix([InsertAfter(function, code)], safe=False, note=note, together=[Together(together)])


rule = Rule("TOR560", "uncalled-override", __doc__, ("class",), check)
