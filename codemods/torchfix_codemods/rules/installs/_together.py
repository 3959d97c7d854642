"""Gives each fix its set, or withholds it when something that has to move with it cannot."""

from collections.abc import Callable, Iterator

from torchfix.api import (
    Context,
    Declaration,
    Fix,
    NoFix,
    Project,
    Report,
    SourceError,
    TextFile,
    abridged,
    exists,
)
from torchfix.api.project_files import LOCK_FILES, Together
from torchfix_codemods.jobs.includes import opened
from torchfix_codemods.jobs.installed_by import all_jobs, whole_jobs
from torchfix_codemods.jobs.kinds import GUIDES
from torchfix_codemods.jobs.reading import kind_of, parsed_jobs
from torchfix_codemods.releases.table import Torch, target_of
from torchfix_codemods.releases.verdicts import REMADE_LOCKS
from torchfix_codemods.rules.installs._libraries import widens
from torchfix_codemods.rules.installs._moves import Moves, Obstacle, Part, part_of
from torchfix_codemods.rules.installs._outdated import Outdated
from torchfix_codemods.rules.installs._pins import old_pins
from torchfix_codemods.rules.installs._pythons import old_pythons

_NOT_RESOLVED = "other pins may have to move too; `torchfix upgrade` can resolve them"
_MAX_JOBS = 4
_Finder = Callable[[TextFile, Project, Torch], list[Outdated]]


def reports(code: str, file: TextFile, context: Context, *finders: _Finder) -> Iterator[Report]:
    """One for each place of that code."""
    if kind_of(file) == "record":
        return
    project, wanted = context.project, target_of(context)
    if jobs := parsed_jobs(file, project):
        file = jobs[0].workspace.file  # The same, with what other passes and files found out.
    found = (each for finder in finders for each in file.fact(finder, project, wanted))
    for each in {each.place: each for each in found if each.code == code}.values():
        fix = each.fix
        if isinstance(fix, Fix):
            fix = _in_its_set(fix, part_of(file, each), file, context)
        # A floor that holds nothing back, and that a job relies on, leaves nothing to do.
        if not (each.python and each.python.is_floor and each.severity and isinstance(fix, NoFix)):
            yield Report(each.place, each.message, fix, each.severity)


def raised_by(context: Context, declared: Declaration) -> Together | None:
    """The set of this run's fixes after which it admits only the target."""
    project = context.project
    is_in_guide = declared.path and any(map(declared.path.match, GUIDES))
    if declared.kind == "from" or (is_in_guide and declared.kind == "floor"):
        return Together(_name(context))  # To leave that release is the point of the run.
    file = opened(project, declared.path) if declared.path else None
    if not file or kind_of(file) == "notebook":
        return None  # A notebook's installs are evidence, and no rule edits them.
    try:
        part = _part_at(file, declared, context)
    except SourceError:
        return None
    if not part or part in (moves := _moves_for(file, context)).holds:
        return None
    is_selected = all(
        moves.codes[each] <= {rule.code for rule in context._replace(path=each.path).rules()}
        and not context.settings.excludes(each.path, project.root)
        for each in moves.reached_from(part)
    )
    parts = tuple((part.path, code) for code in sorted(moves.codes[part]))
    return Together(_name(context), parts) if is_selected else None


def _part_at(file: TextFile, declared: Declaration, context: Context) -> Part | None:
    project, wanted, line = context.project, target_of(context), declared.line or 0
    if declared.kind == "Python":
        parts = (part_of(file, each) for each in file.fact(old_pythons, project, wanted))
        return next((part for part in parts if part.line == line), None)
    for each in file.fact(old_pins, project, wanted):
        first, last = (file.position(offset)[0] for offset in each.place)
        if each.pin and each.pin.text == declared.text and first <= line <= last:
            # The fix moves the cap of `>=2.1,<2.3`, and leaves its floor.
            lower = (clause for clause in each.pin.clauses() if clause.operator[0] != "<")
            has_floor = any(c.operator[0] == ">" or widens(c, project, file.path) for c in lower)
            return None if has_floor else Part(file.path)
    return None


def _name(context: Context) -> str:
    return f"the move to torch {context.target}"


def _in_its_set(fix: Fix, part: Part, file: TextFile, context: Context) -> Fix | NoFix:
    moves = _moves_for(file, context)
    if hold := moves.holds.get(part):
        why = f": {hold.why}" if hold.why else ""
        return NoFix(f"{_placed(hold, file, context.project)} has to move with it{why}")
    parts = {(p.path, code) for p in (part, *moves.needs[part]) for code in moves.codes[p]}
    is_resolved, stale = "verdicts" in context.settings.evidence, file.fact(_lock_of)
    if is_resolved and stale in REMADE_LOCKS:
        stale = None
    warnings = [f"`{stale}` no longer matches; make it again."] if stale else []
    if jobs := dict.fromkeys(_placed(job, file, context.project) for job in moves.stranded[part]):
        warnings.append(f"{abridged([*jobs], _MAX_JOBS)} must move with it, by hand.")
    return fix._replace(
        note=fix.note or (None if is_resolved else _NOT_RESOLVED),
        together=[Together(_name(context), tuple(sorted(parts)))],
        warning=" ".join(warnings) or None,
    )


def _lock_of(file: TextFile) -> str | None:
    names = [f"{file.path.stem}.txt"] if file.path.suffix == ".in" else []
    if file.path.name in ("pyproject.toml", "Pipfile"):
        names += LOCK_FILES
    return next((name for name in names if exists(file.path.with_name(name))), None)


def _placed(hold: Obstacle, file: TextFile, project: Project) -> str:
    where = f"in `{project.label(hold.path)}{f':{hold.line}' if hold.line else ''}`"
    if hold.path == file.path:
        where = f"on line {hold.line}" if hold.line else "in this file"
    return f"{hold.what} {where}"


def _moves_for(file: TextFile, context: Context) -> Moves:
    """It reads the project, so it is asked only for a fix."""
    project, wanted = context.project, target_of(context)
    if kind_of(file) == "script" or not whole_jobs(file, project):
        return file.fact(_by_itself, project, wanted)
    return project.fact(_of_project, wanted, None if file in all_jobs(project) else file)


def _by_itself(file: TextFile, project: Project, wanted: Torch) -> Moves:
    return Moves(project, wanted, {file: whole_jobs(file, project)})


def _of_project(project: Project, wanted: Torch, given: TextFile | None) -> Moves:
    """`given` is ignored by git, or is not what the disk holds."""
    jobs = all_jobs(project)
    if given:
        others = {file: own for file, own in jobs.items() if file.path != given.path}
        jobs = {given: whole_jobs(given, project)} | others
    return Moves(project, wanted, jobs)
