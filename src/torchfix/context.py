"""What a rule may know besides the file's own text."""

from pathlib import Path
from typing import NamedTuple

from torchfix.settings import Settings
from torchfix.sources.declarations import Declaration, release
from torchfix.sources.project import Project


class Context(NamedTuple):
    path: Path  # Absolute.
    settings: Settings
    project: Project
    from_stdin: bool = False

    def support_before(self, version: str) -> Declaration | None:
        """The setting or requirement by which this file must run on a torch before `version`."""
        minimum = self.settings.min_torch
        if minimum:
            declared: Declaration | None = Declaration("min-torch", minimum, release(minimum))
        else:
            declared = self.project.torch_declaration(self.path.parent)
        return declared if declared and declared.oldest < release(version) else None

    def is_test(self) -> bool:
        return self.project.is_test(self.path)
