"""The load helpers that earlier releases wrote into users' code."""

import ast

from harness import FIXTURES


def former_helper(case, name):
    """`case` is "entries", "block" or "names"."""
    text = (FIXTURES / f"before/TOR501/leave_former_helpers/{case}.py").read_text()
    function = next(node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return ast.get_source_segment(text, function).replace(function.name, name) + "\n"


def released_helper():
    return former_helper("names", "_safe_globals")
