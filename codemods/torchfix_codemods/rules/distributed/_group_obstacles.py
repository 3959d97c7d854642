"""Reasons not to give a group a `device_id`, or not without a look, whichever GPU that is."""

import ast
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Code,
    Context,
    Function,
    Module,
    Project,
    Unprovable,
    argument_values,
    callers,
    definition,
    end,
    last_name,
    start,
    string,
    unpacked,
)
from torchfix_codemods.rules.distributed._gpus.choices import (
    Choice,
    loose_choices,
    setters_in_program,
)
from torchfix_codemods.rules.distributed._gpus.indices import gpu_index
from torchfix_codemods.rules.distributed._gpus.kinds import is_own_mapping, sources
from torchfix_codemods.rules.distributed._groups import importing, in_program, place
from torchfix_codemods.rules.distributed._subgroups import risk_of_hanging
from torchfix_codemods.rules.distributed.several_gpus_in_group import several_gpus

_COMMENT_REACH = 8  # Lines above the call.
_START = "init_process_group"
_CHECK_ARGUMENTS = (
    *("assert_any_call", "assert_called_once_with", "assert_called_with", "assert_has_calls"),
    *("call_args", "call_args_list", "mock_calls"),
)


def require_no_obstacle(module: Module, call: ast.Call) -> None:
    scope = module.tree.body_scope(call)
    if unpacked(call):
        raise Unprovable("the unpacked arguments may hold `device_id`; set it where they are built")
    if module.resolve(call.func) is None or isinstance(scope, ast.Lambda):
        raise Unprovable("it is unclear what is called, or when; pass `device_id` yourself")
    for line in range(max(call.lineno - _COMMENT_REACH, start(scope)[0], 1), end(call)[0] + 1):
        if "device_id" in module.lines[line - 1]:  # Spares tokenizing the file.
            if "device_id" in module.comments.get(line, ""):
                raise Unprovable(
                    f"line {line} says that it was left out, but 2.15 binds a GPU anyway; "
                    "test this job on it"
                )
    for where, name in _set_after(module, call):
        raise Unprovable(f"{where} sets `{name}` too late for a bound GPU; move it up")
    if any(several_gpus(module)):
        raise Unprovable("this process drives several GPUs; deal with TOR513 first")


def _set_after(module: Module, call: ast.Call) -> Iterator[tuple[str, str]]:
    """Later in the file or in a caller's, or in a function of another that is called later."""
    function = getattr(module.tree.body_scope(call), "name", "")
    for node, name in module.fact(_start_up_settings):
        if _may_follow(module, node, call):
            yield f"line {start(node)[0]}", name
    for other, _ in module.run_by_imports("environ|putenv", "CUDA_VISIBLE_DEVICES|NCCL_"):
        for node, name in other.fact(_start_up_settings):
            setter = Code(other, other.tree.top_statement(node))
            for use in module.uses_or_aliases(setter.name):
                if _may_follow(module, use, call) and module.imported(use) == setter:
                    yield f"`{setter.name}`", name
    for caller in importing(module, function) if function else ():
        for node, name in caller.fact(_start_up_settings):
            starts = filter(None, map(caller.call_of, caller.uses_or_aliases(function)))
            if any(_may_follow(caller, node, each) for each in starts):
                yield f"a caller's line {start(node)[0]}", name


def _start_up_settings(module: Module) -> list[tuple[ast.AST, str]]:
    """The variables that CUDA and NCCL read as they start, which a bound device brings forward."""
    tree = module.tree
    found: list[tuple[ast.AST, str]] = []
    for node in tree.all(ast.Constant, ast.keyword):
        name = node.arg if isinstance(node, ast.keyword) else string(node)
        if name and name.startswith(("CUDA_VISIBLE_DEVICES", "NCCL_")) and name.isidentifier():
            _, parent, field, _ = tree.link(node)
            if (
                isinstance(getattr(parent, "ctx", None), ast.Store)
                or last_name(getattr(parent, "func", parent)) in ("putenv", "setdefault", "update")
                or field == "keys"
            ):
                found.append((node, name))
    return found


def _may_follow(module: Module, node: ast.AST, call: ast.Call) -> bool:
    """In one function, or in those of the file's functions that it calls."""
    tree = module.tree

    def with_calls(inner: ast.AST) -> list[ast.AST]:
        function = tree.body_scope(inner)
        return [inner, *(callers(module, function) if isinstance(function, Function) else ())]

    return any(
        tree.body_scope(later) is tree.body_scope(earlier) and start(later) > end(earlier)
        for later in with_calls(node)
        for earlier in with_calls(call)
    )


def risk_in_program(module: Module, context: Context) -> str | None:
    """What makes any such fix unsafe. It raises for what rules one out."""
    return risk_of_hanging(module, context) or next(_strict_mocks(module, context), None)


def _strict_mocks(module: Module, context: Context) -> Iterator[str]:
    """The stand-ins for `init_process_group` or `set_device` that a new argument would upset."""
    for each in in_program(module, _START) or [module, *importing(module, _START)]:
        checks = any(map(each.uses, _CHECK_ARGUMENTS))
        for node, stand_ins in _mocks(each, _START):
            if checks or any(_refuses_device(each, stand_in) for stand_in in stand_ins):
                where = place(context, Code(each, node))
                yield f"a mock {where} expects the old arguments; update it"
    project = context.project
    for path in project.files_with(project.sub_project(context.path), "set_device"):
        if project.kept(_stubs_setter, path):
            file = project.label(path)
            yield f"{file} stubs `set_device`, so it may start this group with no GPU"


def _stubs_setter(project: Project, path: Path) -> bool:
    module = project.module(path)
    return bool(module and any(stand_ins for _, stand_ins in _mocks(module, "set_device")))


def _mocks(module: Module, name: str) -> Iterator[tuple[ast.AST, list[ast.expr]]]:
    """Where a function is patched, with what may take its place, or is looked into as a mock."""
    for node in module.tree.all(ast.Constant, ast.Attribute):
        if (string(node) or last_name(node)).rpartition(".")[2] == name:
            match parent := module.tree.parent(node):
                case ast.Call() if string(node):
                    yield node, argument_values(parent)
                case ast.Assign() if node is not parent.value:
                    yield node, [parent.value]
                case ast.Attribute():
                    yield node, []


def _refuses_device(module: Module, stand_in: ast.expr) -> bool:
    function = definition(module, stand_in) or module.value(stand_in)
    if not isinstance(function, Function | ast.Lambda) or function.args.kwarg:
        return False
    return "device_id" not in (each.arg for each in function.args.args + function.args.kwonlyargs)


def rival(module: Module, context: Context, choice: Choice) -> str | None:
    """Another function that may put this process on a GPU other than the one to be bound."""
    assert choice.value
    if (setters := setters_in_program(module, context)) is None:
        return "too many files select a GPU to read them all; check that they agree"
    scope = module.tree.body_scope(choice.site)
    named = (
        (module, other)
        for other in loose_choices(module)
        if other.value and not other.is_current and "computed" in sources(module, other.value)
    )
    is_usual = "rank" in sources(module, choice.value) and not is_own_mapping(module, choice.value)
    for holder, other in [*setters, *named]:
        if holder.tree.body_scope(other.site) is scope and other.value:
            continue  # The binder has compared these.
        if other.value and _spelled(holder, other.value) == _spelled(module, choice.value):
            continue
        if not is_usual or (other.value and is_own_mapping(holder, other.value)):
            where = place(context, Code(holder, other.site))
            return f"a GPU is also chosen {where}; check that it is the same"
    return None


def _spelled(module: Module, device: ast.expr) -> str:
    return ast.dump(gpu_index(module, device))
