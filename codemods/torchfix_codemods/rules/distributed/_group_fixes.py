"""Giving an `init_process_group` call the GPU that its program uses."""

import ast
from collections.abc import Sequence

from torchfix.api import (
    AddArgument,
    Code,
    Context,
    Edit,
    Embed,
    Fix,
    InsertBefore,
    Module,
    NoFix,
    PrependArgument,
    Replace,
    Report,
    Unprovable,
    bind,
    is_none,
    spell,
    start,
    string,
)
from torchfix_codemods.idioms.new_variables import new_variable
from torchfix_codemods.idioms.refusals import has_narrow_fallback
from torchfix_codemods.rules.distributed._backends import Backend
from torchfix_codemods.rules.distributed._device_binding import TORCH, DeviceBinder
from torchfix_codemods.rules.distributed._gpus.choices import (
    Choice,
    choice_in_program,
    choices,
    current_gpu_use,
    loose_choices,
    loose_setters,
    setters_in_program,
    strength,
)
from torchfix_codemods.rules.distributed._gpus.kinds import is_own_mapping, kinds, sources
from torchfix_codemods.rules.distributed._group_obstacles import (
    require_no_obstacle,
    risk_in_program,
    rival,
)
from torchfix_codemods.rules.distributed._groups import PARAMETERS, PASS_IT, is_script, place
from torchfix_codemods.rules.distributed._relocation import Relocator
from torchfix_codemods.rules.distributed._subgroups import WillHang
from torchfix_codemods.rules.distributed.traced_group import selected_before, starts_at, stray

_BY_RANK = "picks the GPU by rank"
# With a `device_id`, torch turns a backend of None into "nccl", which times out after 10 minutes
# instead of 30, in subgroups too. This name means the same as None, and stays.
AUTOMATIC = "torch.distributed.Backend.UNDEFINED"


def report(
    module: Module, context: Context, node: ast.expr, call: ast.Call, outcome: Backend | NoFix
) -> Report:
    """Given the backend, it tries to fix the call."""
    ignored = _ignored_choice(module, context, call)
    fix: Fix | NoFix
    try:
        if isinstance(outcome, NoFix):
            fix = outcome
        else:
            fix = _Fixer(module, context, call, outcome, bool(ignored)).fix()
    except WillHang as reason:
        message = "NCCL in PyTorch 2.15 splits each new group from the default one"
        return Report(call, message, NoFix(str(reason)))
    except Unprovable as reason:
        is_repeated = ignored and str(reason).startswith(f"{ignored.replace('ignores', 'pass')} ")
        fix = NoFix("pass that GPU as `device_id`" if is_repeated else str(reason))
    message = f"without `device_id`, NCCL in PyTorch 2.15 {ignored or _BY_RANK}"
    return Report(node, message, fix, None if ignored else "warns")


def _is_apart(module: Module, site: ast.AST, call: ast.Call) -> bool:
    """On the other side of a test, or in a branch that returns before the call."""
    for _, parent, field, _ in module.tree.links_in_function(site):
        if isinstance(parent, ast.If) and not module.tree.contains(parent, call):
            block = parent.body if field == "body" else parent.orelse
            if field != "test" and isinstance(block[-1], ast.Return | ast.Raise):
                return True
    return module.control.exclusive(site, call)


def _nearby(module: Module, call: ast.Call) -> list[Choice]:
    scope = module.tree.body_scope
    own = (choice for choice in module.fact(choices) if scope(choice.site) is scope(call))
    return [choice for choice in own if not _is_apart(module, choice.site, call)]


def _ignored_choice(module: Module, context: Context, call: ast.Call) -> str | None:
    """What 2.15 does wrong, if the program is seen to choose another GPU than it picks."""
    if any(map(stray, starts_at(module, context, call))):
        return _BY_RANK
    rank = bind(call, PARAMETERS).get("rank")
    nearby = _nearby(module, call)
    found = [(module, c) for c in nearby if c.is_current or (c.value and not _is_side(c, nearby))]
    found = found or [(module, choice) for choice in module.fact(loose_setters)]
    found = found or setters_in_program(module, context) or []
    found = found or [(module, choice) for choice in module.fact(loose_choices)]
    for holder, choice in found:
        is_the_rank = rank and choice.value and ast.dump(rank) == ast.dump(choice.value)
        is_telling = choice.is_current or choice in nearby
        if _lists_several(choice) or (
            choice.value
            and not is_the_rank
            and is_own_mapping(holder, choice.value)
            and (is_telling or "computed" in sources(holder, choice.value))
        ):
            return f"ignores the GPU chosen {place(context, Code(holder, choice.site))}"
    return None


def _is_side(choice: Choice, nearby: Sequence[Choice]) -> bool:
    """Beside a `set_device`, a device that is only named may be for something else."""
    return any(other.is_current for other in nearby) and not choice.is_current


def _lists_several(choice: Choice) -> bool:
    listed = bind(choice.site).get("device_ids") if isinstance(choice.site, ast.Call) else None
    return isinstance(listed, ast.List) and len(listed.elts) > 1


class _Fixer:
    def __init__(
        self, module: Module, context: Context, call: ast.Call, backend: Backend, is_needed: bool
    ) -> None:
        """The fix `is_needed` if 2.15 would pick another GPU without it."""
        self._module = module
        self._context = context
        self._call = call
        self._backend = backend
        self._or_none = backend.is_automatic or (is_needed and backend.is_unseen)
        self._relocator = Relocator(module, call)
        self._edits: list[Edit] = []

    def fix(self) -> Fix:
        require_no_obstacle(self._module, self._context, self._call)
        risk = risk_in_program(self._module, self._context)
        fix = self._bound()
        return _doubted(fix, risk or self._relocator.doubt)

    def _bound(self) -> Fix:
        starts = starts_at(self._module, self._context, self._call)
        try:
            return self._by_source(next(filter(None, map(stray, starts)), None))
        except Unprovable:
            if not (gpus := selected_before(starts)):
                raise
        return self._current_gpu(len(gpus))

    def _current_gpu(self, traced_gpus: int) -> Fix:
        self._edits.clear()
        self._relocator.doubt = None
        guards = self._backend.guard(self._relocator, [], self._or_none)
        if self._or_none:
            guards.append(f"{TORCH}.cuda.is_available()")
        device = f'{TORCH}.device("cuda", {TORCH}.cuda.current_device())'
        doubt = "one process was traced; check that every rank has selected its GPU by now"
        return _doubted(self._finish(_guarded(device, guards)), doubt if traced_gpus == 1 else None)

    def _by_source(self, traced_stray: str | None) -> Fix:
        module, call = self._module, self._call
        nearby = _nearby(module, call)
        known = [choice for choice in nearby if choice.value]
        if not known:
            self._require_no_choice(nearby or module.fact(choices))
            if traced_stray:
                raise Unprovable(f"{traced_stray}; pass that GPU as `device_id`")
            return self._default_mapping()
        if not any(choice.is_current for choice in known):
            self._require_no_choice(module.fact(loose_setters))
        binder = DeviceBinder(module, call, self._backend, self._relocator, self._or_none)
        device, guards, choice = binder.bind(known)
        doubt = rival(module, self._context, choice)
        is_later = start(choice.site) > start(call)
        if not doubt and is_later and has_narrow_fallback(module, self._context, call):
            doubt = "naming the GPU this early may raise an error that a handler lets pass"
        if not any(each.is_current or each.is_for_a_block for each in known):
            doubt = doubt or current_gpu_use(module, module.tree.body_scope(call))
            doubt = doubt or binder.other_placement(choice)
        return _doubted(self._finish(_guarded(device, guards)), doubt)

    def _finish(self, code: str, note: str | None = None) -> Fix:
        code = self._spelled(code)
        backend = [self._keeping_timeout()] if self._or_none else []
        edits = [*self._edits, AddArgument(self._call, code, "device_id"), *backend]
        return Fix(edits, note=note, needs_torch="2.3")

    def _keeping_timeout(self) -> Edit:
        given, automatic = bind(self._call, PARAMETERS).get("backend"), self._name(AUTOMATIC)
        if not given:
            return PrependArgument(self._call, automatic)
        if is_none(given):
            return Replace(given, automatic)
        return Embed(given, f"... or {automatic}")

    def _spelled(self, code: str) -> str:
        return code.replace(TORCH, self._name("torch")) if TORCH in code else code

    def _name(self, name: str) -> str:
        spelling = spell(self._module, name, self._call.func)
        if not spelling:
            raise Unprovable(f"`{name}` means something else here; pass `device_id` yourself")
        self._edits += spelling.edits
        return spelling.code

    def _require_no_choice(self, found: Sequence[Choice]) -> None:
        if found:
            telling = min(found, key=strength)
            line = telling.site.lineno
            if _lists_several(telling):
                raise Unprovable(f"line {line} lists several GPUs; start one process for each")
            raise _chosen_elsewhere(f"on line {line}")

    def _default_mapping(self) -> Fix:
        """What `_nccl2_device` in torch/distributed/distributed_c10d.py does."""
        module, call = self._module, self._call
        statement = module.tree.statement(call)
        if module.tree.parent(call) is not statement or hasattr(statement, "body"):
            raise Unprovable("make the call a statement of its own, then run torchfix again")
        if where := self._context.project.kept(choice_in_program, module.path, is_script(module)):
            raise _chosen_elsewhere(f"in {where}")
        relocator = self._relocator
        environ = self._name("os.environ")
        wanted = ("local_rank", "gpu_count", "device_id")
        local, count, device = (new_variable(module, self._context, n, call) for n in wanted)
        if not (local and count and device):
            raise Unprovable(f"other code would see new variables here; {PASS_IT}")
        guards = [*self._backend.guard(relocator, [], self._or_none), count]
        lines = [
            "# The GPU that PyTorch 2.15 picks. For another mapping, change this line:",
            f'{local} = {environ}.get("LOCAL_RANK") or {self._rank(relocator, environ)}',
            f"{count} = {TORCH}.cuda.device_count()",
            f"{device} = " + _guarded(f'{TORCH}.device("cuda", int({local}) % {count})', guards),
        ]
        code = self._spelled("\n".join(lines))
        self._edits.append(InsertBefore(statement, code))
        note = f"nothing selects a GPU, so this is 2.15's own choice; check the `{local}` line"
        return _doubted(self._finish(device, note), current_gpu_use(module, module.tree.root))

    def _rank(self, relocator: Relocator, environ: str) -> str:
        given = bind(self._call, PARAMETERS)
        from_environment = f'{environ}.get("RANK", "0")'
        rank = given.get("rank")
        if rank is None:
            method = given.get("init_method")
            if method and any("rank=" in (string(p) or "") for p in self._module.sources(method)):
                raise Unprovable(
                    "the rank is part of the URL; pass it as `rank=`, then run torchfix again"
                )
            return from_environment
        moved = relocator.move(rank)
        if kinds(self._module, rank) == {"index"}:
            return _operand(ast.unparse(moved), is_alone=True)
        # A rank of -1 tells PyTorch to read it from the environment.
        is_set = ast.Compare(moved, [ast.GtE()], [ast.Constant(0)])
        unset = ast.parse(from_environment, mode="eval").body
        return f"({ast.unparse(ast.IfExp(is_set, moved, unset))})"


def _chosen_elsewhere(where: str) -> Unprovable:
    return Unprovable(f"pass the GPU chosen {where} as `device_id`")


def _doubted(fix: Fix, doubt: str | None) -> Fix:
    return fix._replace(safe=False, note=doubt) if doubt else fix


def _guarded(device: str, guards: Sequence[str]) -> str:
    if not guards:
        return device
    return f"{device} if {' and '.join(_operand(g, len(guards) == 1) for g in guards)} else None"


def _operand(test: str, is_alone: bool) -> str:
    node = ast.parse(test, mode="eval").body
    is_either = isinstance(getattr(node, "op", None), ast.Or)
    return f"({test})" if isinstance(node, ast.IfExp) or (is_either and not is_alone) else test
