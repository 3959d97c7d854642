"""Evaluating an expression at `init_process_group` instead of where it stands."""

import ast
import copy
from collections.abc import Iterator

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
)
from torchfix_codemods.idioms.libraries import is_foreign
from torchfix_codemods.rules.distributed._values import UNSEEN, Values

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
_EARLIER = "work out the GPU first and pass it as `device_id`"
_LOGGING = {"debug", "echo", "error", "info", "warning"}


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

    def test(self, condition: Condition) -> ast.expr:
        test = self.move(condition.test)
        if condition.holds:
            return test
        negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
        return test.operand if negated else ast.UnaryOp(ast.Not(), test)  # type: ignore[attr-defined]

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
            skippable = isinstance(parent, ast.For | ast.While | ast.Match | ast.comprehension)
            caught = bool(getattr(parent, "handlers", None)) and field != "finalbody"
            managers = (item.context_expr for item in getattr(parent, "items", ()))
            caught |= "suppress" in (last_name(getattr(each, "func", each)) for each in managers)
            if (skippable or caught) and not (
                tree.contains(parent, self._call) and field == "body"
            ):
                raise Unprovable(
                    f"line {line} is in a loop or a `try`; pass the final GPU as `device_id`"
                )
        if start(node) > start(self._call):
            for between in self._between(node):
                if is_exit(between) and not isinstance(between, ast.Raise):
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
        if not self._is_rebound(node, name) and not self._may_be_mutated(node, name):
            return node
        bindings, certain = module.reaching(node)
        if certain and len(bindings) == 1 and (value := bindings[0].value):
            if module.tree.body_scope(value) is self._scope and self._is_rebound(node, name):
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

    def _may_be_mutated(self, node: ast.expr, name: str) -> bool:
        module = self._module
        resolved = module.resolve(node) or ""
        if resolved.startswith(("torch.", "builtins.")):
            return False
        root = name.partition(".")[0]
        between = list(self._between(node))
        calls = [c for c in between if isinstance(c, ast.Call) and not self._is_harmless(c)]
        if resolved.startswith("os."):
            return bool(calls) or any(self._writes(other, "environ") for other in between)
        if any(self._writes(other, root) for other in between):
            return True
        owner = module.scopes.owner(root, node)
        written_elsewhere = any(
            module.tree.body_scope(binding.node) is not owner
            and not isinstance(binding.node, ast.arg)
            for binding in module.scopes.visible(root, node)
        )
        is_shared = owner is not self._scope or bool(resolved)
        if calls and (written_elsewhere or (root != name and is_shared)):
            return True
        if root == name and not isinstance(module.tree.parent(node), ast.Subscript):
            return False
        if (
            root != name
            and start(node) > start(self._call)
            and not self._is_plain_attribute(node, root)
        ):
            return True
        return any(
            root in map(dotted, [*argument_values(c), getattr(c.func, "value", c)]) for c in calls
        )

    def _writes(self, node: ast.AST, container: str) -> bool:
        """Whether `node` stores an item in the mapping of that name."""
        if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return last_name(node.value) == container
        changes = isinstance(node, ast.Attribute) and node.attr in ("pop", "setdefault", "update")
        return changes and last_name(getattr(node, "value", node)) == container

    def _is_plain_attribute(self, node: ast.expr, root: str) -> bool:
        """A property, such as `self.local_rank`, might ask the group that is not there yet."""
        module, name = self._module, dotted(node) or ""
        if module.reaching(node).bindings:
            return True
        if root == "self" and name.count(".") == 1:
            return bool(stored_on_self(module, node))
        fillers = [each.node for each in Values(module).fillers(last_name(node))]
        if any(isinstance(filler, Function) for filler in fillers):
            return False
        if set(fillers) - {UNSEEN}:
            return True
        self.doubt = f"`{name}` is read earlier; check that it does not need the group"
        # An object that supplies the call's other arguments holds settings.
        arguments = (dotted(a) or "" for a in argument_values(self._call))
        is_config = CONFIG_NAMES & set(name.split("."))
        return bool(is_config) or any(each.startswith(f"{root}.") for each in arguments)

    def _is_harmless(self, call: ast.Call) -> bool:
        name = self._module.resolve(call.func) or ""
        if name in ("builtins.exec", "builtins.setattr"):
            return False
        known = name.startswith("torch.") or is_foreign(name) or self._is_pure(call)
        return known or last_name(call.func) in _LOGGING
