"""Functions of PyTorch in whose place the project puts a wrapper, a mock or an override.

A fix that calls another name goes around the replacement, and one that passes a new argument may
be refused by it.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    AddArgument,
    Context,
    Edit,
    Fix,
    Module,
    NoFix,
    PrependArgument,
    Project,
    RemoveItem,
    Replace,
    SetKeyword,
    dotted,
    string,
)
from torchfix_codemods.idioms.patches import ANY, UNKNOWN, patches, patching
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.idioms.torchscript import names_in, new_names
from torchfix_codemods.idioms.unseen_imports import faking_torch
from torchfix_codemods.idioms.version_guards import is_dead
from torchfix_codemods.releases import index
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.settings import is_setting
from torchfix_codemods.releases.table import PACKAGES


def minding_replacements(module: Module, context: Context, fix: Fix) -> Fix | NoFix:
    """Unsafe if another file replaces a name that it rests on, and no fix if this file does."""
    project, path = context.project, context.path
    holder = path.parent.name if path.stem == "__init__" else path.stem
    for name, local in dict.fromkeys(_names(module, fix)):
        # `patch("train.amp")` replaces this file's own name for it.
        own = [local, local.partition(".")[0]] if local else []
        owners = holder, UNKNOWN, "__main__"
        endings = [name, *(f"{owner}.{each}" for owner in owners for each in own)]
        if not name.startswith(ANY) and _has_one_of(module.fact(_replaced), endings):
            return NoFix(f"this file replaces `{last_part(name)}`; change the two together")
        # Where the source shows only the owner, or only the member.
        members = [last_part(each) for each in (name, local) if each]
        endings += (f"{owner}.{member}" for owner in (ANY, UNKNOWN) for member in members)
        endings += _holders(name)  # As in `patch("torch.cuda")`.
        sought = [*map(last_part, endings)]
        for owner in filter(None, (name.rpartition(".")[0], holder)):
            endings.append(f"{owner}.{ANY}")
            sought.append(f"{last_part(owner)}.{ANY}")
        for word in dict.fromkeys(sought) if fix.safe else ():
            found = project.fact(_replacing, directory_of_users(context), word)
            for other, replaced in [(path, module.fact(_replaced)), *found]:
                if _has_one_of(replaced, endings) or _has_namesake(replaced, name):
                    note = f"check that {project.label(other)} does not patch `{last_part(name)}`"
                    return fix._replace(safe=False, note=note)
        if fix.safe and local and not name.startswith(ANY):
            if user := project.fact(_overriding, directory_of_users(context), name):
                note = f"a `__torch_function__` may go by the old function in {project.label(user)}"
                return fix._replace(safe=False, note=note)
    if fix.safe and any(map(_imports_from_torch, fix.edits)) and (label := faking_torch(context)):
        return fix._replace(safe=False, note=f"check that the stand-in of {label} has this import")
    return fix


def _imports_from_torch(edit: Edit) -> bool:
    """From one of its submodules, which a stand-in for the package does not make importable."""
    is_moved = (getattr(edit, "target", None) or "").startswith("torch")
    return is_moved or bool(re.search(r"\b(from|import) torch\w*\.", getattr(edit, "code", "")))


def is_replaced(context: Context, name: str) -> bool:
    """Whether any file around, tests included, puts something else in its place."""
    project = context.project
    found = project.fact(_replacing, directory_of_users(context), last_part(name))
    return any(_has_one_of(replaced, [name]) for _, replaced in found)


def has_stand_in(context: Context, submodule: str) -> bool:
    """Whether something else may take the place of torch as a whole, or of this part of it."""
    names = ("torch", submodule)
    return bool(faking_torch(context)) or any(is_replaced(context, name) for name in names)


def _has_one_of(names: set[str], endings: list[str]) -> bool:
    return any(f".{name}".endswith(f".{ending}") for name in names for ending in endings)


def _holders(name: str) -> list[str]:
    """The submodules on the way to a name."""
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(2, len(parts))]


def _has_namesake(names: set[str], name: str) -> bool:
    """The old function may call the new one by another of its names."""
    package = f"{name.partition('.')[0]}."
    return any(each.startswith(package) and last_part(each) == last_part(name) for each in names)


def _names(module: Module, fix: Fix) -> Iterator[tuple[str, str]]:
    """Those that it takes away, writes or gives other arguments, each as the file spells it."""
    for edit in fix.edits:
        node = getattr(edit, "node", None)
        if isinstance(edit, AddArgument | PrependArgument | RemoveItem | SetKeyword):
            node = getattr(node, "func", None)
            if isinstance(node, ast.Attribute) and not module.resolve(node):
                yield f"{ANY}.{node.attr}", ""  # A method.
        elif isinstance(node, ast.ImportFrom) and hasattr(edit, "target"):
            node = node.names[getattr(edit, "position", 0)]
            yield module.scopes.imported_by[node], ""
        elif not isinstance(edit, Replace):
            continue
        else:
            yield from ((f"{ANY}.{name}", name) for name in _globals_dropped(module, edit))
        if node and (name := module.resolve(node)):
            if name.partition(".")[0] in PACKAGES:
                yield name, dotted(node) or ""
    for _, name in new_names(module, fix):
        yield name.removesuffix(".split"), ""  # Of `__version__`, which tests like to replace.


def _globals_dropped(module: Module, edit: Replace) -> Iterator[str]:
    """The file's own variables that the old code reads, and the new code goes around."""
    kept = {name.partition(".")[0] for name in names_in(edit.code)}
    for part in ast.walk(edit.node):
        if isinstance(part, ast.Name) and part.id not in kept:
            if any(b.value for b in module.scopes.bindings(module.tree.root, part.id)):
                yield part.id


def _replaced(module: Module) -> set[str]:
    """Stores on unknown objects are too many to ask of each whether it runs."""
    found = (each for each in module.fact(patches) if not is_setting(each.name))
    return {name for name, place, _ in found if name[0] == ANY or not is_dead(module, place)}


def _replaced_in(project: Project, path: Path) -> set[str]:
    module = project.module(path)
    return _replaced(module) if module else set()


def _replacing(project: Project, directory: Path, ending: str) -> list[tuple[Path, set[str]]]:
    paths = patching(project, directory, ending)
    return [(path, project.kept(_replaced_in, path)) for path in paths]


def _overriding(project: Project, directory: Path, name: str) -> Path | None:
    """A file that may pick the function out for a `__torch_function__`, as a value or by name."""
    if index.is_class(name) or not (classes := project.files_with(directory, "__torch_function__")):
        return None
    for path in project.files_with(directory, last_part(name)):
        if module := project.module(path):
            texts = map(string, module.tree.all(ast.Constant)) if path in classes else ()
            if path in classes and module.uses("__name__"):  # It may look a method up by that.
                return path
            if last_part(name) in texts or not all(map(module.call_of, module.references(name))):
                return path
    return None
