"""What a hostile file gains when a name is allowed."""

import re

from torchfix_codemods.checkpoints.contents import (
    NUMPY_ARRAYS,
    NUMPY_DTYPES,
    NUMPY_SCALARS,
    Needed,
)

DTENSOR = "torch.distributed.tensor.DTensor"  # Importing it makes PyTorch allow its parts.
# Each builds data from data, and does nothing else.
_BY_MODULE = {
    "argparse": "Namespace",
    "array": "array",
    "builtins": "bool bytes dict float frozenset int list range slice str tuple",
    "collections": "defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "pathlib": "PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "pathlib._local": "PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "random": "Random",
    "torch.torch_version": "TorchVersion",
    "types": "SimpleNamespace",
    "typing": "Any",
    "uuid": "UUID",
}
SAFE = frozenset(
    f"{module}.{name}" for module, names in _BY_MODULE.items() for name in names.split()
) | {DTENSOR}

# Even a scalar's names will do: a file can give a dtype a state that makes its bytes a pointer.
_HAZARDS = {"numpy": "read memory through NumPy", "omegaconf": "read the environment"}
_OF_NUMPY = {
    r"numpy\.(dtype|dtypes\.\w+)": NUMPY_DTYPES,
    r"numpy\._?core\.multiarray\.scalar": NUMPY_SCALARS,
    r"numpy\.(ndarray|_?core\.multiarray\._reconstruct)": NUMPY_ARRAYS,
}


def entry_for(name: str) -> Needed:
    """For a name that the project does not define."""
    name = next((entry for each, entry in _OF_NUMPY.items() if re.fullmatch(each, name)), name)
    hazard = _HAZARDS.get(name.partition(".")[0], calling(name.rpartition(".")[2]))
    return Needed(name, "" if name in SAFE else hazard)


def calling(name: str) -> str:
    return f"call `{name}` with values of its own"
