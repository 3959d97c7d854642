"""What pickling a value writes: the entries that it needs, and what no entry helps."""

import ast
import re
from collections.abc import Iterable

from torchfix.api import Code, Value, ancestry, last_name
from torchfix_codemods.checkpoints.contents import Checkpoint, DeadEnd, Needed
from torchfix_codemods.checkpoints.dangers import runs_code
from torchfix_codemods.checkpoints.pickles import Global
from torchfix_codemods.checkpoints.safe_names import SAFE, entry_for
from torchfix_codemods.checkpoints.source import classes, library
from torchfix_codemods.checkpoints.source.origins import Origins, is_enum

_MAX_VALUES = 5000
_LAYER = re.compile(r"torch\.nn\.(\w+\.)*(?P<name>[A-Z]\w+)")
_MODELS = re.compile(
    r"torch\.(compile|nn\.Module)|timm\.(\w+\.)*create_model"
    r"|torchvision\.models\.(\w+\.)*(?!list_|get_(model_\w+|weight)$)[a-z]\w+"
)
_DATA = ("math.", "os.environ", "os.sep", "sys.argv", "sys.float_info", "sys.max", "sys.version")
_OWN_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")


class Holdings:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._files = origins.files
        self._needed: set[Needed] = set()
        self._dead_ends: set[DeadEnd] = set()
        self._unlisted: set[str] = set()
        self._is_seen, self._has_nested_tensors = True, False
        # Each with the object around it, if that is one whose parts have to be listed.
        self._pending: list[tuple[Value, str | None]] = []

    def of(self, value: Code) -> Checkpoint:
        self._add(self._origins.of(value), None)
        done: set[Value] = set()
        for origin, owner in self._pending:
            if origin not in done and len(done) < _MAX_VALUES:
                done.add(origin)
                self._visit(origin, owner)
        return Checkpoint(
            "",
            frozenset(self._needed),
            frozenset(self._dead_ends),
            frozenset(self._unlisted),
            self._is_seen and len(done) < _MAX_VALUES,
            self._has_nested_tensors,
        )

    def _add(self, parts: Iterable[Value], owner: str | None) -> None:
        self._pending += [(origin, owner) for origin in parts]

    def _allow(self, names: Iterable[str]) -> None:
        self._needed.update(map(entry_for, names))

    def _allow_as_spelled(self, names: Iterable[str]) -> None:
        """The module that defines each, and so its name in the file, is not known."""
        self._needed.update(entry_for(name)._replace(is_pickled_so=False) for name in names)

    def _visit(self, origin: Value, owner: str | None) -> None:
        kind, code, of = origin.kind, origin.code, origin.of
        if kind in ("entry", "fields") or origin.parts is not None:
            self._parts(origin, owner)
        elif kind == "unknown":
            self._unknown(code, owner)
        elif kind == "named":
            self._reference(code, of)
        elif kind == "made" and isinstance(of, Code):
            self._instance(origin, of, owner)
        elif kind == "made":
            self._foreign(origin, str(of), owner)

    def _unknown(self, code: Code, owner: str | None) -> None:
        self._is_seen = False
        if known := library.known_by_use(code):
            self._foreign(Value("made", code, known), known, owner)
        elif owner and (isinstance(code.node, ast.Call) or _is_called(code)):
            self._unlisted.add(owner)

    def _parts(self, whole: Value, owner: str | None) -> None:
        self._add(self._origins.parts(whole), owner)

    def _reference(self, code: Code, of: Code | str | None) -> None:
        """A class or function is pickled as its name. So is a constant of another package."""
        if isinstance(of, Code):
            name = getattr(of.node, "name", "")
            self._needed.update(classes.entries_of(self._files, of, name))
        elif of and runs_code(Global(*of.rpartition(".")[::2])) and not of.startswith(_DATA):
            self._dead_ends.add(
                DeadEnd(
                    f"`{of.removeprefix('builtins.')}` (it can run code)", "save its name as text"
                )
            )
        elif of and of.startswith(("torch.__version__", "datetime.")):
            self._allow(library.entries_for(of) or ())
        elif of in SAFE:
            self._allow([str(of)])
        elif re.fullmatch(r"torch\.(nn|optim)\.[\w.]+|torch\.(relu|tanh|sigmoid)", of or ""):
            self._allow_as_spelled([str(of)])
        elif not (of or "").startswith(("torch.", "numpy.", *_DATA)):
            self._is_seen = False

    def _instance(self, origin: Value, cls: Code, owner: str | None) -> None:
        name = getattr(cls.node, "name", "")
        family = ancestry(cls)
        foreign = family.outside
        if any(base.endswith(".TypedDict") for base in foreign):
            return self._parts(origin, owner)
        chooses = any(map(family.method, _OWN_PICKLING))
        if found := next(filter(None, (library.dead_end(base, name) for base in foreign)), None):
            if not chooses:
                return self._dead_ends.add(found)
        if cls.module.tree.scope(cls.node) is not cls.module.tree.root:
            what = f"the inner class `{name}`"
            return self._dead_ends.add(DeadEnd(what, "move the class to the top of its file"))
        self._needed.update(classes.entries_of(self._files, cls, name))
        is_data = classes.is_data_class(cls)
        listed = owner or (None if is_data else f"a `{name}`")
        is_open = not family.is_complete or any(map(_has_unknown_parts, foreign))
        if chooses or (not is_data and is_open):
            self._is_seen = False
            self._unlisted.update([listed] if listed else [])
        if is_enum(cls):  # A member is saved as its value.
            values = (m.value for m in getattr(cls.node, "body", ()) if isinstance(m, ast.Assign))
            plain = (v for v in values if last_name(getattr(v, "func", v)) != "auto")
            self._add((each for v in plain for each in self._origins.of(cls.at(v))), listed)
        elif not chooses:
            self._parts(origin, listed)
        return None

    def _foreign(self, origin: Value, called: str, owner: str | None) -> None:
        code = origin.code
        self._has_nested_tensors |= called.startswith("torch.nested.")
        names, layer = library.entries_for(called), _LAYER.fullmatch(called)
        if found := library.dead_end(called):
            self._dead_ends.add(found)
        elif called in library.FILLED and _may_be_filled(code):
            self._dead_ends.add(library.FILLED[called])
        elif names is not None:
            self._allow(names)
            if called.startswith(("argparse.", "collections.", "types.", "datetime.")):
                self._parts(origin, owner)
        elif layer and called != library.MODEL:
            self._allow_as_spelled([called, *library.INNER_LAYERS.get(layer["name"], "").split()])
            self._parts(origin, owner or "a whole model")
        else:
            self._is_seen = False
            is_class = re.fullmatch(r"[A-Z]\w*[a-z]\w*", called.rpartition(".")[2])
            if _MODELS.fullmatch(called):
                self._unlisted.add(owner or "a whole model")
            elif is_class and not runs_code(Global(*called.rpartition(".")[::2])):
                self._allow_as_spelled([called])
                self._unlisted.add(owner or f"a `{called.rpartition('.')[2]}`")
            elif owner:
                self._unlisted.add(owner)


def _has_unknown_parts(base: str) -> bool:
    return not re.fullmatch(r"torch\.nn\.(\w+\.)*\w+|builtins\.\w+|abc\.ABC|typing\.\w+", base)


def _is_called(code: Code) -> bool:
    """Whether the file calls something of this name, as it would a layer."""
    return any(map(code.module.call_of, code.module.uses(last_name(code.node))))


def _may_be_filled(code: Code) -> bool:
    """Not if it is made empty and then only saved."""
    call, module = code.node, code.module
    if not isinstance(call, ast.Call) or len(call.args) > (last_name(call.func) == "defaultdict"):
        return True
    holder = module.tree.parent(call)
    while isinstance(holder, ast.Dict | ast.List | ast.Tuple):
        holder = module.tree.parent(holder)
    match holder:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return len(module.uses(name)) > 1
    return not (isinstance(holder, ast.Call) and last_name(holder.func) == "save")
