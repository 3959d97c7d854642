"""Whether other files of the project take a name from a module."""

import ast
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.analysis.tree import dotted, string
from torchfix.analysis.unseen_reads import is_quoted, looks_up_by_text
from torchfix.formats.notebooks import CodeCells, Notebook
from torchfix.model.errors import SourceError
from torchfix.project.project import Project

# Each runs a file that no import statement names.
_LOADERS = r"import_module|__import__|exec\b|run_path|run_module|spec_from_file|SourceFileLoader"
_SETTINGS = (".cfg", ".gin", ".ini", ".json", ".jsonnet", ".toml", ".yaml", ".yml")
_WITH_SNIPPETS = (".bash", ".md", ".rst", ".sh", ".txt", "Dockerfile", "Makefile")
_LOOK_UPS = ("getattr", "hasattr", "vars", "__dict__")


def is_used_by_importers(project: Project, path: Path, name: str) -> bool:
    """It reads the whole project, and errs towards yes."""
    holders = [path]
    for holder in holders:
        stem = holder.parent.name if holder.stem == "__init__" else holder.stem
        for importer in project.importers(holder):
            imported = project.names_in_imports(importer)
            is_starred = any(each[-1] == "*" for each in imported)
            takes_module = any(each.endswith(stem) for each in imported)
            may_take = is_starred or takes_module or project.has_words(importer, (name, *_LOOK_UPS))
            if not may_take or not (module := project.module(importer)):
                continue
            if _takes(project, module, name, is_starred, stem if holder is path else None):
                return True
            if is_starred and importer not in holders:
                holders.append(importer)  # It passes the name on.
        if _is_named_in_text(project, stem, name):
            return True
        for module in _running(project, holder, stem, name):
            if _takes(project, module, name, True, None) or _takes_from_value(module, name):
                return True
    return False


def _is_named_in_text(project: Project, stem: str, name: str) -> bool:
    """As by Hydra's `_target_`, an entry point, `python -c` or a doctest."""
    spelled = rf"{re.escape(stem)}(?:[.:]| import [\w, (]*\b){name}\b"
    return any(project.mentions(file, (spelled,)) for file in project.fact(_texts_with, name))


def _texts_with(project: Project, word: str) -> list[str]:
    files = (each for each in project.names() if each.endswith((*_SETTINGS, *_WITH_SNIPPETS)))
    return [file for file in files if project.has_words(file, word)]


def _takes(
    project: Project, module: Module, name: str, shares_globals: bool, stem: str | None
) -> bool:
    """With `stem`, a look-up by text in the module of that name counts too."""
    meanings = [*module.scopes.imported_names, *map(module.resolve, module.uses(name))]
    if any(m and m.endswith(f".{name}") and not project.paths.is_external(m) for m in meanings):
        return True
    for owner, key in _look_ups(module):
        meaning = module.resolve(owner) or ""
        if key == name and not project.paths.is_external(meaning):
            return True
        if key is None and meaning.rpartition(".")[2] == stem:
            return True
    if stem and _is_handed_on(module, stem):
        return True  # Whatever gets the module may look up any name in it.
    if not shares_globals:
        return False
    tree, own = module.tree, module.scopes.bindings(module.tree.root, name)
    for use in (use for use in module.uses(name) if isinstance(use, ast.Name)):
        if module.scopes.owner(name, use) in (None, tree.root):
            if not module.reaching_name(name, tree.top_statement(use)).certain:
                return True
    return not own and (is_quoted(module, name) or (bool(stem) and looks_up_by_text(module)))


def _is_handed_on(module: Module, stem: str) -> bool:
    uses = (u for u in module.uses_or_aliases(stem) if f".{module.resolve(u)}".endswith(f".{stem}"))
    return any(not isinstance(module.tree.parent(use), ast.Attribute) for use in uses)


def _look_ups(module: Module) -> Iterator[tuple[ast.expr, str | None]]:
    """Each object in which a name is looked up by text, and the name if it is a literal."""
    for call in module.calls("builtins.getattr", "builtins.hasattr", "builtins.vars"):
        if call.args:
            yield call.args[0], string(call.args[1]) if call.args[1:] else None
    yield from ((u.value, None) for u in module.uses("__dict__") if isinstance(u, ast.Attribute))


def _takes_from_value(module: Module, name: str) -> bool:
    """As in `import_module(backend).name`."""
    uses = (use for use in module.uses(name) if isinstance(use, ast.Attribute))
    return any(not module.resolve(use) and dotted(use.value) != "self" for use in uses)


def _running(project: Project, path: Path, stem: str, name: str) -> Iterator[Module]:
    """The notebooks and the files with a loader that mention the name, and may mean this file."""
    names_file, has_name = rf"\b{re.escape(stem)}\b", rf"\b{name}\b"
    # The last part of a module's name is often computed.
    names_either = rf"""{names_file}|["'/.]{re.escape(path.parent.name)}[./"']"""
    for other in project.search(project.root, _LOADERS):
        is_beside = path.is_relative_to(other.parent) and other.stem == "__init__"
        if other != path and project.mentions(other, (has_name, "" if is_beside else names_either)):
            yield from filter(None, [project.module(other)])
    for other, code in project.fact(_notebooks).items():
        if other != path and re.search(names_file, code) and re.search(has_name, code):
            with contextlib.suppress(SourceError):
                yield Module(parse(Notebook(project.read(other, None)).program))


def _notebooks(project: Project) -> dict[Path, str]:
    found = {}
    for name in project.names():
        if name[-6:].lower() == ".ipynb":
            with contextlib.suppress(SourceError):
                found[Path(name)] = CodeCells(project.read(name, None)).joined.decode()
    return found
