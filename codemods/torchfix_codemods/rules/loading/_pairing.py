"""Which of the project's saves a load reads."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Code, Context, Module
from torchfix_codemods.checkpoints.contents import Checkpoint
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.locations import is_same_name, may_be_same
from torchfix_codemods.checkpoints.source.origins import Origins
from torchfix_codemods.checkpoints.source.saves import (
    LARGE_FOLDER,
    MAX_SAVERS,
    around,
    folder_of_saves,
    savers,
    saves_in,
    saves_of,
)
from torchfix_codemods.idioms.loading import SAVE
from torchfix_codemods.rules.loading._readings import Reading, readings

_NEIGHBOURHOOD = 200  # Python files. A folder with more holds programs that share no checkpoints.
_LIGHTNING = Checkpoint(
    "Lightning",
    is_seen=False,
    shapes=frozenset(["dict"]),
    keys=frozenset(["epoch", "global_step", "hyper_parameters", "optimizer_states", "state_dict"]),
)


class Evidence(NamedTuple):
    checkpoint: Checkpoint
    is_certain: bool  # That the load reads it.


class Paired(NamedTuple):
    saves: list[Evidence]
    is_same_file: bool = False  # Each by its variable or its name, so no other file is read.


class Pairing:
    def __init__(self, module: Module, context: Context) -> None:
        self._module, self._context, self._project = module, context, context.project
        aliases = context.settings.aliases
        self._aliases = tuple(own for own, known in aliases.items() if known in SAVE)
        self._places = (context.path, *context.path.parents)
        self.files = Files(self._project, around(self._project, context.path), module)
        self.file = Code(module, module.tree.root)

    @cached_property
    def saves(self) -> list[Checkpoint]:
        """Those of the sub-project. A test's count only in its own file."""
        project, path = self._project, self._context.path
        by_file = project.fact(saves_of, self._folder, self._aliases)
        is_read = path in by_file and not self._context.from_stdin
        may_save = not is_read and ("save" in self._module.text or self._aliases)
        own = saves_in(self._module, project, path, self._aliases) if may_save else []
        others = (saves for saver, saves in by_file.items() if is_read or saver != path)
        trainers = self.files.paths_with("ModelCheckpoint")
        return _flat([own, *others, [_LIGHTNING._replace(saver=each) for each in trainers]])

    @cached_property
    def _folder(self) -> Path:
        return folder_of_saves(self._project, self._context.path, self._aliases)

    def paired(self, load: ast.expr) -> Paired:
        call = self._module.call_of(load)
        if not call:
            return Paired(list(self._only_kind(self.saves)))
        origins = Origins(self.files, self._module)
        [own] = readings(origins, self.file.at(call), follows_callers=False)
        # Callers are dear to find, and cannot matter if every file is plain.
        if self._in_same_file(own) or not any(map(Checkpoint.needs_something, self.saves)):
            found = [self._for(own)]
        else:
            found = list(map(self._for, readings(origins, self.file.at(call), True)))
        saves = dict.fromkeys(save for each in found for save in each.saves)
        return Paired(list(saves), all(each.is_same_file for each in found))

    def _in_same_file(self, reading: Reading) -> list[Checkpoint]:
        place = reading.location
        same = (s for s in self.saves if not place.variables.isdisjoint(s.location.variables))
        named = (s for s in self.saves if not place.names.isdisjoint(s.location.names))
        return [s for s in same if not reading.rules_out(s)] or [
            s for s in named if is_same_name(place, s.location) and not reading.rules_out(s)
        ]

    def _for(self, reading: Reading) -> Paired:
        if same := self._in_same_file(reading):
            return Paired([Evidence(saved, True) for saved in self._nearest(same)], True)
        fitting = [saved for saved in self.saves if not reading.rules_out(saved)]
        found = [*self._by_keys(reading, fitting)]
        if not found and (reading.keys or reading.location.names):
            others = [saved for saved in self._elsewhere if not reading.rules_out(saved)]
            named = [saved for saved in others if is_same_name(reading.location, saved.location)]
            linked = (saved for saved, _ in self._by_keys(reading, others) if reading.tells(saved))
            found = [Evidence(saved, False) for saved in self._nearest(named) or linked]
        alike = [saved for saved in fitting if may_be_same(reading.location, saved.location)]
        return Paired(found or [*self._only_kind(alike)])

    def _by_keys(self, reading: Reading, fitting: list[Checkpoint]) -> Iterator[Evidence]:
        """Those with most of the keys. A file of another name needs more than a common key."""
        alike = [
            s for s in fitting if may_be_same(reading.location, s.location) or reading.tells(s)
        ]
        most = max((len(reading.shares(saved)) for saved in alike), default=0)
        rivals = [saved for saved in alike if most and len(reading.shares(saved)) == most]
        best = self._nearest(rivals)
        # A save in a package that the load's file imports is as likely as one that lies nearer.
        likely = [*best, *(s for s in rivals if not reading.tells(s) and self._is_imported(s))]
        agree = all(map(Checkpoint.needs_something, likely))
        for saved in best:
            is_named_so = may_be_same(reading.location, saved.location)
            if reading.tells(saved) and (agree or is_named_so):
                yield Evidence(saved, agree and is_named_so)
            elif agree and self._is_near(saved):
                yield Evidence(saved, False)

    def _is_imported(self, saved: Checkpoint) -> bool:
        if not saved.saver or saved.saver == self._context.path:
            return False
        package = saved.saver.parts[: len(self._shared_with(saved).parts) + 1]
        imported = self._project.imported_by_text(self._context.path)
        return any(each.parts[: len(package)] == package for each in imported)

    def _only_kind(self, fitting: list[Checkpoint]) -> Iterator[Evidence]:
        """With no link, only what every save nearby needs is taken."""
        near = list(filter(self._is_near, fitting))
        if not near or not all(map(Checkpoint.needs_something, near)):
            return
        first = min(self._nearest(near), key=lambda saved: bool(saved.dead_ends or saved.unlisted))
        common = first._replace(
            needed=first.needed.intersection(*(saved.needed for saved in near)),
            has_nested_tensors=all(saved.has_nested_tensors for saved in near),
        )
        is_harmless = not (
            common.dead_ends or common.unlisted or any(e.hazard for e in common.needed)
        )
        folders = {self._context.path.parent, (first.saver or self._context.path).parent}
        # Folders side by side are often programs of their own, which should not trouble each other.
        if is_harmless or self._shared_with(first) in {*folders, self._context.path}:
            yield Evidence(common, False)

    def _nearest(self, saves: list[Checkpoint]) -> list[Checkpoint]:
        """Those in the load's file, or else in the smallest folder around it that has any."""
        for place in self._places:
            if inside := [saved for saved in saves if self._lies_in(saved, place)]:
                return inside
        return []

    def _shared_with(self, saved: Checkpoint) -> Path:
        return next(place for place in self._places if self._lies_in(saved, place))

    def _lies_in(self, saved: Checkpoint, place: Path) -> bool:
        """As `is_relative_to`, which is too slow to ask of every save for every load."""
        return (saved.saver or self._context.path).parts[: len(place.parts)] == place.parts

    def _is_near(self, saved: Checkpoint) -> bool:
        shared, path = self._shared_with(saved), self._context.path
        is_beside = (saved.saver or path).parent == path.parent
        return is_beside or not self._project.has_more_than(shared, _NEIGHBOURHOOD)

    @cached_property
    def _elsewhere(self) -> list[Checkpoint]:
        """Those of the other sub-projects, if the project is small enough to read them."""
        project, aliases, own = self._project, self._aliases, self._folder
        if project.has_more_than(project.root, LARGE_FOLDER):
            if own != project.root or len(project.fact(savers, own, aliases)) > MAX_SAVERS:
                return []
        folders = {*map(project.sub_project, project.fact(savers, project.root, aliases))} - {own}
        others = (project.fact(saves_of, each, aliases) for each in sorted(folders))
        return _flat(found for by_file in others for found in by_file.values())


def _flat(groups: Iterable[list[Checkpoint]]) -> list[Checkpoint]:
    return [saved for saves in groups for saved in saves]
