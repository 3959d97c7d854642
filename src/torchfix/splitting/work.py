"""The outcomes of a run as pieces of work: files that must reach the same branch."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchfix.model.changes import combine
from torchfix.model.findings import Outcome
from torchfix.model.sets import connected
from torchfix.run.whole_sets import partners


class File(NamedTuple):
    name: str  # From the root of the repository.
    new: bytes | None  # None if no fix changes it.
    outcome: Outcome  # Empty if it changes only as part of another file's fix.


Piece = Sequence[File]


def edited_elsewhere(outcome: Outcome) -> list[Path]:
    """The other files that a fix edits. A write follows symbolic links, so this does too."""
    return [Path(os.path.realpath(insertion.path)) for insertion in outcome.insertions]


def pieces_of_work(root: Path, outcomes: dict[str, Outcome]) -> list[Piece]:
    """Sorted by name, as are the files of each."""
    files = {n: File(n, o.change.new if o.change else None, o) for n, o in outcomes.items()}
    links: dict[str, set[str]] = defaultdict(set)
    insertions = []
    for name, outcome in outcomes.items():
        for insertion, path in zip(outcome.insertions, edited_elsewhere(outcome), strict=True):
            insertions.append(insertion._replace(path=path))
            other = path.relative_to(root).as_posix()
            links[name].add(other)
        links[name] |= {path.relative_to(root).as_posix() for path in partners(outcome)}
    for change in combine(insertions, (o.change for o in outcomes.values() if o.change)):
        name = change.path.relative_to(root).as_posix()
        files[name] = File(name, change.new, outcomes.get(name, Outcome()))
    groups = connected(sorted(files), lambda name: {name, *links[name]})
    return [[files[name] for name in names] for names in groups]
