"""A run that takes from the cache what has not changed, and adds the rest to it."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.model.errors import SourceError
from torchfix.model.findings import Outcome
from torchfix.model.reads import Reads
from torchfix.project import scans
from torchfix.run.cache import Cache
from torchfix.run.database import make_folder
from torchfix.run.discovery import Target
from torchfix.run.workers import Action, context_for, read_source, run_all


def run_reusing(action: Action, targets: Sequence[Target], jobs: int) -> Iterator[Outcome]:
    """As `run_all`, for `engine.check` or `engine.fix`. The two agree where nothing is fixable."""
    if sum(map(make_folder, {target.root for target in targets})):
        time.sleep(scans.TICK / 1e9)  # Or the root would count as changed during the run.
    began = time.time_ns()
    rules = targets[0].rules.built_in.__module__ if targets else ""
    caches: dict[Path, Cache] = {}

    def cache_of(target: Target) -> Cache:
        if target.root not in caches:
            caches[target.root] = _cache(context_for(target).project, rules, began)
        return caches[target.root]

    def known(target: Target) -> Outcome | None:
        with contextlib.suppress(SourceError):
            cache, source = cache_of(target), lru_cache(partial(read_source, target.path))
            found = cache.checked(target, source)
            if action is not engine.fix or (found and not _is_fixable(found)):
                return found
            return cache.fixed(target, source)
        return None

    try:
        done = 0
        while done < len(targets) and (outcome := known(targets[done])):
            yield outcome
            done += 1
        rest = targets[done:]
        found = [None, *map(known, rest[1:])] if rest else []
        for each in caches.values():
            each.database.close()
        unknown = [target for target, outcome in zip(rest, found, strict=True) if not outcome]
        fresh = run_all(partial(_noting_reads, action, rules, began), unknown, jobs)
        for target, outcome in zip(rest, found, strict=True):
            outcome = outcome or next(fresh)
            cache_of(target).database.add(outcome.cache_rows)
            yield outcome._replace(cache_rows=())
        next(fresh, None)  # Lets the workers go.
    finally:
        for target in {target.root: target for target in targets}.values():
            context_for(target).project.use_cache(None, None)  # Fixes may now change the files.
        for each in caches.values():
            each.database.close()


_cache = lru_cache(8)(Cache)


def _noting_reads(
    action: Action, rules: str, began: int, source: bytes, context: Context
) -> Outcome:
    cache = _cache(context.project, rules, began)
    with Reads() as reads:
        try:
            outcome = action(source, context)
        finally:
            with contextlib.suppress(scans.Unsettled):
                reads.fold(cache.answers.bundled)
            questions = reads.settle()
    if not outcome.error:
        with contextlib.suppress(scans.Unsettled):
            cache.put(str(context.path), context.settings, source, questions, outcome)
    return outcome._replace(cache_rows=cache.database.new_rows())


def _is_fixable(outcome: Outcome) -> bool:
    return any(finding.fixable for finding in outcome.findings)
