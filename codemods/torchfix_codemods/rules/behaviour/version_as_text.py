"""A version is compared as text or as a float, and gets the wrong answer on the target.

From 2.10 on, the minor version has two digits. As text "2.15" sorts before "2.2", as a float it is
smaller, and its first three characters are "2.1". The same holds for torchvision and torchaudio.

```python
if torch.__version__[:3] < "2.2":  # before
if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 2):  # after
```

The new test needs no import, and counts a pre-release such as `2.2.0a0` as 2.2, as the old one did.
A comparison of `base_version` becomes one of `release`. The fix is safe if the wrong answer stops
the program, with no handler on the way that could go on. Otherwise it turns on code that has never
run on the target.

`torch.__version__ < "2.2"` itself is right, since that object compares as a version. A slice,
`str()`, `split()` or `float()` of it is not, and neither is `startswith("2.1")`. A test that
happens to give the right answer on the target is left alone.
"""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING

from torchfix.api import Context, Fix, Module, NoFix, Replace, Report, Rule, dotted, last_name
from torchfix_codemods.idioms.refusals import is_fatal, stops
from torchfix_codemods.idioms.version_guards import evaluator
from torchfix_codemods.releases import index
from torchfix_codemods.releases.table import RELEASES

if TYPE_CHECKING:
    from torchfix_codemods.rules.behaviour._version_tests import Misreading

_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_BY_HAND = NoFix("compare `packaging.version.parse` of both whole versions")

_MAY_BE_VERSION = re.compile(r"(?i)vers|(^|_)ver($|_)|torch_?v|major|minor")
_VER = ("ver", "Ver", "VER")
_OF_TORCHVISION = tuple(start + end for start in ("tv", "tv_", "TV", "TV_") for end in _VER)


def naming_a_version(module: Module) -> set[ast.AST]:
    """The expressions with a name in them that may hold one. Few tests are worth evaluating."""
    names = _carriers(module) | {*filter(_MAY_BE_VERSION.search, module.words)}
    found: set[ast.AST] = set()
    for use in (use for name in names for use in module.uses(name)):
        links = takewhile(lambda link: not isinstance(link.child, ast.stmt), module.tree.links(use))
        found.update(link.child for link in links)
    return found


def _carriers(module: Module) -> set[str]:
    """The names that are assigned something made from a version."""
    names = ["__version__"]
    for name in names:
        for use in module.uses(name):
            statement = module.tree.statement(use)
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
            if isinstance(statement, ast.Assign | ast.AnnAssign) and len(names) < 20:
                written = (n for t in targets if t for n in getattr(t, "elts", [t]))
                names += {*map(last_name, written)} - {"", *names}
    return set(names)


def misreadings(module: Module, on: str | None = None) -> list["Misreading"]:
    """The tests whose outcome on the target, or on `on`, is not the one that the numbers have."""
    if not (tests := module.fact(naming_a_version)):
        return []
    from torchfix_codemods.rules.behaviour._version_tests import misread  # With the evaluator.

    return misread(module, on or module.target, tests)


def check(module: Module, context: Context) -> Iterator[Report]:
    for found in module.fact(misreadings):
        result = "can go wrong" if found.outcome is None else f"is wrongly {found.outcome}"
        seen = repr(
            found.seen if isinstance(found.seen, int | float | tuple | list) else str(found.seen)
        )
        message = f"with PyTorch {module.target} this test compares {seen}, and so {result}"
        fix, does_stop = _fix(module, found), _stops_the_program(module, found)
        if isinstance(fix, Fix) and not does_stop:
            fix = fix._replace(safe=False, note="check the branch that then runs")
        elif isinstance(fix, Fix) and _changes_today(module, context, found):
            fix = fix._replace(safe=False, note="it then stops the program on today's release")
        yield Report(found.test, message, fix, "breaks" if does_stop else "changes-results")


def _stops_the_program(module: Module, found: "Misreading") -> bool:
    """With the wrong answer, by an assertion, a `raise` or the import of a name that is gone."""
    statement = module.tree.statement(found.test)
    if not isinstance(statement, ast.Assert | ast.If):
        return False
    outcome = module.fact(evaluator, module.target).holds(statement.test).content
    if not isinstance(outcome, bool):
        return False
    if isinstance(statement, ast.Assert):
        return not outcome and is_fatal(module, statement)
    block = statement.body if outcome else statement.orelse
    aliases = (a for s in block if isinstance(s, ast.Import | ast.ImportFrom) for a in s.names)
    names = {module.scopes.imported_by.get(alias, ""): alias for alias in aliases}
    gone = (alias for name, alias in names.items() if index.exists(name, module.target) is False)
    failing = [*map(module.tree.statement, gone), *(block[-1:] if stops(block) else [])]
    return bool(failing) and is_fatal(module, failing[0])


def _changes_today(module: Module, context: Context, found: "Misreading") -> bool:
    """Whether a release in use gets past the test only because it is misread there too."""
    names = (".".join(map(str, each.newest)) for each in context.today.running if each.newest)
    return any(
        other.test is found.test and other.outcome != found.outcome
        for name in names
        if name in RELEASES
        for other in module.fact(misreadings, name)
    )


def _fix(module: Module, found: "Misreading") -> Fix | NoFix:
    wanted, sign, subject = found.wanted, _SIGNS[found.sign], found.subject
    if not wanted or module.tree.is_in_f_string(found.test) or "#" in module.code(found.test):
        return _BY_HAND
    if isinstance(subject, ast.Attribute) and subject.attr == "base_version":
        return Fix([Replace(found.test, f"{module.code(subject.value)}.release {sign} {wanted}")])
    version = _version_attribute(module, found)
    if len(wanted) == 3 and wanted[2] == 0 and sign in ("<", ">="):
        wanted = wanted[:2]
    # A patch number may be followed by more, as in "0a0" or "0+cpu".
    needs_patch = len(wanted) == 2 and len(found.parts) == 3
    if not version or len(wanted) > 2 or found.parts.start > 1:
        return _BY_HAND
    if sign in (">", "<=") and (needs_patch or _counts_as_later(module, found, wanted)):
        sign = {">": ">=", "<=": "<"}[sign]  # Any whole version is more than its first two parts.
    test, parent = found.test, module.tree.parent(found.test)
    match parent:
        case ast.UnaryOp(ast.Not()) if sign == "==" and "#" not in module.code(parent):
            test, sign = parent, "!="
    if len(wanted) == 1:
        code = f'int({version}.split(".")[{found.parts.start}]) {sign} {wanted[0]}'
    else:
        code = f'tuple(map(int, {version}.split(".")[:2])) {sign} {wanted}'
    is_tight = isinstance(found.test, ast.Call) and isinstance(parent, ast.Compare | ast.BinOp)
    return Fix([Replace(test, f"({code})" if is_tight else code)])


def _counts_as_later(module: Module, found: "Misreading", wanted: tuple[int, ...]) -> bool:
    """On the release that the test names, a slice such as "2.4." is already more than "2.4"."""
    if (named := ".".join(map(str, wanted))) not in RELEASES:
        return False
    return module.fact(evaluator, named).holds(found.test).content is (found.sign is ast.Gt)


def _version_attribute(module: Module, found: "Misreading") -> str | None:
    """Code for the package's `__version__` that works where the test stands."""
    name = f"{found.package}.__version__"
    for node in module.sources(found.subject):
        if module.resolve(node) == name and (code := dotted(node)):
            root = code.partition(".")[0]
            here, there = (module.reaching_name(root, at).bindings for at in (found.test, node))
            if here == there and all(binding.imported for binding in here):
                return code
    return None


rule = Rule(
    code="TOR550",
    name="version-as-text",
    doc=__doc__,
    triggers=(
        ("torch", "Torch", "TORCH", *_OF_TORCHVISION),
        ("ersion", "Ver", "VER", "_ver", "orchver", "isionver", "tvver", "distribution"),
    ),
    check=check,
)
