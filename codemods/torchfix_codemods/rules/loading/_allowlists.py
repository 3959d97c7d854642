"""What is allowed at a load already, by its file or by another."""

import ast
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from torchfix.api import Code, Context, Function, Module, last_name
from torchfix_codemods.checkpoints.contents import NUMPY_ARRAYS, NUMPY_SCALARS, Needed
from torchfix_codemods.checkpoints.safe_names import DTENSOR
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.idioms.handlers import enclosing_contexts
from torchfix_codemods.idioms.loading import LOAD
from torchfix_codemods.rules.loading._additions import (
    SWITCH,
    added_under,
    additions_in,
    has_run,
    surely_added,
    switches_in,
)
from torchfix_codemods.rules.loading._lists import (
    COMPUTED,
    FORMER_HELPER,
    NESTED,
    listed,
    mark_of,
    written_list,
)

_WORDS = {NUMPY_SCALARS: "scalar", NUMPY_ARRAYS: "_reconstruct"}


class Allowed(NamedTuple):
    words: frozenset[str] = frozenset()  # The names and strings in the lists, and their last parts.
    is_opaque: bool = False  # A block around the load has no list that is simply written out.

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(self.words | other.words, self.is_opaque or other.is_opaque)

    def covers(self, entry: Needed, reader: Path) -> bool:
        module, _, name = entry.name.rpartition(".")
        if module == "__main__" and entry.home != reader:
            return entry.name in self.words
        if entry.home and any(word.endswith(f":{name}") for word in self.words):
            return mark_of(entry.home, name) in self.words
        return _WORDS.get(entry.name, name.replace("WindowsPath", "PosixPath")) in self.words

    @property
    def has_nested_tensors(self) -> bool:
        return NESTED in self.words

    @property
    def has_everything(self) -> bool:
        return SWITCH in self.words

    @property
    def lists_classes(self) -> bool:
        """Whether the user has gone through the layers of a model."""
        return not self.words.isdisjoint(("Linear", "Conv2d", "Sequential"))


class Allowlists:
    def __init__(self, files: Files, file: Code, context: Context, helper: str) -> None:
        """`helper` is the dotted name of the one in the settings, which is taken on trust."""
        self._files, self._file, self._context = files, file, context
        self._helper = helper.rpartition(".")[2]

    def at(self, load: ast.expr) -> Allowed:
        allowed = Allowed(surely_added(self._files, self._file.at(load)))
        for call in self.additions(load):
            allowed |= Allowed(listed(self._files, self._file.at(call)))
        for call in self.blocks(load):
            is_written = call.args and written_list(self._file.module, call.args[0])
            allowed |= Allowed(listed(self._files, self._file.at(call)), not is_written)
        for call in self._file.module.fact(_blocks_of_callers):
            allowed |= Allowed(listed(self._files, self._file.at(call)))
        allowed |= Allowed(is_opaque=COMPUTED in allowed.words)
        if self._helper in allowed.words:
            allowed |= Allowed(frozenset([NESTED]))
        if self._file.module.fact(switches_in):
            allowed |= Allowed(frozenset([SWITCH]))
        if "torch.distributed.tensor" in self._file.module.text:
            allowed |= Allowed(frozenset([DTENSOR.rpartition(".")[2]]))
        return allowed

    def blocks(self, load: ast.expr) -> list[ast.Call]:
        """The innermost first."""
        module = self._file.module
        managers = map(module.value, enclosing_contexts(module, load))
        calls = (node for each in managers for node in ast.walk(each) if isinstance(node, ast.Call))
        return [call for call in calls if self._is_block(call)]

    def _is_block(self, call: ast.Call) -> bool:
        name = (self._file.module.resolve(call.func) or last_name(call.func)).rpartition(".")[2]
        if "safe_globals" in name or name == self._helper or FORMER_HELPER.fullmatch(name):
            return True
        functions = (f for f in self._files.named(self._file.at(call.func)) if isinstance(f, Code))
        return any(
            isinstance(each.node, Function) and "safe_globals" in each.module.code(each.node)
            for each in functions
        )

    def has_former_helper(self, load: ast.expr) -> bool:
        names = (last_name(call.func) for call in self.blocks(load))
        return any(map(FORMER_HELPER.fullmatch, names))

    def additions(self, load: ast.expr) -> list[ast.Call]:
        """The file's own calls of `add_safe_globals` that have run by then."""
        module, project, path = self._file.module, self._context.project, self._context.path
        calls = additions_in(module)
        is_guarded = calls and "__main__" in module.text
        is_imported = bool(is_guarded and any(project.importers(path, self._files.folder)))
        return [call for call in calls if has_run(module, call, load, is_imported)]

    def is_added_anywhere(self, words: Iterable[str]) -> bool:
        """Leaving a block would then take from that code what it had allowed."""
        project, wanted = self._context.project, set(words)
        added = project.kept(added_under, project.sub_project(self._context.path))
        return any(not wanted.isdisjoint(each.words) for each in added)


def _blocks_of_callers(module: Module) -> list[ast.Call]:
    """Those that hold no load themselves, and so are there for the loads of other functions."""
    calls = (
        module.calls("torch.serialization.safe_globals") if "safe_globals" in module.text else []
    )
    loads = module.references(*LOAD) if calls else []
    around = {
        module.tree.statement(each) for use in loads for each in enclosing_contexts(module, use)
    }
    statements = ((call, module.tree.statement(call)) for call in calls)
    return [
        call
        for call, statement in statements
        if statement not in around and not isinstance(statement, ast.Return)
        if "_rebuild_njt" not in module.code(statement)
    ]
