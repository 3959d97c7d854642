"""Whether a fix's old and new code mean, where they stand, what its rule takes them for."""

import ast
import builtins
import contextlib
from collections.abc import Iterator

from torchfix.analysis.imports import is_imported_at
from torchfix.analysis.module import Certainty, Module
from torchfix.analysis.rivals import Rival, rival, rival_to_new
from torchfix.analysis.scopes import Scopes
from torchfix.analysis.tree import Tree, end
from torchfix.model import edits
from torchfix.model.reports import Fix, NoFix, Report
from torchfix.rewriting.directives import prose


def vetted(module: Module, report: Report) -> Report | None:
    """What holds for every rule. None if the finding is about something of the project's own."""
    assert isinstance(report.node, ast.AST)
    if any(found.certainty is Certainty.SURE for _, found in _rivals_to_old(module, report.node)):
        return None
    if not isinstance(fix := report.fix, Fix):
        return report
    made = [edit for edit in fix.edits if isinstance(edit, edits.SourceEdit)]
    new: _New = [(edit.node, tree) for edit in made if (tree := _parsed(edit))]
    if problem := next(_problems(module, new), None):
        return report._replace(fix=NoFix(f"the fix needs {problem}; make it by hand"))
    if any(_drops_a_comment(module, edit, made) for edit in made):
        return report._replace(fix=NoFix("a comment is in the way; make the fix by hand"))
    places = dict.fromkeys([report.node, *(edit.node for edit in made)])
    rivals = [each for place in places for each in _rivals_to_old(module, place, True)]
    note = None
    if rivals := [*rivals, *_rivals_to_new(module, new)]:
        name, (certainty, source) = max(rivals, key=lambda each: each[1])
        if certainty is Certainty.SURE:
            return report._replace(fix=NoFix(f"{source} rebinds `{name}`; make the fix by hand"))
        note = f"check that {source} does not rebind `{name}`"
    elif any(_is_printed(module, edit.node) for edit in made):
        note = "the f-string prints this code, so its text changes"
    return report._replace(fix=fix._replace(safe=False, note=note)) if note and fix.safe else report


_New = list[tuple[ast.AST, Tree]]  # Each piece of new code, with its place.


def _parsed(edit: edits.SourceEdit) -> Tree | None:
    code = getattr(edit, "code", None) or getattr(edit, "template", "")
    if isinstance(edit, edits.WrapInCall):
        code = ", ".join(f"{function}()" for function in edit.functions)
    elif isinstance(edit, edits.ExtendList):
        code = ", ".join(edit.codes)
    with contextlib.suppress(SyntaxError):  # The rewriter says so.
        return Tree(ast.parse(code)) if code else None
    return None


def _free_names(new: _New) -> Iterator[tuple[ast.AST, str, ast.AST]]:
    """Those that the fix does not bind itself, each with its place and with what holds it."""
    bound = {name for _, tree in new for name, _ in Scopes(tree).all()}
    for place, tree in new:
        for node in tree.all(ast.Name):
            if node.id not in bound:
                yield place, node.id, tree.parent(node)


def _problems(module: Module, new: _New) -> Iterator[str]:
    for place, name, holder in _free_names(new):
        is_called = isinstance(holder, ast.Call) and getattr(holder.func, "id", None) == name
        if name in module.library.packages:
            if not is_imported_at(module, name, place) and not _is_beside(module, name, place):
                yield f"`{name}`, which may be unbound, or mean something else, here"
        elif is_called and hasattr(builtins, name):
            if any(b.imported != f"builtins.{name}" for b in module.scopes.visible(name, place)):
                if ast.dump(holder) not in map(ast.dump, _beside(module, place)):
                    yield f"`{name}`, which is redefined here"
    for place, tree in new:
        if _fields_around(module, place)[1:] and any(map(_is_text, ast.walk(tree.root))):
            yield "quotes, which nested f-strings have used up"


def _drops_a_comment(module: Module, edit: edits.SourceEdit, made: list[edits.SourceEdit]) -> bool:
    if not isinstance(edit, edits.Replace) or "#" not in module.code(edit.node):
        return False
    written = "\n".join(getattr(each, "code", "") for each in made)
    inner_lines = range(edit.node.lineno, end(edit.node)[0])
    return any(prose(module.comments.get(line, "")) not in written for line in inner_lines)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)


def _is_beside(module: Module, name: str, place: ast.AST) -> bool:
    """Code that is copied from the same statement means what it meant there."""
    return any(getattr(node, "id", None) == name for node in _beside(module, place))


def _beside(module: Module, place: ast.AST) -> Iterator[ast.AST]:
    parts = ast.iter_child_nodes(module.tree.statement(place))
    own = (p for p in parts if not isinstance(p, ast.stmt | ast.ExceptHandler | ast.match_case))
    return (node for part in own for node in ast.walk(part))


def _rivals_to_old(
    module: Module, place: ast.AST, or_of_call: bool = False
) -> Iterator[tuple[str, Rival]]:
    """To the imported name that a place starts with, or else that of the call it is passed to."""
    node = place
    while isinstance(node, ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Name) and (meaning := module.resolve(node)):
        if (value := module.value(node)) is not node:  # As after `alias = name`.
            yield from _rivals_to_old(module, value)
        if module.reaching(node).bindings or meaning == node.id:
            yield from ((node.id, r) for r in [rival(module, node.id, meaning, node)] if r)
            return
    if or_of_call and isinstance(place, ast.expr | ast.keyword):
        if isinstance(holder := module.tree.parent(place), ast.Call | ast.keyword):
            yield from _rivals_to_old(module, holder, isinstance(holder, ast.keyword))


def _rivals_to_new(module: Module, new: _New) -> Iterator[tuple[str, Rival]]:
    for place, tree in new:
        for name, binding in Scopes(tree).imports:
            if found := rival_to_new(module, name, binding.imported or "", place):
                yield name, found
    for place, name, _ in _free_names(new):
        meanings = {binding.imported for binding in module.scopes.visible(name, place)}
        if not meanings and (hasattr(builtins, name) or name in module.library.packages):
            meanings = {f"builtins.{name}" if hasattr(builtins, name) else name}
        for meaning in filter(None, meanings):
            found = rival(module, name, meaning, place)
            if found and not _is_beside(module, name, place):
                yield name, found


def _fields_around(module: Module, node: ast.AST) -> list[ast.expr]:
    """The expression in each f-string that holds the node."""
    links = module.tree.links(node) if module.tree.is_in_f_string(node) else ()
    fields = (link.parent for link in links if link.field == "value")
    return [field.value for field in fields if isinstance(field, ast.FormattedValue)]


def _is_printed(module: Module, node: ast.AST) -> bool:
    """Whether it is within a field such as `{x=}`."""
    for field in _fields_around(module, node):
        line, offset = end(field.elts[-1] if isinstance(field, ast.Tuple) else field)
        rest = module.lines[line - 1][module.column((line, offset)) :]
        if rest.lstrip(" \t,)").startswith("="):
            return True
    return False
