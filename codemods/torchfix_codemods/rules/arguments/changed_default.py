"""The rules on defaults that changed."""

from collections.abc import Iterator

from torchfix.api import Context, Module, NoFix, Report, Rule, Uses
from torchfix_codemods.idioms.unpacking import leaves_out
from torchfix_codemods.idioms.version_guards import depends_on_version, runs_before
from torchfix_codemods.releases.parameters import DEFAULTS

_MATTERS = """A call leaves out an argument whose default is another on the target release.

In 2.16, `torch.compiler.precompile.capture` traces with Dynamo unless it is given a `tracer`.
Code that already runs on that release is left alone.
"""
_HARMLESS = """A call leaves out an argument whose new default seldom makes a difference.

In 2.16, `GradScaler` and `ShardedGradScaler` take the accelerator of the build, which is still
CUDA on a CUDA build. The elastic agents still wait 300 seconds at their exit barrier, unless
`TORCH_ELASTIC_EXIT_BARRIER_TIMEOUT` is set.
"""


def _rule(name: str, doc: str, is_harmless: bool) -> Rule:
    rows = [row for row in DEFAULTS if row.is_harmless == is_harmless]

    def check(module: Module, context: Context) -> Iterator[Report]:
        for row in rows:
            for call in module.calls(*row.callables):
                if not leaves_out(call, row.keyword, row.position):
                    continue
                if not context.targets(row.since) or depends_on_version(module, call):
                    continue
                if runs_before(module, context, call, row.since) is not False:
                    message = f"in PyTorch {row.since} the default `{row.keyword}` {row.change}"
                    yield Report(call, message, NoFix(row.advice), since=row.since)

    trigger = Uses(*(name for row in rows for name in row.callables))
    return Rule(
        "TOR534", name, doc, (trigger,), check, advice=is_harmless, severity="changes-results"
    )


rules = (
    _rule("changed-default", _MATTERS, is_harmless=False),
    _rule("harmless-default", _HARMLESS, is_harmless=True),
)
