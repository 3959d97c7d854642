"""Upgrades PyTorch code. Rule authors import `torchfix.api`; programs import these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from torchfix.model.about import __version__
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.findings import Finding

if TYPE_CHECKING:
    from torchfix.integrations.library import Checker, Result, check_source, fix_source

__all__ = [
    "Checker",
    "Finding",
    "Result",
    "SourceError",
    "UsageError",
    "__version__",
    "check_source",
    "fix_source",
]


def __getattr__(name: str) -> object:
    """These load the rules, which import this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("torchfix.integrations.library"), name)
