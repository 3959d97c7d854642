"""The combinations that a CI matrix stands for."""

from itertools import islice, product
from typing import Any

from torchfix.api import Span
from torchfix.api.project_files import Located, as_list, items, strings, table

Leg = dict[str, Any]

_MAX_LEGS = 256  # GitHub refuses more, and GitLab stops at 200.
_MAX_BEFORE_EXCLUSION = 4 * _MAX_LEGS
_MAX_DEPTH = 3


def extent(job: Any) -> Span:
    """The text of a job, with whatever lies between it and the anchors that it uses."""
    offsets = [text.offsets[n] for text in strings(job) if text.is_here for n in (0, -1)]
    return Span(min(offsets, default=0), max(offsets, default=-1) + 1)


def github_legs(matrix: dict[str, Any]) -> list[Leg]:
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    excluded = items(matrix, "exclude")[:_MAX_LEGS]
    legs = [leg for leg in _product(axes) if not any(_has(leg, entry) for entry in excluded)]
    originals = list(legs) if axes else []
    added = []
    for entry in map(table, items(matrix, "include")[:_MAX_LEGS]):
        # An entry extends each combination whose own values it leaves as they are.
        fixed = {name: value for name, value in entry.items() if name in axes}
        matching = [leg for leg in originals if _has(leg, fixed)]
        for leg in matching:
            leg.update({name: value for name, value in entry.items() if name not in axes})
        added += [] if matching else [entry]
    return (originals + added)[:_MAX_LEGS] or [{}]


def gitlab_legs(entries: list[Any]) -> list[Leg]:
    legs = (leg for entry in entries for leg in _product(table(entry)))
    return list(islice(legs, _MAX_LEGS)) or [{}]


def _product(axes: dict[str, Any]) -> list[Leg]:
    combinations = islice(product(*map(as_list, axes.values())), _MAX_BEFORE_EXCLUSION)
    return [dict(zip(axes, values, strict=True)) for values in combinations]


def _has(value: Any, wanted: Any, depth: int = 0) -> bool:
    if isinstance(wanted, dict) and isinstance(value, dict) and depth < _MAX_DEPTH:
        return all(_has(value.get(name), item, depth + 1) for name, item in wanted.items())
    return isinstance(wanted, Located) and isinstance(value, Located) and value.text == wanted.text
