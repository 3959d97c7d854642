"""From the evidence to a plan: its sub-projects in order, each with its steps."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import release, source_suffix
from torchfix.api.plans import Place, Plan, Step, SubProject
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.readers import Exchange
from torchfix_codemods.rollout.steps import COLUMNS, Steps
from torchfix_codemods.rollout.strict_warnings import Setting
from torchfix_codemods.rollout.survey import Survey, survey


def make_plan(evidence: Evidence) -> Plan:
    surveys = survey(evidence)
    exchange = Exchange(surveys, evidence)
    by_directory = {own.directory: own for own in surveys}

    def urgency(own: Survey) -> tuple[bool, bool, bool, int]:
        """Readers come before writers, and otherwise the most work comes first."""
        goes_first = bool(exchange.writers_for(own)) and not exchange.left_behind_by(own)
        is_top = own.directory == evidence.directory
        return not exchange.is_left_behind(own), not goes_first, not is_top, -len(own.findings)

    sub_projects = [
        _sub_project(own, Steps(own, evidence, exchange, _strictness(own, by_directory)), evidence)
        for own in sorted(surveys, key=urgency)
    ]
    targets = " and ".join(sorted({str(own.target) for own in surveys}, key=release))
    starts = sorted({own.start for own in sub_projects if own.start}, key=release)
    notes = [*_notes(evidence), *_releases_passed(surveys, starts)]
    title = f"Upgrade plan for PyTorch {targets}"
    return Plan(title, COLUMNS, notes, sub_projects, evidence.codeowners)


def _sub_project(own: Survey, steps: Steps, evidence: Evidence) -> SubProject:
    code = [path for path in own.files if source_suffix(path) in (".py", ".ipynb")] or own.files
    owners = next(iter(Counter(map(evidence.owners, code)).most_common(1)), ((),))[0]

    def owned(place: Place) -> Place:
        return place._replace(owners=evidence.owners(place.path))

    def with_owners(step: Step) -> Step:
        places = list(map(owned, step.places))
        work = Counter(owner for place in places if place.needs_work for owner in place.owners)
        busiest = [owner for owner, _ in work.most_common()]
        return step._replace(places=places, owners=busiest if step.status == "to do" else owners)

    return SubProject(
        own.directory,
        str(own.target),
        [Place(path, line, requirement.text) for path, line, requirement in own.torch],
        list(map(with_owners, steps.all())),
        own.unread,
        owners,
        *own.start(),
        [(kind, owned(place)) for kind, place in steps.held_back()],
    )


def _releases_passed(surveys: list[Survey], starts: list[str]) -> Iterator[str]:
    """What each release on the way costs, which shows how far the code gets with little work."""
    findings = [place.finding for own in surveys for place in own.findings if place.finding]
    by_release: dict[str, list[str]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: release(finding.since or "0")):
        if finding.since and finding.severity != "warns":
            is_past = bool(starts) and release(finding.since) <= release(starts[0])
            by_release[f"{starts[0]} or earlier" if is_past else finding.since].append(finding.code)
    counts = [
        f"{len(codes)} in {name} ({', '.join(sorted(set(codes)))})"
        for name, codes in by_release.items()
    ]
    if counts:
        origin = f"The upgrade starts from {starts[0]}. " if starts else ""
        if starts[1:]:
            origin = f"The sub-projects start from releases between {starts[0]} and {starts[-1]}. "
        yield (
            f"{origin}Places that break or change results, by the release that brought the change: "
            f"{'; '.join(counts)}. `--target` plans as far as any one of these."
        )


def _strictness(own: Survey, surveys: dict[Path, Survey]) -> list[Setting]:
    """pytest looks for its settings in the directories above the tests, too."""
    is_tested = own.has_tests or own.within
    above = [surveys[d] for d in own.directory.parents if d in surveys and is_tested]
    return next(filter(None, (survey.strictness for survey in (own, *above))), [])


def _notes(evidence: Evidence) -> Iterator[str]:
    if fixable := sum(f.fixable for findings in evidence.findings.values() for f in findings):
        command = evidence.check_command(evidence.directory, []).replace(" check", " --fix", 1)
        yield f"Start with `{command}`. It fixes the places marked [*], {fixable} in all."
    if evidence.excluded:
        yield f"The `exclude` setting keeps files out of this plan, {evidence.excluded} in all."
    if evidence.root != evidence.directory:
        yield (
            f"Only `{evidence.name(evidence.directory)}` was read. CI jobs, test settings and "
            "readers elsewhere in the repository are not in this plan."
        )
