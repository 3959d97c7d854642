"""The page that ends an upgrade. `pages` gives it its form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from torchfix.formats.source_files import source_suffix
from torchfix.model.findings import Finding
from torchfix.model.severities import SEVERITIES
from torchfix.model.wording import abridged, count, display_name
from torchfix.output.pages import Line
from torchfix.output.plain import described
from torchfix.output.summary import left_alone_line
from torchfix.upgrading.failures import Diagnose, causes, explains, failed_tests
from torchfix.upgrading.result import TestRun, Upgrade

_MAX_ENTRIES = 10
_MAX_NAMES = 4
_EFFECTS = {"breaks": "Breaks", "changes-results": "Changes results", "warns": "Only warns"}

_Placed = tuple[Path, Finding]


def page(
    upgrade: Upgrade, library: str, listings: Sequence[str], diagnose: Diagnose
) -> Iterator[Line]:
    """`listings` are the commands that show every finding."""
    yield Line("title", f"Upgrade to {library} {upgrade.target}: {_verdict(upgrade)}")
    yield from _changed(upgrade)
    installs = upgrade.installs
    yield Line("heading", installs.summary, "Environment:")
    yield from _entries(installs.problems)
    yield from (Line("detail", note) for note in installs.notes)
    yield from _tests(upgrade, library, diagnose)
    yield from _left(upgrade, listings)
    if upgrade.came_from and not upgrade.is_done():
        options = "; ".join(
            f"`--from {release}` for {_some(map(display_name, paths))}".removesuffix(" for .")
            for release, paths in upgrade.came_from.items()
        )
        yield Line(
            "note", f"The pins are raised. To see changed results, a further run needs {options}."
        )
    if upgrade.left_alone:
        yield Line("note", left_alone_line(upgrade.left_alone))
    if upgrade.notes:
        yield Line("heading", str(len(upgrade.notes)), "Notes:")
        yield from _entries(upgrade.notes)


def _verdict(upgrade: Upgrade) -> str:
    tests = upgrade.tests
    if upgrade.is_done():
        if not tests and upgrade.installs.is_checked:
            return "done as far as the source and the resolver show"
        if not tests:
            return "done as far as the source shows"
        if tests.ran_every_change():
            return "done, and verified by the tests"
        return "done; the tests pass, but were not seen to run every changed line"
    numbers = {
        "break": upgrade.count_left("breaks"),
        "changed result": upgrade.count_left("changes-results"),
    }
    reasons = [f"{count(number, name)} left" for name, number in numbers.items() if number]
    if upgrade.errors:
        reasons.append(f"{count(len(upgrade.errors), 'file')} not processed")
    if in_doubt := upgrade.in_doubt():
        reasons.append(f"{count(in_doubt, 'generated or vendored file')} may break")
    if problems := upgrade.installs.problems:
        reasons.insert(0, f"{count(len(problems), 'problem')} with the environment")
    if tests and tests.status:
        reasons.insert(0, "the tests fail")
    elif tests:
        is_on = tests.is_on(upgrade.target)
        reasons.insert(0, "the tests pass" if is_on else "the tests did not run on it")
    return f"not finished ({'; '.join(reasons)})"


def _changed(upgrade: Upgrade) -> Iterator[Line]:
    size = f"{count(len(upgrade.fixed), 'fix')} in {count(len(upgrade.written), 'file')}"
    yield Line("heading", size if upgrade.fixed else "nothing", "Changed:")
    rules: dict[str, list[Path]] = {}
    said: dict[str, list[tuple[str, str]]] = {}
    for path, finding in sorted(upgrade.fixed, key=lambda each: each[1].code):
        rules.setdefault(f"{finding.code} {finding.name}", []).append(path)
        for text in filter(None, (finding.note, finding.warning)):
            said.setdefault(text.rstrip("."), []).append((display_name(path), finding.code))
    for rule, paths in rules.items():
        yield Line("place", f"{len(paths)} in {_some(map(display_name, paths))}", rule)
    reviews = ((text, *zip(*places, strict=True)) for text, places in said.items())
    yield from _entries(
        [f"Review {_some(names)}: {_some(codes)} {text}." for text, names, codes in reviews]
    )


def _tests(upgrade: Upgrade, library: str, diagnose: Diagnose) -> Iterator[Line]:
    if not (tests := upgrade.tests):
        yield Line("heading", "none were run", "Tests:")
        if not upgrade.installs.problems:
            yield Line("detail", '`--test "COMMAND"` runs them, and fixes what they show.')
        return
    ending = f"failed with status {tests.status}" if tests.status else "passed"
    if number := failed_tests(tests.failures):
        ending = f"{number} failed"
    on = f"on {library} {' and '.join(tests.versions)}" if tests.versions else f"without {library}"
    if tests.failures and not tests.versions:
        on = f"before {library} was imported"
    yield Line("heading", f"{ending} {on}, in run {tests.number}", "Tests:")
    if tests.versions and not tests.is_on(upgrade.target):
        yield Line(
            "note",
            f"That does not verify the upgrade. Install {library} {upgrade.target} where the "
            "command runs, then repeat this with `--allow-dirty`.",
        )
    elif not (tests.versions or tests.status):
        yield Line("note", "That does not verify the upgrade.")
    known = diagnose if tests.is_on(upgrade.target) else lambda *_: ""
    yield from _entries(causes(tests.failures, upgrade.installs.versions, upgrade.left, known))
    if tests.status and not tests.failures:
        yield Line("detail", "No Python error was seen; the cause is in the command's output.")
    yield from _unrun(tests)


def _unrun(tests: TestRun) -> Iterator[Line]:
    heading = "Changed Python lines that no test ran:"
    if tests.unrun is None:
        yield Line("heading", "not known", heading)
        if tests.versions:
            yield Line("detail", "Before Python 3.12, coverage.py or a debugger hides them.")
        return
    yield Line("heading", str(sum(map(len, tests.unrun.values())) or "none"), heading)
    yield from _lines(tests.unrun)
    if tests.unseen:
        yield Line("detail", "A trace cannot tell whether the changed part of these ran:")
        yield from _lines(tests.unseen)


def _lines(files: Mapping[Path, Sequence[int]]) -> Iterator[Line]:
    listed = ((display_name(p), ", ".join(map(str, lines))) for p, lines in sorted(files.items()))
    return _entries([f"{name}: {lines}" if lines else name for name, lines in listed])


def _left(upgrade: Upgrade, listings: Sequence[str]) -> Iterator[Line]:
    yield Line(
        "heading", str(len(upgrade.left) + len(upgrade.errors) or "nothing"), "Left by hand:"
    )
    yield from _entries([f"{display_name(path)}: {why}" for path, why in upgrade.errors.items()])
    failures = upgrade.tests.failures if upgrade.tests else ()
    files = {place.path for failure in failures for place in failure.stack}

    def fails(placed: _Placed) -> bool:
        return explains(*placed, failures)

    def urgency(placed: _Placed) -> tuple[object, ...]:
        path, finding = placed
        rank, is_suspect = SEVERITIES.index(finding.severity), finding.severity != "warns"
        return not fails(placed), not (is_suspect and path in files), rank, not _is_code(path)

    groups: dict[object, list[_Placed]] = {}
    for path, finding in sorted(upgrade.left, key=urgency):
        # The findings of one project file are mostly parts of one edit.
        alike = (finding.code, described(finding)) if _is_code(path) else path
        key = finding.severity, fails((path, finding)), alike
        groups.setdefault(key, []).append((path, finding))
    yield from _entries([_group(group, fails(group[0])) for group in groups.values()])
    is_abridged = len(groups) > _MAX_ENTRIES or any(len(group) > 1 for group in groups.values())
    if is_abridged or (upgrade.came_from and upgrade.count_left("changes-results")):
        yield from (Line("command", listing) for listing in listings)


def _is_code(path: Path) -> bool:
    return source_suffix(path) in (".py", ".ipynb")


def _group(group: Sequence[_Placed], fails: bool) -> str:
    # One that waits for another line of its file does not say what to do.
    first = min((f for _, f in group), key=lambda f: " on line " in (f.reason or ""))
    same = [f"{display_name(p)}:{f.place}" for p, f in group if f.message == first.message]
    effect = "Fails the tests" if fails else _EFFECTS[first.severity]
    text = f"{effect} at {_some(same)}: {first.code} {described(first)}"
    if first.fixable:
        text += ". A further run of this command fixes it."
    return text + (
        f" The file has {len(group) - len(same)} more." if len(group) > len(same) else ""
    )


def _entries(texts: Sequence[str]) -> Iterator[Line]:
    yield from (Line("place", text) for text in texts[:_MAX_ENTRIES])
    if len(texts) > _MAX_ENTRIES:
        yield Line("place", f"and {len(texts) - _MAX_ENTRIES} more")


def _some(names: Iterable[str]) -> str:
    return abridged(list(dict.fromkeys(names)), _MAX_NAMES)
