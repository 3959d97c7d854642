"""Checkpoints that need something, in a project that has no load to give it to."""

from collections.abc import Iterator, Mapping

from torchfix.api import Context, Finding, is_notebook
from torchfix_codemods.checkpoints.inspection import Inspection

_LOAD = r"\b(torch|th|t|serialization)\.load\b|from torch(\.serialization)? import .*\bload\b"
_ELSEWHERE = (
    "this project has no `torch.load` to wrap; `torchfix inspect` prints the code to run before "
    "another package loads it"
)


def unread(inspected: Mapping[str, Inspection], context: Context) -> Iterator[tuple[str, Finding]]:
    project = context.project
    sources = [*project.python_files, *filter(is_notebook, project.files)]
    has_loads = context.settings.aliases or any(project.mentions(p, (_LOAD,)) for p in sources)
    for name, found in inspected.items():
        verdict = found.on(context.target)
        if verdict.status != "loads" and not (has_loads and found.loader == "torch.load"):
            message = f"`{found.loader}` refuses this file in PyTorch {context.target}"
            finding = Finding(1, 1, 1, 1, "TOR501", "unwrapped-load", message, "")
            yield name, finding.without_fix(verdict.reason or _ELSEWHERE)
