"""The places where a file asks for a build of torch that is no longer made."""

import re
from collections.abc import Iterator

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
from torchfix_codemods.jobs.reach import project_files
from torchfix_codemods.jobs.reading import bump, code_of, jobs_in, lines_with
from torchfix_codemods.jobs.requirements import (
    FAMILY,
    applies,
    is_dropped_build,
    is_on_purpose,
)
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._beside import old_cuda
from torchfix_codemods.rules.installs._outdated import Outdated
from torchfix_codemods.rules.installs._pins import is_old, old_pins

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
_UV_STOPS = "uv would seek other packages only there without `--index-strategy unsafe-best-match`"


def _labels_in(text: Located) -> list[Located]:
    may_name_one = "backend" in text.text.lower()  # Many times quicker.
    return [*text.findall(_INDEX), *(text.findall(_UV_BACKEND) if may_name_one else ())]


def _pages_in(text: Located) -> list[re.Match[str]]:
    return list(re.finditer(_PAGE, text.text)) if "/torch_" in text.text else []


def _old_index(label: Located, fix: Fix | NoFix, wanted: Torch) -> Outdated:
    lacks = f"is not on `{label}`" if label.text.endswith("html") else f"has no `{label}` wheels"
    return Outdated("TOR604", label.span, f"torch {wanted} {lacks}", fix, f"`{label}`")


def _choices(label: Located, wanted: Torch) -> str:
    is_rocm = label.text.startswith("rocm")
    return f"use {wanted.rocm_choice if is_rocm else ' or '.join(wanted.builds_for('cu'))}"


def indexes_in_text(text: Located, wanted: Torch) -> Iterator[tuple[Located, Outdated]]:
    """For the sweep, which fixes nothing."""
    for label in _labels_in(text):
        if is_dropped_build(label.text, wanted):
            yield label, _old_index(label, NoFix(_choices(label, wanted)), wanted)
    for page in (text.group(match, "name") for match in _pages_in(text)):
        fix = NoFix(f"use the index for {wanted.builds_for('cu')[0]}, or for the CPU")
        yield page, _old_index(page, fix, wanted)


def old_indexes(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    """Each with the fix that it would get if the pins and Pythons that are reported all moved."""
    code, jobs = Located.whole(file.fact(code_of)), jobs_in(file, project)
    labels = _labels_in(code)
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
    pages = _pages_in(code)
    if not (found or pages):
        return []
    pins = file.fact(old_pins, project, wanted)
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
    indexes = []
    for label in found.values():
        fix: Fix | NoFix = NoFix(_choices(label, wanted))
        if label.text.startswith("cu") and obstacle:
            fix = NoFix(f"{obstacle}; {_choices(label, wanted)}")
        elif label.text.startswith("cu"):
            changes = [(old, wanted.builds_for("cu")[0]) for old in (label, *names)]
            fix, names = bump(file, changes, wanted.cuda_needs), []
        indexes.append(_old_index(label, fix, wanted))
    has_uv = bool(pages) and project.fact(_uv_stops_at_one_index)
    obstacle = obstacle or (_UV_STOPS if has_uv else None)
    for page in pages:
        fix = _to_index(file, page, obstacle, jobs, wanted)
        indexes.append(_old_index(code.group(page, "name"), fix, wanted))
    return indexes


def _uv_stops_at_one_index(project: Project) -> bool:
    """PyTorch's has a few versions of filelock, NumPy and others, which would hide PyPI's."""
    paths = [*project_files(project), *project.files_named("uv.toml")]
    uses, searches_all = (
        any(project.mentions(path, (pattern,)) for path in paths)
        for pattern in (r"\buv pip\b", r"unsafe-(?:best|first)-match")
    )
    return uses and not searches_all


def _to_index(
    file: TextFile, page: re.Match[str], obstacle: str | None, jobs: list[Job], wanted: Torch
) -> Fix | NoFix:
    pinned = (r.specifier.text for job in jobs for r in job.requirements if r.name in FAMILY)
    line = file.lines[file.position(page.start())[0] - 1].replace(page[0], "").replace("/", " ")
    named = " ".join([page["end"], line, *pinned])
    kinds = set(re.findall(r"(?:^|[+/])(cpu|cu|rocm|nightly|test)", named))
    if "rocm" in kinds:
        return NoFix(f"use the index for {wanted.rocm_choice}")
    build = "cpu" if "cpu" in kinds and "cu" not in kinds else wanted.builds_for("cu")[0]
    is_nightly, is_clear = "nightly" in page["end"], kinds in (set(), {"cpu"}, {"cu"})
    if obstacle or is_nightly or not (page["flag"] and is_clear):
        build = f"nightly/{build}" if is_nightly else build
        by_hand = f"use `--extra-index-url https://download.pytorch.org/whl/{build}`"
        return NoFix(f"{obstacle}; {by_hand}" if obstacle else by_hand)
    text = Located.whole(file.text)
    changes = [(text.group(page, "flag"), "--extra-index-url"), (text.group(page, "end"), build)]
    note = "check that the CPU build is meant" if build == "cpu" else wanted.cuda_needs
    return bump(file, changes, note)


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
    code: Located, jobs: list[Job], pins: list[Outdated], wanted: Torch
) -> Requirement | None:
    """An old or unknown one that is not reported: it is meant, or no install was seen to use it."""
    installed = [found for job in jobs for found in job.requirements if found.name in FAMILY]
    reported = {each.pin.text for each in pins if each.pin}
    seen = {found.written.offsets[0] for found in installed}
    unseen = (pip_requirement(text) for text in code.findall(_PIN) if text.offsets[0] not in seen)
    for found in (r for r in (*installed, *filter(None, unseen)) if applies(r, wanted.pythons)):
        is_reported = not is_on_purpose(found) if found.origin else found.text in reported
        if found.alternatives() is None or (is_old(found, wanted) and not is_reported):
            return found
    return None
