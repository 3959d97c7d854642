"""A C++ or CUDA source uses a header, macro, function or method that the target lacks.

What each release has lost comes from its wheel's headers, from 1.1 on. A name that the project
defines itself is left alone, and so is code that `#if` keeps for another release.

```cpp
#include <THC/THC.h>                   // before
THCudaCheck(cudaGetLastError());
AT_CHECK(x.is_cuda(), "x is on the CPU");

#include <ATen/cuda/CUDAContext.h>     // after
AT_CUDA_CHECK(cudaGetLastError());
TORCH_CHECK(x.is_cuda(), "x is on the CPU");
```

Checks, ceiling division, allocation, streams and `THCState` are rewritten, and a header that has
moved gets its new path. Only the renaming of `AT_CHECK` and `AT_WARN` is safe, where each is a
statement of a block and every header is seen. `// noqa: TOR801` suppresses a finding.
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, Report, TextFile, TextRule
from torchfix.api.project_files import NATIVE_FILES

_SIGN = r"ATen|c10|torch|Tensor|\bat\b|TH|AT_|C10_|TORCH_|CAFFE|CHECK_"


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.releases.headers import lost_in, named_in

    target, words = context.target, set(re.findall(r"\w+", file.text))
    starts = ("", "::", "at::", ".") if words & {"at", "c10", "torch", "Tensor"} else ("",)
    keys = [f"<{name}>" for name in named_in(file.text)]
    keys += (start + word for start in starts for word in words)
    if any(lost_in(key, target) for key in keys):  # Most files are spared the parser.
        from torchfix_codemods.rules.native import _lost

        yield from _lost.reports(file, context)


rule = TextRule("TOR801", "lost-from-headers", __doc__, NATIVE_FILES, (_SIGN,), check)
