"""Findings for GitHub: a SARIF log for code scanning, and annotations for a workflow's log."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from torchfix.api.rules import AnyRule
from torchfix.model.about import __version__
from torchfix.model.findings import Finding
from torchfix.model.severities import SEVERITIES
from torchfix.output.plain import described, printable

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MAX_DESCRIPTION = 1024
# GitHub keeps no more results than this of a run, and refuses a log with five times as many.
_MAX_RESULTS = 5_000
_MAX_BYTES = 9_500_000  # It refuses over 10 MB gzipped, and the upload adds fingerprints.
_SARIF_LEVELS = {"breaks": "error", "changes-results": "warning", "warns": "note"}
_ANNOTATIONS = _SARIF_LEVELS | {"warns": "notice"}


def sarif_log(
    findings: Sequence[tuple[str, Finding]], errors: Sequence[str], rules: Sequence[AnyRule]
) -> tuple[bytes, str | None]:
    """The log, and what it leaves out. Each finding has its path from the repository's root."""
    ranked, limit = _by_importance([finding for _, finding in findings]), _MAX_RESULTS
    while True:
        kept = [findings[index] for index in sorted(ranked[:limit])]
        left_out = Counter(findings[index][1].code for index in ranked[limit:])
        counts = [f"{n} {code}" for code, n in left_out.most_common()]
        if len(errors) > limit:
            counts.append(f"{len(errors) - limit} errors")
        warning = None
        if counts:
            warning = (
                f"to stay within GitHub's limits, the SARIF log has {len(kept)} of {len(findings)} "
                f"findings, the gravest first. Left out: {', '.join(counts)}. "
                "--output-format json has all"
            )
        run = _run(kept, errors[:limit], warning, rules)
        if left_out:
            run["properties"] = {"leftOut": left_out}
        log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
        data = json.dumps(log, indent=2).encode() + b"\n"
        if len(data) <= _MAX_BYTES or limit == 1 or len(zlib.compress(data)) <= _MAX_BYTES:
            return data, warning
        limit //= 2


def _by_importance(findings: Sequence[Finding]) -> list[int]:
    """Indices. Within a severity the codes take turns, so that a common one hides no other."""
    seen: Counter[tuple[str, str]] = Counter()
    ranks = []
    for finding in findings:
        seen[finding.severity, finding.code] += 1
        ranks.append((SEVERITIES.index(finding.severity), seen[finding.severity, finding.code]))
    return sorted(range(len(findings)), key=ranks.__getitem__)


def _run(
    findings: Sequence[tuple[str, Finding]],
    errors: Sequence[str],
    warning: str | None,
    rules: Sequence[AnyRule],
) -> dict[str, Any]:
    names = {finding.name for _, finding in findings}
    by_code = {rule.code: rule for rule in reversed(rules) if rule.name in names}
    driver = {
        "name": "torchfix",
        "version": __version__,
        "rules": [_descriptor(by_code[code]) for code in sorted(by_code)],
    }
    said = [{"level": "warning", "message": _text(warning)}] if warning else []
    said += ({"level": "error", "message": _text(error)} for error in errors)
    return {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": said}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(path, finding) for path, finding in findings],
    }


def _descriptor(rule: AnyRule) -> dict[str, Any]:
    doc = rule.doc.strip() or rule.name  # GitHub refuses an empty text.
    opening = " ".join(doc.partition("\n\n")[0].split())[:_MAX_DESCRIPTION]
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": re.split(r"(?<=\.) ", opening)[0]},
        "fullDescription": {"text": opening},
        "help": {"text": doc, "markdown": doc},
    }


def _result(path: str, finding: Finding) -> dict[str, Any]:
    keys = ("startLine", "startColumn", "endLine", "endColumn")
    location = {
        "artifactLocation": {"uri": quote(path, errors="surrogateescape")},
        "region": dict(zip(keys, _region(finding), strict=True)),
    }
    place = f"{finding.place}: " if finding.cell else ""
    return {
        "ruleId": finding.code,
        "level": _SARIF_LEVELS[finding.severity],
        "message": _text(place + described(finding)),
        "locations": [{"physicalLocation": location}],
        "properties": {"severity": finding.severity},
    }


def _text(message: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link."""
    return {"text": printable(message).replace("](", "] (")}


def _region(finding: Finding) -> tuple[int, ...]:
    """A cell's lines are not the file's."""
    line = finding.line_in_json
    return (line, 1, line, 2) if line else finding[:4]


def annotations(findings: Sequence[tuple[str, Finding]], errors: Sequence[str]) -> list[str]:
    lines = [_command("error", {"title": "torchfix"}, error) for error in errors]
    return lines + [_annotation(path, finding) for path, finding in findings]


def _annotation(path: str, finding: Finding) -> str:
    line, column, end_line, end_column = _region(finding)
    properties = {"title": f"torchfix ({finding.code})", "file": path, "line": line}
    properties["endLine"] = end_line
    if line == end_line:  # GitHub takes columns only then.
        properties |= {"col": column, "endColumn": end_column}
    # A step shows ten annotations. The rest are read in the log, which omits the properties.
    message = f"{path}:{finding.place}:{finding.column}: {finding.code} {described(finding)}"
    return _command(_ANNOTATIONS[finding.severity], properties, message)


def _command(level: str, properties: dict[str, Any], message: str) -> str:
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items())
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text)
