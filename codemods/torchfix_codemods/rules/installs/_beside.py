"""What a job has beside torch that belongs to an older one, and that no fix can move."""

import re

from torchfix.api import Release, Span, TextFile
from torchfix.api.project_files import Requirement
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.reading import lines_with
from torchfix_codemods.releases.table import Torch, reaches
from torchfix_codemods.rules.installs._blockers import blocks
from torchfix_codemods.rules.installs._floors import FIRST_WHEELS, FLOORS
from torchfix_codemods.rules.installs._images import why_old, with_old_python
from torchfix_codemods.rules.installs._requirements import FAMILY, applies

# Each release of these asks for one torch, or is compiled against one.
_BUILT_FOR_ONE_TORCH = (
    r"(pytorch-)?triton|xformers|vllm|sglang|cuda-(toolkit|bindings)|nvidia-(cublas|cudnn|nccl).*"
    r"|nvidia-.*-cu\d+|torch-(xla|npu|tensorrt|neuronx)|flash-attn|intel-extension-for-pytorch"
    r"|torch(text|data|codec|rec)|functorch|fbgemm-gpu.*|mmcv(-full)?|pytorch3d|kaolin|natten|k2"
)
# As in `torch-scatter==2.1.2+pt24cu121`, or the address of a wheel.
_NAMES_ITS_TORCH = r"(?i)(?:\+|%2B)[\w.]*(?:pt|torch)\d|[/_-](?:torch[-_]?|pyt)[12][\d.]+[/_]"
_PAGE_FOR_ONE_TORCH = r"://\S*[/_-](?:torch[-_]?|pyt)(?!{}\b)[12]\.?\d|/whl/lts/"


def bound_to_torch(_: TextFile, job: Job, wanted: Torch) -> tuple[Requirement, str] | None:
    """A requirement of the job that the release cannot be installed with, and what is wrong."""
    for found in job.requirements:
        if found.name in FAMILY or found.role == "build":
            continue
        if floor := floor_above(found, wanted):
            return found, f"torch {wanted} needs {found.name} {floor} or newer, not `{found.text}`"
        if lacks_wheels(found, wanted.pythons[0]):
            return found, f"`{found.text}` has no wheels for Python {wanted.oldest_python}"
        if found.source and re.search(_NAMES_ITS_TORCH, found.source):
            wheel = found.source.rpartition("/")[2]
            return found, f"the wheel `{wheel}` is built for the old torch"
        is_pinned = re.search(r"^\d|==|[~^<]", found.specifier.text) or found.name == "torchtext"
        if re.search(_NAMES_ITS_TORCH, found.specifier.text) or (
            is_pinned and re.fullmatch(_BUILT_FOR_ONE_TORCH, found.name) and not _is_free(found)
        ):
            return found, f"the pin of {found.name} belongs to the old torch too"
        if blocked := blocks(found, wanted):
            return found, f"`{found.text}` holds torch back too, as {blocked[0]}"
    return None


def _is_free(found: Requirement) -> bool:
    """torchdata has been plain Python, for any torch, since 0.10."""
    return found.name == "torchdata" and not found.stops_before("0.10.0")


def floor_above(found: Requirement, wanted: Torch) -> str | None:
    """The oldest version of that package that the release takes, if the requirement stops short."""
    floors = [floor for since, floor in FLOORS.get(found.name, ()) if reaches(wanted.latest, since)]
    if not floors or found.dialect == "conda" or not applies(found, wanted.pythons):
        return None
    return floors[-1] if found.stops_before(floors[-1]) else None


def lacks_wheels(found: Requirement, python: Release) -> bool:
    first = FIRST_WHEELS.get(python, {}).get(found.name)
    return first is not None and applies(found, [python]) and found.stops_before(first)


def old_cuda(wanted: Torch) -> str:
    """A pattern for a build label, image, module or package of another CUDA."""
    labels = [label[2:] for label in wanted.builds_for("cu")]
    same = "|".join(sorted({label[:-1] for label in labels}))
    return (
        rf"(?<![a-z])cu(?!{'|'.join(labels)}|(?:{same})\b)\d{{2,3}}(?!\d)"
        r"""|(?i:cuda(?:-?toolkit|[-_]?ver(?:sion)?)?)["']?[-_:=/ ]*["']?"""
        rf"(?!{same})(?:(?:9|1\d)(?:\.\d|x)|1\d\d\b)"
    )


def left_behind(
    file: TextFile, extent: Span, besides: frozenset[Span], wanted: Torch
) -> tuple[str, int] | None:
    """What else in the text names the old build, and its line."""
    pages = _PAGE_FOR_ONE_TORCH.format(re.escape(str(wanted)))
    for what, pattern in {
        "the address of wheels for the old torch": pages,
        "the CUDA version": old_cuda(wanted),
    }.items():
        if lines := lines_with(file, pattern, extent, besides):
            return what, lines[0]
    return None


def old_machine(job: Job, wanted: Torch) -> tuple[str, Span | None] | None:
    """An image or a runner of the job that is of no use with the release."""
    with_python = [image for image, _ in with_old_python(job, wanted)]
    for image in job.images:
        if (
            why_old(image, wanted)
            or image in with_python
            or re.search(old_cuda(wanted), str(image))
        ):
            return f"the image `{image}`", image.tag.span if image.tag.is_here else None
    for runner in job.runners:
        if mac := re.fullmatch(r"(?i)macos-(\d\d)(-large|-intel)?\S*", runner.text):
            if mac[2] or int(mac[1]) < int(wanted.macos):
                return f"the runner `{runner}`", runner.span if runner.is_here else None
    return None
