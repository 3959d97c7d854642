"""The closing lines of a run, and the table of `--statistics`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.model.findings import Finding, Outcome
from torchfix.model.severities import SEVERITIES
from torchfix.model.wording import abridged, count, display_name
from torchfix.output.records import statistics
from torchfix.run.gate import Kept

Mode = Literal["check", "diff", "fix", "add-noqa"]

_VERBS = {"diff": "Would fix", "fix": "Fixed", "add-noqa": "Suppressed"}
_EFFECTS = {  # Of one finding, and of several.
    "breaks": ("breaks", "break"),
    "changes-results": ("changes results", "change results"),
    "warns": ("only warns", "only warn"),
}
_NEWS = {
    "recorded": "recorded {} in {}.",
    "dropped": "dropped {} from {}.",
    "droppable": "--prune-baseline would drop {} from {}.",
    "converted": "converted {} in {} to the present format.",
    "convertible": "{1} has {0} in format 1, which knows no severity and fails after "
    "reformatting; --prune-baseline converts it.",
    "graver": "{} in {} became graver; fix that, or accept it with --write-baseline.",
}
_MAX_NAMES = 2
_MANY = 5  # From this many findings with one remedy, the summary gives them a line.


class Totals(NamedTuple):
    checked: int
    changed: int
    failed: int
    fixed: int
    accepted: int = 0  # By a baseline.


def summary(mode: Mode, totals: Totals, left: Sequence[Finding]) -> list[str]:
    checked = f"Checked {count(totals.checked, 'file')}."
    if totals.fixed:
        done = f"{count(totals.fixed, 'finding')} in {count(totals.changed, 'file')}"
        lines = [f"{_VERBS[mode]} {done}; {len(left)} left. {checked}"]
    elif left:
        found = count(len(left), "new finding" if totals.accepted else "finding")
        lines = [f"Found {found}. {checked}"]
    else:
        nothing = "Nothing new" if totals.accepted else "Nothing to change"
        lines = [] if totals.failed else [f"{nothing}. {checked}"]
    if left:
        lines += [f"On the target release: {by_severity(left)}.", *_shared_remedies(left)]
    if fixable := sum(finding.fixable for finding in left):
        lines.append(f"[*] {fixable} fixable with --fix; --diff shows the changes.")
    if withheld := sum(f.safety == "unsafe" and not f.fixable for f in left):
        lines.append(f"{count(withheld, 'more fix')} can be enabled with --unsafe-fixes.")
    if totals.accepted:
        old = count(totals.accepted, "old finding")
        lines.append(f"The baseline hides {old}; --no-baseline shows all.")
    if totals.failed:
        lines.append(f"{count(totals.failed, 'file')} could not be processed.")
    return lines


def left_alone_line(outcomes: Mapping[Path, Outcome]) -> str:
    """For the generated and vendored files that have findings or cannot be read."""
    findings = [finding for outcome in outcomes.values() for finding in outcome.findings]
    unread = sum(not outcome.findings for outcome in outcomes.values())
    held = ", ".join(filter(None, [by_severity(findings), f"{unread} unread" if unread else ""]))
    files = count(len(outcomes), "generated or vendored file")
    names = abridged(sorted(map(display_name, outcomes)), _MAX_NAMES)
    return f"Left alone {files} ({held}): {names}. Name one to check it."


def baseline_remark(kept: Kept) -> str:
    return _NEWS[kept.news].format(count(kept.findings, "finding"), kept.name)


def by_severity(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = (f"{n} {_EFFECTS[kind][n > 1]}" for kind in SEVERITIES if (n := counts[kind]))
    return ", ".join(parts)


def _shared_remedies(findings: Sequence[Finding]) -> list[str]:
    kinds = Counter((f.severity, f.code, f.reason) for f in findings if f.reason)
    return [
        f"{number} of {code} {_EFFECTS[severity][1]}, with one remedy: {reason}."
        for worst in SEVERITIES
        for (severity, code, reason), number in kinds.most_common()
        if severity == worst and number >= _MANY
    ]


def statistics_lines(findings: Sequence[Finding]) -> list[str]:
    lines = []
    for row in statistics(findings):
        some = "[-]" if row["fixable_count"] else "[ ]"
        mark = "[*]" if row["fixable_count"] == row["count"] else some
        lines.append(f"{row['count']:>5}\t{row['code']}\t{mark} {row['name']}")
    return lines
