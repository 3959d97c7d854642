"""What one file can see through its own imports, and what the configuration says of names."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from torchfix.analysis.module import Certainty, Definition, ImportedFile, Module
from torchfix.model.reads import note
from torchfix.project import star_imports
from torchfix.project.listing import git
from torchfix.project.project import Project

LEVELS = 2
_MAX_PROGRAM = 5000
_MAX_OPENED = 40
_MAX_CONFIRMED = 10


class Neighbours(NamedTuple):
    """Each file that is opened gets one level less, which also ends any cycle of imports."""

    project: Project
    path: Path
    aliases: Mapping[str, str]
    levels: int = LEVELS

    def definition(self, name: str) -> Definition | None:
        """Where a dotted name, absolute or relative, is bound at the top of a project's file."""
        if not (found := self.holder(name) if self.levels else None):
            return None
        module, (first, *rest) = found
        assert module.neighbours
        bindings = module.scopes.bindings(module.tree.root, first)
        if not bindings:
            starred = (".".join([star + first, *rest]) for star in module.scopes.star_imports[::-1])
            return next(filter(None, map(module.neighbours.definition, starred)), None)
        imported = bindings[0].imported
        if imported and all(binding.imported == imported for binding in bindings):
            return module.neighbours.definition(".".join([imported, *rest]))
        if rest or len(bindings) > 1:
            return None
        return Definition(module.neighbours.path, first, module, bindings[0])

    def holder(self, name: str) -> tuple[Module, Sequence[str]] | None:
        """The file that holds a dotted name, and the rest of the name. The caller ends cycles."""
        steps = self.project.paths.likeliest(name, str(self.path))
        # In `from .loss import loss`, the package's attribute hides the module of that name.
        step = next((step for step in reversed(steps) if step.rest), None)
        module = step and self._open(Path(step.file))
        return (module, step.rest) if step and module else None

    def alias_of(self, module: Module, node: ast.expr) -> str | None:
        name = module.resolve(node)
        if name and name in self.aliases:
            return self.aliases[name]
        # The same thing under another name: imported relatively, re-exported or defined here.
        last = name.rpartition(".")[2] if name else getattr(node, "id", None)
        keys = [key for key in self.aliases if key.rpartition(".")[2] == last]
        if not keys:
            return None
        if name:
            place = self._place(name)
        else:
            is_own = last and module.scopes.owner(last, node) is module.tree.root
            place = (self.path, last) if is_own and last else None
        return next((self.aliases[k] for k in keys if place and self._place(k) == place), None)

    def _place(self, name: str) -> tuple[Path, str] | None:
        found = self._replace(levels=LEVELS).definition(name)
        return (found.path, found.name) if found else None

    def run_by_imports(self, module: Module, *patterns: str) -> Iterator[ImportedFile]:
        """The files with every pattern in their text that the module's imports surely run."""
        statements: dict[str, set[ast.stmt]] = defaultdict(set)
        for alias, name in module.scopes.imported_by.items() if self.levels else ():
            for step in self.project.paths.likeliest(name, str(self.path)):
                statements[step.file].add(module.tree.statement(alias))
        statements.pop(str(self.path), None)
        for file, imports in statements.items():
            path, matches = Path(file), partial(self.project.mentions, patterns=patterns)
            # By the text alone, so that few files are parsed.
            leads_on = self.levels > 1 and any(map(matches, self.project.imported_by_text(path)))
            if not (matches(path) or leads_on) or not (other := self._open(path)):
                continue
            if matches(path):
                yield ImportedFile(other, imports)
            for further in other.run_by_imports(*patterns):
                if any(other.tree.parent(inner) is other.tree.root for inner in further.imports):
                    yield ImportedFile(further.module, imports)

    def is_used_by_importers(self, name: str) -> bool:
        """Whether a file that imports or runs this one uses `name` from it."""
        from torchfix.project.exports import is_used_by_importers

        return self.project.kept(is_used_by_importers, self.path, name)

    def rebinding(self, star: str, name: str, meaning: str) -> Certainty | None:
        return star_imports.rebinding(self.project, self.path, star, name, meaning)

    def has_submodule(self, name: str) -> bool:
        return star_imports.has_submodule(self.project, self.path, name)

    def would_overwrite(self, name: str, meaning: str) -> bool:
        return self.project.fact(star_imports.would_overwrite, self.path, name, meaning)

    def is_ignored(self, path: Path) -> bool:
        """Whether git would leave it out of a commit. It need not exist yet."""
        root = self.project.root
        lists = (folder / ".gitignore" for folder in path.parents if folder.is_relative_to(root))
        for each in (*lists, root / ".git" / "info" / "exclude"):
            note("read", each)
        return git(str(root), "check-ignore", "-q", str(path)) is not None

    def importing(self, words: str) -> list[Module] | None:
        """The files that import this one, also through others, and have one of the `a|b` words.

        None if they are too many to read.
        """
        return self._having(words, map(str, self.project.dependents(self.path)))

    def in_program(self, words: str, as_script: bool = False) -> list[Module] | None:
        """The same for the files that may run in one process with this one."""
        program = self.project.fact(_program, self.path, as_script)
        return self._having(words, program) if len(program) <= _MAX_PROGRAM else None

    def _having(self, words: str, names: Iterable[str]) -> list[Module] | None:
        patterns = (words, rf"\b(?:{words})\b")  # The first is much quicker, and rules out most.
        others = sorted(set(names) - {str(self.path)})
        paths = [Path(name) for name in others if self.project.mentions(name, patterns)]
        afresh = self._replace(levels=LEVELS + 1)
        return [*filter(None, map(afresh._open, paths))] if len(paths) <= _MAX_OPENED else None

    def _open(self, path: Path) -> Module | None:
        module = self.project.module(path)
        return module and module.seeing(self._replace(path=path, levels=max(self.levels - 1, 0)))


def _program(project: Project, path: Path, as_script: bool) -> frozenset[str]:
    """As `Project.program`, but a file that imports this one only in a string is no part of it."""
    importers = [] if as_script else list(islice(project.importers(path), _MAX_CONFIRMED))
    if len(importers) == _MAX_CONFIRMED:
        return project.program(path, limit=_MAX_PROGRAM)
    above = (project.program(importer, limit=_MAX_PROGRAM) for importer in importers)
    return project.program(path, True, _MAX_PROGRAM).union(*above)
