"""A plan as one HTML file. It holds the plan's JSON, which its script shows only as text."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from torchfix.api.plans import Plan
from torchfix.output.plain import printable
from torchfix.output.records import plan_record


def html_page(plan: Plan, name: str, commit: str) -> str:
    page, style, script = (
        (files(__package__) / f"plan_html.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    record = plan_record(plan) | {"columns": plan.columns}
    return Template(page).substitute(
        title=escape(plan.title),
        subject=escape(printable(name) + (f", checked out at {commit}" if commit else "")),
        # Nothing else may run or be fetched, whatever the data holds.
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=style,
        script=script,
        data=json.dumps(record, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
