"""How a file sorts its imports: as it shows itself, or else as the project's settings say."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, cast

from torchfix.analysis.module import Module
from torchfix.formats.disk import is_directory, is_file
from torchfix.formats.import_settings import ImportSettings, Section, import_settings
from torchfix.project.project import Project

Import = ast.Import | ast.ImportFrom
_Key = tuple[Any, ...]


def parse_import(code: str) -> Import:
    return cast(Import, ast.parse(code.lstrip()).body[0])


def module_of(statement: Import) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def package_of(statement: Import) -> str:
    """Empty for a relative import."""
    return module_of(statement).partition(".")[0]


class ImportOrder:
    """It reads nothing until an import is placed."""

    def __init__(self, module: Module, project: Project, path: Path, line_length: int) -> None:
        self._module = module
        self._project = project
        self._path = path
        self._sections: dict[str, Section] = {}
        self.line_length = line_length

    @cached_property
    def settings(self) -> ImportSettings:
        for directory in self._path.parents:
            if directory.is_relative_to(self._project.root):
                if found := self._project.fact(_settings, directory):
                    return found
        return ImportSettings()

    def section(self, statement: Import) -> Section:
        section = self._own_section(statement)
        if section and not self.settings.has_sections:
            return Section.THIRDPARTY
        return Section.THIRDPARTY if section is Section.STDLIB and self._mixes_standard else section

    def loads_library(self, statement: Import) -> bool:
        return package_of(statement) in self._module.library.packages

    def key(self, statement: Import) -> _Key:
        """Its order within its section."""
        return self._habit(statement)

    def name_key(self, alias: ast.alias) -> _Key:
        name = alias.name
        kind = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
        kind = kind if self.settings.by_type else 0
        return name != "*", kind, _natural(name.lower()), name, alias.asname or ""

    def is_single_line(self, statement: Import) -> bool:
        """Whether each import from its module takes one name."""
        settings = self.settings
        if settings.sources:  # The tool would undo any other habit.
            is_excluded = module_of(statement) in settings.single_line_exclusions
            return settings.single_line and not is_excluded
        froms = [s for s in self._imports if isinstance(s, ast.ImportFrom)]
        froms = [s for s in froms if s.module != "__future__"]
        plain = [module_of(s) for s in froms if not s.names[0].asname and s.names[0].name != "*"]
        return len(set(plain)) < len(plain) and all(len(s.names) == 1 for s in froms)

    def _own_section(self, statement: Import) -> Section:
        name = module_of(statement)
        if name not in self._sections:
            self._sections[name] = self._classify(name, package_of(statement))
        return self._sections[name]

    def _classify(self, name: str, package: str) -> Section:
        settings = self.settings
        if not package or package == "__future__":
            return Section.FUTURE if package else Section.LOCALFOLDER
        if known := [each for each in settings.known if f"{name}.".startswith(f"{each[0]}.")]:
            return max(known)[1]
        if package in settings.standard:
            return Section.STDLIB
        if settings.sources:  # The tools look only there, and at the file's own package.
            places = [source / package for source in settings.sources]
            is_own = any(is_directory(p) or is_file(p.with_suffix(".py")) for p in places)
            above = (d for d in self._path.parents if d.name == package)
            is_own = is_own or any(is_file(d / "__init__.py") for d in above)
        else:
            is_own = bool(self._project.paths.likeliest(name, str(self._path)))
        return Section.FIRSTPARTY if is_own else Section.THIRDPARTY

    @cached_property
    def _imports(self) -> list[Import]:
        return [s for s in self._module.tree.root.body if isinstance(s, Import)]

    @cached_property
    def _neighbours(self) -> list[tuple[Import, Import]]:
        """The pairs of imports with no line between them."""
        return [(a, b) for a, b in pairwise(self._imports) if b.lineno - 1 == a.end_lineno]

    @cached_property
    def _mixes_standard(self) -> bool:
        """Whether the standard library stands among other packages, and in order with them."""
        pairs = [
            (self._own_section(a), self._own_section(b), self.key(a) <= self.key(b))
            for a, b in self._neighbours
        ]
        is_mixed = (Section.THIRDPARTY, Section.STDLIB, True) in pairs
        return is_mixed and all(
            is_sorted for a, b, is_sorted in pairs if max(a, b) <= Section.THIRDPARTY
        )

    @cached_property
    def _habit(self) -> Callable[[Import], _Key]:
        """Of the usual orders, the one that the file breaks least often."""
        pairs = [
            (a, b) for a, b in self._neighbours if self._own_section(a) == self._own_section(b)
        ]
        mixes = self.settings.mixes_forms
        orders = [partial(self._key, *each) for each in product((mixes, not mixes), (True, False))]
        return min(orders, key=lambda key: sum(key(a) > key(b) for a, b in pairs))

    def _key(self, mixes_forms: bool, ignores_case: bool, statement: Import) -> _Key:
        name, is_from = module_of(statement).lstrip("."), isinstance(statement, ast.ImportFrom)
        return (
            is_from and not mixes_forms,
            -getattr(statement, "level", 0),
            _natural(name.lower() if ignores_case else name),
            is_from,
            self.name_key(statement.names[0]),
        )


def _settings(_: Project, directory: Path) -> ImportSettings | None:
    return import_settings(directory)


def _natural(name: str) -> Sequence[str]:
    """So that `v2` comes before `v10`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
