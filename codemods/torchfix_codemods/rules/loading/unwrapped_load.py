"""`torch.load` refuses whatever is not on its allowlist. Since PyTorch 2.6 that means an
`argparse.Namespace`, a NumPy value or a config object, and since 2.15 nested tensors too. The fix
allows what the load's file holds, and no more:

```python
with torch.serialization.safe_globals([(argparse.Namespace, "argparse.Namespace")]):
    state = torch.load(path)
```

An entry is a pair because leaving a block removes its entries, whoever else had added them. Where a
block will not do, as with threads or a torch before 2.6, the file calls `add_safe_globals` once.

What a file holds comes from the `torch.save` that writes it, from the file itself, and from a
[trace](trace.md). With no such evidence, a load is left alone if its sub-project saves checkpoints
and uses no nested tensors. Any other is wrapped for nested tensors, as a precaution that imports
`torch._dynamo`. [Checkpoints](checkpoints.md) has the details, the options and the limits.

### Safe fixes

- Names that give a hostile file nothing: the standard library's data types, and the project's enums
  and data classes that have no hooks.
- `weights_only=False`, where a function loads the buffer that it has just saved.

### Unsafe fixes

- NumPy values, even scalars: their names let a file read the process's memory. Saving `float(x)` or
  a tensor avoids that.
- OmegaConf's containers, through which a file can read the environment.
- Any other class, such as those of a whole model, or one with a setter or a `__post_init__`.
- `weights_only=False` in `__setstate__`, whose bytes come from a pickle.

### Reported, not fixed

- What no allowlist lets through: a filled `defaultdict`, a `deque`, a subclass of `dict` or `list`,
  an optimiser object, `pickle_protocol=4` or later, and any name that can run code. Change the
  save, and pass `weights_only=False` for old files that you trust.
- An object whose classes the source does not all show. `--checkpoints` then lists them.

### Left alone

- Unrestricted loads, and those that are tried again without the restriction.
- Loads whose names the project allows already.
- Fallbacks for releases that lack `safe_globals` or `weights_only`.
- Tests that expect the load to be refused.
"""

from collections.abc import Iterator

from torchfix.api import TRACED, Context, Module, Option, Report, Rule, Uses
from torchfix_codemods.idioms.loading import FROM_URL, LOAD

WRAP_LOADS = Option(
    "wrap-loads",
    ("default", "always", "auto", "never"),
    "Which loads TOR501 wraps. auto: those that need it. default: also those of unknown files.",
    former_name="nested-tensors",
)

NAMED_HELPER = Option(
    "nested-tensor-helper",
    (),
    "The dotted name of your own helper, with which TOR501 allows nested tensors.",
)


def check(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.loading._load_reports import reports

    choice = context.settings.choice
    if choice(WRAP_LOADS) != "never":
        yield from reports(module, context, choice(WRAP_LOADS), choice(NAMED_HELPER))


rule = Rule(
    code="TOR501",
    name="unwrapped-load",
    doc=__doc__,
    triggers=((Uses(*LOAD, *FROM_URL), "torch_load", TRACED),),
    check=check,
    options=(WRAP_LOADS, NAMED_HELPER),
    since="2.6",
    settled="weights_only=False",
)
