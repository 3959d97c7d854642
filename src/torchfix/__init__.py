"""Upgrades PyTorch code. Rule authors import `torchfix.api`; programs import these names."""

from torchfix.integrations.library import Checker, Result, check_source, fix_source
from torchfix.model.about import __version__
from torchfix.model.errors import SourceError, UsageError
from torchfix.model.findings import Finding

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
