"""A version is compared as text or as a float, and gets the wrong answer on the target.

From 2.10 on, the minor version has two digits. As text "2.15" sorts before "2.2", as a float it is
smaller, and its first three characters are "2.1". The same holds for torchvision and torchaudio.

```python
if torch.__version__[:3] < "2.2":  # before
if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 2):  # after
```

The new test needs no import, and counts a pre-release such as `2.2.0a0` as 2.2, as the old one did.
A comparison of `base_version` becomes one of `release`.

`torch.__version__ < "2.2"` itself is right, since that object compares as a version. A slice,
`str()`, `split()` or `float()` of it is not, and neither is `startswith("2.1")`. A test that
happens to give the right answer on the target is left alone.
"""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from torchfix.api import Context, Fix, InCode, Module, NoFix, Replace, Report, Rule

if TYPE_CHECKING:
    from torchfix_codemods.rules.behaviour._version_tests import Misreading

_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_BY_HAND = NoFix("compare tuples of numbers, or `packaging.version.parse` of both whole versions")

_OF_TORCHVISION = ("tv_?[vV]er", "TV_?[vV](?:er|ER)")


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.behaviour._version_tests import misreadings

    for found in module.fact(misreadings):
        result = "can go wrong" if found.outcome is None else f"is wrongly {found.outcome}"
        seen = repr(
            found.seen if isinstance(found.seen, int | float | tuple | list) else str(found.seen)
        )
        message = (
            f"this test of {found.package}'s version {result} with PyTorch {module.target}, "
            f"because it compares {seen} instead of the version's numbers"
        )
        yield Report(found.test, message, _fix(module, found))


def _fix(module: Module, found: "Misreading") -> Fix | NoFix:
    from torchfix_codemods.rules.behaviour._version_tests import version_attribute

    wanted, sign, subject = found.wanted, _SIGNS[found.sign], found.subject
    if not wanted or module.tree.is_in_f_string(found.test) or "#" in module.code(found.test):
        return _BY_HAND
    if isinstance(subject, ast.Attribute) and subject.attr == "base_version":
        return Fix([Replace(found.test, f"{module.code(subject.value)}.release {sign} {wanted}")])
    version = version_attribute(module, found)
    if len(wanted) == 3 and wanted[2] == 0 and sign in ("<", ">="):
        wanted = wanted[:2]
    # A patch number may be followed by more, as in "0a0" or "0+cpu".
    needs_patch = len(wanted) == 2 and len(found.parts) == 3 and sign in (">", "<=")
    if not version or len(wanted) > 2 or found.parts.start > 1:
        return _BY_HAND
    if needs_patch:  # Any whole version is more than its own first two parts.
        sign = {">": ">=", "<=": "<"}[sign]
    if len(wanted) == 1:
        code = f'int({version}.split(".")[{found.parts.start}]) {sign} {wanted[0]}'
    else:
        code = f'tuple(map(int, {version}.split(".")[:2])) {sign} {wanted}'
    parent = module.tree.parent(found.test)
    is_tight = isinstance(found.test, ast.Call) and isinstance(parent, ast.Compare | ast.BinOp)
    return Fix([Replace(found.test, f"({code})" if is_tight else code)])


rule = Rule(
    code="TOR550",
    name="version-as-text",
    doc=__doc__,
    # Each starts with fixed text, which is many times quicker to search for than a choice.
    triggers=(
        ("torch", "Torch", "TORCH", *_OF_TORCHVISION),
        InCode(
            *("__version__", r"ersion\((?<!conversion\()", *_OF_TORCHVISION),
            *("_distribution", r"distribution\("),
            *(r"orch[A-Za-z]*_?[vV](?:er|ER)", r"ORCH[A-Za-z]*_?[vV](?:er|ER)"),
        ),
    ),
    check=check,
)
