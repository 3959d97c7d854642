"""Sorting new imports into the run of imports where they stand. The others do not move."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from torchfix.analysis.index import bound_name
from torchfix.formats.import_settings import Section
from torchfix.rewriting.from_imports import comments_in, with_name, wrapped
from torchfix.rewriting.import_order import ImportOrder, module_of, package_of, parse_import
from torchfix.rewriting.source import Room, Statement, blank_and_comments
from torchfix.rewriting.tokens import indentation

_ENDS_A_RUN = re.compile(r"isort: ?(skip|split|off|on)\b")
_LATE_IMPORT = re.compile(r"noqa.*E402")


def with_imports_placed(body: list[Statement], order: ImportOrder, room: Room) -> list[Statement]:
    runs = [body[:1]]
    for above, statement in pairwise(body):
        joins = above.kind == statement.kind == "import" and not _is_held(statement)
        if not joins or indentation(above.code) != indentation(statement.code):
            runs.append([])
        runs[-1].append(statement)
    placed = (
        run if all(s.origin == "kept" for s in run) else _Run(run, order, room).placed()
        for run in runs
    )
    return [statement for run in placed for statement in run]


def _comments(statement: Statement) -> list[str]:
    return comments_in("\n".join([*statement.above, statement.code]))


def _is_held(statement: Statement) -> bool:
    return any(map(_ENDS_A_RUN.search, _comments(statement)))


def _ends_in_comment(code: str) -> bool:
    return "#" in code.rpartition("\n")[2]


class _Entry:
    def __init__(self, line: Statement) -> None:
        self.line = line  # It keeps the comments above it.
        self.blank, line.above = blank_and_comments(line.above)
        self.node = parse_import(line.code)

    @property
    def meanings(self) -> dict[str, str]:
        """By the name that it binds."""
        if isinstance(self.node, ast.ImportFrom):
            return {bound_name(a): f"{module_of(self.node)}.{a.name}" for a in self.node.names}
        return {bound_name(a): a.name if a.asname else bound_name(a) for a in self.node.names}

    def contends_with(self, other: "_Entry") -> bool:
        """Whether `other` may bind one of its names to something else."""
        own, theirs = self.meanings, other.meanings
        if "*" in theirs:  # It may pass on a package, but hardly under the name of another.
            return any(name != meaning for name, meaning in own.items())
        return any(theirs.get(name, meaning) != meaning for name, meaning in own.items())


class _Run:
    def __init__(self, lines: Sequence[Statement], order: ImportOrder, room: Room) -> None:
        self._order = order
        self._room = room
        self._entries: list[_Entry] = []
        self._new: list[tuple[_Entry, _Entry | None]] = []  # Each with the old one above it.
        self._above, _ = blank_and_comments(lines[0].above)
        carried: list[str] = []
        entries = list(map(_Entry, lines))
        new = [entry for entry in entries if entry.line.origin != "kept"]
        old = [line for line in lines if line.origin != "added"]
        late = sum(bool(_LATE_IMPORT.search(each)) for line in old for each in _comments(line))
        self._is_late = late * 2 > len(old)
        for entry in entries:
            entry.blank = max(entry.blank, carried, key=len)
            if entry in new and not _is_held(entry.line) and not any(map(entry.contends_with, new)):
                self._new.append((entry, self._entries[-1] if self._entries else None))
                carried = entry.blank
            else:
                self._entries.append(entry)
                carried = []
        sections = [(order.section(entry.node), entry.blank) for entry in self._entries]
        borders = [bool(blank) for (a, _), (b, blank) in pairwise(sections) if a != b]
        self._parts_sections = any(borders) or not borders

    def placed(self) -> list[Statement]:
        for new, anchor in sorted(self._new, key=lambda each: self._key(each[0])):
            was = self._entries.index(anchor) + 1 if anchor else 0
            while was < len(self._entries) and self._entries[was].line.origin != "kept":
                was += 1
            first, last = self._bounds(new, was)
            if not any(self._absorbs(e, new) for e in self._entries[first:last]):
                new.line.code = wrapped(new.line.code, self._order, self._room)
                self._insert(new, min(max(self._position(new, was), first), last))
        self._entries[0].blank = self._above
        for entry in self._entries:
            entry.line.above = entry.blank + entry.line.above
        return [entry.line for entry in self._entries]

    def _key(self, entry: _Entry) -> tuple[Any, ...]:
        return self._order.section(entry.node), self._order.key(entry.node)

    def _bounds(self, new: _Entry, was: int) -> tuple[int, int]:
        """It passes no import that may bind one of its names to something else."""
        rivals = [index for index, entry in enumerate(self._entries) if new.contends_with(entry)]
        first = max((index + 1 for index in rivals if index < was), default=0)
        last = min((index for index in rivals if index >= was), default=len(self._entries))
        if self._order.section(new.node) <= Section.STDLIB or self._is_kept_sorted(new, was):
            return first, last
        # An import of the project's may set something up for the packages that load after it.
        if self._order.section(new.node) is Section.THIRDPARTY:
            own = [i for i, e in enumerate(self._entries) if self._key(e)[0] > Section.THIRDPARTY]
            first = max([first, *(index + 1 for index in own if index < was)])
            if new.line.origin != "added":
                last = min([last, *(index for index in own if index >= was)])
        if not self._order.loads_library(new.node):
            return first, last
        # Some packages must be imported before the library, and extensions after it.
        loaders = (i for i, e in enumerate(self._entries) if self._order.loads_library(e.node))
        loaded = next(loaders, None)
        if loaded is None or (loaded > was and new.line.origin != "added"):
            return was, was
        return max(first, loaded), last

    def _is_kept_sorted(self, new: _Entry, was: int) -> bool:
        """Whether a tool decides the order here, so that nothing can depend on it."""
        keys, section = list(map(self._key, self._entries)), self._order.section(new.node)
        was_in_order = new.line.origin == "added" or all(k[0] <= section for k in keys[:was])
        return was_in_order and keys == sorted(keys) and bool(self._order.settings.sources)

    def _absorbs(self, old: _Entry, new: _Entry) -> bool:
        """Whether `old` has the new names, or takes them in."""
        if type(old.node) is not type(new.node) or module_of(old.node) != module_of(new.node):
            return False
        if _comments(new.line):
            return False
        known = {ast.dump(alias) for alias in old.node.names}
        if all(ast.dump(alias) in known for alias in new.node.names):
            return True
        if isinstance(old.node, ast.Import) or "*" in old.meanings | new.meanings:
            return False
        # isort gives a name with `as` a line of its own.
        stands_alone = any(len(e.node.names) == 1 and e.node.names[0].asname for e in (old, new))
        stands_alone &= not self._order.settings.combines_as
        if stands_alone or self._order.is_single_line(new.node):
            return False
        code = old.line.code
        for alias in new.node.names:
            if ast.dump(alias) not in known:
                code = with_name(code, alias, self._order, self._room)
        if _ends_in_comment(code) and "\n" in code:  # One for a linter works only on its own line.
            return False
        old.line.code, old.node = code, parse_import(code)
        return True

    def _position(self, new: _Entry, was: int) -> int:
        entries, key = self._entries, self._key(new)
        keys = list(map(self._key, entries))
        sections = [section for section, _ in keys]
        peers = [index for index, section in enumerate(sections) if section == key[0]]
        kin = [index for index in peers if package_of(entries[index].node) == package_of(new.node)]
        has_sections = sections == sorted(sections)
        if not peers:
            if has_sections:
                return sum(section < key[0] for section in sections)
            return sections.count(Section.FUTURE) if key[0] <= Section.STDLIB else len(entries)
        if key[0] > Section.THIRDPARTY and not has_sections and not kin:
            return len(entries)  # An earlier import may be what makes it possible.
        alike = [index for index in kin if type(entries[index].node) is type(new.node)]
        is_beside = was - 1 in (alike or kin or peers) and key[0] > Section.STDLIB
        near = was - 1 if is_beside else (alike or kin or peers)[-1]
        paragraph = [i for i in peers if self._paragraph(i) == self._paragraph(near)]
        for group in (peers, paragraph) if has_sections else (paragraph,):
            if all(keys[a] <= keys[b] for a, b in pairwise(group)):
                return next((index for index in group if keys[index] > key), group[-1] + 1)
        return near + 1

    def _paragraph(self, position: int) -> int:
        return sum(bool(entry.blank) for entry in self._entries[: position + 1])

    def _insert(self, new: _Entry, position: int) -> None:
        above = self._entries[position - 1] if position else None
        below = self._entries[position] if position < len(self._entries) else None
        to_above, to_below = self._closeness(new, above), self._closeness(new, below)
        if below and to_below > to_above:
            new.blank, below.blank = below.blank, []
        elif above and self._key(above)[0] > self._key(new)[0]:  # The run has no order to keep.
            if below and below.blank is new.blank:  # It left them there, and is back.
                below.blank = []
        else:
            new.blank = [] if to_above else self._border(new)
            if below and not to_above:
                below.blank = below.blank or self._border(below)
        for entry in filter(None, (new, below)):
            if entry.line.above and self._parts_sections:  # A comment follows a blank line.
                entry.blank = entry.blank or [""]
        if self._is_late and not _ends_in_comment(new.line.code):
            new.line.code += "  # noqa: E402"
        self._entries.insert(position, new)

    def _closeness(self, new: _Entry, other: _Entry | None) -> int:
        if not other or self._order.section(other.node) != self._order.section(new.node):
            return 0
        return 1 + (package_of(other.node) == package_of(new.node))

    def _border(self, first: _Entry) -> list[str]:
        """The lines above the first import of a section."""
        is_joined = self._order.section(first.node).name in self._order.settings.no_lines_before
        return [""] if self._parts_sections and not is_joined else []
