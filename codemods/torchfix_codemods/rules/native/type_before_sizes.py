"""A factory such as `at::zeros` is given the type first, which only PyTorch 0.4 took.

```cpp
at::zeros(x.type(), {rows, columns});  // before
at::zeros({rows, columns}, x.type());  // after
```
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, ReplaceText, Report, Span, TextFile, TextRule
from torchfix.api.project_files import NATIVE_FILES

_FACTORIES = ("empty", "ones", "rand", "randn", "zeros")
_TYPE = r"(?:at|torch)::(?:CPU|CUDA)\(.*\)|\w+(?:\.|->)type\(\)"
_MESSAGE = "since PyTorch 1.0 a factory takes the sizes before the type"
_NOTE = "it may not compile on a release that took the old order"


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.native._branches import is_compiled
    from torchfix_codemods.rules.native._units import source_of

    source = file.fact(source_of)
    for at, token in enumerate(source.tokens):
        if token.text not in _FACTORIES or source.namespaces(at) not in (["at"], ["torch"]):
            continue
        arguments = [each[:-1] for each in source.arguments(at) or ()]
        if len(arguments) == 2 and all(arguments) and is_compiled(token, context.target):
            is_type = re.fullmatch(_TYPE, "".join(part.text for part in arguments[0]))
            if is_type and source.starts_at_tensor(arguments[0][0]):
                kind, sizes = (Span(each[0].span.start, each[-1].span.end) for each in arguments)
                texts = (file.text[slice(*span)] for span in (sizes, kind))
                edits = [*map(ReplaceText, (kind, sizes), texts)]
                yield Report(kind, _MESSAGE, Fix(edits, safe=False, note=_NOTE, needs_torch="1.0"))


_TRIGGERS = ("::", rf"(?:{'|'.join(_FACTORIES)})\s*\(\s*(?:/[/*]|[\w.>: -]*(?:CPU|CUDA|type)\s*\()")
rule = TextRule("TOR805", "type-before-sizes", __doc__, NATIVE_FILES, _TRIGGERS, check)
