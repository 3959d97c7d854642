"""The checkpoints that a project's calls of `torch.save` write."""

import ast
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Code,
    Frame,
    Function,
    Module,
    Project,
    Value,
    bind,
    dotted,
    enclosing_class,
    open_file,
    positional_names,
)
from torchfix_codemods.checkpoints.contents import Checkpoint, DeadEnd, Location, Shape
from torchfix_codemods.checkpoints.source import library
from torchfix_codemods.checkpoints.source.files import Files
from torchfix_codemods.checkpoints.source.holdings import Holdings
from torchfix_codemods.checkpoints.source.locations import locate
from torchfix_codemods.checkpoints.source.origins import Origins
from torchfix_codemods.checkpoints.source.round_trips import saves_read_back
from torchfix_codemods.idioms.loading import LOAD, SAVE

_SAVING_PACKAGES = ("accelerator", "torch", "torch_xla")
MAX_SAVERS = 600  # Files with the words of a save. About a third of them have one.
_PARAMETERS = ("obj", "f", "pickle_module", "pickle_protocol")
_PROTOCOL = DeadEnd("pickle protocol 4 or later", "drop `pickle_protocol`")
_MAX_WRAPPERS = 3
LARGE_FOLDER = 2000  # Python files. Following one save can search them a hundred times.


def savers(project: Project, folder: Path, aliases: tuple[str, ...]) -> list[Path]:
    """The files that may save, without tests. `aliases` are other names for `torch.save`."""
    files = Files(project, folder)
    aliased = (path for each in aliases for path in files.paths_with(each.rpartition(".")[2]))
    return sorted({*files.paths_with("save", _SAVING_PACKAGES), *aliased})


def saves_of(
    project: Project, folder: Path, aliases: tuple[str, ...]
) -> dict[Path, list[Checkpoint]]:
    """By the file that saves. Not those of the sub-projects below the folder."""
    own = project.fact(_own_savers, folder, aliases)[:MAX_SAVERS]
    with project.keeping_modules():
        return {path: project.kept(_saves_by, path, aliases) for path in own}


def _own_savers(project: Project, folder: Path, aliases: tuple[str, ...]) -> list[Path]:
    own = project.sub_project(folder / "_")
    return [p for p in project.fact(savers, folder, aliases) if project.sub_project(p) == own]


def folder_of_saves(project: Project, load: Path, aliases: tuple[str, ...]) -> Path:
    """Its sub-project, unless that has more saves than are read. It then holds many programs."""
    whole = project.sub_project(load)
    has_many = len(project.fact(_own_savers, whole, aliases)) > MAX_SAVERS
    return around(project, load) if has_many else whole


def around(project: Project, path: Path) -> Path:
    """The widest folder in a file's sub-project that is not large, or else the file's own."""
    whole = project.sub_project(path)
    folders = [folder for folder in path.parents if folder.is_relative_to(whole)]
    small = (each for each in reversed(folders) if not project.has_more_than(each, LARGE_FOLDER))
    return next(small, path.parent)


def _saves_by(project: Project, path: Path, aliases: tuple[str, ...]) -> list[Checkpoint]:
    module = open_file(project, path, {})
    if not module or not module.neighbours:
        return []
    found = saves_in(module, project, path, aliases)
    module.neighbours.forget()
    return found


def saves_in(
    module: Module, project: Project, path: Path, aliases: tuple[str, ...]
) -> list[Checkpoint]:
    """Also for a file that `saves_of` does not read, or not as it is now."""
    files = Files(project, around(project, path), module)
    return list(_saves(files, Code(module, module.tree.root), aliases))


def _saves(files: Files, file: Code, aliases: tuple[str, ...]) -> Iterator[Checkpoint]:
    module = file.module
    calls = module.calls(*SAVE, *aliases)
    for use in module.uses("save"):
        if (dotted(use) or "").endswith("accelerator.save") and (call := module.call_of(use)):
            calls.append(call)
    loads = module.calls(*LOAD) if "BytesIO" in module.text else ()
    copies = {save for load in loads for save in saves_read_back(module, load)}
    return written_by(files, *(file.at(call) for call in calls if call not in copies))


def written_by(files: Files, *saves: Code) -> Iterator[Checkpoint]:
    """The calls are of one file, and often save the same objects."""
    origins = None
    for save in saves:
        origins = origins or Origins(files, save.module)
        origins.steps = 0
        for arguments in _unwrapped(origins, _arguments(origins, save), _MAX_WRAPPERS):
            yield _checkpoint(origins, arguments)


def _arguments(origins: Origins, call: Code) -> dict[str, Code]:
    assert isinstance(call.node, ast.Call)
    found = bind(call.node, _PARAMETERS)
    if call.node.args and isinstance(first := call.node.args[0], ast.Starred):
        found["*"] = first.value
    mappings = (each.value for each in call.node.keywords if not each.arg)
    entries = origins.entries(origins.of_all(call, mappings))
    spread = {str(each.keys[0]): each.code for each in entries if len(each.keys) == 1}
    return spread | {name: call.at(value) for name, value in found.items()}


def _unwrapped(origins: Origins, given: dict[str, Code], levels: int) -> Iterator[dict[str, Code]]:
    """A function that saves what it is given writes another kind of file for each caller."""
    value = given.get("obj") or given.get("*")
    if not value or not isinstance(value.node, ast.Name) or not levels:
        yield given
        return
    bindings = value.module.reaching(value.node).bindings
    parameter = bindings[0].node if len(bindings) == 1 else None
    function = value.module.tree.body_scope(value.node)
    if not isinstance(parameter, ast.arg) or not isinstance(function, Function):
        yield given
        return
    frames, _ = origins.callers(value.at(function))
    for frame in frames:
        inside = {name: code._replace(frame=code.frame or frame) for name, code in given.items()}
        handed = _handed_over(frame, parameter)
        if "*" in given:
            inside = {**inside, **dict(zip(_PARAMETERS, handed, strict=False))}
            del inside["*"]
        elif handed and not any(change.value for change in origins.changes(value)):
            inside["obj"] = handed[0]
        else:
            yield inside
            continue
        yield from _unwrapped(origins, inside, levels - 1)
    if not frames:
        yield given


def _handed_over(frame: Frame, parameter: ast.arg) -> list[Code]:
    """What the call spells out for the parameter, which is several things for `*args`."""
    call, names = frame.call.node, positional_names(frame.function)[frame.skipped :]
    assert isinstance(call, ast.Call)
    if parameter is frame.function.args.vararg:
        return list(map(frame.call.at, call.args[len(names) :]))
    given = bind(call, names).get(parameter.arg)
    return [frame.call.at(given)] if given else []


def _checkpoint(origins: Origins, given: dict[str, Code]) -> Checkpoint:
    value = given.get("obj") or given.get("*")
    if not value:
        return Checkpoint("", is_seen=False)
    found = Holdings(origins).of(value)
    if "pickle_protocol" in given and _is_too_new(origins, given["pickle_protocol"]):
        found = found._replace(dead_ends=found.dead_ends | {_PROTOCOL})
    shapes, keys = _shapes(origins, value)
    named = frozenset(key for key in keys if isinstance(key, str))
    return found._replace(
        place=place_of(origins.files.project, value),
        saver=value.path,
        location=locate(origins.files, given["f"]) if "f" in given else Location(),
        shapes=shapes,
        keys=named,
        has_other_keys=shapes != {"dict"} or not named or named != keys,
    )


def place_of(project: Project, code: Code) -> str:
    function = getattr(code.module.tree.body_scope(code.node), "name", "")
    cls = enclosing_class(code.module, code.node)
    shown = f"{cls.name}.{function}" if cls else function
    return f"`{shown}` in {project.label(code.path)}" if function else project.label(code.path)


def _is_too_new(origins: Origins, protocol: Code) -> bool:
    if ast.unparse(protocol.node) == "-1":
        return True
    for value in origins.of(protocol):
        number = value.node.value if isinstance(value.node, ast.Constant) else None
        if value.of in ("pickle.HIGHEST_PROTOCOL", "pickle.DEFAULT_PROTOCOL") or number in (4, 5):
            return True
    return False


def _shapes(origins: Origins, saved: Code) -> tuple[frozenset[Shape], set[object]]:
    """What it may be, which is nothing if that is unknown, and its keys, with None for others."""
    found = origins.of(saved)
    shapes = {
        _shape(value)
        for value in found
        if value.kind in ("made", "unknown", "fields") or value.parts is not None
    }
    entries = origins.entries(v for v in found if v.kind == "entry" or _shape(v) == "dict")
    keys = {each.keys[0] if each.keys else None for each in entries if each.kind != "doubt"}
    return frozenset(() if None in shapes else filter(None, shapes)), keys


def _shape(value: Value) -> Shape | None:
    if value.of == library.STATE_DICT:
        return "state-dict"
    if value.is_mapping or value.of == "collections.defaultdict":
        return "dict"
    if value.kind == "unknown":
        return "object" if library.known_by_use(value.code) else None
    is_vague = (
        isinstance(value.of, str) and value.of.islower() and library.entries_for(value.of) is None
    )
    return None if is_vague else "object"
