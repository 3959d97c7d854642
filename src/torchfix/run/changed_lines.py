"""The changed code of a Python file, and the lines on which a run can show that it ran."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchfix.analysis.parsing import parse
from torchfix.analysis.tree import end, start
from torchfix.model.errors import SourceError
from torchfix.model.line_diff import LineMatcher

_STATEMENT = ast.stmt | ast.ExceptHandler
# The parts of a statement that it may run without.
_SKIPPABLE = {
    ast.Assert: ("msg",),
    ast.BoolOp: ("values",),
    ast.DictComp: ("key", "value"),
    ast.GeneratorExp: ("elt",),
    ast.IfExp: ("body", "orelse"),
    ast.Lambda: ("body",),
    ast.ListComp: ("elt",),
    ast.SetComp: ("elt",),
    ast.comprehension: ("ifs",),
    ast.match_case: ("pattern", "guard"),
}


class Changed(NamedTuple):
    line: int  # The first that changed.
    shown_by: Sequence[int]  # It ran if one of these did. None can, as in `if a: changed()`.


class _Piece(NamedTuple):
    """A statement without its blocks, or a skippable part of one."""

    node: ast.AST
    lines: range
    shown_by: list[int]


def changed_code(old: bytes, new: bytes) -> list[Changed]:
    """Indentation does not count. It raises if `new` cannot be parsed."""
    before, after = ([line.strip() for line in side.splitlines()] for side in (old, new))
    steps = LineMatcher(before, after).get_opcodes()
    edits = [places for step, *places in steps if step != "equal"]
    gone = {n + 1 for first, last, _, _ in edits for n in range(first, last)}
    written = {n + 1 for _, _, first, last in edits for n in range(first, last)}
    below_a_cut = {first + 1 for _, _, first, last in edits if first == last}
    try:  # A piece may only share a changed line.
        kept = {ast.dump(p.node) for p in _pieces(old) if not gone.isdisjoint(p.lines)}
    except SourceError:
        kept = set()
    found = []
    for node, lines, shown_by in _pieces(new):
        hit = written.intersection(lines) | below_a_cut.intersection(lines[1:])
        if hit and (shown_by or ast.dump(node) not in kept):
            found.append(Changed(min(hit), shown_by))
    return found


def _pieces(source: bytes) -> Iterator[_Piece]:
    taken: set[int] = set()  # The lines that other code runs first.
    pending: list[ast.AST] = [*reversed(parse(source).root.body)]
    while pending:
        own, inner = _divided(node := pending.pop())
        pending += sorted(inner, key=start, reverse=True)
        starts = {start(each)[0] for each in own}
        # A method is called on the line of its name.
        starts |= {end(each)[0] for each in own if isinstance(each, ast.Attribute)}
        has_blocks = any(isinstance(each, _STATEMENT | ast.pattern) for each in inner)
        last = max([*starts, *(end(each)[0] for each in own[has_blocks:])])
        lines = range(min(starts), last + 1)
        if not _is_idle(node):
            yield _Piece(node, lines, sorted(starts - taken))
        taken |= starts


def _divided(piece: ast.AST) -> tuple[list[ast.AST], list[ast.AST]]:
    """The nodes that have a place and are its own, itself first, and the pieces inside it."""
    own, inner = [piece], list[ast.AST]()
    unpacked = set()  # As in the lists that fixes write. Such a generator is run on the spot.
    for node in own:
        if isinstance(node, ast.Starred) and isinstance(node.value, ast.GeneratorExp):
            unpacked.add(node.value)
        for field, value in ast.iter_fields(node):
            for index, part in enumerate(value if isinstance(value, list) else [value]):
                is_skippable = field in _SKIPPABLE.get(type(node), ()) and node not in unpacked
                is_skippable = is_skippable and (field, index) != ("values", 0)
                if isinstance(part, ast.AST):
                    (inner if is_skippable or isinstance(part, _STATEMENT) else own).append(part)
    return [node for node in own if hasattr(node, "lineno")], inner


def _is_idle(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Global | ast.Nonlocal)
