"""The fixes for `script`, `script_method` and `interface` as decorators, also under an alias."""

import ast
from collections.abc import Sequence

from torchfix.api import (
    Binding,
    Edit,
    Fix,
    Function,
    Module,
    RemoveDecorator,
    Replace,
    Spelling,
    Together,
    Unprovable,
    Unwrap,
    arms,
    dotted,
    enclosing_class,
    lineage,
    spell,
    start,
)
from torchfix_codemods.rules.torchscript._calls import (
    SLOWER,
    exports_to_onnx,
    lost_branches,
    require_no_test,
)
from torchfix_codemods.rules.torchscript._dialect import attributes, require_python
from torchfix_codemods.rules.torchscript._files import File, has_noqa, uses
from torchfix_codemods.rules.torchscript._flow import Search

_Definition = Function | ast.ClassDef


def undecorated(file: File, node: ast.expr, kind: str, is_traced: bool) -> Fix:
    """`is_traced` says that the file has a trace which no fix removes."""
    module = file.module
    _, _, field, position = module.tree.link(node)
    is_direct = field == "decorator_list"
    decorators, is_optional = (
        ([(file, node)], False) if is_direct else _behind_alias(file, node, kind)
    )
    decorated = [_decorated(*decorator) for decorator in decorators]
    edit = RemoveDecorator(decorated[0], position) if is_direct else _identity(module, node)
    if kind == "script_method":
        return _as_modules(file, decorated, edit, is_optional)
    if kind == "interface":
        if file.first_that(_saves_scripts, "jit"):
            raise Unprovable("a module that is still scripted and saved may need the interface")
        return Fix([edit], safe=False, note="the class is now an ordinary one")
    for (where, _), each in zip(decorators, decorated, strict=True):
        require_no_test(where, each)
        if isinstance(each, Function):
            Search().function(where, each)
        if not is_optional:
            _require_plain(where, each)
    is_traced = (
        is_traced
        or exports_to_onnx(module)
        or any(_traces(each.module) for each in file.users("jit", "onnx"))
    )
    if is_traced and decorated and all(isinstance(each, Function) for each in decorated):
        # A trace of plain Python would keep only the branches that its example takes.
        note = f"outside a trace, {SLOWER}"
        edits = _respelled(module, node, "torch.jit.script_if_tracing")
        return Fix(edits, safe=False, note=note, needs_torch="1.8")
    return Fix([edit], safe=False, note=SLOWER)


def _traces(module: Module) -> bool:
    return bool(module.references("torch.jit.trace", "torch.jit.trace_module")) or exports_to_onnx(
        module
    )


def _saves_scripts(module: Module) -> bool:
    is_called = any(map(module.call_of, module.uses("script")))
    return is_called and bool(module.uses("save"))


def _tests_for_script_module(module: Module) -> bool:
    return any("ScriptModule" in ast.unparse(call) for call in module.calls("builtins.isinstance"))


def _require_plain(file: File, definition: _Definition) -> None:
    if isinstance(definition, ast.ClassDef):
        require_python(file, definition.body)
        return
    require_python(file, [definition])
    # A compiled function is never bound to an instance, so it takes no `self`.
    is_member = isinstance(file.module.tree.scope(definition), ast.ClassDef)
    if is_member and "staticmethod" not in map(dotted, definition.decorator_list):
        raise Unprovable(
            f"in Python, the function on {file.place(definition)} would become a method; "
            "write `@staticmethod` in place of the decorator"
        )


def _identity(module: Module, node: ast.expr) -> Edit:
    match _other_arm(module, node):
        case choice, ast.Lambda(ast.arguments(args=[first, *_]), ast.Name(name)) as other if (
            name == first.arg
        ):
            return Replace(choice, module.code(other))
    is_arm = isinstance(module.tree.parent(node), ast.IfExp)
    return Replace(node, "(lambda fn: fn)" if is_arm else "lambda fn: fn")


def _other_arm(module: Module, node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """For a one-line `node if fast else other`: the whole, and `other`."""
    choice = module.tree.parent(node)
    if not isinstance(choice, ast.IfExp) or "\n" in module.code(choice):
        return None
    return choice, choice.orelse if node is choice.body else choice.body


def _behind_alias(
    file: File, node: ast.expr, kind: str
) -> tuple[list[tuple[File, ast.expr]], bool]:
    """The decorators that `alias = node` stands behind, and whether it can be something else.

    What they decorate then runs as Python already.
    """
    module = file.module
    holder = module.tree.parent(node)
    match module.tree.parent(holder) if isinstance(holder, ast.IfExp) else holder:
        case ast.Assign([ast.Name(name) as alias]) if not kind.startswith("trace"):
            values = (binding.value for binding in module.scopes.visible(name, alias))
            others = (module.resolve(arm) for value in values if value for arm in arms(value))
            is_optional = any(other != module.resolve(node) for other in others)
            found = list(uses(file, alias))
            for where, use in found:
                if where.module.tree.link(use).field != "decorator_list":
                    raise Unprovable(f"{where.place(use)} uses `{name}` as more than a decorator")
                if where != file and kind != "script":
                    raise Unprovable(f"the class on {where.place(use)} would have to change too")
            return found, is_optional
    raise Unprovable("it is neither called nor a decorator here")


def _decorated(file: File, decorator: ast.expr) -> _Definition:
    _, definition, _, position = file.module.tree.link(decorator)
    assert isinstance(definition, _Definition)
    if (file.module.resolve(decorator) or "").startswith("torch.jit.trace"):
        raise Unprovable("a trace needs example inputs")
    for inner in definition.decorator_list[position + 1 :]:
        is_inert = (file.module.resolve(inner) or "").startswith(("torch.jit.", "builtins."))
        if isinstance(definition, Function) and not is_inert:
            raise Unprovable(
                f"TorchScript ignores the decorator on {file.place(inner)}, and Python would not; "
                "delete this one, and that too unless it is wanted"
            )
    return definition


def _respelled(module: Module, node: ast.expr, name: str, known: str = "") -> list[Edit]:
    spelling = Spelling(known) if known else spell(module, name, node)
    if not spelling or "#" in module.code(node):
        raise Unprovable(f"`{name}` cannot be written here")
    return [Replace(node, spelling.code), *spelling.edits]


def _nn_before(module: Module, node: ast.expr) -> str:
    """`spell` would go through `torch`, which a file that imports `nn` does not do."""
    match module.scopes.visible("nn", node):
        case [Binding(alias, _, "torch.nn")] if start(alias) < start(node):
            if module.tree.statement(alias) in module.tree.root.body:
                return "nn.Module"
    return ""


def _as_modules(file: File, methods: Sequence[_Definition], edit: Edit, is_optional: bool) -> Fix:
    """A base changes for all that inherit from it, so their decorators are one set."""
    module = file.module
    owners = [cls for method in methods if (cls := enclosing_class(module, method))]
    bases_of = module.fact(_script_bases)
    bases = [base for owner in owners for base in bases_of[owner]]
    family = [c for c in module.tree.all(ast.ClassDef) if c in owners or {*bases_of[c]} & {*bases}]
    edits = [edit]
    for base in bases:
        match _other_arm(module, base):
            case choice, other if module.resolve(other) == "torch.nn.Module":
                edits.append(Replace(choice, module.code(other)))
            case _:
                edits += _respelled(module, base, "torch.nn.Module", _nn_before(module, base))
    search = Search()
    for cls in family:
        require_no_test(file, cls)
        compiled = [member for member in ast.walk(cls) if _is_script_method(file, member)]
        if not is_optional:
            require_python(file, [cls, *compiled])
        search.instances(file, cls)
    for where, cls in search.classes:
        for call, value in attributes(where.module, cls):
            if not value or not bases or cls not in family:
                raise Unprovable(
                    f"{where.place(call)} needs a `ScriptModule` to unpack `torch.jit.Attribute`; "
                    "assign the value itself, and run the fix again"
                )
            edits.append(Unwrap(call, value))
    tester = file.first_that(_tests_for_script_module, "ScriptModule", "RecursiveScriptModule")
    tested = tester and f"{tester} tests for `ScriptModule`, which this class no longer is"
    warning = "; ".join(filter(None, (tested, lost_branches(file)))) or None
    together = [Together(f"the move of `{family[0].name}` to `nn.Module`")] if family else []
    return Fix(edits, safe=False, note=SLOWER, warning=warning, together=together)


def _is_script_method(file: File, member: ast.AST) -> bool:
    module = file.module
    for decorator in getattr(member, "decorator_list", ()):
        if "torch.jit.script_method" in module.meanings(decorator):
            if has_noqa(module, decorator):
                raise Unprovable(f"the method on {file.place(member)} is to stay compiled")
            return True
    return False


def _script_bases(module: Module) -> dict[ast.AST, list[ast.expr]]:
    """For each class, where the file spells the `ScriptModule` that it inherits from."""
    spelled = {
        node
        for node in module.references("torch.jit.ScriptModule")
        if isinstance(node, ast.Attribute)
        or all(b.imported for b in module.reaching(node).bindings)
    }
    return {
        cls: [
            node
            for ancestor in lineage(module, cls)
            for base in ancestor.bases
            for node in module.sources(base)
            if isinstance(node, ast.expr) and node in spelled
        ]
        for cls in module.tree.all(ast.ClassDef)
    }
