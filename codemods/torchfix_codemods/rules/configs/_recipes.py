"""A mapping that names a class or function of PyTorch's, judged as a call of it in any format."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from torchfix.api import Context, Edit, Fix, Module, NoFix, Project, Report, Span
from torchfix_codemods.idioms.patches import is_supplied
from torchfix_codemods.releases import index
from torchfix_codemods.releases.changes import (
    dropped_row,
    keyword_changes,
    lost_keyword,
    removal,
    renaming,
)
from torchfix_codemods.releases.rejected import SEQUENCES, Rejected, rejections

TAG = "!"  # Stands for the key of a name that is given as a tag.
UNKNOWN = ...  # A value that is computed.
# These keys say that the mapping is a call.
_CALLING = ("_target_", "_component_", "class_path", "class_name", "func_name", TAG)
# These say so only of a class.
_NAMING = ("target", "type", "class", "cls", "name", "_class_", "classname")
NAME_KEYS = (*_CALLING, *_NAMING)
_ARGUMENTS = ("init_args", "dict_kwargs", "params", "kwargs", "args", "init_kwargs")
_FILES_THAT_REFER = (".yaml", ".yml", ".sh", ".sbatch", ".slurm", "Makefile")


class Node(NamedTuple):
    place: ast.AST | Span
    value: Any  # A literal, `UNKNOWN`, or a list or dict of nodes.
    key: ast.AST | Span | None = None  # Its place, in a mapping.


class Recipe(NamedTuple):
    mapping: Node
    name_key: str
    label: str  # The key, variable or config group by which other files refer to it.

    @property
    def name(self) -> str:
        return str(self.mapping.value[self.name_key].value)

    def arguments(self) -> dict[str, Node]:
        """Each keyword, with the mapping that holds it."""
        inner = [node for key, node in self.mapping.value.items() if key in _ARGUMENTS]
        holders = [node for node in inner if isinstance(node.value, dict)] or [self.mapping]
        return {key: holder for holder in holders for key in holder.value if key != self.name_key}


class Config(ABC):
    """What differs between the formats is how to read and to edit them."""

    module: Module | None = None

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def recipes(self) -> Iterator[Recipe]: ...

    @abstractmethod
    def replace(self, node: Node, value: object) -> list[Edit]:
        """Like the others, it gives no edits for what is written too intricately."""

    @abstractmethod
    def drop(self, holder: Node, key: str) -> list[Edit]: ...

    @abstractmethod
    def rename(self, holder: Node, key: str, new: str) -> list[Edit]: ...

    def reports(self, code: str) -> Iterable[Report]:
        find = {"TOR001": self._name, "TOR532": self._keywords, "TOR556": self._values}[code]
        reports = {}  # By place, since several mappings may merge one key.
        for recipe in self.recipes():
            is_call = recipe.name_key in _CALLING or index.is_class(recipe.name)
            for report in find(recipe) if is_call else ():
                if isinstance(fix := report.fix, Fix):  # A config is data, which anything may read.
                    note = fix.note or "check what else reads this mapping"
                    report = report._replace(fix=fix._replace(safe=False, note=note))
                if not is_supplied(self.module, self.context, recipe.name):
                    reports[report.node] = report
        return reports.values()

    def _name(self, recipe: Recipe) -> Iterator[Report]:
        context, node = self.context, recipe.mapping.value[recipe.name_key]
        if not (change := removal(recipe.name, context.target)):
            return
        fix: Fix | NoFix = NoFix(change.advice)
        if keyword := lost_keyword(recipe.arguments(), change, context):
            fix = NoFix(f"the new one does not take `{keyword}`; {change.advice}")
        elif change.new and (edits := self.replace(node, change.new)):
            fix = renaming(edits, change, context, is_run=True)
        yield change.report(node.place, fix)

    def _keywords(self, recipe: Recipe) -> Iterator[Report]:
        project, changes = self.context.project, keyword_changes(recipe.name, self.context.target)
        for keyword, holder in recipe.arguments().items():
            if not (change := changes.get(keyword)) or change.status != "removed":
                continue
            place, fix = holder.value[keyword].key, self._without(recipe, holder, keyword)
            if fix.edits and (reader := project.fact(_first_with, _reference(recipe, keyword))):
                yield change.report(place, NoFix(f"{reader} refers to this key; remove both"))
            else:
                yield change.report(place, fix if fix.edits else NoFix(change.advice))

    def _without(self, recipe: Recipe, holder: Node, keyword: str) -> Fix:
        row, value = dropped_row(recipe.name, keyword), holder.value[keyword].value
        if row and row.new and row.new not in recipe.arguments():
            note = "it may be ignored today, so results may change"
            return Fix(self.rename(holder, keyword, row.new), note=note)
        if row and (value in row.idle or row.unused_since):
            return Fix(self.drop(holder, keyword), needs_torch=row.unused_since)
        return Fix(self.drop(holder, keyword), note=row.loss) if row and row.loss else Fix([])

    def _values(self, recipe: Recipe) -> Iterator[Report]:
        for row in rejections(recipe.name, self.context.target):
            # Lightning's parser converts a value to the type that the parameter declares.
            is_converted = row.convert is float and recipe.name_key == "class_path"
            if is_converted or not (holder := recipe.arguments().get(row.keyword)):
                continue
            whole = holder.value[row.keyword]
            is_list = row.keyword in SEQUENCES and isinstance(whole.value, list)
            for node in whole.value if is_list else [whole]:
                if _is_rejected(row, node.value):
                    edits = self.replace(node, row.convert(node.value)) if row.convert else []
                    fix = Fix(edits) if edits else NoFix(row.advice)
                    yield Report(node.place, row.message, fix, since=row.since)


def _first_with(project: Project, pattern: str) -> str | None:
    names = (name for name in project.names() if name.endswith(_FILES_THAT_REFER))
    others = (Path(name) for name in names if project.mentions(name, (pattern,)))
    return next(map(project.label, chain(project.search(project.root, pattern), others)), None)


def _is_rejected(row: Rejected, value: Any) -> bool:
    if not isinstance(row.values, tuple):
        return row.values(value)
    names = (value[key].value for key in _CALLING if key in value) if type(value) is dict else ()
    return any(name in row.values for name in names)


def _reference(recipe: Recipe, keyword: str) -> str:
    """As in `cfg.scheduler.verbose`, `${.verbose}`, or an override on a command line."""
    owner = rf"\b{re.escape(recipe.label)}(?:\.\w+|\[\d+\])?|" if recipe.label else ""
    return rf"(?:{owner}\$\{{\.*)\.{keyword}\b"
