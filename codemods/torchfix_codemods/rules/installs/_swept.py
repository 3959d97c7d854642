"""What holds torch back in the text that no parser read, judged as the parsers' findings are."""

import re
from collections import defaultdict
from collections.abc import Iterator

from torchfix.api import NoFix, Project, TextFile, release
from torchfix.api.project_files import Located, Requirement, pip_requirement
from torchfix_codemods.jobs.job import Image
from torchfix_codemods.jobs.kinds import RECORDS
from torchfix_codemods.jobs.reach import served_by
from torchfix_codemods.jobs.reading import is_ci, kind_of, parsed_jobs, tests_the_floor
from torchfix_codemods.jobs.requirements import (
    FAMILY,
    ON_PURPOSE,
    applies,
)
from torchfix_codemods.jobs.unparsed import mentions
from torchfix_codemods.jobs.unparsed.live_text import SOURCE
from torchfix_codemods.releases.blockers import BLOCKERS
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs import _images, _pins
from torchfix_codemods.rules.installs._blockers import blocker
from torchfix_codemods.rules.installs._conda import CHANNEL_ENDED
from torchfix_codemods.rules.installs._indexes import indexes_in_text
from torchfix_codemods.rules.installs._outdated import Outdated

_PACKAGES = (*FAMILY, *BLOCKERS)
_NAMES = "|".join(_PACKAGES).replace("-", "[-_]")
# As in `flash_attn-2.7.3+cu12torch2.6cxx11abiTRUE-...whl`, and a page of such wheels.
_BUILT_FOR = (
    r"(?<![\w.-])(?P<what>\w+(?:-\w+)?(?:-|==)\d[\w.]*(?:\+|%2B)[\w.]*?"
    r"(?:torch|pt)(?P<torch>[12]\.?\d\d?))"
    r"|https?://(?P<page>[\w./-]*/(?:whl|dist|wheels)/(?:[\w.]+/)?torch-?(?P<of>[12]\.\d+))"
    r"(?!\S*\.whl)"
)
_LIBTORCH = r"libtorch-[\w-]*?-([12]\.\d+\.\d+)(?:(?:%2B|\+)[\w.]+)?\.zip"
_NAMED = (
    rf"(?i)(?<!\w)(?P<key>(?:\w*?_)??(?:lib|py)?(?P<name>{_NAMES})[-_]?ver(?:sion)?)"
    r"""["']?[ \t]*(?::?=|\?=|:)[ \t]*["']?(?:\$\{\w+:?-)?v?"""
    r"""(?P<versions>\d+\.\d[\w.]*|\[[\w.,"' ]*\])"""
)
_MODULE = r"\b(?:module +(?:load|add)|ml) .*?(?<![\w/])((?i:(?:py-?)?torch)[\w-]*/([12]\.\d[\d.]*))"
_ADD_A_LEG = NoFix("it is the newest of several here; add one for the new release")


_Found = Iterator[tuple[Located, Outdated | None]]


def swept(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    label = project.label(file.path) if file.path.is_relative_to(project.root) else file.path.name
    if re.search(RECORDS, label) or re.search(ON_PURPOSE, file.path.name):
        return []
    if "\n@@ -" in file.text and not file.is_parsed:
        return []  # A patch.
    jobs = parsed_jobs(file, project)
    images = [image for job in jobs for image in job.images]
    # What a parser understood is its to report, or to leave alone.
    known = (r for job in jobs for r in job.requirements if r.name in _PACKAGES)
    texts = [text for found in known for text in (found.written, found.specifier)]
    texts += (image.tag for image in images if _images.names_torch(image))
    taken = mentions.Taken(texts)
    words = _images.words(wanted.images)
    text = file.fact(mentions.expanded, words)
    is_read_whole = file.is_parsed and kind_of(file) != "script"  # By TOR604.
    candidates = (
        *_old_images(file, [*images, *mentions.images(text, words)], project, wanted),
        *_old_pins(file, text, wanted, taken),
        *_old_builds(text, wanted),
        *(() if is_read_whole else indexes_in_text(text, wanted)),
        *_old_names(file, text, project, wanted),
    )
    return [each for place, each in candidates if each and taken.claim(place)]


def _old_images(file: TextFile, images: list[Image], project: Project, wanted: Torch) -> _Found:
    for image in (image for image in images if image.tag.is_here):
        if found := _images.old_image(image, wanted):
            if "tritonserver" not in image.name or _is_near_torch(file, project):  # It serves any.
                yield image.tag, found


def _is_near_torch(file: TextFile, project: Project) -> bool:
    """Whether the file is for torch: its text or path says so, or the code that it serves does."""
    if not file.path.is_relative_to(project.root):
        return True
    if "torch" in f"{project.label(file.path)} {file.text}".lower():
        return True
    return bool(project.search(served_by(project, file.path), "import torch"))


def _old_pins(file: TextFile, text: Located, wanted: Torch, taken: mentions.Taken) -> _Found:
    for found in mentions.requirements(file, text, _PACKAGES):
        is_whole = found.written.is_verbatim(file.text) or not found.specifier
        place = found.written if is_whole else found.specifier.search(r"\d.*") or found.written
        if found.written.offsets[0] not in taken and not _is_meant(file, place):
            yield place, _judged(found, place, found.text, wanted)


def _judged(found: Requirement, place: Located, text: str, wanted: Torch) -> Outdated | None:
    if found.name in FAMILY and _pins.is_old(found, wanted) and applies(found, wanted.pythons):
        by_hand = f"raise it to {wanted.pin(found.name)} by hand, with its Python and index"
        fix = NoFix(CHANNEL_ENDED if found.source == "pytorch" else by_hand)
        return _pins.old_pin(found, place.span, fix, wanted, text)
    return blocker(found, place.span, wanted, text)


def _is_meant(file: TextFile, place: Located) -> bool:
    line, column = file.position(place.span.start)
    return bool(re.search(ON_PURPOSE, file.lines[line - 1][: column - 1]))


def _old_builds(text: Located, wanted: Torch) -> _Found:
    for match in mentions.on_lines_with(("torch", "pt"), _BUILT_FOR, text):
        digits = match["torch"] or match["of"]
        torch = digits if "." in digits else f"{digits[0]}.{digits[1:]}"
        if release(torch) < release(str(wanted)):
            place = text.group(match, "what" if match["what"] else "page")
            message = f"`{place}` holds torch back: it is built for torch {torch}"
            fix = NoFix(f"choose a build for torch {wanted}, or build it from source")
            yield place, Outdated("TOR603", place.span, message, fix, f"`{place}`")
    for version in text.findall(_LIBTORCH):
        if release(version.text) < release(wanted.first()):
            message = f"the archive holds libtorch {version}, not {wanted}"
            fix = NoFix(f"choose one of {wanted.latest}")
            yield version, Outdated("TOR602", version.span, message, fix)


def _old_names(file: TextFile, text: Located, project: Project, wanted: Torch) -> _Found:
    """A version that is called torch's, though what installs it is elsewhere."""
    if re.fullmatch(SOURCE, file.path.name):
        return  # There it is as often a version that is tested for, or that was recorded.
    by_key = defaultdict(list)
    for match in mentions.on_lines_with(("ver",), _NAMED, text):
        for version in text.group(match, "versions").findall(r"(?<![\w.])\d+\.\d[\w.]*"):
            found = pip_requirement(Located(f"{match['name']}=={version}"))
            # NVIDIA's months, as in `PYTORCH_VERSION=24.01`, are no release and count as new.
            old = found and _judged(found, version, f"{match['key']} {version}", wanted)
            by_key[match["key"]].append((version, old and old._replace(name="")))
    for versions in by_key.values():
        olds = [(version, old) for version, old in versions if old]
        if len(olds) < len(versions):
            continue  # The new one is there too.
        legs = {release(version.text) for version, _ in olds if is_ci(file)}
        for version, old in (each for each in olds if not _is_meant(file, each[0])):
            # As in a matrix, the newest of several asks for one more, and the others are meant.
            if len(legs) > 1 and release(version.text) == max(legs):
                yield version, old._replace(fix=_ADD_A_LEG, severity="warns")
                break
            if len(legs) <= 1 and not tests_the_floor(file, project, release(version.text)):
                yield version, old
    for match in mentions.on_lines_with(("torch",), _MODULE, text):
        if release(match[2]) < release(wanted.first()):
            message = f"the module `{match[1]}` holds torch {match[2]}, not {wanted}"
            module, fix = text.group(match, 1), NoFix("load a newer module, if the cluster has one")
            yield module, Outdated("TOR602", module.span, message, fix)
