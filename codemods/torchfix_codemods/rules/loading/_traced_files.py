"""The files that a trace saw being read and written."""

import ast
from collections.abc import Iterable

from torchfix.api import Code, Context, Event, Module, traced_line
from torchfix_codemods.checkpoints.contents import Checkpoint, DeadEnd
from torchfix_codemods.checkpoints.formats import Contents
from torchfix_codemods.checkpoints.inspection import judge
from torchfix_codemods.checkpoints.pickles import Pickle
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.given import from_inspection
from torchfix_codemods.checkpoints.source.saves import place_of
from torchfix_codemods.idioms.traced import calls_at, on_line, traced_here

TRACED_FILE = "a traced file"


class TracedFiles:
    def __init__(
        self, files: Files, module: Module, context: Context, loads: Iterable[ast.expr]
    ) -> None:
        """`loads` are the restricted ones that the source shows."""
        self._files, self._module, self._context = files, module, context
        self.read_by: dict[ast.expr, list[Checkpoint]] = {}
        self.hidden: list[ast.expr] = []  # What is called on a line that loads out of sight.
        self.uncalled: dict[ast.AST, Checkpoint] = {}  # The same for a line with no call.
        for node, event in traced_here(module, context, "load"):
            called = [call.func for call in calls_at(module, event)]
            own = [] if event.through else [load for load in loads if load in called]
            restricted = event.facts["restricted"]  # None where the release decided it.
            if restricted is False or not (own or restricted):
                continue
            if not called:
                self.uncalled[node] = self._checkpoint(event)
            for load in own or called[:1]:
                self.read_by.setdefault(load, []).append(self._checkpoint(event))
                if load not in (*loads, *self.hidden):
                    self.hidden.append(load)

    def completed(self, saved: Checkpoint) -> Checkpoint:
        """A save of the source, with what it was seen to write."""
        for event in self._context.traced("save", saved.saver) if saved.saver else ():
            if self._is_from(event, saved):
                seen = self._checkpoint(event)
                dead_ends = (end.remedy.partition("; ")[0] for end in seen.dead_ends)
                saved = saved._replace(
                    needed=saved.needed | {n for n in seen.needed if not _has(saved, n.name)},
                    dead_ends=saved.dead_ends
                    or frozenset(DeadEnd(why, "save plain data there") for why in dead_ends),
                    has_nested_tensors=saved.has_nested_tensors or seen.has_nested_tensors,
                    unlisted=frozenset(),
                    is_seen=True,
                )
        return saved

    def _is_from(self, event: Event, saved: Checkpoint) -> bool:
        project = self._context.project
        for place in (place for place in event.stack if place.path == saved.saver):
            home = project.module(place.path)
            line = traced_line(home, place) if home else None
            if home and line and (node := on_line(home, line)):
                if place_of(project, Code(home, node)) == saved.place:
                    return True
        return False

    def _checkpoint(self, event: Event) -> Checkpoint:
        pickles = [Pickle.from_summary(event.facts)]
        found = judge(Contents("zip" if event.facts["format"] == "zip" else "legacy", pickles))
        return from_inspection(
            self._files, TRACED_FILE, found, self._context.target, self._context.path
        )


def _has(saved: Checkpoint, name: str) -> bool:
    return any(entry.name == name for entry in saved.needed)
