"""The edits that allow names at a file's loads: a block at each, or one call for the process."""

import ast
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from torchfix.api import (
    AddImport,
    Context,
    Edit,
    Embed,
    ExtendList,
    InsertBefore,
    Module,
    Unprovable,
    WrapInWith,
    add_import,
    is_notebook,
    spell,
)
from torchfix_codemods.rules.loading._additions import ADD
from torchfix_codemods.rules.loading._allowlists import Allowlists
from torchfix_codemods.rules.loading._fixing.entries import Entry, Import
from torchfix_codemods.rules.loading._fixing.places import Loads, Places, root_name
from torchfix_codemods.rules.loading._lists import written_list

Form = Literal["block", "once", "once-for-old-torch"]

_SERIALIZATION = "torch.serialization"
_BLOCK = f"{_SERIALIZATION}.safe_globals"
_CONSTANT = "_SAFE_GLOBALS"  # No star import takes it.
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
        form: Form,
    ) -> None:
        self._module, self._tree, self._context = module, module.tree, context
        self._allowlists, self._wanted, self._form = allowlists, wanted, form
        self._places = Places(module, wanted, is_notebook(context.path))
        self._from_top = set(self._places.served_from_top)
        self._shared: dict[tuple[str, ast.stmt], list[Edit]] = {}

    def edits(self, load: ast.expr) -> list[Edit]:
        if grown := self._block_grown(load) or self._addition_grown(load):
            return grown
        if self._form == "block":
            return self._wrapped(load)
        places = self._places
        is_early = load in self._from_top
        loads, place = (places.served_from_top, places.top) if is_early else places.neighbours[load]
        if ("addition", place) not in self._shared:
            self._shared["addition", place] = self._added(loads, place)
        return self._shared["addition", place]

    def _wrapped(self, load: ast.expr) -> list[Edit]:
        block, edits = self._spelled(_BLOCK, load)
        listed = _list(self._wanted[load], in_block=True)
        if listed == self._constant and load in self._from_top:
            name = self._module.unused_name(_CONSTANT, self._places.top)
            # Without the annotation, a type checker takes it for a list of one kind of pair.
            edits.append(InsertBefore(self._places.top, f"{name}: list = {listed}"))
            listed = name
        loads, place = self._places.neighbours[load]
        if ("imports", place) not in self._shared:
            self._shared["imports", place] = self._imports_above(loads, place)
        wrap = WrapInWith(self._tree.statement(load), f"{block}({listed})")
        return [*edits, *self._imports_at_top(load), *self._shared["imports", place], wrap]

    @cached_property
    def _constant(self) -> str | None:
        """The long list that most blocks share. Typed code would have to spell out its type."""
        if any(node.returns for node in self._tree.all(ast.FunctionDef)):
            return None
        loads = (load for load in self._places.served_from_top if not self._allowlists.blocks(load))
        lists = {self._tree.statement(load): _list(self._wanted[load], True) for load in loads}
        counts = Counter(listed for listed in lists.values() if listed.count('")') > 1)
        return next((listed for listed, number in counts.most_common(1) if number > 1), None)

    def _added(self, loads: Loads, place: ast.stmt) -> list[Edit]:
        entries = list(dict.fromkeys(entry for load in loads for entry in self._wanted[load]))
        serialization, edits = self._spelled(_SERIALIZATION, loads[0])
        probe = self._probe(entries)
        near = {
            each
            for each in _imports(entries)
            if (probe and each.is_recent) or self._places.waits(each, loads[0])
        }
        edits += self._imported(_imports(entries) - near, loads[0])
        imports = sorted(each.line for each in near)
        code = f"{serialization}.{ADD}({_list(entries)})"
        if not probe:  # The engine puts the imports above the call.
            return [
                *edits,
                *(AddImport(place, line) for line in imports),
                InsertBefore(place, code),
            ]
        test = "# PyTorch 2.6 or later.\n" if probe == _SINCE_2_6 else ""
        test += f'if hasattr({serialization}, "{probe}"):'
        code = "\n    ".join([test, *imports, *([""] if imports else []), code])
        return [*edits, InsertBefore(place, code)]

    def _probe(self, entries: Sequence[Entry]) -> str | None:
        """The name that shows whether an old torch can take these entries."""
        if self._form != "once-for-old-torch":
            return None
        if any(each.is_renamed for each in entries) or _has_recent_imports(entries):
            return _SINCE_2_6
        older = self._context.today.before("2.6")
        is_there = older and all(each.kind != "cap" and each.oldest >= (2, 4) for each in older)
        return None if is_there else ADD

    def _block_grown(self, load: ast.expr) -> list[Edit]:
        module, entries = self._module, self._wanted[load]
        for call in self._allowlists.blocks(load)[:1] if self._form == "block" else ():
            if module.resolve(call.func) == _BLOCK and len(call.args) == 1:
                listed = written_list(module, call.args[0])
                if listed and self._places.are_bound_at(load, listed):
                    return self._extended(listed, load, in_block=True)
                if self._places.are_bound_at(load, call):
                    template = f"[*..., {_list(entries, in_block=True)[1:]}"
                    return [Embed(call.args[0], template), *self._imports_for(call, load)]
        return []

    def _addition_grown(self, load: ast.expr) -> list[Edit]:
        module, entries = self._module, self._wanted[load]
        for call in self._allowlists.additions(load):
            tests = " ".join(module.code(test) for test, _ in module.control.branches(call))
            is_guarded = _SINCE_2_6 in tests and not _has_recent_imports(entries)
            listed = written_list(module, call.args[0]) if call.args else None
            if listed and self._places.are_bound_at(load, listed):
                if self._probe(entries) != _SINCE_2_6 or is_guarded:
                    return self._extended(listed, load, in_block=False)
        return []

    def _extended(self, listed: ast.List, load: ast.expr, in_block: bool) -> list[Edit]:
        items = (item for entry in self._wanted[load] for item in entry.items(in_block))
        return [*(ExtendList(listed, (item,)) for item in items), *self._imports_for(listed, load)]

    def _imports_for(self, user: ast.AST, load: ast.expr) -> list[Edit]:
        """For entries that go into `user`, which the file has already."""
        if self._tree.body_scope(user) is not self._tree.body_scope(load):
            return self._imported(_imports(self._wanted[load]), load)
        above = self._imports_above((load,), self._tree.statement(user))
        return [*self._imports_at_top(load), *above]

    def _imports_at_top(self, load: ast.expr) -> list[Edit]:
        own = _imports(self._wanted[load])
        return self._imported((each for each in own if not self._places.waits(each, load)), load)

    def _imports_above(self, loads: Loads, place: ast.stmt) -> list[Edit]:
        waits = self._places.waits
        near = {i for load in loads for i in _imports(self._wanted[load]) if waits(i, load)}
        return [AddImport(place, each.line) for each in sorted(near)]

    def _imported(self, imports: Iterable[Import], load: ast.expr) -> list[Edit]:
        lines = sorted(each.line for each in imports)
        return [edit for line in lines for edit in add_import(self._module, line, root_name(load))]

    def _spelled(self, name: str, load: ast.expr) -> tuple[str, list[Edit]]:
        if not (found := spell(self._module, name, root_name(load))):
            raise Unprovable("`torch` means something else here; allow the names yourself")
        return found.code, list(found.edits)


def _imports(entries: Iterable[Entry]) -> set[Import]:
    return {each for entry in entries for each in entry.imports}


def _has_recent_imports(entries: Iterable[Entry]) -> bool:
    return any(each.is_recent for each in _imports(entries))


def _list(entries: Sequence[Entry], in_block: bool = False) -> str:
    items = dict.fromkeys(item for entry in entries for item in entry.items(in_block))
    return f"[{', '.join(items)}]"
