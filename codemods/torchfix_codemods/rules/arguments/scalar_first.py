"""The in-place operations that optimisers are written with warn when the factor comes first.

```python
average.add_(1 - beta, grad)        # before
average.add_(grad, alpha=1 - beta)  # after
```

It covers `add_`, `sub_`, `addcmul_`, `addcdiv_` and `addmm_`. Where the order of evaluation may
matter, or the call holds a comment, the fix names the arguments and leaves them where they are.

The fix is safe if the object is seen to be a tensor, and no class of the project has such a method.
If only one of the two holds it is unsafe, and if neither does the call is left alone. So is code
that TorchScript compiles, which reads the arguments in another order and does not warn.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Module,
    Report,
    Rule,
    SetKeyword,
    Uses,
    dotted,
    last_name,
    remove_argument,
    string,
    unpacked,
    words,
)
from torchfix_codemods.idioms.instances import TENSOR, class_of
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.reordering import moved_to_the_end
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.idioms.torchscript import files_that_script, is_scripted
from torchfix_codemods.idioms.version_guards import is_guarded

# By the method and its number of arguments, which no current form has.
_KEYWORDS = {
    ("add_", 2): ("alpha", "other"),
    ("sub_", 2): ("alpha", "other"),
    ("addcmul_", 3): ("value", "tensor1", "tensor2"),
    ("addcdiv_", 3): ("value", "tensor1", "tensor2"),
    ("addmm_", 3): ("beta", "mat1", "mat2"),
    ("addmm_", 4): ("beta", "alpha", "mat1", "mat2"),
}
_FACTORS = ("alpha", "beta", "value")
_OF_TENSORS = {"addcdiv_", "addcmul_", "addmm_", "div_", "grad", "mul_", "zero_"}
_NO_OPERAND = ast.Dict | ast.JoinedStr | ast.Lambda | ast.List | ast.Set | ast.Tuple


def check(module: Module, context: Context) -> Iterator[Report]:
    for (method, count), keywords in _KEYWORDS.items():
        for use in module.uses(method):
            call = module.call_of(use)
            if not call or len(call.args) != count or call.keywords or unpacked(call):
                continue
            if not isinstance(use, ast.Attribute) or not _may_be_of_a_tensor(module, use, call):
                continue
            if _ends_in_the_scale(module, call) or is_scripted(module, call):
                continue
            rival, is_tensor = own_method(module, context, method, count), _is_tensor(module, use)
            if (rival and not is_tensor) or is_guarded(module, call):
                continue
            fix = Fix(_edits(module, call, keywords))
            if rival:
                fix = fix._replace(safe=False, note=f"check that this is no `{method}` of {rival}")
            elif not is_tensor:
                fix = fix._replace(safe=False, note="check that this object is a tensor")
            elif _may_be_scripted(module, context, call):
                fix = fix._replace(safe=False, note="check that no other file scripts this")
            elif context.project.files_with(directory_of_users(context), "__torch_function__"):
                note = "check that each `__torch_function__` passes keywords on"
                fix = fix._replace(safe=False, note=note)
            message = f"`{method}` warns since PyTorch 1.5 if the scale comes before the tensor"
            yield Report(call, message, fix)


def _may_be_of_a_tensor(module: Module, use: ast.Attribute, call: ast.Call) -> bool:
    """`torch.ops.aten.add_(a, b)` and `Tensor.add_(a, b)` take the tensor as an argument."""
    values = map(module.value, call.args)
    return (
        not any(module.meanings(use))
        and not last_name(use.value).endswith(("aten", "ops", "Tensor"))
        and not any(string(v) is not None or isinstance(v, _NO_OPERAND) for v in values)
    )


def _ends_in_the_scale(module: Module, call: ast.Call) -> bool:
    """TorchScript, here or in another file, takes `x.add_(y, 2)`, and gives no warning."""
    first, *_, last = (isinstance(module.value(each), ast.Constant) for each in call.args)
    return last and not first


def _may_be_scripted(module: Module, context: Context, call: ast.Call) -> bool:
    """TorchScript cannot compile an optimiser, nor top-level code."""
    scope = module.tree.body_scope(call)
    if scope is module.tree.root or module.uses("param_groups", scope):
        return False
    others = {*map(str, files_that_script(context))} - {str(context.path)}
    return bool(others and others & context.project.program(context.path))


def _is_tensor(module: Module, use: ast.Attribute) -> bool:
    """By where it comes from, or by what else its function does with it."""
    receiver, scope = use.value, module.tree.body_scope(use)
    if use.attr in _OF_TENSORS or class_of(module, receiver, use.attr) == TENSOR:
        return True
    made = module.value(receiver)
    if last_name(getattr(made, "func", made)) in _OF_TENSORS:
        return True
    while isinstance(made, ast.Call) and isinstance(made.func, ast.Attribute):
        if made.func.attr not in ("clone", "detach", "float", "to"):
            return False
        made = made.func.value
    if isinstance(made, ast.Attribute) and made.attr in ("data", "grad"):
        made = made.value
    loops = (module.tree.statement(binding.node) for binding in module.reaching(made).bindings)
    ranges = (module.code(loop.iter) for loop in loops if isinstance(loop, ast.For))
    if any({"parameters", "params"} & {*words(code)} for code in ranges):
        return True
    same = {dotted(made), dotted(receiver)} - {None}
    return any(
        isinstance(other, ast.Attribute) and dotted(other.value) in same
        for member in _OF_TENSORS
        for other in module.uses(member)
        if module.tree.body_scope(other) is scope
    )


def _edits(module: Module, call: ast.Call, keywords: tuple[str, ...]) -> list[Edit]:
    pairs = list(zip(call.args, keywords, strict=True))
    factors = [(value, keyword) for value, keyword in pairs if keyword in _FACTORS]
    moves = [moved_to_the_end(module, call, *factor) for factor in factors]
    if not all(moves):
        return [SetKeyword(call, *pair) for pair in pairs]
    if [module.code(value) for value, _ in factors] == ["1"]:  # That is the default.
        return [remove_argument(call, call.args[0])]
    return [edit for move in moves for edit in move or ()]


_METHODS = Uses(*(method for method, _ in _KEYWORDS))
rule = Rule("TOR111", "scalar-first", __doc__, ("torch", _METHODS), check, severity="warns")
