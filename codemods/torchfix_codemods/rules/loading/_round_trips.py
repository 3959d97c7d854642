"""A load of what the same function, or the same class, has just put in memory."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    AddArgument,
    Code,
    Context,
    Edit,
    Fix,
    InsertBefore,
    Module,
    Report,
    bind,
    enclosing_class,
    unpacked,
)
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.round_trips import is_buffer, saves_read_back
from torchfix_codemods.checkpoints.source.saves import written_by
from torchfix_codemods.idioms.loading import LOAD, SAVE
from torchfix_codemods.idioms.refusals import is_swallowed
from torchfix_codemods.idioms.replaced import is_replaced

_MESSAGE = "since PyTorch 2.6 `torch.load` {} the object that was just saved to this buffer"
_IN_STATE = "a pickle can give `__setstate__` bytes of its own, which could run any code"


def is_round_trip(module: Module, load: ast.expr) -> bool:
    """An author who spells out `weights_only` has chosen already."""
    call = module.call_of(load)
    if not call or module.resolve(call.func) not in LOAD or unpacked(call) or call.args[2:]:
        return False
    if {"weights_only", "pickle_module"} & bind(call).keys():
        return False
    return bool(saves_read_back(module, call)) or _restores_own_state(module, call)


def _is_in_setstate(module: Module, node: ast.AST) -> bool:
    return getattr(module.tree.body_scope(node), "name", "") == "__setstate__"


def _restores_own_state(module: Module, call: ast.Call) -> bool:
    file, cls = bind(call, ["f"]).get("f"), enclosing_class(module, call)
    if not file or not cls or not _is_in_setstate(module, call):
        return False
    bindings = module.reaching(file).bindings
    made = [
        file,
        *(b.value or getattr(module.tree.parent(b.node), "context_expr", file) for b in bindings),
    ]
    saves = any(module.tree.contains(cls, save) for save in module.calls(*SAVE))
    return saves and any(is_buffer(module, each) for each in made)


def round_trip(files: Files, call: Code, context: Context) -> Iterator[Report]:
    """No list can be right where callers choose what is copied, and the bytes are the program's."""
    assert isinstance(call.node, ast.Call)
    module = call.module
    saves = saves_read_back(module, call.node)
    written = [each for save in saves for each in written_by(files, call.at(save))]
    is_refused = any(each.needs_something() for each in written)
    is_given = any(_is_parameter(call, bind(save, ["obj"]).get("obj")) for save in saves)
    if written and not is_refused and not is_given and all(each.is_seen for each in written):
        return
    statement = module.tree.statement(call.node)
    if isinstance(statement, ast.Expr) and statement.value is call.node:
        return  # It only checks that the object loads.
    edits: list[Edit] = [AddArgument(call.node, "False", "weights_only")]
    if (
        saves
        and module.lines[statement.lineno - 1][: statement.col_offset].strip() == ""
        and not hasattr(statement, "body")
    ):
        edits.append(InsertBefore(statement, "# Safe: the buffer holds only what was just saved."))
    doubt = _doubt(call, context)
    fix = Fix(edits, not doubt, doubt, needs_torch="1.13")
    message = _MESSAGE.format("refuses" if is_refused else "may refuse")
    yield Report(call.node, message, fix, "breaks" if is_refused else "warns")


def _doubt(call: Code, context: Context) -> str | None:
    module = call.module
    if _is_in_setstate(module, call.node):
        return _IN_STATE
    tries = (link for link in module.tree.links_in_function(call.node) if link.field == "body")
    is_tried = any(getattr(link.parent, "handlers", None) for link in tries)
    may_fail_today = not context.runs_before("2.6")
    if is_tried or (may_fail_today and is_swallowed(module, context, call.node, "UnpicklingError")):
        return "a handler may be there for objects that are refused"
    if is_replaced(context, "torch.load"):
        return "the project replaces `torch.load`, and its own may not take the argument"
    return None


def _is_parameter(code: Code, value: ast.expr | None) -> bool:
    bindings = code.module.reaching(value).bindings if value else []
    return any(isinstance(binding.node, ast.arg) for binding in bindings)
