"""How a file spells the entries of an allowlist, and the imports that they need."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.api import Binding, Context, Unprovable, start
from torchfix_codemods.checkpoints.contents import (
    NUMPY_ARRAYS,
    NUMPY_DTYPES,
    NUMPY_SCALARS,
    Needed,
)
from torchfix_codemods.checkpoints.source.files import Code, Files
from torchfix_codemods.checkpoints.source.given import MAIN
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

When = Literal["top", "slow", "late"]


class Import(NamedTuple):
    line: str
    when: When = "top"  # A late one has to wait until the load runs. A slow one had better.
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

    def entries(self, needed: Iterable[Needed], is_certain: bool) -> Iterator[Entry]:
        by_class = defaultdict(list)
        for each in sorted(needed, key=lambda each: each.name):
            by_class[each.home or each.name, each.name.rpartition(".")[2]].append(each)
        for (home, name), same in by_class.items():
            if isinstance(home, Path):
                yield self._own(home, name, tuple(each.name for each in same), is_certain)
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
                names=(needed.name,) * needed.is_pickled_so
            )

    def _own(self, home: Path, name: str, names: tuple[str, ...], is_certain: bool) -> Entry:
        module, load = self._module, self._load.node
        in_main = any(each.rpartition(".")[0] in MAIN for each in names)
        if home == self._context.path:
            bindings, is_bound = module.reaching_name(name, load)
            if not is_bound or module.scopes.owner(name, load) is not module.tree.root:
                raise Unprovable(f"`{name}` cannot be named here; allow it before the load")
            # A script's class goes by whichever name its module has in this process.
            after = module.tree.top_statement(bindings[-1].node)
            return Entry(name, () if in_main else names, after=after)
        for local, binding in module.scopes.imports:
            for full, code in (
                (f"{binding.imported}", local),
                (f"{binding.imported}.{name}", f"{local}.{name}"),
            ):
                if full.endswith(f".{name}") and self._has_run(local, binding):
                    found = self._files.lookup(full, self._context.path)
                    if [getattr(each, "path", None) for each in found] == [home]:
                        return self._bound(code, binding)._replace(names=names, is_renamed=in_main)
        source, is_late, doubt = class_import(self._files, self._load, home, is_certain)
        entry = self._imported(source, name, "late" if is_late else "top")
        return entry._replace(names=names, is_renamed=in_main, doubt=doubt)

    def _reference(self, source: str, name: str) -> Entry:
        module, full = self._module, f"{source}.{name}"
        if source == "builtins" and module.is_builtin(name, self._load.node):
            return Entry(name)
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
                return self._bound(local + full.removeprefix(given), binding)
        package = source.partition(".")[0]
        local = "np" if package == "numpy" else package
        has_from = any(b.imported == f"{source}.{own}" for own, b in module.scopes.imports)
        if is_attribute and not has_from and self._is_free(local):
            line = f"import {package}" + f" as {local}" * (local != package)
            return Entry(local + full.removeprefix(package), imports=(Import(line),))
        is_there = is_open or package in ("numpy", "torch")
        is_slow = full == DYNAMO or source.startswith("torch.distributed")
        return self._imported(source, name, "slow" if is_slow else "top" if is_there else "late")

    def _imported(self, source: str, name: str, when: When) -> Entry:
        local, full = name, f"{source}.{name}"
        while (
            not self._is_free(local)
            or self._is_starred(local)
            or self._chosen.setdefault(local, full) != full
        ):
            local = f"{local}_"
        line = f"from {source} import {name}" + f" as {local}" * (local != name)
        is_recent = source.startswith("torch.") and not source.startswith("torch.nn")
        return Entry(local, imports=(Import(line, when, is_recent),))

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

    def _is_starred(self, name: str) -> bool:
        """Whether a file that takes all names from this one has its own use for that name."""
        project, path = self._context.project, self._context.path
        stem = path.parent.name if path.stem == "__init__" else path.stem
        takers = project.search(self._files.folder, rf"{re.escape(stem)} import \*")
        return any(project.mentions(taker, (name,)) for taker in takers)
