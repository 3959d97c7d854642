"""The release that code ran on, for the runs after an upgrade has raised its pins."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from torchfix.model.versions import Today


def origins(
    folder: Path, before: Mapping[Path, Today], now: Mapping[Path, Today]
) -> dict[str, list[Path]]:
    """For each such release, the fewest paths that hold its files and no others."""
    old = {path: _oldest(before[path]) for path in now}
    within: dict[Path, set[str | None]] = defaultdict(set)
    for path, release in old.items():
        for each in _down_to(path, folder):
            within[each].add(release)
    found: dict[str, set[Path]] = defaultdict(set)
    for path, release in old.items():
        if release and _bounds(before[path]) != _bounds(now[path]):
            found[release].add(next(p for p in _down_to(path, folder) if len(within[p]) == 1))
    return {release: sorted(paths) for release, paths in sorted(found.items())}


def _down_to(path: Path, folder: Path) -> list[Path]:
    return [*(each for each in reversed(path.parents) if each.is_relative_to(folder)), path]


def _bounds(today: Today) -> set[tuple[int, ...]]:
    return {(each.newest or each.oldest)[:2] for each in today.running if each.is_bounded}


def _oldest(today: Today) -> str | None:
    return ".".join(map(str, min(_bounds(today), default=()))) or None
