"""Which checkpoints a load may read."""

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Context, Module, bind, dotted, last_name, string
from torchfix_codemods.checkpoints.contents import Checkpoint
from torchfix_codemods.checkpoints.source.files import MAX_FILES, Files
from torchfix_codemods.checkpoints.source.given import from_inspection
from torchfix_codemods.checkpoints.source.saves import (
    LARGE_FOLDER,
    SAVE,
    file_names,
    folder_of_saves,
    option_in,
    savers,
    saves_in,
    saves_of,
)
from torchfix_codemods.rules.loading._traced_files import TracedFiles

_NEIGHBOURHOOD = 200  # Python files. A folder with more holds programs that share no checkpoints.


class Expected(NamedTuple):
    """What the code around a load shows of its file."""

    file_names: frozenset[str]
    keys: frozenset[str]
    is_state_dict: bool
    is_dict: bool = False
    option: str | None = None

    def rules_out(self, saved: Checkpoint) -> bool:
        if self.file_names and saved.file_names:
            return self.file_names.isdisjoint(saved.file_names)
        if self.is_state_dict:
            return bool(saved.keys) or saved.shapes == {"object"}
        if self.keys and saved.keys is not None:
            return self.keys.isdisjoint(saved.keys)
        return self.is_dict and saved.shapes == {"object"}

    def names(self, saved: Checkpoint) -> bool:
        return not self.file_names.isdisjoint(saved.file_names)


class Pairing:
    def __init__(self, module: Module, context: Context, loads: list[ast.expr]) -> None:
        self.traced = TracedFiles(module, context, loads)
        self._module, self._context, self._project = module, context, context.project
        self._folder = context.project.sub_project(context.path)
        aliases = context.settings.aliases
        self._aliases = tuple(own for own, known in aliases.items() if known in SAVE)

    def saved_for(self, load: ast.expr) -> list[Checkpoint]:
        """From the nearest saves that fit: a test's own, the sub-project's, the project's."""
        expected = self._expected(load)
        for saves in self._circles(load) if load not in self.traced.hidden else ():
            if fitting := [saved for saved in saves if not expected.rules_out(saved)]:
                linked = [saved for saved in fitting if self._is_linked(expected, saved)]
                nearest_first = sorted(linked or fitting, key=self._distance)
                # What the load itself was seen to read is better evidence than a likely save's.
                is_traced = load in self.traced.read_by
                return nearest_first if is_traced else [*map(self.traced.completed, nearest_first)]
        return []

    def unlikely(self, load: ast.expr, saves: list[Checkpoint]) -> list[Checkpoint]:
        """Those that the code does not link to the load, and that are far or not the nearest."""
        expected, here = self._expected(load), self._context.path.parent
        homes = [saved.saver.parent if saved.saver else here for saved in saves]
        shared = [Path(os.path.commonpath([here, home])) for home in homes]
        nearest = max(shared, key=lambda folder: len(folder.parts), default=here)
        return [
            saved
            for saved, home, folder in zip(saves, homes, shared, strict=True)
            if expected.keys.isdisjoint(saved.keys or ())
            if folder != nearest
            or (home != here and not self._is_linked(expected, saved) and self._is_large(folder))
        ]

    def _is_large(self, folder: Path) -> bool:
        return self._project.has_more_than(folder, _NEIGHBOURHOOD)

    def _is_linked(self, expected: Expected, saved: Checkpoint) -> bool:
        same_option = saved.saver == self._context.path and saved.option == expected.option
        return expected.names(saved) or (same_option and saved.option is not None)

    def _distance(self, saved: Checkpoint) -> int:
        """A message names the nearest save."""
        return -len(os.path.commonpath([self._context.path, saved.saver or self._context.path]))

    def given_for(self, load: ast.expr) -> list[Checkpoint]:
        """Those of the trace, and of the named ones any, unless the load spells out one name."""
        named = list(filter(self._expected(load).names, self._given)) or self._given
        return self.traced.read_by.get(load, []) + named

    @cached_property
    def _given(self) -> list[Checkpoint]:
        files, target = Files(self._project, self._folder), self._context.target
        inspected = self._context.settings.evidence.get("checkpoints", {})
        return [
            from_inspection(files, name, found, target)
            for name, found in inspected.items()
            if found.loader == "torch.load"
        ]

    def _circles(self, load: ast.expr) -> Iterator[list[Checkpoint]]:
        project, path = self._project, self._context.path
        function = getattr(self._module.tree.body_scope(load), "name", "")
        if self._context.is_test():
            yield [saved for saved in self._own if saved.function == function]
        folder = folder_of_saves(project, path, self._aliases)
        by_file = project.fact(saves_of, folder, self._aliases)
        is_read = path in by_file and not self._context.from_stdin
        yield _flat([[] if is_read else self._own, *by_file.values()])
        expected = self._expected(load)
        if not (expected.keys or expected.file_names):
            return
        if not project.has_more_than(project.root, LARGE_FOLDER) or (
            folder == project.root and len(project.fact(savers, folder, self._aliases)) <= MAX_FILES
        ):
            folders = map(project.sub_project, project.fact(savers, project.root, self._aliases))
            others = (project.fact(saves_of, each, self._aliases) for each in sorted({*folders}))
            saves = _flat(found for by_file in others for found in by_file.values())
            yield [s for s in saves if expected.names(s) or expected.keys & (s.keys or set())]

    @cached_property
    def _own(self) -> list[Checkpoint]:
        if "save" not in self._module.text and not self._aliases:
            return []
        return saves_in(self._module, self._project, self._context.path, self._aliases)

    def _expected(self, load: ast.expr) -> Expected:
        return self._module.fact(_expected, load)


def _flat(groups: Iterable[list[Checkpoint]]) -> list[Checkpoint]:
    return [saved for saves in groups for saved in saves]


def _expected(module: Module, load: ast.expr) -> Expected:
    call = module.call_of(load)
    if not call:
        return Expected(frozenset(), frozenset(), False)
    uses: list[ast.expr] = [call]
    holder = module.tree.parent(call)
    for target in holder.targets if isinstance(holder, ast.Assign) else ():
        same = (use for use in module.uses(last_name(target)) if dotted(use) == dotted(target))
        uses += [
            use for use in same if any(b.node is target for b in module.reaching(use).bindings)
        ]
    keys, is_state_dict, is_dict = set(), [], False
    for use in uses[1:] or uses:
        match parent := module.tree.parent(use):
            case ast.Subscript(ctx=ast.Load()):
                keys.add(string(parent.slice))
            case ast.Attribute(attr="get" | "pop"):
                is_dict = True  # The key may be missing.
        is_state_dict.append(last_name(getattr(parent, "func", parent)) == "load_state_dict")
    path = bind(call, ["f"]).get("f")
    names = file_names(module, path) if path else frozenset()
    return Expected(
        names,
        frozenset(filter(None, keys)),
        all(is_state_dict),
        is_dict or any(keys),
        option_in(path or call),
    )
