"""`TORCH_DIST_USE_NCCL2` has a value that does nothing, or is used with torch 2.16.

On 2.15 only exactly `0` brings back the old NCCL backend. With a value such as `false` or `off`,
the job gets the new one, and no warning. Torch 2.16 has no old backend and ignores the variable.

There is no fix: correcting the value or deleting the line decides which backend a job runs on.
"""

from collections.abc import Iterator

from torchfix.api import Context, NoFix, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.variables import NCCL_SWITCH


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs.launchers.variables import settings

    for place, value in settings(file, NCCL_SWITCH):
        if context.targets("2.16"):
            message = f"torch 2.16 ignores `{NCCL_SWITCH}`, and always uses the new NCCL backend"
            yield Report(place, message, NoFix("try the job on the new backend, then delete this"))
        elif value and value not in ("0", "1"):
            message = (
                f"`{NCCL_SWITCH}` is `{value}`, which torch ignores: 2.15 uses the new NCCL backend"
            )
            yield Report(place, message, NoFix("write 0 for the old backend, or 1 for the new"))


rule = TextRule(
    "TOR606",
    "nccl-switch-in-launcher",
    __doc__,
    FILES,
    (NCCL_SWITCH,),
    check,
    since="2.15",
    severity="changes-results",
)
