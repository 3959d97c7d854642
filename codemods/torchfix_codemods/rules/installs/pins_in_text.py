"""The sweep: old pins, indexes and images in the text that no parser reads."""

import re
from collections.abc import Iterator
from functools import partial

from torchfix.api import Context, OwnImage, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import NAMES_TORCH, OTHER_WORDS, SWEPT

_SIGNS = (NAMES_TORCH, *map(re.escape, OTHER_WORDS))
_PINS = """A pin, image or module of an old torch, in text that no parser reads.

That is any other file or part of one: Helm values, Kustomize, Bazel, Terraform, a noxfile, a
`docker run` or `srun` line, or a notebook's `%pip`. Comments, messages, documents and logs are
left alone. There is no fix, since what the value is used with is not known.

The `images` setting says which torch your own images hold.
"""
_COMPANIONS = """A pin of a package that needs an old torch, in text that no parser reads.

It is judged as `old-companion-pin` judges one. A wheel whose name holds its torch, as those of
flash-attn do, and a page of such wheels are reported in any file. There is no fix.
"""
_INDEXES = """A wheel index without builds of the target, in text that no parser reads.

It is judged as `dropped-wheel-index` judges one. There is no fix.
"""
_PYTHONS = """A job installs torch in one of your own images, whose Python is too old.

The `images` setting says which Python an image has. There is no fix.
"""


def _check(code: str, file: TextFile, context: Context) -> Iterator[Report]:
    if file.fact(_may_say_something, context.settings.images):
        from torchfix_codemods.rules.installs import _swept, _together

        yield from _together.reports(code, file, context, _swept.swept)


def _may_say_something(file: TextFile, images: tuple[OwnImage, ...]) -> bool:
    """Much Python source names PyTorch only in its prose, and then no reader is loaded."""
    from torchfix_codemods.jobs.unparsed.live_text import may_have

    return may_have(file, [*OTHER_WORDS, *(image.word for image in images)])


def _check_pythons(file: TextFile, context: Context) -> Iterator[Report]:
    if context.settings.images:
        from torchfix_codemods.rules.installs import _images, _together

        yield from _together.reports("TOR601", file, context, _images.old_pythons_in_own_images)


rules = tuple(
    TextRule(code, name, doc, SWEPT, (), check, signs=_SIGNS)
    for code, name, doc, check in (
        ("TOR601", "old-python-in-own-image", _PYTHONS, _check_pythons),
        ("TOR602", "torch-pin-in-text", _PINS, partial(_check, "TOR602")),
        ("TOR603", "companion-pin-in-text", _COMPANIONS, partial(_check, "TOR603")),
        ("TOR604", "wheel-index-in-text", _INDEXES, partial(_check, "TOR604")),
    )
)
