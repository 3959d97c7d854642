"""Follows an expression back to the places that its values come from."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from torchfix.analysis.arguments import bind, default_of, positional_names
from torchfix.analysis.control import always_exits
from torchfix.analysis.definitions import ancestry, named
from torchfix.analysis.functions import enclosing_class, lineage
from torchfix.analysis.module import Code, Frame, Module
from torchfix.analysis.tree import Function, dotted, end, last_name, start
from torchfix.analysis.values import calls, objects, options, variables
from torchfix.analysis.values.model import Spread, Value, key_of, positioned
from torchfix.analysis.values.variables import Change

Loop = ast.For | ast.comprehension
Reach = Literal["local", "file", "imports", "program"]

MAX_STEPS = 5000  # For one question. What lies beyond is unknown.
_STACK = 60  # Steps within steps, as many as Python's own stack safely holds.
_COPIES = ("copy.copy", "copy.deepcopy", "typing.cast")
_AS_DICT = ("attr.asdict", "attrs.asdict", "builtins.vars", "dataclasses.asdict")


class Tracer:
    """It remembers what it has followed. A subclass can add what it knows of other packages."""

    adding_methods = variables.ADDING

    def __init__(
        self,
        home: Module,
        reach: Reach = "imports",
        until: Callable[[Code], object] | None = None,
        through: Callable[[Code], ast.AST | None] | None = None,
    ) -> None:
        self.home, self.reach = home, reach
        self._until, self._through = until, through
        self.followed: dict[Code, list[Value]] = {}
        self._callers: dict[ast.AST, tuple[list[Frame], bool]] = {}
        self.steps = self._depth = 0
        self._aside: Tracer | None = None
        self._is_aside = False

    @property
    def aside(self) -> "Tracer":
        """For the function of a call and the object of an attribute, which are not the value."""
        if not self._aside and not self._is_aside:
            self._aside = Tracer(self.home, self.reach)
            self._aside._is_aside = True
        return self._aside or self

    def of(self, code: Code) -> list[Value]:
        if code not in self.followed:
            if self._depth > _STACK or self.steps > MAX_STEPS:
                return [Value("unknown", code)]
            # A value that comes back to itself unchanged adds nothing.
            circle = Value("doubt", code, code)
            self.followed[code] = [circle]
            self.steps += 1
            self._depth += 1
            self.followed[code] = [v for v in dict.fromkeys(self._step(code)) if v != circle]
            self._depth -= 1
        return self.followed[code]

    def of_all(self, code: Code, nodes: Iterable[ast.AST]) -> list[Value]:
        return [value for node in nodes for value in self.of(code.at(node))]

    def _step(self, code: Code) -> Iterable[Value]:
        if self._until and self._until(code):
            return [Value("written", code)]
        if self._through and (inner := self._through(code)) and not self._is_lookup(code):
            return self.of(code.at(inner))
        return self.find(code)

    def _is_lookup(self, code: Code) -> bool:
        """What `through` says of `x[0]` is meant for an array, and not for a written container."""
        if not isinstance(code.node, ast.Subscript) or isinstance(code.node.slice, ast.Slice):
            return False
        whole = self.aside.of(code.at(code.node.value))
        return any(
            each.parts is not None and not isinstance(each.node, ast.BinOp) for each in whole
        )

    def find(self, code: Code) -> Iterable[Value]:
        """One step back. `of` limits and remembers it."""
        match node := code.node:
            case calls.ProcessIndex():
                return [Value("index", code.at(code.module.tree.parent(node)))]
            case ast.Name() | ast.Attribute() | ast.Subscript() if variables.is_target(code):
                return self._assigned(code)
            case ast.Name() | ast.Attribute():
                return self.variable(code, node)
            case ast.IfExp():
                return self.of_all(code, [node.body, node.orelse])
            case ast.BoolOp(ast.Or(), [*first, last]):
                kept = (v for v in self.of_all(code, first) if not _is_false(v))
                return [*kept, *self.of(code.at(last))]
            case ast.BoolOp():
                return self.of_all(code, node.values)
            case ast.NamedExpr() | ast.Await() | ast.Starred():
                return self.of(code.at(node.value))
            case _ if isinstance(node, Function | ast.ClassDef):
                return [Value("named", code, Code(code.module, node))]
            case ast.arg() | ast.Call() | ast.Subscript() if self.reach == "local":
                return [Value("unknown", code)]
            case ast.arg():
                return self.parameter(code, node)
            case ast.Call():
                return self.result(code, node) or [Value("unknown", code)]
            case ast.Subscript(whole, ast.Constant(key)):
                return self.items(code, self.of(code.at(whole)), key) or [Value("unknown", code)]
            case ast.Subscript(whole, index) if not isinstance(index, ast.Slice):
                return self.items(code, self.of(code.at(whole))) or [Value("unknown", code)]
            case ast.expr() if not isinstance(node, ast.Subscript | ast.Yield | ast.YieldFrom):
                return [Value("written", code)]
        return [Value("unknown", code)]

    # Variables

    def variable(self, code: Code, node: ast.Name | ast.Attribute) -> list[Value]:
        module = code.module
        bindings, certain = module.reaching(node)
        scope = variables.scope_of(module, node)
        found: list[Value] = []
        for binding in bindings:
            if binding.imported:
                found += self._imported(code, binding.imported) or [Value("unknown", code)]
            else:
                frame = None if scope is module.tree.root else code.frame
                found += self.of(Code(module, binding.source, frame))
        if not (certain if isinstance(node, ast.Attribute) else bindings):
            imported = [
                self._imported(code, name) for name in sorted(module.meanings(node), key=str)
            ]
            if all(imported):
                found += (value for each in imported for value in each)
            elif isinstance(node, ast.Attribute) and self.reach != "local":
                found += self.attribute(code, self.aside.of(code.at(node.value)), node.attr)
            else:
                found.append(Value("unknown", code))
        if module.is_open(node) or not found:
            found.append(Value("unknown", code))
        elif bindings and (isinstance(node, ast.Attribute) or self._is_shared(code, scope)):
            found.append(Value("doubt", code, last_name(node)))
        elif bindings and not certain and module.scopes.star_imports:
            found.append(Value("doubt", code))
        return self._changed(code, found)

    def _is_shared(self, variable: Code, scope: ast.AST) -> bool:
        """A global that a function reads. Only a search of the program can say more about it."""
        tree = variable.module.tree
        return self.reach == "program" and scope is tree.root is not tree.body_scope(variable.node)

    def _imported(self, code: Code, name: str | None) -> list[Value]:
        """Nothing, unless it is a name outside the project or a global of one of its files."""
        neighbours = self.reach != "local" and code.module.neighbours
        referents = neighbours.lookup(name) if neighbours and name else [name]
        found: list[Value] = []
        for each in referents:
            if isinstance(each, str):
                found.append(Value("named", code, each))
            elif each is None or not each.name:
                return []
            else:
                found += self.of(each.at(each.binding.source))
                if isinstance(each.node, ast.Name):
                    found += self._changed(each, [])
                    if self.reach == "program" or each.module.global_writers:
                        found.append(Value("doubt", code, each.name))
                    if any(
                        v.parts is not None and not isinstance(v.node, ast.Tuple) for v in found
                    ):
                        found.append(Value("doubt", code))  # Any importer may change it.
        return found

    def changes(self, variable: Code) -> list[Change]:
        """What is done to the contents of a variable, as far as it can be seen from here."""
        module, node, name = variable.module, variable.node, dotted(variable.node)
        if not name or name == "self":
            return []
        found = module.fact(
            variables.changes, name, variables.scope_of(module, node), self.adding_methods
        )
        return [change for change in found if variables.can_be_seen(module, change.use, node)]

    def _changed(self, variable: Code, found: list[Value]) -> list[Value]:
        if not (changes := self.changes(variable)):
            return found
        replacing = [c for c in changes if c.replaces and self.has_replaced(variable, c)]
        last = {c.keys[0]: c for c in replacing if len(c.keys) == 1 and c.keys[0] is not None}
        found = [value.dropping(frozenset(last)) for value in found] if last else found
        return found + [
            Value("entry", variable.at(change.value), keys=change.keys)
            for change in changes
            if change.value
            and not _comes_before(variable, change, last.get(change.keys[0], change))
        ]

    def has_replaced(self, variable: Code, change: Change) -> bool:
        """Whether the change is made on every way here."""
        module, tree, node = variable.module, variable.module.tree, variable.node
        statement = tree.statement(change.use)
        around = (link.child for link in tree.links_in_function(node))
        return (
            isinstance(node, ast.expr)
            and end(statement) <= start(node)
            and any(each in tree.block(statement) for each in around)
            and module.reaching(change.use) == module.reaching(node)
        )

    def _assigned(self, code: Code) -> list[Value]:
        """For the target of an assignment, a loop or a `with`."""
        _, parent, field, position = code.module.tree.link(code.node)
        match parent:
            case ast.AnnAssign(value=value, annotation=annotation):
                found = self.of(code.at(value)) if value else [Value("unknown", code)]
                return self.typed(code, found, annotation)
            case ast.Assign() | ast.NamedExpr():
                return self.of(code.at(parent.value))
            case ast.Tuple(targets) | ast.List(targets):
                loop = code.module.tree.parent(parent)
                if any(isinstance(each, ast.Starred) for each in targets[:position]):
                    return [Value("unknown", code)]
                if isinstance(loop, Loop) and self.reach != "local":
                    if _method(loop.iter) == "items":
                        return self.iterated(code, loop, loop.iter) if position else self.keys(code)
                    if source := calls.zipped(code.module, loop.iter, position):
                        return self.iterated(code, loop, source) or [Value("unknown", code)]
                whole = self._assigned(code.at(parent))
                return self.items(code, whole, position) or [Value("unknown", code)]
            case ast.For() | ast.comprehension() if field == "target" and self.reach != "local":
                is_pair = _method(parent.iter) == "items"
                return (
                    [Value("unknown", code)]
                    if is_pair
                    else self.iterated(code, parent, parent.iter)
                )
        return [Value("unknown", code)]

    def typed(self, code: Code, found: list[Value], annotation: ast.expr | None) -> list[Value]:
        """What an annotation adds. Nothing checks one, so by default it is not believed."""
        return found

    # Containers

    def iterated(self, code: Code, loop: Loop, source: ast.expr) -> list[Value]:
        match source:
            case ast.Call(ast.Attribute(mapping, "items" | "values"), []):
                return self.items(code, self.of(code.at(mapping)))
        whole = self.of(code.at(source))
        return (
            self.keys(code) if any(each.is_mapping for each in whole) else self.items(code, whole)
        )

    def filtered(self, mapping: Code) -> list[Value]:
        """One of which a comprehension keeps some entries."""
        return self.of(mapping)

    def keys(self, code: Code) -> list[Value]:
        """Those of a mapping are not followed."""
        return [Value("unknown", code)]

    def entries(self, whole: Iterable[Value], within: tuple[Code, ...] = ()) -> Iterator[Value]:
        """Each written container is replaced by its entries. Other values stay as they are."""
        for value in whole:
            if value.kind == "entry" and isinstance(value.keys[0], Spread):
                yield from self._spread(value.code, value.keys[0], value.without, False, within)
            elif value.kind == "entry":
                yield from [] if value.keys[0] in value.without else [value]
            elif (parts := value.parts) is None:
                yield value
            else:
                if not variables.is_private(value.module, value.node):
                    yield Value("doubt", value.code)
                for position, (key, part) in enumerate(parts):
                    if isinstance(key, Spread):
                        later = {each for each, _ in parts[position:] if isinstance(each, str)}
                        gone, code = value.without | later, value.code.at(part)
                        yield from self._spread(code, key, gone, position == 0, within)
                    elif key not in value.without:
                        yield Value("entry", value.code.at(part), keys=(key,))

    def _spread(
        self,
        code: Code,
        spread: Spread,
        without: frozenset[object],
        is_first: bool,
        within: tuple[Code, ...],
    ) -> Iterator[Value]:
        if code in within or len(within) > _STACK:
            return
        whole = self.filtered(code) if spread is Spread.SOME else self.of(code)
        whole = [value.dropping(without) for value in whole]
        if spread is Spread.ITEMS and any(each.is_mapping for each in whole):
            whole = self.keys(code)
        for each in dict.fromkeys(self.entries(whole, (*within, code))):
            if spread is Spread.SOME and each.kind == "entry":
                each = each._replace(is_optional=True)
            is_moved = each.kind == "entry" and not is_first and isinstance(each.keys[0], int)
            yield each._replace(keys=(None, *each.keys[1:])) if is_moved else each

    def items(self, code: Code, whole: Iterable[Value], key: object = None) -> list[Value]:
        """What containers hold under `key`, or under any if that is None."""
        found: list[Value] = []
        for each in self.entries(whole):
            if each.kind == "entry":
                found += self._inside(each) if key is None or each.keys[0] in (None, key) else []
            elif key not in each.without:
                found += [_passed_on(each)] if each.kind == "doubt" else self.item(code, each, key)
        return found

    def _inside(self, entry: Value) -> list[Value]:
        inner = entry.keys[1:]
        return [Value("entry", entry.code, keys=inner)] if inner else self.of(entry.code)

    def item(self, code: Code, whole: Value, key: object) -> list[Value]:
        """Of what is not a written container."""
        if whole.kind == "fields" and isinstance(key, str):
            return self.attribute(code, self.aside.of(whole.code), key)
        if whole.of == options.KNOWN_ARGUMENTS and key == 0:
            return [whole._replace(of=options.NAMESPACE)]
        return [] if _is_none(whole) else [Value("unknown", code)]

    # Attributes

    def attribute(self, code: Code, owners: Iterable[Value], name: str) -> list[Value]:
        found = [Value("doubt", code, name)]
        for owner in owners:
            if name in owner.without:
                continue
            if owner.kind == "entry":
                found += self._inside(owner) if owner.keys[0] == name else []
            elif owner.kind == "doubt":
                found.append(_passed_on(owner))
            elif name == "__dict__" and isinstance(code.node, ast.Attribute):
                found.append(Value("fields", code.at(code.node.value)))
            elif not _is_none(owner):
                found += self.member(code, owner, name) or [Value("unknown", code)]
        return found

    def member(self, code: Code, owner: Value, name: str) -> list[Value]:
        """Nothing, if it is not known."""
        if owner.own_class:
            return [value for field in objects.fields(owner, name) for value in self.of(field)]
        if owner.kind == "named" and isinstance(owner.of, str):
            return [Value("named", code, f"{owner.of}.{name}")]
        if owner.of in (options.NAMESPACE, "types.SimpleNamespace") and (
            given := isinstance(owner.node, ast.Call) and bind(owner.node).get(name)
        ):
            return self.of(owner.code.at(given))
        return self._by_name(code, owner, name)

    def _by_name(self, code: Code, owner: Value, name: str) -> list[Value]:
        """An object that is not known is taken to hold any options of that name."""
        if owner.of == options.NAMESPACE:
            found = self.options(owner.code, name)
        else:
            found = self._options_in([code.module], name)
        if self.reach != "program":
            return found
        program = self.in_program(name, name.replace("_", "-"))
        found = found or self._options_in(program or [], name)
        is_known = bool(found and program)
        for module in program or ():
            found += self.of_all(Code(module, module.tree.root), module.fact(options.fillers, name))
        return found if is_known else [*found, Value("unknown", code)]

    def in_program(self, *words: str) -> list[Module] | None:
        """This file, and those that may run with it and have a word. None if they are too many."""
        neighbours = self.home.neighbours
        others = neighbours.in_program(*words) if neighbours else []
        return None if others is None else [self.home, *others]

    def options(self, parsed: Code, name: str | None = None) -> list[Value]:
        """What the result of `parse_args` holds: under `name`, or under any."""
        if _method(parsed.node) == "Namespace":
            return []
        module, parsing = parsed.module, parsed.module.tree.body_scope(parsed.node)
        found = self._options_in([module], name, parsing)
        if found and name:
            return found
        return found + self._options_in(module.fact(options.imported_parsers), name, parsing)

    def _options_in(
        self, modules: list[Module], name: str | None, parsing: ast.AST | None = None
    ) -> list[Value]:
        found: list[Value] = []
        for module in modules:
            known = module.fact(options.options)
            for node in (n for key in ([name] if name else known) for n in known.get(key, ())):
                if not parsing or not options.is_of_another_parser(module, node, parsing):
                    code = Code(module, node)
                    found += [Value("option", code)] if options.is_option(node) else self.of(code)
        return found

    # Parameters

    def parameter(self, code: Code, parameter: ast.arg) -> list[Value]:
        tree = code.module.tree
        function = tree.parent(tree.parent(parameter))
        if not isinstance(function, Function):
            return [Value("unknown", code)]
        if positional_names(function)[:1] == [parameter.arg] and parameter.arg in ("self", "cls"):
            if isinstance(cls := tree.parent(function), ast.ClassDef):
                is_object = parameter.arg == "self"
                return [Value("made" if is_object else "named", code, Code(code.module, cls))]
        frame = code.frame and code.frame.enters(function)
        frames, are_all = ([frame], True) if frame else self.callers(code.at(function))
        found = [value for each in frames for value in self._given(code, parameter, each)]
        if not frames:
            found = [*self._default(code, parameter, function), Value("unknown", code)]
        elif not are_all:
            found.append(Value("doubt", code))
        return self.typed(code, found, parameter.annotation)

    def _default(self, code: Code, parameter: ast.arg, function: Function) -> list[Value]:
        default = default_of(parameter, function.args)
        return self.of(Code(code.module, default)) if default else []

    def _given(self, code: Code, parameter: ast.arg, frame: Frame) -> list[Value]:
        function, call = frame.function, frame.call
        assert isinstance(call.node, ast.Call)
        names = positional_names(function)[frame.skipped :]
        rest: list[tuple[object, ast.expr]]
        if parameter is function.args.vararg:
            rest = list(positioned(call.node.args[len(names) :]))
        elif parameter is function.args.kwarg:
            names += [each.arg for each in function.args.kwonlyargs]
            rest = [(each.arg or Spread.MAPPING, each.value) for each in call.node.keywords]
        else:
            position = names.index(parameter.arg) if parameter.arg in names else None
            found, is_always = self.argument(call, parameter.arg, position, code)
            found = found if is_always else found + self._default(code, parameter, function)
            return found or [Value("unknown", code)]
        entries = (Value("entry", call.at(part), keys=(key,)) for key, part in rest)
        return [Value("written", code), *(each.dropping(frozenset(names)) for each in entries)]

    def argument(
        self, call: Code, name: str, position: int | None, asker: Code | None = None
    ) -> tuple[list[Value], bool]:
        """What a call gives a parameter, and whether it always does. Unknowns are at `asker`."""
        assert isinstance(call.node, ast.Call)
        unpacked: list[tuple[ast.expr, object]] = []
        for index, value in enumerate(call.node.args):
            if position is not None and index <= position:
                if isinstance(value, ast.Starred):
                    is_last = value is call.node.args[-1]
                    unpacked.append((value.value, position - index if is_last else None))
                    break
                if index == position:
                    return self.of(call.at(value)), True
        if given := bind(call.node).get(name):
            return self.of(call.at(given)), True
        unpacked += [(each.value, name) for each in call.node.keywords if each.arg is None]
        found: list[Value] = []
        is_always = False
        for value, key in unpacked:
            whole = self.of(call.at(value))
            if key is None:
                found.append(Value("unknown", asker or call.at(value)))
            else:
                found += self.items(asker or call.at(value), whole, key)
                is_always = is_always or self._always_has(whole, key)
        return found, is_always

    def _always_has(self, whole: list[Value], key: object) -> bool:
        kept = (value for value in whole if value.kind not in ("doubt", "entry"))
        return all(
            any(each.keys == (key,) and not each.is_optional for each in self.entries([value]))
            for value in kept
        )

    def callers(self, function: Code) -> tuple[list[Frame], bool]:
        """The calls of a function, and whether those are all."""
        if function.node not in self._callers:
            self._callers[function.node] = [], False
            self._callers[function.node] = self._find_callers(function)
        return self._callers[function.node]

    def _find_callers(self, function: Code) -> tuple[list[Frame], bool]:
        module, node = function.module, function.node
        assert isinstance(node, Function)
        owner, names = module.tree.parent(node), [node.name]
        if node.name == "__init__":  # The classes that inherit it are called too.
            heirs = (c for c in module.tree.all(ast.ClassDef) if owner in lineage(module, c))
            names = [heir.name for heir in heirs]
        is_inner = isinstance(module.tree.body_scope(node), Function)
        others = [] if is_inner else self.may_call(module, names)
        frames: list[Frame] = []
        are_all = others is not None and not calls.is_wrapped(node) and not _is_hook(function)
        for file in dict.fromkeys([module, *(others or [])]):
            for use in file.uses_or_aliases(*{*names, node.name}):
                found, is_clear = self._calls_through(Code(file, use), node)
                frames += found
                are_all = are_all and is_clear
        return frames, are_all

    def may_call(self, home: Module, names: list[str]) -> list[Module] | None:
        """The other files that may use these names of `home`. None if they are not searched."""
        if self.reach != "program" or not home.neighbours:
            return None
        return home.neighbours.importing(*names)

    def _calls_through(self, use: Code, function: Function) -> tuple[list[Frame], bool]:
        """With whether it is clear what the use means."""
        assert isinstance(use.node, ast.expr)
        direct = use.module.call_of(use.node)
        made = [direct] if direct else use.module.fact(calls.indirect_calls, use.node)
        targets = [frame for call in made for frame in self.targets(use.at(call), use)]
        is_clear = bool(targets or (direct and named(use)))
        return [frame for frame in targets if frame.function is function], is_clear

    # Calls

    def targets(self, call: Code, callee: Code) -> Iterator[Frame]:
        """The functions of the project that a call enters."""
        if isinstance(callee.node, ast.Attribute) and not named(callee):
            yield from self._methods(call, callee, callee.node)
            return
        for value in self.aside.of(callee):
            if value.kind == "named" and isinstance(target := value.of, Code):
                if isinstance(target.node, Function):
                    yield Frame(target, call)
                elif init := ancestry(target).method("__init__"):
                    yield Frame(init, call, 1)

    def _methods(self, call: Code, callee: Code, node: ast.Attribute) -> Iterator[Frame]:
        cls = enclosing_class(callee.module, node) if _method(node.value) == "super" else None
        if cls:
            owners = [Value("made", callee, callee.at(cls))]
        else:
            owners = self.receivers(callee.at(node.value))
        for owner in owners:
            if owner.own_class:
                method = ancestry(owner.own_class).method(node.attr, 1 if cls else 0)
                if method and isinstance(method.node, Function):
                    marks = calls.decorators(method.node)
                    is_bound = owner.kind == "made" or "classmethod" in marks
                    skipped = 1 if is_bound and "staticmethod" not in marks else 0
                    yield Frame(method, call, skipped, objects.construction(owner))

    def receivers(self, code: Code) -> list[Value]:
        """What a method is called on."""
        return self.aside.of(code)

    def result(self, code: Code, call: ast.Call) -> list[Value]:
        """Nothing, if it is not known."""
        callee, name = call.func, last_name(call.func)
        is_named = name[:1].isupper() or named(code.at(callee))
        if not isinstance(callee, ast.Attribute) or is_named:
            return self.called(code, code.at(callee))
        if name in options.PARSING:
            return [Value("made", code, options.PARSING[name])]
        return self.method_result(code, call, callee)

    def method_result(self, code: Code, call: ast.Call, callee: ast.Attribute) -> list[Value]:
        if targets := list(self._methods(code, code.at(callee), callee)):
            # A subclass may have another.
            return [*(v for each in targets for v in self.returned(each)), Value("doubt", code)]
        if callee.attr in ("get", "pop") and call.args:
            return self.looked_up(code, call, callee)
        if callee.attr == "copy":
            whole = self.of(code.at(callee.value))
            return [Value("unknown", code) if each.kind == "unknown" else each for each in whole]
        return []

    def looked_up(self, code: Code, call: ast.Call, callee: ast.Attribute) -> list[Value]:
        """For `get` and `pop`."""
        whole, key = self.of(code.at(callee.value)), key_of(call.args[0])
        found = self.items(code, whole, key)
        if key is not None and self._always_has(whole, key):
            return found
        if call.args[1:] or callee.attr == "pop":
            return found + self.of_all(code, call.args[1:])
        return [*found, Value("written", code.at(code.module.fact(_none_at, call)))]

    def called(self, code: Code, callee: Code) -> list[Value]:
        """The result, at `code`, of calling `callee`."""
        if isinstance(callee.node, ast.Subscript):
            generic = callee.at(callee.node.value)
            callee = generic if named(generic) else callee
        found: list[Value] = []
        for each in self.aside.of(callee):
            target = each.of
            if each.kind == "written" and isinstance(each.node, ast.Lambda):
                found += self.of(each.code.at(each.node.body))
            elif each.kind == "doubt":
                found.append(_passed_on(each))
            elif each.kind != "named":
                found += [] if each.kind == "entry" or _is_none(each) else [Value("unknown", code)]
            elif not isinstance(target, Code):
                found += self.foreign_result(code, str(target))
            elif not isinstance(target.node, Function):
                found.append(Value("made", code, target))
            else:
                call = code if isinstance(code.node, ast.Call) else _without_arguments(code)
                found += self.returned(Frame(target, call))
        return found

    def foreign_result(self, code: Code, function: str) -> list[Value]:
        """Of something outside the project."""
        call = code.node if isinstance(code.node, ast.Call) else ast.Call(ast.Name(""), [], [])
        if function in _COPIES and call.args:
            return self.of(code.at(call.args[-1 if function == "typing.cast" else 0]))
        if function in _AS_DICT and call.args:
            return [Value("fields", code.at(call.args[0]))]
        if function == "dataclasses.field":
            given = bind(call)
            if factory := given.get("default_factory"):
                return self.called(code.at(factory), code.at(factory))
            return self.of(code.at(given["default"])) if "default" in given else []
        if function == "builtins.getattr" and call.args[1:]:
            if isinstance(name := key_of(call.args[1]), str):
                found = self.attribute(code, self.aside.of(code.at(call.args[0])), name)
                return found + self.of_all(code, call.args[2:])
        return [Value("made", code, function)]

    def returned(self, frame: Frame) -> list[Value]:
        module, function, caller = frame.callee.module, frame.function, frame.call.frame
        while caller:
            if caller.function is function:  # Recursion.
                return [Value("doubt", frame.call)]
            caller = caller.call.frame
        returns = module.fact(calls.returns, function)
        inside = Code(module, function, frame)
        found = self.of_all(inside, (each.value for each in returns if each.value))
        is_whole = always_exits(function.body) and all(each.value for each in returns)
        if not found:
            found = [Value("unknown", frame.call)]
        elif not is_whole or calls.is_wrapped(function):
            found.append(Value("doubt", frame.call))
        return self.typed(Code(module, function), found, function.returns)


def _is_hook(function: Code) -> bool:
    """Whether it is a method that Python or a base class elsewhere may call."""
    cls = function.at(function.module.tree.parent(function.node))
    if not isinstance(cls.node, ast.ClassDef) or function.name == "__init__":
        return False
    return function.name.endswith("__") or ancestry(cls).classes != ancestry(cls).order


def _comes_before(variable: Code, first: Change, second: Change) -> bool:
    scope = variable.module.tree.body_scope
    return start(first.use) < start(second.use) and scope(first.use) is scope(second.use)


def _passed_on(doubt: Value) -> Value:
    """A circle that passes through a part or a call does not come back unchanged."""
    return Value("doubt", doubt.code) if isinstance(doubt.of, Code) else doubt


def _is_false(value: Value) -> bool:
    return value.kind == "written" and isinstance(value.node, ast.Constant) and not value.node.value


def _is_none(value: Value) -> bool:
    return _is_false(value) and key_of(value.node) is None


def _method(node: ast.AST) -> str:
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def _none_at(module: Module, place: ast.AST) -> ast.Constant:
    return module.tree.made_up(ast.Constant(None), place)


def _without_arguments(callee: Code) -> Code:
    assert isinstance(callee.node, ast.expr)
    return callee.at(callee.module.tree.made_up(ast.Call(callee.node, [], []), callee.node))
