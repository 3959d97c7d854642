"""A dispatch macro is given `tensor.type()`, which has not compiled since PyTorch 2.6.

```cpp
AT_DISPATCH_FLOATING_TYPES(x.type(), "gelu", [&] { ... });         // before
AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "gelu", [&] { ... });  // after
```

The fix is safe for a declared tensor, in a source whose headers are all seen and that has nothing
else with a `type()`, such as a `Scalar`. A variable that holds a `type()` gains `.scalarType()`.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from torchfix.api import Context, Fix, ReplaceText, Report, TextFile, TextRule
from torchfix.api.project_files import NATIVE_FILES

if TYPE_CHECKING:
    from torchfix_codemods.rules.native._syntax import Source, Token

_DISPATCHES = r"\bAT_DISPATCH_|detail :: scalar_type"
_MESSAGE = "since PyTorch 2.6 a dispatch macro takes a `ScalarType`, not a `type()`"
_OWN_METHOD = r"[\w&]\s+type\s*\(\s*\)"
# A macro or a capture can shadow any variable, so a safe fix has none of these near it.
_RIVAL = r"(?<![.>\w])type\s*[();]|Scalar\b|\bitem\s*\(|scalar_dense|the_type"
_CALL = r"\btype\b\W*\("
_CHAIN = r"\w+(?:(?:\.|->)\w+\(\w*\)|\[\w+\])+"
_OF_TENSOR = r".*(?<!device\(\))(?<!item\(\))(?:\.|->)type\(\)"


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.native._branches import is_compiled
    from torchfix_codemods.rules.native._units import source_of, unit_of

    source = file.fact(source_of)
    for at, token in enumerate(source.tokens):
        is_macro = token.text.isupper() and source.word(at + 1) == "("
        # The type follows any dtypes that the macro adds, and the kernel comes last.
        for *value, _ in (source.arguments(at) or [])[:-1] if is_macro else ():
            if not (edits := _edits(source, value)) or not is_compiled(token, context.target):
                continue
            unit, name, note = file.fact(unit_of, context.project), token.text, None
            bodies = [each.macros[name] for each in unit.having(name) if name in each.macros]
            if any(re.search(_DISPATCHES, body) for body in bodies):
                note = f"`{name}` may use it in other ways too"
            elif bodies or not name.startswith("AT_DISPATCH_"):
                continue
            is_tensor = source.starts_at_tensor(value[0])
            texts = [each.text for each in unit.having("")]
            if not is_tensor and any(re.search(_OWN_METHOD, text) for text in texts):
                continue
            written = "".join(each.text for each in value)
            is_plain = re.fullmatch(_CHAIN, written) and not any(each.macro for each in value)
            if not (is_tensor and is_plain) or any(re.search(_RIVAL, text) for text in texts):
                note = "check that it is always the `type()` of a tensor"
            note = note or unit.doubt_about(name, "type", "scalar_type", "Tensor")
            yield Report(edits[0].span, _MESSAGE, Fix(edits, not note, note, needs_torch="1.1"))


def _edits(source: "Source", value: list["Token"]) -> list[ReplaceText]:
    if len(value) == 1 and (declared := source.declaration(value[0])):
        is_auto = declared.type == "auto" and re.fullmatch(_OF_TENSOR, declared.value)
        is_old = is_auto or declared.type.endswith("DeprecatedTypeProperties")
        return [ReplaceText(value[0].span, f"{value[0].text}.scalarType()")] if is_old else []
    ends = [*(at for at, part in enumerate(value) if part.text == ":"), len(value)]
    return [
        ReplaceText(value[end - 3].span, "scalar_type")
        for end in ends
        if re.fullmatch(_OF_TENSOR, "".join(part.text for part in value[:end]))
    ]


_TRIGGERS = ((_CALL, "DeprecatedTypeProperties"), "(?i)dispatch")
rule = TextRule("TOR802", "dispatch-on-type", __doc__, NATIVE_FILES, _TRIGGERS, check, since="2.6")
