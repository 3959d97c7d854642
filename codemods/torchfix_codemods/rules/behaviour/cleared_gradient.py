"""A gradient is used after `zero_grad()`, with no `backward()` in between.

Since PyTorch 2.0 `zero_grad()` sets gradients to `None`, and no longer to zeros. Code that then
adds to one raises. Code that first tests `p.grad is not None` silently skips its update.

```python
optimizer.zero_grad()                   # before
optimizer.zero_grad(set_to_none=False)  # after
weight.grad += update
```

It looks only at what follows in the same function, and stops at any call that may compute
gradients, so ordinary training loops are left alone.

The fix is safe if a lock, pin or image, or `--from`, shows that the code runs on 1.x today, and the
object is one of PyTorch's optimisers or modules. Another `zero_grad` may not take the argument.
Code that runs on 2.0 or later gets no fix, and is reported only if it raises.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    AddArgument,
    Context,
    Fix,
    Function,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    definition,
    executed,
    is_exit,
    last_name,
    words,
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.idioms.version_guards import runs_before

_MAY_FILL = {
    "backward",
    "closure",
    "step",
    "train",
    "update",
    "grad",
    "grads",
    "gradient",
    "gradients",
}
_PARAMETERS = {"parameters", "params", "param", "weight", "weights", "bias"}
_WRITES = {"add_", "addcmul_", "copy_", "fill_", "index_add_", "sub_"}
_NOT_OWN = "check that this `zero_grad` takes `set_to_none=False`"
_NOT_OLDER = "check that the gradients are meant to be zeros"


def check(module: Module, context: Context) -> Iterator[Report]:
    if any(function.name == "zero_grad" for function in module.tree.all(ast.FunctionDef)):
        return
    for use in module.uses("zero_grad"):
        call = module.call_of(use)
        if not call or call.args or call.keywords or not isinstance(use, ast.Attribute):
            continue
        if not (gradient := _first_use(module, call, use.value)):
            continue
        is_skipped, is_older = (
            _is_tested(module, gradient),
            runs_before(module, context, call, "2.0"),
        )
        if is_skipped and is_older is False:
            continue
        result = "is skipped" if is_skipped else "raises"
        message = (
            f"since PyTorch 2.0 this sets gradients to None, so the use of "
            f"`{module.code(gradient)}` on line {gradient.lineno} {result}"
        )
        fix = _fix(module, call, use.value, is_older)
        yield Report(call, message, fix, severity="changes-results" if is_skipped else None)


def _fix(module: Module, call: ast.Call, cleared: ast.expr, is_older: bool | None) -> Fix | NoFix:
    if is_older is False:
        return NoFix("pass `set_to_none=False` if zeros are meant")
    made = module.value(cleared)
    maker = (module.resolve(made.func) if isinstance(made, ast.Call) else None) or ""
    # A function, such as `weight_norm`, may hand back a module of any class.
    is_own = (
        maker.startswith(("torch.optim.", "torch.nn.")) and maker.rpartition(".")[2][0].isupper()
    )
    note = _NOT_OWN if not is_own else None if is_older else _NOT_OLDER
    edit = AddArgument(call, "False", "set_to_none")
    return Fix([edit], safe=not note, note=note, needs_torch="1.7")


def _first_use(module: Module, call: ast.Call, cleared: ast.expr) -> ast.Attribute | None:
    for statement in _following(module, call):
        for node in executed(statement):
            if isinstance(node, ast.Call) and _may_fill_gradients(module, node):
                return None
            if isinstance(node, ast.Attribute) and node.attr == "grad":
                parent = module.tree.parent(node)
                if not isinstance(node.ctx, ast.Load) and not isinstance(parent, ast.AugAssign):
                    return None
                if _is_cleared(module, node.value, cleared) and _needs_a_tensor(module, node):
                    return node
    return None


def _following(module: Module, node: ast.AST) -> Iterator[ast.stmt]:
    """The statements that run next, up to the end of the loop or function."""
    for child, parent, _, position in module.tree.links_in_function(node):
        if isinstance(child, ast.stmt):
            for statement in module.tree.block(child)[position + 1 :]:
                yield statement
                if is_exit(statement):
                    return
            if not isinstance(parent, ast.With):
                return


def _may_fill_gradients(module: Module, call: ast.Call) -> bool:
    name, last = module.resolve(call.func), last_name(call.func)
    if name and (name.startswith(("torch.", "builtins.")) or is_foreign(name)):
        return last == "backward"
    if last == "zero_grad":
        return True  # It gets its own finding.
    if isinstance(function := definition(module, call.func), Function):
        inner = (last_name(n) for n in ast.walk(function))
        return any(not _MAY_FILL.isdisjoint(words(each)) for each in inner)
    return bool(name) or not _MAY_FILL.isdisjoint(words(last))


def _is_cleared(module: Module, owner: ast.expr, cleared: ast.expr) -> bool:
    """Whether it is a parameter, and not an input whose gradient is wanted."""
    made = module.value(cleared)
    given = {ast.unparse(node) for node in ast.walk(made)} if isinstance(made, ast.Call) else set()
    if ast.unparse(owner) in given or last_name(owner) in ("weight", "bias"):
        return True
    for binding in module.reaching(owner).bindings:
        loop = module.tree.statement(binding.node)
        if isinstance(loop, ast.For) and (source := _source_of(loop, binding.node)):
            if isinstance(source, ast.Call) and isinstance(source.func, ast.Attribute):
                return _may_hold(cleared, source.func.value, given)
            return not _PARAMETERS.isdisjoint(words(ast.unparse(source)))
    return False


def _source_of(loop: ast.For, target: ast.AST) -> ast.expr | None:
    match loop:
        case ast.For(ast.Tuple(targets), ast.Call(ast.Name("zip"), sources)):
            pairs = zip(targets, sources, strict=False)
            return next((source for each, source in pairs if each is target), None)
        case ast.For(iter=ast.Call(ast.Name("enumerate"), [source, *_])):
            return source
    return loop.iter


def _may_hold(cleared: ast.expr, model: ast.expr, given: set[str]) -> bool:
    """An optimiser made elsewhere is taken to hold the model; another module is not."""
    if ast.unparse(model) in (ast.unparse(cleared), *given):
        return True
    return not given and "opt" in last_name(cleared).lower()


def _needs_a_tensor(module: Module, gradient: ast.Attribute) -> bool:
    outer: ast.AST = module.tree.parent(gradient)
    if not _is_tested(module, gradient):
        return isinstance(outer, ast.AugAssign | ast.BinOp | ast.Attribute | ast.Subscript)
    while isinstance(outer, ast.Attribute | ast.Subscript):
        if isinstance(outer.ctx, ast.Store) or last_name(outer) in _WRITES:
            return not _fills_missing(module, gradient)
        outer = module.tree.parent(outer)
    is_target = isinstance(outer, ast.AugAssign) and outer.target is gradient
    return is_target and not _fills_missing(module, gradient)


def _fills_missing(module: Module, gradient: ast.Attribute) -> bool:
    """Whether the function also assigns gradients, as it would for those that are None."""
    nodes = ast.walk(module.tree.body_scope(gradient))
    targets = (t for node in nodes if isinstance(node, ast.Assign) for t in node.targets)
    return any(last_name(target) in ("grad", "_grad") for target in targets)


def _is_tested(module: Module, gradient: ast.Attribute) -> bool:
    tests = (node for test, _ in module.control.conditions(gradient) for node in ast.walk(test))
    return any(last_name(node) == "grad" for node in tests)


rule = Rule(
    code="TOR555",
    name="cleared-gradient",
    doc=__doc__,
    triggers=("zero_grad", Uses("grad")),
    check=check,
    since="2.0",
)
