"""Which parts of a `try` statement run on a release."""

import ast
import sys
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Module, bind, executed, last_name
from torchfix_codemods.idioms.evaluation.expressions import Expressions
from torchfix_codemods.idioms.evaluation.values import UNDECIDED, UNKNOWN, Raised, Value, some
from torchfix_codemods.idioms.handlers import caught

CATCH_ALL = {"Exception", "BaseException"}
IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
_ALWAYS_THERE = sys.stdlib_module_names | {"packaging", "pkg_resources", "distutils"}
_BASES = {"ModuleNotFoundError": "ImportError", "InvalidVersion": "ValueError"}


class Attempt(NamedTuple):
    failure: int | None  # The position of the statement of the body that surely raises.
    handlers: list[Value]  # Whether each of them runs.


def catches(module: Module, classes: ast.expr | None, kind: str) -> bool:
    return not caught(module, classes).isdisjoint({kind, _BASES.get(kind), *CATCH_ALL})


def analyse(expressions: Expressions, node: ast.Try) -> Attempt:
    module = expressions.module
    is_plain = True  # Nothing in it can raise, as long as its names exist.
    for position, statement in enumerate(node.body):
        try:
            is_plain &= _rehearse(expressions, statement)
        except Raised as raised:
            gets = [h for h in node.handlers if catches(module, h.type, raised.kind)][:1]
            if raised.by_release:
                return Attempt(position, [Value(h in gets, True) for h in node.handlers])
            is_plain = False
    return Attempt(None, [_may_run(expressions, node, h, is_plain) for h in node.handlers])


def _rehearse(expressions: Expressions, statement: ast.stmt) -> bool:
    """It raises what the statement surely raises, and else says if it is understood."""
    module, installed = expressions.module, expressions.installed
    if isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in statement.names:
            if kind := _import_failure(expressions, alias):
                raise Raised(kind, True)
        return True
    if isinstance(statement, ast.If):
        test = expressions.truth(statement.test)
        chosen = statement.body if test.content else statement.orelse
        return test.is_known and all([_rehearse(expressions, inner) for inner in chosen])  # noqa: C419
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
        return isinstance(statement, ast.Pass | ast.FunctionDef)
    for part in executed(statement):
        if module.control.branches(part) != module.control.branches(statement):
            continue
        name = module.resolve(part) if isinstance(getattr(part, "ctx", None), ast.Load) else None
        if name and isinstance(part, ast.Attribute) and installed.has(name).is_false:
            raise Raised("AttributeError", True)
        if _is_refused(expressions, part):
            raise Raised("TypeError", True)
    return expressions.value(statement.value).is_known


def _is_refused(expressions: Expressions, call: ast.AST) -> bool:
    """Whether it is a call with a keyword that the release does not take."""
    if not isinstance(call, ast.Call) or not (name := expressions.module.resolve(call.func)):
        return False
    return any(expressions.installed.takes(name, keyword).is_false for keyword in bind(call))


def failure(expressions: Expressions, node: ast.AST) -> set[str]:
    """The exceptions that may stand for the failure of this import, name, call or argument."""
    module, has = expressions.module, expressions.installed.has
    if isinstance(node, ast.alias):
        if kind := _import_failure(expressions, node):
            return {kind, "ImportError"}
        return set() if has(module.scopes.imported_by[node]).is_known else IMPORT_ERRORS
    subject = node.func if isinstance(node, ast.Call) else node
    if isinstance(subject, ast.Attribute):
        if has(module.resolve(subject) or "").content is not True:
            return {"AttributeError"}
    call = node if isinstance(node, ast.Call) else module.tree.parent(node)
    if isinstance(call, ast.keyword):
        call = module.tree.parent(call)
    return {"TypeError"} if _is_refused(expressions, call) else set()


def _import_failure(expressions: Expressions, alias: ast.alias) -> str | None:
    """The exception with which this import surely fails."""
    module, has = expressions.module, expressions.installed.has
    name, statement = module.scopes.imported_by[alias], module.tree.parent(alias)
    package = name.rpartition(".")[0] if isinstance(statement, ast.ImportFrom) else name
    if has(package).is_false:
        return "ModuleNotFoundError"
    return "ImportError" if alias.name != "*" and has(name).is_false else None


def _may_run(
    expressions: Expressions, node: ast.Try, handler: ast.ExceptHandler, is_plain: bool
) -> Value:
    module, installed = expressions.module, expressions.installed
    kinds, parts = caught(module, handler.type), list(executed(*node.body))
    imports = [module.scopes.imported_by[p] for p in parts if isinstance(p, ast.alias)]
    used = (module.resolve(part) for part in parts if isinstance(part, ast.Attribute))
    ours = [name for name in (*imports, *used) if name and installed.owns(name)]
    failures = [Value(False, any(installed.has(name).by_release for name in ours))]
    if kinds & (IMPORT_ERRORS | CATCH_ALL):
        if any(not installed.owns(n) and n.partition(".")[0] not in _ALWAYS_THERE for n in imports):
            return UNKNOWN
    if not all(installed.has(name.removesuffix(".*")).is_known for name in ours):
        failures.append(UNDECIDED if is_plain or kinds & IMPORT_ERRORS else UNKNOWN)
    if not is_plain and not (imports and kinds <= IMPORT_ERRORS):
        is_fallback = any(_signs_of_a_fallback(expressions, node, handler, bool(ours)))
        failures.append(UNDECIDED if is_fallback else UNKNOWN)
    return some(failures)


def _signs_of_a_fallback(
    expressions: Expressions, node: ast.Try, handler: ast.ExceptHandler, uses_torch: bool
) -> Iterator[bool]:
    """A body that computes may raise for any reason, but these are written for old releases."""
    kinds, parts = caught(expressions.module, handler.type), list(executed(*node.body))
    yield uses_torch and not kinds.isdisjoint({"AttributeError", "TypeError"})
    tried, retried = (
        {last_name(part.func) for part in executed(*block) if isinstance(part, ast.Call)}
        for block in (node.body, handler.body)
    )
    if kinds & {"AttributeError", "TypeError", *CATCH_ALL}:
        yield len(node.body) == 1 and bool(tried & retried)
    if "AttributeError" in kinds:
        members = (part.attr for part in parts if isinstance(part, ast.Attribute))
        yield any(map(expressions.installed.is_a_member, members))
    choices = (statement for statement in node.body if isinstance(statement, ast.If))
    yield any(expressions.truth(choice.test).by_release for choice in choices)
