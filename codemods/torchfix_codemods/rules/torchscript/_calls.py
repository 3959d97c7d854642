"""The fix for a call of `script` or `trace` whose result is only run."""

import ast

from torchfix.api import (
    Fix,
    Module,
    RemoveStatement,
    Unprovable,
    Unwrap,
    bind,
    dotted,
    last_name,
    lineage,
    start,
    unpacked,
)
from torchfix_codemods.idioms.torchscript import compiled_with
from torchfix_codemods.rules.torchscript._dialect import attributes, require_python, source_of
from torchfix_codemods.rules.torchscript._files import File
from torchfix_codemods.rules.torchscript._flow import Search, is_optional

SLOWER = "plain Python may be slower, so measure it"
_FIRST_PARAMETER = {"script": "obj", "trace": "func", "trace_module": "mod"}


def unwrapped(file: File, call: ast.Call, kind: str) -> Fix:
    module = file.module
    first = _FIRST_PARAMETER.get(kind, "")
    given = bind(call, [first]).get(first) if first else None
    if not given or unpacked(call) or module.tree.is_in_f_string(call):
        raise Unprovable("the call has a form that cannot be rewritten")
    if last_name(given) == "forward":
        raise Unprovable("a trace of `forward` is a whole module; put the module in its place")
    require_no_test(file, call)
    Search().value(file, call, True)
    _require_no_twin(file, call, given)
    targets = getattr(module.tree.parent(call), "targets", ())
    runs_as_python = any(is_optional(module, target) for target in targets)
    if kind == "script" and not runs_as_python and (found := source_of(file, given)):
        _require_same_in_python(*found, any("state_dict" in word for word in module.words))
    note = SLOWER
    if kind != "script":
        note += "; branches and `train()` take effect again"
    warning = lost_branches(file) if kind == "script" else None
    removed = _needless(module, call, given)
    if removed and (tests := module.control.branches(call)):
        test = " ".join(module.code(tests[-1].test).split())
        if "__name__" not in test:
            idle = f"`{test}` no longer turns TorchScript on, so drop any option that is left idle"
            warning = "; ".join(filter(None, (idle, warning)))
    edit = RemoveStatement(removed) if removed else Unwrap(call, given)
    return Fix([edit], safe=False, note=note, warning=warning)


def exports_to_onnx(module: Module) -> bool:
    return bool(module.references("torch.onnx.export"))


def lost_branches(file: File) -> str | None:
    """For a module, which has no `script_if_tracing`. Another one may hold it and be exported."""
    if exporter := file.first_that(exports_to_onnx, "onnx"):
        return f"if {exporter} exports this module by tracing, it now keeps only the branches taken"
    return None


def require_no_test(file: File, node: ast.AST) -> None:
    """A test of TorchScript would still pass without it, and show nothing."""
    tree = file.module.tree
    names = (getattr(link.parent, "name", "") for link in tree.links(node) if link.field == "body")
    is_in_test = file.context.project.is_test(file.module.path) and any(
        "test" in name.lower() for name in names
    )
    holder = tree.parent(node)
    is_dropped = [*map(dotted, getattr(holder, "targets", ()))] == ["_"]
    if is_in_test or is_dropped or isinstance(holder, ast.Expr):
        raise Unprovable(
            "this checks that the code works as TorchScript; "
            "delete the check, or make it one of `torch.compile` or `torch.export`"
        )


def _require_no_twin(file: File, call: ast.Call, given: ast.expr) -> None:
    """The compiled module has its own mode and attributes, and is often compared with the other."""
    module, tree = file.module, file.module.tree
    while isinstance(given, ast.Call) and isinstance(given.func, ast.Attribute):
        given = given.func.value
    own = set(module.reaching(given).bindings)
    for use in module.uses(last_name(given), tree.body_scope(call)):
        is_later = start(use) > start(call) and not tree.contains(call, use)
        if (
            not is_later
            or dotted(use) != dotted(given)
            or tree.body_scope(use) is not tree.body_scope(call)
        ):
            continue
        reaching = set(module.reaching(use).bindings)
        is_run = module.call_of(use) or last_name(tree.parent(use)) in ("train", "eval")
        if is_run and reaching == own and not module.control.exclusive(call, use):
            raise Unprovable(
                f"{file.place(use)} still uses `{dotted(use)}`, which would be the same object; "
                "keep one of them, or compare with `torch.compile`"
            )


def _require_same_in_python(file: File, source: ast.AST, minds_state: bool) -> None:
    module = file.module
    roots = lineage(module, source) if isinstance(source, ast.ClassDef) else [source]
    classes = [node for node in compiled_with(module, roots) if isinstance(node, ast.ClassDef)]
    members = [member for cls in classes for member in cls.body]
    exported = [m for m in members if "export" in map(last_name, getattr(m, "decorator_list", ()))]
    require_python(file, [*roots, *exported])
    for cls in sorted(classes, key=start):
        for call, _ in attributes(module, cls):
            raise Unprovable(
                f"{file.place(call)} needs the compiler to unpack `torch.jit.Attribute`; "
                "assign the value itself, and run the fix again"
            )
        if minds_state and "persistent=False" in ast.unparse(cls):
            raise Unprovable(
                f"`{cls.name}` has a buffer that is in its state dict only when it is compiled; "
                "remove the call, and load old checkpoints without that key"
            )


def _needless(module: Module, call: ast.Call, given: ast.expr) -> ast.stmt | None:
    """What would be left as `model = model`, with an `if` that holds nothing else."""
    statement = module.tree.parent(call)
    if not isinstance(statement, ast.Assign) or not dotted(given):
        return None
    if [dotted(target) for target in statement.targets] != [dotted(given)]:
        return None
    match holder := module.tree.parent(statement):
        case ast.If(test, [_], []) if not module.code(holder).startswith("elif"):
            if not any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(test)):
                return holder
    return statement
