"""What the code around a load shows of its file: where it lies, and what is taken from it."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from torchfix.api import Code, Frame, Function, bind, dotted, last_name, positional_names, string
from torchfix_codemods.checkpoints.contents import Checkpoint, Location
from torchfix_codemods.checkpoints.source.locations import locate
from torchfix_codemods.checkpoints.source.origins import Origins

_MAX_WRAPPERS = 2
_MAX_CALLS = 30  # Of one wrapper. The others count as one that shows nothing.
_MAX_HANDOVERS = 3
# Anyone's checkpoint may have one of these, so alone it does not show whose is read.
_COMMON_KEYS = {"model", "model_state_dict", "module", "net", "params", "state_dict", "weights"}
_OF_A_MODEL = {"eval", "modules", "parameters", "state_dict"}  # No tensor or dict has these.


class Reading(NamedTuple):
    """One way in which a load is used. A wrapper has one for each of its callers."""

    location: Location = Location()
    keys: frozenset[str] = frozenset()  # That it cannot do without,
    optional_keys: frozenset[str] = frozenset()  # and that it asks for.
    uses: frozenset[str] = frozenset()  # "dict", "state-dict", "object", "returned", "other".
    holds_model: bool = False  # Under one of its keys.

    def shares(self, saved: Checkpoint) -> frozenset[str]:
        return (self.keys | self.optional_keys) & saved.keys

    def tells(self, saved: Checkpoint) -> bool:
        """Whether the keys show that it is this save's file."""
        shared = self.shares(saved)
        has_all = saved.has_other_keys or self.keys <= shared
        return has_all and (len(shared) > 1 or not shared <= _COMMON_KEYS)

    def rules_out(self, saved: Checkpoint) -> bool:
        uses = self.uses - {"returned"}
        if saved.location.is_in_memory and not self.location.is_in_memory:
            return True
        if self.holds_model and not saved.needs_something():
            return True
        if uses == {"state-dict"}:
            return bool(saved.keys) or saved.shapes == {"object"}
        if self.keys and not saved.has_other_keys:
            return not self.shares(saved)
        if "dict" in uses and "object" not in uses:
            return saved.shapes == {"object"}
        is_mapping = bool(saved.shapes) and "object" not in saved.shapes
        return "object" in uses and "dict" not in uses and is_mapping


def readings(origins: Origins, load: Code, follows_callers: bool) -> list[Reading]:
    """`load` is the call."""
    assert isinstance(load.node, ast.Call)
    path = bind(load.node, ["f"]).get("f")

    def through(frames: list[Frame], inner: Reading) -> Iterator[Reading]:
        """`frames` are the calls that lead here, innermost first."""
        call = frames[-1].call if frames else load
        reading = _with_uses(origins, call, inner) if not frames or _returns(inner) else inner
        if path:
            located = locate(origins.files, load._replace(node=path, frame=_chained(frames)))
            reading = reading._replace(location=located)
        function = call.module.tree.body_scope(call.node)
        is_open = _returns(reading) or not reading.location.names
        goes_on = follows_callers and is_open and len(frames) < _MAX_WRAPPERS
        callers = (
            origins.callers(call.at(function))[0]
            if goes_on and isinstance(function, Function)
            else []
        )
        for frame in callers[:_MAX_CALLS]:
            yield from through([*frames, frame], reading)
        if not callers or callers[_MAX_CALLS:]:
            yield reading

    return list(dict.fromkeys(through([], Reading())))


def _returns(reading: Reading) -> bool:
    return "returned" in reading.uses


def _chained(frames: list[Frame]) -> Frame | None:
    if not frames:
        return None
    return replace(frames[0], call=frames[0].call._replace(frame=_chained(frames[1:])))


def _with_uses(origins: Origins, result: Code, earlier: Reading) -> Reading:
    keys, optional = set(earlier.keys), set(earlier.optional_keys)
    uses, holds_model = set(earlier.uses - {"returned"}), earlier.holds_model
    for use in _holders(origins, result, _MAX_HANDOVERS):
        module = use.module
        match parent := module.tree.parent(use.node):
            case ast.Subscript(value=use.node, ctx=ast.Load()) if key := string(parent.slice):
                keys.add(key)
                holds_model |= getattr(module.tree.parent(parent), "attr", "") in _OF_A_MODEL
                uses.add("dict")
            case ast.Compare(left, [ast.In() | ast.NotIn()], [use.node]) if key := string(left):
                optional.add(key)
                uses.add("dict")
            case ast.Attribute(attr="items" | "values"):
                uses.add("state-dict")
            case ast.Attribute(attr=member) if hasattr(dict, member):
                call = module.call_of(parent)
                test = module.tree.parent(call or parent)
                asked = [test.left] if isinstance(test, ast.Compare) and member == "keys" else []
                optional.update(filter(None, map(string, asked or getattr(call, "args", [])[:1])))
                uses.add("dict")
            case ast.Attribute() | ast.Assign(targets=[ast.Tuple()]):
                uses.add("object")
            case ast.Call() if last_name(parent.func) == "load_state_dict":
                uses.add("state-dict")
            case ast.Return():
                is_own = (
                    module.tree.body_scope(parent) is module.tree.body_scope(result.node)
                    if module is result.module
                    else False
                )
                uses.add("returned" if is_own else "other")
            case ast.Delete() | ast.Assign(targets=[ast.Name()]):
                pass
            case _:
                uses.add("other")
    return Reading(
        earlier.location,
        frozenset(keys - optional),
        frozenset(optional),
        frozenset(uses),
        holds_model,
    )


def _holders(origins: Origins, value: Code, steps: int) -> Iterator[Code]:
    """The expression, and the uses of the variables and parameters that it is given to."""
    yield value
    module, holder = value.module, value.module.tree.parent(value.node)
    holder = module.tree.parent(holder) if isinstance(holder, ast.keyword) else holder
    variables: list[Code] = []
    if isinstance(holder, ast.Assign):
        variables += map(value.at, holder.targets)
    elif isinstance(holder, ast.AnnAssign):
        variables.append(value.at(holder.target))
    elif isinstance(holder, ast.Call) and holder.func is not value.node:
        if origins.files.defines_function(last_name(holder.func)):
            variables += _parameters(origins, value, holder)
    for variable in variables if steps else ():
        module, node = variable.module, variable.node
        name = node.arg if isinstance(node, ast.arg) else dotted(node) or ""
        for use in module.reads(name, node):
            yield from _holders(origins, variable.at(use), steps - 1)


def _parameters(origins: Origins, value: Code, call: ast.Call) -> Iterator[Code]:
    if last_name(call.func) == "load_state_dict":
        return
    for frame in origins.targets(value.at(call), value.at(call.func)):
        given = bind(call, positional_names(frame.function)[frame.skipped :])
        for parameter in (*frame.function.args.args, *frame.function.args.kwonlyargs):
            if given.get(parameter.arg) is value.node:
                yield frame.callee.at(parameter)
