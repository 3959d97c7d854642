"""Code that TorchScript compiles, and the fixes that it would refuse there."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
    dotted,
    last_name,
)
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.releases.rows import last_part

# From 2.16 on, the `torchscript` topic reports these in place of the rules on removed names.
REWRITTEN = tuple(
    f"torch.jit.{name}"
    for name in ("script", "script_method", "interface", "trace", "trace_module", "save", "load")
)
_COMPILES = tuple(f"torch.jit.{name}" for name in ("script", "script_if_tracing", "script_method"))
SKIPS = ("torch.jit.ignore", "torch.jit.unused")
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
        if is_scripted(module, place):
            reason = f"TorchScript refuses `{name}`; change it once this is not scripted"
            return report._replace(fix=NoFix(reason))
        if name in _REFUSED and fix.safe and _may_be_compiled(module, place):
            project = context.project
            for file in map(project.label, files_that_script(context)):
                note = f"check that {file} does not script this, since TorchScript refuses it"
                return report._replace(fix=fix._replace(safe=False, note=note))
    return report


def new_names(module: Module, fix: Fix) -> Iterator[tuple[ast.AST, str]]:
    """The names in torch that the new code spells, each with its place."""
    for edit in fix.edits:
        if place := getattr(edit, "node", None):
            code = getattr(edit, "code", "") or getattr(edit, "template", "")
            for written in (*names_in(code), *getattr(edit, "functions", ())):
                root, dot, rest = written.partition(".")
                imports = (b.imported for b in module.scopes.visible(root, place))
                if (name := f"{next(imports, root)}{dot}{rest}").startswith("torch."):
                    yield place, name


def names_in(code: str) -> list[str]:
    """The dotted names in a piece of new code, each in full."""
    for text in (code, f"_({code})"):  # Some expressions parse only in brackets.
        with suppress(SyntaxError):
            nodes = list(ast.walk(ast.parse(text)))
            owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
            return [name for node in nodes if node not in owners and (name := dotted(node))]
    return []


def is_scripted(module: Module, place: ast.AST) -> bool:
    """Whether the file itself has this code compiled."""
    functions = module.fact(_scripted) if "jit" in module.words else ()
    return module.tree.body_scope(place) in functions and _may_be_compiled(module, place)


def _may_be_compiled(module: Module, place: ast.AST) -> bool:
    """The compiler passes over a branch that asks whether it is scripting."""
    function = module.tree.body_scope(place)
    if not isinstance(function, Function) or is_marked(module, function, SKIPS):
        return False
    branches = module.control.branches(place) if module.uses("is_scripting") else []
    facts = (fact for branch in branches for fact in branch.facts())
    return not any(
        not holds and last_name(getattr(test, "func", test)) == "is_scripting"
        for test, holds in facts
    )


def is_marked(module: Module, node: Function | ast.ClassDef, names: tuple[str, ...]) -> bool:
    return any(module.resolve(getattr(d, "func", d)) in names for d in node.decorator_list)


def _scripted(module: Module) -> set[ast.AST]:
    """What the file itself hands to the compiler, and all that this calls."""
    pending: list[ast.AST | None] = []
    for node in module.tree.all(ast.FunctionDef, ast.ClassDef):
        assert isinstance(node, ast.FunctionDef | ast.ClassDef)
        if is_marked(module, node, (*_COMPILES, "torch.jit.export")):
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
            if not is_marked(module, current, SKIPS):
                found.add(current)
                calls = (node for node in ast.walk(current) if isinstance(node, ast.Call))
                pending += [definition(module, call.func) for call in calls]
    return found


def files_that_script(context: Context) -> list[Path]:
    """Those of the sub-project that may hand something to the compiler."""
    return context.project.fact(_files_that_script, directory_of_users(context))


def _files_that_script(project: Project, directory: Path) -> list[Path]:
    scripting = project.files_with(directory, "jit", (*map(last_part, _COMPILES), "ScriptModule"))
    return sorted({*scripting, *project.files_with(directory, "to_torchscript")})
