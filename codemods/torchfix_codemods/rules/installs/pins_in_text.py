"""The sweep: old pins, indexes and images in the text that no parser reads."""

from collections.abc import Iterator
from functools import partial

from torchfix.api import Context, NoFix, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import SWEPT
from torchfix_codemods.releases.blockers import BLOCKERS, DATED_WORDS, SERIES
from torchfix_codemods.releases.table import COMPANIONS, target_of

# What follows a package's name in a pin, a wheel, a tag, a module, a key or a repository.
_VERSIONED = (
    r"""(?:\[[\w,-]*\])? ?(?:[=<~]=*|>=?[\w.]+, ?<=?) ?["']?[\d${~<=]|[\w.-]*[:/-](?:v?\d|[${])"""
    r"""|["']?,?\s*.?ver(?:sion)?["']?\s*[:=?]|[\w-]*:[\w.-]*20\d\d|\.git\b"""
)


def _signs() -> Iterator[str]:
    """Each costs a search of every file, so the names with `torch` share one, and so do images."""
    names = [name.replace("-", ".") for name in (*COMPANIONS, *BLOCKERS, *SERIES)]
    ends = "|".join(filter(None, (name.partition("torch")[2] for name in names)))
    yield (
        rf"torch(?:(?:{ends}|-[cg]pu)?(?:{_VERSIONED})"
        r"|\.org/(?:whl|libtorch)|[_-]?(?:release.)?\d|.backend\W+(?:cu|rocm)\d|-[\w-]+\.\d|-\w+:"
        r"|(?<=-c pytorch)|(?<=channel.pytorch))"
    )
    for name in (name.replace("-", ".") for name in BLOCKERS if "torch" not in name):
        yield rf"{name}(?:{_VERSIONED}|>|\d|/\w+:)"
    yield f"/(?:{'|'.join(word for word in SERIES if 'torch' not in word)})"
    yield from (f"{word}{after}" for word, after in DATED_WORDS.items())
    yield r"nvidia[+_]pytorch"
    yield r"\+pt\d"
    yield r"""tag["']? *[:=] *["']?(?:[\w-]*(?:\d\.\d|20\d\d-?\d\d)|\$)"""


_SIGNS = tuple(_signs())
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
    from torchfix_codemods.rules.installs._swept import swept

    found = swept(file, context.project, target_of(context))
    return (Report(x.place, x.message, x.fix, x.severity) for x in found if x.code == code)


def _check_pythons(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs.reading import parsed_jobs
    from torchfix_codemods.rules.installs import _images

    wanted, reports = target_of(context), {}
    for job in parsed_jobs(file, context.project) if wanted.images else ():
        for image, python in _images.with_old_python(job, wanted):
            if image.tag.is_here and not _images.why_old(image, wanted):
                reports[image.tag.span] = Report(
                    image.tag.span,
                    f"the image `{image.name}:{image.tag}` has Python {python}, "
                    f"but torch {wanted} needs {wanted.oldest_python}",
                    NoFix("choose a tag of this image that has a newer one"),
                )
    yield from reports.values()


rules = tuple(
    TextRule(code, name, doc, SWEPT, (), check, signs=_SIGNS)
    for code, name, doc, check in (
        ("TOR601", "old-python-in-own-image", _PYTHONS, _check_pythons),
        ("TOR602", "torch-pin-in-text", _PINS, partial(_check, "TOR602")),
        ("TOR603", "companion-pin-in-text", _COMPANIONS, partial(_check, "TOR603")),
        ("TOR604", "wheel-index-in-text", _INDEXES, partial(_check, "TOR604")),
    )
)
