"""The causes for which the tests failed, and the findings that agree with them."""

import linecache
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from torchfix.model.credentials import masked
from torchfix.model.findings import Finding
from torchfix.model.traces import Event
from torchfix.model.wording import abridged, count, display_name
from torchfix.output.plain import described

# From an error and the code that led to it: the cause, or nothing if it is not known.
Diagnose = Callable[[str, str], str]

_MAX_PLACES = 3
_VARYING = r"0x[\da-f]+|\d+(?:\.\d+)?(?:e-?\d+)?"  # Shapes and values differ from test to test.


def failed_tests(failures: Sequence[Event]) -> int:
    return len({event.facts["test"] for event in failures} - {"", None})


def causes(
    failures: Sequence[Event],
    versions: Mapping[str, str],
    left: Sequence[tuple[Path, Finding]],
    diagnose: Diagnose,
) -> list[str]:
    """One entry for each. Those that fail most tests come first, and then those that are known."""
    alike: dict[tuple[str, object], list[Event]] = {}
    for event in failures:
        agreeing = (f for path, f in left if f.severity != "warns" and explains(path, f, [event]))
        if finding := next(agreeing, None):
            cause, symptom = f"{finding.code} {described(finding)}", None
        else:
            cause, symptom = diagnose(_error(event), _code_before(event)), _symptom(event)
        alike.setdefault((cause, symptom), []).append(event)
    ranked = sorted(alike.items(), key=lambda each: (-failed_tests(each[1]), not each[0][0]))
    return [_entry(cause, group, versions) for (cause, _), group in ranked]


def _symptom(event: Event) -> object:
    # Without its values, only the place tells one assertion from another.
    place = event.stack[:1] if event.facts["error"] == "AssertionError" else ()
    return re.sub(_VARYING, "", _error(event)), *((each.path, each.line) for each in place)


def _code_before(event: Event) -> str:
    """The project's function that failed, up to that line."""
    lines = (line for p in event.stack[:1] for line in linecache.getlines(str(p.path))[: p.line])
    return re.split(r"\bdef ", "".join(lines))[-1]


def _entry(cause: str, group: Sequence[Event], versions: Mapping[str, str]) -> str:
    first = group[0]
    lines = (f"{display_name(p.path)}:{p.line}" for event in group for p in event.stack[:1])
    where = abridged([*dict.fromkeys(lines)], _MAX_PLACES)
    if tests := failed_tests(group):
        where = f"{count(tests, 'test')} at {where}".removesuffix(" at ")
    # An import error is about the module that it names, wherever it is raised.
    named = re.findall(r"(?:module|from) '(\w+)", _error(first))
    moves = [versions[name] for name in dict.fromkeys([first.through, *named]) if name in versions]
    text = f"{cause.rstrip('.')}. It raised {_error(first)}" if cause else _error(first)
    text = f"{where}: {text}" if where else text
    return masked(f"{text} ({'; '.join(moves)})" if moves else text)


def _error(event: Event) -> str:
    inside = f" in `{event.through}`" if event.through else ""
    return f"{event.facts['error']}{inside}: {event.facts['message'] or ''}".removesuffix(": ")


def explains(path: Path, finding: Finding, failures: Sequence[Event]) -> bool:
    """Whether a test failed on its lines, with an error that names what it names."""
    said = f"{finding.message} {finding.reason or ''}"
    code = " ".join(said.split("`")[1::2])
    names = set(re.findall(r"\w{3,}(?![\w.])", code))  # Of a dotted name only the end tells.
    return any(
        event.facts["error"] in said or not names.isdisjoint(_words(event))
        for event in failures
        for place in event.stack[:1]
        if place.path == path and finding.line <= place.line <= finding.end_line
    )


def _words(event: Event) -> list[str]:
    return re.findall(r"\w+", f"{event.facts['name']} {event.facts['message'] or ''}")
