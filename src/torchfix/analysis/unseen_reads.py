"""Reads of a global that are not names in the tree: in strings, comments, or looked up by text."""

import ast
import contextlib
import re

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.analysis.tree import dotted, string
from torchfix.model.errors import SourceError

# `--amp` and `torch is needed` are Python too, but were not meant to be.
_PROSE = ast.UnaryOp | ast.Compare | ast.BoolOp | ast.Sub | ast.Div | ast.Add | ast.Mod
_RUNS_IN_NOTEBOOK = '"run.i.'  # As `Magics` writes `%run -i`, which shares all of its globals.


def looks_up_by_text(module: Module) -> bool:
    """Whether it may read any of its globals, as `eval(config["init"])` does."""
    return module.fact(_looks_up_by_text)


def _looks_up_by_text(module: Module) -> bool:
    tree = module.tree
    if _RUNS_IN_NOTEBOOK in module.text:
        return True
    if any(len(call.args) == 1 for call in module.calls("builtins.eval", "builtins.exec")):
        return True
    at_top = (c for c in module.calls("builtins.locals", "builtins.vars") if not c.args)
    tables = [c for c in at_top if tree.body_scope(c) is tree.root]
    for table in [*tables, *module.calls("builtins.globals")]:
        match tree.parent(table):
            case ast.Attribute(attr="update") | ast.Subscript(ctx=ast.Store()):
                continue
        return True
    own = (tree.parent(use) for use in module.references("sys.modules"))
    return any(isinstance(e, ast.Subscript) and dotted(e.slice) == "__name__" for e in own)


def is_quoted(module: Module, name: str) -> bool:
    """In a string that may be an annotation, an entry of `__all__`, or code to run or time."""
    quoted = re.compile(rf"\b{name}[.\[(]")
    constants = module.tree.all(ast.Constant)
    texts = (string(c) for c in constants if not isinstance(module.tree.parent(c), ast.Expr))
    return (
        any(quoted.search(t) or _is_code_with(t, name) for t in texts if t and name in t)
        or is_in_doctest(module, name)
        or re.search(rf"# *type:(?! *ignore).*(?<![\w.]){name}\b", module.text) is not None
    )


def _is_code_with(text: str, name: str) -> bool:
    with contextlib.suppress(SourceError):
        for node in ast.walk(parse(text.strip().encode(errors="replace")).root):
            if not isinstance(node, _PROSE) and not isinstance(getattr(node, "op", None), _PROSE):
                parts = ast.iter_child_nodes(node)
                if any(name in (dotted(p), getattr(p, "name", None)) for p in parts):
                    return True
    return False


def is_in_doctest(module: Module, name: str) -> bool:
    """A doctest starts with the globals of its module, unless it imports the name itself."""
    if ">>>" not in module.text:
        return False
    for text in filter(None, map(string, module.tree.all(ast.Constant))):
        lines = re.findall(rf"(?m)^[ \t]*(?:>>>|\.\.\.) (.*(?<![\w.]){name}\b)", text)
        if lines and not re.match(r"(from \S+ )?import ", lines[0]):
            return True
    return False
