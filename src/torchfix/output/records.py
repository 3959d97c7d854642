"""Findings, statistics and plans as data, for JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from torchfix.api.plans import Place, Plan
from torchfix.model.credentials import masked_data
from torchfix.model.findings import Finding
from torchfix.model.wording import display_name


def finding_record(name: str, finding: Finding) -> dict[str, Any]:
    fix = {"applicability": finding.safety, "note": finding.note, "warning": finding.warning}
    return {
        "filename": name,
        **({"cell": finding.cell} if finding.cell else {}),
        "location": {"row": finding.line, "column": finding.column},
        "end_location": {"row": finding.end_line, "column": finding.end_column},
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        "since": finding.since,
        "message": finding.message,
        "fix": fix if finding.safety else None,
        "no_fix_reason": finding.reason,
    }


def statistics(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    """One row for each rule, the most frequent first."""
    counts = Counter((finding.code, finding.name) for finding in findings)
    fixable = Counter(finding.code for finding in findings if finding.fixable)
    return [
        {"code": code, "name": name, "count": count, "fixable_count": fixable[code]}
        for (code, name), count in sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    ]


def plan_record(plan: Plan) -> dict[str, Any]:
    sub_projects = [
        {
            "path": display_name(own.directory),
            "target": own.target,
            "start": own.start,
            "start_reason": own.start_reason,
            "owners": own.owners,
            "held_back": [{"kind": kind} | _record(place) for kind, place in own.held_back],
            "torch": [_location(place) | {"requirement": place.text} for place in own.declared],
            "unread": [{"filename": display_name(p.path), "reason": p.text} for p in own.unread],
            "steps": [
                {"number": number, **step._asdict(), "places": list(map(_record, step.places))}
                for number, step in enumerate(own.steps, 1)
            ],
        }
        for own in plan.sub_projects
    ]
    record = {"notes": plan.notes, "codeowners": plan.codeowners, "sub_projects": sub_projects}
    return dict(masked_data(record))


def _location(place: Place) -> dict[str, Any]:
    return {"filename": display_name(place.path), "row": place.line}


def _record(place: Place) -> dict[str, Any]:
    finding = place.finding
    return _location(place) | {
        "cell": place.cell,
        "message": place.text,
        "needs_work": place.needs_work,
        "code": finding and finding.code,
        "fixable": bool(finding and finding.fixable),
        "safety": finding and finding.safety,
        "no_fix_reason": finding and finding.reason,
        "owners": place.owners,
    }
