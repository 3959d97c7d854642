"""Works out the fixes as `--fix` would, and keeps what can go into a commit on HEAD."""

from collections.abc import Sequence
from pathlib import Path

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.model.errors import UsageError
from torchfix.model.findings import Outcome
from torchfix.model.wording import abridged, count, display_name, tallied
from torchfix.output.plain import Stream
from torchfix.output.summary import left_alone_line
from torchfix.project.git import git_root
from torchfix.run.discovery import Discovery, Target
from torchfix.run.results import outcomes_of
from torchfix.run.whole_sets import keep_whole
from torchfix.run.workers import closing_remarks, context_for
from torchfix.splitting.repository import Repository
from torchfix.splitting.work import Piece, edited_elsewhere, pieces_of_work

_MAX_NAMES = 10


class Survey:
    def __init__(self, repository: Repository, discovery: Discovery, log: Stream) -> None:
        self._repository, self._discovery, self._log = repository, discovery, log
        self._root = repository.root
        self.errors = 0

    def pieces(self, paths: Sequence[str], jobs: int) -> list[Piece]:
        targets = self._targets(paths)
        fixed = outcomes_of(self._discovery, engine.fix, list(targets.values()), jobs)
        results = self._log.track(fixed, len(targets))
        found = [
            (target, self._within_repository(outcome))
            for outcome, target in zip(results, targets.values(), strict=True)
            if not (outcome.is_clean() or self._discovery.leaves_alone(target, outcome))
        ]
        outcomes = {self._name(target.path): outcome for target, outcome in keep_whole(found)}
        for name, outcome in outcomes.items():
            if outcome.error:
                self._error(display_name(self._root / name), outcome.error)
        pieces = self._committed(pieces_of_work(self._root, outcomes), targets)
        self._remark(outcomes, targets)
        return pieces

    def context(self, name: str) -> Context:
        path, discovery = self._root / name, self._discovery
        settings = discovery.loader.for_directory(path.parent)
        return context_for(Target(path, settings, self._root, discovery.rules))

    def _targets(self, paths: Sequence[str]) -> dict[str, Target]:
        """By their names in the repository."""
        discovery = self._discovery
        targets = discovery.targets(paths)
        if discovery.unreadable:
            error = discovery.unreadable[0]
            raise UsageError(f"{error.filename}: cannot read: {error.strerror}")
        for root in sorted({target.root for target in targets} - {self._root}):
            self._warn(f"{display_name(root)} is not part of this repository; split it by itself")
        return {self._name(target.path): target for target in targets if target.root == self._root}

    def _within_repository(self, outcome: Outcome) -> Outcome:
        for path in edited_elsewhere(outcome):
            if git_root(path) != self._root:
                name = display_name(path)
                return outcome.failed(f"its fix also edits {name}, outside this repository")
        return outcome

    def _committed(self, pieces: list[Piece], targets: dict[str, Target]) -> list[Piece]:
        """The files were read from the work tree, so what they say must hold for HEAD."""
        files = [file for piece in pieces for file in piece]
        needed = {self._name(path) for file in files for path in file.outcome.needed_files}
        uncommitted = self._repository.uncommitted({file.name for file in files} | needed)
        needed |= {file.name for file in files if file.new is not None}
        if blocking := sorted(needed & uncommitted):
            raise UsageError(
                f"the fixes touch or import files that are untracked or have uncommitted changes: "
                f"{self._listed(blocking)}. Commit, stash or --exclude them"
            )
        if unsure := sorted(uncommitted & targets.keys()):
            self._warn(f"left out, because they are not as in HEAD: {self._listed(unsure)}")
        return [piece for piece in pieces if piece[0].name not in uncommitted]

    def _remark(self, outcomes: dict[str, Outcome], targets: dict[str, Target]) -> None:
        fixed = ((targets[name], f) for name, outcome in outcomes.items() for f in outcome.fixed)
        noted = tallied(remark for outcome in outcomes.values() for remark in outcome.remarks)
        for remark in [*noted, *closing_remarks(self._discovery.rules.all(), fixed)]:
            self._log.line(f"note: {remark}", "cyan")
        if left_alone := self._discovery.left_alone:
            self._log.line(left_alone_line(left_alone))
        left = (finding for outcome in outcomes.values() for finding in outcome.remaining)
        if withheld := sum(finding.safety == "unsafe" for finding in left):
            more = count(withheld, "more fix")
            self._log.line(f"note: {more} can be enabled with --unsafe-fixes.", "cyan")

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _listed(self, names: Sequence[str]) -> str:
        return abridged([display_name(self._root / name) for name in names], _MAX_NAMES)

    def _warn(self, text: str) -> None:
        self._log.line(f"warning: {text}", "bold yellow")

    def _error(self, name: str, cause: str) -> None:
        self.errors += 1
        self._log.line(f"error: {name}: {cause}", "bold red")
