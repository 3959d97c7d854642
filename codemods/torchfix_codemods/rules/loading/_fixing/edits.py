"""The edits that allow names at a file's loads: a block at each, or one call for the process."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from torchfix.api import (
    Context,
    Edit,
    Embed,
    ExtendList,
    Function,
    InsertBefore,
    Module,
    Unprovable,
    WrapInWith,
    add_import,
    is_try,
    spell,
    start,
)
from torchfix_codemods.rules.loading._additions import ADD
from torchfix_codemods.rules.loading._allowlists import Allowlists
from torchfix_codemods.rules.loading._fixing.entries import Entry, Import
from torchfix_codemods.rules.loading._lists import written_list

_BLOCK = "safe_globals"
_CONSTANT = "SAFE_GLOBALS"
# It came in 2.6, with pairs and the names of nested tensors. `__version__` may need `packaging`.
_SINCE_2_6 = "get_unsafe_globals_in_checkpoint"


class Allowing:
    """For loads whose fixes are made in one run, and so may share imports and lists."""

    def __init__(
        self,
        module: Module,
        context: Context,
        allowlists: Allowlists,
        wanted: Mapping[ast.expr, Sequence[Entry]],
        is_for_old_torch: bool,
        is_for_good: bool,
    ) -> None:
        """`is_for_good` says that a block will not do for one of them."""
        self._module, self._tree, self._context = module, module.tree, context
        self._allowlists, self._wanted = allowlists, wanted
        self._is_for_old_torch = is_for_old_torch
        self._is_for_good = is_for_good
        self._by_scope: dict[ast.AST, list[ast.expr]] = {}
        for load in wanted:
            self._by_scope.setdefault(self._tree.body_scope(load), []).append(load)

    def edits(self, load: ast.expr) -> list[Edit]:
        if grown := self._grown(load):
            return grown
        if self._is_for_old_torch or self._is_for_good:
            is_late = self._is_late(load) or any(map(self._is_late, self._beside(load)))
            return self._registered(self._beside(load) if is_late else self._early, is_late)
        return self._wrapped(load)

    def _wrapped(self, load: ast.expr) -> list[Edit]:
        block, edits = self._spelled(_BLOCK, load)
        listed = _list(self._wanted[load], in_block=True)
        if name := self._constants.get(listed):
            # Without the annotation, a type checker takes it for a list of one kind of pair.
            edits.append(InsertBefore(self._top, f"{name}: list = {listed}"))
        wrap = WrapInWith(self._tree.statement(load), f"{block}({name or listed})")
        return [*edits, *self._imports(load), wrap]

    def _grown(self, load: ast.expr) -> list[Edit]:
        """A list that the file has for this load takes the new entries."""
        module, entries = self._module, self._wanted[load]
        is_plain = not _needs_2_6(entries)
        blocks = self._allowlists.blocks(load)[:1] * (
            not self._is_for_old_torch and not self._is_for_good
        )
        for call in (*blocks, *self._allowlists.additions(load)):
            is_block = call in blocks
            if len(call.args) != 1 or (
                is_block and module.resolve(call.func) != f"torch.serialization.{_BLOCK}"
            ):
                continue
            is_guarded = any(
                _SINCE_2_6 in module.code(c.test) for c in module.control.branches(call)
            )
            if (
                self._is_for_old_torch
                and not is_plain
                and (not is_guarded or any(i.is_recent for e in entries for i in e.imports))
            ):
                continue
            listed = written_list(module, call.args[0])
            is_shared = listed is not call.args[0] or not is_block
            if is_block and (
                not listed or (is_shared and not self._are_bound_before(load, listed))
            ):
                template = f"[*..., {_list(entries, in_block=True)[1:]}"
                return [Embed(call.args[0], template), *self._imports(load, call)]
            if listed and (
                not is_shared
                or self._are_bound_before(load, listed)
                or self._tree.body_scope(listed) is self._tree.body_scope(load)
            ):
                items = (item for entry in entries for item in entry.items(is_block))
                return [
                    *(ExtendList(listed, (item,)) for item in items),
                    *self._imports(load, listed),
                ]
        return []

    def _are_bound_before(self, load: ast.expr, place: ast.AST) -> bool:
        entries = self._wanted[load]
        bound = (entry.after for entry in entries if entry.after)
        is_above = all(
            self._tree.parent(s) is self._tree.root and start(s) < start(place) for s in bound
        )
        return is_above and not any(i.when == "late" for entry in entries for i in entry.imports)

    def _registered(self, loads: Sequence[ast.expr], is_late: bool) -> list[Edit]:
        entries = list(dict.fromkeys(entry for load in loads for entry in self._wanted[load]))
        serialization, edits = self._spelled("", loads[0])
        place = self._above(loads) if is_late else self._top
        is_guarded = self._is_for_old_torch and (
            _needs_2_6(entries)
            or self._context.support_before("2.4")
            or not self._context.support_before("2.6")
        )
        imports = {each for entry in entries for each in entry.imports}
        near = {
            each
            for each in imports
            if (is_guarded and each.is_recent) or self._waits(each, loads[0])
        }
        edits += self._at_top(imports - near, loads[0])
        code = f"{_lines(near)}{serialization}.{ADD}({_list(entries, in_block=False)})"
        if is_guarded:
            probe, remark = (_SINCE_2_6, "  # 2.6+") if _needs_2_6(entries) else (ADD, "")
            body = "\n".join(line and f"    {line}" for line in code.split("\n"))
            code = f'if hasattr({serialization}, "{probe}"):{remark}\n{body}'
        return [*edits, InsertBefore(place, code)]

    def _imports(self, load: ast.expr, user: ast.AST | None = None) -> list[Edit]:
        """`user` is the list that names them, if that is not around the load."""
        own = {each for entry in self._wanted[load] for each in entry.imports}
        is_here = user is None or self._tree.body_scope(user) is self._tree.body_scope(load)
        if not is_here or not any(self._waits(each, load) for each in own):
            return self._at_top(own, load)
        loads = [load] if user else self._beside(load)
        every = {i for each in loads for entry in self._wanted[each] for i in entry.imports}
        near = {each for each in every if self._waits(each, load)}
        place = self._tree.statement(user) if user else self._above(loads)
        return [*self._at_top(own - near, load), InsertBefore(place, _lines(near).rstrip())]

    def _at_top(self, imports: set[Import], load: ast.expr) -> list[Edit]:
        beside = _root(load)
        return [
            edit for each in sorted(imports) for edit in add_import(self._module, each.line, beside)
        ]

    def _waits(self, each: Import, load: ast.expr) -> bool:
        """Whether it goes just above the load. Dynamo reads the environment when it is imported."""
        is_in_function = isinstance(self._tree.body_scope(load), Function)
        if each.is_recent and self._is_optional(load):
            return True
        if each.when == "slow":
            is_alone = is_in_function and len(self._by_scope) == 1 and not self._is_for_good
            return is_alone or self._sets_variables
        return each.when == "late" and (
            is_in_function or self._tree.parent(self._above([load])) is not self._tree.root
        )

    def _is_optional(self, load: ast.expr) -> bool:
        """Whether torch is imported in a `try`, whose handler would hide the failure of ours."""
        return any(is_try(self._tree.parent(each)) for each in self._imports_of(load))

    def _imports_of(self, load: ast.expr) -> list[ast.stmt]:
        bindings = self._module.reaching(_root(load)).bindings
        return [self._tree.statement(each.node) for each in bindings if each.imported]

    def _bound_by(self, load: ast.expr) -> list[ast.stmt]:
        """The statements that have to run before its entries are listed."""
        return [
            *(entry.after for entry in self._wanted[load] if entry.after),
            *self._imports_of(load),
        ]

    @cached_property
    def _sets_variables(self) -> bool:
        return "environ" in self._module.text and any(
            (text := node.value) and isinstance(text, str) and text.startswith("TORCH")
            for node in self._tree.all(ast.Constant)
        )

    def _is_late(self, load: ast.expr) -> bool:
        """Whether its entries cannot be listed at the top of the file."""
        entries, tree = self._wanted[load], self._tree
        bound = self._bound_by(load)
        return (
            "clear_safe_globals" in self._module.text
            or any(self._waits(each, load) for entry in entries for each in entry.imports)
            or any(
                tree.parent(each) is not tree.root or start(each) >= start(self._first)
                for each in bound
            )
        )

    @cached_property
    def _early(self) -> list[ast.expr]:
        beside = (loads for loads in self._by_scope.values() if not any(map(self._is_late, loads)))
        return [load for loads in beside for load in loads]

    @cached_property
    def _first(self) -> ast.stmt:
        return self._tree.top_statement(min(self._wanted, key=start))

    @cached_property
    def _top(self) -> ast.stmt:
        """Below the imports, and below the file's own classes that are listed."""
        body = self._tree.root.body[: self._tree.link(self._first).position + 1]
        bound = {entry.after for entries in self._wanted.values() for entry in entries}
        above = [
            i
            for i, each in enumerate(body[:-1])
            if each in bound or isinstance(each, ast.Import | ast.ImportFrom)
        ]
        return body[above[-1] + 1] if above else body[-1]

    @cached_property
    def _constants(self) -> dict[str, str]:
        """Names for the long lists that several blocks share. Not in typed code."""
        if any(node.returns for node in self._tree.all(ast.FunctionDef)):
            return {}
        statements = {
            (self._tree.statement(load), _list(self._wanted[load], True))
            for load in self._early
            if not self._allowlists.blocks(load)
        }
        counts = Counter(listed for _, listed in statements if listed.count('")') > 1)
        shared = sorted(listed for listed, number in counts.items() if number > 1)
        names: dict[str, str] = {}
        for listed in shared[:1]:
            names[listed] = self._module.unused_name(_CONSTANT, self._first)
        return names

    def _beside(self, load: ast.expr) -> list[ast.expr]:
        """The loads that can share what is put above them."""
        tree = self._tree
        loads = self._by_scope[tree.body_scope(load)]
        place = self._above(loads)
        bound = [statement for each in loads for statement in self._bound_by(each)]
        is_bound = all(
            start(each) < start(place) or tree.scope(each) is not tree.scope(place)
            for each in bound
        )
        return loads if is_bound and "clear_safe_globals" not in self._module.text else [load]

    def _above(self, loads: Sequence[ast.expr]) -> ast.stmt:
        """The innermost statement from which control comes to all of them."""
        tree = self._tree
        for child, parent, field, _ in tree.links(loads[0]):
            is_elif = (
                field == "orelse"
                and isinstance(child, ast.If)
                and child.col_offset == getattr(parent, "col_offset", None)
            )
            if isinstance(child, ast.stmt) and not is_elif:
                block = tree.block(child)
                if all(any(link.child in block for link in tree.links(each)) for each in loads[1:]):
                    return child
        raise AssertionError

    def _spelled(self, name: str, load: ast.expr) -> tuple[str, list[Edit]]:
        found = spell(self._module, f"torch.serialization.{name}".rstrip("."), _root(load))
        if not found:
            raise Unprovable("`torch` means something else here; allow the names yourself")
        return found.code, list(found.edits)


def _root(load: ast.expr) -> ast.Name:
    names: Iterator[ast.Name] = (node for node in ast.walk(load) if isinstance(node, ast.Name))
    if not (name := next(names, None)):
        raise Unprovable("`torchfix inspect FILE` prints the code to run before it")
    return name


def _needs_2_6(entries: Sequence[Entry]) -> bool:
    return any(each.is_renamed or any(i.is_recent for i in each.imports) for each in entries)


def _list(entries: Sequence[Entry], in_block: bool) -> str:
    items = dict.fromkeys(item for entry in entries for item in entry.items(in_block))
    return f"[{', '.join(items)}]"


def _lines(imports: set[Import]) -> str:
    """With a blank line below. Names from one module share a line."""
    by_module: dict[str, list[str]] = {}
    for each in sorted(imports):
        head, _, name = each.line.rpartition("import ")
        by_module.setdefault(head, []).append(name)
    lines = [f"{head}import {', '.join(names)}\n" for head, names in by_module.items()]
    return "".join(lines) + "\n" * bool(lines)
