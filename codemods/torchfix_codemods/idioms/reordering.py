"""Moving an argument of a call, where no program could tell that it is evaluated later."""

import ast

from torchfix.api import AddArgument, Edit, Module, last_name, remove_argument, words
from torchfix_codemods.releases import index

_PURE_BUILTINS = {f"builtins.{name}" for name in ("abs", "float", "int", "len", "max", "min")}
# Each draws from the generator, or changes what other operations give.
_STATEFUL = {"backward", "bernoulli", "dropout", "multinomial", "normal", "poisson", "seed", "set"}


def moved_to_the_end(
    module: Module, call: ast.Call, value: ast.expr, keyword: str | None = None
) -> list[Edit] | None:
    """None if the order may matter, or if a comment or a line break would have to move too."""
    if "#" in module.code(call) or "\n" in module.code(value):
        return None
    if module.tree.is_in_f_string(call):  # Its quotes might change.
        return None
    is_literal = not any(isinstance(part, ast.Name) for part in ast.walk(value))
    parts = (part for argument in call.args for part in ast.walk(argument))
    if not is_literal and any(_may_have_an_effect(module, part) for part in parts):
        return None
    return [remove_argument(call, value), AddArgument(call, module.code(value), keyword)]


def _may_have_an_effect(module: Module, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Await | ast.NamedExpr | ast.Yield | ast.YieldFrom)
    name, last = module.resolve(node.func), last_name(node.func)
    if name in _PURE_BUILTINS or (name or "").startswith("math."):
        return False
    is_method = not name and isinstance(node.func, ast.Attribute)
    if not (is_method or name == f"torch.{last}") or not index.history(f"torch.Tensor.{last}"):
        return True
    writes = last.endswith("_") or any(keyword.arg == "out" for keyword in node.keywords)
    return writes or not _STATEFUL.isdisjoint(words(last))
