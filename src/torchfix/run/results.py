"""The outcomes of a command's files, without those that it has nothing to say about."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from torchfix.model.findings import Outcome
from torchfix.model.wording import display_name
from torchfix.run.discovery import Discovery, Target
from torchfix.run.reusing import run_reusing
from torchfix.run.whole_sets import Result
from torchfix.run.workers import Action, run_all


def outcomes_of(
    discovery: Discovery, action: Action, targets: Sequence[Target], jobs: int
) -> Iterator[Outcome]:
    """Of `engine.check` or `engine.fix`, through the cache where that is allowed."""
    return (run_reusing if discovery.may_cache else run_all)(action, targets, jobs)


def to_report(
    discovery: Discovery, targets: Sequence[Target], outcomes: Iterable[Outcome]
) -> Iterator[Result]:
    for outcome, target in zip(outcomes, targets, strict=True):
        if discovery.leaves_alone(target, outcome):
            continue
        if outcome.change and (link := discovery.link_out_to(target)):
            outcome = outcome.failed(f"not written: {display_name(link)} links outside the project")
        if outcome.remarks or not outcome.is_clean():
            yield target, outcome


def unreadable(discovery: Discovery) -> dict[Path, str]:
    return {Path(each.filename): f"cannot read: {each.strerror}" for each in discovery.unreadable}
