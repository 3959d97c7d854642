"""Filling the environment with wheels and builds, until what it is for can be imported."""

from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path

from packaging.version import Version

from torchfix_codemods.resolving.solving import Solution
from torchfix_codemods.resolving.uv import Conflict, Uv
from torchfix_codemods.resolving.venv import Venv
from torchfix_codemods.resolving.wishes import Lessons, Wish, Wishes

_MAX_ROUNDS = 8  # A package that is built can need another.
_MAX_RELEASES = 200  # That are looked through for one that imports.


class Building:
    def __init__(
        self,
        venv: Venv,
        solve: Callable[[Wishes], Solution],
        lessons: Lessons,
        say: Callable[[str], None],
        date: str,
    ) -> None:
        """What only an install shows goes into `lessons`, which `solve` heeds."""
        self.venv, self._solve, self._lessons = venv, solve, lessons
        self._say, self._date = say, date
        self._built: dict[str, tuple[list[str], list[Wish]]] = {}  # How, and what it needs.
        self._imported: set[tuple[str, Version]] = set()
        self.errors: dict[str, str] = {}  # By package.

    def fill(self, wishes: Wishes, project: Path | None) -> Solution:
        """It raises `Conflict` if what was built cannot be had with the rest."""
        solution = self._installed(wishes, project)
        for name in self._to_import(wishes, solution):
            if (key := (name, self.venv.versions()[name])) not in self._imported:
                self._imported.add(key)
                self._say(f"Importing {name} {key[1]}")
                if error := self._import_error(name):
                    self._move_on(wishes, project, *key, error)
                    solution = self._installed(wishes, project)
        return solution

    def _installed(self, wishes: Wishes, project: Path | None) -> Solution:
        for _ in range(_MAX_ROUNDS):
            needed = (wish for _, needs in self._built.values() for wish in needs)
            whole = wishes._replace(wishes=(*wishes.wishes, *needed))
            solution = self._solve(whole)
            self.venv.install(solution.versions)
            sources = {name: self._source(whole, name) for name in sorted(solution.unchecked)}
            sources |= {str(project): ["--editable", str(project)]} if project else {}
            stale = self._built.keys() - sources.keys()
            self._built = {name: each for name, each in self._built.items() if name not in stale}
            new = [n for n, how in sources.items() if self._built.get(n, ((),))[0] != how]
            for name in new:
                self._build(name, sources[name], whole)
            if not new and not stale:
                break
        return solution

    def _source(self, wishes: Wishes, name: str) -> list[str]:
        """What to ask uv for, by all that the project and the installed packages need."""
        own = [wish for wish in wishes.wishes if wish.name == name]
        if address := next((wish.address for wish in own if wish.address), ""):
            return [address]
        if floor := self._lessons.floors.get(name):
            return [f"{name}=={floor[0]}"]
        needs = (
            each for package in self.venv.packages().values() for each in self.venv.needs(package)
        )
        asked = {str(each.specifier) for each in (*own, *map(Wish.of, needs)) if each.name == name}
        return [name + ",".join(sorted(filter(None, asked)))]

    def _build(self, name: str, source: list[str], wishes: Wishes) -> None:
        self._say(f"Building {source[-1]}")
        earlier = self.venv.versions()
        self._built[name] = source, []
        self.errors.pop(name, None)
        if error := self.venv.build(source, self._date):
            if self._has_later_wheel(wishes, name):
                self._lessons.unbuilt[name] = error
            else:
                self.errors[name] = f"{source[-1]} does not build: {error}"
            return
        extras = tuple(
            extra for wish in wishes.wishes if wish.name == name for extra in wish.extras
        )
        for own, package in self.venv.packages().items():
            if own == name or own not in earlier:
                self._built[name][1].extend(Wish.of(r) for r in self.venv.needs(package, extras))

    def _has_later_wheel(self, wishes: Wishes, name: str) -> bool:
        floors = ",".join(filter(None, (w.floors for w in wishes.wishes if w.name == name)))
        is_named = name.replace("-", "").isalnum()  # And no address.
        return is_named and wishes.uv.has_wheel(name + floors, wishes.python)

    def _to_import(self, wishes: Wishes, solution: Solution) -> list[str]:
        """What needs torch, and what was asked for, which the new Python may break.

        The project and what it takes from an address are its own, for its tests to try.
        """
        asked = {wish.name for wish in wishes.wishes if not wish.is_constraint} - solution.family
        return [
            name
            for name, package in sorted(self.venv.packages().items())
            if name in solution.versions or self._built.get(name, ([""],))[0][0].startswith(name)
            if name in asked
            or any(each.name.lower() == "torch" for each in self.venv.needs(package))
        ]

    def _import_error(self, name: str) -> str:
        package = self.venv.packages().get(name)
        return self.venv.import_error(package) if package else ""

    def _move_on(
        self, wishes: Wishes, project: Path | None, name: str, version: Version, error: str
    ) -> None:
        """To the lowest release that imports, on the understanding that all later ones do."""
        floors, why = self._lessons.floors, f"{name} {version} fails at import, in {error}"

        def imports(later: Version) -> bool:
            self._say(f"Trying {name} {later}")
            floors[name] = later, why
            try:
                self._installed(wishes, project)
            except Conflict:
                return False
            return name not in self.errors and not self._import_error(name)

        releases = _releases_after(wishes.uv, name, version, wishes.python)
        # Nearer ones are tried first: the newest may fail for a reason of its own.
        steps = [2**power - 1 for power in range(len(releases).bit_length())] + [len(releases) - 1]
        low = 0
        for step in dict.fromkeys(steps if releases else ()):
            if imports(releases[step]):
                floors[name] = releases[bisect_left(releases, True, low, step, key=imports)], why
                self._imported.add((name, floors[name][0]))
                return
            low = step + 1
        floors.pop(name, None)
        self._installed(wishes, project)
        self.errors[name] = f"{why}. No later release mends that; patch it, or use a fork"


def _releases_after(uv: Uv, name: str, version: Version, python: str) -> list[Version]:
    releases = [version]
    while len(releases) <= _MAX_RELEASES:
        later = f"{name}>{releases[-1]}"
        try:
            found = uv.compile([later], python, "--no-deps", "--resolution", "lowest")
        except Conflict:
            break
        if found[name].is_prerelease:
            break
        releases.append(found[name])
    return releases[1:]
