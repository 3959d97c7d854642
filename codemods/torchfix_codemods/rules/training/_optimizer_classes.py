"""Which classes are optimisers, and which argument of a call gives one its parameters."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import (
    Function,
    Module,
    NoFix,
    bind,
    definition,
    dotted,
    enclosing_class,
    last_name,
    lineage,
    method,
    positional_names,
)
from torchfix_codemods.idioms.libraries import is_foreign

OPTIMIZERS = (
    *("ASGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "LBFGS", "Muon"),
    *("NAdam", "Optimizer", "RAdam", "RMSprop", "Rprop", "SGD", "SparseAdam"),
)


class Constructor(NamedTuple):
    positional: list[str]
    parameters: str = "params"  # The name of the one that takes them.
    obstacle: NoFix | None = None  # Why a set must stay a set.
    looks_inside: bool = False  # It tests them or loops over them, before torch sees them.


_PLAIN = Constructor(["params"])


def _unseen(likely: Constructor) -> Constructor:
    advice = "its class may rely on a set; give it an ordered list by hand"
    return likely._replace(obstacle=NoFix(advice), looks_inside=True)


def given_parameters(module: Module, call: ast.Call) -> tuple[ast.expr | None, Constructor]:
    """What an optimiser's constructor is given to optimise."""
    explicit_self = []
    if last_name(call.func) == "__init__":
        cls = enclosing_class(module, call)
        found = cls and _inherited(module, cls)
        explicit_self = ["self"] if call.args and dotted(call.args[0]) == "self" else []
    else:
        found = _constructor(module, call.func)
    if not found:
        return None, _PLAIN
    return bind(call, explicit_self + found.positional).get(found.parameters), found


def _constructor(module: Module, node: ast.expr) -> Constructor | None:
    if _is_torch_optimizer(module, node):
        meanings = module.meanings(node)
        return _unseen(_PLAIN) if None in meanings and len(meanings) > 1 else _PLAIN
    home = module
    cls: ast.AST | None = definition(module, node) if isinstance(node, ast.Name) else None
    if not cls and (found := module.imported(node)):
        home, cls = found.module, found.binding.node
    declared = _PLAIN if _is_optimizer_name(module.alias_of(node)) else None
    if isinstance(cls, Function):
        return declared and _written(home, cls, cls.name, positional_names(cls))
    if not isinstance(cls, ast.ClassDef):
        return declared
    inherited = _inherited(home, cls) or declared
    written = method(home, cls, "__init__")
    if not inherited or not written:
        return inherited
    if not (names := positional_names(written)[1:]):
        rest = written.args.vararg
        is_used = rest and any(_uses_besides_passing_on(home, written, rest.arg))
        return _unseen(inherited) if is_used else inherited
    own = _written(home, written, f"{cls.name}.__init__", names)
    return own._replace(
        obstacle=own.obstacle or inherited.obstacle,
        looks_inside=own.looks_inside or inherited.looks_inside,
    )


def _inherited(module: Module, cls: ast.ClassDef) -> Constructor | None:
    """That of the first optimiser among the ancestors that the class's file does not define."""
    bases = (base for own in lineage(module, cls) for base in own.bases)
    is_first = True  # A mixin from another file may get the parameters before it.
    for base in bases:
        if not definition(module, base):
            if found := _constructor(module, base):
                return found if is_first else _unseen(found)
            is_first &= is_foreign(module.resolve(base))
        elif _is_optimizer_name(module.alias_of(base)):
            return _PLAIN
    return None


def _written(module: Module, function: Function, label: str, names: list[str]) -> Constructor:
    passing_on = {
        call: dotted(given)
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and last_name(call.func) == "__init__"
        if (given := given_parameters(module, call)[0])
    }
    usual = "params" if "params" in names or not names else names[0]
    name = next((n for n in names if n in passing_on.values()), usual)
    uses = set(_uses_besides_passing_on(module, function, name))
    if uses - {"iter", "test"}:
        advice = f"`{label}` may rely on a set; give it an ordered list by hand"
        return Constructor(names, name, NoFix(advice), True)
    return Constructor(names, name, None, bool(uses))


def _is_optimizer_name(name: str | None) -> bool:
    return bool(name and name.startswith("torch.optim.") and name.rpartition(".")[2] in OPTIMIZERS)


def _is_torch_optimizer(module: Module, node: ast.expr) -> bool:
    match module.value(node):
        case ast.Call(func=ast.Name(id="getattr"), args=[package, *_]):
            return module.resolve(package) == "torch.optim"
    return any(map(_is_optimizer_name, module.meanings(node)))


def _uses_besides_passing_on(module: Module, constructor: Function, name: str) -> Iterator[str]:
    """The fields of the nodes that hold them."""
    for use in module.uses(name):
        if isinstance(use, ast.Name) and module.scopes.owner(name, use) is constructor:
            _, parent, field, _ = module.tree.link(use)
            if isinstance(parent, ast.keyword | ast.Starred):
                parent = module.tree.parent(parent)
            function = parent.func if isinstance(parent, ast.Call) else None
            if not function:
                yield field
            elif dotted(function) in ("list", "len", "tuple"):
                yield "iter"
            elif last_name(function) != "__init__" and not _is_torch_optimizer(module, function):
                yield field
