"""The engine and command line of torchfix. Rule authors import `torchfix.api`."""

__version__ = "0.1.0"
