"""How a file spells the entries of an allowlist, and the imports that they need."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Binding, Code, Context, Unprovable, start
from torchfix_codemods.checkpoints.contents import (
    NUMPY_ARRAYS,
    NUMPY_DTYPES,
    NUMPY_SCALARS,
    Needed,
)
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.given import MAIN
from torchfix_codemods.rules.loading._additions import may_be_called_before
from torchfix_codemods.rules.loading._fixing.class_imports import class_import

_JAGGED = "torch.nested._internal.nested_tensor"
# Jagged tensors from before 2.15 hold the first. It is a pair in a block like the others, since
# leaving the block would else remove the entry that importing dynamo makes.
DYNAMO = "torch._dynamo.decorators._DimRange"
NESTED = (
    DYNAMO,
    "torch._utils._rebuild_nested_tensor",
    f"{_JAGGED}.NestedTensor",
    f"{_JAGGED}._rebuild_njt",
)
# NumPy 2 keeps the old module for these two, and imports them from it with no warning.
_MULTIARRAY = ("numpy.core.multiarray", "numpy._core.multiarray")


class Import(NamedTuple):
    line: str
    is_late: bool = False  # It has to wait until the load runs.
    is_recent: bool = False  # An old torch lacks it.


class Entry(NamedTuple):
    code: str
    names: tuple[str, ...] = ()  # Those that files may have for it, where that is known.
    imports: tuple[Import, ...] = ()
    is_renamed: bool = False  # It does not go by all of those names itself.
    after: ast.stmt | None = None  # The statement of this file that binds it.
    doubt: str = ""  # Why its import may do harm.

    def items(self, in_block: bool) -> list[str]:
        """Leaving a block removes its items. A pair spares whoever allowed the bare object."""
        if self.names and (in_block or self.is_renamed):
            return [f'({self.code}, "{name}")' for name in self.names]
        return [self.code]


class Speller:
    """For one load. It raises `Unprovable` for a name that cannot be had there."""

    def __init__(self, files: Files, load: Code, context: Context) -> None:
        self._files, self._load, self._context = files, load, context
        self._module = load.module
        self._chosen: dict[str, str] = {}

    def entries(self, needed: Iterable[Needed]) -> Iterator[Entry]:
        by_class = defaultdict(list)
        for each in sorted(needed, key=lambda each: each.name):
            by_class[each.home or each.name, each.name.rpartition(".")[2]].append(each)
        for (home, name), same in by_class.items():
            if isinstance(home, Path):
                names = tuple(each.name for each in same)
                is_here = home == self._context.path
                yield from (
                    self._defined_here(name, names) if is_here else [self._own(home, name, names)]
                )
            else:
                yield from self._foreign(same[0])

    def _foreign(self, needed: Needed) -> Iterator[Entry]:
        module, _, name = needed.name.rpartition(".")
        if module in MAIN:
            raise Unprovable(
                f"no script here defines `{name}`; `torchfix inspect FILE` prints the code to add"
            )
        if needed.name == NUMPY_DTYPES:
            dtype, codes = self._reference("numpy", "dtype"), self._reference("numpy", "typecodes")
            yield dtype._replace(names=(NUMPY_DTYPES,))
            classes = f'*(type({dtype.code}(code)) for code in {codes.code}["All"])'
            yield codes._replace(code=classes)
        elif needed.name in (NUMPY_SCALARS, NUMPY_ARRAYS):
            maker = "scalar" if needed.name == NUMPY_SCALARS else "_reconstruct"
            names = tuple(f"{each}.{maker}" for each in _MULTIARRAY)
            yield self._reference(_MULTIARRAY[0], maker)._replace(names=names, is_renamed=True)
            if needed.name == NUMPY_ARRAYS:
                yield self._reference("numpy", "ndarray")._replace(names=(NUMPY_ARRAYS,))
        elif module.startswith("pathlib"):  # Python 3.13 alone has the inner module.
            names = (f"pathlib.{name}", f"pathlib._local.{name}")
            yield self._reference("pathlib", name)._replace(names=names)
        else:
            yield self._reference(module, name)._replace(
                names=(needed.name,) if needed.is_pickled_so else ()
            )

    def _defined_here(self, name: str, names: tuple[str, ...]) -> Iterator[Entry]:
        module, load = self._module, self._load.node
        bindings, is_bound = module.reaching_name(name, load)
        if not is_bound or module.scopes.owner(name, load) is not module.tree.root:
            raise Unprovable(f"`{name}` cannot be named here; allow it before the load")
        after = module.tree.top_statement(bindings[-1].node)
        if after is not bindings[-1].node and not module.tree.contains(after, load):
            raise Unprovable(f"`{name}` is not always defined; allow it where it is")
        is_early = may_be_called_before(module, load, after)
        entry = Entry(
            name, after=after, doubt=f"the load may run before `{name}` exists" if is_early else ""
        )
        # A script's class goes by whichever name its module has in this process.
        is_script = any(each.startswith(MAIN) for each in names)
        yield entry if is_script else entry._replace(names=names)
        if spawned := tuple(each for each in names if each.startswith("__mp_main__.")):
            yield entry._replace(names=spawned, is_renamed=True)

    def _own(self, home: Path, name: str, names: tuple[str, ...]) -> Entry:
        if not (entry := self.already_imported(home, name)):
            source, is_late, doubt = class_import(self._files, self._load, home)
            entry = self.imported(source, name, is_late)._replace(doubt=doubt)
        if (file := self._files.open(home)) and not _always_defines(file, name):
            entry = entry._replace(doubt=f"`{name}` may not be defined")
        if name.startswith("__"):
            entry = entry._replace(doubt=entry.doubt or "its import at the top may close a circle")
        return entry._replace(names=names, is_renamed=any(n.startswith(MAIN) for n in names))

    def already_imported(self, home: Path, name: str) -> Entry | None:
        """What another file defines, by an import that has run at the load."""
        for local, binding in self._module.scopes.imports:
            for full, code in (
                (f"{binding.imported}", local),
                (f"{binding.imported}.{name}", f"{local}.{name}"),
            ):
                if full.endswith(f".{name}") and self._has_run(local, binding):
                    found = self._files.lookup(full, self._context.path)
                    if [getattr(each, "path", None) for each in found] == [home]:
                        return self._bound(code, binding)
        return None

    def _reference(self, source: str, name: str) -> Entry:
        module, full = self._module, f"{source}.{name}"
        if source == "builtins" and module.is_builtin(name, self._load.node):
            return Entry(name)
        if name.startswith("__"):
            return self.imported(source, name, is_late=False)
        is_open = source in sys.stdlib_module_names or source == "numpy"
        # These are there once their package is imported.
        is_attribute = is_open or re.fullmatch(
            r"torch(\.nn(\.(functional|modules\.\w+))?)?", source
        )
        imports = sorted(module.scopes.imports, key=lambda each: -len(each[1].imported or ""))
        for local, binding in imports:
            given = binding.imported or ""
            is_enough = given in (full, source) or is_attribute
            if f"{full}.".startswith(f"{given}.") and is_enough and self._has_run(local, binding):
                if not self._may_clash(local, given):
                    return self._bound(local + full.removeprefix(given), binding)
        package = source.partition(".")[0]
        local = "np" if package == "numpy" else package
        has_from = any(b.imported == f"{source}.{own}" for own, b in module.scopes.imports)
        if (
            is_attribute
            and not has_from
            and self._is_free(local)
            and not self._may_clash(local, package)
        ):
            line = f"import {package}" + (f" as {local}" if local != package else "")
            return Entry(local + full.removeprefix(package), imports=(Import(line),))
        # Not dynamo: at the load, it would be imported in each worker, and under a test's patches.
        is_there = is_open or package in ("numpy", "torch")
        return self.imported(source, name, not is_there or source.startswith("torch.distributed"))

    def imported(self, source: str, name: str, is_late: bool) -> Entry:
        local, full = name, f"{source}.{name}"
        if name.startswith("__"):  # In a class, Python would mangle it, even in an import.
            local, is_late = f"_{name.lstrip('_')}", False
        while (
            not self._is_free(local)
            or self._may_clash(local, full)
            or self._chosen.setdefault(local, full) != full
        ):
            local = f"{local}_"
        line = f"from {source} import {name}" + (f" as {local}" if local != name else "")
        is_recent = source.startswith("torch.") and not source.startswith("torch.nn")
        return Entry(local, imports=(Import(line, is_late, is_recent),))

    def _bound(self, code: str, binding: Binding) -> Entry:
        return Entry(code, after=self._module.tree.statement(binding.node))

    def _has_run(self, local: str, binding: Binding) -> bool:
        module, tree, load = self._module, self._module.tree, self._load.node
        statement = tree.statement(binding.node)
        bindings, is_bound = module.reaching_name(local, load)
        is_sure = tree.parent(statement) is tree.root or (
            is_bound and tree.scope(statement) is tree.body_scope(load) is not tree.root
        )
        is_meant = binding in bindings and all(b.imported == binding.imported for b in bindings)
        return is_sure and is_meant and start(statement) < start(load)

    def _is_free(self, name: str) -> bool:
        scopes = self._module.scopes
        reads = (use for use in self._module.uses(name) if isinstance(use, ast.Name))
        is_unbound = not scopes.owner(name, self._load.node)
        return is_unbound and all(scopes.owner(name, use) for use in reads)

    def _may_clash(self, name: str, meaning: str) -> bool:
        """Whether a star import may carry the name to or from a file with its own use for it."""
        neighbours, stars = self._module.neighbours, self._module.scopes.star_imports
        if stars and name == meaning == "datetime":  # Many packages pass its class on.
            return True
        assert neighbours
        starred = neighbours.starred(self._module, name)
        is_rebound = bool(starred) and starred != neighbours.lookup(meaning)
        return is_rebound or neighbours.would_overwrite(name, meaning)


def _always_defines(file: Code, name: str) -> bool:
    tree, bindings = file.module.tree, file.module.scopes.bindings(file.node, name)
    return any(tree.parent(tree.statement(each.node)) is tree.root for each in bindings)
