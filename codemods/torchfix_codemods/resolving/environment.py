"""The requirements of a project through an upgrade: resolved, installed, and written down."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from torchfix.api import Project, abridged
from torchfix.api.plans import Installs
from torchfix_codemods.jobs.includes import requirements_of, supports_python
from torchfix_codemods.releases.forced_removals import RESOLVED, TOOL_FLOORS
from torchfix_codemods.releases.table import COMPANIONS, RELEASES
from torchfix_codemods.releases.verdicts import REMADE_LOCKS, Move, Raise, Verdicts
from torchfix_codemods.resolving import constraints, locks
from torchfix_codemods.resolving.building import Building
from torchfix_codemods.resolving.holding import Held
from torchfix_codemods.resolving.sets import (
    MAIN_LIST,
    all_sets,
    is_package,
    needs_holds,
    set_to_install,
)
from torchfix_codemods.resolving.solving import Solution, Solver
from torchfix_codemods.resolving.uv import Conflict, Unreachable, Versions
from torchfix_codemods.resolving.venv import Venv
from torchfix_codemods.resolving.wishes import Floors, Wish, Wishes

_MAX_NAMES = 6


class Request(NamedTuple):
    """What `--venv` asks for."""

    home: Path
    packages: Sequence[str]
    test: str


class Environment:
    def __init__(
        self, folder: Path, target: str, request: Request | None, say: Callable[[str], None]
    ) -> None:
        self._folder, self._request, self._say = folder, request, say
        self._wanted = RELEASES[target]
        self._fixed = {"torch": f"=={target}.*"}
        self._fixed |= {name: f"=={self._wanted.pin(name)}" for name in COMPANIONS}
        self._label: Callable[[Path], str] = str
        self._floors = {name: (Version(v), why) for name, (v, why) in TOOL_FLOORS.items()}
        self._held: dict[Path, Held] = {}
        self._solved: list[tuple[Floors, Wishes, Solution]] = []
        self._failed: dict[Wishes, Conflict | Unreachable] = {}
        self._building: Building | None = None
        self._outcomes: dict[Wishes, Solution | Conflict | Unreachable] = {}
        self._installed: Wishes | None = None
        self._raised: set[str] = set()
        self._stood: dict[Path, Versions] = {}  # At first. A raised pin no longer tells.
        self._left: dict[Path, str] = {}  # What is still to do about each lock.
        self._notes: dict[Path, str] = {}

    def evidence(self, project: Project) -> dict[str, object]:
        """For the files as they are now. It fills the environment, if one was asked for."""
        self._outcomes, self._label = {}, project.label
        if self._request:
            _, packages, test = self._request
            self._installed = set_to_install(project, self._folder, self._wanted, packages, test)
            self._try(self._installed, self._install)
        for wishes in all_sets(project, self._folder, self._wanted):
            self._try(wishes, self._solve)
        return {"verdicts": {str(self._wanted): self._verdicts()}}

    def variables(self) -> dict[str, str] | None:
        """For the tests. None if their environment could not be made."""
        if not self._installed:
            return {}
        is_filled = self._installed in self._solutions()
        return self._building.venv.variables() if self._building and is_filled else None

    def _try(self, wishes: Wishes, act: Callable[[Wishes], Solution]) -> None:
        try:
            self._outcomes[wishes] = self._failed.get(wishes) or act(wishes)
        except (Conflict, Unreachable) as error:
            self._outcomes[wishes] = self._failed[wishes] = error

    def _solutions(self) -> dict[Wishes, Solution]:
        return {w: each for w, each in self._outcomes.items() if isinstance(each, Solution)}

    def _install(self, wishes: Wishes) -> Solution:
        assert self._request
        solution = self._solve(wishes)
        if not self._building:
            self._say(f"Installing {len(solution.versions)} packages in {self._request.home.name}")
            venv = Venv(self._request.home, wishes.uv, wishes.python)
            held = self._held_in(wishes)
            self._building = Building(venv, self._solve, self._floors, self._say, held)
        return self._building.fill(wishes, self._folder if is_package(self._folder) else None)

    def _held_in(self, wishes: Wishes) -> Held:
        """By the nearest folder with a lock, or else as the whole project."""
        around = (each for each in wishes.path.parents if each.is_relative_to(self._folder))
        folder = next((f for f in around if any(f.glob("*.lock"))), self._folder)
        if folder not in self._held:
            self._held[folder] = Held(folder, self._request.home if self._request else None)
        return self._held[folder]

    def _solve(self, wishes: Wishes) -> Solution:
        for floors, earlier, solution in self._solved:
            # So a set is not solved again once its pins are raised, nor is a part of one.
            are_met = (wish in earlier.wishes or solution.meets(wish) for wish in wishes.wishes)
            is_alike = (earlier.python, earlier.indexes) == (wishes.python, wishes.indexes)
            if is_alike and floors == self._floors and all(are_met):
                return solution
        self._say(f"Resolving {self._name(wishes)} for Python {wishes.python}")
        # An extra starts from its package's solution, and does not find all those moves again.
        own = (s for w, s in self._solutions().items() if w.path == wishes.path and not w.group)
        base = next(own, None) if wishes.group else None
        held = self._held_in(wishes).after(base.versions if base else {})
        kept = tuple(wish for wish in wishes.wishes if not self._is_old_cuda(wish))
        solution = Solver(wishes._replace(wishes=kept), self._fixed, held, self._floors).solve()
        solution.held.update(base.held if base else {})
        self._solved.append((dict(self._floors), wishes, solution))
        return solution

    def _is_old_cuda(self, wish: Wish) -> bool:
        """A frozen list holds the old torch's libraries, which would overwrite the new ones."""
        major = self._wanted.cuda_major
        return wish.is_capped and bool(re.fullmatch(rf"nvidia-.*-cu(?!{major})\d+", wish.name))

    def _verdicts(self) -> Verdicts:
        raises: dict[tuple[Path, str], list[Raise]] = {}
        checked, moves = set(), list[Move]()
        for wishes, solution in self._solutions().items():
            now, folder = solution.versions, wishes.path.parent
            for wish in wishes.wishes:
                if wish.path and (raised := self._raise(wish, wish.path, solution)):
                    raises.setdefault((wish.path, wish.name), []).append(raised)
                if wish.path and (raised or wish.name in now):
                    checked.add((wish.path, wish.name))
            if not wishes.group:
                old = self._stood[wishes.path] = solution.held | self._stood.get(wishes.path, {})
                names = (name for name in RESOLVED if name in old and name in now)
                moves += (Move(folder, name, str(old[name]), str(now[name])) for name in names)
        blocked = {
            wishes.path: outcome.summary(wishes.python)
            for wishes, outcome in self._outcomes.items()
            if isinstance(outcome, Conflict) and not wishes.group and wishes != self._installed
        }
        self._raised.update(name for _, name in raises)
        highest = (max(each, key=lambda r: Version(r.version or "0")) for each in raises.values())
        return Verdicts(tuple(highest), tuple(blocked.items()), frozenset(checked), tuple(moves))

    def _raise(self, wish: Wish, path: Path, solution: Solution) -> Raise | None:
        name = wish.name
        if self._is_old_cuda(wish):
            return Raise(path, name, "", "it came with the old torch's CUDA")
        floor = self._floors.get(name) if name in solution.unchecked else None
        version = floor[0] if floor else solution.versions.get(name)
        if not version or name in self._fixed or wish.specifier.contains(version, True):
            return None
        return Raise(path, name, str(version), solution.reasons.get(name, "the others need it"))

    def write_down(self, project: Project) -> dict[Path, bytes]:
        """Makes the locks again, and gives the files that hold an application's other packages."""
        files: dict[Path, bytes] = {}
        solved = self._solutions().items()
        # Of the files in a folder, the list for pip comes first.
        for wishes, solution in sorted(solved, key=lambda each: each[0].path.name != MAIN_LIST):
            path = wishes.path
            if wishes.group or _unmet(wishes, solution):
                continue
            if path.name == "pyproject.toml":
                self._lock_again(project, wishes, solution)
            written = path.with_name(constraints.NAME)
            if written not in files and not written.exists() and needs_holds(project, wishes):
                try:
                    files |= self._constraints(project, wishes, solution)
                except (Conflict, Unreachable):
                    self._notes[path] = f"What {self._name(wishes)} installs today is not known."
        return files

    def _lock_again(self, project: Project, wishes: Wishes, solution: Solution) -> None:
        folder, (major, minor) = wishes.path.parent, self._wanted.pythons[0]
        for lock in (folder / name for name in REMADE_LOCKS if (folder / name).is_file()):
            if lock.stem != "uv" and supports_python(project, folder, (major, minor - 1)):
                self._notes[lock] = (
                    f"{self._label(lock)} has to suit the older Pythons too, so its torch stays. "
                    f"If pyproject.toml has changed, run `{lock.stem} lock`."
                )
            else:
                self._left[lock] = locks.refresh(lock, solution, wishes.python, bool(self._request))

    def _constraints(
        self, project: Project, wishes: Wishes, solution: Solution
    ) -> dict[Path, bytes]:
        path = wishes.path
        newest, held = constraints.newest(wishes, solution), dict(solution.versions)
        if self._building and wishes == self._installed:
            built = self._building.venv.versions()
            held |= {name: built[name] for name in solution.unchecked if name in built}
        for found in requirements_of(project, path):
            if found.dialect == "conda" and found.name != "torch":
                held.pop(found.name, None)  # pip would replace conda's build.
        written = path.with_name(constraints.NAME)
        readers = constraints.readers(project, path)
        linked = constraints.linked(project, path, readers)
        if not (text := constraints.text_of(held, newest, wishes.python, bool(linked and readers))):
            return {}
        files = {written: text.encode()}
        note = f"{project.label(written)} holds the packages that would otherwise move"
        if newest["torch"].release[:2] != held["torch"].release[:2]:
            note += f", and torch, of which {self._name(wishes)} alone installs {newest['torch']}"
        if linked:
            files[path] = linked
        else:
            note += f". Give pip `-c {project.label(written)}`"
        self._notes[path] = f"{note}."
        return files

    def status(self) -> Installs:
        said = dict(self._remarks())
        problems = [text for text, is_in_the_way in said.items() if is_in_the_way]
        notes = [text for text, is_in_the_way in said.items() if not is_in_the_way]
        for name in sorted(self._floors.keys() - TOOL_FLOORS.keys() - self._raised):
            notes.append("Moved {} to {}, as {}.".format(name, *self._floors[name]))
        if self._raised and not self._request:
            notes.append("A raised pin can break a package at import, which `--venv DIR` checks.")
        solved = self._solutions()
        pythons = " and ".join(sorted({each.python for each in solved}, key=Version))
        names = abridged([*dict.fromkeys(map(self._name, solved))], _MAX_NAMES)
        summary = f"resolved {names} for Python {pythons}" if solved else ""
        summary = summary or ("does not resolve" if problems else "not checked")
        versions = {}
        if self._building and self._installed:
            venv, old = self._building.venv, self._stood.get(self._installed.path, {})
            now = venv.versions()
            moves = {name: _moved(name, old.get(name), now[name]) for name in now}
            versions = {module: moves[n] for module, n in venv.modules().items() if n in moves}
            if self.variables():
                summary = f"installed {len(now)} packages in {venv.home.name}; {summary}"
        is_unreached = any(isinstance(each, Unreachable) for each in self._outcomes.values())
        is_checked = bool(solved) and not is_unreached
        return Installs(summary, is_checked, problems, [*notes, *self._notes.values()], versions)

    def _remarks(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it stands in the way."""
        errors = self._building.errors if self._building else {}
        yield from ((f"{error}.", True) for error in errors.values())
        named = set(errors)  # Each package comes up once.
        for wishes, outcome in self._outcomes.items():
            name, python, is_built = self._name(wishes), wishes.python, wishes == self._installed
            if isinstance(outcome, Conflict):
                yield f"{name} cannot be installed: {outcome.summary(python)}.", True
            elif isinstance(outcome, Unreachable):
                what = "could not be made" if is_built else "was not checked"
                yield f"{'The environment' if is_built else name} {what}: {outcome}.", is_built
            else:
                if is_built and (unmet := _unmet(wishes, outcome)):
                    has = abridged([f"{n} {outcome.versions[n]}" for n in unmet], _MAX_NAMES)
                    yield f"The environment has {has}, which the files do not admit yet.", True
                named |= outcome.unchecked if is_built else set()
                # A source may not build, so what the project needs is not done until it has.
                is_needed = not (wishes.group or self._request)
                how = "" if self._request else ", as with `--venv DIR`,"
                for names, what, is_in_the_way in (
                    (outcome.missing, "no index has", True),
                    (outcome.stranded, f"there is no wheel for Python {python} of", True),
                    (outcome.unchecked, f"only a build{how} can check", is_needed),
                ):
                    if new := sorted(names - named):
                        named.update(new)
                        yield f"{name}: {what} {abridged(new, _MAX_NAMES)}.", is_in_the_way
        yield from ((f"{self._label(p)}: {left}.", True) for p, left in self._left.items() if left)

    def _name(self, wishes: Wishes) -> str:
        if not wishes.path.exists():
            return "the project"
        return self._label(wishes.path) + (f" [{wishes.group}]" if wishes.group else "")


def _moved(name: str, old: Version | None, now: Version) -> str:
    return f"{name} went from {old} to {now}" if old and old != now else f"{name} is at {now}"


def _unmet(wishes: Wishes, solution: Solution) -> list[str]:
    """The pins that were held back. Nothing else may move without them."""
    return sorted(
        {wish.name for wish in wishes.wishes if wish.path and not solution.meets(wish)}
        & solution.versions.keys()
    )
