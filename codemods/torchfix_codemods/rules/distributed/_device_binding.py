"""From the GPU choices around `init_process_group` to the code of its `device_id`."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from torchfix.api import (
    Condition,
    Module,
    Unprovable,
    bind,
    dotted,
    end,
    is_none,
    last_name,
    start,
    string,
    words,
)
from torchfix_codemods.rules.distributed._backends import Backend
from torchfix_codemods.rules.distributed._gpus.choices import Choice
from torchfix_codemods.rules.distributed._gpus.devices import (
    alternatives,
    indexed,
    is_device,
    is_device_call,
    is_surely_int,
)
from torchfix_codemods.rules.distributed._gpus.indices import placement
from torchfix_codemods.rules.distributed._gpus.kinds import Kind, kinds, sources
from torchfix_codemods.rules.distributed._groups import PARAMETERS, PASS_IT
from torchfix_codemods.rules.distributed._relocation import CONFIG_NAMES, Relocator


class DeviceId(NamedTuple):
    """Code in which `TORCH` stands for the torch module."""

    device: str
    guards: list[str]
    choice: Choice


TORCH = "__torch__"
_INTEGERS: set[Kind] = {"index", "int", "negative"}


def singles_out_ranks(module: Module, condition: Condition, reads_rank: bool = False) -> bool:
    """Whether processes of one job may answer this test differently."""
    test = ast.unparse(condition.test)
    if test.endswith(("-1", ">= 0", "< 0", " None")) and not isinstance(condition.test, ast.BoolOp):
        return False  # Only asks whether the job is distributed.
    names = [last_name(part) for part in ast.walk(module.value(condition.test))]
    said = [set(words(name)) for name in names]
    return reads_rank or any(
        "rank" in w or ({"main", "master"} & w and {"is", "process"} & w) for w in said
    )


def _names_no_gpu(module: Module, value: ast.AST) -> bool:
    """The CPU, a dtype, or wherever another tensor already is."""
    owner, _, name = (dotted(value) or "").rpartition(".")
    follows = name == "device" and owner not in ("", "self", *CONFIG_NAMES)
    is_dtype = last_name(value) == "dtype" or (module.resolve(value) or "").startswith("torch.")
    return follows or is_dtype or "cpu" in map(string, [value, *getattr(value, "args", ())])


class DeviceBinder:
    def __init__(
        self, module: Module, call: ast.Call, backend: Backend, relocator: Relocator, or_none: bool
    ) -> None:
        """With `or_none`, a backend of None gets a device too."""
        self._module = module
        self._call = call
        self._backend = backend
        self._relocator = relocator
        self._or_none = or_none
        self._is_index = False

    def bind(self, nearby: Sequence[Choice]) -> DeviceId:
        """`nearby` are the choices with a value on the call's own path."""
        current = [choice for choice in nearby if choice.is_current]
        feeding = {part for c in current if c.value for part in self._module.sources(c.value)}
        candidates = current + [c for c in nearby if not c.is_current and c.site not in feeding]
        self._require_agreement(candidates)
        self._is_index = any(map(self._makes_device_of_index, candidates))
        source = self._backend.source_device()
        # Best: the device that picked the backend, then the fewest tests, then already run.
        candidates.sort(
            key=lambda c: (
                not (source and self._module.value(source) is c.site),
                not c.is_current,
                len(self._relocator.extra_conditions(c.site)),
                start(c.site) > start(self._call),
            )
        )
        return self._from_choice(candidates[0])

    def other_placement(self, choice: Choice) -> str | None:
        """With no current GPU, the group may serve whatever else is put on a device."""
        module, wanted = self._module, self._canonical(self._gpu(choice))
        is_computed = "computed" in sources(module, self._gpu(choice))
        scope = module.tree.root if is_computed else module.tree.body_scope(self._call)
        for node in module.tree.all(ast.Call):
            target = placement(module, node) if module.tree.contains(scope, node) else None
            for value in alternatives(module, target) if target else ():
                gpu = indexed(module, value) if isinstance(value, ast.expr) else None
                spelled = value.arg if isinstance(value, ast.arg) else ""
                is_same = wanted == (spelled or self._canonical(gpu.gpu if gpu else value))
                if not is_same and not _names_no_gpu(module, value):
                    return f"line {start(node)[0]} may use another GPU; check which the group needs"
        return None

    def _makes_device_of_index(self, choice: Choice) -> bool:
        """`torch.device("cuda", x)` on the call's path, which raises unless `x` is an index."""
        conditions, site = self._module.control.conditions, choice.site
        is_pair = is_device_call(self._module, site) and len(getattr(site, "args", ())) == 2
        return is_pair and set(conditions(site)) <= set(conditions(self._call))

    def _gpu(self, choice: Choice) -> ast.expr:
        assert choice.value
        device = indexed(self._module, choice.value)
        return device.gpu if device else choice.value

    def _canonical(self, node: ast.AST) -> str:
        """Equal for two spellings of one value."""
        if isinstance(node, ast.Attribute) and node.attr == "index":
            if device := indexed(self._module, node.value):
                return self._canonical(device.gpu)
        if isinstance(node, ast.Name | ast.Attribute):
            # Bound on some paths only, it still has this one value wherever it has any.
            bindings = self._module.reaching(node).bindings
            only = bindings[0].value if len(bindings) == 1 else None
            if only and end(only) <= start(node) and not self._module.is_open(node):
                return self._canonical(only)
        if isinstance(node, ast.Call) and dotted(node.func) == "int" and node.args:
            return self._canonical(node.args[0])
        if isinstance(node, ast.BinOp):
            left, right = self._canonical(node.left), self._canonical(node.right)
            return f"({left} {type(node.op).__name__} {right})"
        return ast.unparse(node)

    def _require_agreement(self, candidates: Sequence[Choice]) -> None:
        first, module = candidates[0], self._module
        for other in candidates[1:]:
            if self._canonical(self._gpu(other)) != self._canonical(self._gpu(first)):
                lines = sorted({first.site.lineno, other.site.lineno})
                raise Unprovable(
                    f"the GPUs chosen on line {' and line '.join(map(str, lines))} may differ; "
                    f"{PASS_IT}"
                )
        gpu = self._gpu(first)
        if isinstance(gpu, ast.Constant) and not first.is_current:
            raise Unprovable(f"line {first.site.lineno} names one GPU for every process; {PASS_IT}")
        parts = [] if isinstance(gpu, ast.Constant) else list(ast.walk(module.value(gpu)))
        read = set(map(string, parts))
        scope = module.tree.body_scope(self._call)
        if (
            "RANK" in read
            and "LOCAL_RANK" not in read
            and "LOCAL_RANK" in map(string, ast.walk(scope))
        ):
            if not any(isinstance(part, ast.BinOp) for part in parts):
                raise Unprovable(
                    f"line {first.site.lineno} takes the global rank, which suits one node only; "
                    f"{PASS_IT}"
                )

    def _from_choice(self, choice: Choice) -> DeviceId:
        module, relocator = self._module, self._relocator
        relocator.require_same_path(choice.site)
        conditions = relocator.extra_conditions(choice.site)
        if any(singles_out_ranks(module, condition) for condition in conditions):
            raise Unprovable(
                f"only some ranks select a GPU on line {choice.site.lineno}; {PASS_IT}"
            )
        gpu = self._gpu(choice)
        if self._may_be_none(choice, gpu, conditions):
            raise Unprovable(f"`{ast.unparse(gpu)}` may be None; pass `device_id` where it is set")
        if gpu is choice.value and not choice.is_current and "unindexed" in kinds(module, gpu):
            raise Unprovable(f"`{ast.unparse(gpu)}` may have no index; {PASS_IT}")
        guards = relocator.tests(conditions)
        if self._picked_the_backend(choice) and (name := self._holder(choice)):
            return DeviceId(name, guards, choice)

        device = self._device_code(choice, gpu)
        guards += self._backend.guard(relocator, guards, self._or_none)
        is_conditional = bool(conditions) or (bool(guards) and not self._or_none)
        guards += self._sign_guard(choice, gpu)
        has_proved_gpu = (
            choice.is_current and choice.is_cuda and start(choice.site) < start(self._call)
        )
        # Without a GPU, `set_device` fails on its own, but a device may be named and never used.
        needs_gpu = choice.is_current and choice.is_cuda
        unsure_of_cuda = self._or_none and not needs_gpu
        if unsure_of_cuda or (not is_conditional and not has_proved_gpu and self._has_fallback()):
            if not any(".cuda.is_available()" in guard for guard in guards):
                guards.append(f"{TORCH}.cuda.is_available()")
        return DeviceId(device, list(dict.fromkeys(guards)), choice)

    def _sign_guard(self, choice: Choice, gpu: ast.expr) -> list[str]:
        """`set_device(-1)` does nothing, but `torch.device("cuda", -1)` raises."""
        if isinstance(gpu, ast.Constant) or self._is_compared(gpu, choice):
            return []
        found = kinds(self._module, gpu)
        ignores_it = gpu is choice.value and (choice.is_current or choice.is_for_a_block)
        is_open = ignores_it and not self._is_device(gpu) and found & {"int", "unknown"}
        if "negative" not in found and (self._is_index or not is_open):
            return []
        moved = self._relocator.move(gpu)
        if self._is_int(gpu):
            return [ast.unparse(ast.Compare(moved, [ast.GtE()], [ast.Constant(0)]))]
        return [ast.unparse(ast.Compare(moved, [ast.NotEq()], [ast.Constant(-1)]))]

    def _is_int(self, gpu: ast.expr) -> bool:
        module = self._module
        rank = bind(self._call, PARAMETERS).get("rank")
        is_the_rank = rank is not None and ast.dump(rank) == ast.dump(gpu)
        found = kinds(module, gpu) - {"none"}
        if is_the_rank or found <= _INTEGERS:
            return True
        # What the program passes outweighs an annotation.
        return (self._is_index or is_surely_int(module, gpu)) and found <= {*_INTEGERS, "unknown"}

    def _is_device(self, node: ast.expr) -> bool:
        return is_device(self._module, node) and kinds(self._module, node).isdisjoint(_INTEGERS)

    def _may_be_none(self, choice: Choice, gpu: ast.expr, conditions: list[Condition]) -> bool:
        if isinstance(gpu, ast.Constant) or (choice.is_current and not conditions):
            return False  # `set_device(None)` raises.
        for test in (part for condition in conditions for part in ast.walk(condition.test)):
            if isinstance(test, ast.Compare) and is_none(test.comparators[0]):
                if ast.unparse(test.left) == ast.unparse(gpu):
                    return True
        return not choice.is_current and "none" in kinds(self._module, gpu)

    def _is_compared(self, gpu: ast.expr, choice: Choice) -> bool:
        """Whether a test on the way has already ruled out the "not distributed" value."""
        control, wanted = self._module.control, self._canonical(gpu)
        on_the_way = control.conditions(self._call) + self._relocator.extra_conditions(choice.site)
        for condition in on_the_way:
            spelled_out = condition._replace(test=self._module.value(condition.test))
            for test, holds in spelled_out.facts():
                if isinstance(test, ast.Compare) and self._canonical(test.left) == wanted:
                    tail = ast.unparse(test).removeprefix(ast.unparse(test.left)).strip()
                    if tail in (("!= -1", "> -1", ">= 0") if holds else ("== -1", "< 0")):
                        return True
        return False

    def _has_fallback(self) -> bool:
        """Without a GPU, `device_id` changes the exception that a narrow handler waits for."""
        return any(
            handler.type and dotted(handler.type) not in ("Exception", "BaseException")
            for _, parent, field, _ in self._module.tree.links_in_function(self._call)
            if field == "body"
            for handler in getattr(parent, "handlers", ())
        )

    def _picked_the_backend(self, choice: Choice) -> bool:
        """An accelerator's device suits whichever backend was derived from it."""
        source = self._backend.source_device()
        if not source or self._module.value(source) is not choice.site:
            return False
        mentioned = {string(p) or last_name(p) for p in self._module.sources(choice.site)}
        return choice.is_cuda or ("current_accelerator" in mentioned and "cpu" not in mentioned)

    def _holder(self, choice: Choice) -> str | None:
        """The variable that holds this very device at the call, whenever the choice was made."""
        module = self._module
        statement = module.tree.statement(choice.site)
        target = (
            statement.targets[0]
            if isinstance(statement, ast.Assign)
            else getattr(statement, "target", None)
        )
        name = target and dotted(target)
        if not name or choice.is_current or start(statement) > start(self._call):
            return None
        bindings = module.reaching_name(name, self._call).bindings
        own = [b for b in bindings if b.node is target]
        rivals = [
            b
            for b in bindings
            if b not in own and not module.control.exclusive(b.node, choice.site)
        ]
        value = own[0].value if own else None
        holds_device = value and is_device(module, value) and not dotted(value)
        return name if holds_device and not rivals else None

    def _device_code(self, choice: Choice, gpu: ast.expr) -> str:
        module, move = self._module, self._relocator.move
        assert choice.value
        device = indexed(module, choice.value)
        surely_cuda = choice.is_current or choice.is_cuda
        if surely_cuda and (name := self._holder(choice)):
            return name
        if surely_cuda and self._is_device(choice.value):
            return ast.unparse(move(choice.value))
        if isinstance(gpu, ast.Constant):
            return f'{TORCH}.device("cuda", {gpu.value!r})'
        # Inside a string an index may be text itself.
        is_in_text = device and not is_device_call(module, module.tree.parent(gpu))
        if (device and not is_in_text) or self._is_int(gpu):
            return f'{TORCH}.device("cuda", {ast.unparse(move(gpu))})'
        if is_in_text and not surely_cuda:
            return f'{TORCH}.device("cuda", int({ast.unparse(move(gpu))}))'
        if "block" in kinds(module, gpu):
            raise Unprovable(f"`{ast.unparse(gpu)}` may be a `torch.cuda.device`; {PASS_IT}")
        # `torch.device` takes an index, a string or a device, just as `set_device` does.
        return f"{TORCH}.device({ast.unparse(move(choice.value))})"
