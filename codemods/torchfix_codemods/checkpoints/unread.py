"""Checkpoints that need something, in a project that has no load to give it to."""

from collections.abc import Iterator, Mapping

from torchfix.api import Context, Finding, Project, is_notebook
from torchfix_codemods.checkpoints.inspection import Inspection
from torchfix_codemods.idioms.loading import LOAD

_ELSEWHERE = (
    "this project has no `torch.load` to wrap; `torchfix inspect` prints the code to run before "
    "another package loads it"
)


def unread(inspected: Mapping[str, Inspection], context: Context) -> Iterator[tuple[str, Finding]]:
    has_loads = context.settings.aliases or _has_loads(context.project)
    for name, found in inspected.items():
        verdict = found.on(context.target)
        if verdict.status != "loads" and not (has_loads and found.loader == "torch.load"):
            message = f"`{found.loader}` refuses this file in PyTorch {context.target}"
            finding = Finding(1, 1, 1, 1, "TOR501", "unwrapped-load", message, "")
            yield name, finding.without_fix(verdict.reason or _ELSEWHERE)


def _has_loads(project: Project) -> bool:
    modules = filter(None, map(project.module, project.files_with(project.root, "load", "torch")))
    return any(module.references(*LOAD) for module in modules) or any(
        project.has_words(path, "load", "torch") for path in filter(is_notebook, project.files)
    )
