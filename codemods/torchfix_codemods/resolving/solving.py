"""The versions that install beside the target, with as little moved as possible.

Every pin is freed, and then put back if it can be. What stays moved goes to the lowest version that
will do. Only wheels are taken, so nobody's `setup.py` runs.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfix_codemods.resolving.holding import Held
from torchfix_codemods.resolving.uv import WHEELS, Conflict, Versions, has_wheel, pins
from torchfix_codemods.resolving.wishes import Floors, Wish, Wishes

WITH_TORCH = r"(cuda|nvidia)-.*|triton"  # Its own pins decide these.
_OLD_PYTHONS = ("3.8", "3.10", "3.6", "3.7", "3.9")
_EXACT = r"(?m)^([\w.-]+)==[^*,\n]+$"
_NO_WHEEL = r"([\w.-]+)==\S+ has no wheels with"
_MAX_ROUNDS = 5  # A lower version can bring packages of its own, which are then held in turn.


class Solution(NamedTuple):
    versions: Versions
    held: Versions  # Where each stood.
    family: frozenset[str]  # torch, and those of its companions that it holds.
    reasons: dict[str, str]  # For those that the project names, and that had to move.
    unchecked: frozenset[str]  # They have only source, which would have to run.
    missing: frozenset[str]  # No index has them.
    stranded: frozenset[str]  # Those of the unchecked whose wheels end before this Python.

    def meets(self, wish: Wish) -> bool:
        if version := self.versions.get(wish.name):
            return wish.specifier.contains(version, prereleases=True)
        return wish.is_constraint or wish.name in self.unchecked | self.missing


class Solver:
    def __init__(
        self, wishes: Wishes, fixed: Mapping[str, str], held: Held, floors: Floors
    ) -> None:
        """`fixed` has the specifiers of torch and its companions, which replace the project's."""
        self._uv, self._python = wishes.uv, wishes.python
        self._fixed, self._holder, self._floors = fixed, held, floors
        self._asked = [each.name for each in wishes.wishes if not each.is_constraint]
        self._wishes = [w for w in wishes.wishes if w.name not in fixed and not w.address]
        self._unchecked = {w.name for w in wishes.wishes if w.address and w.name not in fixed}
        self._missing: set[str] = set()
        self._stranded: set[str] = set()
        self._held: Versions = {}
        self._kept: list[str] = []  # The bounds that were put back.
        self._reasons = {name: why for name, (_, why) in floors.items()}

    def solve(self) -> Solution:
        """It raises `Conflict` if no pin can be moved so that the rest installs."""
        own: dict[str, SpecifierSet] = {}
        for wish in self._wishes:
            own[wish.name] = own.get(wish.name, SpecifierSet()) & wish.specifier
        self._held = self._holder.versions(self._uv, {n: str(each) for n, each in own.items()})
        versions = self._holding_all(self._compile())
        versions = self._put_back(versions, [(w.name, w.specifier) for w in self._wishes])
        versions = self._lowest_raises(versions)
        # To avoid a package that has only source, uv would also go back by years.
        still = [
            (name, SpecifierSet(f"{'==' if name in own else '>='}{version}"))
            for name, version in self._held.items()
        ]
        versions = self._lowered(self._put_back(versions, still))
        family = frozenset(versions.keys() & self._fixed.keys())
        aside = map(frozenset, (self._unchecked, self._missing, self._stranded))
        return Solution(versions, self._held, family, self._reasons, *aside)

    def _holding_all(self, versions: Versions) -> Versions:
        """With what the packages bring held too."""
        for _ in range(_MAX_ROUNDS):
            if not self._hold(versions):
                break
            versions = self._compile()
        return versions

    def _hold(self, versions: Versions) -> bool:
        """Whether it learnt of one that stood elsewhere."""
        new = versions.keys() - self._held.keys() - self._fixed.keys()
        free = (name for name in sorted(new) if not re.fullmatch(WITH_TORCH, name))
        found = self._holder.versions(self._uv, dict.fromkeys(free, ""))
        self._held |= found
        return any(versions[name] != version for name, version in found.items())

    def _put_back(self, versions: Versions, bounds: list[tuple[str, SpecifierSet]]) -> Versions:
        """All at once but for those in the way, since uv is slow to call."""
        unmet = [(n, s) for n, s in bounds if n in versions and not s.contains(versions[n], True)]
        earlier = list(self._kept)
        self._kept += (f"{name}{specifier}" for name, specifier in bounds)
        try:
            return self._compile((), versions) if unmet else versions
        except Conflict as conflict:
            self._kept = earlier
            named = [each for each in unmet if conflict.names(each[0])]
            last = (named or unmet)[-1]
            versions = self._put_back(versions, [each for each in bounds if each != last])
            if len(named or unmet) > 1:  # It may have been in the way of another that has gone.
                return self._put_back(versions, [last])
            self._reasons.setdefault(last[0], conflict.summary(self._python))
            return versions

    def _lowest_raises(self, versions: Versions) -> Versions:
        """Before anything unpinned is held, which could push a pin further."""
        pinned = (w for w in self._wishes if w.path and w.name in versions)
        raised = {w.name for w in pinned if not w.specifier.contains(versions[w.name], True)}
        if not raised:
            return versions
        direct = [f"{name}>={self._held.get(name, 0)}" for name in sorted(raised)]
        lowest = self._compile(direct, self._held, "--resolution", "lowest-direct")
        self._kept += pins({name: lowest[name] for name in raised})
        return self._holding_all(self._compile())

    def _lowered(self, versions: Versions) -> Versions:
        for _ in range(_MAX_ROUNDS):
            self._hold(versions)
            moved = {n for n, version in versions.items() if version > self._held.get(n, version)}
            staying = {name: version for name, version in versions.items() if name not in moved}
            # uv lowers every direct requirement, so those that stay are fixed.
            direct = [f"{name}=={staying[name]}" for name in self._asked if name in staying]
            direct += (f"{name}>={self._held[name]}" for name in moved)
            lowest = self._compile(direct, self._held | staying, "--resolution", "lowest-direct")
            if lowest == versions:
                break
            # That also asked for some which nothing needs any more.
            earlier, versions = versions, self._compile((), lowest)
            if versions == earlier:
                break
        return versions

    def _compile(
        self, more: Sequence[str] = (), preferred: Mapping[str, Version] = {}, *options: str
    ) -> Versions:
        direct = [name for name in self._fixed if name in self._asked]
        direct += (wish.line(wish.floors) for wish in self._wishes if not wish.is_constraint)
        bounds = [wish.line(wish.floors) for wish in self._wishes if wish.is_constraint]
        bounds += (f"{name}>={floor}" for name, (floor, _) in self._floors.items())
        bounds += (name + specifier for name, specifier in self._fixed.items())
        exact = re.findall(_EXACT, "\n".join([*more, *self._kept]))
        liked = {**self._holder.so_far(), **self._held, **preferred}
        liked = {name: version for name, version in liked.items() if name not in exact}
        while True:
            try:
                return self._uv.compile(
                    [*more, *direct],
                    self._python,
                    *WHEELS,
                    *options,
                    constraints=[*bounds, *self._kept],
                    excluded=self._unchecked | self._missing,
                    preferred=liked,
                )
            except Conflict as conflict:
                # uv seeks a preferred version in the first index alone, which may lack the wheel.
                missed = liked.keys() & re.findall(_NO_WHEEL, str(conflict))
                liked = {name: version for name, version in liked.items() if name not in missed}
                if not (missed or self._set_aside(str(conflict))):
                    raise

    def _set_aside(self, failure: str) -> bool:
        """Whether it names a further package that cannot be judged."""
        known = {*self._unchecked, *self._missing, *self._fixed}
        missing = set(re.findall(r"([\w.-]+)\S* was not found in the", failure)) - known
        source = set()
        for name in set(re.findall(r"Wheels are required for `([^`]+)`", failure)) - known:
            said = re.search(rf" ({re.escape(name)}[<>=]\S+) ha\w+ no usable wheels", failure)
            requirement = said[1] if said else name
            # One that had wheels is compiled, and its source seldom builds on a later Python.
            if not any(has_wheel(self._uv, requirement, python) for python in _OLD_PYTHONS):
                source.add(name)
            elif not has_wheel(self._uv, f"{name}>={self._held.get(name, 0)}", self._python):
                source.add(name)
                self._stranded.add(name)
        self._missing |= missing
        self._unchecked |= source
        return bool(missing or source)
