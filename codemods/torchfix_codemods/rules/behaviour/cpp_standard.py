"""A C++ or CUDA extension is compiled as an older C++ than PyTorch's headers need.

They need C++17 since PyTorch 2.1, and C++20 since 2.14. PyTorch adds the right flag itself, but a
`-std` of your own takes its place.

```python
CUDAExtension("ops", sources, extra_compile_args={"cxx": ["-std=c++14"]})  # before
CUDAExtension("ops", sources, extra_compile_args={"cxx": ["-std=c++20"]})  # after
```

The fix is unsafe, because your own sources may not compile as the newer C++.
"""

import ast
import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, Module, Replace, Report, Rule, Uses, last_name, string

_BUILDERS = tuple(
    f"torch.utils.cpp_extension.{name}"
    for name in ("CppExtension", "CUDAExtension", "load", "load_inline")
)
_STANDARDS = (("2.14", 20), ("2.1", 17))
_FLAG = r"[-/]std[=:](?:c|gnu)\+\+(1[147])"
_NOTE = "your own sources must compile as that C++ too"


def check(module: Module, context: Context) -> Iterator[Report]:
    since, needed = next(row for row in _STANDARDS if context.targets(row[0]))
    for node in _flags(module):
        found = re.fullmatch(f"-?{_FLAG}", string(node) or "")
        if found and int(found[1]) < needed:
            code = module.code(node).replace(f"++{found[1]}", f"++{needed}")
            message = f"since PyTorch {since} its headers do not compile as less than C++{needed}"
            yield Report(
                node, message, Fix([Replace(node, code)], safe=False, note=_NOTE), since=since
            )


def _flags(module: Module) -> list[ast.Constant]:
    """Where the file builds other extensions too, only what is seen to reach one of PyTorch's."""
    constants, calls = module.tree.all(ast.Constant), module.calls(*_BUILDERS)
    others = (call for call in module.tree.all(ast.Call) if call not in calls)
    if calls and not any(
        last_name(call.func) in ("Extension", "Pybind11Extension") for call in others
    ):
        if not any(
            last_name(b) == "Extension" for c in module.tree.all(ast.ClassDef) for b in c.bases
        ):
            return constants
    reaching = {node for call in calls for node in module.sources(call)}
    return [node for node in constants if node in reaching]


rule = Rule("TOR561", "cpp-standard", __doc__, ("std", Uses(*_BUILDERS)), check, since="2.1")
