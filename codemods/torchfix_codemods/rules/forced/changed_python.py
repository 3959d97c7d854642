"""What Python 3.11 does in another way."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Code,
    Context,
    Embed,
    Fix,
    Module,
    NoFix,
    Report,
    Rule,
    Uses,
    WrapInCall,
    ancestry,
    bind,
    definitions,
    last_name,
)
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.refusals import is_swallowed

_SAMPLE = """`random.sample` takes no set or view of a dict on Python 3.11, which torch 2.15 needs.

The fix makes a list of it, which gives the sample that older Pythons gave.
"""
_FORMAT = """On Python 3.11, an f-string gives `Unit.MEGA` for a member of a `(str, Enum)`.

Older Pythons gave its value, and so for `(int, Enum)`. It is reported where a member is named in
the f-string itself, and a job or pin shows that the project runs on an older Python.

The fix adds `.value`. It is unsafe, since the code may run on a newer Python too.
"""
_MIXED_IN = {"builtins.str", "builtins.int", "builtins.float"}


def _check_samples(module: Module, context: Context) -> Iterator[Report]:
    for call in module.calls("random.sample"):
        given = bind(call, ("population",)).get("population")
        if given and _is_unordered(module, module.value(given)):
            message = "`random.sample` needs a sequence on Python 3.11"
            method = getattr(getattr(module.value(given), "func", None), "attr", "")
            rival = own_method(module, context, method) if method else None
            note = rival and f"check that this is no `{method}` of {rival}"
            if is_swallowed(module, context, call):  # The Python may be new already.
                note = "a handler may hide this error today"
            fix = Fix([WrapInCall(given, ("list",))], not note, note)
            made = fix if module.is_builtin("list", call) else NoFix("make a list of it")
            yield Report(given, message, made, "warns" if rival else None)


def _is_unordered(module: Module, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.BitAnd | ast.BitOr):
        return _is_unordered(module, module.value(node.left))
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Set | ast.SetComp)
    is_view = getattr(node.func, "attr", "") in ("keys", "items") and not node.args
    return is_view or module.resolve(node.func) in ("builtins.set", "builtins.frozenset")


def _check_formats(module: Module, context: Context) -> Iterator[Report]:
    for field in module.tree.near("{", ast.FormattedValue):
        member = field.value
        if field.conversion == -1 and isinstance(member, ast.Attribute):
            if _is_mixed_member(module, member) and _ran_on_an_older_python(context):
                message = f"on Python 3.11 this gives the name of `{member.attr}`, not its value"
                fix = Fix([Embed(member, "....value")], False, "it keeps what older Pythons gave")
                yield Report(member, message, fix)


def _is_mixed_member(module: Module, member: ast.Attribute) -> bool:
    if last_name(member.value).islower():  # No class, and finding that out may parse other files.
        return False
    owner, *others = definitions(Code(module, member.value))
    if others or not isinstance(owner, Code) or not isinstance(owner.node, ast.ClassDef):
        return False
    family = ancestry(owner)
    if "enum.Enum" not in family.outside or _MIXED_IN.isdisjoint(family.outside):
        return False
    scopes = [(each.module.scopes, each.node) for each in family.classes]
    if any(own.bindings(node, name) for own, node in scopes for name in ("__str__", "__format__")):
        return False
    return any(each.value for each in owner.module.scopes.bindings(owner.node, member.attr))


def _ran_on_an_older_python(context: Context) -> bool:
    """A later round of an upgrade has raised what told that."""
    today = context.settings.evidence.get("came-from") or context.today
    return bool(today.runs_before("2.0")) or any(each.kind == "Python" for each in today.supported)


rules = (
    Rule("TOR581", "sampled-set", _SAMPLE, (Uses("random.sample"),), _check_samples, since="2.15"),
    Rule(
        "TOR582",
        "formatted-enum",
        _FORMAT,
        (Uses("f", "F", "fr", "rf"),),
        _check_formats,
        since="2.15",
        severity="changes-results",
    ),
)
