"""Importing one of the project's classes into a file that loads it."""

import ast
import re
import sys
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Code, Function, Project, Unprovable, ancestry, executed, last_name
from torchfix_codemods.checkpoints.source.classes import imported_as, is_script, module_names
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.rules.loading._additions import has_load, run_by

_NOT_EVERYWHERE = {"curses", "fcntl", "grp", "msvcrt", "pwd", "resource", "tkinter", "winreg"}
_MAX_REACHED = 20  # Files that are searched for a circle.
_INERT = re.compile(
    r"builtins\.(dict|float|frozenset|int|len|list|range|set|str|tuple)|collections\.\w+"
    r"|dataclasses\.\w+|enum\.\w+|logging\.getLogger|os\.path\.\w+|pathlib\.\w*Path|re\.compile"
    r"|typing\.\w+|attrs?\.\w+|torch\.(device|no_grad)"
)


class ClassImport(NamedTuple):
    source: str  # The module, as this file has to spell it.
    is_late: bool  # At the top it could close a circle, or change the order in which modules run.
    doubt: str = ""


def class_import(files: Files, load: Code, home: Path) -> ClassImport:
    project, tree = files.project, load.module.tree
    is_in_function = isinstance(tree.body_scope(load.node), Function)
    reached = project.program(home, as_script=True, limit=_MAX_REACHED)
    # Another load's fix may add the import that closes the circle.
    may_be_circular = str(load.path) in reached or any(
        project.fact(has_load, Path(each)) for each in reached
    )
    if known := _same_module(project, load, home):
        return ClassImport(known, is_late=may_be_circular or not _has_one_run_of_imports(load))
    source, is_sure = _spelled(files, load, home)
    packages = (each / "__init__.py" for each in home.parents if each.is_relative_to(project.root))
    wanted = {home, *(p for p in packages if project.paths.is_package(str(p.parent)))}
    new = wanted - run_by(files, load.at(tree.root), wanted, load.node)
    is_inert = home in new and all(_only_defines(files, load, each, wanted) for each in new)
    doubt = ""
    if not is_sure or (home in new and not _is_at_hand(project, load, source)):
        doubt = f"`{source}` may not be importable from here"
    elif home in new and (not is_inert or _hides_a_variable(files, home)):
        doubt = f"it imports {project.label(home)}, which does more than define things"
    elif home in new and _is_left_out_of_an_image(project, load.path, home):
        doubt = f"a Dockerfile copies this file by name, and not {project.label(home)}"
    elif may_be_circular and not is_in_function:
        doubt = f"its import of {project.label(home)} may close a circle"
    return ClassImport(source, True, doubt)  # At the load, just when unpickling would import it.


def _has_one_run_of_imports(file: Code) -> bool:
    """Or code between them, or code that sets `sys.path`, decides where another can stand."""
    body = file.module.tree.root.body
    places = [n for n, each in enumerate(body) if isinstance(each, ast.Import | ast.ImportFrom)]
    is_unbroken = bool(places) and places[-1] - places[0] == len(places) - 1
    return is_unbroken and not file.module.references("sys.path")


def _is_at_hand(project: Project, load: Code, source: str) -> bool:
    """In its own package or one that it imports, or beside it and with no namesake."""
    top = source.partition(".")[0]
    if not top or top in {name.partition(".")[0] for name in _imports(load)}:
        return True
    folder = load.path.parent
    if project.paths.is_package(str(folder)):  # Unless it does something, nobody runs it by path.
        body = load.module.tree.root.body
        acts = (s for s in body if not _is_definition(s) or _is_call(s))
        return module_names(project, load.path)[0].startswith(f"{top}.") and not any(acts)
    namesakes = [p for p in project.files_named(f"{top}.py") if p.parent != folder]
    found = project.imported_files(source, load.path)
    return bool(found) and found[0].is_relative_to(folder) and not namesakes


def _only_defines(files: Files, load: Code, path: Path, checked: set[Path]) -> bool:
    """Whether it runs nothing, and imports only `checked` and the packages of the load's file."""
    if not (file := files.open(path)):
        return False
    module, project = file.module, files.project
    known = {
        *sys.stdlib_module_names - _NOT_EVERYWHERE,
        "numpy",
        "torch",
        *(n.partition(".")[0] for n in _imports(load)),
    }
    body = [
        s
        for s in module.tree.root.body
        if "__main__" not in ast.dump(getattr(s, "test", ast.Pass()))
    ]
    for node in executed(*body):
        if isinstance(node, ast.alias):
            name = module.scopes.imported_by[node]
            if project.imported_files(name, path):
                found = files.lookup(name, path)
                if not found or not all(getattr(each, "path", None) in checked for each in found):
                    return False
            elif name.partition(".")[0] not in known:
                return False
        elif not _is_inert(files, file.at(node)):
            return False
        elif isinstance(node, ast.Attribute | ast.Subscript):
            is_read = isinstance(node.ctx, ast.Load)
            if not is_read or module.resolve(node) in ("os.environ", "sys.argv"):
                return False
        elif decorators := getattr(node, "decorator_list", None):
            names = (module.resolve(getattr(each, "func", each)) or "" for each in decorators)
            is_method = isinstance(module.tree.parent(node), ast.ClassDef)
            if not is_method and not all(map(_INERT.fullmatch, names)):
                return False
    return True


def _is_inert(files: Files, code: Code) -> bool:
    match node := code.node:
        case ast.Call():
            return _INERT.fullmatch(code.module.resolve(node.func) or "") is not None
        case ast.ClassDef():
            return not _may_register(code)
    return not isinstance(node, ast.stmt) or _is_definition(node)


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return last_name(statement.test) == "TYPE_CHECKING"
    imports, assignments = ast.Import | ast.ImportFrom, ast.Assign | ast.AnnAssign
    return isinstance(
        statement, imports | assignments | Function | ast.ClassDef | ast.Expr | ast.Pass
    )


def _is_call(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)


def _may_register(cls: Code) -> bool:
    """Whether defining it runs code of the project's."""
    has_metaclass = any(getattr(each.node, "keywords", None) for each in ancestry(cls).classes)
    return has_metaclass or ancestry(cls).method("__init_subclass__") is not None


def _is_left_out_of_an_image(project: Project, path: Path, home: Path) -> bool:
    copying = [rf"(?i)(?:copy|add) [^\n]*\b{re.escape(each.name)}" for each in (path, home)]
    return any(
        project.mentions(name, (copying[0],)) and not project.mentions(name, (copying[1],))
        for name in project.names()
        if "ockerfile" in name
    )


def _hides_a_variable(files: Files, home: Path) -> bool:
    """Importing a module sets the attribute of its name on its package."""
    package = files.open(home.with_name("__init__.py")) if home.stem != "__init__" else None
    if not package or not (neighbours := package.module.neighbours):
        return False
    own = package.module.scopes.bindings(package.node, home.stem)
    return bool(own or neighbours.starred(package.module, home.stem))


def _imports(file: Code) -> list[str]:
    """The modules that its top names."""
    tree = file.module.tree
    body = tree.root.body
    if tree.body_scope(file.node) is tree.root:  # What follows the load has not run.
        body = body[: tree.link(tree.top_statement(file.node)).position]
    plain = (alias.name for each in body if isinstance(each, ast.Import) for alias in each.names)
    taken = ("." * s.level + (s.module or "") for s in body if isinstance(s, ast.ImportFrom))
    return [*taken, *plain]


def _same_module(project: Project, load: Code, home: Path) -> str | None:
    for name in _imports(load):
        steps = project.paths.likeliest(name, str(load.path))
        if steps and steps[-1].file == str(home) and not steps[-1].rest:
            return name
    return None


def _spelled(files: Files, load: Code, home: Path) -> tuple[str, bool]:
    """It is sure if it starts where the file's own imports do, or the imports of the file."""
    project, path = files.project, load.path
    stem = home.parent if home.stem == "__init__" else home.with_suffix("")
    bases = []
    for name in _imports(load):
        level = len(name) - len(name.lstrip("."))
        if level and len(path.parents) >= level and stem.is_relative_to(path.parents[level - 1]):
            package = next(each for each in path.parents if stem.is_relative_to(each))
            dots = "." * (path.parents.index(package) + 1)
            return dots + ".".join(stem.relative_to(package).parts), True
        for step in project.paths.likeliest(name, str(path))[:1] if not level else ():
            used = len(name.split(".")) - len(step.rest) + (Path(step.file).stem == "__init__")
            bases.append(Path(step.file).parents[used - 1])
    own = path.parent if path.stem == "__init__" else path
    names = files.fact(imported_as, path)
    ways = {own.parents[name.count(".")] for name in names if name.count(".") < len(own.parents)}
    if is_script(load.module) or not project.paths.is_package(str(path.parent)):
        ways |= {path.parent} if is_script(load.module) or not ways else set()
    elif not ways:  # A package that only its users import.
        ways = {own.parents[module_names(project, path)[0].count(".")]}
    candidates = [*bases, *ways] if len(ways) == 1 else bases
    for base in (each for each in candidates if stem.is_relative_to(each)):
        # Under another name than its other users give it, the module would be imported twice.
        name = ".".join(stem.relative_to(base).parts)
        if _is_name(name) and name in (files.fact(imported_as, home) or [name]):
            return name, True
    if name := next(
        filter(_is_name, [*files.fact(imported_as, home), *module_names(project, home)]), ""
    ):
        return name, False
    raise Unprovable(f"{project.label(home)} cannot be imported; move its classes to a module")


def _is_name(dotted: str) -> bool:
    return all(map(str.isidentifier, dotted.split(".")))
