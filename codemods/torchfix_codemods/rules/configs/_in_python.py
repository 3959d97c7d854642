"""Configs in Python: dicts, and calls with keywords."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Code,
    Context,
    Edit,
    Function,
    Module,
    RemoveItem,
    Replace,
    SetKeyword,
    ancestry,
    defined,
    dotted,
    last_name,
    remove_argument,
    string,
)
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.releases.table import PACKAGES
from torchfix_codemods.rules.configs._recipes import NAME_KEYS, UNKNOWN, Config, Node, Recipe


class PythonConfig(Config):
    module: Module

    def __init__(self, module: Module, context: Context) -> None:
        super().__init__(context)
        self.module = module

    def recipes(self) -> Iterator[Recipe]:
        tree = self.module.tree
        for text in dict.fromkeys(n for word in PACKAGES for n in tree.near(word, ast.Constant)):
            if (string(text) or "").startswith(("torch", "functorch")):
                holder = tree.parent(text)
                holder = tree.parent(holder) if isinstance(holder, ast.keyword) else holder
                if isinstance(holder, ast.Dict | ast.Call) and not is_guarded(self.module, holder):
                    node = _node(holder)
                    for own in self._parameters(holder) - {*NAME_KEYS}:
                        node.value.pop(own, None)
                    for key in NAME_KEYS:
                        if key in node.value and node.value[key].place is text:
                            yield Recipe(node, key, self._label(holder))

    def _parameters(self, call: ast.expr) -> set[str]:
        """Of a function or class of the project, which does not pass these on as they come."""
        taker = defined(Code(self.module, call.func)) if isinstance(call, ast.Call) else None
        if taker and isinstance(taker.node, ast.ClassDef):
            taker = ancestry(taker).method("__init__")
        if not taker or not isinstance(taker.node, Function):
            return set()
        return {each.arg for each in (*taker.node.args.args, *taker.node.args.kwonlyargs)}

    def _label(self, mapping: ast.expr) -> str:
        match self.module.tree.parent(mapping):
            case ast.Assign([target, *_]) | ast.AnnAssign(target):
                return last_name(target)
            case ast.keyword(str(name)):
                return name
            case ast.Dict(keys, values) if mapping in values:
                return string(keys[values.index(mapping)]) or ""
        return ""

    def replace(self, node: Node, value: object) -> list[Edit]:
        assert isinstance(node.place, ast.expr)
        code = self.module.code(node.place)
        if not isinstance(value, str):
            return [Replace(node.place, repr(value))]
        return [Replace(node.place, code.replace(node.value, value))] if node.value in code else []

    def rename(self, holder: Node, key: str, new: str) -> list[Edit]:
        if isinstance(holder.place, ast.Call):
            return [SetKeyword(holder.place, holder.value[key].place, new)]
        return self.replace(Node(holder.value[key].key, key), new)

    def drop(self, holder: Node, key: str) -> list[Edit]:
        mapping, value = holder.place, holder.value[key].place
        if not isinstance(value, ast.Constant) and not dotted(value):
            return []
        if isinstance(mapping, ast.Call):
            return [remove_argument(mapping, value)]
        assert isinstance(mapping, ast.Dict)
        if self.module.comments.keys() & range(value.lineno - 1, value.lineno + 1):
            return []  # They would be lost.
        if len(mapping.values) > 1:
            return [RemoveItem(mapping, mapping.values.index(value))]
        return [] if "#" in self.module.code(mapping) else [Replace(mapping, "{}")]


def _node(node: ast.expr, key: ast.AST | None = None) -> Node:
    match node:
        case ast.Constant(value):
            return Node(node, value, key)
        case ast.List(items) | ast.Tuple(items):
            return Node(node, [*map(_node, items)], key)
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return Node(node, {string(k): _node(v, k) for k, v in pairs if string(k)}, key)
        case ast.Call(keywords=keywords):
            return Node(node, {k.arg: _node(k.value, k) for k in keywords if k.arg}, key)
    return Node(node, UNKNOWN, key)
