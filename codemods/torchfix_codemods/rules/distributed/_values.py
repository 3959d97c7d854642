"""The values that a backend or a GPU may have, through assignments, callers and other files."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from torchfix.api import (
    Function,
    Module,
    argument_values,
    bind,
    default_of,
    definition,
    dotted,
    end,
    executed,
    is_none,
    last_name,
    passed,
    start,
    stored_on_self,
    string,
    unpacked,
)
from torchfix_codemods.idioms.start_up import is_main_guard

_MAX_STEPS = 200
_SPAWNERS = ("spawn", "start_processes")
_FILL_ATTRIBUTES = ("replace", "set_defaults")

PROCESS_INDEX = ast.Constant(0)  # Stands for the first argument that `spawn` gives.
UNSEEN = ast.Constant(...)  # Stands for whatever lies beyond what was followed.


class Value(NamedTuple):
    """Where following ended.

    A parameter or an attribute is an input that the project does not fill in, and a call of
    `add_argument` is whatever the user gives that option.
    """

    module: Module
    node: ast.AST

    def at(self, node: ast.AST) -> "Value":
        return Value(self.module, node)


def importing(module: Module, words: str) -> list[Module] | None:
    """The files with one of the words that can reach its groups. None if they are too many."""
    neighbours = module.neighbours
    return neighbours.importing(words) if neighbours and not module.fact(_is_script) else []


def in_program(module: Module, words: str) -> list[Module] | None:
    """The same for those that may run in one process with it."""
    neighbours = module.neighbours
    return neighbours.in_program(words, as_script=module.fact(_is_script)) if neighbours else []


def _is_script(module: Module) -> bool:
    """No importer can reach a call under the main guard, so the project need not be listed."""
    starts = module.uses("init_process_group")
    return bool(starts) and all(any(map(is_main_guard, module.control.branches(s))) for s in starts)


class Values:
    def __init__(self, module: Module, is_wide: bool = True, is_wary: bool = True) -> None:
        """Unless it `is_wide`, what other files pass or store counts as unseen.

        If it `is_wary`, a value that is assigned in plain sight may still be overwritten.
        """
        self._is_wary = is_wary
        self._module = module
        self._is_wide = is_wide

    def of(self, first: Value, until: Callable[[Value], bool] = lambda _: False) -> list[Value]:
        found: list[Value] = []
        pending, seen = [first], {first.node}
        for steps, value in enumerate(pending):
            if steps > _MAX_STEPS:
                return [*found, first.at(UNSEEN)]
            for each in [value] if until(value) else list(self._behind(value)) or [value]:
                if each.node is value.node:
                    found.append(each)
                elif each.node not in seen:
                    seen.add(each.node)
                    pending.append(each)
        return found or [first.at(UNSEEN)]

    def _behind(self, value: Value) -> Iterable[Value]:
        """One step back."""
        match node := value.node:
            case ast.IfExp():
                return map(value.at, [node.body, node.orelse])
            case ast.BoolOp(op=ast.Or(), values=[*first, last]):
                unless_unset = (v for each in first for v in self._behind(value.at(each)))
                return [*(v for v in unless_unset if not is_none(v.node)), value.at(last)]
            case ast.arg():
                return self._arguments(value, node)
            case ast.Name() | ast.Attribute():
                return list(self._assigned(value, node)) or [value]
            case ast.Call(args=[converted]) if last_name(node.func) in ("Backend", "str"):
                return [value.at(converted)]
            case ast.Call() if last_name(node.func) == "field" and "default" in bind(node):
                return [value.at(bind(node)["default"])]
            case ast.Call():
                return self._returned(value, node)
        return [value]

    def _assigned(self, value: Value, node: ast.Name | ast.Attribute) -> Iterator[Value]:
        module = value.module
        if isinstance(node.ctx, ast.Store):
            return  # The target of a loop or of an unpacking.
        if module.is_open(node):
            yield value.at(UNSEEN)
        if module.resolve(node):
            found = module.imported(node)
            if found and found.binding.value:
                yield Value(found.module, found.binding.value)
                yield from self._overwritten(found.name)
            return
        bindings, certain = module.reaching(node)
        stored = [] if certain else stored_on_self(module, node)
        yield from (value.at(binding.value or binding.node) for binding in bindings + stored)
        if isinstance(node, ast.Attribute) and not certain and not stored:
            fillers = self.fillers(node.attr)
            yield from fillers or [value.at(UNSEEN)]
            if not any(is_option(each.node) for each in fillers):
                yield value  # A file of settings may fill it too.
        elif _may_be_overwritten(module, node):
            own = module.tree.body_scope(node)
            yield from self._overwritten(last_name(node), own, isinstance(node, ast.Attribute))

    def _overwritten(
        self, name: str, besides: ast.AST | None = None, on_self_too: bool = False
    ) -> Iterator[Value]:
        """What other functions assign to it as an attribute, of an object or of a module."""
        modules = self._having(name) if self._is_wary else []
        if modules is None:
            yield Value(self._module, UNSEEN)
        for module in modules or ():
            for bound, binding in module.scopes.all():
                if bound.endswith(f".{name}") and (on_self_too or not bound.startswith("self.")):
                    if module.tree.body_scope(binding.node) is not besides:
                        yield Value(module, binding.value or UNSEEN)

    def _having(self, words: str) -> list[Module] | None:
        others = in_program(self._module, words) if self._is_wide else []
        return None if others is None else [self._module, *others]

    def fillers(self, name: str) -> list[Value]:
        """What the program puts into the attributes of that name, whichever object has them."""
        modules = self._having(f"{name}|{name.replace('_', '-')}")
        found = [] if modules else [Value(self._module, UNSEEN)]
        for module in modules or [self._module]:
            found += (Value(module, node) for node in module.fact(_fillers, name))
        return found

    def _arguments(self, value: Value, parameter: ast.arg) -> Iterator[Value]:
        module = value.module
        signature = module.tree.parent(parameter)
        function = module.tree.parent(signature)
        assert isinstance(signature, ast.arguments)
        if default := default_of(parameter, signature):
            yield value.at(default)
        calls = list(self._calls(module, function)) if isinstance(function, Function) else []
        for caller, call in calls:
            assert isinstance(function, Function)
            given = call and passed(call, function).get(parameter.arg)
            if given or not call or unpacked(call):
                yield Value(caller, given or UNSEEN)
        if not calls:
            yield value

    def _calls(
        self, module: Module, function: Function
    ) -> Iterator[tuple[Module, ast.Call | None]]:
        """None for a use whose arguments cannot be seen."""
        owner, neighbours = module.tree.parent(function), module.neighbours
        is_method = isinstance(owner, ast.ClassDef)
        is_constructor = isinstance(owner, ast.ClassDef) and function.name == "__init__"
        name = getattr(owner if is_constructor else function, "name", "")
        others: list[Module] | None = []
        if neighbours and self._is_wide:
            others = importing(module, name)
        elif is_method or not neighbours or neighbours.is_used_by_importers(name):
            others = None
        if others is None or set(map(last_name, function.decorator_list)) - {"record"}:
            yield module, None
        for each in [module, *(others or [])]:
            for use in each.uses_or_aliases(name):
                if each is module or is_method or not definition(each, use):
                    yield each, each.call_of(use) or _as_started(each, use)

    def _returned(self, value: Value, call: ast.Call) -> Iterator[Value]:
        found = value.module.imported(call.func)
        module = found.module if found else value.module
        function = found.binding.node if found else definition(module, call.func)
        for node in executed(*function.body) if isinstance(function, Function) else ():
            if isinstance(node, ast.Return):
                yield Value(module, node.value or UNSEEN)


def _may_be_overwritten(module: Module, node: ast.Name | ast.Attribute) -> bool:
    """A global that a function reads, or an attribute whose object others could reach."""
    tree, root = module.tree, (dotted(node) or "").partition(".")[0]
    is_global = module.scopes.owner(root, node) is tree.root
    if isinstance(node, ast.Name):
        return is_global and tree.body_scope(node) is not tree.root
    bindings, certain = module.reaching(node)
    if not certain or is_global:
        return True
    assigned = min(start(binding.node) for binding in bindings)
    calls = (c for c in tree.all(ast.Call) if assigned < start(c) and end(c) < start(node))
    reached = (part for c in calls for part in (*argument_values(c), getattr(c.func, "value", c)))
    return root in map(dotted, reached)


def _as_started(module: Module, function: ast.expr) -> ast.Call | None:
    """The call that `spawn(function, args=...)` or `Process(target=function, args=...)` makes."""
    holder = module.tree.parent(function)
    call = module.tree.parent(holder) if isinstance(holder, ast.keyword) else holder
    if not isinstance(call, ast.Call) or last_name(call.func) not in (*_SPAWNERS, "Process"):
        return None
    given = bind(call, ("fn", "args"))
    arguments = module.value(given.get("args", ast.Tuple([], ast.Load())))
    if "kwargs" in given or not isinstance(arguments, ast.Tuple | ast.List):
        rest: list[ast.expr] = [ast.Starred(UNSEEN, ast.Load())]
    else:
        rest = arguments.elts
    return ast.Call(
        function, [*([PROCESS_INDEX] if last_name(call.func) in _SPAWNERS else []), *rest], []
    )


def is_option(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) == "add_argument"


def destinations(option: ast.Call) -> set[str]:
    names = [*map(string, option.args), string(bind(option).get("dest"))]
    return {name.lstrip("-").replace("-", "_") for name in names if name}


def _fillers(module: Module, name: str) -> list[ast.AST]:
    """Options, assignments, fields, properties, and the keywords of what builds an object."""
    found: list[ast.AST] = []
    for call in filter(None, map(module.call_of, module.uses("add_argument"))):
        if name in destinations(call):
            given = bind(call)
            found.append(call)
            if "default" in given or not (given.get("required") or _is_positional(call)):
                found.append(given.get("default", ast.Constant(None)))
    for bound, binding in module.scopes.all():
        is_field = bound == name and isinstance(module.tree.scope(binding.node), ast.ClassDef)
        if bound.endswith(f".{name}") or (is_field and not isinstance(binding.node, ast.arg)):
            found.append(binding.value or binding.node)
    for keyword in module.tree.all(ast.keyword):
        callee = last_name(getattr(module.tree.parent(keyword), "func", keyword))
        if keyword.arg == name and (callee[:1].isupper() or callee in _FILL_ATTRIBUTES):
            found.append(keyword.value)
    return found


def _is_positional(option: ast.Call) -> bool:
    return not any((string(name) or "").startswith("-") for name in option.args)
