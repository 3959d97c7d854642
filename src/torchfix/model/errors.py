"""The failures that users are told about in one line."""

from torchfix.model.credentials import masked_data


class UsageError(Exception):
    """A bad option or setting. It stops the run."""

    def __init__(self, *said: object) -> None:
        super().__init__(*masked_data(said))


class SourceError(Exception):
    """A file that cannot be analysed or rewritten. It costs that file only."""

    def __init__(self, *said: object) -> None:
        super().__init__(*masked_data(said))


class Templated(SourceError):
    """A project file that another tool has yet to fill in. It is named, but fails nothing."""


class CodemodError(SourceError):
    """A fault in a user's own codemod, with its place there."""
