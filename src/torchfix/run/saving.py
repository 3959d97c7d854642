"""Writing the outcomes of a run, in an order in which a failure loses nothing."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from torchfix.model.changes import Change, combine
from torchfix.model.errors import SourceError
from torchfix.model.sets import connected
from torchfix.model.wording import display_name
from torchfix.project.writing import write
from torchfix.run.whole_sets import Result, partners


def with_insertions(results: Sequence[Result]) -> list[Change]:
    insertions = (insertion for _, outcome in results for insertion in outcome.insertions)
    return combine(insertions, (outcome.change for _, outcome in results if outcome.change))


def save(results: Sequence[Result]) -> tuple[list[Result], list[Change]]:
    """The outcomes as they turned out, and what was written."""
    outcomes = {target.path: outcome for target, outcome in results}
    homes = {change.path: change for change in with_insertions(results)}
    changes = {path: o.change for path, o in outcomes.items() if o.change} | homes
    written: dict[Path, Change] = {}
    failures: dict[Path, str] = {}

    def because_of(path: Path) -> str:
        return f"left as it was, because of {display_name(path)}: {failures[path]}"

    def attempt(path: Path, group: Sequence[Path]) -> None:
        try:
            write(changes[path])
            written[path] = changes[path]
        except SourceError as error:
            failures[path] = str(error)
        except BaseException:  # Interrupted.
            for other in written.keys() & group:
                _undo(written[other])
            raise

    def linked(path: Path) -> list[Path]:
        return [path, *(partners(outcomes[path]) if path in outcomes else ())]

    # A value must reach its launcher before it leaves its script.
    for group in connected([*homes, *changes], linked):
        for path in group:
            insertions = outcomes[path].insertions if path in outcomes else ()
            if home := next((i.path for i in insertions if i.path in failures), None):
                failures[path] = because_of(home)
            else:
                attempt(path, group)
            if path in failures:
                for other in set(group) - {path}:
                    if other not in written or _undo(written[other]):
                        written.pop(other, None)
                        failures[other] = because_of(path)
                break
    return [
        (target, outcome.failed(failures[target.path]))
        if outcome.change and target.path in failures
        else (target, outcome)
        for target, outcome in results
    ], list(written.values())


def _undo(change: Change) -> bool:
    with contextlib.suppress(SourceError):
        write(Change(change.path, change.new, change.old or b""))
        return True
    return False
