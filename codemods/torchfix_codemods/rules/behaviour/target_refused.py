"""The program itself stops on the target release, though it runs on an earlier one.

```python
assert torch.__version__.startswith("1.")
if TORCH_MAJOR != 1:
    raise RuntimeError("unsupported")
```

Nothing is fixed, since the test may be there for a reason. Widen it once the other findings are
dealt with and your tests pass.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, release, start
from torchfix_codemods.idioms.handlers import first_handler
from torchfix_codemods.idioms.refusals import ends_the_program, stops
from torchfix_codemods.idioms.version_guards import evaluator
from torchfix_codemods.releases.table import RELEASES
from torchfix_codemods.rules.behaviour import version_as_text
from torchfix_codemods.rules.behaviour.version_as_text import misreadings, naming_a_version

_ADVICE = NoFix("widen the test, once the code works there")
# Of torch, torchvision and torchaudio, from before the table of releases begins.
_ANCIENT = [(f"1.{n}.{p}", f"0.{n + 1}.{p}", f"0.{n}.{p}") for n in range(13) for p in (0, 1)]


def check(module: Module, context: Context) -> Iterator[Report]:
    for test, stops_if, stop in _refusals(module, module.fact(naming_a_version)):
        outcome = module.fact(evaluator, module.target).holds(test)
        if outcome.content is not stops_if or first_handler(module, test, "AssertionError"):
            continue
        misread = {found.test for found in module.fact(misreadings)}
        if misread.isdisjoint(module.sources(test)) and _once_passed(module, test, stops_if):
            if ends_the_program(module, stop):
                message = f"this test stops the program on PyTorch {module.target}"
                yield Report(test, message, _ADVICE)
            else:
                message = f"this test raises on PyTorch {module.target}, and a caller may go on"
                yield Report(test, message, _ADVICE, "changes-results")


def _refusals(module: Module, tests: set[ast.AST]) -> Iterator[tuple[ast.expr, bool, ast.stmt]]:
    for test in sorted(tests, key=start):
        match statement := module.tree.parent(test):
            case ast.Assert() if statement.test is test:
                yield statement.test, False, statement
            case ast.If():
                for block, stops_if in ((statement.body, True), (statement.orelse, False)):
                    if stops(block) and "skip" not in module.code(block[-1]).lower():
                        yield statement.test, stops_if, block[-1]


def _once_passed(module: Module, test: ast.expr, stops_if: bool) -> bool:
    earlier = [
        evaluator(module, name) for name in RELEASES if release(name) < release(module.target)
    ]
    ancient = [evaluator(module, next(iter(RELEASES)), versions) for versions in _ANCIENT]
    return any(each.holds(test).content is (not stops_if) for each in earlier + ancient)


rule = Rule("TOR551", "target-refused", __doc__, version_as_text.rule.triggers, check)
