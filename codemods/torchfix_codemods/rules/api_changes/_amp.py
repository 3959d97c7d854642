"""Rewrites from the per-device mixed precision API to the one that takes a device."""

import ast
from pathlib import Path

from torchfix.api import (
    AddArgument,
    Embed,
    Fix,
    Module,
    PrependArgument,
    Project,
    Together,
    Unprovable,
    bind,
    is_none,
    unpacked,
    values,
)
from torchfix_codemods.idioms.sharing import directory_of_users
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.api_changes._class_users import own_uses, type_test, users
from torchfix_codemods.rules.api_changes._site import Rewrite, Site, literal_flag

_OLD_DTYPES = {"cuda": "torch.float16", "cpu": "torch.bfloat16"}
_AUTOCAST_PARAMETERS = ("enabled", "dtype", "cache_enabled")
_OLD = ("torch.cuda.amp.autocast", "torch.cpu.amp.autocast")
_NEW = ("torch.autocast", "torch.amp.autocast", "torch.amp.autocast_mode.autocast")
_READ_ANNOTATIONS = ("get_type_hints", "__annotations__", "fields")
_STATE = (
    *(f"torch.get_autocast_{device}dtype" for device in ("", "cpu_", "gpu_")),
    *(f"torch.set_autocast_{device}enabled" for device in ("", "cpu_")),
)


def _with_device(site: Site) -> Fix:
    """The old classes are subclasses of the new ones, which take the device first."""
    module, (_, device, _, member) = site.module, site.name.split(".")
    edits = site.retarget(f"torch.amp.{member}")
    fix = Fix(edits)
    kind = type_test(module, site.node)
    if kind in (None, "annotation") and member == "GradScaler" and _may_call_annotations(site):
        fix = fix._replace(safe=False, note="check that nothing makes one by way of an annotation")
    if kind == "annotation":
        return fix
    if kind == "instance":  # What the old class makes still passes.
        return _with_others(site, fix, [], f"the test now accepts a `{member}` for any device")
    if kind == "identity":
        note = f"an old `{member}` that a library makes no longer passes this test"
        paths = [path for path, kinds in users(site).items() if kinds - {"passed"}]
        return _with_others(site, fix, paths, note)
    edits.append(PrependArgument(site.call, f'"{device}"'))
    if member == "autocast":
        fix = _keep_autocast_arguments(site, device, fix)
    found = users(site)
    if holders := [path for path, kinds in found.items() if "held" in kinds]:
        holder = site.context.project.label(holders[0])
        raise Unprovable(f"{holder} relies on the old class; change the two together")
    tests = [path for path, kinds in found.items() if kinds - {None, "passed"}]
    if not tests:
        passing = (path for path, kinds in found.items() if "passed" in kinds)
        if label := next(map(site.context.project.label, passing), None):
            return fix._replace(safe=False, note=f"check what {label} does with the old class")
        return fix
    place = "this file" if site.context.path in tests else site.context.project.label(tests[0])
    return _with_others(site, fix, tests, f"the test for the old class in {place} changes with it")


def _may_call_annotations(site: Site) -> bool:
    """Whether a field of a class here has it as its type, and some file looks such types up."""
    module, project = site.module, site.context.project
    fields = (use for use in module.references(site.name) if type_test(module, use) == "annotation")
    if not any(isinstance(module.tree.statement(use), ast.AnnAssign) for use in fields):
        return False
    return bool(project.files_with(directory_of_users(site.context), _READ_ANNOTATIONS))


def _with_others(site: Site, fix: Fix, paths: list[Path], note: str) -> Fix:
    """Where a program tests for the class, its objects and its tests change together."""
    module, name = site.module, site.name
    if site.context.path in paths:
        is_test = type_test(module, site.node)
        for use, kind in module.fact(own_uses, name).items():
            if kind != "passed" and (kind or is_test) and _has_to_stay(module, use):
                raise Unprovable(f"line {use.lineno} has to keep the old class")
    others = tuple((path, "") for path in paths if path != site.context.path)
    together = Together(f"the move away from `{name}`", others)
    return fix._replace(safe=False, note=note, together=[together])


def _has_to_stay(module: Module, use: ast.expr) -> bool:
    is_alias = isinstance(use, ast.Name) and any(b.value for b in module.reaching(use).bindings)
    is_suppressed = "noqa" in module.comments.get(use.lineno, "").lower()
    return is_alias or is_suppressed or depends_on_version(module, use)


def _keep_autocast_arguments(site: Site, device: str, fix: Fix) -> Fix:
    """The old defaults were fixed. The new ones are those of an enclosing block."""
    call = site.call
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        raise Unprovable("`*` hides the arguments, whose order changed")
    positional = zip(_AUTOCAST_PARAMETERS, call.args, strict=False)
    given = dict(positional)
    edits = [*fix.edits, *site.by_keyword(given, **{name: name for name in given})]
    given = bind(call, _AUTOCAST_PARAMETERS)
    needed = _inherited(site, literal_flag(given.get("enabled")) is False) - given.keys()
    if needed and unpacked(call):
        note = f"without `{max(needed)}`, it now takes that of an enclosing `autocast`"
        return fix._replace(edits=edits, safe=False, note=note)
    if "dtype" in needed:
        dtype = site.spelled(_OLD_DTYPES[device])
        edits += [*dtype.edits, AddArgument(call, dtype.code, "dtype")]
    if "cache_enabled" in needed:
        edits.append(AddArgument(call, "True", "cache_enabled"))
    return fix._replace(edits=edits)


def _inherited(site: Site, is_off: bool) -> set[str]:
    """The arguments that the new block could take from one around it, with a visible effect."""
    project = site.context.project
    directory = directory_of_users(site.context)
    is_seen = not is_off or site.module.fact(_looks_outward)
    if not is_seen and not project.fact(_any_looks_outward, directory):
        return set()
    sets_cache = "cache_enabled" in site.module.text or project.files_with(
        directory, "cache_enabled"
    )
    return {"dtype", "cache_enabled"} if sets_cache else {"dtype"}


def _any_looks_outward(project: Project, directory: Path) -> bool:
    modules = map(project.module, project.files_with(directory, "autocast"))
    return any(_looks_outward(module) for module in modules if module)


def _looks_outward(module: Module) -> bool:
    """Whether some code may see the dtype of a block around it that is turned off."""
    for call in map(module.call_of, module.references(*_NEW)):
        given = bind(call, ("device_type", "dtype", "enabled")) if call else {}
        has_dtype = "dtype" in given and (module.resolve(given["dtype"]) or "").startswith("torch.")
        if not has_dtype and literal_flag(given.get("enabled")) is not False:
            return True
    calls = map(module.call_of, module.references(*_OLD))
    dtypes = (bind(call, _AUTOCAST_PARAMETERS).get("dtype") for call in calls if call)
    if any(is_none(value.node) for each in dtypes if each for value in values(module, each)):
        return True
    return bool(module.references(*_STATE) or module.uses("fast_dtype"))


def _custom_function(site: Site) -> Fix:
    edits = site.retarget(site.name.replace("cuda.", ""))
    if site.module.tree.link(site.node).field == "decorator_list":
        edits.append(Embed(site.node, '...(device_type="cuda")'))
    else:
        edits.append(AddArgument(site.call, '"cuda"', "device_type"))
    return Fix(edits)


def _autocast_state(site: Site) -> Fix:
    device = "cpu" if "_cpu_" in site.name else "cuda"
    edits = site.retarget(site.name.replace("_cpu_", "_").replace("_gpu_", "_"))
    return Fix([*edits, PrependArgument(site.call, f'"{device}"')], needs_torch="2.4")


REWRITES: dict[str, Rewrite] = {
    "torch.cuda.amp.autocast": _with_device,
    "torch.cpu.amp.autocast": _with_device,
    "torch.cuda.amp.GradScaler": _with_device,
    "torch.cpu.amp.GradScaler": _with_device,
    "torch.cuda.amp.custom_fwd": _custom_function,
    "torch.cuda.amp.custom_bwd": _custom_function,
    "torch.get_autocast_gpu_dtype": _autocast_state,
    "torch.get_autocast_cpu_dtype": _autocast_state,
    "torch.set_autocast_gpu_dtype": _autocast_state,
    "torch.set_autocast_cpu_dtype": _autocast_state,
    "torch.is_autocast_cpu_enabled": _autocast_state,
}
