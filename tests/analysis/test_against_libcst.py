"""Our name resolution beside LibCST's, on real code: by default, part of the standard library."""

import ast
import os
import sysconfig
from pathlib import Path

import libcst as cst
import pytest
from libcst import metadata

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse

_LIBRARY = Path(sysconfig.get_path("stdlib"))
_NAMES = (
    "asyncio/subprocess.py",
    "concurrent/futures/process.py",
    "site.py",
    "uuid.py",
    "getpass.py",
)
_CORPUS = os.environ.get("TORCHFIX_CORPUS")
FILES = sorted(Path(_CORPUS).rglob("*.py")) if _CORPUS else [_LIBRARY / name for name in _NAMES]


def libcst_imports(source):
    """For each place, what LibCST says that the name there may mean."""
    wrapper = metadata.MetadataWrapper(cst.parse_module(source), unsafe_skip_copy=True)
    places = wrapper.resolve(metadata.PositionProvider)
    found = {}
    for node, names in wrapper.resolve(metadata.QualifiedNameProvider).items():
        if isinstance(node, cst.Name):
            start, end = places[node].start, places[node].end
            found[start.line, start.column, end.column] = names() if callable(names) else names
    return found


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_imported_names_agree(path):
    source = path.read_bytes()
    module, theirs = Module(parse(source)), libcst_imports(source)
    in_f_string = {n for text in module.tree.all(ast.JoinedStr) for n in ast.walk(text)}
    disagreements, agreed = [], 0
    for node in module.tree.all(ast.Name):
        if not isinstance(node.ctx, ast.Load) or node in in_f_string:
            continue
        columns = [
            module.column((node.lineno, at)) for at in (node.col_offset, node.end_col_offset)
        ]
        names = theirs[(node.lineno, *columns)]
        imported = {name.name for name in names if name.source.name == "IMPORT"}
        ours = {binding.imported for binding in module.reaching(node).bindings} - {None}
        # LibCST lists every earlier binding. We follow the flow, so ours may be fewer, but only
        # where the name has rivals.
        if ours == imported:
            agreed += bool(ours)
        elif len(module.scopes.visible(node.id, node)) < 2:
            disagreements.append((node.lineno, node.id, ours, imported))
    assert disagreements == []
    assert agreed or _CORPUS
