"""A source relies on what `THC/THCAtomics.cuh` brought in until PyTorch 1.11.

That header still has the atomics, but no longer `at::Tensor` or the current stream. The fix adds
the header that has them. It is unsafe, since a macro or a namespace around it may break a header.
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, Report, TextFile, TextRule
from torchfix.api.project_files import NATIVE_FILES

_ATOMICS = "<THC/THCAtomics.cuh>"
# With the system's and CUDA's own. Any other header may bring in anything.
_BARE = r"<[\w.]+>|<THC/THC(?:Atomics|DeviceUtils)\.cuh>"
_WITHOUT_CUDA = rf"{_BARE}|<ATen/ATen\.h>|<torch/(?:extension|torch|types)\.h>"
_STREAMS = ("<ATen/cuda/CUDAContext.h>", _WITHOUT_CUDA)
_NEEDS = {
    "Tensor": ("<ATen/ATen.h>", _BARE),
    "getCurrentCUDAStream": _STREAMS,
    "getDefaultCUDAStream": _STREAMS,
}


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.native import _branches, _rewrites, _units

    source, unit = file.fact(_units.source_of), file.fact(_units.unit_of, context.project)
    for name, (header, lacking) in _NEEDS.items() if _ATOMICS in unit.headers else ():
        uses = (
            t for at, t in enumerate(source.tokens) if t.text == name and source.is_of_torch(at)
        )
        use = next((each for each in uses if _branches.is_compiled(each, context.target)), None)
        if use and all(re.fullmatch(lacking, each) for each in unit.headers):
            message = f"since PyTorch 1.11 `{_ATOMICS[1:-1]}` does not declare `{name}`"
            edits = _rewrites.including(source, header, use)
            fix = Fix(edits, safe=False, note="every build needs its header", needs_torch="1.1")
            yield Report(use.span, message, fix, since="1.11")


rule = TextRule("TOR806", "narrowed-header", __doc__, NATIVE_FILES, ("THCAtomics",), check)
