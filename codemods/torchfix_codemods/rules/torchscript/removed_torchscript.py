"""The rules on the names of TorchScript that can be rewritten."""

from collections.abc import Iterator

from torchfix.api import Context, Module, Report, Rule, Uses
from torchfix_codemods.idioms.torchscript import REWRITTEN

_USE = """A use of TorchScript, which 2.16 removes.

Every fix is unsafe: plain Python may be slower, and an exported program is another file format.

| Old | New |
|---|---|
| `@torch.jit.script`, `@torch.jit.interface` | No decorator |
| `@torch.jit.script` on a function that may be traced | `@torch.jit.script_if_tracing` |
| `ScriptModule` with `@script_method` | `nn.Module`, with the same state dict |
| `script(model)` or `trace(model, x)`, only run | `model` |
| `trace(model, x)`, only saved | `torch.export.export(model, (x,))` and `torch.export.save` |

The result is followed through the project. It is reported instead if it is shipped, if its `.graph`
or `.code` is read, if a test checks it, or if its code means something else in Python.
[TorchScript](torchscript.md) lists the cases. `# noqa: TOR101` also covers this rule.
"""
_IMPORT = """An import from `torch.jit` of a name that 2.16 removes.

It goes with the last of its uses, as under TOR001. `# noqa: TOR103` also covers this rule.
"""


def _check_uses(module: Module, context: Context) -> Iterator[Report]:
    # Only an upgrade to 2.16 gets here, and the others need not load a thousand lines.
    from torchfix_codemods.rules.torchscript._sites import use_reports

    return use_reports(module, context)


def _check_imports(module: Module, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.torchscript._sites import import_reports

    return import_reports(module, context)


_TRIGGERS = (Uses(*REWRITTEN),)
rules = (
    Rule(
        "TOR001",
        "torchscript",
        _USE,
        _TRIGGERS,
        _check_uses,
        former_codes=("TOR101",),
        since="2.16",
    ),
    Rule(
        "TOR004",
        "torchscript-import",
        _IMPORT,
        _TRIGGERS,
        _check_imports,
        former_codes=("TOR103",),
        since="2.16",
    ),
)
