"""Finds the entries of a file that was moved. git's record is of no use in CI's shallow clone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from torchfix.formats.baseline import Entry
from torchfix.run.marks import Seen, paired

_MAX_COMPARED = 20  # Or many alike files would take quadratic time.


class Renames:
    """Each file that is gone has one heir at most, so a copy inherits nothing."""

    def __init__(
        self, gone: Mapping[str, Mapping[int, Entry]], is_unlisted: Callable[[str], bool]
    ) -> None:
        """`is_unlisted` says whether a file of that name exists, and has no entries."""
        self._gone, self._is_unlisted = gone, is_unlisted
        self.heirs: dict[str, str] = {}  # By former name.
        self._formers: dict[str, str] = {}
        self._unclaimed: dict[object, dict[str, None]] = defaultdict(dict)
        for name in sorted(gone):
            for clue in self._clues_to(name):
                self._unclaimed[clue][name] = None

    def former_name(self, name: str, found: Sequence[Seen]) -> str | None:
        if name not in self._formers and (former := self._likest(name, found)):
            self._formers[name], self.heirs[former] = former, name
            for clue in self._clues_to(former):
                self._unclaimed[clue].pop(former, None)
        return self._formers.get(name)

    def _clues_to(self, name: str) -> Iterator[object]:
        return (clue for end in _ends(name) for clue in _clues(end, self._gone[name].values()))

    def _likest(self, name: str, found: Sequence[Seen]) -> str | None:
        """The one whose path ends most like this one, and then the one with most in common."""
        forms = [entry for seen in found for entry in seen if entry]
        for end in _ends(name):
            holders = [self._unclaimed.get(clue, {}) for clue in _clues(end, forms)]
            holders.sort(key=len)  # Rare clues say most.
            scores: dict[str, tuple[int, int, int]] = {}
            for former in chain.from_iterable(holders):
                if former in scores or self._went_elsewhere(former, name, len(end)):
                    continue
                entries = self._gone[former]
                pairs = paired(entries, found)
                exact = sum(entries[n]._replace(name=name) in found[i] for n, i in pairs.items())
                scores[former] = len(pairs), exact, -len(entries)
                if exact == len(entries) == len(found) or len(scores) == _MAX_COMPARED:
                    break
            if scores:
                return max(scores, key=scores.__getitem__)
        return None

    def _went_elsewhere(self, former: str, name: str, shared: int) -> bool:
        """`old/a/x` became `new/a/x` if that exists, so `new/b/x` is not its heir."""
        old, new = former.split("/"), name.split("/")
        lengths = range(max(shared, 1) + 1, min(len(old), len(new)) + 1)
        others = ("/".join(new[:-length] + old[-length:]) for length in lengths)
        return any(other != name and self._is_unlisted(other) for other in others)


def _ends(name: str) -> list[tuple[str, ...]]:
    """From the whole path down to none of it."""
    parts = tuple(name.split("/"))
    return [parts[start:] for start in range(len(parts) + 1)]


def _clues(end: tuple[str, ...], entries: Iterable[Entry]) -> Iterable[object]:
    """A file under another name must have the same surroundings too."""
    lengths = (None, 1) if end else (None,)
    return dict.fromkeys((end, each.code, each.marks[:n]) for each in entries for n in lengths)
