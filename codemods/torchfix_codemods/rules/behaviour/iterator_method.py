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
from functools import partial

from torchfix.api import Context, Fix, Module, NoFix, Replace, Report, Rule, Uses, last_name, words

_MESSAGE = "a `DataLoader`'s iterator has no `next` method since PyTorch 1.13"
_OTHER_LOADERS = ("mxnet", "paddle", "mindspore", "dali")


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.idioms.own_methods import own_method
    from torchfix_codemods.rules.behaviour._origins import always

    for use in module.uses("next"):
        call = module.call_of(use)
        if not call or call.args or call.keywords or not isinstance(use, ast.Attribute):
            continue
        if always(module, use.value, lambda value: _iterates_a_loader(module, value)):
            fix: Fix | NoFix = NoFix("call the built-in `next` on it")
            if module.is_builtin("next", call) and call.lineno == call.end_lineno:
                fix = Fix([Replace(call, f"next({module.code(use.value)})")])
            by_class = partial(_iterates_a_loader, module, by_name=False)
            is_shown = always(module, use.value, by_class, surely=True)
            if is_shown or not (rival := own_method(module, context, "next")):
                yield Report(call, _MESSAGE, fix)
                continue
            if isinstance(fix, Fix):
                fix = fix._replace(safe=False, note=f"check that this is no `next` of {rival}")
            yield Report(call, _MESSAGE, fix, "warns")


def _iterates_a_loader(module: Module, node: ast.expr, by_name: bool = True) -> bool:
    match node:
        case ast.Call(ast.Name("iter"), [source]) | ast.Call(ast.Attribute(source, "__iter__")):
            made = module.value(source)
            if (module.resolve(getattr(made, "func", made)) or "").startswith("torch.utils.data."):
                return True
            name = "".join(words(last_name(getattr(source, "value", source)) + last_name(source)))
            is_named = "loader" in name or "dl" in words(last_name(source))
            return (
                by_name and is_named and not any(other in module.text for other in _OTHER_LOADERS)
            )
    return False


rule = Rule("TOR554", "iterator-method", __doc__, (Uses("next"), "iter"), check, since="1.13")
