"""The requirements of a file that keep torch below the target, and how to raise them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from torchfix.api import Fix, NoFix, Project, Release, ReplaceText, Span, TextFile, release
from torchfix.api.project_files import Clause, Located, Requirement, locked, unreadable
from torchfix_codemods.jobs.includes import supports_python
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import LOCK_UPDATES, LOCKS
from torchfix_codemods.jobs.reading import bump, jobs_in, kind_of, lines_with, tests_the_floor
from torchfix_codemods.jobs.requirements import (
    FAMILY,
    ON_PURPOSE,
    applies,
    is_dropped_build,
    is_on_purpose,
    wheel_of,
)
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.releases.verdicts import Raise
from torchfix_codemods.rules.installs._beside import bound_to_torch, forced, is_resolved
from torchfix_codemods.rules.installs._blockers import blocker
from torchfix_codemods.rules.installs._conda import CHANNEL_ENDED, to_pip
from torchfix_codemods.rules.installs._libraries import is_library, widens
from torchfix_codemods.rules.installs._outdated import Outdated


def old_pin(
    found: Requirement, place: Span, fix: Fix | NoFix, wanted: Torch, text: str
) -> Outdated:
    """For torch or a companion."""
    if found.name == "torch":
        channel = " from the `pytorch` channel" if found.source == "pytorch" else ""
        code, message = "TOR602", f"`{text}`{channel} excludes torch {wanted}"
    else:
        needs = f"torch {wanted} needs {found.name} {wanted.first(found.name)} or newer"
        code, message = "TOR603", f"`{text}` holds torch back: {needs}"
    return Outdated(code, place, message, fix, f"`{found.text}`", pin=found)


def blocking_clauses(requirement: Requirement, first: str) -> list[Clause]:
    """Those that rule out `first` and the rest of its series. Empty if there is a way to it."""
    series = first.rpartition(".")[0]

    def blocks(clause: Clause) -> bool:
        return clause.stops_before(first) or f"{clause.operator}{clause.version}" == f"!={series}.*"

    options = [list(filter(blocks, clauses)) for clauses in requirement.alternatives() or [[]]]
    return options[-1] if all(options) else []


def old_pins(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    if re.search(ON_PURPOSE, file.path.name):
        return []
    # The legs of a matrix are judged together, and anything else by itself.
    rivals: dict[object, list[tuple[Job, Requirement]]] = defaultdict(list)
    for job in jobs_in(file, project):
        conditional = (r for r in job.requirements if r.name == "torch" and _is_conditional(r))
        for_floor = {r.group for r in conditional if tests_the_floor(file, project, r.floor())}
        for requirement in (r for r in job.requirements if r.group not in for_floor):
            if requirement.name in FAMILY and requirement.written.is_here:
                if applies(requirement, wanted.pythons) and not is_on_purpose(requirement):
                    _validate(file, requirement)
                    key = (job.extent, requirement.name) if job.is_leg else id(requirement)
                    rivals[key].append((job, requirement))
    pins: dict[tuple[Span, str], Outdated] = {}
    old_legs: set[Job] = set()  # They test an old torch on purpose, and so its companions.
    for group in sorted(rivals.values(), key=lambda group: group[0][1].name != "torch"):
        first = wanted.first(group[0][1].name)
        old = [(job, r, _cap(r, first)) for job, r in group if is_old(r, wanted)]
        caps = {cap for job, _, cap in old if job not in old_legs}
        has_new = len(old) < len(group)
        shared = {tuple(r.written.offsets) for job, r, _ in old if job in old_legs}
        for job, requirement, cap in [entry for entry in old if entry[0] not in old_legs]:
            if not has_new and cap == max(caps):
                is_choice = len(caps) > 1 or tuple(requirement.written.offsets) in shared
                pin = _pin(file, job, requirement, wanted, is_choice)
                pins[pin.place, requirement.name] = pin
                has_new = len(caps) > 1  # One finding asks for the new leg.
            elif requirement.name == "torch":
                old_legs.add(job)
    return list(pins.values())


def blockers(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    jobs = [] if re.search(ON_PURPOSE, file.path.name) else jobs_in(file, project)
    outdated = []
    for found in (r for job in jobs for r in job.requirements if r.name in BLOCKERS):
        if found.written.is_here and not (is_on_purpose(found) or is_resolved(found, file, wanted)):
            version = found.specifier.search(r"\d.*")
            is_elsewhere = not found.written.is_verbatim(file.text) and found.dialect == "pip"
            place = version if is_elsewhere and version and version.is_here else found.written
            outdated.append(blocker(found, place.span, wanted, found.text))
    return list(filter(None, outdated))


def forced_pins(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    """Those of other packages, which the resolver found in the way."""
    outdated = []
    for job in jobs_in(file, project) if wanted.verdicts.raises else ():
        for found in (each for each in job.requirements if each.written.is_here):
            if raised := forced(found, file, wanted):
                message = f"`{found.text}` cannot be used with torch {wanted}: {raised.why}"
                fix, name = _forced_fix(file, job, found, raised, wanted), f"`{found.text}`"
                outdated.append(
                    Outdated("TOR603", found.written.span, message, fix, name, pin=found)
                )
    return outdated


def _forced_fix(
    file: TextFile, job: Job, found: Requirement, raised: Raise, wanted: Torch
) -> Fix | NoFix:
    new, project = raised.version, job.workspace.project
    clauses = [clause for clause in found.clauses() if new and clause.stops_before(new)]
    is_cap = all(widens(clause, project, file.path) for clause in clauses)
    note = f"raised `{found.text}` to {'admit ' * is_cap}{new}, as {raised.why}"
    if not new:
        line = rf"(?m)^{re.escape(found.written.text)}(?: *;.*)?(?: +#.*)?(?:\n|\Z)"
        whole = kind_of(file) == "requirements" and Located.whole(file.text).search(line)
        note = "removed the pins of CUDA libraries that the old torch brought"
        return bump(file, [(whole, "")], note) if whole else NoFix("remove it")
    if job.is_locked or len(found.alternatives() or []) != 1:
        return NoFix(f"raise it to {new}")
    folder, (major, minor) = file.path.parent, wanted.pythons[0]
    if found.dialect == "poetry" and not is_cap and is_library(project, folder, wanted):
        if supports_python(project, folder, (major, minor - 1)):
            return _for_new_pythons(file, found, new, wanted.oldest_python, note)
    return bump(file, _raised(job, found, clauses, new, wanted), note)


def _for_new_pythons(
    file: TextFile, found: Requirement, new: str, python: str, note: str
) -> Fix | NoFix:
    """Poetry refuses a version that one of the package's Pythons cannot install."""
    first, last = found.written.span
    old, quote = found.written.text, file.text[last]
    before = file.text[file.text.rfind("\n", 0, first) + 1 : first]
    if not re.fullmatch(r"[\d.]+", old) or not re.fullmatch(r" *[\w.-]+ *= *.", before):
        return NoFix(f'add a constraint for {new} with `python = ">={python}"`')
    both = (
        f'[{{ version = "{old}", python = "<{python}" }}, '
        f'{{ version = "{new}", python = ">={python}" }}]'
    )
    edit = ReplaceText(Span(first - 1, last + 1), both.replace('"', quote))
    return Fix([edit], safe=False, note=note)


def old_lock(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    torch = locked(file, "torch") if re.search(LOCKS, file.path.as_posix()) else None
    if not torch or not is_old(torch, wanted):
        return []
    step = "make it again with the tool that wrote it"
    if update := LOCK_UPDATES.get(file.path.name):
        names = "".join(f" {update[1]}{name}" for name in FAMILY if locked(file, name))
        step = f"run `{update[0]}{names}`"
    version, fix = torch.specifier[2:], NoFix(f"once the pins and Python admit it, {step}")
    lock = Outdated("TOR602", version.span, f"torch is locked at {version}, not {wanted}", fix)
    # A library's users do not get its lock, which its oldest Python may hold back.
    if file.path.stem in ("poetry", "pdm") and is_library(project, file.path.parent, wanted):
        return [lock._replace(severity="warns")]
    return [lock]


def _is_conditional(requirement: Requirement) -> bool:
    return bool(requirement.group) and requirement.role == "required"


def _validate(file: TextFile, requirement: Requirement) -> None:
    """In a script or in Python, such text is a variable that we could not follow."""
    is_data = kind_of(file) in ("requirements", "package", "conda") and file.path.suffix != ".py"
    if is_data and requirement.alternatives() is None:
        line = file.line_of(requirement.written)
        problem = f"line {line}: `{requirement.text}` is not a valid requirement"
        raise unreadable(requirement.text.replace("${", "{{"), problem)


def is_old(requirement: Requirement, wanted: Torch) -> bool:
    wheel, first = wheel_of(requirement), wanted.first(requirement.name)
    is_frozen = requirement.dialect == "conda" and requirement.source == "pytorch"
    is_old_wheel = wheel is not None and wheel < release(first)
    return (
        is_old_wheel
        or bool(blocking_clauses(requirement, first))
        or (is_frozen and requirement.name == "torch")
    )


def _cap(requirement: Requirement, first: str) -> Release:
    clauses = blocking_clauses(requirement, first)
    return max((release(clause.version.text) for clause in clauses), default=())


def _pin(
    file: TextFile, job: Job, requirement: Requirement, wanted: Torch, is_choice: bool
) -> Outdated:
    clauses = blocking_clauses(requirement, wanted.first(requirement.name))
    written, new = requirement.written, wanted.pin(requirement.name)
    place = written.span
    if clauses and not written.is_verbatim(file.text) and clauses[0].version.is_here:
        place = clauses[0].version.span  # Where the variable gets its value.
    pin = old_pin(requirement, place, NoFix(""), wanted, requirement.text)
    if is_choice:  # A test of an old release still passes.
        return pin._replace(fix=NoFix(f"no leg of the matrix has {new}; add one"), severity="warns")
    if obstacle := _obstacle(file, job, requirement, wanted):
        return pin._replace(fix=NoFix(obstacle))
    if requirement.dialect == "conda":
        old = [r.name for r in job.requirements if r.name in FAMILY and is_old(r, wanted)]
        return pin._replace(fix=to_pip(file, job, requirement.name, old, wanted))
    return pin._replace(fix=bump(file, _raised(job, requirement, clauses, new, wanted)))


def _obstacle(file: TextFile, job: Job, found: Requirement, wanted: Torch) -> str | None:
    clauses = blocking_clauses(found, wanted.first(found.name))
    if job.is_locked:
        return (
            "this file is a lock, with hashes or from a tool; change its source and make it again"
        )
    if found.dialect == "conda" and found.source == "conda-forge":
        return "raise it once conda-forge has the new release, or install it with pip"
    if found.dialect == "conda" and kind_of(file) != "conda":
        return CHANNEL_ENDED
    if not clauses and found.dialect != "conda":
        return "choose the wheel of the new release for this Python and platform"
    if len(found.alternatives() or []) > 1 or any(c.operator == "!=" for c in clauses):
        return "it rules the release out on purpose, or lists several; rewrite it by hand"
    if _is_conditional(found):
        return "it is installed only under a condition; raise it, unless that tests an old release"
    if "rocm" in found.specifier.text:
        return f"choose the ROCm build that suits the GPUs: {wanted.rocm_choice}"
    if label := found.specifier.search(r"\+(?!(?:cpu|xpu|cu\d+)(?![\w.]))([\w.]+)"):
        return f"the new release may have no `+{label}` build; choose one"
    if any(re.search(r"\d\.?dev|\da0", clause.version.text) for clause in clauses):
        return "it is a nightly build; choose a release, and the index that has it"
    if why := wanted.verdicts.why_blocked(file.path):
        return f"no versions of the other packages install with the new one: {why}"
    if bound := file.fact(bound_to_torch, job, wanted):
        if not bound[0].origin or bound[0].origin == file.path:
            return f"{bound[1]}; change them together"
    for version in (clause.version for clause in clauses if clause.version.is_here):
        if not found.written.is_verbatim(file.text) and found.dialect != "poetry":
            if use := _other_use(job, found, version):
                return f"`{use}` takes its version from the same place; give each its own"
            same = rf"(?<![\d.]){re.escape(version.text.partition('+')[0])}(?!\.?\d)"
            if lines := lines_with(file, same, job.extent, [version.span]):
                return f"line {lines[0]} has that version too; change them together"
    return None


def _other_use(job: Job, found: Requirement, version: Located) -> str | None:
    """Where else the variable that holds the version goes."""
    own = rf"(?i){re.escape(found.name)}(\[.*\])? *[<>=~]"
    uses = job.workspace.uses.get(version.offsets[0], set())
    return min((use for use in uses if not re.match(own, use)), default=None)


def _raised(
    job: Job, found: Requirement, clauses: list[Clause], new: str, wanted: Torch
) -> Iterator[tuple[Located, str]]:
    major, minor, _ = release(new)
    project, path = job.workspace.project, job.workspace.file.path
    for clause in clauses:
        public, _, label = clause.version.text.partition("+")
        place, written = clause.version[: len(public)], new
        cap = f"{major}.{minor + 1}" + (".0" if public.count(".") > 1 else "")
        if clause.operator == "<":
            written = cap
        elif clause.operator != "<=" and widens(clause, project, path):
            yield next(found.specifier.findall(re.escape(clause.operator))), ">="
            written = f"{public},<{cap}"
        elif public.endswith("*"):
            written = f"{major}.{minor}.*"
        elif clause.operator == "~=" and public.count(".") == 1:
            written = f"{major}.{minor}"
        yield place, written
        if is_dropped_build(label, wanted):
            yield clause.version[len(public) + 1 :], wanted.builds_for("cu")[0]
