"""A wheel index has no builds of torch 2.15.

Torch 2.15 is built for cu132, cu134, rocm7.14 and rocm10.0. With an older index, an unpinned
install stays on an old release, and a raised pin fails or takes another build from PyPI.

The fix moves a CUDA index to cu132, the build that PyPI has. It is unsafe: that needs driver 580
or newer and a GPU from Turing on. `-f .../torch_stable.html`, a page of links that gets no new
releases, becomes `--extra-index-url`. There is no fix for ROCm, where the job has another CUDA
version, or where a pin or a Python that is used with the index cannot move with it.
"""

from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.installs import _indexes, _together

    return _together.reports("TOR604", file, context, _indexes.old_indexes)


rule = TextRule(
    code="TOR604",
    name="dropped-wheel-index",
    doc=__doc__,
    files=FILES,
    triggers=(("pytorch", "(?i)backend", r"\+cu", r"\+rocm"), (r"cu\d", "rocm", "html")),
    check=check,
)
