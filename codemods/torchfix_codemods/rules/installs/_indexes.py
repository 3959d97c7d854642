"""The places where a file asks for a build of torch that is no longer made."""

import re
from typing import NamedTuple

from torchfix.api import Fix, NoFix, Project, Span, TextFile
from torchfix.api.project_files import (
    Located,
    Requirement,
    items,
    load_toml,
    pip_requirement,
    scalar,
)
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.reading import bump, code_of, jobs_in, lines_with
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._beside import old_cuda
from torchfix_codemods.rules.installs._pins import Pin, is_old, own_pins
from torchfix_codemods.rules.installs._requirements import (
    FAMILY,
    applies,
    is_dropped_build,
    is_on_purpose,
)

_LABEL = r"(cu\d{2,3}|rocm\d+(?:\.\d+)+)(?!\w)"
# Not the address of one wheel, which is reported as a pin.
_INDEX = rf"download\.pytorch\.org/whl/(?:nightly/|test/)?{_LABEL}(?!\S*\.(?:whl|html))"
_UV_BACKEND = rf"""(?i:torch[-_]backend)["']?[ \t=:]+["']?{_LABEL}"""
# The pages of links from before there were indexes. They get no new releases.
_PAGE = (
    r"""(?:(?<![\w-])(?P<flag>-f|--find-links)[ =]+["']?)?https?://download\.pytorch\.org/whl/"""
    r"(?P<end>(?:[\w.]+/){0,3}(?P<name>torch_\w+\.html))"
)
_PIN = r"(?<![\w-])torch(?:vision|audio)? *[=~<]=? *[\d$][\w.*+${}]*"


class Index(NamedTuple):
    label: Located
    place: Span
    fix: Fix | NoFix


def labels_in(text: Located) -> list[Located]:
    may_name_one = "backend" in text.text.lower()  # Many times quicker.
    return [*text.findall(_INDEX), *(text.findall(_UV_BACKEND) if may_name_one else ())]


def pages_in(text: Located) -> list[Located]:
    return [text.group(page, "name") for page in re.finditer(_PAGE, text.text)]


def message(label: Located, target: str) -> str:
    lacks = f"is not on `{label}`" if label.text.endswith("html") else f"has no `{label}` wheels"
    return f"torch {target} {lacks}"


def own_indexes(file: TextFile, project: Project, wanted: Torch) -> list[Index]:
    """Each with the fix that it would get if the pins and Pythons that are reported all moved."""
    return file.fact(_own_indexes, project, wanted)


def _own_indexes(file: TextFile, project: Project, wanted: Torch) -> list[Index]:
    code, jobs = Located.whole(file.fact(code_of)), jobs_in(file, project)
    labels = labels_in(code)
    for job in jobs:
        labels += (label for url in job.indexes for label in url.findall(_INDEX))
        # The label of an old pin is part of that pin's fix.
        new = (r for r in job.requirements if r.name in FAMILY and not is_old(r, wanted))
        labels += (label for r in new for label in r.specifier.findall(rf"\+{_LABEL}"))
    found = {
        label.span: label
        for label in labels
        if label.is_here and is_dropped_build(label.text, wanted)
    }
    pages = list(re.finditer(_PAGE, code.text)) if "/torch_" in code.text else []
    if not (found or pages):
        return []
    pins = own_pins(file, project, wanted)
    if not pins and not any(r.name in FAMILY and r.specifier for j in jobs for r in j.requirements):
        # Without a pin, pip takes the newer release from PyPI.
        pages = [page for page in pages if re.match(_LABEL, page["end"])]
    names = [label for label in _in_names(file, code) if is_dropped_build(label.text, wanted)]
    besides = [*found, *(pin.place for pin in pins), *(label.span for label in names)]
    besides += (Span(*page.span()) for page in pages)
    obstacle = None
    if any(job.is_locked for job in jobs):
        obstacle = "this file is a lock, so change its source"
    elif len({label.text for label in found.values()}) > 1:
        obstacle = "several indexes would become the same one"
    elif kept := _pin_that_stays(code, jobs, pins, wanted):
        obstacle = f"the new index may lack `{kept.text}`"
    elif lines := lines_with(file, old_cuda(wanted), Span(0, len(file.text)), besides):
        obstacle = f"line {lines[0]} has a CUDA version too"
    indexes, cuda = [], wanted.builds_for("cu")
    for place, label in found.items():
        fix: Fix | NoFix
        if label.text.startswith("rocm"):
            fix = NoFix(f"use {wanted.rocm_choice}")
        elif obstacle:
            fix = NoFix(f"{obstacle}; use {' or '.join(cuda)}")
        else:
            fix = bump(file, [(old, cuda[0]) for old in (label, *names)], wanted.cuda_needs)
            names = []
        indexes.append(Index(label, place, fix))
    for page in pages:
        name = code.group(page, "name")
        indexes.append(Index(name, name.span, _to_index(file, page, obstacle, jobs, wanted)))
    return indexes


def _to_index(
    file: TextFile, page: re.Match[str], obstacle: str | None, jobs: list[Job], wanted: Torch
) -> Fix | NoFix:
    pinned = (r.specifier.text for job in jobs for r in job.requirements if r.name in FAMILY)
    line = file.lines[file.position(page.start())[0] - 1].replace(page[0], "").replace("/", " ")
    kinds = set(
        re.findall(r"(?:^|[+/])(cpu|cu|rocm|nightly|test)", " ".join([page["end"], line, *pinned]))
    )
    build = "cpu" if "cpu" in kinds and "cu" not in kinds else wanted.builds_for("cu")[0]
    if "rocm" in kinds:
        return NoFix(f"use the index for {wanted.rocm_choice}")
    if (
        obstacle
        or not page["flag"]
        or "nightly" in page["end"]
        or kinds not in (set(), {"cpu"}, {"cu"})
    ):
        build = f"nightly/{build}" if "nightly" in page["end"] else build
        by_hand = f"use `--extra-index-url https://download.pytorch.org/whl/{build}`"
        return NoFix(f"{obstacle}; {by_hand}" if obstacle else by_hand)
    text = Located.whole(file.text)
    changes = [(text.group(page, "flag"), "--extra-index-url"), (text.group(page, "end"), build)]
    return bump(
        file, changes, wanted.cuda_needs if build != "cpu" else "check that the CPU build is meant"
    )


def _in_names(file: TextFile, code: Located) -> list[Located]:
    """uv and Poetry name an index, as in `pytorch-cu124`, and refer to it by that name."""
    if file.path.suffix != ".toml" and file.path.name != "Pipfile":
        return []
    tables = load_toml(file.text)
    entries = items(tables, "tool", "uv", "index") + items(tables, "tool", "poetry", "source")
    entries += items(tables, "source")
    names = {scalar(e, "name").text for e in entries if re.search(_INDEX, scalar(e, "url").text)}
    uses = code.findall(r"""\b(?:name|index|source) *= *["']([\w.-]+)""")
    return [label for use in uses if use.text in names for label in use.findall(r"cu\d{2,3}")]


def _pin_that_stays(
    code: Located, jobs: list[Job], pins: list[Pin], wanted: Torch
) -> Requirement | None:
    """An old or unknown one that is not reported: it is meant, or no install was seen to use it."""
    installed = [found for job in jobs for found in job.requirements if found.name in FAMILY]
    seen = {found.written.offsets[0] for found in installed}
    unseen = (pip_requirement(text) for text in code.findall(_PIN) if text.offsets[0] not in seen)
    reported = {pin.requirement.text for pin in pins}
    for found in (r for r in (*installed, *filter(None, unseen)) if applies(r, wanted.pythons)):
        is_reported = not is_on_purpose(found) if found.origin else found.text in reported
        if found.alternatives() is None or (is_old(found, wanted) and not is_reported):
            return found
    return None
