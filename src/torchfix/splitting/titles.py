"""A title for each group, which says what changes and where."""

import posixpath
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from torchfix.model.errors import UsageError
from torchfix.model.findings import Finding
from torchfix.output.plain import printable, without_controls
from torchfix.splitting.groups import Group

FIELDS = ("what", "where", "target", "codes", "group")
_MAX_TITLE = 256  # GitHub refuses a longer one.
_MAX_WHERE = 60


def check_form(form: str) -> None:
    try:
        used = [parts[1:] for parts in string.Formatter().parse(form) if parts[1] is not None]
    except ValueError as error:
        raise UsageError(f"--title: {error}; write a literal brace twice") from error
    if any(name not in FIELDS or spec or conversion for name, spec, conversion in used):
        raise UsageError(f"--title: the fields are {', '.join(f'{{{f}}}' for f in FIELDS)}")
    if not form.strip() or without_controls(form) != form:
        raise UsageError("--title: give one line of text")


def with_titles(
    groups: Sequence[Group],
    form: str,
    topic: Callable[[Finding], str],
    target: Callable[[str], str],
) -> list[Group]:
    """`target` gives the release for a file's name. No two titles are the same."""
    titles = []
    for group in groups:
        outcomes = [file.outcome for file in group.files]
        findings = [f for o in outcomes for f in (o.fixed if group.changed else o.remaining)]
        names = [file.name for file in group.changed or group.files]
        topics = [text for text, _ in Counter(map(topic, findings)).most_common()]
        title = form.format(
            what=_listed(topics, 3 if len(topics) == 3 else 2) or "unchecked files",
            where=_where(names),
            target=target(names[0]),
            codes=", ".join(sorted({finding.code for finding in findings})),
            group=group.name,
        )
        titles.append(printable(title).strip())
    uses = Counter(titles)
    endings = (f" ({g.name})" if uses[t] > 1 else "" for g, t in zip(groups, titles, strict=True))
    return [
        group._replace(title=title[: _MAX_TITLE - len(ending)] + ending)
        for group, title, ending in zip(groups, titles, endings, strict=True)
    ]


def _where(names: Sequence[str]) -> str:
    """The directory that holds them all, or else the fullest of those at the root."""
    by_top = defaultdict(list)
    for name in names:
        by_top[name.partition("/")[0]].append(name)
    fullest = sorted(by_top.values(), key=len, reverse=True)
    places = [posixpath.commonpath(found) for found in fullest]
    if sum(map(len, places[:2])) > _MAX_WHERE and places[1:]:
        places = ["/".join(place.split("/")[:2]) for place in places]
    return _listed([_short(place) for place in places], 2)


def _short(path: str) -> str:
    """In a title or a commit message, `@name`, `#1` and `[skip ci]` would do something."""
    parts = re.sub(r"[^\w./+ -]", "_", path).split("/")
    while len("/".join(parts)) > _MAX_WHERE and len(parts) > 3:
        parts[-3:-1] = ["..."] if parts[-2] == "..." else [parts[-3], "..."]
    return "/".join(parts)


def _listed(items: Sequence[str], limit: int) -> str:
    shown = [*items[:limit], *(["more"] if len(items) > limit else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
