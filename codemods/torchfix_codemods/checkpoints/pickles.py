"""Follows a pickle's opcodes on a stack of stand-ins. Nothing is imported, built or called.

The probe of `torchfix trace` runs this file too, so it keeps to the library of Python 3.8.
"""

from __future__ import annotations

import io
import mmap
import pickletools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Any, List, NamedTuple, cast

MAX_PICKLE_BYTES = 256_000_000
MAX_OPCODES = 20_000_000
TOO_LARGE = f"its pickle is larger than the limit of {MAX_PICKLE_BYTES // 1_000_000} MB"

_LONGEST_KEPT_STRING = 1_000  # Longer ones are data, such as the bytes of an array.
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLES = {"EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"}
_LISTS = {"EMPTY_LIST", "LIST"}
_DICTS = {"EMPTY_DICT", "DICT"}
_CALLS = {"REDUCE", "NEWOBJ", "NEWOBJ_EX", "OBJ", "INST"}


class Unreadable(Exception):
    """The text says what the file is instead, or what is wrong with it."""


class Global(NamedTuple):
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


COMPUTED = Global("<computed>", "name")


class Items(List[Any]):
    """Stands for a dict: its keys and values, in turns."""

    def pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(self[::2], self[1::2]))

    def get(self, name: str) -> Any:
        return next((value for key, value in self.pairs() if key == name), None)


class Made:
    """Stands for the result of a call."""

    __slots__ = ("arguments", "callee", "state")

    def __init__(self, callee: Any, arguments: Any) -> None:
        self.callee = callee if isinstance(callee, Global) else COMPUTED
        self.arguments = arguments if type(arguments) is tuple else ()
        self.state: Any = None

    def attribute(self, name: str) -> Any:
        return self.state.get(name) if isinstance(self.state, Items) else None


_LIST, _OPAQUE = object(), object()


@dataclass
class Pickle:
    root: Any = None
    protocol: int = 0
    opcodes: set[str] = field(default_factory=set)
    globals: dict[Global, None] = field(default_factory=dict)  # In order of first use.
    keys: set[str] = field(default_factory=set)  # Those of dicts that start with an underscore.
    given_state: list[Made] = field(default_factory=list)
    appended_to: set[Global] = field(default_factory=set)  # Anything but a plain list.
    given_items: set[Global] = field(default_factory=set)  # Anything but a plain dict.
    persistent_ids: list[Any] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """For a trace: all that decides a verdict, and none of the values."""
        states = {(*made.callee, _dtype_code(made)) for made in self.given_state}
        return {
            "protocol": self.protocol,
            "opcodes": sorted(self.opcodes),
            "names": sorted(map(" ".join, self.globals)),
            "given_state": sorted(map(" ".join, states)),
            "appended_to": sorted(map(" ".join, self.appended_to)),
            "given_items": sorted(map(" ".join, self.given_items)),
            "marks": sorted(key for key in self.keys if key.startswith("_dynamo_dynamic_")),
            "has_source": any(
                type(p) is tuple and p[:1] == ("module",) for p in self.persistent_ids
            ),
        }

    @classmethod
    def from_summary(cls, summary: Mapping[str, Any]) -> Pickle:
        def names(field: str) -> list[Global]:
            return [Global(*f"{each} ".split(" ")[:2]) for each in summary[field]]

        codes = ((each.rpartition(" ")[2],) for each in summary["given_state"])
        return cls(
            protocol=summary["protocol"],
            opcodes=set(summary["opcodes"]),
            globals=dict.fromkeys(names("names")),
            keys=set(summary["marks"]),
            given_state=list(map(Made, names("given_state"), codes)),
            appended_to=set(names("appended_to")),
            given_items=set(names("given_items")),
            persistent_ids=[("module",)] if summary["has_source"] else [],
        )


def _dtype_code(made: Made) -> str:
    return str(made.arguments[0]) if made.arguments and str(made.callee) == "numpy.dtype" else ""


def walk(stream: io.BytesIO | mmap.mmap) -> Pickle:
    """Reads one pickle. Both kinds of stream ignore a length that runs past their end."""
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(cast(IO[bytes], stream))):
            if count >= MAX_OPCODES:
                raise Unreadable(f"its pickle has more than the limit of {MAX_OPCODES:,} opcodes")
            machine.step(opcode, argument)
    except (ValueError, OverflowError) as error:
        if stream.tell() > MAX_PICKLE_BYTES:
            raise Unreadable(TOO_LARGE) from error
        cause = "damaged" if stream.read(1) else "truncated"
        raise Unreadable(f"its pickle is {cause}: {str(error)[:100]}") from error
    return machine.pickle


class _Machine:
    def __init__(self) -> None:
        self.pickle = Pickle()
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        name = opcode.name
        self.pickle.opcodes.add(name)
        if name == "MARK":
            self._marks.append(len(self._stack))
        elif name == "MEMOIZE" or name.endswith("PUT"):
            (top,) = self._pop(1)
            self._memo[len(self._memo) if argument is None else argument] = top
            self._stack.append(top)
        elif name.endswith("GET"):
            if argument not in self._memo:
                raise ValueError(f"memo entry {argument} does not exist")
            self._stack.append(self._memo[argument])
        elif name == "POP" and self._marks[-1:] == [len(self._stack)]:
            self._marks.pop()
        else:
            result = self._result(name, argument, self._operands(opcode))
            self._stack += [result] * len(opcode.stack_after)

    def _operands(self, opcode: pickletools.OpcodeInfo) -> list[Any]:
        before = opcode.stack_before
        if pickletools.markobject not in before:
            return self._pop(len(before))
        if not self._marks:
            raise ValueError(f"{opcode.name} has no MARK")
        above = self._pop(len(self._stack) - self._marks[-1])
        self._marks.pop()
        return self._pop(before.index(pickletools.markobject)) + above

    def _pop(self, count: int) -> list[Any]:
        rest = len(self._stack) - count
        if rest < (self._marks[-1] if self._marks else 0):
            raise ValueError("an opcode needs more than the stack holds")
        popped = self._stack[rest:]
        del self._stack[rest:]
        return popped

    def _result(self, name: str, argument: Any, operands: list[Any]) -> Any:
        found = self.pickle
        if name in _TUPLES:
            return tuple(operands)
        if name in _LISTS:
            return _LIST
        if name in _DICTS:
            return Items(operands)
        if name in _CALLS:
            if name == "INST":
                operands = [self._global(*argument.split(" ", 1)), *operands]
            spread = name in ("OBJ", "INST")
            return Made(
                operands[0] if operands else None, tuple(operands[1:]) if spread else operands[1]
            )
        if name == "GLOBAL":
            return self._global(*argument.split(" ", 1))
        if name == "STACK_GLOBAL":
            return self._global(*operands)
        if name.startswith("EXT"):
            return self._global("<extension>", str(argument))
        if name in ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "BUILD"):
            self._fill(name, operands[0], operands[1:])
            return operands[0]
        if name == "PROTO":
            found.protocol = argument
        elif name == "STOP":
            found.root = operands[0]
        elif name == "BINPERSID":
            found.persistent_ids.append(operands[0])
        elif name == "DUP":
            return operands[0]
        elif isinstance(argument, int) or (
            isinstance(argument, str) and len(argument) <= _LONGEST_KEPT_STRING
        ):
            return _OPAQUE if name == "PERSID" else argument
        return _CONSTANTS.get(name, _OPAQUE)

    def _global(self, module: Any, name: Any) -> Global:
        is_literal = isinstance(module, str) and isinstance(name, str)
        found = _python_3_name(Global(module, name)) if is_literal else COMPUTED
        self.pickle.globals[found] = None
        return found

    def _fill(self, name: str, target: Any, values: list[Any]) -> None:
        found = self.pickle
        owner = target.callee if isinstance(target, Made) else COMPUTED
        if name == "BUILD":
            made = target if isinstance(target, Made) else Made(None, ())
            made.state = values[0]
            found.given_state.append(made)
        elif name.startswith("APPEND"):
            if target is not _LIST:
                found.appended_to.add(owner)
        else:
            found.keys.update(key for key in values[::2] if isinstance(key, str) and key[:1] == "_")
            if isinstance(target, Items):
                target.extend(values)
            else:
                found.given_items.add(owner)


# Protocol 2 is written with Python 2's names. These are the ones that torch translates back.
_OLD_MODULES = {
    "Queue": "queue",
    "StringIO": "io",
    "UserDict": "collections",
    "UserList": "collections",
    "UserString": "collections",
    "__builtin__": "builtins",
    "_abcoll": "collections.abc",
    "cStringIO": "io",
    "copy_reg": "copyreg",
    "repr": "reprlib",
    "whichdb": "dbm",
}
_OLD_NAMES = {
    "UserDict.IterableUserDict": "collections.UserDict",
    "__builtin__.basestring": "builtins.str",
    "__builtin__.intern": "sys.intern",
    "__builtin__.long": "builtins.int",
    "__builtin__.reduce": "functools.reduce",
    "__builtin__.unichr": "builtins.chr",
    "__builtin__.unicode": "builtins.str",
    "__builtin__.xrange": "builtins.range",
    "exceptions.StandardError": "builtins.Exception",
    "itertools.ifilter": "builtins.filter",
    "itertools.ifilterfalse": "itertools.filterfalse",
    "itertools.imap": "builtins.map",
    "itertools.izip": "builtins.zip",
    "itertools.izip_longest": "itertools.zip_longest",
}


def _python_3_name(old: Global) -> Global:
    if new := _OLD_NAMES.get(str(old)):
        return Global(*new.split("."))
    return old._replace(module=_OLD_MODULES.get(old.module, old.module))
