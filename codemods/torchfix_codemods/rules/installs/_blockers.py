"""Whether a package that asks for one release of torch rules the target out."""

import re

from torchfix.api import NoFix, Span, release
from torchfix.api.project_files import Clause, Requirement
from torchfix_codemods.jobs.requirements import applies
from torchfix_codemods.releases.blockers import BLOCKERS, torch_by_version
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._outdated import Outdated


def _number(version: str) -> tuple[int, ...]:
    post = re.search(r"post(\d{1,9})", version)
    return (*release(version), int(post[1]) if post else 0)


def torch_of(name: str, version: str) -> str | None:
    """The release that this version of the package asks for. None if it is not known."""
    row = BLOCKERS[name]
    steps = [t for first, t in torch_by_version(row).items() if _number(first) <= _number(version)]
    return steps[-1] if steps and release(version) <= release(row.last_read) else None


def _stops_before(clause: Clause, version: str) -> bool:
    if clause.operator in ("==", "===") and "*" not in clause.version.text:
        return _number(clause.version.text) < _number(version)
    return clause.stops_before(version)


def _newest_step(found: Requirement) -> str | None:
    """The last step of the table that it admits. None if it may mean a version beyond the table."""
    row, options = BLOCKERS[found.name], found.alternatives()
    if options is None or len(options) > 1 or found.source:
        return None
    clauses, last = options[0], release(row.last_read)
    for clause in clauses:
        own = release(clause.version.text)
        if clause.operator not in ("<", "<=", "!=") and own > last:
            return None
        if clause.operator == ">" and own == last:
            return None
    admitted = (v for v in torch_by_version(row) if not any(_stops_before(c, v) for c in clauses))
    return max(admitted, key=_number, default=None)


def blocks(found: Requirement, wanted: Torch) -> tuple[str, NoFix] | None:
    """Why the requirement cannot be installed beside the release, and what to do."""
    row = BLOCKERS.get(found.name)
    if not row or found.dialect == "conda" or not applies(found, wanted.pythons):
        return None
    if not (step := _newest_step(found)) or (row.has_later and not found.stops_before("9999")):
        return None
    steps = torch_by_version(row)
    if not found.extras and found.stops_before(row.by_extra_before):
        return None
    if release(steps[step]) >= release(str(wanted)):
        return None
    is_exact = re.fullmatch(r"=* *[\w.+]+", found.specifier.text) and not row.is_bound
    why = f"it needs torch {steps[step]}" + ("" if is_exact else " or older")
    free = next((v for v, torch in steps.items() if torch == str(wanted)), None)
    if free:
        return why, NoFix(f"raise it to {free}, which takes torch {wanted}")
    none = f"no release of {found.name} up to {row.last_read} takes torch {wanted}"
    return why, NoFix(f"{none}; ask for a later one that does, or install it apart")


def blocker(found: Requirement, place: Span, wanted: Torch, text: str) -> Outdated | None:
    if not (blocked := blocks(found, wanted)):
        return None
    message = f"`{text}` holds torch back: {blocked[0]}"
    return Outdated("TOR603", place, message, blocked[1], f"`{found.text}`")
