"""What was found in the files of a folder, so that a later run reads only those that changed."""

import os
import zlib
from array import array
from collections.abc import Callable, Collection, Sequence
from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple, Protocol, TypeVar

_Found = TypeVar("_Found")  # It must be the same after a trip through JSON.

# A file's time can lag the clock by a tick, or by two seconds where it is kept in whole ones.
TICK, _COARSE_TICK = 20_000_000, 2_000_000_000
_USUAL_PART = 1000  # Files.
_UNSETTLED = -1  # No `hash` gives it.


class Unsettled(Exception):
    """A file changed during the run, so it is not known which version a result saw."""


class Store(Protocol):
    def recall(self, key: str) -> Any: ...
    def keep(self, key: str, value: Any) -> None: ...


def digest(*values: object) -> str:
    data = b"".join(value if type(value) is bytes else ascii(value).encode() for value in values)
    return sha256(data).hexdigest()[:24]


def stamp(name: str, began: int) -> tuple[int, ...]:
    """`began` is the time, in nanoseconds, before which the run had read nothing."""
    try:
        status = os.stat(name)
    except OSError:
        return ()
    changed, modified = status.st_ctime_ns, status.st_mtime_ns
    settled = began - (TICK if changed % 1_000_000_000 else _COARSE_TICK)
    if changed >= settled or modified >= settled:
        raise Unsettled
    return status.st_size, modified, changed, status.st_ino


class Part(NamedTuple):
    """Neighbouring files of a folder. A version stands for one's name and content."""

    end: str  # The name that ends it; empty for the last part.
    names: tuple[str, ...]
    versions: "array[int]"
    digest: str

    def __hash__(self) -> int:
        return hash(self.digest)

    def settled(self) -> str:
        """Its digest."""
        if _UNSETTLED in self.versions:
            raise Unsettled
        return self.digest


class Scans:
    """In parts, so that an edit loads and rewrites only the results around it."""

    def __init__(self, store: Store, began: int, names_in: Callable[[str], Sequence[str]]) -> None:
        self._store, self._began, self._names_in = store, began, names_in
        self.parts = cache(self._find_parts)
        self._stored: set[str] = set()

    def over(self, part: Part, key: str, scan: Callable[[str], _Found | None]) -> dict[str, _Found]:
        """What `scan` finds, by sorted name. `key` must say all else on which that depends."""
        row = self._store.recall(key := f"{key} {part.end}")
        known: dict[str, _Found] = row[1] if row else {}
        earlier = row[0] if row else ""
        changed = self._changed(part, earlier)
        if earlier == part.digest and not changed:
            return known
        results = ((n, scan(n) if n in changed else known.get(n)) for n in part.names)
        found = {name: each for name, each in results if each is not None}
        if len(changed) > len(part.names) // 100:  # Writing costs as much as reading so many.
            if part.digest not in self._stored:
                self._stored.add(part.digest)
                self._store.keep(f"versions {part.digest}", [*part.versions])
            self._store.keep(key, [part.digest, found])
        return found

    def _find_parts(self, directory: str) -> list[Part]:
        """A part ends where a name says so, so a new file changes no other part."""
        names, parts, first = self._names_in(directory), [], 0
        sums = [zlib.crc32(name.encode(errors="surrogatepass")) for name in names]
        ends = [(at, names[at - 1]) for at, each in enumerate(sums, 1) if not each % _USUAL_PART]
        for last, end in (*ends, (len(names), "")):
            own = tuple(names[first:last])
            versions = array("q", map(self._version, own, sums[first:last]))
            parts.append(Part(end, own, versions, digest(versions.tobytes())))
            first = last
        return parts

    def _version(self, name: str, checksum: int) -> int:
        try:
            return hash((checksum, stamp(name, self._began)))
        except Unsettled:
            return _UNSETTLED

    def _changed(self, part: Part, earlier: str) -> Collection[str]:
        if earlier == part.digest and _UNSETTLED not in part.versions:
            return ()
        seen = set(self._store.recall(f"versions {earlier}") or ()) - {_UNSETTLED}
        return {name for name, v in zip(part.names, part.versions, strict=True) if v not in seen}
