"""What has to happen before, or with, the merge of each branch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from torchfix.api.plans import Wait
from torchfix.model.sets import reached
from torchfix.splitting.groups import Condition, Group, Order

_OVERLAP = "Both change"


def with_conditions(
    groups: Sequence[Group], waits: Iterable[Wait], others: Mapping[str, set[str]], root: Path
) -> list[Group]:
    """`others` has the files of each branch that may be merged and that this run does not write."""
    branch_of = {root / file.name: group.branch for group in groups for file in group.changed}
    blockers: dict[str, list[tuple[str, Wait]]] = defaultdict(list)
    for wait in sorted(waits, key=lambda wait: (wait.on, wait.line or 0)):
        own, other = branch_of.get(wait.path), branch_of.get(wait.on) if wait.is_fixed else ""
        if own and other is not None and other != own:
            blockers[own].append((other, wait))
    needs = {own: {other for other, _ in found if other} for own, found in blockers.items()}
    result = []
    for group in groups:
        first = {
            other: group.branch not in reached(lambda each: needs.get(each, ()), [other])
            for other in needs.get(group.branch, ())
        }
        found: list[tuple[Order, str, str, str]] = []
        for other, wait in blockers[group.branch]:
            order: Order = "by hand" if not other else "after" if first[other] else "with"
            place = wait.on.relative_to(root).as_posix() + (f":{wait.line}" if wait.line else "")
            found.append((order, wait.reason, other, place))
        for other, names in others.items():
            both = (f.name for f in group.changed if f.name in names)
            found += (
                ("may conflict with", _OVERLAP, other, n) for n in both if other != group.branch
            )
        result.append(group._replace(conditions=_gathered(found)))
    return result


def _gathered(found: Iterable[tuple[Order, str, str, str]]) -> list[Condition]:
    """Each reason is said once."""
    branches = defaultdict(set)
    places: dict[tuple[Order, str], dict[str, None]] = defaultdict(dict)
    for order, reason, other, place in found:
        branches[order, reason].add(other)
        places[order, reason][place] = None
    return [
        Condition(*key, sorted(branches[key] - {""}), list(places[key])) for key in sorted(places)
    ]
