"""Hosts a LibCST codemod or transformer class."""

import argparse
import inspect
from pathlib import Path
from typing import Any

import libcst as cst
from libcst import codemod
from libcst.helpers import calculate_module_and_package
from libcst.metadata import FullRepoManager, FullyQualifiedNameProvider

from torchfix.analysis.concrete import parse_concrete, without_reprinting
from torchfix.api.rules import Codemod, Context
from torchfix.formats.source_files import source_suffix
from torchfix.hosts.script import MODULE_NAME, Script
from torchfix.model.errors import SourceError

_GENERATED = "@generated"  # LibCST's own runner skips a file that says so.


def libcst_codemods(script: Script, namespace: dict[str, Any]) -> list[Codemod]:
    """The script's one class, or none."""
    classes = _candidates(script, namespace)
    if len(classes) > 1:
        names = ", ".join(cls.__name__ for cls in classes)
        raise SourceError(f"it defines {names}; choose one, as in FILE:{classes[0].__name__}")
    return [_hosted(script, cls) for cls in classes]


def _candidates(script: Script, namespace: dict[str, Any]) -> list[type]:
    values = [namespace[script.member]] if script.member else namespace.values()
    classes = [
        value
        for value in values
        if isinstance(value, type) and issubclass(value, codemod.Codemod | cst.CSTTransformer)
        if (script.member or value.__module__ == MODULE_NAME) and not inspect.isabstract(value)
    ]
    # Beside a command, other classes are its steps; and a base class is only that.
    classes = [cls for cls in classes if issubclass(cls, codemod.CodemodCommand)] or classes
    return [c for c in dict.fromkeys(classes) if not any(c in o.__mro__[1:] for o in classes)]


def _hosted(script: Script, cls: type) -> Codemod:
    options = _options(script, cls)
    is_codemod = issubclass(cls, codemod.Codemod)
    try:
        inspect.signature(cls).bind(*([None] if is_codemod else []), **options)
    except TypeError as error:
        raise SourceError(f"cannot make a {cls.__name__}: {error}") from error

    def transform(text: str, context: Context) -> tuple[str, str | None]:
        if is_codemod and _GENERATED in text:
            return text, None
        tree = parse_concrete(text)
        own = _context_for(cls, context)
        with script.running():
            try:
                if is_codemod:
                    new = cls(own, **options).transform_module(tree)
                else:
                    cache = (
                        own.metadata_manager.get_cache_for_path(str(context.path))
                        if own.metadata_manager
                        else {}
                    )
                    new = cst.MetadataWrapper(tree, cache=cache).visit(cls())
            except codemod.SkipFile:
                new = tree
            kept = without_reprinting(text.encode(), tree.code.encode(), new.code.encode())
        return kept.decode(), "; ".join(own.warnings) or None

    def reads(path: Path) -> bool:
        return path != script.path and source_suffix(path) == ".py"

    doc = vars(cls).get("DESCRIPTION") or vars(cls).get("__doc__") or "A LibCST codemod."
    return Codemod(script.name, inspect.cleandoc(doc), reads, transform)


def _options(script: Script, cls: type) -> dict[str, Any]:
    """As `python -m libcst.tool codemod` reads them."""

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            raise SourceError(f'{message}; give its arguments as --codemod "FILE ARGUMENTS"')

    parser = Parser(add_help=False)
    if issubclass(cls, codemod.CodemodCommand):
        cls.add_args(parser)
    return vars(parser.parse_args(script.arguments))


def _context_for(cls: Any, context: Context) -> codemod.CodemodContext:
    root, path = context.project.root, str(context.path)
    names = calculate_module_and_package(root, path)
    providers = cls.get_inherited_dependencies() & {FullyQualifiedNameProvider}
    return codemod.CodemodContext(
        filename=path,
        full_module_name=names.name,
        full_package_name=names.package,
        metadata_manager=FullRepoManager(root, [path], providers) if providers else None,
    )
