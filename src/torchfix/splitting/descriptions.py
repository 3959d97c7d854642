"""The Markdown for a group's pull request, and the index of them all."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from torchfix.model.findings import Finding
from torchfix.model.severities import SEVERITIES
from torchfix.model.wording import abridged
from torchfix.output.markdown import code, escape, prose
from torchfix.output.summary import by_severity
from torchfix.splitting.branches import Update
from torchfix.splitting.groups import INDEX, Condition, Group

MARK = "<!-- Written by `torchfix split`, which replaces this file when it runs again. -->\n"
# GitHub refuses a longer one. It counts characters, which are no more than bytes.
MAX_BODY = 65_536

_MAX_MESSAGES = 10
MAY_DEPEND = "What your own codemods changed in one branch may depend on another."
_EXAMPLE = re.compile(r"```\w*\n[^`]+\n```$", re.MULTILINE)
_ORDERS = {
    "after": "**Merge {} first.**",
    "with": "**Merge this together with {}.**",
    "by hand": "**Work by hand comes first.**",
    "may conflict with": "**This may conflict with {}, which this run did not write.**",
}

Docs = Mapping[str, str]  # By the name of the rule.


def pages(group: Group, docs: Docs, preamble: str = "") -> dict[str, str]:
    """By file name: the description and, if that had to be shortened, the whole of it."""
    whole = body = _description(group, docs, preamble, None)
    limit = 512
    while len(body.encode()) > MAX_BODY and limit:
        limit //= 2
        body = _description(group, docs, preamble, limit)
    if body is whole:
        return {f"{group.name}.md": whole}
    fitted = body.encode()[:MAX_BODY].rpartition(b"\n")[0].decode() + "\n"
    return {f"{group.name}.md": fitted, f"{group.name}.full.md": whole}


def index(groups: Sequence[Group], updates: Mapping[str, Update], base: str) -> dict[str, str]:
    rows = []
    for group in groups:
        update = updates.get(group.branch)
        branch = code(group.branch) if update else "None: all is to do by hand"
        if update and update.reason:
            branch += f" was not updated: {escape(update.reason)}"
        link = f"[{prose(group.title or group.name)}]({group.name}.md)"
        merge = _merge(group) if update and not update.reason else ""
        rows.append(_row(link, _subject(group), branch, *group.counts(), merge))
    head = _row("Description", "Files", "Branch", "Changed", "Fixed", "Left", "Merge")
    table = "\n".join([head, "|---|---|---|--:|--:|--:|---|", *rows])
    order = "They can be merged in any order."
    if any(group.has_users_codemod for group in groups):
        order = MAY_DEPEND
    elif any(group.conditions for group in groups) or any(u.reason for u in updates.values()):
        order = "Not all can be merged alone: see the last column."
    start = f"Each branch is one commit on {code(base)}. {order}"
    return {f"{INDEX}.md": f"{MARK}\n# torchfix split\n\n{start}\n\n{table}\n"}


def _merge(group: Group) -> str:
    """For the index."""
    by_order: dict[str, set[str]] = defaultdict(set)
    for condition in group.conditions:
        by_order[condition.order].update(condition.branches)
    told = [
        f"{order} {_some(sorted(branches))}" if branches else "after work by hand"
        for order, branches in by_order.items()
    ]
    return "; ".join(told) or ("once its checks are done" if _reservation(group) else "alone")


def _reservation(group: Group) -> str:
    """What keeps a branch that waits for nothing from being promised to stand alone."""
    if group.has_users_codemod:
        return MAY_DEPEND
    fixed = [finding for file in group.files for finding in file.outcome.fixed]
    # Such a fix, a raised pin for one, may reach code that this run did not read.
    if any(finding.warning or finding.safety == "unsafe" for finding in fixed):
        return 'It waits for no other branch, but go through "What to check" before you merge it.'
    return ""


def _condition(condition: Condition) -> str:
    order = _ORDERS[condition.order].format(_some(condition.branches))
    places = _list([f"- {code(place)}" for place in condition.places], _MAX_MESSAGES)
    return f"- [ ] {order} {prose(condition.reason)}:\n{textwrap.indent(places, '  ')}"


def _some(names: Sequence[str]) -> str:
    return abridged(list(map(code, names)), _MAX_MESSAGES)


def _description(group: Group, docs: Docs, preamble: str, limit: int | None) -> str:
    """`limit` is for the length of each list."""
    changed, fixed, left = group.counts()
    blocks = [MARK.rstrip(), *filter(None, [preamble])]
    if changed:
        alone = _reservation(group) or "It can be merged alone."
        if group.conditions:
            alone = 'See "Before merging".' + (f" {MAY_DEPEND}" if group.has_users_codemod else "")
        blocks += [
            f"Files changed: {changed}. Findings fixed: {fixed}. Left to do by hand: {left}.",
            f"{alone} torchfix made this change to the files {_subject(group)}.",
        ]
    else:
        blocks.append(f"torchfix changed nothing in the files {_subject(group)}.")
    if limit is not None:
        blocks.append(f"The lists are shortened. {code(group.name + '.full.md')} has all of them.")
    sections: dict[str, Iterable[str]] = {
        "Before merging": filter(None, ["\n".join(map(_condition, group.conditions))]),
        "What changed and why": _changes(group, docs, limit),
        "What to check": _checks(group, limit),
        "Left to do by hand": _left(group, docs, limit),
    }
    for heading, section in sections.items():
        if content := list(section):
            blocks += [f"## {heading}", *content]
    return "\n\n".join(blocks) + "\n"


def _changes(group: Group, docs: Docs, limit: int | None) -> Iterator[str]:
    fixed = [(file.name, finding) for file in group.files for finding in file.outcome.fixed]
    if fixed:
        yield f"Without it, on the new release: {by_severity(f for _, f in fixed)}."
    for heading, name, found in _by_rule(fixed):
        counts = Counter(file for file, _ in found)
        lines = [
            f"- {code(file)}" + (f" ({n} fixes)" if n > 1 else "") for file, n in counts.items()
        ]
        why = _opening(docs[name])
        # A rule about many names has a general text, so the findings say which ones.
        messages = dict.fromkeys(finding.message for _, finding in found)
        telling = [m for m in messages if any(f"{s}`" not in why for s in re.findall("`(.*?)`", m))]
        particulars = " ".join(map(_sentence, telling[:_MAX_MESSAGES]))
        yield from filter(None, [heading, why, particulars, _list(lines, limit)])
    others = [f"- {code(file.name)}" for file in group.changed if not file.outcome.fixed]
    if others:
        yield from ["### Other files that these fixes edit", _list(others, limit)]


def _checks(group: Group, limit: int | None) -> Iterator[str]:
    """Warnings come first, then changes of behaviour, then notes."""
    places: dict[tuple[int, str], list[str]] = defaultdict(list)
    caveats: dict[str, None] = {}
    for file in group.files:
        for finding in file.outcome.fixed:
            place, rule = f"{file.name}:{finding.place}", escape(finding.code)
            if finding.warning:
                places[0, f"**{rule}:** {_sentence(finding.warning)}"].append(place)
            if finding.safety == "unsafe":
                note = _sentence(finding.note or finding.message)
                places[1, f"**{rule} changes behaviour:** {note}"].append(place)
            elif finding.note:
                places[2, f"{rule}: {_sentence(finding.note)}"].append(place)
            if finding.caveat:
                caveats[f"- [ ] {_sentence(finding.caveat)}"] = None
    tasks = _tasks({key[1]: places[key] for key in sorted(places, key=lambda key: key[0])})
    if tasks:
        yield "Line numbers are from before the change."
    if group.changed:
        yield _list(["- [ ] The tests that cover these files pass.", *caveats, *tasks], limit)


def _left(group: Group, docs: Docs, limit: int | None) -> Iterator[str]:
    left = [(file.name, finding) for file in group.files for finding in file.outcome.remaining]
    explained = {finding.name for file in group.files for finding in file.outcome.fixed}
    if left:
        effect = f"On the new release: {by_severity(f for _, f in left)}."
        yield effect + (" Line numbers are those of this branch." if group.changed else "")
    for heading, name, found in _by_rule(left):
        why = "" if name in explained else _opening(docs[name])
        alike = len({finding.message for _, finding in found}) == 1
        problem = _sentence(found[0][1].message) if alike else ""
        places = defaultdict(list)
        for file, finding in found:
            to_do = finding.reason or _withheld(finding)
            texts = filter(None, [None if alike else finding.message, to_do])
            places[" ".join(map(_sentence, texts))].append(f"{file}:{finding.place}")
        yield from filter(None, [heading, why, problem, _list(_tasks(places), limit)])
    troubles = [
        f"- [ ] {code(file.name)}: {_sentence(cause)}"
        for file in group.files
        if (cause := file.outcome.error or file.outcome.skipped)
    ]
    if troubles:
        yield from ["### Files that could not be processed", _list(troubles, limit)]


def _withheld(finding: Finding) -> str | None:
    if finding.fixable:
        return None
    return f"`torchfix --fix --unsafe-fixes` makes this change, which needs review: {finding.note}"


def _by_rule(
    findings: Iterable[tuple[str, Finding]],
) -> Iterator[tuple[str, str, list[tuple[str, Finding]]]]:
    """The heading, name and findings of each rule, those with the worst effect first."""
    rules = defaultdict(list)
    for file, finding in findings:
        rules[finding.code, finding.name].append((file, finding))
    worst = {key: min(SEVERITIES.index(f.severity) for _, f in rules[key]) for key in rules}
    for rule, name in sorted(rules, key=lambda key: (worst[key], key)):
        yield f"### {escape(rule)} {escape(name)}", name, rules[rule, name]


def _tasks(places: Mapping[str, Sequence[str]]) -> list[str]:
    """Each text is said once, above all the places that it is about."""
    return [
        line
        for text, found in places.items()
        for line in (f"- [ ] {text}", *(f"  - {code(place)}" for place in dict.fromkeys(found)))
    ]


def _list(lines: Sequence[str], limit: int | None) -> str:
    if limit is None or len(lines) <= limit:
        return "\n".join(lines)
    return "\n".join([*lines[:limit], f"- and {len(lines) - limit} more lines"])


def _subject(group: Group) -> str:
    phrases = (f"{s.phrase} {', '.join(map(code, s.items))}" for s in group.subject.chain())
    part = f" (part {group.part} of {group.parts})" if group.parts > 1 else ""
    return " and ".join(map(str.rstrip, phrases)) + part


def _opening(doc: str) -> str:
    """The first paragraph, on one line since GitHub keeps breaks, and the code that it leads to."""
    first, _, rest = doc.strip().partition("\n\n")
    text = " ".join(first.split())
    if text.endswith(":"):
        if example := _EXAMPLE.match(rest):
            return f"{prose(text)}\n\n{example[0]}"
        text = text.rpartition(". ")[0] or text[:-1]
    return text and _sentence(text)


def _sentence(text: str) -> str:
    """A first word that may be a name, such as a path, keeps its case."""
    text = re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), text)
    return prose(text if text.endswith((".", "?", "!")) else f"{text}.")


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
