"""The torch that runs a file today: which of the project's pins, locks and floors reach it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Context, Declaration, OwnImage, Project, Release, TextFile, glob
from torchfix.api.project_files import Today, manifest_paths, open_text
from torchfix_codemods.jobs.includes import opened
from torchfix_codemods.jobs.kinds import FILES, GUIDES, LOCKS, NAMES_TORCH, OTHER_LOCKS, SWEPT
from torchfix_codemods.jobs.reach import files_serving, served_by
from torchfix_codemods.jobs.reading import INSTALLING, parsed_jobs
from torchfix_codemods.jobs.requirements import brings_torch
from torchfix_codemods.jobs.unparsed.live_text import SOURCE
from torchfix_codemods.rules.installs import _images
from torchfix_codemods.rules.installs._statements import Statement, instructions, statements

_MAX_ALIKE = 200  # More files of one kind in a sub-project are data.
_OWN_PIN = rb"# /// script|torch(?:vision|audio)? ?[=~<]="
_RANKS = ("lock", "pin", "image", "cap", "floor", "Python")

_Placed = tuple[int, Statement]  # With the depth of the nearest directory that it is for.


def today(context: Context) -> Today:
    project, images = context.project, context.settings.images
    return project.fact(_of_file, context.path, images) or project.fact(
        _of_directory, context.path.parent, images
    )


def _of_file(project: Project, path: Path, images: tuple[OwnImage, ...]) -> Today | None:
    """For a script or a notebook that installs a torch of its own."""
    if re.search(FILES, path.as_posix()) or not re.search(_OWN_PIN, project.read(path)):
        return None
    if not (file := path.is_relative_to(project.root) and open_text(path)):
        return None
    own = [(len(path.parts), each) for each in statements(project, file, images)]
    if file.suffix != ".ipynb" and _has_own_environment(project, file):
        return _record(own)
    return _record([*own, *project.fact(_reaching, path.parent, images)])


def _has_own_environment(project: Project, script: TextFile) -> bool:
    return any(brings_torch(r) for job in parsed_jobs(script, project) for r in job.requirements)


def _of_directory(project: Project, directory: Path, images: tuple[OwnImage, ...]) -> Today:
    return _record(project.fact(_reaching, directory, images))


def _record(placed: list[_Placed]) -> Today:
    """A lock or a pin first, wherever it was found, and the nearest of those."""
    placed = sorted(placed, key=lambda each: _order(*each))
    whole = [(depth, each.declared) for depth, each in placed if not each.is_partial]
    best = [each for each in whole if each[1].is_exact] or whole
    nearest = max((depth for depth, _ in best), default=0)
    # What a file takes from a script that it runs has no line, and may repeat one that has.
    with_line = {each.declared.text for _, each in placed if each.declared.line}
    found = (each.declared for _, each in placed)
    supported = dict.fromkeys(each for each in found if each.line or each.text not in with_line)
    running = dict.fromkeys(each for depth, each in best if depth == nearest)
    return Today(tuple(supported), tuple(running))


def _order(depth: int, statement: Statement) -> tuple[object, ...]:
    found = statement.declared
    return not found.line, _RANKS.index(found.kind), -depth, found.oldest


def _reaching(project: Project, directory: Path, images: tuple[OwnImage, ...]) -> list[_Placed]:
    above = [directory, *directory.parents]
    paths = [*files_serving(project, directory)]
    paths += (path for folder in above for path in project.fact(_unparsed).get(folder, ()))
    placed = [
        (len(home.parts), each)
        for path in paths
        for each in project.fact(_statements_in, path, images)
        if (home := next((folder for folder in above if folder in each.reaches), None))
    ]
    if not (own := _packaged(project, above, placed)):
        is_locked = any(each.declared.kind == "lock" for _, each in placed)
        return placed if is_locked else [*placed, *_from_guides(project, above)]
    depth = len(served_by(project, own[0].path or directory).parts)
    floor = min((each.oldest for each in own if each.kind != "cap"), default=())

    def beside_own(at: int, each: Statement) -> Iterator[_Placed]:
        """The packaging files give the floor, and the code cannot be running below that."""
        found = each.declared
        if at > depth or found in own:
            yield at, each
        elif found.is_bounded and (found.newest or floor)[:2] >= floor[:2]:
            yield at, each._replace(declared=_within(found, floor))
        elif found.is_bounded and at == depth:
            yield at, each._replace(is_partial=True)

    return [kept for each in placed for kept in beside_own(*each)]


def _from_guides(project: Project, above: list[Path]) -> list[_Placed]:
    """Much research code names its torch only where it tells people how to install it."""
    for folder in (each for each in above if each.is_relative_to(project.root)):
        if found := project.fact(_instructions_in, folder):
            return [(len(folder.parts), each) for each in found]
    return []


def _instructions_in(project: Project, folder: Path) -> list[Statement]:
    paths = (path for pattern in GUIDES for path in glob(folder, pattern))
    files = filter(None, map(open_text, paths))
    return [each for file in files for each in instructions(project, file)]


def _within(found: Declaration, floor: Release) -> Declaration:
    return found if found.is_exact else found._replace(oldest=max(found.oldest, floor))


def _packaged(project: Project, above: list[Path], placed: list[_Placed]) -> list[Declaration]:
    """What the nearest packaging files that give torch a version ask for."""
    required = [each.declared for _, each in placed if each.is_required]
    for folder in above:
        if inside := [each for each in required if each.path and folder in each.path.parents]:
            manifests = manifest_paths(folder)
            if own := [each for each in inside if each.path in manifests]:
                return own
        if folder == project.root:
            break
    return []


def _statements_in(project: Project, path: Path, images: tuple[OwnImage, ...]) -> list[Statement]:
    file = opened(project, path) if _may_state(project, path, images) else None
    return statements(project, file, images) if file else []


def _may_state(project: Project, path: Path, images: tuple[OwnImage, ...]) -> bool:
    """Most scripts and settings have none of the words, and a hook cannot parse them all."""
    is_parsed = re.search(f"{FILES}|{LOCKS}|{OTHER_LOCKS}", path.as_posix())
    if is_parsed and path.suffix not in (".yml", ".yaml", ".sh"):
        return True
    words = (*_images.words(images)[1:], *(INSTALLING if is_parsed else ()))
    names_torch = ("torch|Torch|TORCH", f"(?i){NAMES_TORCH}")
    return project.mentions(path, names_torch) or project.mentions(
        path, ("|".join(map(re.escape, words)),)
    )


def _unparsed(project: Project) -> dict[Path, list[Path]]:
    """The files that only the sweep reads, by the directory that they are for.

    Other source files are too many to search, and what they install is mostly their own.
    """
    is_wanted = re.compile(rf"(?!.*(?:{FILES}|{LOCKS})).*(?:{SWEPT}|{OTHER_LOCKS})").match
    is_source = re.compile(rf"(?!.*[/\\]noxfile\.py){SOURCE}").fullmatch
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in project.names():
        if name[-3:] != ".py" or name.endswith("noxfile.py"):
            folder, _, last = name.rpartition(os.sep)
            by_folder[folder].append(last)
    alike: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for folder, names in by_folder.items():
        home = served_by(project, Path(folder, names[0]))
        for name in names:
            kind = name if "requirements" in name else name.partition(".")[2].rpartition(".")[2]
            alike[home, kind].append(f"{folder}{os.sep}{name}")
    found: dict[Path, list[Path]] = defaultdict(list)
    for (home, _), names in alike.items():
        for name in names if len(names) <= _MAX_ALIKE else ():
            if not is_source(name) and is_wanted(name.replace(os.sep, "/")):
                found[home].append(Path(name))
    return found
