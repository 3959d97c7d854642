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
    callers,
    last_name,
    unpacked,
)
from torchfix_codemods.idioms.handlers import enclosing_contexts
from torchfix_codemods.idioms.version_guards import depends_on_version
from torchfix_codemods.rules.api_changes._class_users import own_uses, type_test, users
from torchfix_codemods.rules.api_changes._site import Rewrite, Site, literal_flag

_OLD_DTYPES = {"cuda": "torch.float16", "cpu": "torch.bfloat16"}
_AUTOCAST_PARAMETERS = ("enabled", "dtype", "cache_enabled")
_NEW = ("torch.autocast", "torch.amp.autocast", "torch.amp.autocast_mode.autocast")
_GETTERS = tuple(f"torch.get_autocast_{device}dtype" for device in ("", "cpu_", "gpu_"))
_INERT = ("enable_grad", "inference_mode", "no_grad", "open", "set_grad_enabled")


def _with_device(site: Site) -> Fix:
    """The old classes are subclasses of the new ones, which take the device first."""
    module, (_, device, _, member) = site.module, site.name.split(".")
    edits = site.retarget(f"torch.amp.{member}")
    fix = Fix(edits)
    kind = type_test(module, site.node)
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
    project, path = site.context.project, site.context.path
    directory = project.sub_project(path)

    def says(pattern: str) -> bool:
        return pattern in site.module.text or bool(project.search(directory, pattern))

    is_outermost = _is_outermost(site.module, site.call) and _is_script(project, path)
    if is_outermost and not says("set_autocast_"):
        return set()
    if is_off:  # Only a block inside it can then see the dtype.
        may_differ = says("bfloat16" if ".cuda." in site.name else "float16")
        is_seen = may_differ and project.fact(_takes_the_dtype, directory)
        return {"dtype"} if is_seen else set()
    return {"dtype", "cache_enabled"} if says("cache_enabled") else {"dtype"}


def _is_script(project: Project, path: Path) -> bool:
    """Any other file may be imported or called inside a block."""
    if project.paths.is_package(str(path.parent)):
        return False
    return path.suffix != ".py" or not any(project.importers(path))


def _is_outermost(module: Module, node: ast.AST, seen: frozenset[ast.AST] = frozenset()) -> bool:
    """Whether the file shows every way to `node`, and none leads through an unknown `with`."""
    tree = module.tree
    blocks, statement = enclosing_contexts(module, node), tree.statement(node)
    items = (item.context_expr for item in getattr(statement, "items", ()))
    blocks += (block for block in items if not tree.contains(block, node))
    function = tree.body_scope(node)
    if isinstance(function, ast.FunctionDef):
        blocks += function.decorator_list
    if any(last_name(getattr(block, "func", block)) not in _INERT for block in blocks):
        return False
    if function is tree.root:
        return True
    if not isinstance(function, ast.FunctionDef) or tree.scope(function) is not tree.root:
        return False
    calls = list(callers(module, function))
    if function in seen or not 0 < len(calls) == len(module.uses(function.name)):
        return False
    if any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(function)):
        return False
    return all(_is_outermost(module, call, seen | {function}) for call in calls)


def _takes_the_dtype(project: Project, directory: Path) -> bool:
    """Whether a block may take the dtype from around it, or some code asks what that is."""
    for path in project.search(directory, "autocast"):
        if not (module := project.module(path)):
            continue
        if module.references(*_GETTERS):
            return True
        for call in module.calls(*_NEW):
            given = bind(call, ("device_type", "dtype", "enabled"))
            if "dtype" not in given and literal_flag(given.get("enabled")) is not False:
                if not (_is_outermost(module, call) and _is_script(project, path)):
                    return True
    return False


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
