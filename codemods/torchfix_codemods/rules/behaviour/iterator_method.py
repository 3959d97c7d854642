"""The iterator of a `DataLoader` has had no `next` method since PyTorch 1.13.

```python
images, labels = iter(loader).next()  # before
images, labels = next(iter(loader))   # after
```

It is reported where the iterator is made by `iter()`, from a `DataLoader` or from something that is
named like one. Prefetchers and other classes with a `next` of their own are left alone. If only
the name shows it, or an attribute holds it, and the project has such a class, the fix is unsafe.
"""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Code,
    Context,
    Fix,
    Module,
    NoFix,
    Replace,
    Report,
    Rule,
    Uses,
    Value,
    ancestry,
    last_name,
    values,
    words,
)
from torchfix_codemods.idioms.instances import always, base_in_torch, has_other_callers
from torchfix_codemods.idioms.own_methods import own_method
from torchfix_codemods.idioms.replaced import is_replaced
from torchfix_codemods.idioms.sharing import directory_of_users

_MESSAGE = "a `DataLoader`'s iterator has no `next` method since PyTorch 1.13"
_MOCKED = r"\.next\s*\.\s*(return_value|side_effect)"
_OTHER_LOADERS = ("mxnet", "paddle", "mindspore", "dali")


def check(module: Module, context: Context) -> Iterator[Report]:
    for use in module.uses("next"):
        call = module.call_of(use)
        if not call or call.args or call.keywords or not isinstance(use, ast.Attribute):
            continue
        if not (found := always(module, use.value, _iterates_a_loader)):
            continue
        is_shown = found.is_closed and always(module, use.value, _iterates_a_data_loader)
        rival = None if is_shown else own_method(module, context, "next")
        note = f"check that this is no `next` of {rival}" if rival else None
        if not note and is_replaced(context, "next"):
            note = "the project assigns a `next` of its own"
        if not note and _has_stand_in(context):
            note = "check that the project's stand-in for a loader has a `__next__`"
        if not note and (has_other_callers(found) or any(map(_iterates_an_own_class, found))):
            note = "check that this is always the iterator of a `DataLoader`"
        fix: Fix | NoFix = NoFix("call the built-in `next` on it")
        if module.is_builtin("next", call) and call.lineno == call.end_lineno:
            fix = Fix([Replace(call, f"next({module.code(use.value)})")], not note, note)
        yield Report(call, _MESSAGE, fix, "warns" if rival else None)


def _has_stand_in(context: Context) -> bool:
    mocking = context.project.search(directory_of_users(context), _MOCKED)
    return bool(mocking) or is_replaced(context, "DataLoader")


def _iterated(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("iter"), [source]) | ast.Call(ast.Attribute(source, "__iter__")):
            return source
    return None


def _iterates_a_data_loader(code: Code) -> bool:
    made = code.module.value(source) if (source := _iterated(code.node)) else code.node
    maker = code.module.resolve(getattr(made, "func", made)) or ""
    return source is not None and maker.startswith("torch.utils.data.")


def _iterates_an_own_class(value: Value) -> bool:
    """Its iterator may answer for `next` in any way."""
    source = _iterated(value.node)
    sources = values(value.module, source) if source else ()
    classes = (each.of for each in sources if each.kind == "made" and isinstance(each.of, Code))
    return not all(base_in_torch(ancestry(cls)) for cls in classes)


def _iterates_a_loader(code: Code) -> bool:
    """Or something that is named like one."""
    if not (source := _iterated(code.node)):
        return False
    name = "".join(words(last_name(getattr(source, "value", source)) + last_name(source)))
    is_named = "loader" in name or "dl" in words(last_name(source))
    is_foreign = any(other in code.module.text for other in _OTHER_LOADERS)
    return (is_named and not is_foreign) or _iterates_a_data_loader(code)


rule = Rule("TOR554", "iterator-method", __doc__, (Uses("next"), "iter"), check, since="1.13")
