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
from torchfix_codemods.idioms.replaced import has_stand_in
from torchfix_codemods.rules.distributed._gpus.choices import (
    Choice,
    loose_choices,
    setters_in_program,
)
from torchfix_codemods.rules.distributed._gpus.indices import gpu_index
from torchfix_codemods.rules.distributed._gpus.kinds import is_own_mapping, sources
from torchfix_codemods.rules.distributed._groups import (
    MAX_PROGRAM,
    importing,
    in_program,
    is_script,
    place,
)
from torchfix_codemods.rules.distributed._subgroups import risk_of_hanging
from torchfix_codemods.rules.distributed.several_gpus_in_group import several_gpus

_COMMENT_REACH = 8  # Lines above the call.
_START_UP = ("CUDA_VISIBLE_DEVICES", "NCCL_")
_START = "init_process_group"
_CHECK_ARGUMENTS = (
    *("assert_any_call", "assert_called_once_with", "assert_called_with", "assert_has_calls"),
    *("call_args", "call_args_list", "mock_calls"),
)


def require_no_obstacle(module: Module, context: Context, call: ast.Call) -> None:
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
    for setting, name in _start_up_settings(module, context):
        if _may_follow(setting, Code(module, call)):
            where = place(context, setting).partition(" ")[2]
            raise Unprovable(f"{where} sets `{name}` too late for a bound GPU; move it up")
    if any(several_gpus(module)):
        raise Unprovable("this process drives several GPUs; deal with TOR513 first")


def _start_up_settings(module: Module, context: Context) -> Iterator[tuple[Code, str]]:
    """The variables that CUDA and NCCL read as they start, which a bound device brings forward."""
    project, neighbours = context.project, module.neighbours
    program = project.program(module.path, is_script(module), MAX_PROGRAM) - {str(module.path)}
    paths = (
        p
        for p in project.having(program, ("environ", "putenv"))
        if project.mentions(p, ("|".join(_START_UP),))
    )
    for each in [module, *filter(None, map(neighbours.open, paths) if neighbours else ())]:
        for name in sorted(word for word in each.words if word.startswith(_START_UP)):
            texts = (node for node in each.tree.near(name, ast.Constant) if node.value == name)
            for node in (*texts, *each.tree.keywords(name)):
                _, parent, field, _ = each.tree.link(node)
                if (
                    isinstance(getattr(parent, "ctx", None), ast.Store)
                    or last_name(getattr(parent, "func", parent))
                    in ("putenv", "setdefault", "update")
                    or field == "keys"
                ):
                    yield Code(each, node), name


def _may_follow(second: Code, first: Code) -> bool:
    """In one function of either file, also by way of a call."""
    return any(
        scope is other_scope and start(later) > end(earlier)
        for scope, later in _with_calls(second, first.module)
        for other_scope, earlier in _with_calls(first, second.module)
    )


def _with_calls(code: Code, other: Module) -> Iterator[tuple[ast.AST, ast.AST]]:
    """The node and the calls of its function, here and by name in `other`, each with its scope."""
    scope = code.module.tree.body_scope
    yield (function := scope(code.node)), code.node
    if isinstance(function, Function):
        yield from ((scope(call), call) for call in callers(code.module, function))
        for use in other.uses_or_aliases(function.name) if other is not code.module else ():
            if (call := other.call_of(use)) and not definition(other, use):
                yield other.tree.body_scope(call), call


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
    if has_stand_in(context, "torch.cuda"):
        yield "the project swaps torch or `torch.cuda` for a stand-in, which may give no GPU"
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
    for node in (*module.tree.near(name, ast.Constant), *module.tree.near(name, ast.Attribute)):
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
