"""The tracer, with what matters for pickling: what kind of object a value is, not which."""

import ast
from collections.abc import Iterable, Iterator

from torchfix.api import (
    Change,
    Code,
    Function,
    Module,
    Tracer,
    Value,
    ancestry,
    argument_values,
    bind,
    dotted,
    end,
    executed,
    fields,
    last_name,
    named,
    positional_names,
    start,
)
from torchfix_codemods.checkpoints.source import library
from torchfix_codemods.checkpoints.source.files import Files

_VAGUE = {f"builtins.{name}" for name in ("dict", "list", "object", "set", "tuple", "type")}


class Origins(Tracer):
    """It takes the likeliest view: annotations are believed, and doubts are not counted."""

    adding_methods = Tracer.adding_methods | {"add_module"}

    def __init__(self, files: Files, home: Module) -> None:
        super().__init__(home)
        self.files = files

    @property
    def aside(self) -> Tracer:
        return self

    def may_call(self, home: Module, names: list[str]) -> list[Module]:
        return [file.module for name in names for file in self.files.calling(name, home.path)]

    def find(self, code: Code) -> Iterable[Value]:
        return (value for value in self._find(code) if value.kind != "doubt")

    def _find(self, code: Code) -> Iterable[Value]:
        match node := code.node:
            case ast.BinOp(left=ast.Constant(value=str())):
                return [_plain(code.at(node.left))]
            case ast.BinOp():
                left, right = (self.of(code.at(side)) for side in (node.left, node.right))
                spans = [_derived(code, side, "-") for side in (left, right)]
                return spans[0] if isinstance(node.op, ast.Sub) and all(spans) else left + right
            case ast.UnaryOp(operand=inner) | ast.Subscript(inner, ast.Slice(), ast.Load()):
                return self.of(code.at(inner))
            case ast.Subscript(whole, index, ast.Load()) if not isinstance(index, ast.Constant):
                if _is_mixed(self.of(code.at(whole))):
                    return [Value("unknown", code)]
            case ast.Name(ctx=ast.Store()):
                if isinstance(item := code.module.tree.parent(node), ast.withitem):
                    return self.of(code.at(item.context_expr))
        return super().find(code)

    def variable(self, code: Code, node: ast.Name | ast.Attribute) -> list[Value]:
        module = code.module
        if _is_probed(module, node):
            return [Value("unknown", code.at(module.tree.root))]
        if any(_rewrites_all(code, change) for change in self.changes(code)):
            return [Value("unknown", code)]
        found = super().variable(code, node)
        if any(value.kind == "made" for value in found):
            excluded = [*_excluded(code, node)]
            found = [value for value in found if value.kind != "made" or value.of not in excluded]
        # Its uses say most where they stand closest to the save.
        if any(value.kind == "unknown" for value in found) and library.known_by_use(code):
            found = [Value("unknown", code) if v.kind == "unknown" else v for v in found]
        return found

    def has_replaced(self, variable: Code, change: Change) -> bool:
        """Also under a test, which mostly asks whether there is anything to replace."""
        return end(variable.module.tree.statement(change.use)) <= start(variable.node)

    def iterated(
        self, code: Code, loop: ast.For | ast.comprehension, source: ast.expr
    ) -> list[Value]:
        whole = self.of(code.at(source))
        is_by_value = last_name(getattr(source, "func", loop)) in ("items", "values")
        if not is_by_value and any(each.is_mapping for each in whole):
            return self.keys(code)
        if _is_mixed(whole) and _has_filter(code.module, loop):
            return [Value("unknown", code)]
        return self.items(code, whole)

    def filtered(self, mapping: Code) -> list[Value]:
        return [Value("unknown", mapping)] if _is_mixed(whole := self.of(mapping)) else whole

    def keys(self, code: Code) -> list[Value]:
        return [_plain(code)]

    def item(self, code: Code, whole: Value, key: object) -> list[Value]:
        if whole.kind == "fields" and not key:
            return [whole]
        if _is_plain(whole) or whole.of in ("builtins.range", library.STATE_DICT):
            return [_plain(code)]
        if whole.kind == "made" and isinstance(whole.of, str) and library.is_numpy(whole.of):
            return [whole]
        return super().item(code, whole, key)

    def member(self, code: Code, owner: Value, name: str) -> list[Value]:
        cls = owner.own_class
        if cls and owner.kind == "named" and is_enum(cls):
            return [Value("made", code, cls)]
        if name in library.PLAIN_ATTRIBUTES or _is_plain(owner):
            return [_plain(code)]
        if cls and (own := super().member(code, owner, name)):
            return own
        if name in ("module", "_orig_mod") or library.keeps_kind(owner.of, name):
            return [owner]
        if owner.of == library.ARGUMENTS:
            return self._typed_options(super().member(code, owner, name)) or [_plain(code)]
        return []

    def _typed_options(self, options: list[Value]) -> list[Value]:
        """An option holds what its `type` makes."""
        found: list[Value] = []
        for value in options:
            given = bind(value.node) if isinstance(value.node, ast.Call) else {}
            if value.kind != "option":
                found.append(value)
            elif "type" in given:
                found += self.called(value.code.at(given["type"]), value.code.at(given["type"]))
        return [value for value in found if value.kind != "unknown" and not _is_plain(value)]

    def parts(self, whole: Value) -> list[Value]:
        """All that a container or an object holds."""
        code, gone = whole.code, whole.without
        if whole.kind == "fields":
            owners = (each.dropping(gone) for each in self.of(code) if each.kind != "fields")
            return [part for each in owners for part in self.parts(each)]
        if whole.kind == "entry" or whole.parts is not None:
            entries = self.entries([whole])
            return [v for e in entries for v in (self.of(e.code) if e.kind == "entry" else [e])]
        if whole.kind != "made":
            return (
                [Value("unknown", code.at(code.module.tree.root))]
                if whole.kind == "unknown"
                else []
            )
        if cls := whole.own_class:
            added = (each for owner in ancestry(cls).classes for each in self._added_to_self(owner))
            kept = (field for field in (*fields(whole), *added) if field.name not in gone)
            found = [value for field in kept for value in self.of(field)]
        else:
            found = self._typed_options(self.options(code)) if whole.of == library.ARGUMENTS else []
            if isinstance(code.node, ast.Call) and last_name(code.node.func)[:5] != "parse":
                dropped = [each.value for each in code.node.keywords if each.arg in gone]
                found += self.of_all(
                    code, (v for v in argument_values(code.node) if v not in dropped)
                )
        before = [whole._replace(without=frozenset())]
        replaced = {old for key in gone for old in self.attribute(code, before, str(key))}
        return [value for value in found if value not in replaced]

    def _added_to_self(self, cls: Code) -> Iterator[Code]:
        """As by `self.layers.append(layer)`."""
        for method in sorted(self.adding_methods):
            for use in cls.module.uses(method, cls.node):
                call = cls.module.call_of(use)
                if call and call.args and (dotted(use) or "").startswith("self."):
                    yield cls.at(call.args[-1])

    def parameter(self, code: Code, parameter: ast.arg) -> list[Value]:
        function = code.module.tree.parent(code.module.tree.parent(parameter))
        if isinstance(function, Function) and positional_names(function)[:1] == [parameter.arg]:
            decorators = (getattr(each, "func", each) for each in function.decorator_list)
            if "hydra.main" in map(code.module.resolve, decorators):
                return [Value("made", code, "omegaconf.DictConfig")]
        return super().parameter(code, parameter)

    def typed(self, code: Code, found: list[Value], annotation: ast.expr | None) -> list[Value]:
        """An annotation stands in for what could not be followed."""
        known = [value for value in found if value.kind != "unknown"]
        if annotation is None or len(known) == len(found):
            return found
        return [*known, *_annotated(code.at(annotation))]

    def method_result(self, code: Code, call: ast.Call, callee: ast.Attribute) -> list[Value]:
        name = callee.attr
        if made := library.METHODS.get(name):
            return [Value("made", code, made)]
        # Following a model through all its history is dear, and only its own method needs it.
        is_told = name == "state_dict" or name in library.PLAIN_METHODS
        is_own = (
            not is_told or code.module.scopes.ending_in(name) or self.files.defines_function(name)
        )
        if is_own and (frames := list(self.targets(code, code.at(callee)))):
            return [value for frame in frames for value in self.returned(frame)]
        if name == "state_dict":
            return [Value("made", code, library.STATE_DICT)]
        if name in library.PLAIN_METHODS:
            return [_plain(code)]
        if name in ("get", "pop") and call.args:
            return self.looked_up(code, call, callee)
        owners = self.of(code.at(callee.value))
        if name in library.SAME_OBJECT:
            return owners
        if derived := _derived(code, owners, name):
            return derived + [owner for owner in owners if library.keeps_kind(owner.of, name)]
        return [
            owner
            if _is_plain(owner) or library.keeps_kind(owner.of, name)
            else Value("unknown", code)
            for owner in owners
            if owner.kind != "entry"
        ]

    def foreign_result(self, code: Code, function: str) -> list[Value]:
        if function in library.COPIES and isinstance(call := code.node, ast.Call):
            given = frozenset(bind(call))
            found = [value.dropping(given) for value in self.of_all(code, call.args)]
            is_new = function.lower().endswith("dict") or not call.args
            return [*found, Value("made", code, "builtins.dict")] if is_new else found
        if function in library.COPIES:
            return [_plain(code)]
        found = super().foreign_result(code, library.result_of(function, code.node))
        # The annotation of a field says the rest.
        return [*found, Value("unknown", code)] if function == "dataclasses.field" else found


def is_enum(cls: Code) -> bool:
    return any(base.startswith("enum.") for base in ancestry(cls).outside)


def _plain(code: Code) -> Value:
    """Nothing that needs an entry, such as a number or a tensor."""
    return Value("written", code)


def _is_plain(value: Value) -> bool:
    return value.kind == "index" or (value.kind == "written" and value.parts is None)


def _derived(code: Code, owners: list[Value], member: str) -> list[Value]:
    kinds = filter(None, (library.derived(owner.of, member) for owner in owners))
    return [Value("made", code.at(code.module.tree.root), kind) for kind in kinds]


def _is_mixed(whole: list[Value]) -> bool:
    """A list's items are taken to be alike. Which of a record's are chosen is not known."""
    return any(
        each.kind == "fields" or sum(isinstance(key, str) for key, _ in each.parts or ()) > 1
        for each in whole
    )


def _has_filter(module: Module, loop: ast.For | ast.comprehension) -> bool:
    """Whether a test of each item decides what becomes of it."""
    own = {last_name(part) for part in ast.walk(loop.target)} - {""}
    body = loop.body if isinstance(loop, ast.For) else [module.tree.parent(loop)]
    tests = [node.test for node in executed(*body) if isinstance(node, ast.If | ast.IfExp)]
    tests += getattr(loop, "ifs", [])
    return any(last_name(part) in own for test in tests for part in ast.walk(test))


def _rewrites_all(variable: Code, change: Change) -> bool:
    """As `for key in state: state[key] = plain(state[key])` does."""
    if change.keys != (None,) or not change.replaces or start(change.use) >= start(variable.node):
        return False
    loops = (link.parent for link in variable.module.tree.links_in_function(change.use))
    iterated = (part for loop in loops if isinstance(loop, ast.For) for part in ast.walk(loop.iter))
    return dotted(variable.node) in map(dotted, iterated)


def _is_probed(module: Module, variable: ast.expr) -> bool:
    """Whether it is here for lacking an attribute, which is not known of any of its values."""
    for each in module.control.conditions(variable):
        for test, holds in each.facts():
            match test:
                case ast.Call(ast.Name("hasattr"), [subject, _]):
                    if not holds and dotted(subject) == dotted(variable):
                        return True
    return False


def _excluded(code: Code, variable: ast.expr) -> Iterator[Code | str]:
    """The classes that an `isinstance` has ruled out for it here."""
    module = code.module
    for test, holds in (
        fact for each in module.control.conditions(variable) for fact in each.facts()
    ):
        match test:
            case ast.Call(ast.Name("isinstance"), [ast.Name() as tested, cls]) if (
                not holds
                and tested.id == dotted(variable)
                and module.reaching(tested) == module.reaching(variable)
            ):
                for each in cls.elts if isinstance(cls, ast.Tuple) else [cls]:
                    yield from named(code.at(each))


def _annotated(code: Code) -> Iterator[Value]:
    module = code.module
    match code.node:
        case ast.Subscript(generic, inner):
            if last_name(generic) != "Literal":
                yield from _annotated(code.at(inner))
        case ast.BinOp(left, _, right):
            yield from (*_annotated(code.at(left)), *_annotated(code.at(right)))
        case ast.Tuple(parts):
            yield from (value for part in parts for value in _annotated(code.at(part)))
        case ast.Constant(value=str(quoted)):
            name = module.tree.made_up(ast.Name(quoted, ast.Load()), code.node)
            bound = module.scopes.bindings(module.tree.root, quoted)
            own = [Code(module, b.node) for b in bound if isinstance(b.node, ast.ClassDef)]
            yield from (_instance(code, cls) for cls in own or named(code.at(name)) or [""])
        case ast.Constant():
            yield _plain(code)
        case _:
            yield from (_instance(code, cls) for cls in named(code) or [""])


def _instance(code: Code, cls: Code | str) -> Value:
    if isinstance(cls, Code):
        is_vague = not isinstance(cls.node, ast.ClassDef)
    else:
        is_vague = not cls or cls.startswith(("typing", "collections.abc")) or cls in _VAGUE
    return Value("unknown", code) if is_vague else Value("made", code, cls)
