"""The torch in a lock file."""

import re

from torchfix.api import NoFix, Project, TextFile
from torchfix.api.project_files import LOCK_FILES, Located, all_locked, locked
from torchfix_codemods.jobs.kinds import OTHER_LOCKS
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._outdated import Outdated
from torchfix_codemods.rules.installs._pins import is_old
from torchfix_codemods.rules.installs._requirements import FAMILY

_UPDATES = {
    "uv.lock": ("uv lock", "--upgrade-package "),
    "poetry.lock": ("poetry update --lock", ""),
    "pdm.lock": ("pdm update --no-sync", ""),
    "Pipfile.lock": ("pipenv upgrade", ""),
}
_IN_OTHER_LOCKS = r"""(?:name = "torch"\s+version = "|/(?:py)?torch-)(\d+\.\d+\.\d+)"""


def old_lock(file: TextFile, _: Project, wanted: Torch) -> list[Outdated]:
    torch = locked(file, "torch") if file.path.name in LOCK_FILES else None
    if not torch or not is_old(torch, wanted):
        return []
    start, before_each = _UPDATES[file.path.name]
    command = start + "".join(f" {before_each}{name}" for name in FAMILY if locked(file, name))
    version, fix = torch.specifier[2:], NoFix(f"once the pins and Python admit it, run `{command}`")
    return [Outdated("TOR602", version.span, f"torch is locked at {version}, not {wanted}", fix)]


def locked_versions(file: TextFile) -> list[Located] | None:
    """None unless it is a lock."""
    if file.path.name in LOCK_FILES:
        return [found.specifier[2:] for found in all_locked(file, "torch")]
    is_lock = re.search(OTHER_LOCKS, file.path.as_posix())
    return list(Located.whole(file.text).findall(_IN_OTHER_LOCKS)) if is_lock else None
