"""Where a build gives options to the compiler of PyTorch's headers."""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Module, TextFile, last_name
from torchfix_codemods.jobs.kinds import FILES

BUILDERS = tuple(
    f"torch.utils.cpp_extension.{name}"
    for name in ("CppExtension", "CUDAExtension", "load", "load_inline")
)
BUILD_FILES = rf"/CMakeLists\.txt$|\.cmake$|{FILES}"
LINKS_TORCH = (
    r"(?i)find_package *\( *torch\b|torch_libraries|libtorch\b|cpp_extension|torch/include"
)
# A test of these picks the option for one machine or release, which may not be the target.
_CHOOSES = r"(?i)version|capab|major|minor|arch|abi|(?<![a-z\d])\d"
_BRANCHING = r"(?im)^[ \t]*(?:(if|case|ifn?eq|ifn?def)\b.*|(?:fi|esac|endif)\b)"


def strings_for_torch(module: Module) -> list[ast.Constant]:
    """Where the file builds other extensions too, only what is seen to reach one of PyTorch's."""
    constants, calls = module.tree.all(ast.Constant), module.calls(*BUILDERS)
    made = [call.func for call in module.tree.all(ast.Call) if call not in calls]
    made += (base for cls in module.tree.all(ast.ClassDef) for base in cls.bases)
    if not calls or any(last_name(each) in ("Extension", "Pybind11Extension") for each in made):
        reaching = {node for call in calls for node in module.sources(call)}
        constants = [node for node in constants if node in reaching]
    return [node for node in constants if isinstance(node.value, str) and _is_read(module, node)]


def _is_read(module: Module, node: ast.AST) -> bool:
    match module.tree.statement(node):
        case ast.Assign([ast.Name(name) as target], ast.List()):
            return bool(module.reads(name, target))
    return True


def is_chosen(module: Module, node: ast.AST) -> bool:
    tests = (module.code(condition.test) for condition in module.control.branches(node))
    return any(re.search(_CHOOSES, test) for test in tests)


def always_given(file: TextFile, pattern: str) -> Iterator[re.Match[str]]:
    """The matches in a script or a CMake file, outside comments and what `is_chosen` means."""
    if file.suffix == ".py":
        return  # The rules about Python source cover it.
    from torchfix_codemods.jobs.reading import code_of  # It loads every reader of jobs.

    code = file.fact(code_of)
    marks = [*re.finditer(_BRANCHING, code)][::-1]
    tests: list[str] = []
    for match in re.finditer(pattern, code):
        while marks and marks[-1].start() < match.start():
            if (mark := marks.pop())[1] is None:
                del tests[-1:]
            elif not re.search(r"\b(?:fi|esac)\b", mark[0]) or mark.end() > match.start():
                tests.append(mark[0])
        if not any(re.search(_CHOOSES, test) for test in tests):
            yield match
