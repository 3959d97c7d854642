"""An attribute or method of one of PyTorch's classes was removed or deprecated, or is read-only.

It is found on an object whose class the file shows: one that it makes, a tensor that it makes or
annotates, or `self` in a subclass. The type of an object is rarely written down, so a few members
are also found by their name alone: the old linear algebra methods of tensors, such as
`x.cholesky()`, those of named tensors, such as `refine_names`, and members of profiler events,
`ProcessGroup` and the classes for symbolic shapes. Members that the file defines itself, or that
the project patches in, are left alone, and so is a tensor's method by name if the project has a
method of that name. Nothing is fixed.

An assignment to a member that has become a read-only property is reported too, as is one by which
a subclass sets an attribute of its own that now has the name of such a property.
"""

import ast
from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, dotted, string
from torchfix_codemods.idioms.instances import class_of, defines
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import (
    Change,
    change_of,
    lost_trait,
    on_target,
    read_only_members,
    release_name,
)
from torchfix_codemods.releases.rows import last_part
from torchfix_codemods.releases.settings import BY_NAME_ALONE
from torchfix_codemods.rules.api_changes._mentions import members

# What a file that handles such an object says somewhere.
_CLUES = {"FunctionEvent": "profil", "ProcessGroup": "distributed"}
_OTHER_MATRICES = ("gpytorch", "linear_operator", "sympy")  # Theirs have such methods too.


def check(module: Module, context: Context) -> Iterator[Report]:
    for name, row in on_target(module, context, _candidates).items():
        cls, _, member = name.rpartition(".")
        for use in module.uses(member):
            if not isinstance(use, ast.Attribute) or not _may_be(module, context, use, name):
                continue
            if is_guarded(module, use, member, member.replace("cuda", "device")):
                continue
            if _is_fallback(module, use, cls) or defines(module, member):
                continue
            if not is_supplied(module, context, name):
                yield row.report(use, NoFix(row.advice), f"`{last_part(cls)}.{member}`")
    for name, since in on_target(module, context, _read_only).items():
        yield from _assignments(module, name, since)


def _read_only(module: Module, target: str) -> dict[str, str]:
    names = sorted(members(module, target, read_only_members))
    return {name: since for name in names if (since := lost_trait(name, index.SETTABLE, target))}


def _assignments(module: Module, name: str, since: str) -> Iterator[Report]:
    cls, _, member = name.rpartition(".")
    for use in module.tree.near(member, ast.Attribute):
        if use.attr != member or not isinstance(use.ctx, ast.Store):
            continue
        own = module.tree.all(ast.ClassDef)
        if any(module.scopes.bindings(c, word) for c in own for word in (member, "__setattr__")):
            continue
        if class_of(module, use.value, member) == cls and not is_guarded(module, use):
            message = f"`{last_part(cls)}.{member}` is read-only since {release_name(name, since)}"
            advice = "make the object with that value, or keep yours under another name"
            yield Report(use, message, NoFix(advice), since=since)


def _candidates(module: Module, target: str) -> dict[str, Change]:
    named = (name for name in BY_NAME_ALONE if last_part(name) in module.words)
    names = sorted({*named, *module.fact(members, target)})
    return {name: row for name in names if (row := change_of(name, target))}


def _may_be(module: Module, context: Context, use: ast.Attribute, name: str) -> bool:
    cls = name.rpartition(".")[0]
    if module.resolve(use):  # A dotted name, which the rules on names look up.
        return False
    known = class_of(module, use.value, use.attr)
    if known == cls or name not in BY_NAME_ALONE:
        return known == cls
    if known and change_of(f"{known}.{use.attr}", module.target):  # It is reported as that.
        return False
    owner = last_part(cls)
    if owner == "Tensor":
        return _is_tensor_method(module, context, use)
    # Kineto's events keep methods of the same names.
    return _CLUES.get(owner, "") in module.text and not (
        owner == "FunctionEvent" and module.call_of(use)
    )


def _is_fallback(module: Module, use: ast.Attribute, cls: str) -> bool:
    """Whether `hasattr` on the same object takes the target another way."""
    for test, holds in module.control.conditions(use):
        match test:
            case ast.Call(ast.Name("hasattr"), [asked, member]) if dotted(asked) == dotted(
                use.value
            ):
                if index.exists(f"{cls}.{string(member)}", module.target) is (not holds):
                    return True
    return False


def _is_tensor_method(module: Module, context: Context, use: ast.Attribute) -> bool:
    """A function of the same name, such as `backend.qr(matrix)`, is given the matrix."""
    call = module.call_of(use)
    if not call or dotted(use.value) == "self" or any(n in module.text for n in _OTHER_MATRICES):
        return False
    operands = [argument for argument in call.args if not isinstance(argument, ast.Constant)]
    fits = use.attr == "refine_names" or len(operands) == (
        use.attr in ("triangular_solve", "align_as")
    )
    return fits and not own_method(module, context, use.attr)


rule = Rule("TOR533", "changed-member", __doc__, ("torch",), check)
