"""What the code around a use of `torch.load` says about it."""

import ast
from collections.abc import Iterator
from typing import cast

from torchfix.api import (
    Condition,
    Module,
    argument,
    bind,
    executed,
    is_none,
    is_try,
    last_name,
    start,
    string,
    unpacked,
)
from torchfix_codemods.idioms.handlers import caught, enclosing_contexts, expects_exception
from torchfix_codemods.idioms.loading import FROM_URL, LOAD
from torchfix_codemods.idioms.version_guards import is_dead, may_depend_on_version

_PARAMETERS = ("f", "map_location", "pickle_module")
_ONLY_LOOKS = (
    "inspect.",
    "builtins.hasattr",
    "builtins.callable",
    "unittest.mock.",
    "functools.wraps",
)


def restricted_loads(module: Module) -> list[ast.expr]:
    """The uses of `torch.load` that can be refused on the target, and are not meant to be."""
    return [
        use
        for use in sorted({*module.references(*LOAD), *module.aliased(*LOAD)}, key=start)
        if may_be_restricted(module, use)
        if not is_expected_to_fail(module, use)
        if not is_fallback(module, use) and not is_dead(module, use)
    ]


def indirect_loads(module: Module) -> list[ast.expr]:
    """The functions of other packages that seem to pass their arguments to `torch.load`."""
    calls = [call for call in module.calls(*FROM_URL) if "weights_only" in bind(call)]
    for call in module.tree.all(ast.Call) if "torch_load" in module.text else ():
        if "torch_load" in last_name(call.func) and module.resolve(call.func):
            own = module.imported(call.func)
            if not (own and own.module.references(*LOAD)) and not module.alias_of(call.func):
                calls.append(call)
    return [call.func for call in calls if may_be_restricted(module, call.func)]


def is_expected_to_fail(module: Module, load: ast.expr) -> bool:
    return any(expects_exception(module, block) for block in enclosing_contexts(module, load))


def serves_old_torch(module: Module) -> bool:
    """Whether the file takes care that its loads run on releases of several ages."""
    loads = module.references(*LOAD)
    return any(is_fallback(module, use) or may_depend_on_version(module, use) for use in loads)


def is_surely_restricted(module: Module, use: ast.expr) -> bool:
    """For a use that may be. Its caller may choose otherwise."""
    if not (call := module.call_of(use)):
        return False
    flag = bind(call).get("weights_only")
    return isinstance(module.value(flag), ast.Constant) if flag else not unpacked(call)


def may_be_restricted(module: Module, use: ast.expr) -> bool:
    """Whether this use of the function can end in a load with the allowlist in force."""
    call = module.call_of(use)
    if call:
        return _restricts(module, bind(call, _PARAMETERS)) and not _unpacks_false(module, call)
    _, parent, field, _ = module.tree.link(use)
    if isinstance(parent, ast.keyword):
        parent = module.tree.parent(parent)
    if isinstance(parent, ast.Call):
        receiver = module.resolve(parent.func) or ""
        if receiver.startswith(_ONLY_LOOKS) or expects_exception(module, parent):
            return False
        return receiver != "functools.partial" or _restricts(module, bind(parent))
    if isinstance(parent, ast.Assign):  # Calls through a plain alias are found in their own right.
        return not all(isinstance(target, ast.Name) for target in parent.targets)
    return not isinstance(parent, ast.Attribute | ast.Compare | ast.Expr) and field != "test"


def _unpacks_false(module: Module, call: ast.Call) -> bool:
    """As in code that passes the argument only to the releases that have it."""
    flags = argument(module, call, "weights_only") if unpacked(call) else ()
    return any(getattr(flag.code.node, "value", None) is False for flag in flags)


def _restricts(module: Module, arguments: dict[str, ast.expr]) -> bool:
    flag = arguments.get("weights_only")
    if flag and not is_none(flag):
        # A global's value may be set from outside, so only literals and locals are believed.
        is_global = (
            isinstance(flag, ast.Name) and module.scopes.owner(flag.id, flag) is module.tree.root
        )
        value = flag if is_global else module.value(flag)
        return not isinstance(value, ast.Constant) or bool(value.value) or is_none(value)
    pickler = arguments.get("pickle_module")
    return pickler is None or module.resolve(pickler) is None


def _mentions(module: Module, node: ast.AST) -> Iterator[str]:
    return (string(part) or last_name(part) for part in module.sources(node))


def _rules_out_safe_globals(module: Module, condition: Condition) -> bool:
    return any(
        not holds and {"hasattr", "safe_globals"} <= set(_mentions(module, test))
        for test, holds in condition.facts()
    )


def is_fallback(module: Module, use: ast.expr) -> bool:
    """Whether the load only serves releases without `safe_globals` or `weights_only`."""
    conditions = module.control.conditions(use) if module.uses("hasattr") else []
    if any(module.fact(_rules_out_safe_globals, condition) for condition in conditions):
        return True
    for child, parent, _, _ in module.tree.links_besides_ifs(use):
        if isinstance(child, ast.ExceptHandler) and child.type and is_try(parent):
            caught = {last_name(node) for node in ast.walk(child.type)} - {""}
            tried = "\n".join(map(module.code, cast(ast.Try, parent).body))
            if caught == {"TypeError"} and "weights_only" in tried:
                return True
            if caught <= {"AttributeError", "ImportError"} and "safe_globals" in tried:
                return True
    return False


def has_unrestricted_fallback(module: Module, use: ast.expr) -> bool:
    """Whether a refused load is tried again without the restriction."""
    handlers = [
        handler
        for _, parent, field, _ in module.tree.links_besides_ifs(use)
        if is_try(parent) and field == "body"
        for handler in cast(ast.Try, parent).handlers
        if not handler.type
        or not caught(module, handler.type).isdisjoint(("BaseException", "Exception"))
        or "UnpicklingError" in module.code(handler.type)
    ]
    return any(
        module.tree.contains(handler, other) and not may_be_restricted(module, other)
        for handler in handlers
        for other in module.references(*LOAD)
    )


def block_obstacle(module: Module, use: ast.expr) -> str | None:
    """Why a block around the statement would not be right."""
    tree = module.tree
    statement = tree.statement(use)
    if not module.call_of(use):
        return "it is passed on, to be called elsewhere"
    for _, parent, field, _ in tree.links(use):
        if parent is statement:
            break
        if isinstance(parent, ast.GeneratorExp) or (
            isinstance(parent, ast.Lambda) and field == "body"
        ):
            return "a block here could end before the load runs"
    if hasattr(statement, "body") or isinstance(statement, ast.Match):
        return "a block would have to hold the whole body below"
    if any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Await) for node in executed(statement)):
        return "a block would stay open while other code runs"
    return None
