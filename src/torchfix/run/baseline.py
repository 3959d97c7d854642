"""Tells the findings that a baseline accepts from new ones, and keeps the baseline up to date."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from torchfix.formats.baseline import BaselineFile, Entry, baseline_text
from torchfix.model.changes import Change
from torchfix.model.errors import UsageError
from torchfix.model.findings import Finding
from torchfix.project.checkouts import Checkouts
from torchfix.project.git import git_root
from torchfix.project.listing import list_files
from torchfix.project.project import find_root
from torchfix.run.marks import Marker, Seen, paired
from torchfix.run.renames import Renames


class Baseline:
    def __init__(self, path: Path, may_be_new: bool = False) -> None:
        self.path = path
        self._source: bytes | None = None
        if path.exists() and not path.is_file():
            raise UsageError(f"{path}: cannot read this baseline: it is not a regular file")
        try:
            self._source = path.read_bytes()
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            if not (is_missing and may_be_new):
                hint = "; --write-baseline makes one" if is_missing else ""
                raise UsageError(
                    f"{path}: cannot read this baseline: {error.strerror}{hint}"
                ) from error
        is_new = may_be_new and not self._source
        self._file = BaselineFile(path, baseline_text([]) if is_new else self._source or b"")
        self._by_name: dict[str, dict[int, Entry]] = defaultdict(dict)
        for line, entry in self._file.entries.items():
            self._by_name[entry.name][line] = entry
        self._has_format_1 = any(entry.is_of_format_1 for entry in self._file.entries.values())
        self._checkouts = Checkouts()
        self._met: dict[int, Entry] = {}  # By line, as each is now.
        self._new: list[Entry] = []

    def accepted(self, path: Path, source: bytes, findings: Sequence[Finding]) -> set[Finding]:
        return self._covered(findings, self._match(path, source, findings)[1])

    def note(self, path: Path, source: bytes, findings: Sequence[Finding]) -> set[Finding]:
        """As `accepted`, and remembers them for `pruned` and `rewritten`."""
        found, pairs = self._match(path, source, findings)
        self._met |= {line: found[index].now for line, index in pairs.items()}
        old = set(pairs.values())
        self._new += (seen.now for index, seen in enumerate(found) if index not in old)
        return self._covered(findings, pairs)

    def graver(self) -> int:
        """How many of the findings that it lists are worse than it says."""
        entries = self._file.entries
        return sum(not entries[line].covers(now.severity) for line, now in self._met.items())

    def convertible(self) -> int:
        """How many entries of format 1 this run can bring up to date."""
        return sum(self._file.entries[line].is_of_format_1 for line in self._met)

    def outdated(
        self,
        checked: Mapping[Path, Callable[[], Collection[str]]],
        folders: Sequence[Path],
        unfinished: Collection[Path],
    ) -> set[int]:
        """The lines of the entries that this run shows to be gone.

        `checked` gives the codes that ran on each file, and `folders` were searched whole.
        """
        ran = cache(lambda code: not checked or any(code in codes() for codes in checked.values()))
        unseen = cache(lambda: self._unseen(folders, unfinished))
        gone: set[int] = set()
        for name, entries in self._by_name.items():
            if not (unmet := entries.keys() - self._met.keys()):
                continue
            path = self._path_of(self._name_now(name))
            if path in checked:
                # A finding in a requirements file, say, can rest on absent code below it.
                codes = () if self._checkouts.is_partial(path.parent) else checked[path]()
                gone.update(line for line in unmet if entries[line].code in codes)
            elif any(map(path.is_relative_to, folders)) and not self._checkouts.holds(path):
                if path.name not in unseen():
                    gone.update(line for line in unmet if ran(entries[line].code))
        return gone

    def pruned(self, gone: set[int]) -> Change:
        """Few lines are rewritten, since any change can meet another branch's."""
        kept = {line: entry for line, entry in self._file.entries.items() if line not in gone}
        for line, entry in kept.items():
            now = self._as_now(line)
            if entry.is_of_format_1 or now.name != entry.name:
                # A graver severity would accept something new.
                kept[line] = now._replace(severity=entry.severity or now.severity)
        return Change(self.path, self._source, self._file.keeping(kept))

    def rewritten(self, gone: set[int]) -> Change:
        kept = (self._as_now(line) for line in self._file.entries if line not in gone)
        return Change(self.path, self._source, baseline_text([*kept, *self._new]))

    def _as_now(self, line: int) -> Entry:
        entry = self._file.entries[line]
        return self._met.get(line) or entry._replace(name=self._name_now(entry.name))

    def _name_now(self, name: str) -> str:
        return self._renames.heirs.get(name, name)

    def _covered(self, findings: Sequence[Finding], pairs: Mapping[int, int]) -> set[Finding]:
        met = ((self._file.entries[line], findings[index]) for line, index in pairs.items())
        return {finding for entry, finding in met if entry.covers(finding.severity)}

    def _match(
        self, path: Path, source: bytes, findings: Sequence[Finding]
    ) -> tuple[list[Seen], dict[int, int]]:
        """The findings as entries and, by the line of each entry that is met, the index of one."""
        if not findings:
            return [], {}
        name, marker = self._name_of(path), Marker(path, source)
        found = [
            Seen(
                Entry(name, each.code, marker.marks(each), each.severity),
                Entry(name, each.code, marker.marks_in_format_1(each))
                if self._has_format_1
                else None,
            )
            for each in findings
        ]
        listed = name if name in self._by_name else self._renames.former_name(name, found)
        entries = self._by_name[listed] if listed else {}
        pairs = paired(entries, found)
        if path.suffix in (".yml", ".yaml"):
            idle = {n: e for n, e in entries.items() if e.is_of_format_1 and n not in pairs}
            pairs |= _relocated(idle, findings, set(pairs.values()), marker)
        return found, pairs

    def _unseen(self, folders: Sequence[Path], unfinished: Collection[Path]) -> set[str]:
        """The names of files that this run did not get to know. A missing one may be among them."""
        paths = list(unfinished)
        if not any(map(self._base.is_relative_to, folders)):
            searched = tuple(os.path.join(folder, "") for folder in folders)
            paths += (
                Path(name) for name in list_files(self._base) if not name.startswith(searched)
            )
        return {path.name for path in paths if self._name_of(path) not in self._by_name}

    @cached_property
    def _renames(self) -> Renames:
        def exists(name: str) -> bool:
            return self._checkouts.holds(self._path_of(name))

        gone = {name: entries for name, entries in self._by_name.items() if not exists(name)}
        return Renames(gone, lambda name: name not in self._by_name and exists(name))

    @cached_property
    def _base(self) -> Path:
        """Where its paths start. An export of the repository has no `.git` to show that."""
        folder, here = self.path.parent, Path.cwd()
        top = git_root(folder)
        usual = top or git_root(here) or find_root(folder, folder)
        around = (each for each in (folder, *folder.parents) if not top or each.is_relative_to(top))

        def held(base: Path) -> int:
            paths = (Path(os.path.normpath(base / name)) for name in self._by_name)
            return sum(map(self._checkouts.holds, paths))

        if top == folder or held(usual) == len(self._by_name):
            return usual
        return max([usual, *around, *([here] if not top else [])], key=held)

    def _name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._base)).as_posix()

    def _path_of(self, name: str) -> Path:
        return Path(os.path.normpath(self._base / name))


def _relocated(
    idle: Mapping[int, Entry], findings: Sequence[Finding], taken: set[int], marker: Marker
) -> dict[int, int]:
    """Since format 1, the old legs of a CI matrix have become one warning, on another line."""
    waiting = defaultdict(list)
    for line, entry in idle.items():
        if marker.still_has(entry):
            waiting[entry.code].append(line)
    return {
        waiting[finding.code].pop(): index
        for index, finding in enumerate(findings)
        if index not in taken and finding.severity == "warns" and waiting[finding.code]
    }
