"""The checkpoints on disk that a load reads: those of `--checkpoints`, and one that it names."""

import ast
import os
from functools import cached_property
from pathlib import Path

from torchfix.api import Code, Context, Project, bind, is_file, resolved
from torchfix_codemods.checkpoints.contents import Checkpoint
from torchfix_codemods.checkpoints.inspection import Inspection, inspect
from torchfix_codemods.checkpoints.pickles import Unreadable
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.given import from_inspection
from torchfix_codemods.checkpoints.source.locations import is_same_name, locate, spellings


class StoredFiles:
    def __init__(self, files: Files, file: Code, context: Context) -> None:
        self._files, self._file, self._context = files, file, context

    def given_for(self, load: ast.expr) -> list[Checkpoint]:
        """Any of them, unless the load spells out the name of one."""
        path = self._path(load) if self._given else None
        place = locate(self._files, path) if path else None
        named = [each for each in self._given if place and is_same_name(place, each.location)]
        return named or self._given

    def named_by(self, load: ast.expr) -> list[Checkpoint]:
        """A relative path starts where the program is run: in its folder, or in one above."""
        project, path = self._context.project, self._path(load)
        folders = [each for each in self._file.path.parents if each.is_relative_to(project.root)]
        found = []
        for text in sorted(spellings(path)) if path else ():
            is_literal = "*" not in text and "\0" not in text
            places = (Path(os.path.normpath(each / text)) for each in folders if is_literal)
            inside = (place for place in places if place.is_relative_to(project.root))
            file = next(filter(is_file, inside), None)
            if file and (inspected := project.fact(_inspected, resolved(file))):
                found.append(self._checkpoint(project.label(file), inspected))
        return found

    def _path(self, load: ast.expr) -> Code | None:
        call = self._file.module.call_of(load)
        path = bind(call, ["f"]).get("f") if call else None
        return self._file.at(path) if path else None

    @cached_property
    def _given(self) -> list[Checkpoint]:
        inspected = self._context.settings.evidence.get("checkpoints", {})
        return [
            self._checkpoint(name, found)
            for name, found in inspected.items()
            if found.loader == "torch.load"
        ]

    def _checkpoint(self, name: str, found: Inspection) -> Checkpoint:
        return from_inspection(self._files, name, found, self._context.target, self._file.path)


def _inspected(project: Project, path: Path) -> Inspection | None:
    """One that cannot be read, such as a pointer of Git LFS, is no evidence."""
    project.read(path, limit=0)  # So that the cache knows of it.
    try:
        found = inspect(path)
    except Unreadable:
        return None
    return found if found.loader == "torch.load" else None
