"""Whether a project uses nested tensors."""

from pathlib import Path

from torchfix.api import Project
from torchfix_codemods.releases.rows import last_part

_SIGNS = (
    "torch.jagged",
    "torch.nested.as_nested_tensor",
    "torch.nested.masked_select",
    "torch.nested.narrow",
    "torch.nested.nested_tensor",
    "torch.nested.nested_tensor_from_jagged",
    "torch.nested.to_padded_tensor",
    "torch._nested_tensor_from_mask",
    "torch._nested_tensor_from_tensor_list",
)


def uses_nested_tensors(project: Project, directory: Path) -> bool:
    """Our own helpers are no sign: they touch only `torch.nested._internal`."""
    for path in project.files_with(directory, tuple(map(last_part, _SIGNS)), "torch"):
        if any(project.has_words(path, *sign.split(".")[1:]) for sign in _SIGNS):
            if (module := project.module(path)) and module.references(*_SIGNS):
                return True
    return False
