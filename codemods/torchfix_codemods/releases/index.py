"""Which names, members and keywords each release has. `tools/api_index` builds the data.

The file begins with one line of JSON: its format, its releases, and the first key and the place of
each block. A block is compressed, and holds sorted lines of a key and the fields of an `Entry`. A
key is a dotted name, `name(keyword`, or a member and a mark. A run reads only the blocks of the
names that it meets.
"""

import json
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

FORMAT = 2
PATH = Path(__file__).with_name("index.bin")

# The state of a key in one release. It is unknown where it depends on the build or on `**kwargs`.
PRESENT, WARNS, RAISES, ABSENT, UNKNOWN = "ywr-?"
EXISTS = (PRESENT, WARNS)
# After a member, these ask whether it can be assigned, and whether its class calls it.
SETTABLE, CALLED = "=", ":"


class Entry(NamedTuple):
    states: str  # One for each release.
    home: str = ""  # Another name of the object, under which its members and keywords are listed.
    base: str = ""  # Of a class: the one that lists the members that it inherits, or `object`.
    move: str = ""  # Where it is now. After `~`, that is a guess from its name and its keywords.
    signatures: str = ""  # Only if a call can tell them apart. `|` ends one, and `^` repeats one.


class Signature(NamedTuple):
    positional: tuple[str, ...]
    names: frozenset[str]
    required: frozenset[str]
    flags: frozenset[str]  # Those whose default is a `bool`.
    takes_more: bool  # By position.

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """As `a! b * c?`, with `!` after a required one, `?` after a flag, and `+` for `*args`."""
        words = (r"\w+", r"(\w+)!", r"(\w+)\?")
        names, required, flags = (frozenset(re.findall(word, text)) for word in words)
        positional = re.findall(r"\w+", re.split(r"[*+]", text)[0])
        return cls(tuple(positional), names, required, flags, "+" in text)


class _Contents(NamedTuple):
    releases: list[str]
    companions: dict[str, list[str]]  # Their version beside each release.
    uncalled: list[str]  # The names of the methods that some class has ceased to call.
    keys: list[str]
    offsets: list[int]
    start: int


@cache
def _contents() -> _Contents:
    with PATH.open("rb") as file:
        header = json.loads(file.readline())
        if (found := header.pop("format")) != FORMAT:
            raise ValueError(f"{PATH} has format {found}, not {FORMAT}")
        return _Contents(**header, start=file.tell())


def releases() -> list[str]:
    return _contents().releases


@cache
def uncalled_methods() -> frozenset[str]:
    return frozenset(_contents().uncalled)


@cache
def _position(release: str) -> int:
    """Past the end for one that is not indexed."""
    return [*releases(), release].index(release)


def companion(package: str, release: str) -> str | None:
    """The version of torchvision or torchaudio that was indexed with a release."""
    return dict(zip(releases(), _contents().companions.get(package, ()), strict=False)).get(release)


@cache
def _block(number: int) -> str:
    contents = _contents()
    first, last = contents.offsets[number : number + 2]
    with PATH.open("rb") as file:
        file.seek(contents.start + first)
        return zlib.decompress(file.read(last - first)).decode()


@lru_cache(20_000)
def _entry(key: str) -> Entry | None:
    block = _block(max(bisect_right(_contents().keys, key) - 1, 0))
    at = block.find(f"\n{key}\t") + 1
    return Entry(*block[at : block.find("\n", at)].split("\t")[1:]) if at else None


def _lines(prefix: str) -> Iterator[str]:
    """Those whose key starts with `prefix`, a block at a time, each after a line break."""
    keys = _contents().keys
    for number in range(max(bisect_right(keys, prefix) - 1, 0), bisect_right(keys, f"{prefix}~")):
        block = _block(number)
        if (first := block.find(f"\n{prefix}")) >= 0:
            yield block[first : block.find("\n", block.rfind(f"\n{prefix}") + 1)]


def entries(prefix: str = "") -> Iterator[tuple[str, Entry]]:
    for lines in _lines(prefix):
        for key, *fields in (line.split("\t") for line in lines[1:].split("\n")):
            yield key, Entry(*fields)


@cache
def _lacking(prefix: str, release: str) -> set[str]:
    """What follows `prefix` in the keys that the release lacks."""
    lacks = re.compile(rf"\n([^\t]*)\t[^\t\n]{{{_position(release)}}}[{ABSENT}{RAISES}]")
    return {key[len(prefix) :] for lines in _lines(prefix) for key in lacks.findall(lines)}


class History(NamedTuple):
    """One name or keyword through the releases. A release is written as "2.15"."""

    name: str
    states: str
    key: str = ""  # Under which what it holds is listed.
    move: str = ""

    def on(self, release: str) -> str:
        return self.states[_position(release) :][:1] or UNKNOWN

    def is_missing(self, release: str) -> bool:
        """Whether the release lacks it, or keeps only a stub that raises."""
        return self.on(release) in (ABSENT, RAISES) and any(s in self.states for s in EXISTS)

    def went(self, release: str) -> str | None:
        """If it is missing, the first release without it. None if it came only later."""
        last = max(self.states[: _position(release)].rfind(state) for state in EXISTS)
        return self._first(last + 1, ABSENT, RAISES) if last >= 0 else None

    def came(self, release: str) -> str | None:
        """Since when the release has had it without a break, or else the next one that has it."""
        gap = self.states[: _position(release) + 1].rfind(ABSENT)
        return self._first(gap + 1, *EXISTS)

    def deprecated(self, release: str) -> str | None:
        """If it warns on the release, the first that did."""
        upto = self.states[: _position(release) + 1] if self.on(release) == WARNS else ""
        return releases()[len(upto.rstrip(WARNS))] if upto else None

    def _first(self, start: int, *states: str) -> str | None:
        pairs = zip(releases()[start:], self.states[start:], strict=True)
        return next((release for release, state in pairs if state in states), None)


@lru_cache(20_000)
def history(name: str) -> History | None:
    """Of a module, a name in one, a key of a `config` module, or a member of a class."""
    parent, _, last = name.rpartition(".")
    owner = history(parent) if parent else None
    if parent and not owner:
        return None
    holder = owner.key if owner else ""
    while not (entry := _entry(key := f"{holder}.{last}".lstrip("."))):
        inherits = _entry(holder) if holder else None
        if not inherits or not (holder := inherits.base):
            return None
    states = _within(owner.states, entry.states) if owner else entry.states
    return History(name, states, entry.home or key, entry.move)


@lru_cache(5000)
def keywords(name: str) -> dict[str, History]:
    """Those that the function or class has taken in any release."""
    owner = history(name)
    found = entries(f"{owner.key}(") if owner else ()
    return {
        (word := key.partition("(")[2]): History(word, _within(owner.states, entry.states))
        for key, entry in found
        if owner
    }


@lru_cache(20_000)
def signatures(name: str) -> dict[str, Signature]:
    """By release, of a function or class of which a parameter has moved or become required."""
    owner = history(name)
    entry = _entry(owner.key) if owner else None
    if not owner or not entry or not entry.signatures:
        return {}
    found, last = {}, None
    for release, text in zip(releases(), entry.signatures.split("|"), strict=True):
        last = last if text == "^" else Signature.parse(text) if text else None
        if last and owner.on(release) in EXISTS:
            found[release] = last
    return found


@cache
def resigned_methods(cls: str) -> frozenset[str]:
    """Those that may have `signatures`."""
    return frozenset(name for holder in _holders(cls) for name in _resigned(holder))


@cache
def _resigned(holder: str) -> list[str]:
    lines = (line for block in _lines(f"{holder}.") for line in block.split("\n"))
    return [line.partition("\t")[0].rpartition(".")[2] for line in lines if line.count("\t") > 4]


def is_same(name: str, other: str) -> bool:
    """Whether two names stand for one object."""
    first, second = history(name), history(other)
    return first is not None and second is not None and first.key == second.key


@lru_cache(20_000)
def is_class(name: str) -> bool:
    found = history(name)
    return bool(found and (entry := _entry(found.key)) and entry.base)


def lacking_members(cls: str, release: str) -> set[str]:
    """With the like of `method(keyword`. One that a base lacks, the class may still have."""
    return {key for holder in _holders(cls) for key in _lacking(f"{holder}.", release)}


def _holders(cls: str) -> Iterator[str]:
    holder = getattr(history(cls), "key", "")
    while entry := _entry(holder):
        yield holder
        holder = entry.base


def lacking_keywords(name: str, release: str) -> set[str]:
    owner = history(name)
    return _lacking(f"{owner.key}(", release) if owner else set()


def _within(outer: str, inner: str) -> str:
    if ABSENT not in outer:
        return inner
    return "".join(a if a == ABSENT else b for a, b in zip(outer, inner, strict=True))


def exists(name: str, release: str) -> bool | None:
    """As `hasattr` or an import would answer. None if no release had it, or it is not sure."""
    return _is_there(history(name), release)


def takes(name: str, keyword: str, release: str) -> bool | None:
    """Whether the function or class has a parameter of that name. None if it is not sure."""
    return _is_there(keywords(name).get(keyword), release)


def _is_there(found: History | None, release: str) -> bool | None:
    state = found.on(release) if found else UNKNOWN
    return None if state == UNKNOWN else state != ABSENT
