"""The commands that start jobs on several GPUs, or that roll NCCL back."""

import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Project
from torchfix.api.plans import Place
from torchfix_codemods.jobs.launchers.commands import lines_with
from torchfix_codemods.releases.variables import NCCL_SWITCH

_WORDS = ("torchrun", "distributed", "accelerate", "deepspeed", NCCL_SWITCH)
_LAUNCH = (
    r"(?m)(?<![\w.-])(torchrun|torch\.distributed\.(?:run|launch)|accelerate launch)(?![\w./=-])"
    # It is a package too, so it counts only at the start of a command.
    r"|(?:^|[;&:])[ \t]*(deepspeed) +(?:--|\S+\.py)"
)
_ROLLBACK = rf"""{NCCL_SWITCH}["']?[ =:]+["']?(\$\{{{NCCL_SWITCH}:?-)?0\b"""


def launches_in(project: Project, path: Path) -> Iterator[Place]:
    """The first of each kind."""
    said = set()
    for line in lines_with(project, path, *_WORDS):
        if match := re.search(_ROLLBACK, line.code):
            text = f"stays on the old backend with `{NCCL_SWITCH}=0`; run the canary without that"
        elif match := re.search(_LAUNCH, line.code):
            text = f"starts a job with `{match[1] or match[2]}`"
        if match and text not in said:
            said.add(text)
            yield Place(path, line.number_of(match), text)
