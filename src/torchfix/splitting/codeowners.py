"""Who owns a file, as GitHub or GitLab reads CODEOWNERS."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchfix.model.errors import UsageError
from torchfix.splitting.globs import GlobTree
from torchfix.splitting.repository import Repository

# In the order in which each looks.
LOCATIONS = {
    "github": (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    "gitlab": ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"),
}
_OWNER = re.compile(r"(?<![\w@])(?:@@?|[\w.+-]+@)\w(?:[\w./-]*\w)?")
_SECTION = re.compile(r"\^?\[(?P<name>.*?)\](?:\[[\s\d]*\])?(?P<owners>.*)")
_GITLAB_ONLY = re.compile(r"(?m)^[ \t]*\^?\[[^]\n]+\](\[\d+\])?(\s|$)|^[^#\n]*\s@@\w")


class _Entry(NamedTuple):
    segments: tuple[str, ...]
    owners: list[str]
    section: str = ""
    excludes: bool = False


class CodeOwners:
    def __init__(self, text: str, dialect: str) -> None:
        self.dialect = dialect
        lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
        entries = _gitlab_entries(lines) if dialect == "gitlab" else _github_entries(lines)
        # A pattern that a section repeats replaces the earlier one, even an exclusion.
        latest = {(e.section, e.segments): (rank, e) for rank, e in enumerate(entries)}
        self._tree: GlobTree[tuple[int, _Entry]] = GlobTree()
        for rank, entry in latest.values():
            self._tree.add(entry.segments, (rank, entry))

    def of(self, path: str) -> set[str]:
        """The last match in each section, in lower case: the forges ignore the case of names."""
        matches = [entry for _, entry in sorted(self._tree.matches(path))]
        excluded = {entry.section for entry in matches if entry.excludes}
        last = {entry.section: entry for entry in matches if entry.section not in excluded}
        return {owner.lower() for entry in last.values() for owner in entry.owners}


def read_codeowners(repository: Repository, dialect: str | None) -> tuple[str, CodeOwners]:
    """The file's name and its rules. A forge reads the base of a pull request, which is HEAD."""
    dialect = dialect or _dialect_of(repository.modes.__contains__, repository.text)
    for name in filter(repository.modes.__contains__, LOCATIONS[dialect]):
        return name, CodeOwners(repository.text(name), dialect)
    raise UsageError(
        f"no CODEOWNERS is committed at any of {', '.join(LOCATIONS[dialect])}; "
        "add one, or split --by directory or --by rule"
    )


def codeowners_in(root: Path, dialect: str | None) -> tuple[str, CodeOwners] | None:
    """The same from a work tree, which need not have one."""

    def exists(name: str) -> bool:
        return os.path.isfile(root / name)

    def text(name: str) -> str:
        try:
            return (root / name).read_text("utf-8-sig", "surrogateescape")
        except OSError as error:
            raise UsageError(f"{root / name}: cannot read: {error.strerror}") from error

    dialect = dialect or _dialect_of(exists, text)
    names = filter(exists, LOCATIONS[dialect])
    return next(((name, CodeOwners(text(name), dialect)) for name in names), None)


def _dialect_of(exists: Callable[[str], bool], text: Callable[[str], str]) -> str:
    if exists(".github/CODEOWNERS"):
        return "github"
    if exists(".gitlab/CODEOWNERS") or exists(".gitlab-ci.yml"):
        return "gitlab"
    texts = map(text, filter(exists, LOCATIONS["gitlab"]))
    return "gitlab" if _GITLAB_ONLY.search(next(texts, "")) else "github"


def _github_entries(lines: list[str]) -> Iterator[_Entry]:
    for line in lines:
        pattern, rest = _pattern_and_rest(line)
        owners = rest.partition("#")[0].split()
        if pattern.startswith(("!", "\\#")) or not all(map(_OWNER.fullmatch, owners)):
            continue  # GitHub skips a line that it cannot read.
        anchored = "/" in pattern.rstrip("/")
        segments = (("**",) if not anchored else ()) + _segments(pattern.strip("/"), ranges=False)
        if not pattern.endswith(("/", "/**")):
            yield _Entry(segments, owners)
        if not pattern.endswith("/*"):  # Any other pattern covers what is in a directory.
            yield _Entry((*segments, "**", "*"), owners)


def _gitlab_entries(lines: list[str]) -> Iterator[_Entry]:
    section, defaults = "", ""
    for line in lines:
        if header := _SECTION.match(line):
            section, defaults = header["name"].lower(), header["owners"].partition("#")[0]
        elif not line.startswith(("[", "^[")):
            pattern, rest = _pattern_and_rest(line.removeprefix("!"))
            whole = pattern if pattern.startswith("/") else f"/**/{pattern}"
            if whole.endswith("/"):
                whole += "**/*"
            # In Ruby's `fnmatch`, `**` spans directories only when a slash follows it.
            segments = _segments(re.sub(r"\*\*$", "*", whole[1:]), ranges=True)
            yield _Entry(segments, _OWNER.findall(rest or defaults), section, line[0] == "!")


def _pattern_and_rest(line: str) -> tuple[str, str]:
    pattern, *rest = re.split(r"(?<!\\)\s+", line, maxsplit=1)
    return pattern, "".join(rest)


def _segments(pattern: str, ranges: bool) -> tuple[str, ...]:
    """For `fnmatch`, which has no backslash escapes and negates a range with `!` only."""
    literal = r"\\(.)" if ranges else r"\\(.)|(\[)"
    pattern = pattern.replace("[^", "[!") if ranges else pattern
    return tuple(re.sub(literal, lambda m: glob.escape(m[1] or m[2]), pattern).split("/"))
