"""Using the helper for nested tensors that the settings name."""

import ast
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from torchfix.api import (
    Context,
    Edit,
    Fix,
    Function,
    InsertAfter,
    InsertBefore,
    Module,
    Unprovable,
    WrapInWith,
    default_of,
    executed,
    last_name,
    spell,
    start,
)
from torchfix_codemods.rules.loading._load_sites import block_obstacle

_BLOCKS = {"safe_globals", "nullcontext", "ExitStack"}
_SEE = "see `explain TOR501`"


class NamedHelper:
    def __init__(
        self, module: Module, context: Context, name: str, loads: Sequence[ast.expr]
    ) -> None:
        assert module.neighbours
        self._module = module
        self._context = context
        self._loads = loads
        self.name = name
        self._package, _, self._function = name.rpartition(".")
        self._found = module.neighbours.definition(name)

    @property
    def takes_names(self) -> bool:
        """Whether it also allows the dotted names that it is given."""
        function = self._found.binding.node if self._found else None
        rest = function.args.vararg if isinstance(function, ast.FunctionDef) else None
        return rest is not None and rest.arg == "names"

    def fix(self, use: ast.expr, names: Sequence[str], is_for_old_torch: bool) -> Fix:
        if why := block_obstacle(self._module, use):
            raise Unprovable(f"{why}; give the load a statement of its own")
        spelling = spell(self._module, "torch.serialization.safe_globals", use)
        if not self.returns_block and (is_for_old_torch or not spelling):
            raise Unprovable(
                f"`safe_globals` may be missing here; make `{self.name}` return the block"
            )
        name, edits = self.spelled(use)
        block = "{}({})".format(name, ", ".join(f'"{each}"' for each in names))
        if spelling and not self.returns_block:
            block, edits = f"{spelling.code}({block})", [*edits, *spelling.edits]
        edits = [*edits, WrapInWith(self._module.tree.statement(use), block)]
        if not self._found:
            note = f"`{self.name}` is not in this project; check that it returns a list"
            return Fix(edits, safe=False, note=note)
        return Fix(edits, needs_file=self._found.path)

    @cached_property
    def returns_block(self) -> bool:
        """Or else entries for a block. It raises if the helper cannot serve."""
        if not self._found:
            if self._files:
                raise Unprovable(f"the project does not define the helper `{self.name}`; {_SEE}")
            return False
        home, function = self._found.module, self._found.binding.node
        if not isinstance(function, ast.FunctionDef) or _needs_arguments(function):
            raise Unprovable(f"`{self.name}` must be a function without arguments; {_SEE}")
        if "_rebuild_njt" not in home.text or "_dynamo" not in home.text:
            raise Unprovable(
                f"the module of `{self.name}` must name `_rebuild_njt` and `torch._dynamo`; {_SEE}"
            )
        if "contextmanager" in map(last_name, function.decorator_list):
            return True
        returned = [r.value for r in executed(*function.body) if isinstance(r, ast.Return)]
        kinds = {value and _is_block(home, value) for value in returned}
        if kinds not in ({True}, {False}):
            raise Unprovable(f"`{self.name}` must always return entries, or always a block; {_SEE}")
        return kinds == {True}

    def spelled(self, use: ast.expr) -> tuple[str, list[Edit]]:
        """The helper's name at a load, and the import that it needs."""
        module, tree = self._module, self._module.tree
        if self._found and self._found.path == self._context.path:
            return self._own_name(use, self._found.name), []
        if existing := self._already_imported(use):
            return existing, []
        name = self._free_name
        line = f"from {self._package} import {self._function}"
        if name != self._function:
            line += f" as {name}"
        if self._top_place:
            insert, place = self._top_place
            return name, [insert(place, line)]
        if self._imports_us and not any(
            isinstance(link.parent, Function) for link in module.tree.links(use)
        ):
            raise Unprovable(
                f"importing `{self.name}` here would close a cycle of imports; move the load into "
                "a function, or the helper into a module that imports nothing of the project's"
            )
        return name, [InsertBefore(tree.statement(use), line)]

    def _own_name(self, use: ast.expr, name: str) -> str:
        module = self._module
        bindings, certain = module.reaching_name(name, use)
        if module.scopes.owner(name, use) is not module.tree.root:
            raise Unprovable(f"`{name}` means something else here; wrap the load yourself")
        if not certain or any(module.tree.contains(b.node, use) for b in bindings):
            raise Unprovable(f"this load runs before or inside `{name}`; move it below the helper")
        return name

    def _already_imported(self, use: ast.expr) -> str | None:
        module = self._module
        for local, binding in module.scopes.imports:
            if is_helper(module, binding.imported, self.name):
                statement = module.tree.statement(binding.node)
                has_run = module.tree.parent(statement) is module.tree.root or (
                    module.tree.scope(statement) is module.tree.body_scope(use)
                )
                if has_run and module.reaching_name(local, use) == ([binding], True):
                    return local
        return None

    @cached_property
    def _free_name(self) -> str:
        """One that the file uses for nothing else."""
        module = self._module
        taken = {
            name
            for name, binding in module.scopes.all()
            if not is_helper(module, binding.imported, self.name)
        }
        name, number = self._function, 1
        while name in taken:
            number += 1
            name = f"{self._function}_{number}"
        return name

    @cached_property
    def _top_place(self) -> tuple[type[InsertBefore | InsertAfter], ast.stmt] | None:
        """The import beside which ours goes; None if it has to wait until the load runs."""
        module, tree = self._module, self._module.tree
        if self._imports_us or "sys.path" in module.text or any(map(self._is_late, self._loads)):
            return None
        first_user = tree.top_statement(self._loads[0])
        above = tree.root.body[: tree.link(first_user).position]
        imports = [s for s in above if isinstance(s, ast.Import | ast.ImportFrom)]
        imports = [s for s in imports if getattr(s, "module", None) != "__future__"]
        torch = [start(s) for s in imports if "torch" in module.code(s)]
        later = (
            s
            for s in imports
            if isinstance(s, ast.ImportFrom) and start(s) > max(torch, default=start(imports[-1]))
            if s.level or (s.module or "") > self._package
        )
        if following := next(later, None):
            return InsertBefore, following
        return (InsertAfter, imports[-1]) if imports else None

    def _is_late(self, use: ast.expr) -> bool:
        """A file that imports torch late or optionally must still import without it."""
        tree = self._module.tree
        while isinstance(use, ast.Attribute):
            use = use.value
        imports = (b.node for b in self._module.reaching(use).bindings if b.imported)
        return any(tree.parent(tree.statement(alias)) is not tree.root for alias in imports)

    @cached_property
    def _files(self) -> list[Path]:
        return self._context.project.imported_files(self.name, self._context.path)

    @cached_property
    def _imports_us(self) -> bool:
        """Whether importing the helper may import this file, by however long a way."""
        project, path = self._context.project, self._context.path
        # The packages around a file have started to run before it does.
        running = {parent / "__init__.py" for parent in path.parents}
        pending = [file for file in self._files if file not in running or file == self._files[-1]]
        seen = {*pending, *running}
        for file in pending:
            imported = project.imported_by_text(file)
            if path == file or path in imported:
                return True
            pending += [other for other in imported if other not in seen]
            seen.update(imported)
        return False


def is_helper(module: Module, name: str | None, helper: str) -> bool:
    """Whether a dotted name is the helper's, be it imported relatively or from a package."""
    if not name or name.rpartition(".")[2] != helper.rpartition(".")[2] or not module.neighbours:
        return False
    one, other = map(module.neighbours.definition, (name, helper))
    return name == helper or bool(one and other and one.path == other.path)


def _needs_arguments(function: ast.FunctionDef) -> bool:
    arguments = function.args
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return any(default_of(parameter, arguments) is None for parameter in parameters)


def _is_block(module: Module, value: ast.expr) -> bool:
    calls = (part for part in module.sources(value) if isinstance(part, ast.Call))
    names = (module.resolve(call.func) or last_name(call.func) for call in calls)
    return any(name.rpartition(".")[2] in _BLOCKS for name in names)
