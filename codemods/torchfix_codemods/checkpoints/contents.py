"""What a checkpoint asks of a restricted load, in one shape whatever showed it."""

from pathlib import Path
from typing import Literal, NamedTuple

# Each stands for several names, which differ between NumPy's releases.
NUMPY_DTYPES, NUMPY_SCALARS, NUMPY_ARRAYS = "numpy.dtype", "numpy.generic", "numpy.ndarray"

Shape = Literal["dict", "state-dict", "object"]


class Needed(NamedTuple):
    """An entry for the allowlist."""

    name: str
    hazard: str = ""  # What allowing it lets a hostile file do. Empty if nothing.
    home: Path | None = None  # The project's file that defines it.
    is_pickled_so: bool = True  # Or else `name` is only how the source spells it.


class DeadEnd(NamedTuple):
    """Something that no allowlist lets through."""

    what: str
    remedy: str


class Location(NamedTuple):
    """What the source shows of a file's path."""

    names: frozenset[str] = frozenset()  # With `*` for what is computed. Empty unless all show.
    variables: frozenset[str] = frozenset()  # Those that it passes through.
    is_in_memory: bool = False


class Checkpoint(NamedTuple):
    """A file that was inspected, or those that one `torch.save` writes."""

    place: str  # For a message.
    needed: frozenset[Needed] = frozenset()
    dead_ends: frozenset[DeadEnd] = frozenset()
    unlisted: frozenset[str] = frozenset()  # Objects with parts whose classes are not known.
    is_seen: bool = True  # Nothing in it is unknown.
    has_nested_tensors: bool = False
    location: Location = Location()
    shapes: frozenset[Shape] = frozenset()  # Empty if unknown.
    keys: frozenset[str] = frozenset()  # Of the dict that it is,
    has_other_keys: bool = True  # which may have more.
    saver: Path | None = None  # The file that saves it.

    def needs_something(self) -> bool:
        return bool(self.needed or self.dead_ends or self.unlisted or self.has_nested_tensors)
