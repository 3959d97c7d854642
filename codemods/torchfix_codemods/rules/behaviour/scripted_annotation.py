"""TorchScript refuses an annotation of `self.x` in any method but `__init__`.

```python
self.mean: Tensor = x.mean()  # before
self.mean = x.mean()          # after
```

It is reported in `forward`, in exported methods and in the methods that those call, if a file of
the sub-project both scripts something and names the class. It only warns unless the class is seen
to be what is scripted, or a part of that. Python ignores such an annotation, so the fix drops it.
There is none for an empty list or dict, whose type TorchScript would then not know.
"""

import ast
from collections.abc import Iterable, Iterator

from torchfix.api import (
    Context,
    Fix,
    Function,
    InsertAfter,
    Module,
    NoFix,
    RemoveStatement,
    Report,
    Rule,
    Severity,
    Uses,
    argument_values,
    dotted,
    enclosing_class,
    last_name,
    method,
)
from torchfix_codemods.idioms.torchscript import SKIPS, files_that_script, is_marked

_MESSAGE = "TorchScript refuses an annotation of an attribute outside `__init__`"


def check(module: Module, context: Context) -> Iterator[Report]:
    for node in module.tree.all(ast.AnnAssign):
        if not isinstance(node.target, ast.Attribute) or dotted(node.target.value) != "self":
            continue
        function, cls = module.tree.body_scope(node), enclosing_class(module, node)
        if not node.value or not cls or getattr(function, "name", "") == "__init__":
            continue
        is_compiled = function in module.fact(_compiled, cls)
        if is_compiled and (severity := _severity(module, context, cls)):
            yield Report(node, _MESSAGE, _fix(module, node, node.value), severity)


def _compiled(module: Module, cls: ast.ClassDef) -> list[Function]:
    """The methods that are compiled when an instance is scripted."""
    functions = (part for part in cls.body if isinstance(part, Function))
    found = [each for each in functions if is_marked(module, each, ("torch.jit.export",))]
    found += filter(None, [method(module, cls, "forward")])
    for function in found:
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute) and dotted(node.value) == "self":
                called = method(module, cls, node.attr)
                if called and called not in found and called.name != "__init__":
                    if not is_marked(module, called, SKIPS):
                        found.append(called)
    return found


def _severity(module: Module, context: Context, cls: ast.ClassDef) -> Severity | None:
    """None if all that is scripted is made on the spot, and does not hold the class."""
    project, is_possible = context.project, False
    paths = files_that_script(context)
    others = (project.module(path) for path in paths if project.has_words(path, cls.name))
    for other in filter(None, (module, *others)):
        uses = other.uses_or_aliases(cls.name)
        classes = {c.name: c for each in (module, other) for c in each.tree.all(ast.ClassDef)}
        for given in _scripted(other) if uses else ():
            if not _names_in(other.sources(given), classes).isdisjoint(map(last_name, uses)):
                return "breaks"
            match given:
                case ast.Call(ast.Name(name), [], []) if name in classes:
                    continue
            is_possible = True
    return "warns" if is_possible else None


def _scripted(module: Module) -> list[ast.expr]:
    calls = module.calls("torch.jit.script")
    methods = (use for use in module.uses("to_torchscript") if isinstance(use, ast.Attribute))
    return [*(v for call in calls for v in argument_values(call)[:1]), *(m.value for m in methods)]


def _names_in(nodes: Iterable[ast.AST], classes: dict[str, ast.ClassDef]) -> set[str]:
    """With those in the classes that they name."""
    names = [*{*map(last_name, nodes)}]
    for name in names:
        parts = ast.walk(classes[name]) if name in classes else ()
        names += {*map(last_name, parts)} - {*names}
    return {*names}


def _fix(module: Module, node: ast.AnnAssign, value: ast.expr) -> Fix | NoFix:
    if node.lineno != node.end_lineno:
        return NoFix("delete the annotation, or move it to `__init__`")
    if any(map(_is_untyped, ast.walk(value))):
        return NoFix("an empty container needs its type; give both to `torch.jit.annotate`")
    code = module.code(value)
    if isinstance(value, ast.NamedExpr):
        code = f"({code})"
    return Fix([InsertAfter(node, f"{module.code(node.target)} = {code}"), RemoveStatement(node)])


def _is_untyped(node: ast.AST) -> bool:
    """TorchScript takes an empty list or dict for one of tensors."""
    match node:
        case ast.List([]) | ast.Dict([]) | ast.Call(ast.Name("list" | "dict"), [], []):
            return True
    return False


rule = Rule(
    "TOR563",
    "scripted-annotation",
    __doc__,
    (Uses("self"), Uses("forward", "jit")),
    check,
    until="2.16",
)
