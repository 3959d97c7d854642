"""Follows what TorchScript made, to see whether plain Python can take its place."""

import ast
import re

from torchfix.api import (
    Function,
    Module,
    Unprovable,
    dotted,
    last_name,
    lineage,
    method,
    passed,
)
from torchfix_codemods.rules.torchscript._files import File, reads, uses

_SAVES = (
    "save",
    "save_to_buffer",
    "_save_for_lite_interpreter",
    "_save_to_buffer_for_lite_interpreter",
)
_OWN_MEMBERS = (
    *_SAVES,
    *("_c", "code", "code_with_constants", "define", "get_debug_state", "graph", "graph_for"),
    *("inlined_graph", "original_name", "qualified_name", "schema"),
)
# The methods that return their module, and those that take something out of a container.
_PASS_ON = {
    *(
        "bfloat16",
        "cpu",
        "cuda",
        "double",
        "eval",
        "float",
        "half",
        "requires_grad_",
        "to",
        "train",
    ),
    *("get", "items", "pop", "values"),
}
_COMPILERS = ("torch.jit.script", "torch.jit.trace", "torch.jit.trace_module")
_FREEZES = ("torch.jit.freeze", "torch.jit.optimize_for_inference")
# What takes TorchScript, or would trace plain Python and so lose its branches.
_SHIPS = (
    r"jit\.(?!script\b|trace|is_|annotate|fork|wait|ignore|unused|export|Final)\w|_jit\w*$"
    r"|onnx\.export|mobile|add_graph|coremltools|tensorrt|neuron|openvino|mlflow|bentoml|\btvm\b"
)
_HARMLESS = re.compile(r"(torch|torchvision|builtins|copy|functools|timeit)\.")
_HOLDERS = (
    ast.BoolOp | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Starred | ast.Await
    | ast.ListComp | ast.DictComp | ast.GeneratorExp
)  # fmt: skip
_ONLY_LOOKS = ast.Expr | ast.Compare | ast.UnaryOp | ast.FormattedValue | ast.If | ast.Assert
_BY_HAND = "export the model with `torch.export`, or keep this step on 2.15"


class Search:
    """Each method raises `Unprovable` at the first use that needs TorchScript.

    A strict search also raises where it loses sight of the value. The others are for values that
    the code cannot assume to be compiled, or whose author wrote them as Python.
    """

    def __init__(self) -> None:
        self.classes: list[tuple[File, ast.ClassDef]] = []  # Those whose instances it followed.
        self._redefined: set[str] = set()
        self._seen: set[tuple[ast.AST, bool]] = set()

    def value(self, file: File, node: ast.AST, strict: bool) -> None:
        if (node, strict) in self._seen:
            return
        self._seen.add((node, strict))
        tree = file.module.tree
        _, parent, field, _ = tree.link(node)
        if isinstance(parent, ast.Attribute):
            self._member(file, parent, strict)
        elif isinstance(parent, ast.Call | ast.keyword):
            call = tree.parent(parent) if isinstance(parent, ast.keyword) else parent
            if field != "func" and isinstance(call, ast.Call):
                self._argument(file, call, node, strict)
        elif isinstance(parent, ast.Assign):
            for target in parent.targets:
                self._stored(file, target, strict)
        elif isinstance(parent, ast.AnnAssign | ast.NamedExpr | ast.For | ast.comprehension):
            if field in ("value", "iter"):
                self._stored(file, parent.target, strict)
            if isinstance(parent, ast.NamedExpr):
                self.value(file, parent, strict)
        elif isinstance(parent, ast.IfExp):
            other = parent.orelse if field == "body" else parent.body
            if field != "test":
                self.value(file, parent, strict and not _is_plain(file.module, other, parent.test))
        elif isinstance(parent, _HOLDERS | ast.Subscript):
            self.value(file, parent, strict)
        elif isinstance(parent, ast.Return):
            self._returned(file, parent, strict)
        elif strict and not isinstance(parent, _ONLY_LOOKS):
            raise Unprovable(f"the result cannot be followed past {file.place(node)}")

    def function(self, file: File, function: Function) -> None:
        for where, use in uses(file, function):
            self.value(where, use, False)

    def instances(self, file: File, cls: ast.ClassDef) -> None:
        """Of the class and of its subclasses."""
        if (file, cls) in self.classes:
            return
        self.classes.append((file, cls))
        module = file.module
        for node in (node for owner in lineage(module, cls) for node in ast.walk(owner)):
            if isinstance(node, Function):
                self._redefined.add(node.name)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                self._redefined.add(node.attr)
        for node in ast.walk(cls):
            if isinstance(node, ast.Attribute) and dotted(node.value) == "self":
                self._require_plain_member(file, node)
        for where, use in uses(file, cls):
            parent = where.module.tree.parent(use)
            if isinstance(parent, ast.ClassDef):
                self.instances(where, parent)
            elif call := where.module.call_of(use):
                self.value(where, call, False)

    def _require_plain_member(self, file: File, node: ast.Attribute) -> None:
        if node.attr in _OWN_MEMBERS and node.attr not in self._redefined:
            if node.attr in _SAVES:
                raise Unprovable(f"{file.place(node)} saves it as TorchScript; {_BY_HAND}")
            raise Unprovable(
                f"{file.place(node)} uses `.{node.attr}`, which only TorchScript has; "
                "do without it, or look at the graph of `torch.export.export`"
            )

    def _member(self, file: File, node: ast.Attribute, strict: bool) -> None:
        self._require_plain_member(file, node)
        call = file.module.call_of(node)
        if call and node.attr in _PASS_ON:
            self.value(file, call, strict)
        elif not call and isinstance(file.module.tree.parent(node), ast.Attribute):
            self.value(file, node, False)  # A submodule is compiled too.

    def _argument(self, file: File, call: ast.Call, node: ast.AST, strict: bool) -> None:
        module = file.module
        name = module.resolve(call.func) or dotted(call.func) or last_name(call.func)
        if name in _COMPILERS:
            self.value(file, call, strict)
        elif name == "builtins.isinstance":
            if "Script" in module.code(call):
                raise Unprovable(f"{file.place(call)} tests whether it is TorchScript")
        elif found := file.defining(call.func):
            where, callee = found
            if isinstance(callee, ast.ClassDef):
                self.value(file, call, False)
            self._parameter(where, callee, call, node, strict)
        elif name in _FREEZES:
            advice = "delete that call, and run the fix again"
            raise Unprovable(f"{file.place(call)} hands it to `{name}`; {advice}")
        elif re.search(_SHIPS, name):
            raise Unprovable(f"{file.place(call)} hands it to `{name}`; {_BY_HAND}")
        elif _HARMLESS.match(name):
            self.value(file, call, False)
        elif isinstance(call.func, ast.Attribute) and call.func.attr == "append":
            self._stored(file, call.func.value, strict)
        elif strict:
            raise Unprovable(
                f"{file.place(call)} passes it to `{name}`, which may need TorchScript"
            )

    def _parameter(
        self,
        file: File,
        callee: Function | ast.ClassDef,
        call: ast.Call,
        node: ast.AST,
        strict: bool,
    ) -> None:
        function = (
            method(file.module, callee, "__init__") if isinstance(callee, ast.ClassDef) else callee
        )
        given = passed(call, function) if function else {}
        names = [name for name, value in given.items() if value is node]
        bound = file.module.scopes.bindings(function, names[0]) if function and names else []
        parameters = [binding.node for binding in bound if isinstance(binding.node, ast.arg)]
        if strict and not parameters:
            raise Unprovable(f"the result cannot be followed into `{callee.name}`")
        for use in (use for parameter in parameters for use in reads(file.module, parameter)):
            self.value(file, use, strict)

    def _stored(self, file: File, target: ast.expr, strict: bool) -> None:
        module = file.module
        if isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                self._stored(file, element, strict)
        elif isinstance(target, ast.Subscript | ast.Starred):
            self._stored(file, target.value, strict)
        elif isinstance(target, ast.Name) and isinstance(target.ctx, ast.Load):  # A container.
            for binding in module.reaching(target).bindings:
                if strict and not binding.value:
                    raise Unprovable(f"the result cannot be followed past {file.place(target)}")
                for where, use in uses(file, binding.node):
                    self.value(where, use, strict)
        elif isinstance(module.tree.scope(target), ast.ClassDef):
            raise Unprovable(
                f"{file.place(target)} puts it in a class, where a Python function would become a "
                "method; unwrap it by hand, with `staticmethod` there"
            )
        else:
            optional, is_variable = is_optional(module, target), isinstance(target, ast.Name)
            # Another file's attribute of that name may be anything.
            is_strict_elsewhere = strict and is_variable and not optional
            for where, use in uses(file, target):
                if where != file:
                    self.value(where, use, is_strict_elsewhere)
                else:
                    may_be_plain = optional and _runs_either_way(module, target, use)
                    self.value(file, use, strict and not may_be_plain)

    def _returned(self, file: File, statement: ast.Return, strict: bool) -> None:
        function = file.module.tree.body_scope(statement)
        assert isinstance(function, Function)
        found = list(uses(file, function))
        if strict and not found:
            raise Unprovable(f"`{function.name}` returns it to code that may need TorchScript")
        is_property = any("property" in last_name(d) for d in function.decorator_list)
        for where, use in found:
            if result := use if is_property else where.module.call_of(use):
                self.value(where, result, strict)
            elif strict:
                raise Unprovable(f"the result cannot be followed past {where.place(use)}")


def _is_plain(module: Module, value: ast.expr, *tests: ast.expr) -> bool:
    """Whether this alternative to a compiled value is Python, and not chosen for being compiled."""
    is_compiled = "jit." in ast.unparse(value) or any("Script" in module.code(t) for t in tests)
    return not is_compiled and not isinstance(value, ast.Constant)


def is_optional(module: Module, target: ast.expr) -> bool:
    """As in `if args.jit: model = torch.jit.script(model)`."""
    tests = [test for test, _ in module.control.branches(target)]
    earlier = module.reaching(target, module.tree.statement(target)).bindings
    if isinstance(target, ast.Name):
        earlier = module.scopes.visible(target.id, target)
    values = [b.value or target for b in earlier if b.node is not target]
    return bool(tests) and any(_is_plain(module, value, *tests) for value in values)


def _runs_either_way(module: Module, target: ast.expr, use: ast.expr) -> bool:
    """Whether `use` also runs where the branch that compiles was not taken."""
    around, own = (
        {(ast.dump(test), holds) for test, holds in module.control.branches(node)}
        for node in (use, target)
    )
    return not own <= around and [b.node for b in module.reaching(use).bindings] != [target]
