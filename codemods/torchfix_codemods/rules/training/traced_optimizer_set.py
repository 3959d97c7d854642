"""A [trace](trace.md) shows that a call gives an optimiser a `set`, which PyTorch 2.15 deprecates.

The source does not show where the set is made, so the fix is `list(the_set)`, with a warning: the
order still differs between runs. It is unsafe for an optimiser whose class cannot be read, since
that may need a set. A set that another package passes on is only reported.
"""

import ast
from collections.abc import Iterator

from torchfix.api import TRACED, Context, Event, Fix, Module, NoFix, Report, Rule, bind, last_name
from torchfix_codemods.idioms.traced import calls_at, traced_here
from torchfix_codemods.rules.training._optimizer_classes import given_parameters
from torchfix_codemods.rules.training._ordered_lists import SET_MESSAGE, as_list


def check(module: Module, context: Context) -> Iterator[Report]:
    for node, event in traced_here(module, context, "optimizer-set"):
        given = None if event.through else _given(module, context, event)
        if given:
            yield Report(given[0], SET_MESSAGE, given[1])
        else:
            by = f"`{event.through}`" if event.through else "this line"
            yield Report(node, SET_MESSAGE, NoFix(f"{by} passes one on; make it a list, in order"))


def _given(module: Module, context: Context, event: Event) -> tuple[ast.expr, Fix | NoFix] | None:
    calls, name, parameter = calls_at(module, event), event.facts["name"], event.facts["parameter"]
    for call in calls:
        parameters, constructor = given_parameters(module, call)
        if parameters:
            return parameters, constructor.obstacle or as_list(module, context, parameters)
    # Of several calls, one that is named otherwise may as well be a scheduler around it.
    named = [call for call in calls if last_name(call.func) == name.rpartition(".")[2]]
    taking = [call for call in calls if parameter in bind(call, [parameter])]
    likely = named or [call for call in taking if "lr" in bind(call)] or taking
    if len(likely) != 1 or not (parameters := bind(likely[0], [parameter]).get(parameter)):
        return None
    fix = as_list(module, context, parameters)
    if isinstance(fix, Fix) and not name.startswith("torch."):
        fix = fix._replace(safe=False, note=f"check that `{name}` does not need a set")
    return parameters, fix


rule = Rule(
    code="TOR504",
    name="traced-optimizer-set",
    doc=__doc__,
    triggers=(TRACED,),
    check=check,
    since="2.15",
    severity="warns",
    is_last_resort=True,
    settled=r"optim\.\w+\((?:params=)?(?:list\(|sorted\(|[\w.]+\.parameters\(\))",
)
