"""What holds torch back in the text that no parser read, judged as the parsers' findings are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import NoFix, Project, Severity, SourceError, Span, TextFile, release
from torchfix.api.project_files import Located, Requirement, pip_requirement
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.kinds import RECORDS
from torchfix_codemods.jobs.reach import served_by, tests_the_floor
from torchfix_codemods.jobs.reading import is_ci, kind_of, parsed_jobs
from torchfix_codemods.jobs.unparsed import mentions
from torchfix_codemods.jobs.unparsed.live_text import SOURCE
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs import _images, _indexes, _pins
from torchfix_codemods.rules.installs._blockers import blocks
from torchfix_codemods.rules.installs._requirements import (
    FAMILY,
    ON_PURPOSE,
    applies,
    is_dropped_build,
)

# As in `flash_attn-2.7.3+cu12torch2.6cxx11abiTRUE-...whl`, and a page of such wheels.
_BUILT_FOR = (
    r"(?<![\w.-])(?P<what>\w+(?:-\w+)?(?:-|==)\d[\w.]*(?:\+|%2B)[\w.]*?"
    r"(?:torch|pt)(?P<torch>[12]\.?\d\d?))"
    r"|https?://(?P<page>[\w./-]*/(?:whl|dist|wheels)/(?:[\w.]+/)?torch-?(?P<of>[12]\.\d+))"
    r"(?!\S*\.whl)"
)
_LIBTORCH = r"libtorch-[\w-]*?-([12]\.\d+\.\d+)(?:(?:%2B|\+)[\w.]+)?\.zip"
_NAMED = (
    r"(?i)(?<!\w)(?P<key>(?:\w*?_)??(?:lib|py)?(?P<name>{})[-_]?ver(?:sion)?)"
    r"""["']?[ \t]*(?::?=|\?=|:)[ \t]*["']?(?:\$\{{\w+:?-)?v?"""
    r"""(?P<versions>\d+\.\d[\w.]*|\[[\w.,"' ]*\])"""
)
_MODULE = r"\b(?:module +(?:load|add)|ml) .*?(?<![\w/])((?i:(?:py-?)?torch)[\w-]*/([12]\.\d[\d.]*))"
_ADD_A_LEG = NoFix("it is the newest of several here; add one for the new release")


class Swept(NamedTuple):
    code: str
    place: Span
    message: str
    fix: NoFix
    pin: str | None = None  # Its text, if it may be installed with the file's other pins.
    severity: Severity | None = None


def swept(file: TextFile, project: Project, wanted: Torch) -> list[Swept]:
    return file.fact(_swept, project, wanted)


def _swept(file: TextFile, project: Project, wanted: Torch) -> list[Swept]:
    label = project.label(file.path) if file.path.is_relative_to(project.root) else file.path.name
    if re.search(RECORDS, label) or re.search(ON_PURPOSE, file.path.name):
        return []
    if "\n@@ -" in file.text and not file.is_parsed:
        return []  # A patch.
    jobs = parsed_jobs(file, project)
    # What a parser understood is its to report, or to leave alone.
    known = (r for job in jobs for r in job.requirements if r.name in (*FAMILY, *BLOCKERS))
    texts = [text for found in known for text in (found.written, found.specifier)]
    texts += (image.tag for job in jobs for image in job.images if _images.names_torch(image))
    texts += _parsed_indexes(file, project, wanted)
    taken = {offset for text in texts for offset in text.offsets}
    words = {*_images.words(wanted), *(name.partition("-")[0] for name in BLOCKERS), "+pt"}
    live = mentions.expanded(file, words)
    found = []
    for place, each in (
        *_old_images(file, live, project, jobs, wanted),
        *_old_pins(file, live, wanted, frozenset(taken)),
        *_old_builds(file, live, wanted),
        *_old_names(file, live, project, wanted),
    ):
        if place.is_here and taken.isdisjoint(set(place.offsets) - {-1}):
            taken.update(place.offsets)
            found.append(each)
    return found


def _parsed_indexes(file: TextFile, project: Project, wanted: Torch) -> list[Located]:
    try:
        indexes = _indexes.own_indexes(file, project, wanted) if file.is_parsed else []
    except SourceError:
        return []
    return [index.label for index in indexes]


def _found(
    code: str, place: Located, message: str, fix: NoFix, pin: str | None = None
) -> tuple[Located, Swept]:
    return place, Swept(code, place.span, message, fix, pin)


def _old_images(
    file: TextFile, text: Located, project: Project, jobs: list[Job], wanted: Torch
) -> Iterator[tuple[Located, Swept]]:
    parsed = (image for job in jobs for image in job.images)
    for image in (*parsed, *mentions.images(text, _images.words(wanted))):
        if why := _images.why_old(image, wanted):
            if _images.serves_any_framework(image) and not _is_near_torch(file, project):
                continue
            yield _found("TOR602", image.tag, why, NoFix(_images.advice(image, wanted)))


def _is_near_torch(file: TextFile, project: Project) -> bool:
    """Whether the file is for torch: its text or path says so, or the code that it serves does."""
    if not file.path.is_relative_to(project.root):
        return True
    if "torch" in f"{project.label(file.path)} {file.text}".lower():
        return True
    return bool(project.search(served_by(project, file.path), "import torch"))


def _old_pins(
    file: TextFile, text: Located, wanted: Torch, taken: frozenset[int]
) -> Iterator[tuple[Located, Swept]]:
    for found in mentions.requirements(file, text, (*FAMILY, *BLOCKERS)):
        is_whole = found.written.is_verbatim(file.text) or not found.specifier
        place = found.written if is_whole else found.specifier.search(r"\d.*") or found.written
        if found.written.offsets[0] not in taken and not _is_meant(file, place):
            yield from _judged(found, place, found.text, wanted, found.text)


def _judged(
    found: Requirement, place: Located, text: str, wanted: Torch, pin: str | None = None
) -> Iterator[tuple[Located, Swept]]:
    if blocked := blocks(found, wanted):
        yield _found("TOR603", place, f"`{text}` holds torch back: {blocked[0]}", blocked[1], pin)
    elif found.name in FAMILY and _pins.is_old(found, wanted) and applies(found, wanted.pythons):
        by_hand = f"raise it to {wanted.pin(found.name)} by hand, with its Python and index"
        fix = NoFix(_pins.CHANNEL_ENDED if found.source == "pytorch" else by_hand)
        message = _pins.message(found, wanted, text)
        yield _found(_pins.code_of_pin(found), place, message, fix, pin)


def _is_meant(file: TextFile, place: Located) -> bool:
    line, column = file.position(place.span.start)
    return bool(re.search(ON_PURPOSE, file.lines[line - 1][: column - 1]))


def _old_builds(file: TextFile, text: Located, wanted: Torch) -> Iterator[tuple[Located, Swept]]:
    for match in re.finditer(_BUILT_FOR, text.text):
        digits = match["torch"] or match["of"]
        torch = digits if "." in digits else f"{digits[0]}.{digits[1:]}"
        if release(torch) < release(str(wanted)):
            place = text.group(match, "what" if match["what"] else "page")
            message = f"`{place}` holds torch back: it is built for torch {torch}"
            fix = NoFix(f"choose a build for torch {wanted}, or build it from source")
            yield _found("TOR603", place, message, fix, place.text)
    for version in text.findall(_LIBTORCH):
        if release(version.text) < release(wanted.first()):
            message = f"the archive holds libtorch {version}, not {wanted}"
            yield _found("TOR602", version, message, NoFix(f"choose one of {wanted.latest}"))
    if not file.is_parsed or kind_of(file) == "script":  # Elsewhere TOR604 reads all the text.
        for label in _indexes.labels_in(text):
            if is_dropped_build(label.text, wanted):
                is_rocm = label.text.startswith("rocm")
                builds = wanted.rocm_choice if is_rocm else " or ".join(wanted.builds_for("cu"))
                message = _indexes.message(label, str(wanted))
                yield _found("TOR604", label, message, NoFix(f"use {builds}"), label.text)
        for page in _indexes.pages_in(text):
            fix = NoFix(f"use the index for {wanted.builds_for('cu')[0]}, or for the CPU")
            yield _found("TOR604", page, _indexes.message(page, str(wanted)), fix, page.text)


def _old_names(
    file: TextFile, text: Located, project: Project, wanted: Torch
) -> Iterator[tuple[Located, Swept]]:
    """A version that is called torch's, though what installs it is elsewhere."""
    if re.fullmatch(SOURCE, file.path.name):
        return  # There it is as often a version that is tested for, or that was recorded.
    names = "|".join((*FAMILY, *BLOCKERS)).replace("-", "[-_]")
    may_have_one = re.search(f"(?:{names})[-_]?ver", text.text.lower())  # Many times quicker.
    named = re.finditer(_NAMED.format(names), text.text) if may_have_one else ()
    judged = []
    for match in named:
        for version in text.group(match, "versions").findall(r"(?<![\w.])\d+\.\d[\w.]*"):
            found = pip_requirement(Located(f"{match['name']}=={version}"))
            # NVIDIA's months, as in `PYTORCH_VERSION=24.01`, are no release and count as new.
            old = [*_judged(found, version, f"{match['key']} {version}", wanted)] if found else []
            judged.append((match["key"], version, old))
    with_new_leg = {name for name, _, old in judged if not old}
    for name, version, old in judged:
        if name in with_new_leg or _is_meant(file, version):
            continue
        # As in a matrix, the newest of several asks for one more, and the others are meant.
        legs = {release(each.text) for key, each, _ in judged if key == name and is_ci(file)}
        if len(legs) > 1 and release(version.text) == max(legs):
            with_new_leg.add(name)
            yield from (
                (place, each._replace(fix=_ADD_A_LEG, severity="warns")) for place, each in old
            )
        elif len(legs) <= 1 and not tests_the_floor(file, project, release(version.text)):
            yield from old
    for match in re.finditer(_MODULE, text.text):
        if release(match[2]) < release(wanted.first()):
            message = f"the module `{match[1]}` holds torch {match[2]}, not {wanted}"
            fix = NoFix("load a newer module, if the cluster has one")
            yield _found("TOR602", text.group(match, 1), message, fix)
