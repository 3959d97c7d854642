"""Code that TorchScript runs one way, and Python another way or not at all."""

import ast
import re
from collections.abc import Iterable

from torchfix.api import Function, Module, Unprovable, bind, last_name, start, stored_on_self
from torchfix_codemods.idioms.torchscript import compiled_with
from torchfix_codemods.rules.torchscript._files import File

_CHANGES_IN_PLACE = (
    "append",
    "clear",
    "extend",
    "insert",
    "pop",
    "remove",
    "reverse",
    "sort",
    "update",
)
_TAKES_NUMBERS = re.compile(
    r"torch\.(a?(sin|cos|tan)h?|abs|ceil|erf|exp|expm1|floor|log|log10|log1p|pow|round|sqrt)"
)
_MAX_WRAPPERS = 10


def source_of(file: File, node: ast.expr) -> tuple[File, Function | ast.ClassDef] | None:
    """The project's function that `node` is, or the class of which it is an instance."""
    node = origin(file.module, node)
    found = file.defining(node.func if isinstance(node, ast.Call) else node)
    is_result = found and isinstance(node, ast.Call) and isinstance(found[1], Function)
    return None if is_result else found


def origin(module: Module, node: ast.expr) -> ast.expr:
    """What made a module or tensor, before methods such as `.eval()` and `.to(device)`."""
    for _ in range(_MAX_WRAPPERS):
        node = module.value(node)
        if len(stored := stored_on_self(module, node)) == 1 and stored[0].value:
            node = stored[0].value
        match node:
            case ast.Call(ast.Attribute(receiver) as function) if not module.resolve(function):
                node = receiver
            case ast.Call():
                break
    return node


def require_python(file: File, roots: Iterable[ast.AST]) -> None:
    """Raises `Unprovable` if the code that is compiled for these definitions needs the compiler."""
    pending = [(file, list(roots))]
    seen = set()
    for where, definitions in pending:
        module = where.module
        functions = (n for n in compiled_with(module, definitions) if isinstance(n, Function))
        for function in sorted(functions, key=start):
            if function in seen:
                continue
            seen.add(function)
            for node in ast.walk(function):
                if difference := _difference(module, function, node):
                    advice = "change that, and run the fix again"
                    raise Unprovable(f"{where.place(node)} {difference}; {advice}")
                if isinstance(node, ast.Call) and (found := where.defining(node.func)):
                    if found[0] != where:
                        pending.append((found[0], [found[1]]))


def _difference(module: Module, function: Function, node: ast.AST) -> str | None:
    match node:
        case ast.Call(callee) if module.resolve(callee) == "torch.jit.is_scripting":
            return "asks `is_scripting()`, so another branch would run"
        case ast.Call(ast.Name("isinstance"), [_, ast.Subscript()]):
            return "gives `isinstance` a generic type, which needs `torch.jit.isinstance`"
        case ast.Call(callee, [_, *_]) if _TAKES_NUMBERS.fullmatch(module.resolve(callee) or ""):
            if all(_is_number(module, argument) for argument in node.args):
                return f"gives `torch.{last_name(callee)}` a number, where Python needs a tensor"
        case ast.BinOp(left, ast.Add(), right) | ast.Compare(
            left, [ast.Eq() | ast.NotEq()], [right]
        ):
            for one, other in ((left, right), (right, left)):
                if _is_shape(module, one) and _is_list(module, other):
                    return "treats a shape as a list, which it is only in TorchScript"
        case ast.Subscript(changed, ctx=ast.Store() | ast.Del()):
            return _changed(module, function, changed)
        case ast.Call(ast.Attribute(changed, name)) if name in _CHANGES_IN_PLACE:
            return _changed(module, function, changed)
        case ast.AugAssign(changed, ast.Add(), added) if _is_list(module, added):
            return _changed(module, function, changed)
    return None


def _changed(module: Module, function: Function, node: ast.expr) -> str | None:
    if _is_shape(module, node):
        return "changes a shape, which is a list only in TorchScript"
    # A list is copied on its way from Python into compiled code, but not within that.
    is_entry = function.decorator_list or not module.uses(function.name)
    if is_entry and re.match(r"(typing\.)?(list|dict)\b", _declared(module, node).lower()):
        return "changes an argument, of which TorchScript made a copy"
    return None


def _declared(module: Module, node: ast.expr) -> str:
    """The type of a parameter, from its annotation or from a `# type:` comment."""
    bindings = module.reaching(node).bindings
    parameter = bindings[0].node if len(bindings) == 1 else None
    if not isinstance(parameter, ast.arg):
        return ""
    if parameter.annotation:
        return module.code(parameter.annotation)
    function = module.tree.parent(module.tree.parent(parameter))
    if not isinstance(function, Function):
        return ""
    header = "\n".join(module.lines[function.lineno - 1 : function.body[0].lineno])
    if not (comment := re.search(r"# type: *(\(.*\) *->.*)", header)):
        return ""
    try:
        types = ast.parse(comment[1], mode="func_type").argtypes
    except SyntaxError:
        return ""
    declared = dict(zip(function.args.args[::-1], types[::-1], strict=False))  # Without `self`.
    return ast.unparse(declared[parameter]) if parameter in declared else ""


def _is_shape(module: Module, node: ast.expr) -> bool:
    match module.value(node):
        case ast.Attribute(attr="shape") | ast.Call(ast.Attribute(attr="size"), [], []):
            return True
        case ast.Subscript(whole, ast.Slice()):
            return _is_shape(module, whole)
    return False


def _is_list(module: Module, node: ast.expr) -> bool:
    match module.value(node):
        case ast.List() | ast.ListComp() | ast.Call(ast.Name("list")) | ast.BinOp(ast.List()):
            return True
    return bool(re.match(r"(typing\.)?list\b", _declared(module, node).lower()))


def _is_number(module: Module, node: ast.expr) -> bool:
    match value := module.value(node):
        case ast.Constant(int() | float()) | ast.Call(ast.Name("float" | "int" | "len")):
            return True
        case ast.Call(ast.Attribute(attr="size"), [_]) | ast.Call(ast.Attribute(attr="item")):
            return True
        case ast.Subscript(whole):
            return _is_shape(module, whole)
        case ast.BinOp(left, _, right):
            return _is_number(module, left) and _is_number(module, right)
        case ast.UnaryOp(_, operand):
            return _is_number(module, operand)
    is_math = (module.resolve(getattr(value, "func", value)) or "").startswith("math.")
    return is_math or _declared(module, value) in ("int", "float")


def attributes(module: Module, cls: ast.ClassDef) -> list[tuple[ast.Call, ast.expr | None]]:
    """Each `torch.jit.Attribute` in the class, with its value. Only the compiler unpacks one."""
    calls = (c for c in module.calls("torch.jit.Attribute") if module.tree.contains(cls, c))
    return [(call, bind(call, ["value"]).get("value")) for call in calls]
