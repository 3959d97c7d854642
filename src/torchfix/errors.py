"""The failures that users are told about in one line."""


class UsageError(Exception):
    """A bad option or setting. It stops the run."""


class SourceError(Exception):
    """A file that cannot be analysed or rewritten. It costs that file only."""
