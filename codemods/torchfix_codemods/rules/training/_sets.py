"""Whether an expression holds a set."""

import ast

from torchfix.api import Code, Module, Value, Values, dotted, last_name, string, values

SET_METHODS = {"copy", "difference", "intersection", "symmetric_difference", "union"}
_MAKERS = ("builtins.set", *(f"builtins.set.{name}" for name in SET_METHODS))
_OPERATORS = ast.Sub | ast.BitOr | ast.BitAnd | ast.BitXor


def has_sets(module: Module) -> bool:
    """Whether the file itself makes or declares any."""
    tree = module.tree
    calls = filter(None, map(module.call_of, module.uses("keys")))
    declared = (
        node
        for word in {"set", "Set"} & module.words
        for node in (*tree.near(word, ast.arg), *tree.near(word, ast.AnnAssign))
    )
    return bool(
        module.uses("set")
        or tree.near("{", ast.Set)
        or tree.near("{", ast.SetComp)
        or any(_combines_keys(tree.parent(call)) for call in calls)
        or any(map(_is_annotated_set, declared))
    )


def may_be_set(module: Module, node: ast.AST) -> bool:
    return _holds_set(values(module, node, until=is_given_to_class, through=_typed_by))


def is_near_a_set(module: Module, node: ast.expr) -> bool:
    """As `may_be_set`, but cheap: it follows no parameter, other object or other file."""
    return _holds_set(values(module, node, "file", _is_from_outside, _typed_by))


def _holds_set(found: Values) -> bool:
    return any(map(_is_set, found)) or any(map(_is_declared_set, found.route))


def _is_from_outside(code: Code) -> bool:
    match code.node:
        case ast.Call(ast.Attribute(owner, name)) | ast.Attribute(owner, name):
            is_stored = (
                isinstance(code.node, ast.Attribute) and code.module.reaching(code.node).bindings
            )
            return (
                not is_stored and name not in SET_METHODS and dotted(owner) not in ("self", "cls")
            )
    return isinstance(code.node, ast.arg)


def is_surely_set(module: Module, node: ast.expr) -> bool:
    found = values(module, node, through=_typed_by)
    may_change = any(code.is_outer_variable() for code in found.route)
    return found.all(_is_set) and found.is_closed and not may_change


def is_given_to_class(code: Code) -> bool:
    """A parameter of `__init__`. What a subclass is given is reported where that is called."""
    parent = code.module.tree.parent
    return isinstance(code.node, ast.arg) and code.at(parent(parent(code.node))).name == "__init__"


def _typed_by(code: Code) -> ast.expr | None:
    """Set algebra gives the type of its left side."""
    match node := code.node:
        case ast.BinOp(left, operator) if isinstance(operator, _OPERATORS):
            return None if _combines_keys(node) else left
        case ast.Call(ast.Attribute(owner, name) as method) if name in SET_METHODS:
            return None if code.module.resolve(method) else owner
    return None


def _is_set(value: Value) -> bool:
    is_made = value.kind == "made" and value.of in _MAKERS
    return is_made or isinstance(value.node, ast.Set | ast.SetComp) or _combines_keys(value.node)


def _combines_keys(node: ast.AST) -> bool:
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, _OPERATORS):
        return False
    sides = (node.left, node.right)
    return any(isinstance(side, ast.Call) and last_name(side.func) == "keys" for side in sides)


def _is_declared_set(code: Code) -> bool:
    """A parameter, or the value of an assignment."""
    holder = code.node if isinstance(code.node, ast.arg) else code.module.tree.parent(code.node)
    return _is_annotated_set(holder)


def _is_annotated_set(node: ast.AST) -> bool:
    annotation = getattr(node, "annotation", None)
    while isinstance(annotation, ast.Subscript | ast.BinOp):
        annotation = next(ast.iter_child_nodes(annotation))
    text = (string(annotation) or last_name(annotation)) if annotation else ""
    return text.removeprefix("typing.").partition("[")[0].partition(" ")[0] in ("set", "Set")
