"""What PyTorch's C++ headers have lost. `tools/api_index/headers.py` builds the data.

A key is a header (`<THC/THC.h>`), a macro or a name of TH (`AT_CHECK`), a function (`at::symeig`),
a method of `Tensor` (`.symeig`), or a name that no namespace has any more (`::Dimname`).
"""

import gzip
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from torchfix.api import release

FORMAT = 1
PATH = Path(__file__).with_name("headers.json.gz")
# The unqualified names that can only be PyTorch's.
OWN_PREFIX = r"(?:AT|C10|CAFFE2?|TORCH|TH|THC)_|THC[A-Za-z]|TH[A-Z][a-z]"
# The old headers pasted these together, one for each dtype.
_OF_A_DTYPE = r"THCuda\w*(?:Tensor|Storage)\w*|TH[A-Z][a-z]+(?:Tensor|Storage|Blas)(?:_\w+)?"
_END_OF_TH = "1.11"


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(gzip.decompress(PATH.read_bytes()))
    if table["format"] != FORMAT:
        raise ValueError(f"{PATH} has format {table['format']}, not {FORMAT}")
    return table


def named_in(text: str) -> list[str]:
    """The headers that a source may include, without parsing it."""
    return re.findall(r'include\W*[<"]([^>"\n]+)', text)


def lost_in(key: str, target: str) -> str | None:
    """The release in which it went, if the target lacks it."""
    changes: list[str] | None = _table()["changes"].get(key)
    if changes is None:
        return _END_OF_TH if key.startswith("TH") and re.fullmatch(_OF_A_DTYPE, key) else None
    past = [each for each in changes if release(each) <= release(target)]
    return past[-1] if len(past) % 2 else None  # Every second change is a return.


def new_place(header: str, target: str) -> str | None:
    moved: str | None = _table()["moves"].get(header)
    return new_place(moved, target) if moved and lost_in(moved, target) else moved
