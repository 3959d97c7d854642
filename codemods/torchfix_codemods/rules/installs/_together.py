"""Gives each fix its set, or withholds it when something that has to move with it cannot."""

from torchfix.api import Context, Declaration, Fix, NoFix, Project, SourceError, TextFile, exists
from torchfix.api.project_files import LOCK_FILES, Together
from torchfix_codemods.jobs.installed_by import all_jobs, is_listed, opened, whole_jobs
from torchfix_codemods.jobs.kinds import GUIDES
from torchfix_codemods.jobs.reading import jobs_in, kind_of
from torchfix_codemods.releases.table import Torch, target_of
from torchfix_codemods.rules.installs._indexes import Index, own_indexes
from torchfix_codemods.rules.installs._moves import Moves, Obstacle, Part
from torchfix_codemods.rules.installs._pins import Pin, own_pins
from torchfix_codemods.rules.installs._pythons import OldPython, own_pythons
from torchfix_codemods.rules.installs._requirements import FAMILY


def pins(file: TextFile, context: Context) -> list[Pin]:
    jobs = jobs_in(file, context.project)
    if not any(found.name in FAMILY for job in jobs for found in job.requirements):
        return []
    found = own_pins(file, context.project, target_of(context))
    return [pin._replace(fix=_in_its_set(pin.fix, 0, file, context)) for pin in found]


def indexes(file: TextFile, context: Context) -> list[Index]:
    found = own_indexes(file, context.project, target_of(context))
    return [index._replace(fix=_in_its_set(index.fix, 0, file, context)) for index in found]


def pythons(file: TextFile, context: Context) -> list[OldPython]:
    return [
        old._replace(fix=_in_its_set(old.fix, file.position(place.start)[0], file, context))
        for place, old in own_pythons(file, context.project, target_of(context)).items()
    ]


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
        lines = (file.position(place.start)[0] for place in own_pythons(file, project, wanted))
        return Part(file.path, line) if line in lines else None
    for found, place, *_ in own_pins(file, project, wanted):
        first, last = (file.position(offset)[0] for offset in place)
        if found.text == declared.text and first <= line <= last:
            # The fix moves the cap of `>=2.1,<2.3`, and leaves its floor.
            clauses = (clause for option in found.alternatives() or [] for clause in option)
            return None if any(c.operator[0] == ">" for c in clauses) else Part(file.path)
    return None


def _name(context: Context) -> str:
    return f"the move to torch {context.target}"


def _in_its_set(fix: Fix | NoFix, line: int, file: TextFile, context: Context) -> Fix | NoFix:
    if isinstance(fix, NoFix):
        return fix
    moves, part = _moves_for(file, context), Part(file.path, line)
    if hold := moves.holds.get(part):
        return _told(hold, file, context.project)
    parts = {(p.path, code) for p in (part, *moves.needs[part]) for code in moves.codes[p]}
    stale = file.fact(_lock_of)
    return fix._replace(
        together=[Together(_name(context), tuple(sorted(parts)))],
        warning=f"`{stale}` no longer matches; make it again." if stale else None,
    )


def _lock_of(file: TextFile) -> str | None:
    names = [f"{file.path.stem}.txt"] if file.path.suffix == ".in" else []
    if file.path.name in ("pyproject.toml", "Pipfile"):
        names += LOCK_FILES
    return next((name for name in names if exists(file.path.with_name(name))), None)


def _told(hold: Obstacle, file: TextFile, project: Project) -> NoFix:
    where = f"in `{project.label(hold.path)}{f':{hold.line}' if hold.line else ''}`"
    if hold.path == file.path:
        where = f"on line {hold.line}" if hold.line else "in this file"
    return NoFix(f"{hold.what} {where} has to move with it" + (f": {hold.why}" if hold.why else ""))


def _moves_for(file: TextFile, context: Context) -> Moves:
    """It reads the project, so it is asked only for a fix."""
    project, wanted = context.project, target_of(context)
    if kind_of(file) == "script":
        return file.fact(_of_script, project, wanted)
    is_known = is_listed(project, file.path) and not context.from_stdin
    return project.fact(_of_project, wanted, None if is_known else file)


def _of_script(file: TextFile, project: Project, wanted: Torch) -> Moves:
    return Moves(project, wanted, ((file, job) for job in jobs_in(file, project)))


def _of_project(project: Project, wanted: Torch, given: TextFile | None) -> Moves:
    own = [(given, job) for job in whole_jobs(given, project)] if given else []
    others = (entry for entry in all_jobs(project) if not given or entry[0].path != given.path)
    return Moves(project, wanted, [*own, *others])
