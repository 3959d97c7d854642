"""The project's own classes: what a file can do with one, and the names it is pickled under."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Code,
    Function,
    Module,
    Project,
    ancestry,
    definitions,
    executed,
    last_name,
    string,
)
from torchfix_codemods.checkpoints.contents import Needed
from torchfix_codemods.checkpoints.safe_names import calling
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.releases import index

_DATA_DECORATORS = re.compile(r"dataclasses\.dataclass|attrs?\.(attrs|dataclass|define|frozen|s)")
_INERT_DECORATORS = re.compile(
    r"builtins\.(classmethod|property|staticmethod)|enum\.unique|typing\.final"
    r"|functools\.cached_property|abc\.abstractmethod"
)
_DATA_BASES = re.compile(
    r"enum\.\w+|typing\.NamedTuple|collections\.namedtuple|argparse\.Namespace"
    r"|types\.SimpleNamespace"
)
_INERT_BASES = re.compile(r"builtins\.(int|float|object|str)|typing\.Generic|abc\.ABC")
_INERT_CALLS = re.compile(
    r"builtins\.(dict|float|frozenset|int|list|set|tuple)|enum\.auto|pathlib\.Path"
    r"|collections\.OrderedDict|dataclasses\.field|attrs?\.(Factory|field|ib)"
)
_CALLED_KEYWORDS = ("converter", "default_factory", "factory", "on_setattr", "validator")
# With a tensor's methods, what the callables that PyTorch allows look up on their arguments.
_LOOKED_UP = {"_untyped_storage", "device", "dtype", "items", "keys"}
_MAX_NESTING = 4
_WORK = {"backward", "load", "main", "parse_args", "parse_known_args", "save"}


def is_data_class(cls: Code) -> bool:
    family = ancestry(cls)
    classes, foreign = family.classes, family.outside
    decorators = (name for each in classes for name in _decorators(each))
    is_marked = any(map(_DATA_DECORATORS.fullmatch, decorators))
    return (
        family.is_complete
        and (is_marked or any(map(_DATA_BASES.fullmatch, foreign)))
        and all(_DATA_BASES.fullmatch(base) or _INERT_BASES.fullmatch(base) for base in foreign)
    )


def hazard_of(definition: Code, depth: int = 0) -> str:
    """Empty for a data class in which a file can set no code of the project's going."""
    name = getattr(definition.node, "name", "")
    if not isinstance(definition.node, ast.ClassDef) or not is_data_class(definition):
        return calling(name)
    for cls in ancestry(definition).classes:
        assert isinstance(cls.node, ast.ClassDef)
        others = (each for each in _decorators(cls) if not _DATA_DECORATORS.fullmatch(each))
        if cls.node.keywords or not all(map(_INERT_DECORATORS.fullmatch, others)):
            return calling(name)
        if re.search(rf"\b{cls.node.name}\.\w+ *=[^=]|setattr\({cls.node.name}\b", cls.module.text):
            return calling(name)
        for member in map(cls.at, cls.node.body):
            if isinstance(member.node, Function):
                if _can_be_set_off(member, cls):
                    return f"run `{name}.{member.node.name}`"
            elif not _is_plain_field(member, depth):
                return calling(name)
    return ""


def _is_plain_field(member: Code, depth: int) -> bool:
    """Or a docstring. What is worked out for each object may read nothing but its own text."""
    node = member.node
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return isinstance(node, ast.Pass) or string(getattr(node, "value", None)) is not None
    names = map(last_name, getattr(node, "targets", None) or [getattr(node, "target", node)])
    if any(_is_special(name) and name != "__slots__" for name in names):
        return False
    called = list(_called(node))
    spelled = {part for callee in called for part in ast.walk(callee)}
    lambdas = (each for each in ast.walk(node) if isinstance(each, ast.Lambda))
    reads = {part for each in lambdas for part in ast.walk(each.body) if isinstance(part, ast.Name)}
    if node.value and re.search("environ|getenv", member.module.text):
        reads |= {part for part in ast.walk(node.value) if isinstance(part, ast.Name)}
    return reads <= spelled and all(_is_inert(member.at(each), depth) for each in called)


def _is_special(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def _decorators(definition: Code) -> list[str]:
    decorators = getattr(definition.node, "decorator_list", ())
    return [definition.module.resolve(getattr(d, "func", d)) or "" for d in decorators]


def _can_be_set_off(method: Code, cls: Code) -> bool:
    """By making the object, setting its state, or giving it to something else that is allowed."""
    name = getattr(method.node, "name", "")
    if name in ("__repr__", "__str__"):
        has_getters = "property" in cls.module.code(cls.node)
        return has_getters or not all(_is_text_call(node) for node in _called(method.node))
    is_plain = all(map(_INERT_DECORATORS.fullmatch, _decorators(method)))
    return _is_special(name) or _is_looked_up(name) or not is_plain


def _is_looked_up(name: str) -> bool:
    return name in _LOOKED_UP or index.history(f"torch.Tensor.{name}") is not None


def _is_text_call(callee: ast.expr) -> bool:
    return last_name(callee) in ("join", "lower", "repr", "str", "upper")


def _called(member: ast.AST) -> Iterator[ast.expr]:
    """Also the factories, converters and validators that a field names."""
    for call in (node for node in ast.walk(member) if isinstance(node, ast.Call)):
        given = [each.value for each in call.keywords if each.arg in _CALLED_KEYWORDS]
        if last_name(call.func) == "Factory":
            given += call.args
        yield from (each for each in [call.func, *given] if not isinstance(each, ast.Lambda))


def _is_inert(callee: Code, depth: int) -> bool:
    return all(
        _INERT_CALLS.fullmatch(each)
        if isinstance(each, str)
        else each and depth < _MAX_NESTING and not hazard_of(each, depth + 1)
        for each in definitions(callee)
    )


def entries_of(files: Files, definition: Code, name: str) -> Iterator[Needed]:
    """A script's classes are pickled as `__main__`'s, and under its own name when imported."""
    path, module = definition.path, definition.module
    modules = files.fact(imported_as, path)
    if not modules and not is_script(module):
        modules = module_names(files.project, path)[:1]
    if not modules or (is_script(module) and "save" in module.text):
        modules = [*modules, "__main__", *(["__mp_main__"] if "spawn" in module.text else [])]
    hazard = hazard_of(definition)
    return (Needed(f"{each}.{name}", hazard, path) for each in modules)


def is_script(module: Module) -> bool:
    tests = (statement.test for statement in module.tree.root.body if isinstance(statement, ast.If))
    return works_when_imported(module) or any("__main__" in module.code(test) for test in tests)


def works_when_imported(module: Module) -> bool:
    """Whether it does more than define things."""
    statements = (s for s in module.tree.root.body if not isinstance(s, ast.ClassDef | ast.If))
    calls = (node for node in executed(*statements) if isinstance(node, ast.Call))
    return any(last_name(call.func) in _WORK for call in calls)


def module_names(project: Project, path: Path) -> list[str]:
    """The module's name from each folder that may be on `sys.path`, the likeliest first."""
    stem = path.parent if path.stem == "__init__" else path.with_suffix("")
    bases = [base for base in stem.parents if base.is_relative_to(project.root)]
    bases.sort(key=lambda base: project.paths.is_package(str(base)) and base.name != "src")
    return [".".join(stem.relative_to(base).parts) for base in bases]


def imported_as(files: Files, path: Path) -> list[str]:
    """The names under which the project imports a file."""
    spellings = module_names(files.project, path)
    word = spellings[0].rpartition(".")[2] if spellings else path.stem
    tops = {name.partition(".")[0] for name in files.imports_with(word)}
    if found := [s for s in spellings if s.partition(".")[0] in tops]:
        return found
    # With relative imports alone, it goes by how its package is imported.
    for spelling in spellings if "" in tops else ():
        top = spelling.partition(".")[0]
        if any(name.partition(".")[0] == top for name in files.imports_with(top)):
            return [spelling]
    return spellings[:1] if "" in tops else []
