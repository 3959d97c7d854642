"""Whether the names in a fix's new code mean, where it will stand, what its rule takes them for."""

import ast
import builtins
import re
from collections.abc import Iterator

from torchfix.analysis.imports import is_imported_at
from torchfix.analysis.module import Module
from torchfix.model import edits
from torchfix.model.reports import Fix, NoFix, Report

_STRING_OR_COMMENT = r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*)"""
_NAME = re.compile(r"(?<![\w.])([^\W\d]\w*)(?=([.(]))")


def vetted(module: Module, report: Report) -> Report:
    """The last defence for a rule that writes a package's or a builtin's name without `spell`."""
    fix = report.fix
    if isinstance(fix, Fix):
        for place, name, is_called in _names(fix):
            if problem := _problem(module, fix, place, name, is_called):
                return report._replace(
                    fix=NoFix(f"the fix needs `{name}`, which {problem} here; make it by hand")
                )
    return report


def _names(fix: Fix) -> Iterator[tuple[ast.AST, str, bool]]:
    for edit in fix.edits:
        code = getattr(edit, "code", None) or getattr(edit, "template", "")
        if isinstance(edit, edits.WrapInCall):
            code = "".join(f"{function}(" for function in edit.functions)
        elif isinstance(edit, edits.ExtendList):
            code = ", ".join(edit.codes)
        # A definition or an import brings its own names.
        if isinstance(edit, edits.SourceEdit) and not re.search(r"\b(def|import) ", code):
            for name, after in _NAME.findall(re.sub(_STRING_OR_COMMENT, '""', code)):
                yield edit.node, name, after == "("


def _problem(module: Module, fix: Fix, place: ast.AST, name: str, is_called: bool) -> str | None:
    is_package = name in module.library.packages
    if not is_package and not (is_called and hasattr(builtins, name)):
        return None
    bindings = module.scopes.visible(name, place)
    if not is_package and not bindings:
        return None
    # Code that is copied from beside the place means what it meant there.
    if any(getattr(part, "id", None) == name for part in _beside(module, place)):
        return None
    if not is_package:
        return None if all(b.imported == f"builtins.{name}" for b in bindings) else "is redefined"
    if is_imported_at(module, name, place) or any(_imports(edit, name) for edit in fix.edits):
        return None
    return "may be unbound, or mean something else,"


def _beside(module: Module, place: ast.AST) -> Iterator[ast.AST]:
    """The statement of a place, without the blocks that it holds."""
    for child in ast.iter_child_nodes(module.tree.statement(place)):
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from ast.walk(child)


def _imports(edit: edits.Edit, name: str) -> bool:
    return re.search(rf"(?m)^import {name}\b", getattr(edit, "code", "")) is not None
