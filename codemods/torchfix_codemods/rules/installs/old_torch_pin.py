"""A pin, cap, lock or image keeps torch below the target.

The fix raises the pin, or moves the cap just past the target, and leaves floors alone. It is
unsafe, since versions are your policy. A conda environment gets torch from pip. There is no fix
for lock files, wheel URLs and image tags, where the right value cannot be known. A pin also stays
while an index or a Python that it is installed with has no fix.

Old releases that are tested on purpose are left alone: in a matrix that also has the target, and
in a file, extra or condition with `min`, `minimum`, `oldest` or `lowest` in its name, or one for
Intel Macs. So is a condition in CI that installs the project's declared floor. A matrix that lacks
the target only warns.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES, LOCKS


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _images, _pins, _together

    finders = (_pins.old_lock, _pins.old_pins, _images.old_images)
    return _together.reports("TOR602", file, context, *finders)


rule = TextRule("TOR602", "old-torch-pin", __doc__, f"{FILES}|{LOCKS}", (r"(?i)torch",), check)
