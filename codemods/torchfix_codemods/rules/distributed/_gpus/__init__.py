"""Which GPU a program means: how it is spelled, where it is chosen and what it may be."""
