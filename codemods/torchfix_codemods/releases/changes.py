"""What has become of a name on a release: the facts of the index, with the advice of the tables."""

import ast
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from torchfix.api import Context, Edit, Fix, Module, NoFix, Report, Severity, release
from torchfix_codemods.releases import index
from torchfix_codemods.releases.names import AREAS, HIDDEN_MEMBERS, NAMES
from torchfix_codemods.releases.parameters import DROPPED, PASSED_ON, Dropped
from torchfix_codemods.releases.rows import Status, last_part
from torchfix_codemods.releases.settings import MEMBERS, SETTINGS
from torchfix_codemods.releases.table import TORCH

_ADVICE = NAMES | SETTINGS | MEMBERS
_WITH_A_ROW = {last_part(name) for row in DROPPED for name in row.callables}
_MAX_MOVES = 5
_WITHOUT_A_CHOICE = TORCH.targets[TORCH.targets.index(TORCH.default_target) :]
_Answer = TypeVar("_Answer")


class Change(NamedTuple):
    """A name or keyword that is missing, deprecated or discouraged on the target."""

    name: str
    status: Status
    advice: str
    since: str | None = None  # None for one that the target lacks because it comes later.
    comes: str | None = None
    new: str | None = None  # A name that does the same with the same arguments.
    is_guess: bool = False  # That `new` does.
    listed_as: str | None = None  # The name under which a table has it.
    family: str | None = None  # As in `Advice`.

    @property
    def last(self) -> str:
        return last_part(self.name)

    def report(self, node: ast.AST, fix: Fix | NoFix, subject: str | None = None) -> Report:
        when = release_name(self.name, self.since or self.comes or "")
        verbs = {
            "removed": f"was removed in {when}" if self.since else f"does not exist before {when}",
            "deprecated": f"has been deprecated since {when}",
            "discouraged": "is deprecated, though it does not warn",
            "private": "comes from a private module",
        }
        function, _, keyword = self.name.partition("(")
        if keyword:
            subject = f"the argument `{keyword}` of `{last_part(function)}`"
        message = f"{subject or f'`{self.name}`'} {verbs[self.status]}"
        severity: Severity = "breaks" if self.status == "removed" else "warns"
        return Report(node, message, fix, severity, self.since)


def release_name(name: str, torch: str) -> str:
    package = name.partition(".")[0]
    earlier = " or earlier" if torch == index.releases()[0] else ""
    if version := index.companion(package, torch):
        return f"{package} {version}{earlier}"
    return f"PyTorch {torch}{earlier}"


def on_target(module: Module, context: Context, ask: Callable[[Module, str], _Answer]) -> _Answer:
    """Finding the target reads the project's files, which costs the hook a fifth of its time.

    So that waits until it makes a difference.
    """
    chosen = context.settings.target
    first, *others = (
        module.fact(ask, each) for each in ([chosen] if chosen else _WITHOUT_A_CHOICE)
    )
    return first if all(other == first for other in others) else module.fact(ask, module.target)


@lru_cache(20_000)
def change_of(name: str, target: str) -> Change | None:
    history = index.history(name)
    if history and history.key in HIDDEN_MEMBERS:
        went, text = HIDDEN_MEMBERS[history.key]
        return Change(name, "removed", text, went)
    listed = _listed_as(name, history, target)
    advice = _ADVICE[listed] if listed else None
    if history and history.is_missing(target):
        change = missing(history, target, name)
        if not change.since:
            return change
        if advice:
            return change._replace(advice=advice.text, new=advice.new, listed_as=listed)
        return _moved(change, history, target) or change._replace(advice=_why_not(change, target))
    if not advice or not history or history.on(target) == index.UNKNOWN:
        return None
    since = advice.warns_since or history.deprecated(target)
    if advice.status:
        return Change(name, advice.status, advice.text, new=advice.new, listed_as=listed)
    if since and release(since) <= release(target):
        change = Change(name, "deprecated", advice.text, since, new=advice.new, listed_as=listed)
        return change._replace(family=advice.family)
    return None


def removal(name: str, target: str) -> Change | None:
    change = change_of(name, target)
    return change if change and change.status == "removed" else None


def missing(history: index.History, target: str, name: str) -> Change:
    """For a name or a keyword that the target lacks."""
    if since := history.went(target):
        return Change(name, "removed", "", since)
    comes = history.came(target)
    return Change(name, "removed", f"do without it, or upgrade to {comes}", comes=comes)


@cache
def changed_members(cls: str, target: str) -> frozenset[str]:
    """Those that the target may lack, and the methods of which it may lack a keyword."""
    hidden = (last_part(name) for name in HIDDEN_MEMBERS if last_part(cls) in name.split("."))
    return frozenset([*hidden, *(key.partition("(")[0] for key in _lacking_members(cls, target))])


@cache
def read_only_members(cls: str, target: str) -> frozenset[str]:
    """Those that may have become so."""
    keys = _lacking_members(cls, target)
    return frozenset(key[:-1] for key in keys if key.endswith(index.SETTABLE))


@cache
def _lacking_members(cls: str, target: str) -> set[str]:
    return index.lacking_members(cls, target) if index.exists(cls, target) else set()


def lost_trait(member: str, mark: str, target: str) -> str | None:
    """The release since which a member is read-only, or is not called by its class."""
    history = index.history(member + mark)
    is_lost = history and history.is_missing(target) and index.exists(_owner(member), target)
    return history.went(target) if history and is_lost else None


def _owner(name: str) -> str:
    return name.rpartition(".")[0]


@lru_cache(20_000)
def keyword_changes(name: str, target: str) -> dict[str, Change]:
    """The keywords of a function or class that the target lacks or deprecates."""
    changes = {}
    owner = index.history(name)
    if not owner or owner.on(target) not in index.EXISTS:
        return {}
    taker = PASSED_ON.get(name, name)
    if last_part(name) not in _WITH_A_ROW and not index.lacking_keywords(taker, target):
        return {}
    for keyword, history in index.keywords(taker).items():
        row, key = dropped_row(name, keyword), f"{name}({keyword}"
        if history.is_missing(target):
            change = missing(history, target, key)
            advice = row.advice if row else _other_keywords(name, change, target)
            changes[keyword] = change._replace(advice=advice) if change.since else change
        elif row and row.gone_since and release(row.gone_since) <= release(target):
            changes[keyword] = Change(key, "removed", row.advice, row.gone_since)
        elif row and row.warns_since and release(row.warns_since) <= release(target):
            changes[keyword] = Change(key, "deprecated", row.advice, row.warns_since)
    return changes


def _other_keywords(name: str, change: Change, target: str) -> str:
    newcomers = [
        f"`{keyword}`"
        for keyword, history in index.keywords(name).items()
        if history.on(target) == index.PRESENT and history.came(target) == change.since
    ]
    gained = f"; the same release added {', '.join(newcomers)}" if 0 < len(newcomers) < 4 else ""
    return f"see `help({name})` for what it takes now{gained}"


def dropped_row(name: str, keyword: str) -> Dropped | None:
    for row in (row for row in DROPPED if row.keyword == keyword):
        namesakes = (each for each in row.callables if last_part(each) == last_part(name))
        is_listed = any(each == name or index.is_same(each, name) for each in namesakes)
        if is_listed or (not row.callables and name.count(".") == 1):
            return row
    return None


def _listed_as(name: str, history: index.History | None, target: str) -> str | None:
    """Another path to a listed object shares its row, if it shares its fate."""
    if name in _ADVICE:
        return name
    owner = _owner(name)
    if owner in _ADVICE and last_part(owner) == last_part(name):
        return owner  # A function that has the name of the module that defines it.
    if not history or history.on(target) == index.PRESENT:
        return None
    ending = f".{last_part(name)}"
    for listed in (each for each in _ADVICE if each.endswith(ending)):
        other = index.history(listed)
        if other and other.on(target) == history.on(target) and not _ADVICE[listed].status:
            if other.key == history.key:
                return listed
    return None


def _moved(change: Change, history: index.History, target: str) -> Change | None:
    """It may have moved more than once."""
    is_guess, move = False, history.move
    for _ in range(_MAX_MOVES):
        is_guess, new = is_guess or move.startswith("~"), move.lstrip("~")
        found = index.history(new) if new else None
        if is_standard(new) or (found and found.on(target) in index.EXISTS):
            advice = f"it seems to be `{new}` now" if is_guess else f"use `{new}`"
            return change._replace(advice=advice, new=new, is_guess=is_guess)
        move = found.move if found else ""
    return None


def _why_not(change: Change, target: str) -> str:
    parts = change.name.split(".")
    if f"*.{change.last}" in AREAS:
        return AREAS[f"*.{change.last}"].text
    for length in range(len(parts), 0, -1):
        owner = ".".join(parts[:length])
        if owner in AREAS and (length > 2 or "._" not in change.name):
            return AREAS[owner].text
        if owner in _ADVICE and index.exists(owner, target) is False:
            return _ADVICE[owner].text
    if "._" in change.name:
        return "it was private, so use public names or copy it"
    return "look for its replacement in the notes of that release"


def is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def first_release_with(name: str, target: str, keyword: str | None = None) -> str | None:
    """What a fix that writes the name, or passes it the keyword, needs.

    None if every release has it, or it is not torch's.
    """
    history = index.keywords(name).get(keyword) if keyword else index.history(name)
    first = history.came(target) if history else None
    return None if first == index.releases()[0] else first


def renaming(edits: Sequence[Edit], row: Change, context: Context, is_run: bool) -> Fix:
    """`is_run` says that the file never hands on or compares what the name stands for."""
    new = row.new or ""
    fix, short = needing(Fix(edits), [new], context), ".".join(new.split(".")[-2:])
    if row.is_guess:
        note = f"check that `{short}` is the same thing"
    elif f".{new}".endswith(f".{row.last}") or is_standard(new):
        return fix
    elif not row.listed_as:  # They were one object once, which does not bind the target.
        note = f"check that `{short}` is still the same thing"
    elif row.status == "deprecated" and (index.is_class(row.name) or not is_run):
        note = "check that nothing compares it or reads its name"
    elif index.is_class(row.name) and not is_run:
        note = "check that nothing goes by the name of the class"
    else:
        return fix
    return fix._replace(safe=False, note=note)


def needing(fix: Fix, names: Sequence[str], context: Context, keywords: Iterable[str] = ()) -> Fix:
    """With the first release that has all these names, and these keywords of the first."""
    firsts = [fix.needs_torch, *(first_release_with(name, context.target) for name in names)]
    firsts += [first_release_with(names[0], context.target, word) for word in keywords if names]
    return fix._replace(needs_torch=max(filter(None, firsts), key=release, default=None))


def lost_keyword(given: Iterable[str], row: Change, context: Context) -> str | None:
    """One that a call passes, and that only the old name takes."""
    old, new = index.keywords(row.name), index.keywords(row.new or "")
    passed = (keyword for keyword in given if new and keyword in old)
    return next((k for k in passed if k not in new or new[k].is_missing(context.target)), None)
