"""What a checkpoint holds and where it loads, found without torch and without unpickling."""

from torchfix_codemods.checkpoints.allowlist import RELEASES
from torchfix_codemods.checkpoints.formats import find_checkpoints
from torchfix_codemods.checkpoints.inspection import Inspection, Verdict, inspect
from torchfix_codemods.checkpoints.pickles import Unreadable

__all__ = ["RELEASES", "Inspection", "Unreadable", "Verdict", "find_checkpoints", "inspect"]
