"""Applying edits to Python source, in its own style. A check loads only `directives`."""
