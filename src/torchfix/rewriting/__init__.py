"""Edits to Python source. Only `edits` may be imported without loading LibCST."""
