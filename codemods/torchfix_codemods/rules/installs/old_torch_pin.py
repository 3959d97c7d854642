"""A pin, cap, lock or image keeps torch below the target.

The fix raises the pin, or moves the cap just past the target, and leaves floors alone. It is
unsafe, since versions are your policy. There is none for lock files, conda packages, wheel URLs
and image tags, where the right value cannot be known. A pin also stays while an index or a Python
that it is installed with has no fix.

Old releases that are tested on purpose are left alone: in a matrix that also has the target, and
in a file, extra or condition with `min`, `minimum`, `oldest` or `lowest` in its name, or one for
Intel Macs. So is a condition in CI that installs the project's declared floor. A matrix that lacks
the target only warns.
"""

from collections.abc import Iterator

from torchfix.api import Context, NoFix, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES, LOCKS
from torchfix_codemods.releases.table import target_of

_UPDATES = {
    "uv.lock": ("uv lock", "--upgrade-package "),
    "poetry.lock": ("poetry update --lock", ""),
    "pdm.lock": ("pdm update --no-sync", ""),
    "Pipfile.lock": ("pipenv upgrade", ""),
}


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs import reading
    from torchfix_codemods.rules.installs import _images, _pins, _together

    if file.path.suffix == ".lock":
        yield from _lock(file, context)
    for requirement, place, fix, severity in _together.pins(file, context):
        if requirement.name == "torch":
            message = _pins.message(requirement, target_of(context), requirement.text)
            yield Report(place, message, fix, severity)
    jobs = reading.jobs_in(file, context.project)
    found = {
        i.tag.span: i
        for job in jobs
        for i in job.images
        if i.tag.is_here and _images.names_torch(i)
    }
    for place, image in found.items():
        wanted = target_of(context)
        if why := _images.why_old(image, wanted):
            yield Report(place, why, NoFix(_images.advice(image, wanted)))


def _lock(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix.api.project_files import locked
    from torchfix_codemods.rules.installs import _pins, _requirements

    if (torch := locked(file, "torch")) and _pins.is_old(torch, wanted := target_of(context)):
        names = [name for name in _requirements.FAMILY if locked(file, name)]
        start, before_each = _UPDATES[file.path.name]
        command = start + "".join(f" {before_each}{name}" for name in names)
        version = torch.specifier[2:]
        message = f"torch is locked at {version}, not {wanted}"
        yield Report(
            version.span, message, NoFix(f"once the pins and Python admit it, run `{command}`")
        )


rule = TextRule("TOR602", "old-torch-pin", __doc__, f"{FILES}|{LOCKS}", (r"(?i)torch",), check)
