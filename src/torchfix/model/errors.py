"""The failures that users are told about in one line."""

from torchfix.model.credentials import masked


class _Told(Exception):
    def __init__(self, *said: object) -> None:
        super().__init__(*(masked(each) if isinstance(each, str) else each for each in said))


class UsageError(_Told):
    """A bad option or setting. It stops the run."""


class SourceError(_Told):
    """A file that cannot be analysed or rewritten. It costs that file only."""


class Templated(SourceError):
    """A project file that another tool has yet to fill in. It is named, but fails nothing."""


class CodemodError(SourceError):
    """A fault in a user's own codemod, with its place there."""
