"""Adding a class to a handler, and whether that takes a `TypeError` from other code."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    AddArgument,
    Code,
    Context,
    ExtendTuple,
    Fix,
    Module,
    NoFix,
    executed,
    is_exit,
    last_name,
    start,
    string,
    values,
)
from torchfix_codemods.idioms.handlers import Catcher, widening_obstacle
from torchfix_codemods.idioms.unseen_imports import loaders_of
from torchfix_codemods.rules.exceptions import _complex_tables as tables
from torchfix_codemods.rules.exceptions._dtypes import operation

# The classes, and what lets a program go on after an error without naming its class.
_CATCHING = (
    *("BaseException", "Exception", "TypeError", "Thread", "apply_async", "create_task"),
    *("expectedFailure", "gather", "map_async", "submit", "xfail"),
)
_OLD = {"RuntimeError", "NotImplementedError"}
_OPERATIONS = {
    *tables.REJECT_COMPLEX,
    *tables.GIVE_COMPLEX,
    *tables.GIVE_REAL,
    *tables.REAL_FACTORIES,
    *("as_tensor", "cat", "clone", "conj", "contiguous", "cpu", "cuda", "detach", "flatten"),
    *("from_numpy", "mean", "reshape", "squeeze", "stack", "stft", "sum", "tensor", "to"),
    *("unsqueeze", "view"),
}
_GIVE_TUPLE = {"aminmax", "linalg.eig", "max", "min", "sort", "topk"}
_ONLY_CONTROL = (
    *(ast.Assign, ast.AnnAssign, ast.Break, ast.Continue, ast.Expr, ast.Pass, ast.Return),
    *(ast.Tuple, ast.keyword, ast.expr_context, ast.operator, ast.unaryop),
)


def widened(module: Module, context: Context, catcher: Catcher, new: str) -> Fix | NoFix:
    """`TypeError` is safe to add if the block raises none today, or if nothing catches one."""
    classes = catcher.place
    assert classes
    if obstacle := widening_obstacle(module, classes, new):
        return obstacle
    fix = Fix([ExtendTuple(classes, new)])
    if isinstance(classes, ast.Call) and classes is catcher.node:  # `suppress`
        fix = Fix([AddArgument(classes, new)])
    if new != "TypeError":
        return fix
    if line := _class_test(module, classes):
        return NoFix(f"line {line} tests the class too; add TypeError in both places")
    nodes = list(executed(*catcher.guarded))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}  # Judged with the call.
    unknown = (node for node in nodes if node not in called and not _is_understood(module, node))
    if line := next((start(node)[0] for node in unknown), None):
        if place := next(_catchers_in_program(module, context, classes), None):
            note = (
                f"line {line} may raise other TypeErrors; check that {place} does not expect them"
            )
            return fix._replace(safe=False, note=note)
    return fix


def _class_test(module: Module, classes: ast.expr) -> int | None:
    """A line with both the exception that was caught and the name of its old class."""
    tree = module.tree
    holders = (link.parent for link in tree.links(classes))
    holder = next(h for h in holders if isinstance(h, ast.ExceptHandler | ast.withitem | ast.stmt))
    target = getattr(holder, "optional_vars", None)
    name = last_name(target) if target else getattr(holder, "name", None)
    for test in executed(*getattr(tree.body_scope(classes), "body", ())) if name else ():
        if isinstance(test, ast.Call | ast.Compare) and start(test) > start(classes):
            parts = list(module.sources(test))
            made = {part.func for part in parts if isinstance(part, ast.Call)}
            said = {last_name(p) or getattr(p, "value", None) for p in parts if p not in made}
            if name in said and said & _OLD:
                return test.lineno
    return None


def _is_understood(module: Module, node: ast.AST) -> bool:
    """With nothing but tensors and literals, a `TypeError` would be there on every run."""
    if isinstance(node, _ONLY_CONTROL) or isinstance(getattr(node, "ctx", None), ast.Store):
        return not isinstance(node, ast.Subscript)
    if isinstance(node, ast.Call):
        name = (operation(module, node) or [""])[0]
        is_known = name in _OPERATIONS or name in tables.GIVE_NO_TENSOR - {"numpy"}
        return is_known or module.resolve(node.func) == "builtins.print"
    return isinstance(node, ast.expr) and (_is_literal(module, node) or _is_tensor(module, node))


def _is_literal(module: Module, node: ast.expr) -> bool:
    match node := module.value(node):
        case ast.List(items) | ast.Tuple(items):
            return all(_is_literal(module, item) for item in items)
        case ast.Constant(None):  # It often stands for a value that was not given.
            return False
        case ast.UnaryOp(operand=ast.Constant()) | ast.Constant() | ast.Slice():
            return True
        case ast.Name() if len(bindings := module.reaching(node).bindings) == 1:
            loop = module.tree.parent(bindings[0].node)
            if isinstance(loop, ast.For) and isinstance(loop.iter, ast.Tuple | ast.List):
                return all(_is_of_torch(module, dtype) for dtype in loop.iter.elts)
    return _is_of_torch(module, node)


def _is_of_torch(module: Module, node: ast.expr) -> bool:
    return (module.resolve(node) or "").partition(".")[0] == "torch"


def _is_tensor(module: Module, node: ast.expr) -> bool:
    """On every path. An annotation is no proof, since a caller may pass a list all the same."""
    found = values(module, node, "local", through=_tensor_if)
    is_replaced = any(map(_may_be_replaced, found.route))
    return (
        found.all(lambda value: _gives_tensor(value.code)) and found.is_closed and not is_replaced
    )


def _gives_tensor(code: Code) -> bool:
    found = operation(code.module, code.node) if isinstance(code.node, ast.Call) else None
    return bool(found and found[0] in _OPERATIONS - _GIVE_TUPLE)


def _tensor_if(code: Code) -> ast.expr | None:
    """What must be a tensor for this to be one."""
    match code.node:
        case ast.Attribute(inner, "real" | "imag" | "T") | ast.Subscript(inner):
            return inner
        case ast.BinOp(left, _, right):
            return right if _is_literal(code.module, left) else left
        case ast.Call(ast.Attribute(receiver) as method) if not code.module.resolve(method):
            return receiver if _gives_tensor(code) else None
    return None


def _may_be_replaced(code: Code) -> bool:
    """A global that a function reads, and that another file names."""
    neighbours = code.module.neighbours
    return bool(neighbours and code.is_outer_variable() and neighbours.importing(code.name) != [])


def _catchers_in_program(module: Module, context: Context, classes: ast.expr) -> Iterator[str]:
    for catcher in module.fact(_catchers):
        if not _is_beside(module, catcher, classes):
            yield f"line {start(catcher)[0]}"
    words = (*_CATCHING, "except", "finally", "__exit__")
    others = module.neighbours.in_program(*words) if module.neighbours else []
    if others is None:
        yield "the rest of the program"
    for other in (*(others or ()), *loaders_of(context, words)):
        if found := other.fact(_catchers):
            yield f"{context.project.label(other.path)}:{start(found[0])[0]}"


def _is_beside(module: Module, catcher: ast.AST, classes: ast.expr) -> bool:
    """Another handler at the top level is never around this one, not even through a call."""
    tree, attempt = module.tree, module.tree.statement(catcher)
    is_top = tree.body_scope(catcher) is tree.root is tree.body_scope(classes)
    return is_top and isinstance(attempt, ast.Try) and not tree.contains(attempt, classes)


def _catchers(module: Module) -> list[ast.AST]:
    """Any use of these classes but to raise or derive from one, and the ways that name none."""
    tree = module.tree
    found: list[ast.AST] = [
        use
        for name in _CATCHING
        for use in module.uses(name)
        if not (module.resolve(use) or "").startswith("torch.")
        and not isinstance(tree.statement(use), ast.Raise | ast.ClassDef)
    ]
    found += (handler for handler in tree.all(ast.ExceptHandler) if not handler.type)
    found += (method for method in tree.all(ast.FunctionDef) if method.name == "__exit__")
    found += (
        s for attempt in tree.all(ast.Try) for s in executed(*attempt.finalbody) if is_exit(s)
    )
    texts = tree.near("TypeError", ast.Constant)
    found += (doctest for doctest in texts if "TypeError:" in (string(doctest) or ""))
    return sorted(found, key=start)
