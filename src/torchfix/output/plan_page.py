"""Chooses what of a plan fits on one page. `pages` gives the page its form."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from torchfix.api.plans import Place, Plan, Step, SubProject
from torchfix.model.wording import abridged, display_name
from torchfix.output.pages import Block, Line, Table

_MAX_DETAILED = 3
_MAX_ROWS = 12
_MAX_PLACES = 4
_MAX_NAMES = 5
_LEGEND = (
    'Statuses: "to do" has work listed; "verify" has none that source shows, so run its command '
    'where the code is deployed; "unknown" rests on something that was not read.'
)


def page(plan: Plan, full: bool) -> Iterator[Block]:
    yield Line("title", plan.title)
    yield from (Line("paragraph", note) for note in (*plan.notes, _LEGEND))
    busy = [own for own in plan.sub_projects if full or own.needs_attention]
    busy = busy or list(plan.sub_projects[:1])
    if len(busy) > 1:
        yield Line("paragraph", "Upgrade the sub-projects in this order.")
        has_owners = plan.codeowners is not None
        rows = [_row(own, has_owners) for own in (busy if full else busy[:_MAX_ROWS])]
        yield Table(("Sub-project", *plan.columns, *(["Owners"] if has_owners else [])), rows)
    said: set[str] = set()
    detailed = busy if full else busy[:_MAX_DETAILED]
    outer = {directory for own in busy for directory in own.directory.parents}
    for own in detailed:
        yield from _sub_project(plan, own, said, full, is_outer=own.directory in outer)
    yield from _left_out(plan, busy, len(detailed))


def _label(own: SubProject) -> str:
    name = display_name(own.directory)
    return "./" if name == "." else f"{name}/"


def _row(own: SubProject, has_owners: bool) -> list[str]:
    statuses = ("-" if step.status == "none found" else step.status for step in own.steps)
    return [_label(own), *statuses, *([_owners(own.owners, 1)] if has_owners else [])]


def _owners(owners: Sequence[str], limit: int) -> str:
    """In code spans, so that a page that is pasted into an issue notifies nobody."""
    return abridged([f"`{owner}`" for owner in owners], limit) or "nobody"


def _sub_project(
    plan: Plan, own: SubProject, said: set[str], full: bool, is_outer: bool
) -> Iterator[Line]:
    limit = sys.maxsize if full else _MAX_NAMES
    declared = list(dict.fromkeys(f"`{place.text}`" for place in own.declared))
    text = abridged(declared, len(declared) if full else 2) or "no torch declared"
    yield Line("heading", f"({text})", _label(own))
    yield Line("detail", f"Starts from {own.start or 'an unknown release'}: {own.start_reason}.")
    if plan.codeowners:
        yield Line("detail", f"Owned by {_owners(own.owners, limit)}.")
    if is_outer:
        yield Line("detail", "Its commands also cover the sub-projects inside it.")
    # The steps list them all, so one of each kind is enough: one without a fix, if there is any.
    holds: dict[str, list[Place]] = defaultdict(list)
    for kind, place in own.held_back:
        holds[kind].append(place)
    for kind, places in holds.items():
        first = min(places, key=lambda place: not (place.finding and place.finding.reason))
        more = f" (and {len(places) - 1} more)" if places[1:] else ""
        where = display_name(first.path) + (f":{first.line}" if first.line else "")
        yield Line("note", f"Held back by {kind} at `{where}`{more}: {first.text}.")
    if own.unread:
        yield Line("paragraph", "Not read, so the steps may lack places:")
        yield from _places(own.unread, full)
    for number, step in enumerate(own.steps, 1):
        yield Line("step", f"{number}. {step.title}", status=step.status)
        if plan.codeowners and step.status == "to do":
            yield Line("detail", f"For {_owners(step.owners, limit)}.")
        yield from _step(step, said, full)


def _step(step: Step, said: set[str], full: bool) -> Iterator[Line]:
    yield from (Line("note", note) for note in step.notes)
    yield from (Line("detail", advice) for advice in step.advice if advice not in said)
    said.update(step.advice)
    yield from _places(step.places, full)
    yield from (Line("command", command) for command in step.verify)


def _places(places: Sequence[Place], full: bool) -> Iterator[Line]:
    shown = places if full or len(places) <= _MAX_PLACES + 1 else _sample(places)
    for place in shown:
        finding, name = place.finding, display_name(place.path)
        mark = f"{finding.code} {'[*] ' if finding.fixable else ''}" if finding else ""
        line = f"cell {place.cell}:{place.line}" if place.cell else place.line
        yield Line("place", mark + place.text, f"{name}:{line}" if line else name)
    if hidden := Counter(map(_code, places)) - Counter(map(_code, shown)):
        counts = ", ".join(f"{count} {code}" for code, count in hidden.most_common() if code)
        kinds = next(iter(hidden)) if len(hidden) == 1 else f"({counts})"
        yield Line("place", f"and {hidden.total()} more {kinds}".strip() + "; `--full` lists them")


def _code(place: Place) -> str:
    return place.finding.code if place.finding else ""


def _sample(places: Sequence[Place]) -> list[Place]:
    """One of each kind in turn, so that a common kind hides no other. Work by hand comes first."""
    kinds: dict[str, list[Place]] = defaultdict(list)
    for place in sorted(places, key=_priority):
        kinds[_code(place) or place.text.partition("`")[0]].append(place)
    codes = {_code(place) for place in places} - {""}
    in_turn = filter(None, chain.from_iterable(zip_longest(*kinds.values())))
    return list(in_turn)[: max(_MAX_PLACES, min(len(codes), 2 * _MAX_PLACES))]


def _priority(place: Place) -> tuple[bool, bool]:
    return not place.needs_work, bool(place.finding and place.finding.fixable)


def _left_out(plan: Plan, busy: Sequence[SubProject], detailed: int) -> Iterator[Line]:
    listed = {own.directory for own in busy}
    quiet = [own for own in plan.sub_projects if own.directory not in listed]
    if hidden := len(busy) - detailed:
        yield Line("paragraph", f"`--full` gives the steps of {hidden} more with places.")
    if quiet:
        names = abridged([f"`{_label(own)}`" for own in quiet], _MAX_NAMES)
        text = f"Nothing to edit in {names}. Verify Python, the install and any tests there too."
        yield Line("paragraph", text)
