"""What the objects of the project's own classes store."""

import ast
from collections.abc import Iterator

from torchfix.analysis.arguments import argument_values, bind
from torchfix.analysis.definitions import ancestry
from torchfix.analysis.module import Code, Frame, Module
from torchfix.analysis.tree import Function, last_name, string
from torchfix.analysis.values import calls
from torchfix.analysis.values.model import Value


def fields(instance: Value, name: str | None = None) -> Iterator[Code]:
    """What an object of one of the project's classes stores under `name`, or under any."""
    assert instance.own_class
    family, frame = ancestry(instance.own_class), construction(instance)
    is_hidden = False
    if isinstance(call := instance.node, ast.Call) and not family.method("__init__"):
        # The `__init__` that a dataclass gets.
        declared = (each for cls in family.classes[::-1] for each in getattr(cls.node, "body", ()))
        order = [last_name(each.target) for each in declared if isinstance(each, ast.AnnAssign)]
        if name is None:
            yield from map(instance.code.at, argument_values(call))
        elif given := bind(call, order).get(name):
            yield instance.code.at(given)
            is_hidden = True
    for cls in family.classes:
        for member in getattr(cls.node, "body", ()):
            if isinstance(member, Function):
                yield from (Code(cls.module, n, frame) for n in _given_by(cls.module, member, name))
            elif not is_hidden and (target := _class_variable(member, name)):
                yield cls.at(target)
                is_hidden = name is not None  # It hides those of the bases.


def _given_by(module: Module, method: Function, name: str | None) -> list[ast.AST]:
    """What a method stores under the name, or returns as a property."""
    if method.name == name and any(each.endswith("property") for each in calls.decorators(method)):
        return [each.value for each in module.fact(calls.returns, method) if each.value]
    stored = module.fact(_stored_by, method)
    return [node for key in ([name] if name else stored) for node in stored.get(key, ())]


def construction(instance: Value) -> Frame | None:
    """The calls of `__init__` that made it."""
    call, cls = instance.code, instance.of
    if not isinstance(call.node, ast.Call) or not isinstance(cls, Code):
        return call.frame
    frame, skipped = None, 0
    # Each `__init__` on the way up, with the call that reaches it.
    while init := ancestry(cls).method("__init__", skipped):
        if frame and frame.enters(init.node):
            break
        frame = Frame(init, call, 1, frame)
        if not (upward := _upward_call(init.module, init.node)):
            break
        call = Code(init.module, upward, frame)
        cls, skipped = init.at(init.module.tree.parent(init.node)), 1
    return frame


def _upward_call(module: Module, init: ast.AST) -> ast.Call | None:
    """Its `super().__init__(...)`."""
    uses = module.uses("__init__", init)
    upward = (use for use in uses if isinstance(getattr(use, "value", None), ast.Call))
    return next(filter(None, map(module.call_of, upward)), None)


def _stored_by(module: Module, method: Function) -> dict[str | None, list[ast.AST]]:
    """What a method stores on `self`, by name, which is None where it is computed."""
    found: dict[str | None, list[ast.AST]] = {}
    for use in module.uses("self", method):
        match holder := module.tree.parent(use):
            case ast.Attribute(attr=name, ctx=ast.Store()):
                bindings = module.scopes.bindings(module.tree.scope(holder), f"self.{name}")
                found.setdefault(name, []).extend(b.source for b in bindings if b.node is holder)
            case ast.Attribute(attr=setter) if setter.startswith("register_"):
                call = module.call_of(holder)
                if call and call.args[1:]:
                    found.setdefault(string(call.args[0]), []).append(call.args[1])
            case ast.Call(ast.Name("setattr"), [owner, key, value]) if owner is use:
                found.setdefault(string(key), []).append(value)
    return found


def _class_variable(member: ast.AST, name: str | None) -> ast.AST | None:
    """Without a name, only a field, which each object has its own of."""
    match member:
        case ast.AnnAssign(ast.Name(own) as target, annotation):
            is_field = name is None and "ClassVar" not in ast.unparse(annotation)
            return target if is_field or own == name else None
        case ast.Assign(targets):
            return next((target for target in targets if last_name(target) == name), None)
    return member if isinstance(member, ast.ClassDef) and member.name == name else None
