"""A package's versions in the lock file of uv, Poetry, PDM or Pipenv, or in a `pylock.toml`.

They are up to megabytes, in a layout that their tools fix, so a search replaces a parser.
"""

import re

from torchfix.formats.located import Located
from torchfix.formats.requirements import Requirement, pip_requirement
from torchfix.formats.text_file import TextFile
from torchfix.model.versions import release

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml")
"""The names of those that can be read."""


def locked(file: TextFile, name: str) -> Requirement | None:
    """The locked version of a package, as a pin. Of several, it is the newest."""
    return max(all_locked(file, name), key=lambda r: release(r.specifier.text[2:]), default=None)


def all_locked(file: TextFile, name: str) -> list[Requirement]:
    """A lock may hold one version for each Python, platform or extra."""
    # This override keeps a package from being installed, as where an image provides it.
    never = rf"""\{{ name = "{name}", marker = "sys_platform == 'never'" \}}"""
    if re.search(never, file.text.partition("[[package]]")[0]):
        return []
    in_toml = rf'\[\[packages?\]\].*\s+name = "{name}".*\s+version = "'
    in_json = rf'"{name}": *\{{[^{{}}]*?"version": *"=='
    start = in_json if file.path.name == "Pipfile.lock" else in_toml
    versions = Located.whole(file.text).findall(rf'{start}([^"\n]+)"')
    pins = (pip_requirement(Located.join([Located(f"{name}=="), version])) for version in versions)
    return list(filter(None, pins))
