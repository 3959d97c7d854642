"""Code that TorchScript compiles, and the fixes that it would refuse there."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchfix.api import (
    Context,
    Fix,
    Function,
    Module,
    NoFix,
    Project,
    Report,
    definition,
    last_name,
)

# From 2.16 on, the `torchscript` topic reports these in place of the rules on removed names.
REWRITTEN = tuple(
    f"torch.jit.{name}"
    for name in ("script", "script_method", "interface", "trace", "trace_module", "save", "load")
)
_COMPILES = tuple(f"torch.jit.{name}" for name in ("script", "script_if_tracing", "script_method"))
_SKIPS = ("torch.jit.ignore", "torch.jit.unused")
_SCRIPTS = r"jit\.(script\b|ScriptModule)|from torch\.jit import|\bto_torchscript\b"
_ACCEPTED = re.compile(
    r"torch(\.(linalg|special|fft|nn\.functional))?\.\w+"
    r"|torch\.(amp\.autocast|compiler\.is_compiling)"
)
# Each takes the place of something that compiles.
_REFUSED = ("torch.is_autocast_enabled", "torch.get_default_dtype")


def vetted(module: Module, context: Context, report: Report) -> Report:
    """Without its fix if that is refused in scripted code, and unsafe where code may be."""
    fix = report.fix
    for place, name in new_names(module, fix) if isinstance(fix, Fix) else ():
        assert isinstance(fix, Fix)
        if _ACCEPTED.fullmatch(name) and name not in _REFUSED:
            continue
        function = module.tree.body_scope(place)
        if not isinstance(function, Function) or _is_skipped(module, function, place):
            continue
        if "jit" in module.text and function in module.fact(_scripted):
            reason = f"TorchScript refuses `{name}`; change it once this is not scripted"
            return report._replace(fix=NoFix(reason))
        if name in _REFUSED and fix.safe:
            project = context.project
            if file := project.fact(_file_that_scripts, project.sub_project(context.path)):
                note = f"check that {file} does not script this, since TorchScript refuses it"
                return report._replace(fix=fix._replace(safe=False, note=note))
    return report


def new_names(module: Module, fix: Fix) -> Iterator[tuple[ast.AST, str]]:
    """The names in torch that the new code spells, each with its place."""
    for edit in fix.edits:
        texts = [getattr(edit, "code", ""), getattr(edit, "template", "")]
        code = " ".join([*texts, *getattr(edit, "functions", ())])
        if (place := getattr(edit, "node", None)) and not code.startswith(("from ", "import ")):
            for root, rest in re.findall(r"(?<![\w.])([^\W\d]\w*)((?:\.\w+)*)", code):
                imports = (b.imported for b in module.scopes.visible(root, place))
                if (name := (next(imports, root) or "") + rest).startswith("torch."):
                    yield place, name


def _is_skipped(module: Module, function: Function, place: ast.AST) -> bool:
    """The compiler passes over a branch that asks whether it is scripting."""
    branches = module.control.branches(place) if module.uses("is_scripting") else []
    facts = (fact for branch in branches for fact in branch.facts())
    return _is_marked(module, function, _SKIPS) or any(
        not holds and last_name(getattr(test, "func", test)) == "is_scripting"
        for test, holds in facts
    )


def _is_marked(module: Module, node: Function | ast.ClassDef, names: tuple[str, ...]) -> bool:
    return any(module.resolve(getattr(d, "func", d)) in names for d in node.decorator_list)


def _scripted(module: Module) -> set[ast.AST]:
    """What the file itself hands to the compiler, and all that this calls."""
    pending: list[ast.AST | None] = []
    for node in module.tree.all(ast.FunctionDef, ast.ClassDef):
        assert isinstance(node, ast.FunctionDef | ast.ClassDef)
        if _is_marked(module, node, (*_COMPILES, "torch.jit.export")):
            pending += node.body if isinstance(node, ast.ClassDef) else [node]
    for call in module.calls(*_COMPILES):
        for given in map(module.value, call.args[:1]):
            pending.append(definition(module, given.func if isinstance(given, ast.Call) else given))
    return compiled_with(module, pending)


def compiled_with(module: Module, roots: Iterable[ast.AST | None]) -> set[ast.AST]:
    """These functions and modules, and all in the file that TorchScript compiles for them."""
    pending = list(roots)
    found: set[ast.AST] = set()
    for current in pending:
        if isinstance(current, ast.ClassDef) and current not in found:
            found.add(current)
            # A module's `forward` is compiled, with that of each module that it holds.
            pending += [part for part in current.body if getattr(part, "name", "") == "forward"]
            named = (definition(module, n) for n in ast.walk(current) if isinstance(n, ast.Name))
            pending += [other for other in named if isinstance(other, ast.ClassDef)]
        elif isinstance(current, Function) and current not in found:
            if not _is_marked(module, current, _SKIPS):
                found.add(current)
                calls = (node for node in ast.walk(current) if isinstance(node, ast.Call))
                pending += [definition(module, call.func) for call in calls]
    return found


def _file_that_scripts(project: Project, directory: Path) -> str | None:
    return next(map(project.label, project.search(directory, _SCRIPTS)), None)
