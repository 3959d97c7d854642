"""What a job has beside torch that belongs to an older one, and that no fix can move."""

import re

from torchfix.api import Span, TextFile
from torchfix.api.project_files import Requirement
from torchfix_codemods.jobs.job import Job
from torchfix_codemods.jobs.reading import lines_with
from torchfix_codemods.jobs.requirements import FAMILY, applies
from torchfix_codemods.releases.machines import old_glibc
from torchfix_codemods.releases.table import Torch
from torchfix_codemods.releases.verdicts import Raise
from torchfix_codemods.rules.installs._blockers import blocks
from torchfix_codemods.rules.installs._images import why_old, with_old_python

# Each release of these asks for one torch, or is compiled against one.
_BUILT_FOR_ONE_TORCH = (
    r"(pytorch-)?triton|xformers|vllm|sglang|cuda-(toolkit|bindings)|nvidia-(cublas|cudnn|nccl).*"
    r"|nvidia-.*-cu\d+|torch-(xla|npu|tensorrt|neuronx)|flash-attn|intel-extension-for-pytorch"
    r"|torch(text|data|codec|rec)|functorch|fbgemm-gpu.*|mmcv(-full)?|pytorch3d|kaolin|natten|k2"
)
# As in `torch-scatter==2.1.2+pt24cu121`, or the address of a wheel.
_NAMES_ITS_TORCH = r"(?i)(?:\+|%2B)[\w.]*(?:pt|torch)\d|[/_-](?:torch[-_]?|pyt)[12][\d.]+[/_]"
_PAGE_FOR_ONE_TORCH = r"://\S*[/_-](?:torch[-_]?|pyt)(?!{}\b)[12]\.?\d|/whl/lts/"


def bound_to_torch(file: TextFile, job: Job, wanted: Torch) -> tuple[Requirement, str] | None:
    """A requirement of the job that the release cannot be installed with, and what is wrong."""
    for found in job.requirements:
        if found.name in FAMILY or found.role == "build" or is_resolved(found, file, wanted):
            continue
        if found.source and re.search(_NAMES_ITS_TORCH, found.source):
            wheel = found.source.rpartition("/")[2]
            return found, f"the wheel `{wheel}` is built for the old torch"
        is_pinned = re.search(r"^\d|==|[~^<]", found.specifier.text) or found.name == "torchtext"
        if found.name == "torchdata":  # It has been plain Python, for any torch, since 0.10.
            is_pinned = is_pinned and found.stops_before("0.10.0")
        is_built_for_one = is_pinned and re.fullmatch(_BUILT_FOR_ONE_TORCH, found.name)
        if is_built_for_one or re.search(_NAMES_ITS_TORCH, found.specifier.text):
            return found, f"the pin of {found.name} belongs to the old torch too"
        if blocked := blocks(found, wanted):
            return found, f"`{found.text}` holds torch back too, as {blocked[0]}"
    return None


def is_resolved(found: Requirement, file: TextFile, wanted: Torch) -> bool:
    """Whether the resolver has the last word on it. The last torchtext hides the torch it needs."""
    key = found.origin or file.path, found.name
    return key in wanted.verdicts.checked and found.name != "torchtext"


def forced(found: Requirement, file: TextFile, wanted: Torch) -> Raise | None:
    """Where the resolver found that it has to go, unless it admits that already."""
    raised = wanted.verdicts.raise_of(found.origin or file.path, found.name)
    if raised and applies(found, wanted.pythons):
        return raised if not raised.version or found.stops_before(raised.version) else None
    return None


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
            or old_glibc(str(image), wanted)
            or re.search(old_cuda(wanted), str(image))
        ):
            return f"the image `{image}`", image.tag.span if image.tag.is_here else None
    for runner in job.runners:
        if mac := re.fullmatch(r"(?i)macos-(\d\d)(-large|-intel)?\S*", runner.text):
            if mac[2] or int(mac[1]) < int(wanted.macos):
                return f"the runner `{runner}`", runner.span if runner.is_here else None
    return None
