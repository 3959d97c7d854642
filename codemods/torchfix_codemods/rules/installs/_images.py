"""The torch that a container image's tag stands for."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchfix.api import NoFix, OwnImage, Project, Release, TextFile, release
from torchfix_codemods.jobs.job import Image, Job
from torchfix_codemods.jobs.kinds import OTHER_WORDS
from torchfix_codemods.jobs.reading import jobs_in, parsed_jobs
from torchfix_codemods.jobs.requirements import brings_torch
from torchfix_codemods.releases.blockers import BLOCKERS, SERIES, torch_by_version
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.rules.installs._blockers import torch_of
from torchfix_codemods.rules.installs._outdated import Outdated

_STARTS_WITH_VERSION = r"(.*/)?(huggingface-)?pytorch(-(training|inference)(-[\w-]+)?)?"
# Google's `pytorch-gpu.2-3.py310`, Habana's `pytorch-installer-2.5.1`, Azure's `acpt-pytorch-2.2-`.
_VERSION_IN_NAME = (
    r"pytorch-[\w-]+\.([12]-\d+)"
    r"|/[\w-]*pytorch-(?:(?:upstream-)?installer-(?:[a-z][\w.]*-)?)?([12]\.\d[\d.]*)[^/]*$"
)
_DATED = r"nvidia/pytorch:(\d\d\.\d\d)(?!\d)"
# These have a month too, so their torch is no newer than that month's.
_TRITON = r"tritonserver:(?=[\d.]+-(?:(?:pyt|vllm)-python-)?py3$)"  # The builds with torch in them.
_ALSO_DATED = rf"(?:nvidia/(?:nemo|vllm|sglang):|:.*nemo|{_TRITON})(\d\d\.\d\d)(?!\d)"
# Any image of these with a day in its tag, as nightly builds have.
_BUILT_ON = (
    r"/(?:pytorch|sglang|vllm(?:-openai[\w-]*)?):(?:.*[_.a-z-])?"
    r"20(\d\d)-?(0[1-9]|1[0-2])-?[0-3]\d(?![\da-f])"
)
# NVIDIA's images hold a build from between two releases. From each month on, it is past this one.
_NVIDIA = {
    "0.0": "1.0",
    "21.02": "1.7",
    "21.06": "1.8",
    "21.10": "1.9",
    "22.02": "1.10",
    "22.05": "1.11",
    "22.09": "1.12",
    "23.01": "1.13",
    "23.06": "2.0",
    "23.11": "2.1",
    "24.02": "2.2",
    "24.05": "2.3",
    "24.08": "2.4",
    "24.11": "2.5",
    "25.02": "2.6",
    "25.05": "2.7",
    "25.09": "2.8",
    "25.12": "2.9",
}


def why_old(image: Image, wanted: Torch) -> str | None:
    """None also where the tag does not tell."""
    label = f"the image `{image}`"
    own = _own(image, wanted.images)
    if not (own and own.torch) and (month := _month(image) or _month(image, _ALSO_DATED)):
        return _by_month(label, month, wanted)
    if version := (own and own.torch) or _version(image):
        is_old = release(version) < release(wanted.first())
        return f"{label} holds torch {version}, not {wanted}" if is_old else None
    if (bound := _bound(image)) and release(bound.torch) < release(wanted.first()):
        return f"{label} holds torch {bound.torch} or older, not {wanted}"
    day = re.search(_BUILT_ON, str(image))
    return _by_month(label, release(f"{day[1]}.{day[2]}"), wanted) if day else None


def _by_month(label: str, month: Release, wanted: Torch) -> str | None:
    is_old = month <= release(wanted.nvidia)
    return f"{label} hides its torch version, but is older than {wanted}" if is_old else None


class _Bound(NamedTuple):
    torch: str
    has_ended: bool = False


def _bound(image: Image) -> _Bound | None:
    """The newest torch that the image can hold, where its tag does not tell which it is."""
    if torch := _by_package(image, is_bound=True):
        return _Bound(torch)
    named, own = str(image), release(image.tag.text)
    for row in SERIES.values() if re.match(r"v?\d+\.", image.tag.text) else ():
        if re.search(f"{row.name}:", named) and own < release(row.unknown_from):
            steps = [t for first, t in torch_by_version(row).items() if release(first) <= own]
            return _Bound(steps[-1], row.has_ended) if steps else None
    return None


def old_image(image: Image, wanted: Torch) -> Outdated | None:
    if not (why := why_old(image, wanted)):
        return None
    advice = f"choose a tag that has torch {wanted}"
    if (bound := _bound(image)) and bound.has_ended and not _own(image, wanted.images):
        advice = f"its project has ended; move to another image that has torch {wanted}"
    return Outdated("TOR602", image.tag.span, why, NoFix(advice))


def names_torch(image: Image) -> bool:
    return "torch" in str(image)


def words(described: Sequence[OwnImage]) -> tuple[str, ...]:
    """Any pin or image that holds torch back has one of these, in lower case."""
    return "torch", *OTHER_WORDS, *(image.word for image in described)


def with_old_python(job: Job, wanted: Torch) -> Iterator[tuple[Image, str]]:
    """The team's own images whose Python is too old, if the job installs torch with that."""
    if any(not python and any(map(brings_torch, found)) for python, found in job.installs):
        for image in job.images:
            own = _own(image, wanted.images)
            if own and own.python and release(own.python) < release(wanted.oldest_python):
                yield image, own.python


def old_images(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    """Those that a parser found, and that name torch. The sweep has the others."""
    images = (image for job in jobs_in(file, project) for image in job.images if image.tag.is_here)
    return [old for image in images if names_torch(image) and (old := old_image(image, wanted))]


def old_pythons_in_own_images(file: TextFile, project: Project, wanted: Torch) -> list[Outdated]:
    needs = f"torch {wanted} needs {wanted.oldest_python}"
    fix = NoFix("choose a tag of this image that has a newer one")
    return [
        Outdated(
            "TOR601", image.tag.span, f"the image `{image}` has Python {python}, but {needs}", fix
        )
        for job in parsed_jobs(file, project)
        for image, python in with_old_python(job, wanted)
        if image.tag.is_here and not why_old(image, wanted)
    ]


def _own(image: Image, described: Sequence[OwnImage]) -> OwnImage | None:
    return next((own for own in described if own.matches(image.name, image.tag.text)), None)


def surely_has(image: Image, described: Sequence[OwnImage]) -> Release | None:
    """The newest release whose features are all in the image. None if the tag does not tell."""
    if (own := _own(image, described)) and own.torch:
        return release(own.torch)
    if month := _month(image):
        return max(release(torch) for since, torch in _NVIDIA.items() if release(since) <= month)
    return release(version) if (version := _version(image)) else None


def may_have(image: Image, described: Sequence[OwnImage]) -> Release | None:
    """The newest release that any of its behaviour can come from, as major and minor."""
    own, month = _own(image, described), _month(image)
    if month and not (own and own.torch):
        later = [torch for since, torch in _NVIDIA.items() if release(since) > month]
        return release(later[0])[:2] if later else None
    return has[:2] if (has := surely_has(image, described)) else None


def _month(image: Image, pattern: str = _DATED) -> Release | None:
    month = re.search(pattern, str(image))
    return release(month[1]) if month else None


def _version(image: Image) -> str | None:
    if in_name := re.search(_VERSION_IN_NAME, image.name):
        return in_name[2] or in_name[1].replace("-", ".")
    version = re.search(r"torch[_-]?(?:release[_-])?([12]\.\d+(?:\.\d+)?)", image.tag.text)
    if not version and re.fullmatch(_STARTS_WITH_VERSION, image.name):
        version = re.match(r"([12]\.\d+(?:\.\d+)?)", image.tag.text)
    return version[1] if version else _by_package(image)


def _by_package(image: Image, is_bound: bool = False) -> str | None:
    for name, row in BLOCKERS.items():
        before = rf"(?:(?:{row.image}):|:.*{name}-?)v?"
        version = re.search(rf"{before}(\d+\.\d+\.\d+(?:\.post\d+)?)", str(image))
        if row.image and version and row.is_bound == is_bound:
            return torch_of(name, version[1])
    return None
