"""Evaluating an expression at `init_process_group` instead of where it stands."""

import ast
import copy
from collections.abc import Iterable, Iterator

from torchfix.api import (
    Condition,
    Function,
    Module,
    Unprovable,
    argument_values,
    dotted,
    end,
    executed,
    is_exit,
    last_name,
    start,
    stored_on_self,
    string,
    values,
    words,
)

CONFIG_NAMES = {
    "FLAGS",
    "args",
    "cfg",
    "conf",
    "config",
    "flags",
    "hparams",
    "opt",
    "options",
    "opts",
}

_PURE_FUNCTIONS = {
    *(f"builtins.{name}" for name in ("bool", "int", "len", "max", "min", "str")),
    "os.environ.get",
    "os.getenv",
    "torch.accelerator.current_accelerator",
    "torch.accelerator.device_count",
    "torch.accelerator.is_available",
    "torch.cuda.device_count",
    "torch.cuda.is_available",
    "torch.device",
    "torch.distributed.get_node_local_rank",
    "torch.distributed.is_nccl_available",
}
_PURE_METHODS = {"format", "lower", "split", "startswith"}
_PURE_SYNTAX = (
    *(ast.Attribute, ast.BinOp, ast.BoolOp, ast.Compare, ast.Constant, ast.FormattedValue),
    *(ast.IfExp, ast.JoinedStr, ast.List, ast.Subscript, ast.Tuple, ast.UnaryOp, ast.keyword),
)
_SKIPPING = (ast.Assert, ast.AsyncFor, ast.Compare, ast.For, ast.Match, ast.While)
_EARLIER = "work out the GPU first and pass it as `device_id`"
# Besides the pure ones, these change nothing that an expression could read. Each is a prefix.
_INERT_FUNCTIONS = (
    *("builtins.float", "builtins.isinstance", "builtins.print", "click.echo", "datetime."),
    *("logging.", "math.", "numpy.random.seed", "os.getpid", "os.makedirs", "os.path."),
    *("random.seed", "socket.", "sys.exit", "time.", "torch.accelerator.", "torch.cuda."),
    *("torch.distributed.barrier", "torch.distributed.get_", "torch.distributed.is_"),
    *("torch.manual_seed", "torch.set_", "warnings."),
)
_INERT_SYNTAX = (
    *_PURE_SYNTAX,
    *(ast.AnnAssign, ast.Assert, ast.Assign, ast.Dict, ast.ExceptHandler, ast.Expr, ast.If),
    *(ast.Name, ast.Pass, ast.Raise, ast.Slice, ast.Try),
)
_LOG_LEVELS = {"debug", "error", "info", "warning"}


class Relocator:
    def __init__(self, module: Module, call: ast.Call) -> None:
        self._module = module
        self._call = call
        self._scope = module.tree.body_scope(call)
        self.doubt: str | None = None  # Why something that was moved may not be a plain value.

    def move(self, node: ast.expr) -> ast.expr:
        """An expression with the same value at the call, with later assignments written out."""
        if name := dotted(node):
            return self._move_name(node, name)
        if not self._is_pure(node):
            raise Unprovable(f"line {node.lineno} does more than read a value; {_EARLIER}")
        moved = copy.copy(node)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(moved, field, [self._move_child(item) for item in value])
            elif (
                field == "func"
                and isinstance(value, ast.Attribute)
                and not self._module.resolve(value)
            ):
                setattr(moved, field, ast.Attribute(self.move(value.value), value.attr, ast.Load()))
            else:
                setattr(moved, field, self._move_child(value))
        return moved

    def _move_child(self, value: object) -> object:
        return self.move(value) if isinstance(value, ast.expr | ast.keyword) else value  # type: ignore[arg-type]

    def tests(self, conditions: Iterable[Condition]) -> list[str]:
        """The simple tests that all hold just when the conditions do."""
        facts = (fact for condition in conditions for fact in condition.facts())
        moved = ((self.move(test), holds) for test, holds in facts)
        return [ast.unparse(test if holds else _opposite(test)) for test, holds in moved]

    def extra_conditions(self, node: ast.AST) -> list[Condition]:
        """The tests that lead to `node` but not to the call."""
        shared = set(self._module.control.branches(self._call))
        return [c for c in self._module.control.branches(node) if c not in shared]

    def require_same_path(self, node: ast.AST) -> None:
        """Apart from `extra_conditions`, `node` must run exactly when the call does."""
        tree = self._module.tree
        line = start(node)[0]
        for child, parent, field, _ in tree.links_in_function(node):
            if tree.contains(child, self._call):
                break
            skippable = isinstance(parent, _SKIPPING) or hasattr(parent, "generators")
            caught = bool(getattr(parent, "handlers", None)) and field != "finalbody"
            managers = (item.context_expr for item in getattr(parent, "items", ()))
            caught |= "suppress" in (last_name(getattr(each, "func", each)) for each in managers)
            if (skippable or caught) and not (
                tree.contains(parent, self._call) and field == "body"
            ):
                raise Unprovable(
                    f"line {line} may not run, or run again; pass the final GPU as `device_id`"
                )
        if start(node) > start(self._call):
            for between in self._between(node):
                if _may_leave(between):
                    raise Unprovable(f"some processes may not reach line {line}; {_EARLIER}")

    def _is_pure(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return isinstance(node, _PURE_SYNTAX)
        resolved = self._module.resolve(node.func)
        return resolved in _PURE_FUNCTIONS if resolved else last_name(node.func) in _PURE_METHODS

    def _span(self, node: ast.AST) -> tuple[tuple[int, int], tuple[int, int]]:
        if start(node) > start(self._call):
            return end(self._call), start(node)
        return end(node), start(self._call)

    def _between(self, node: ast.AST) -> Iterator[ast.AST]:
        """What may run between `node` and the call."""
        first, last = self._span(node)
        if start(node) < start(self._call):  # `device_id` comes after the other arguments.
            yield from executed(*argument_values(self._call))
        for other in executed(*getattr(self._scope, "body", ())):
            if first <= start(other) and end(other) <= last and self._on_path(other, node):
                yield other

    def _on_path(self, other: ast.AST, node: ast.AST) -> bool:
        exclusive = self._module.control.exclusive
        return not exclusive(other, node) and not exclusive(other, self._call)

    def _move_name(self, node: ast.expr, name: str) -> ast.expr:
        module = self._module
        if module.tree.contains(self._call, node):
            return node
        if not (is_rebound := self._is_rebound(node, name)):
            if line := self._may_change(node, name):
                raise Unprovable(f"line {line} may change `{name}`; {_EARLIER}")
            if self._is_plain(node, name):
                return node
        bindings, certain = module.reaching(node)
        if certain and len(bindings) == 1 and (value := bindings[0].value):
            if module.tree.body_scope(value) is self._scope and is_rebound:
                return self.move(value)
        raise Unprovable(f"`{name}` may differ at the call; {_EARLIER}")

    def _is_rebound(self, node: ast.expr, name: str) -> bool:
        first, last = self._span(node)
        parts, tree = name.split("."), self._module.tree
        for length in range(1, len(parts) + 1):
            for binding in self._module.scopes.bindings(self._scope, ".".join(parts[:length])):
                if isinstance(binding.node, ast.arg):
                    continue
                # An assignment takes effect after its value, which may hold `node`.
                statement = tree.statement(binding.node)
                takes_effect = end(binding.node if hasattr(statement, "body") else statement)
                if first <= takes_effect <= last and self._on_path(binding.node, node):
                    return True
        return False

    def _may_change(self, node: ast.expr, name: str) -> int | None:
        """The first line on the way to the call that is not known to leave the value alone."""
        if self._is_constant(node, name):
            return None
        parts = list(self._module.sources(self._whole_read(node)))
        keys = {key for part in parts if (key := last_name(part) or string(part))}
        unknown = (n for n in self._between(node) if not self._is_inert(n, keys))
        return next((start(other)[0] for other in unknown), None)

    def _whole_read(self, node: ast.AST) -> ast.AST:
        """`a.b["c"].get("d")` for `a.b`."""
        _, parent, field, _ = self._module.tree.link(node)
        goes_on = field == "func" or isinstance(parent, ast.Attribute | ast.Subscript)
        return self._whole_read(parent) if goes_on else node

    def _is_constant(self, node: ast.expr, name: str) -> bool:
        """A function, a number or a text, in a variable that no other scope assigns."""
        module, tree = self._module, self._module.tree
        if resolved := module.resolve(node):
            is_function = resolved in _PURE_FUNCTIONS and not resolved.startswith("os.")
            return is_function or resolved.startswith("torch.")
        bindings = module.scopes.visible(name, node)
        is_own = all(
            isinstance(b.node, ast.arg) or tree.body_scope(b.node) is self._scope for b in bindings
        )
        is_global = module.scopes.owner(name, node) is tree.root
        is_open = module.is_open(node) or (is_global and module.scopes.star_imports)
        if "." in name or not is_own or is_open:
            return False
        value = module.value(node)
        is_int = module.resolve(getattr(value, "func", value)) == "builtins.int"
        if is_int or isinstance(value, ast.Compare | ast.Constant):
            return True
        # No container is compared with a literal, or given to torch as a GPU.
        user = next(p for _, p, _, _ in tree.links(node) if not isinstance(p, ast.BinOp | ast.List))
        if isinstance(user, ast.Compare):
            return user.left is node and isinstance(user.comparators[0], ast.Constant | ast.UnaryOp)
        is_builtin = (module.resolve(getattr(user, "func", user)) or "").startswith("builtins.")
        return isinstance(user, ast.Call | ast.FormattedValue | ast.keyword) and not is_builtin

    def _is_inert(self, node: ast.AST, keys: set[str]) -> bool:
        """Whether this one node cannot change what is kept under any of the keys."""
        module = self._module
        match node:
            case ast.Call(ast.Attribute(logger, level)) if {"log", "logger"} & {
                *words(last_name(logger))
            }:
                return level in _LOG_LEVELS or self._is_known(node)
            case ast.Call():
                return self._is_known(node)
            case ast.Attribute(attr=name, ctx=ast.Store() | ast.Del()):
                is_computed = any(each.name in keys for each in module.tree.all(ast.FunctionDef))
                return name not in keys and not name.startswith("__") and not is_computed
            case ast.Subscript(table, key, ast.Store() | ast.Del()):
                return module.resolve(table) == "os.environ" and string(key) not in {None, *keys}
        return isinstance(node, _INERT_SYNTAX)

    def _is_known(self, call: ast.Call) -> bool:
        name = self._module.resolve(call.func) or ""
        return name.startswith(_INERT_FUNCTIONS) or self._is_pure(call)

    def _is_plain(self, node: ast.expr, name: str) -> bool:
        """A property, such as `self.local_rank`, might ask the group that is not there yet."""
        module, root = self._module, name.partition(".")[0]
        is_read_earlier = root != name and start(node) > start(self._call)
        is_library = (module.resolve(node) or "").startswith(("os.", "torch."))
        if not is_read_earlier or is_library or module.reaching(node).bindings:
            return True
        if root == "self" and name.count(".") == 1:
            return bool(stored_on_self(module, node))
        found = values(module, node, "program", until=lambda code: code.node is not node)
        fillers = [value for value in found if value.node is not node]
        if any(_is_computed(each.module, each.node) for each in fillers):
            return False
        if fillers:
            return True
        self.doubt = f"`{name}` is read earlier; check that it does not need the group"
        # An object that supplies the call's other arguments holds settings.
        arguments = (dotted(a) or "" for a in argument_values(self._call))
        is_config = CONFIG_NAMES & set(name.split("."))
        return bool(is_config) or any(each.startswith(f"{root}.") for each in arguments)


def _is_computed(module: Module, filler: ast.AST) -> bool:
    """Whether an attribute gets it from a property."""
    return isinstance(module.tree.statement(filler), Function | ast.Return)


def _opposite(test: ast.expr) -> ast.expr:
    match test:
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.In() as op], right):
            other = {ast.Eq: ast.NotEq, ast.Is: ast.IsNot, ast.In: ast.NotIn}[type(op)]
            return ast.Compare(left, [other()], right)
    return ast.UnaryOp(ast.Not(), test)


def _may_leave(node: ast.AST) -> bool:
    """A `raise` too, since it may be how a machine with no GPU is turned away."""
    is_skip = isinstance(node, ast.Call) and "skip" in last_name(node.func).lower()
    return is_exit(node) or is_skip or isinstance(node, ast.Yield | ast.YieldFrom)
