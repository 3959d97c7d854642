"""Where a value comes from: followed back through names, attributes, calls and files."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.api import (
    Function,
    argument_values,
    default_of,
    dotted,
    enclosing_class,
    end,
    last_name,
    lineage,
    positional_names,
    start,
    string,
)
from torchfix_codemods.checkpoints.source import library, parts
from torchfix_codemods.checkpoints.source.files import Code, Files, Frame

_MAX_DEPTH = 60
_RECEIVER_DEPTH = 12  # The whole history of a model is too dear for finding one method.
_MAX_STEPS = 5000  # For one save.
_VAGUE = {f"builtins.{name}" for name in ("dict", "list", "object", "set", "tuple", "type")}
_DISPLAYS = ast.Dict | ast.List | ast.Set | ast.Tuple
_COMPREHENSIONS = ast.DictComp | ast.GeneratorExp | ast.ListComp | ast.SetComp


class Origin(NamedTuple):
    kind: Literal[
        "plain",  # Nothing that needs an entry, such as a number or a tensor.
        "unknown",
        "display",  # A container that is written out.
        "made",  # By calling `of`: a class of the project, or a name outside it.
        "itself",  # The class or function `of`.
        "fields",  # Those of `code`, as `vars` gives them.
        "added",  # `code` was put into the value afterwards, under the key `of` if that is known.
    ]
    code: Code
    of: Code | str | None = None
    without: frozenset[object] = frozenset()  # The keys whose first values were replaced since.


class Origins:
    def __init__(self, files: Files, max_depth: int = _MAX_DEPTH) -> None:
        self.files = files
        self._max_depth = max_depth
        self._receivers = Origins(files, _RECEIVER_DEPTH) if max_depth == _MAX_DEPTH else None
        self._known: dict[Code, list[Origin]] = {}
        self._depth = self._steps = 0

    def of(self, code: Code) -> list[Origin]:
        if code not in self._known:
            self._steps += 1
            if self._depth > self._max_depth or self._steps > _MAX_STEPS:
                return [Origin("unknown", code)]
            self._known[code] = []  # A value that depends on itself gains nothing by that.
            self._depth += 1
            self._known[code] = list(dict.fromkeys(self._find(code)))
            self._depth -= 1
        return self._known[code]

    def _all(self, code: Code, nodes: Iterable[ast.AST]) -> list[Origin]:
        return [origin for node in nodes for origin in self.of(code.at(node))]

    def _find(self, code: Code) -> Iterable[Origin]:
        match node := code.node:
            case ast.Constant() | ast.JoinedStr() | ast.Compare() | ast.Lambda():
                return [Origin("plain", code)]
            case _ if isinstance(node, _DISPLAYS | _COMPREHENSIONS):
                return [Origin("display", code)]
            case ast.IfExp():
                return self._all(code, [node.body, node.orelse])
            case ast.BoolOp():
                return self._all(code, node.values)
            case ast.BinOp(left=ast.Constant(value=str())):
                return [Origin("plain", code)]
            case ast.BinOp():
                left, right = (self.of(code.at(side)) for side in (node.left, node.right))
                spans = [self._derived(code, side, "-") for side in (left, right)]
                return spans[0] if isinstance(node.op, ast.Sub) and all(spans) else left + right
            case ast.UnaryOp():
                return self.of(code.at(node.operand))
            case ast.NamedExpr() | ast.Await() | ast.Starred():
                return self.of(code.at(node.value))
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                return self._assigned(code)
            case ast.Name() | ast.Attribute():
                return self._variable(code, node)
            case ast.Subscript():
                whole = self.of(code.at(node.value))
                if isinstance(node.slice, ast.Slice):
                    return whole
                if isinstance(node.slice, ast.Constant):
                    return self.items(code, whole, node.slice.value)
                return self._some_items(code, whole)
            case ast.Call():
                return self._result(code, node)
            case ast.arg():
                return self._parameter(code, node)
            case _ if isinstance(node, Function | ast.ClassDef):
                return [Origin("itself", code, code._replace(frame=None))]
        return [Origin("unknown", code)]

    def _variable(self, code: Code, node: ast.Name | ast.Attribute) -> list[Origin]:
        module, found = code.module, []
        for named in self.files.named(code):
            found += [Origin("itself", code, named)] if isinstance(named, str) else self.of(named)
        if not found:
            bindings, certain = module.reaching(node)
            found = self._all(code, (b.node for b in bindings if not b.imported))
            if isinstance(node, ast.Attribute) and not certain:
                found += self._attribute(code, self.of(code.at(node.value)), node.attr)
            elif not bindings or any(binding.imported for binding in bindings):
                found.append(Origin("unknown", code))
        if _is_probed(code, node):
            return [Origin("unknown", code.at(module.tree.root))]
        if any(origin.kind == "made" for origin in found):
            excluded = [*self._excluded(code, node)]
            found = [o for o in found if o.kind != "made" or _class_key(o.of) not in excluded]
        # Its uses say most where they stand closest to the save.
        if any(origin.kind == "unknown" for origin in found) and library.known_by_use(code):
            found = [Origin("unknown", code) if o.kind == "unknown" else o for o in found]
        scope, name = self._variable_scope(code, node), dotted(node)
        earlier = module.fact(parts.replacements, name, scope) if name else []
        replaced = frozenset(key for key, place in earlier if end(place) <= start(node))
        if None in replaced:
            return [Origin("unknown", code)]
        kept = (o for o in found if o.kind != "added" or o.of not in replaced)
        return [*(_without(origin, replaced) for origin in kept), *self._additions(code, scope)]

    def _excluded(self, code: Code, variable: ast.Name | ast.Attribute) -> Iterator[object]:
        """The classes that an `isinstance` has ruled out for it here."""
        module = code.module
        for test, holds in module.control.conditions(variable):
            if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
                test, holds = test.operand, not holds
            match test:
                case ast.Call(ast.Name("isinstance"), [ast.Name() as tested, cls]) if (
                    not holds
                    and tested.id == dotted(variable)
                    and module.reaching(tested) == module.reaching(variable)
                ):
                    for each in cls.elts if isinstance(cls, ast.Tuple) else [cls]:
                        yield from map(_class_key, self.files.named(code.at(each)))

    def is_changed(self, variable: Code) -> bool:
        assert isinstance(variable.node, ast.Name)
        return any(self._additions(variable, self._variable_scope(variable, variable.node)))

    def _variable_scope(self, code: Code, node: ast.Name | ast.Attribute) -> ast.AST:
        if isinstance(node, ast.Name):
            return code.module.scopes.owner(node.id, node) or code.module.tree.root
        on_self = (dotted(node) or "").startswith("self.")
        return (on_self and enclosing_class(code.module, node)) or code.module.tree.body_scope(node)

    def _additions(self, code: Code, scope: ast.AST) -> Iterator[Origin]:
        """What the scope puts into this variable by `x[key] = `, `x.field = ` and `x.append`."""
        name = dotted(code.node)
        for adds, target, key in code.module.fact(parts.changes, name, scope) if name else ():
            if adds and isinstance(target, ast.Call):
                yield from self._added_by(code, target, key)
            else:
                yield Origin("added", code.at(target), key)

    def _added_by(self, code: Code, call: ast.Call, key: str | None) -> Iterator[Origin]:
        if last_name(call.func) in ("update", "extend") and key is None:
            yield from self._all(code, call.args)
        else:
            yield from (Origin("added", code.at(argument), key) for argument in call.args[-1:])
        yield from (Origin("added", code.at(k.value), key or k.arg) for k in call.keywords)

    def _assigned(self, code: Code) -> list[Origin]:
        """For the target of an assignment, a loop or a `with`."""
        _, parent, field, position = code.module.tree.link(code.node)
        match parent:
            case ast.AnnAssign():
                found = self.of(code.at(parent.value)) if parent.value else []
                return self._typed(code, found or [Origin("unknown", code)], parent.annotation)
            case ast.Assign() | ast.NamedExpr():
                return self.of(code.at(parent.value))
            case ast.AugAssign():
                earlier = code.module.reaching(parent.target, parent).bindings
                return self._all(code, [parent.value, *(binding.node for binding in earlier)])
            case ast.Tuple() | ast.List():
                loop = code.module.tree.parent(parent)
                if isinstance(loop, ast.For | ast.comprehension) and _method(loop.iter) == "items":
                    return self._iterated(code, loop) if position else [Origin("plain", code)]
                return self.items(code, self._assigned(code.at(parent)), position)
            case ast.For() | ast.comprehension() if field == "target":
                return self._iterated(code, parent)
            case ast.withitem():
                return self.of(code.at(parent.context_expr))
        return [Origin("unknown", code)]

    def _iterated(self, code: Code, loop: ast.For | ast.comprehension) -> list[Origin]:
        whole = self.of(code.at(loop.iter))
        if _method(loop.iter) not in ("items", "values") and any(map(_is_mapping, whole)):
            return [Origin("plain", code)]
        if parts.has_filter(code.module, loop):
            return self._some_items(code, whole)
        return self.items(code, whole, None)

    def _some_items(self, code: Code, whole: list[Origin]) -> list[Origin]:
        """A list's items are taken to be alike. Which of a mapping's are chosen is not known."""
        is_mixed = any(origin.kind == "fields" or _is_record(origin) for origin in whole)
        return [Origin("unknown", code)] if is_mixed else self.items(code, whole, None)

    def parts(self, whole: Origin) -> list[Origin]:
        """All that a container or an object holds."""
        kind, code, of, without = whole
        if kind == "added":
            return self.of(code)
        if kind == "fields":
            owners = (each for each in self.of(code) if each.kind != "fields")
            kept = (each for each in owners if each.kind != "added" or each.of not in without)
            return [part for each in kept for part in self.parts(_without(each, without))]
        if kind == "display":
            return self._entries(whole)
        if kind != "made":
            return [Origin("unknown", code.at(code.module.tree.root))] if kind == "unknown" else []
        if isinstance(of, Code):
            found = [origin for field in self.fields(whole) for origin in self.of(field)]
        else:
            found = self.options(code) if of == library.ARGUMENTS else []
            if isinstance(code.node, ast.Call) and not last_name(code.node.func).startswith(
                "parse"
            ):
                dropped = [k.value for k in code.node.keywords if k.arg in without]
                found += self._all(
                    code, (v for v in argument_values(code.node) if v not in dropped)
                )
        before = [whole._replace(without=frozenset())]
        gone = {old for key in without for old in self._attribute(code, before, str(key))}
        return [origin for origin in found if origin not in gone]

    def _entries(self, display: Origin) -> list[Origin]:
        """An unpacked mapping loses the keys that are written after it."""
        found: list[Origin] = []
        later = set(display.without)
        for key, part in reversed([*parts.entries(display.code.node)]):
            origins = self.of(display.code.at(part))
            if key == "**":
                found += (_without(origin, frozenset(later)) for origin in origins)
            elif key not in later:
                found += origins
                if isinstance(key, str):
                    later.add(key)
        return found

    def items(self, code: Code, whole: Iterable[Origin], key: object) -> list[Origin]:
        """What a container holds under `key`, or under any if that is None."""
        found: list[Origin] = []
        for origin in whole:
            kind, inner, of, without = origin
            if key in without:
                continue
            if kind == "added":
                found += self.of(inner) if of is None or key in (None, of) else []
            elif kind == "display":
                for own, part in parts.entries(inner.node):
                    if own == "**":
                        found += self.items(code, self.of(inner.at(part)), key)
                    elif own not in without and (key is None or own is None or own == key):
                        found += self.of(inner.at(part))
            elif kind == "fields":
                found += self._attribute(code, self.of(inner), str(key)) if key else [origin]
            elif kind == "made" and of == library.KNOWN_ARGUMENTS:
                if key == 0:
                    found.append(origin._replace(of=library.ARGUMENTS))
            elif kind == "plain" or of in ("builtins.range", library.STATE_DICT):
                found.append(Origin("plain", code))
            elif kind == "made" and isinstance(of, str) and library.is_numpy(of):
                found.append(origin)
            else:
                found.append(Origin("unknown", code))
        return found

    def _attribute(self, code: Code, owners: Iterable[Origin], name: str) -> list[Origin]:
        found: list[Origin] = []
        for origin in owners:
            kind, inner, of, without = origin
            if name in without:
                continue
            if kind == "added":
                found += self.of(inner) if of == name else []
            elif name == "__dict__" and isinstance(code.node, ast.Attribute):
                found.append(Origin("fields", code.at(code.node.value)))
            elif kind == "itself" and isinstance(of, Code) and self._is_enum(of):
                found.append(Origin("made", code, of))
            elif name in library.PLAIN_ATTRIBUTES or kind == "plain":
                found.append(Origin("plain", code))
            elif isinstance(of, Code) and (own := list(self.fields(origin, name))):
                found += [each for field in own for each in self.of(field)]
            elif name in ("module", "_orig_mod") or library.keeps_kind(of, name):
                found.append(origin)
            elif of == library.ARGUMENTS:
                found += self.options(inner, name) or [Origin("plain", code)]
            else:
                found.append(Origin("unknown", code))
        return found

    def _is_enum(self, cls: Code) -> bool:
        return any(base.startswith("enum.") for base in self.files.lineage(cls)[1])

    def fields(self, instance: Origin, name: str | None = None) -> Iterator[Code]:
        """What an object of one of the project's classes stores, under `name` or under any."""
        assert isinstance(instance.of, Code)
        classes = self.files.lineage(instance.of)[0]
        frame = self._construction(instance)
        call = instance.code.node
        if isinstance(call, ast.Call) and not self.files.method(instance.of, "__init__"):
            # The `__init__` that a dataclass gets.
            given = [k.value for k in call.keywords if name in (None, k.arg)]
            members = (m for cls in classes[::-1] for m in getattr(cls.node, "body", ()))
            order = [last_name(m.target) for m in members if isinstance(m, ast.AnnAssign)]
            given += [a for i, a in enumerate(call.args) if name in (None, *order[i : i + 1])]
            yield from map(instance.code.at, given)
        for cls in classes:
            scopes, within = cls.module.scopes, cls._replace(frame=frame)
            for member in getattr(cls.node, "body", ()):
                if isinstance(member, ast.AnnAssign) and name in (None, last_name(member.target)):
                    if name or "ClassVar" not in ast.unparse(member.annotation):
                        yield cls.at(member.target)
                elif isinstance(member, ast.Assign) and name in [*map(last_name, member.targets)]:
                    yield cls.at(member.value)
                elif isinstance(member, ast.ClassDef) and member.name == name:
                    yield cls.at(member)
                elif isinstance(member, Function) and name is None:
                    yield from map(within.at, cls.module.fact(parts.stored_fields, member))
                elif isinstance(member, Function):
                    yield from (within.at(b.node) for b in scopes.bindings(member, f"self.{name}"))
                    if member.name == name and member.decorator_list:  # A property.
                        yield from map(within.at, cls.module.fact(parts.returned, member))

    def _construction(self, instance: Origin) -> Frame | None:
        call, cls = instance.code, instance.of
        if not isinstance(call.node, ast.Call) or not isinstance(cls, Code):
            return call.frame
        frame, skipped = None, 0
        # Each `__init__` on the way up, with the call that reaches it.
        while (init := self.files.method(cls, "__init__", skipped)) and not parts.entered(
            frame, init
        ):
            frame = Frame(init.node, call, 1, frame)
            upward = init.module.fact(parts.super_call, init.node)
            if not upward:
                break
            call = init._replace(node=upward, frame=frame)
            cls, skipped = init.at(init.module.tree.parent(init.node)), 1
        return frame

    def options(self, parsed: Code, name: str | None = None) -> list[Origin]:
        """What the options of a parser hold: all of them, or the one stored as `name`."""
        if last_name(getattr(parsed.node, "func", parsed.node)) == "Namespace" and isinstance(
            parsed.node, ast.Call
        ):
            return []
        found, own = [], parsed.module.tree.body_scope(parsed.node)
        for file, call, names in self.files.fact(_added_options, parsed.path):
            scope = file.module.tree.body_scope(call)
            if (
                scope is not own
                and isinstance(own, Function)
                and file.module.fact(parts.parses, scope)
            ):
                continue  # That is another parser.
            for keyword in call.keywords if not name or name in names else ():
                if last_name(call.func) == "set_defaults":
                    if name in (None, keyword.arg):
                        found += self.of(file.at(keyword.value))
                elif keyword.arg == "type":
                    found += self._called(file.at(keyword.value), file.at(keyword.value))
                elif keyword.arg in ("default", "const"):
                    found += self.of(file.at(keyword.value))
        return [origin for origin in found if origin.kind not in ("plain", "unknown")]

    def _parameter(self, code: Code, parameter: ast.arg) -> list[Origin]:
        tree = code.module.tree
        signature = tree.parent(parameter)
        function = tree.parent(signature)
        if not isinstance(function, Function) or not isinstance(signature, ast.arguments):
            return [Origin("unknown", code)]
        is_first = positional_names(function)[:1] == [parameter.arg]
        if is_first and parameter.arg in ("self", "cls"):
            cls = code._replace(node=tree.parent(function), frame=None)
            if isinstance(cls.node, ast.ClassDef):
                return [Origin("made" if parameter.arg == "self" else "itself", code, cls)]
        decorators = (getattr(d, "func", d) for d in function.decorator_list)
        if is_first and "hydra.main" in map(code.module.resolve, decorators):
            return [Origin("made", code, "omegaconf.DictConfig")]
        frame = parts.entered(code.frame, code.at(function))
        found = []
        for each in [frame] if frame else self.callers(code.at(function)):
            given = parts.given_for(each, parameter)
            default = default_of(parameter, signature)
            if given is None or (not given and default is None):
                found.append(Origin("unknown", code))
            elif parameter is signature.kwarg or parameter is signature.vararg:
                found += [Origin("added", value, key) for key, value in given]
            else:
                found += self.of(given[0][1] if given else code.at(default or parameter))
        return self._typed(code, found or [Origin("unknown", code)], parameter.annotation)

    def _typed(self, code: Code, found: list[Origin], annotation: ast.expr | None) -> list[Origin]:
        """An annotation stands in for what could not be followed."""
        known = [origin for origin in found if origin.kind != "unknown"]
        if annotation is None or len(known) == len(found):
            return found
        return [*known, *self._annotated(code.at(annotation))]

    def _annotated(self, code: Code) -> Iterator[Origin]:
        match node := code.node:
            case ast.Subscript():
                if last_name(node.value) != "Literal":
                    yield from self._annotated(code.at(node.slice))
            case ast.BinOp() | ast.Tuple():
                for part in getattr(node, "elts", None) or [*ast.iter_child_nodes(node)][::2]:
                    yield from self._annotated(code.at(part))
            case ast.Constant(value=str(quoted)):
                bindings = code.module.scopes.bindings(code.module.tree.root, quoted)
                named = (
                    self.files.lookup(b.imported, code.path) if b.imported else [code.at(b.node)]
                    for b in bindings
                )
                yield from self._instances(code, [each for found in named for each in found])
            case ast.Constant():
                yield Origin("plain", code)
            case _:
                yield from self._instances(code, self.files.named(code))

    def _instances(self, code: Code, classes: list[Code | str]) -> Iterator[Origin]:
        for cls in classes or [""]:
            if isinstance(cls, Code):
                is_class = isinstance(cls.node, ast.ClassDef)
                yield Origin("made", code, cls) if is_class else Origin("unknown", code)
            else:
                vague = not cls or cls.startswith(("typing", "collections.abc")) or cls in _VAGUE
                yield Origin("unknown", code) if vague else Origin("made", code, cls)

    def callers(self, function: Code) -> list[Frame]:
        """The calls of a function, in its own file and in the others."""
        module, node = function.module, function.node
        assert isinstance(node, Function)
        owner, names = module.tree.parent(node), [node.name]
        if node.name == "__init__":  # The classes that inherit it are called too.
            heirs = (c for c in module.tree.all(ast.ClassDef) if owner in lineage(module, c))
            names = [heir.name for heir in heirs]
        files = [function._replace(node=module.tree.root, frame=None)]
        if not isinstance(module.tree.body_scope(node), Function):
            files += (file for name in names for file in self.files.calling(name, function.path))
        frames: list[Frame] = []
        for file in dict.fromkeys(files):
            for use in file.module.uses_or_aliases(*{*names, node.name}):
                frames += self._calls_through(file.at(use), node)
        return frames

    def _calls_through(self, use: Code, function: ast.AST) -> Iterator[Frame]:
        assert isinstance(use.node, ast.expr)
        if call := use.module.call_of(use.node):
            targets = self.targets(use.at(call), use)
            yield from (frame for _, frame in targets if frame.function is function)
        elif any(getattr(each, "node", None) is function for each in self.files.named(use)):
            for given, skipped in parts.handed_on(use.module, use.node):
                yield Frame(function, use.at(given), skipped)

    def targets(self, call: Code, callee: Code) -> Iterator[tuple[Code, Frame]]:
        """The functions of the project that a call enters."""
        node = callee.node
        if isinstance(node, ast.Attribute) and not self.files.named(callee):
            is_super = isinstance(node.value, ast.Call) and last_name(node.value.func) == "super"
            cls = enclosing_class(callee.module, node) if is_super else None
            owners = (
                [Origin("made", callee, callee.at(cls))]
                if cls
                else (self._receivers or self).of(callee.at(node.value))
            )
            for owner in owners:
                if isinstance(owner.of, Code) and isinstance(owner.of.node, ast.ClassDef):
                    if method := self.files.method(owner.of, node.attr, int(is_super)):
                        decorators = map(last_name, getattr(method.node, "decorator_list", ()))
                        skipped = int("staticmethod" not in decorators)
                        yield method, Frame(method.node, call, skipped, self._construction(owner))
            return
        for kind, _, target, _ in self.of(callee):
            if kind == "itself" and isinstance(target, Code):
                if isinstance(target.node, Function):
                    yield target, Frame(target.node, call, 0)
                elif init := self.files.method(target, "__init__"):
                    yield init, Frame(init.node, call, 1)

    def _result(self, code: Code, call: ast.Call) -> list[Origin]:
        callee, name = call.func, last_name(call.func)
        is_named = name[:1].isupper() or self.files.named(code.at(callee))
        if not isinstance(callee, ast.Attribute) or is_named:
            return self._called(code, code.at(callee))
        if made := library.METHODS.get(name):
            return [Origin("made", code, made)]
        is_own = f"def {name}(" in code.module.text or self.files.defines_function(name)
        if is_own and (targets := list(self.targets(code, code.at(callee)))):
            return [origin for target in targets for origin in self._returns(*target)]
        if name == "state_dict":
            return [Origin("made", code, library.STATE_DICT)]
        if name in library.PLAIN_METHODS:
            return [Origin("plain", code)]
        owners = self.of(code.at(callee.value))
        if name in library.SAME_OBJECT:
            return owners
        if name in ("get", "pop") and call.args:
            found = self.items(code, owners, string(call.args[0]))
            return [*found, *self._all(code, call.args[1:])]
        if derived := self._derived(code, owners, name):
            return derived + [owner for owner in owners if library.keeps_kind(owner.of, name)]
        return [
            owner if owner.kind == "plain" or library.keeps_kind(owner.of, name) else unknown
            for unknown in [Origin("unknown", code)]
            for owner in owners
            if owner.kind != "added"
        ]

    def _derived(self, code: Code, owners: list[Origin], member: str) -> list[Origin]:
        kinds = filter(None, (library.derived(owner.of, member) for owner in owners))
        return [Origin("made", code.at(code.module.tree.root), kind) for kind in kinds]

    def _called(self, code: Code, callee: Code) -> list[Origin]:
        if isinstance(callee.node, ast.Lambda):
            return self.of(callee.at(callee.node.body))
        if isinstance(callee.node, ast.Subscript) and self.files.named(
            callee.at(callee.node.value)
        ):
            callee = callee.at(callee.node.value)  # A generic class, with its parameters.
        found: list[Origin] = []
        arguments = getattr(code.node, "args", [])
        for kind, _, target, _ in self.of(callee):
            if kind != "itself" or target is None:
                if kind not in ("plain", "added"):
                    found.append(Origin("unknown", code))
            elif isinstance(target, Code) and isinstance(target.node, Function):
                found += self._returns(target, Frame(target.node, code, 0))
            elif isinstance(target, Code):
                found.append(Origin("made", code, target))
            elif target in library.COPIES:
                copied = self._all(code, arguments[-1:] if target == "typing.cast" else arguments)
                given = frozenset(k.arg for k in getattr(code.node, "keywords", []) if k.arg)
                found += (_without(origin, given) for origin in copied)
                is_dict = target.lower().endswith("dict")
                if is_dict or not arguments:
                    found.append(Origin("display", code))
            elif target in library.AS_DICT and arguments:
                found.append(Origin("fields", code.at(arguments[0])))
            elif target == "dataclasses.field":
                for keyword in getattr(code.node, "keywords", []):
                    value = code.at(keyword.value)
                    if keyword.arg == "default":
                        found += self.of(value)
                    elif keyword.arg == "default_factory":
                        found += self._called(value, value)
                found.append(Origin("unknown", code))  # The annotation says the rest.
            else:
                found.append(Origin("made", code, library.result_of(target, code.node)))
        return found or [Origin("unknown", code)]

    def _returns(self, function: Code, frame: Frame) -> list[Origin]:
        caller = frame.call.frame
        while caller:
            if caller.function is function.node:  # Recursion.
                return []
            caller = caller.call.frame
        returned = function.module.fact(parts.returned, function.node)
        found = self._all(function._replace(frame=frame), returned)
        annotation = getattr(function.node, "returns", None)
        return self._typed(function, found or [Origin("unknown", frame.call)], annotation)


def _without(origin: Origin, keys: frozenset[object]) -> Origin:
    has_keys = keys and origin.kind in ("display", "fields", "made")
    return origin._replace(without=origin.without | keys) if has_keys else origin


def _is_probed(code: Code, variable: ast.expr) -> bool:
    """Whether it is here for lacking an attribute, which is not known of any of its values."""
    facts = (fact for each in code.module.control.conditions(variable) for fact in each.facts())
    return any(
        not holds and _method(test) == "hasattr" and dotted(variable) == dotted(subject)
        for test, holds in facts
        for subject in getattr(test, "args", ())[:1]
    )


def _method(node: ast.expr) -> str:
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def _is_mapping(origin: Origin) -> bool:
    is_written = isinstance(origin.code.node, ast.Dict | ast.DictComp)
    return origin.kind == "fields" or (origin.kind == "display" and is_written)


def _is_record(origin: Origin) -> bool:
    entries = parts.entries(origin.code.node) if origin.kind == "display" else ()
    return sum(isinstance(key, str) for key, _ in entries) > 1


def _class_key(cls: Code | str | None) -> object:
    """The same from whichever call it was reached."""
    return cls.node if isinstance(cls, Code) else cls


def _added_options(files: Files, parser: Path) -> list[tuple[Code, ast.Call, set[str]]]:
    """The calls of `add_argument` in a file and in those it imports, with their destinations."""
    project = files.project
    near = [parser, *project.imported_by_text(parser)]
    opened = (
        files.open(path) for path in near if project.mentions(path, ("add_argument|set_defaults",))
    )
    return [
        (file, call, parts.destinations(call))
        for file in filter(None, opened)
        for call in filter(
            None,
            map(file.module.call_of, file.module.uses_or_aliases("add_argument", "set_defaults")),
        )
    ]
