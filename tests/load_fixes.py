"""Running TOR501 on a small project, and reading what its fix allowed."""

import ast
import json

from harness import torchfix, write
from saved_contents import RESUME

HEAD = "import argparse, io, pathlib, torch\nimport numpy as np\n"
PARSED = "argparse.ArgumentParser().parse_args()"
NAMESPACE, PATHS, RANGE = {"Namespace"}, {"PosixPath", "WindowsPath"}, {"range"}
NESTED = {"NestedTensor", "_DimRange", "_rebuild_nested_tensor", "_rebuild_njt"}


def records(directory, *options):
    result = torchfix(directory, "--select", "TOR501", "--output-format", "json", *options)
    assert result.status != 2, result.err
    return json.loads(result.out)


def fixed_text(directory, files, name="resume.py", *options):
    """One file after the fix, which a second run must leave as it is."""
    write(directory, {"resume.py": RESUME} | files)
    result = torchfix(directory, "--fix", "--select", "TOR501", *options)
    assert result.status != 2, result.err
    assert torchfix(directory, "--diff", "--select", "TOR501", *options).out == ""
    return (directory / name).read_text()


def allowed(directory, files, name="resume.py", *options):
    """The last names of the objects in each allowlist of one file, after the fix."""
    calls = [
        node
        for node in ast.walk(ast.parse(fixed_text(directory, files, name, *options)))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("safe_globals")
    ]
    return [set(map(_last_name, getattr(call.args[0], "elts", ()))) for call in calls]


def _last_name(entry):
    if isinstance(entry, ast.Starred):
        return "*"
    return ast.unparse(entry.elts[0] if isinstance(entry, ast.Tuple) else entry).rpartition(".")[2]
