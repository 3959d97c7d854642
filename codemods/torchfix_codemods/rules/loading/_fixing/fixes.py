"""The fix for each load that needs names: which form it takes, and whether it is safe."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from torchfix.api import Context, Fix, NoFix, Unprovable
from torchfix_codemods.checkpoints.contents import Needed
from torchfix_codemods.checkpoints.source.given import MAIN
from torchfix_codemods.rules.loading._fixing.doubts import doubt_about, expected_refusal
from torchfix_codemods.rules.loading._fixing.edits import Allowing, Form
from torchfix_codemods.rules.loading._fixing.entries import NESTED, Entry, Speller
from torchfix_codemods.rules.loading._fixing.named_helper import NamedHelper
from torchfix_codemods.rules.loading._fixing.overlaps import is_threaded, may_reenter
from torchfix_codemods.rules.loading._load_sites import block_obstacle, serves_old_torch
from torchfix_codemods.rules.loading._needs import Assessor


class Wanted(NamedTuple):
    needed: frozenset[Needed]
    has_nested_tensors: bool


class Fixes:
    def __init__(self, assessor: Assessor, context: Context, helper: str) -> None:
        self._files, self._file = assessor.files, assessor.file
        self._allowlists = assessor.allowlists
        self._module, self._context, self._helper = assessor.file.module, context, helper

    def for_all(self, wanted: Mapping[ast.expr, Wanted]) -> dict[ast.expr, Fix | NoFix]:
        if not wanted:
            return {}
        module, context = self._module, self._context
        is_old = bool(context.support_before("2.6")) or serves_old_torch(module)
        helper = self._helper and NamedHelper(self._files, self._file, context, self._helper)
        fixes: dict[ast.expr, Fix | NoFix] = {}
        batches: dict[object, dict[ast.expr, list[Entry]]] = defaultdict(dict)
        for load, each in wanted.items():
            try:
                fix = Fix([])
                if helper:
                    fix, each = self._with_helper(helper, load, each, is_old)
                entries = self._entries(load, each)
            except Unprovable as reason:
                fixes[load] = NoFix(str(reason))
                continue
            fixes[load] = fix = self._weighed(fix, load, each.needed, entries)
            is_made = fix.safe or context.settings.unsafe_fixes
            is_suppressed = "noqa" in module.lines[load.lineno - 1]
            if entries:
                batches[None if is_made and not is_suppressed else load][load] = entries
        for batch in batches.values():
            form = "once-for-old-torch" if is_old else self._form(batch)
            allowing = Allowing(module, context, self._allowlists, batch, form)
            doubt = "" if form == "block" else expected_refusal(self._files)
            for load in batch:
                begun = fixes[load]
                assert isinstance(begun, Fix)
                if doubt and begun.safe:
                    begun = begun._replace(safe=False, note=doubt)
                try:
                    fixes[load] = begun._replace(edits=[*begun.edits, *allowing.edits(load)])
                except Unprovable as reason:
                    fixes[load] = NoFix(str(reason))
        return fixes

    def _with_helper(
        self, helper: NamedHelper, load: ast.expr, wanted: Wanted, is_old: bool
    ) -> tuple[Fix, Wanted]:
        """What the user's helper allows, and what is left."""
        plain = {e for e in wanted.needed if not e.hazard and not e.name.startswith(MAIN)}
        taken = plain if helper.takes_names else set()
        if not taken and not wanted.has_nested_tensors:
            return Fix([]), wanted
        fix = helper.fix(load, sorted(entry.name for entry in taken), is_old)
        return fix, wanted._replace(needed=wanted.needed - taken, has_nested_tensors=False)

    def _entries(self, load: ast.expr, wanted: Wanted) -> list[Entry]:
        needed = [*wanted.needed, *map(Needed, NESTED if wanted.has_nested_tensors else ())]
        speller = Speller(self._files, self._file.at(load), self._context)
        return list(speller.entries(needed))

    def _form(self, batch: Mapping[ast.expr, list[Entry]]) -> Form:
        """If a block will not do for one load, it would also undo what is added for that one."""
        module, loads = self._module, [*map(self._file.at, batch)]
        entries = {entry for each in batch.values() for entry in each}
        words = {w for each in entries for w in each.names or [each.code.rpartition(".")[2]]}
        one_of_each = {module.tree.body_scope(load.node): load for load in loads}.values()
        is_block_enough = not (
            any(block_obstacle(module, load) for load in batch)
            or self._allowlists.is_added_anywhere(words)
            or any(may_reenter(self._files, load) for load in loads)
            or any(is_threaded(self._files, load) for load in one_of_each)
        )
        return "block" if is_block_enough else "once"

    def _weighed(
        self, fix: Fix, load: ast.expr, needed: frozenset[Needed], entries: list[Entry]
    ) -> Fix:
        hazards = sorted({each.hazard for each in needed} - {""}, key=lambda h: ("call" in h, h))
        if len(hazards) > 1 and hazards[0].startswith("call"):
            hazards = ["call each class that it lists"]
        notes = [*(f"a hostile file could then {h}" for h in hazards), *(e.doubt for e in entries)]
        note = next(filter(None, notes), "") or doubt_about(
            self._files, self._file.at(load), self._context, entries
        )
        return fix._replace(safe=False, note=note) if note else fix
