"""Using the helper for nested tensors that the settings name."""

import ast
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from torchfix.api import (
    AddImport,
    Code,
    Context,
    Edit,
    Fix,
    Function,
    Module,
    Unprovable,
    WrapInWith,
    add_import,
    default_of,
    executed,
    last_name,
    spell,
)
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.rules.loading._fixing.entries import Speller
from torchfix_codemods.rules.loading._fixing.places import root_name
from torchfix_codemods.rules.loading._load_sites import block_obstacle

_BLOCKS = {"safe_globals", "nullcontext", "ExitStack"}
_SEE = "see `explain TOR501`"


class NamedHelper:
    def __init__(self, files: Files, file: Code, context: Context, name: str) -> None:
        assert file.module.neighbours
        self._files, self._file, self._module, self._context = files, file, file.module, context
        self.name = name
        self._found = file.module.neighbours.definition(name)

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
        name, edits = self._spelled(use)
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
            if self._helper_files:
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

    def _spelled(self, use: ast.expr) -> tuple[str, list[Edit]]:
        """The helper's name at a load, and the import that it needs."""
        module, tree = self._module, self._module.tree
        if self._found and self._found.path == self._context.path:
            return self._own_name(use, self._found.name), []
        speller = Speller(self._files, self._file.at(use), self._context)
        package, _, function = self.name.rpartition(".")
        entry = self._found and speller.already_imported(self._found.path, self._found.name)
        entry = entry or speller.imported(package, function, is_late=False)
        if not entry.imports:
            return entry.code, []
        line = entry.imports[0].line
        if not self._imports_us and not self._is_torch_optional(use):
            return entry.code, add_import(module, line, root_name(use))
        if self._imports_us and not isinstance(tree.body_scope(use), Function):
            raise Unprovable(
                f"importing `{self.name}` here would close a cycle of imports; move the load into "
                "a function, or the helper into a module that imports nothing of the project's"
            )
        return entry.code, [AddImport(tree.statement(use), line)]

    def _own_name(self, use: ast.expr, name: str) -> str:
        module = self._module
        bindings, certain = module.reaching_name(name, use)
        if module.scopes.owner(name, use) is not module.tree.root:
            raise Unprovable(f"`{name}` means something else here; wrap the load yourself")
        if not certain or any(module.tree.contains(b.node, use) for b in bindings):
            raise Unprovable(f"this load runs before or inside `{name}`; move it below the helper")
        return name

    def _is_torch_optional(self, use: ast.expr) -> bool:
        """A file that imports torch late or optionally must still import without it."""
        tree = self._module.tree
        imports = (b.node for b in self._module.reaching(root_name(use)).bindings if b.imported)
        return any(tree.parent(tree.statement(alias)) is not tree.root for alias in imports)

    @cached_property
    def _helper_files(self) -> list[Path]:
        return self._context.project.imported_files(self.name, self._context.path)

    @cached_property
    def _imports_us(self) -> bool:
        """Whether importing the helper may import this file, by however long a way."""
        project, path = self._context.project, self._context.path
        # The packages around a file have started to run before it does.
        running = {parent / "__init__.py" for parent in path.parents}
        run = self._helper_files
        pending = [file for file in run if file not in running or file == run[-1]]
        seen = {*pending, *running}
        for file in pending:
            imported = project.imported_by_text(file)
            if path == file or path in imported:
                return True
            pending += [other for other in imported if other not in seen]
            seen.update(imported)
        return False


def _needs_arguments(function: ast.FunctionDef) -> bool:
    arguments = function.args
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return any(default_of(parameter, arguments) is None for parameter in parameters)


def _is_block(module: Module, value: ast.expr) -> bool:
    calls = (part for part in module.sources(value) if isinstance(part, ast.Call))
    names = (module.resolve(call.func) or last_name(call.func) for call in calls)
    return any(name.rpartition(".")[2] in _BLOCKS for name in names)
