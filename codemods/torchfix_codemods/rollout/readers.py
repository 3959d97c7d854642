"""Who writes files that 2.14 cannot read, who reads them, and which reader would be left behind."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from torchfix.api.plans import Place
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.source_facts import Kind
from torchfix_codemods.rollout.survey import Survey

# Each sub-project names only a few on the other side, or the plan would grow with their square.
MAX_OTHERS = 4

FIRST_WRITER = "2.15"
_READ_BY: dict[Kind, Kind] = {"dcp-write": "dcp-read", "save": "load"}
_WRITTEN_BY = {read: write for write, read in _READ_BY.items()}
_VERBS: dict[Kind, str] = {
    "dcp-write": "writes DCP",
    "dcp-read": "reads DCP",
    "save": "may write jagged tensors",
    "load": "may read jagged tensors",
}


class HeldBack(NamedTuple):
    """What keeps a sub-project on 2.14 or older, even if it is installed afresh."""

    place: Place
    cause: str
    is_certain: bool


class Exchange:
    """Any reader may get any writer's files: paths are seldom in the source."""

    def __init__(self, surveys: Sequence[Survey], evidence: Evidence) -> None:
        holds = {survey: hold for survey in surveys if (hold := _hold(survey, evidence))}
        self._homes = {survey: _home(survey, holds) for survey in surveys}
        self.holds = {survey: holds[home] for survey, home in self._homes.items() if home in holds}
        held_first = sorted(surveys, key=lambda survey: survey not in self.holds)
        users = {kind: [s for s in held_first if s.facts[kind]] for kind in _VERBS}
        jagged = list(filter(_has_jagged_tensors, surveys))
        if not jagged:
            users["save"] = users["load"] = []
        # A library that builds them and saves nothing leaves the saving to its users.
        users["save"] = [s for s in jagged if s.facts["save"]] or users["save"]
        self._users = users
        self._roles = {(survey, kind) for kind in users for survey in users[kind]}

    def writes(self, survey: Survey) -> bool:
        return any((survey, kind) in self._roles for kind in _READ_BY)

    def writers_for(self, reader: Survey) -> list[Survey]:
        return self._across(reader, _WRITTEN_BY)

    def left_behind_by(self, writer: Survey) -> list[Survey]:
        return [reader for reader in self._across(writer, _READ_BY) if reader in self.holds]

    def is_left_behind(self, reader: Survey) -> bool:
        return reader in self.holds and bool(self.writers_for(reader))

    def places(self, survey: Survey) -> list[Place]:
        """Its own readers and writers, and one of each sub-project on the other side."""
        places: list[Place] = []
        for kind in (kind for kind in _VERBS if (survey, kind) in self._roles):
            opposite = (_READ_BY | _WRITTEN_BY)[kind]
            places += (self._describe(survey, kind, place) for place in survey.facts[kind])
            for other in self._others(survey, opposite):
                places.append(self._describe(other, opposite, other.facts[opposite][0]))
        return places

    def _others(self, survey: Survey, kind: Kind) -> Iterable[Survey]:
        home = self._homes[survey]
        return islice((s for s in self._users[kind] if self._homes[s] is not home), MAX_OTHERS)

    def _across(self, survey: Survey, opposites: Mapping[Kind, Kind]) -> list[Survey]:
        kinds = (other for own, other in opposites.items() if (survey, own) in self._roles)
        return list(dict.fromkeys(s for kind in kinds for s in self._others(survey, kind)))

    def _describe(self, survey: Survey, kind: Kind, place: Place) -> Place:
        text, hold = f"{_VERBS[kind]} ({survey.declared})", self.holds.get(survey)
        if hold and kind in _WRITTEN_BY and any(self._others(survey, _WRITTEN_BY[kind])):
            verb = "would" if hold.is_certain else "may"
            return place._replace(text=f"{text}, and {verb} be left behind", needs_work=True)
        return place._replace(text=text)


def _home(survey: Survey, holds: Mapping[Survey, HeldBack]) -> Survey:
    """The sub-project whose torch it runs on. Those that share one move together."""
    return _home(survey.within, holds) if survey.within and survey not in holds else survey


def _hold(survey: Survey, evidence: Evidence) -> HeldBack | None:
    for path, line, requirement in survey.torch:
        if requirement.stops_before(FIRST_WRITER):
            verb = "locks" if path.suffix == ".lock" else "asks for"
            cause = f"`{evidence.name(path)}:{line}` {verb} `{requirement.text}`"
            return HeldBack(Place(path, line, ""), cause, True)
    if survey.is_on(FIRST_WRITER):
        return None
    # For a later target, a pin that is reported may well be 2.15.
    pins = ("TOR602", "TOR603") if str(survey.target) == FIRST_WRITER else ()
    for place in survey.found(*pins) or survey.found("TOR601", "TOR604"):
        return HeldBack(
            place, f"`{evidence.name(place.path)}:{place.line}` can keep it on 2.14", False
        )
    return None


def _has_jagged_tensors(survey: Survey) -> bool:
    inspections = survey.checkpoints.values()
    return bool(survey.facts["jagged"]) or any("jagged" in i.nested_tensors for i in inspections)
