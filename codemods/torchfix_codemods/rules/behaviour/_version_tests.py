"""Comparisons that read the version of torch, and what their author meant by them."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Module, release, start, string
from torchfix_codemods.idioms.evaluation.functions import COMPARISONS
from torchfix_codemods.idioms.evaluation.installed import PACKAGES
from torchfix_codemods.idioms.evaluation.values import TorchVersion, numbers_in
from torchfix_codemods.idioms.version_guards import evaluator

# On these, the digits that an expression keeps tell which parts of which version it reads.
_PROBES = ("1.2.3", "4.5.6", "7.8.9")
_CONTROLS = ("9.8.7", "6.5.4", "3.2.1")  # A count or a constant does not follow these.
_DIGITS = tuple(range(1, 10))
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


class Misreading(NamedTuple):
    test: ast.expr
    subject: ast.expr  # The side that holds the installed version.
    package: str
    parts: range  # Which of major, minor and patch it was meant to hold.
    sign: type[ast.cmpop]  # With the subject on the left.
    wanted: tuple[int, ...] | None  # None if the other side is not a constant.
    seen: object  # What the subject is on the target.
    outcome: bool | None


def misread(module: Module, on: str, expressions: set[ast.AST]) -> list[Misreading]:
    """Of the tests among these, those that go wrong on a release."""
    return [
        found
        for test, subject, sign, other in _comparisons(expressions)
        if subject in expressions and (found := _misreading(module, on, test, subject, sign, other))
    ]


def _comparisons(
    tests: set[ast.AST],
) -> Iterator[tuple[ast.expr, ast.expr, type[ast.cmpop], ast.expr]]:
    for test in sorted(tests, key=start):
        match test:
            case ast.Call(ast.Attribute(subject, "startswith"), [prefix]) if string(prefix):
                yield test, subject, ast.Eq, prefix
        if not isinstance(test, ast.Compare) or len(test.ops) != 1:
            continue
        left, sign, right = test.left, type(test.ops[0]), test.comparators[0]
        if sign in (ast.In, ast.NotIn):
            if string(left):
                yield test, right, ast.Eq if sign is ast.In else ast.NotEq, left
        elif sign not in (ast.Is, ast.IsNot):
            yield test, left, sign, right
            yield test, right, _MIRRORED.get(sign, sign), left


def _digits(module: Module, subject: ast.expr, versions: tuple[str, ...]) -> tuple[int, ...]:
    found = module.fact(evaluator, module.target, versions).evaluate(subject)
    return numbers_in(found.content) if found.by_release and found.is_known else ()


def _misreading(
    module: Module,
    on: str,
    test: ast.expr,
    subject: ast.expr,
    sign: type[ast.cmpop],
    other: ast.expr,
) -> Misreading | None:
    digits = _digits(module, subject, _PROBES)
    if not digits or digits != _DIGITS[digits[0] - 1 :][: len(digits)]:
        return None
    if _digits(module, subject, _CONTROLS) != tuple(10 - digit for digit in digits):
        return None
    which, first = divmod(digits[0] - 1, 3)
    package, parts = PACKAGES[which], range(first, min(first + len(digits), 3))
    on_target = module.fact(evaluator, on)
    seen, given = on_target.evaluate(subject), on_target.evaluate(other)
    outcome = on_target.evaluate(test)
    if not seen.is_known or given.by_release:
        return None
    truly = release(on_target.installed.version(package) or "")[parts.start : parts.stop]
    is_search = not isinstance(test, ast.Compare) or isinstance(test.ops[0], ast.In | ast.NotIn)
    is_cut = numbers_in(seen.content) != truly
    if not (is_cut or is_search or (_is_text(seen.content) and sign in _MIRRORED)):
        return None
    if not given.is_known:
        is_sure = len(parts) > 1 and not is_search and (is_cut or isinstance(seen.content, str))
        return (
            Misreading(test, subject, package, parts, sign, None, seen.content, None)
            if is_sure
            else None
        )
    # As a float, 1.10 has lost its zero.
    written = module.value(other)
    wanted = numbers_in(module.code(written) if isinstance(given.content, float) else given.content)
    if not wanted or not outcome.is_known or (is_search and not _is_prefix(given.content)):
        return None
    meant = COMPARISONS[sign](truly[: len(wanted)] if is_search else truly, wanted)
    if meant == outcome.content:
        return None
    return Misreading(test, subject, package, parts, sign, wanted, seen.content, outcome.content)


def _is_text(content: object) -> bool:
    if isinstance(content, tuple | list):
        return any(map(_is_text, content))
    return isinstance(content, str | float) and not isinstance(content, TorchVersion)


def _is_prefix(content: object) -> bool:
    return isinstance(content, str) and re.fullmatch(r"\d+\.\d+(\.\d+)?", content) is not None
