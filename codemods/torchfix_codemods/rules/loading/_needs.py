"""What a load still lacks, by all the evidence."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import Context, Module, bind
from torchfix_codemods.checkpoints.contents import Checkpoint, Needed
from torchfix_codemods.rules.loading._allowlists import Allowed, Allowlists
from torchfix_codemods.rules.loading._load_sites import (
    has_unrestricted_fallback,
    is_surely_restricted,
)
from torchfix_codemods.rules.loading._nested_tensors import uses_nested_tensors
from torchfix_codemods.rules.loading._pairing import Evidence, Paired, Pairing
from torchfix_codemods.rules.loading._stored_files import StoredFiles
from torchfix_codemods.rules.loading._traced_files import TracedFiles


class Needs(NamedTuple):
    lacking: list[Evidence]  # Each checkpoint with only what is not allowed yet.
    wants_precaution: bool  # Against nested tensors, of which nothing is known.
    is_passed_over: bool  # Nothing is allowed for it, and no file shows that nothing has to be.


class Assessor:
    """For the loads of one file."""

    def __init__(
        self, module: Module, context: Context, loads: list[ast.expr], scope: str, helper: str
    ) -> None:
        self._module, self._context, self._scope = module, context, scope
        self._pairing = Pairing(module, context)
        self.files, self.file = self._pairing.files, self._pairing.file
        self.traced = TracedFiles(self.files, module, context, loads)
        self.allowlists = Allowlists(self.files, self.file, context, helper)
        self._stored = StoredFiles(self.files, self.file, context)

    def needs_of(self, load: ast.expr) -> Needs:
        allowed, is_hidden = self.allowlists.at(load), load in self.traced.hidden
        call = self._module.call_of(load)
        if allowed.has_everything and not (call and "weights_only" in bind(call)) and not is_hidden:
            return Needs([], False, False)
        # The user has seen to these, so only a file that is refused all the same is news.
        is_seen_to = allowed.is_opaque or has_unrestricted_fallback(self._module, load)
        read = self.traced.read_by.get(load, [])
        named = [] if self.allowlists.has_former_helper(load) else self._stored.named_by(load)
        files = [*read, *(named or self._stored.given_for(load))]
        paired = Paired([]) if is_hidden or is_seen_to else self._pairing.paired(load)
        is_by_choice = (
            call and "weights_only" in bind(call) and is_surely_restricted(self._module, load)
        )
        saves = [
            Evidence(self._from_source(saved, allowed, bool(read)), is_certain)
            for saved, is_certain in paired.saves
            if not (files and saved.unlisted) and (paired.is_same_file or not named)
            # A load that asks for the allowlist works today, so it reads no file that needs more.
            if is_certain or not is_by_choice or saved.has_nested_tensors
        ]
        if has_unrestricted_fallback(self._module, load):
            files = []
        is_restricted = is_hidden or is_surely_restricted(self._module, load)
        evidence = [*saves, *(Evidence(each, True) for each in files)]
        lacking = [
            Evidence(rest, is_certain and (is_restricted or each in read))
            for each, is_certain in evidence
            if (rest := self._not_allowed(each, allowed)).needs_something()
        ]
        if is_hidden or allowed.has_nested_tensors or not self._context.targets("2.15"):
            return Needs(lacking, False, False)
        is_plain = paired.is_same_file and all(each.checkpoint.is_seen for each in saves)
        is_known = bool(files) or is_plain or "checkpoints" in self._context.settings.evidence
        wants = self._wants_precaution(is_known, is_seen_to, bool(paired.saves))
        return Needs(lacking, wants, not (lacking or wants or files or is_seen_to or allowed.words))

    def _wants_precaution(self, is_known: bool, is_seen_to: bool, is_paired: bool) -> bool:
        project, path = self._context.project, self._context.path
        if self._scope == "always" and "checkpoints" not in self._context.settings.evidence:
            return True
        if is_known:
            return False
        folder = project.root if self._scope == "auto" else project.sub_project(path)
        if project.fact(uses_nested_tensors, folder):
            return True
        has_writer = is_paired or is_seen_to or bool(self._pairing.saves)
        return self._scope != "auto" and not has_writer

    def _from_source(self, saved: Checkpoint, allowed: Allowed, is_traced: bool) -> Checkpoint:
        """The source errs towards more names, so where the user has a list of such, that counts."""
        saved = saved if is_traced else self.traced.completed(saved)
        has_numpy = not allowed.words.isdisjoint(("dtype", "ndarray"))
        needed = (
            each
            for each in self._for_this_file(saved)
            if not (has_numpy and each.name.startswith("numpy.") and "random" not in each.name)
        )
        unlisted = frozenset() if allowed.lists_classes else saved.unlisted
        return saved._replace(needed=frozenset(needed), unlisted=unlisted)

    def _for_this_file(self, saved: Checkpoint) -> Iterator[Needed]:
        return (each for each in saved.needed if not self._is_of_a_test(each))

    def _is_of_a_test(self, entry: Needed) -> bool:
        home = entry.home
        return bool(home and self._context.project.is_test(home) and not self._context.is_test())

    def _not_allowed(self, checkpoint: Checkpoint, allowed: Allowed) -> Checkpoint:
        needed = {
            each for each in checkpoint.needed if not allowed.covers(each, self._context.path)
        }
        of_tests = {
            f"a `{e.name.rpartition('.')[2]}` of a test" for e in needed if self._is_of_a_test(e)
        }
        is_nested = checkpoint.has_nested_tensors and self._context.targets("2.15")
        return checkpoint._replace(
            needed=frozenset(needed),
            unlisted=checkpoint.unlisted | of_tests,
            has_nested_tensors=is_nested and not allowed.has_nested_tensors,
        )
