"""A job asks for a GPU, or installs torch in an image, that the target's wheel cannot use.

PyPI's wheel has no code for a V100 or anything older from torch 2.11 on, and 2.15 has no build for
them at all. From 2.7 on it needs glibc 2.28, which Ubuntu 18.04, CentOS 7, Amazon Linux 2 and
Lambda's images up to Python 3.11 lack. A pin stays while such an image installs it.

There is no fix. [The table of releases](releases.md) has what each needs.
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, NoFix, Report, Span, TextFile, TextRule, release
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.machines import GPUS, IMAGES, old_glibc
from torchfix_codemods.releases.table import target_of

_REQUEST = (
    r"(?i)(?:(?:gres|gpus?|constraint|accelerators?|instance)(?:[_.-]?(?:type|product))?|-C|tesla)"
    r"""(?:[ =:"'\[|-]|ml\.|gpu:|nvidia-){1,9}"""
)


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs import reach, reading, requirements

    project, wanted = context.project, target_of(context)
    jobs = reading.parsed_jobs(file, project)
    installing = (job for job in jobs if any(map(requirements.brings_torch, job.requirements)))
    images = {each.tag.span: each for job in installing for each in job.images if each.tag.is_here}
    for place, image in images.items():
        if glibc := old_glibc(str(image), wanted):
            message = f"`{image}` has glibc {glibc}, but torch {wanted} needs {wanted.glibc}"
            advice = NoFix("choose an image of a newer system")
            yield Report(place, message, advice, "warns" if reading.is_ci(file) else None)
    has_legacy_build = "cu126" in wanted.builds
    # A script runs where it says. A setting may be only one of several choices.
    is_sure = reading.kind_of(file) == "shell" and not has_legacy_build
    advice = NoFix("use the `cu126` build" if has_legacy_build else "ask for a newer GPU")
    lacking = [names for number, names in GPUS.items() if release(number) < release(wanted.gpu)]
    asks_for_one = rf"{_REQUEST}({'|'.join(lacking)})(?![a-z\d])"
    for gpu in re.finditer(asks_for_one, reading.code_of(file)) if lacking else ():
        if project.files_with(reach.served_by(project, file.path), "torch"):
            message = f"the default wheel of torch {wanted} has no code for a `{gpu[1]}`"
            yield Report(Span(*gpu.span(1)), message, advice, None if is_sure else "warns")


_NAMES = (f"(?i){'|'.join(GPUS.values())}", *IMAGES.values())
rule = TextRule("TOR608", "unfit-machine", __doc__, FILES, (_NAMES,), check)
