"""The requirements of a project through an upgrade: resolved, installed, and written down."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from torchfix.api import Project, abridged
from torchfix.api.plans import Installs
from torchfix_codemods.jobs.includes import supports_python
from torchfix_codemods.releases.forced_removals import RESOLVED
from torchfix_codemods.releases.table import COMPANIONS, RELEASES
from torchfix_codemods.releases.verdicts import REMADE_LOCKS, Move, Raise, Verdicts
from torchfix_codemods.resolving import constraints, locks
from torchfix_codemods.resolving.building import Building
from torchfix_codemods.resolving.holding import Held
from torchfix_codemods.resolving.sets import MAIN_LIST, all_sets, is_package, set_to_install
from torchfix_codemods.resolving.solving import Solution, Solver
from torchfix_codemods.resolving.uv import Conflict, Unreachable
from torchfix_codemods.resolving.venv import Venv
from torchfix_codemods.resolving.wishes import Lessons, Wish, Wishes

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
        self._folder, self._wanted, self._request, self._say = (
            folder,
            RELEASES[target],
            request,
            say,
        )
        self._fixed = {"torch": f"=={target}.*"} | {
            n: f"=={self._wanted.pin(n)}" for n in COMPANIONS
        }
        self._label: Callable[[Path], str] = str
        self._lessons, self._learnt = Lessons(), Lessons()
        self._held: dict[Path, Held] = {}
        self._solved: list[tuple[Wishes, Solution]] = []
        self._failed: dict[Wishes, Conflict | Unreachable] = {}
        self._building: Building | None = None
        self._outcomes: dict[Wishes, Solution | Conflict | Unreachable] = {}
        self._installed: Wishes | None = None
        self._stood: dict[str, Version] = {}
        self._first: dict[tuple[Path, str], Version] = {}
        self._left: dict[Path, str] = {}  # What is still to do about each lock.
        self._notes: dict[Path, str] = {}

    def evidence(self, project: Project) -> dict[str, object]:
        """For the files as they are now. It fills the environment, if one was asked for."""
        self._outcomes, self._label = {}, project.label
        if self._request:
            _, packages, test = self._request
            wishes = set_to_install(project, self._folder, self._wanted, packages, test)
            self._installed = self._try(project, wishes, self._install)
        for wishes in all_sets(project, self._folder, self._wanted):
            self._try(project, wishes, self._solve)
        return {"verdicts": {str(self._wanted): self._verdicts()}}

    def variables(self) -> dict[str, str] | None:
        """For the tests. None if their environment could not be made."""
        if not self._installed:
            return {}
        is_filled = isinstance(self._outcomes[self._installed], Solution)
        return self._building.venv.variables() if self._building and is_filled else None

    def _try(self, project: Project, wishes: Wishes, act: Callable[[Wishes], Solution]) -> Wishes:
        try:
            self._outcomes[wishes] = self._failed.get(wishes) or act(wishes)
        except (Conflict, Unreachable) as error:
            self._outcomes[wishes] = self._failed[wishes] = error
        return wishes

    def _install(self, wishes: Wishes) -> Solution:
        assert self._request
        solution = self._solve(wishes)
        if not self._building:
            self._say(f"Installing {len(solution.versions)} packages in {self._request.home.name}")
            venv = Venv(self._request.home, wishes.uv, wishes.python)
            date = self._held_in(wishes).date
            self._building = Building(venv, self._solve, self._lessons, self._say, date)
        return self._building.fill(wishes, self._folder if is_package(self._folder) else None)

    def _solver(self, wishes: Wishes) -> Solver:
        kept = tuple(wish for wish in wishes.wishes if not self._is_old_cuda(wish))
        return Solver(
            wishes._replace(wishes=kept), self._fixed, self._held_in(wishes), self._lessons
        )

    def _held_in(self, wishes: Wishes) -> Held:
        """By the nearest folder with a lock, or else as the whole project."""
        around = (each for each in wishes.path.parents if each.is_relative_to(self._folder))
        folder = next((f for f in around if any(f.glob("*.lock"))), self._folder)
        if folder not in self._held:
            self._held[folder] = Held(folder, self._request.home if self._request else None)
        return self._held[folder]

    def _solve(self, wishes: Wishes) -> Solution:
        if self._learnt != self._lessons:
            self._solved = []
            self._learnt = Lessons(dict(self._lessons.floors), dict(self._lessons.unbuilt))
        for earlier, solution in self._solved:
            # So a set is not solved again once its pins are raised, nor is a part of one.
            are_met = (wish in earlier.wishes or solution.meets(wish) for wish in wishes.wishes)
            if (earlier.python, earlier.indexes) == (wishes.python, wishes.indexes) and all(
                are_met
            ):
                return solution
        self._say(f"Resolving {self._name(wishes)} for Python {wishes.python}")
        solution = self._solver(wishes).solve()
        self._solved.append((wishes, solution))
        self._stood = solution.held | self._stood
        return solution

    def _is_old_cuda(self, wish: Wish) -> bool:
        """A frozen list holds the old torch's libraries, which would overwrite the new ones."""
        major = self._wanted.builds_for("cu")[0][:-1]
        return wish.is_capped and bool(re.fullmatch(rf"nvidia-.*-(?!{major})cu\d+", wish.name))

    def _verdicts(self) -> Verdicts:
        raises: dict[tuple[Path, str], list[Raise]] = {}
        blocked, checked = {}, set()
        for wishes, outcome in self._outcomes.items():
            if isinstance(outcome, Conflict) and not wishes.group and wishes != self._installed:
                blocked[wishes.path] = outcome.summary(wishes.python)
            for wish in wishes.wishes if isinstance(outcome, Solution) else ():
                assert isinstance(outcome, Solution)
                if wish.path and (raised := self._raise(wish, wish.path, outcome)):
                    raises.setdefault((wish.path, wish.name), []).append(raised)
                if wish.path and (raised or wish.name in outcome.versions):
                    checked.add((wish.path, wish.name))
        highest = (max(each, key=lambda r: Version(r.version or "0")) for each in raises.values())
        solved = ((w, each) for w, each in self._outcomes.items() if isinstance(each, Solution))
        moves = tuple(move for each in solved if not each[0].group for move in self._moves(*each))
        return Verdicts(tuple(highest), tuple(blocked.items()), frozenset(checked), moves)

    def _moves(self, wishes: Wishes, solution: Solution) -> Iterator[Move]:
        for name in sorted(solution.versions.keys() & solution.held.keys() & {*RESOLVED}):
            # A raised pin no longer tells where it stood.
            old = self._first.setdefault((wishes.path, name), solution.held[name])
            yield Move(wishes.path.parent, name, str(old), str(solution.versions[name]))

    def _raise(self, wish: Wish, path: Path, solution: Solution) -> Raise | None:
        name = wish.name
        if self._is_old_cuda(wish):
            return Raise(path, name, "", "it came with the old torch's CUDA")
        version = solution.versions.get(name) or self._lessons.floors.get(name, (None,))[0]
        if not version or name in self._fixed or wish.specifier.contains(version, True):
            return None
        return Raise(path, name, str(version), solution.reasons.get(name, "the others need it"))

    def write_down(self, project: Project) -> dict[Path, bytes]:
        """Makes the locks again, and gives the files that hold an application's other packages."""
        files: dict[Path, bytes] = {}
        done = set()
        for wishes, solution in self._outcomes.items():
            folder = wishes.path.parent
            if (
                not isinstance(solution, Solution)
                or wishes.group
                or not self._is_raised(wishes, solution)
            ):
                continue
            try:
                if wishes.path.name == "pyproject.toml":
                    self._lock_again(project, wishes, solution)
                elif wishes.path.name == MAIN_LIST and folder not in done and wishes.path.is_file():
                    done.add(folder)
                    files |= self._constraints(project, wishes, solution)
            except (Conflict, Unreachable):
                self._notes[wishes.path] = f"What {self._name(wishes)} installs today is not known."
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

    def _is_raised(self, wishes: Wishes, solution: Solution) -> bool:
        """Or a pin was held back, and nothing else may move without it."""
        return all(solution.meets(wish) for wish in wishes.wishes if wish.path)

    def _constraints(
        self, project: Project, wishes: Wishes, solution: Solution
    ) -> dict[Path, bytes]:
        path, pins_torch = (
            wishes.path,
            any(w.name == "torch" and w.is_capped for w in wishes.wishes),
        )
        if is_package(path.parent) and not pins_torch:
            return {}  # A library leaves the choice to its users.
        newest, held = self._solver(wishes).newest(solution), dict(solution.versions)
        if self._building and wishes == self._installed:
            built = self._building.venv.versions()
            held |= {name: built[name] for name in solution.unchecked if name in built}
        written = path.with_name(constraints.NAME)
        if written.exists() or not (text := constraints.text_of(held, newest, wishes.python)):
            return {}
        files = {written: text.encode()}
        note = f"{project.label(written)} holds the packages that would otherwise move"
        if newest["torch"].release[:2] != held["torch"].release[:2]:
            note += f", and torch, of which {self._name(wishes)} alone installs {newest['torch']}"
        if constraints.is_only_for_pip(project, path):
            files[path] = constraints.linked(path.read_bytes())
        else:
            note += f". Install with `pip install -r {path.name} -c {written.name}`"
        self._notes[path] = f"{note}."
        return files

    def status(self) -> Installs:
        problems = [*dict.fromkeys(self._problems())]
        problems += (
            f"{self._label(lock)}: {left.rstrip('.')}." for lock, left in self._left.items() if left
        )
        unreached = {w: e for w, e in self._outcomes.items() if isinstance(e, Unreachable)}
        notes = [f"{self._name(w)} was not checked: {error}." for w, error in unreached.items()]
        solved = [w for w, each in self._outcomes.items() if isinstance(each, Solution)]
        pythons = " and ".join(sorted({each.python for each in solved}, key=Version))
        names = abridged([*dict.fromkeys(map(self._name, solved))], _MAX_NAMES)
        summary = f"resolved {names} for Python {pythons}" if solved else ""
        summary = summary or ("does not resolve" if problems else "not checked")
        now = self._building.venv.versions() if self._building else {}
        if self._request and self.variables():
            summary = f"installed {len(now)} packages in {self._request.home.name}; {summary}"
        modules = self._building.venv.modules() if self._building else {}
        versions = {
            module: self._moved(name, now[name]) for module, name in modules.items() if name in now
        }
        is_checked = bool(solved) and not unreached
        return Installs(summary, is_checked, problems, [*notes, *self._notes.values()], versions)

    def _moved(self, name: str, now: Version) -> str:
        old = self._stood.get(name)
        return f"{name} went from {old} to {now}" if old and old != now else f"{name} is at {now}"

    def _problems(self) -> Iterator[str]:
        errors = self._building.errors if self._building else {}
        yield from (f"{error}." for error in errors.values())
        named = set(errors)  # Each package comes up once.
        for wishes, outcome in self._outcomes.items():
            name, python = self._name(wishes), wishes.python
            if isinstance(outcome, Conflict):
                yield f"{name} cannot be installed: {outcome.summary(python)}."
            elif isinstance(outcome, Unreachable) and wishes == self._installed:
                yield f"The environment could not be made: {outcome}."
            elif isinstance(outcome, Solution):
                named |= outcome.unchecked if wishes == self._installed else set()
                for names, what in (
                    (outcome.missing, "no index has"),
                    (outcome.stranded, f"there is no wheel for Python {python} of"),
                    (outcome.unchecked, "only a build, as with `--venv DIR`, can check"),
                ):
                    if new := sorted(names - named):
                        named.update(new)
                        yield f"{name}: {what} {abridged(new, _MAX_NAMES)}."

    def _name(self, wishes: Wishes) -> str:
        if not wishes.path.exists():
            return "the project"
        return self._label(wishes.path) + (f" [{wishes.group}]" if wishes.group else "")
