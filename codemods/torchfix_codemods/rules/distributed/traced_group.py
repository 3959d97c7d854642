"""A [trace](trace.md) shows a process whose GPU is not the one that NCCL in PyTorch 2.15 picks.

The group is started without `device_id`, in a way that the source does not show: by another
package, or through a variable. There is no fix. Start the group yourself, with `device_id`, or set
`LOCAL_RANK` to the GPU of each process.
"""

import ast
from collections.abc import Iterator, Sequence

from torchfix.api import TRACED, Context, Event, Module, NoFix, Report, Rule
from torchfix_codemods.idioms.traced import calls_at, traced_here


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, event in traced_here(module, context, "nccl-group"):
        if what := stray(event):
            by = f"`{event.through}`" if event.through else "this line"
            advice = f"have {by} pass that GPU as `device_id`"
            yield Report(node, what, NoFix(advice))


def starts_at(module: Module, context: Context, call: ast.Call) -> list[Event]:
    events = (event for _, event in traced_here(module, context, "nccl-group"))
    return [event for event in events if not event.through and call in calls_at(module, event)]


def stray(event: Event) -> str | None:
    """How its GPU differs from the one that 2.15 binds."""
    facts = event.facts
    used = facts["selected"] if facts["later"] is None else facts["later"]
    if facts["bound"] or used in (None, facts["default"]):
        return None
    return f"a traced process used GPU {used}, but NCCL in PyTorch 2.15 picks {facts['default']}"


def selected_before(starts: Sequence[Event]) -> set[int]:
    """Empty unless each process had selected its GPU by the call, and kept to it."""
    facts = [event.facts for event in starts]
    if any(f["selected"] is None or f["later"] not in (None, f["selected"]) for f in facts):
        return set()
    return {f["selected"] for f in facts}


rule = Rule(
    "TOR502",
    "traced-process-group",
    __doc__,
    (TRACED,),
    check,
    since="2.15",
    is_last_resort=True,
    settled="device_id=",
)
